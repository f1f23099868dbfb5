use mdp_core::Monitor;

use crate::{AxisOrder, IoError, Layout, Problem, Role, quoted};

const MAX_ORDER: usize = 32;

/// What the last row of a trajectory with no flags means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LastRow {
    /// The episode ends there, and the row's reward is paid.
    Terminated,
    /// Recording stopped there, and the row is no sample.
    Truncated,
}

/// What stands before the decimals of a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DecimalMark {
    /// 1.5, and 1,500 for a thousand and a half.
    Point,
    /// 1,5, and 1.500 for a thousand and a half.
    Comma,
}

/// Settles what a file leaves open. The defaults reject whatever is ambiguous.
#[derive(Clone, Debug, Default)]
pub struct ReadOptions {
    /// The header that each of these roles has. An empty one means that the file has no such column.
    pub columns: Vec<(Role, String)>,
    /// The layout of every table, in place of detection.
    pub layout: Option<Layout>,
    /// The columns of a matrix are its source states.
    pub transpose: bool,
    /// The order of the axes of a three-dimensional P. By default it is S×A×S.
    pub axis_order: Option<AxisOrder>,
    /// Labels that stand for a missing state in a log, besides an empty cell.
    pub missing: Vec<String>,
    /// The strftime pattern of the time column, where the values do not show it.
    pub time_format: Option<String>,
    /// Each state of a log becomes the last this many states of its episode, oldest first, joined as `a>b`.
    pub order: Option<usize>,
    /// Rescale a model's probabilities whatever their sum.
    pub normalize: bool,
    /// The meaning of a trajectory's last row, where no flag gives it.
    pub last_row: Option<LastRow>,
    /// The decimal mark, where the numbers do not show it.
    pub decimal_mark: Option<DecimalMark>,
    /// Weights are numbers of repeats, so a row of weight 3 is three observations.
    pub weights_are_counts: bool,
    /// Reject an episode that begins at a later step than this, for a caller who cannot join it to the rest of it.
    pub first_step: Option<f64>,
    /// Reject an input without rewards.
    pub needs_rewards: bool,
    /// Keep a log's rows in [`Dataset::log`](crate::Dataset::log), at 36 bytes each.
    pub keep_rows: bool,
    /// Keep none of them if there are more than this.
    pub max_kept_rows: Option<usize>,
    /// Hears of progress, and may cancel.
    pub monitor: Monitor,
}

impl ReadOptions {
    /// Checks that the order is in range, and that no role is given twice.
    pub(crate) fn validate(&self) -> Result<(), IoError> {
        if self.order.is_some_and(|order| !(1..=MAX_ORDER).contains(&order)) {
            return Err(Problem::Usage(format!("--order must be from 1 to {MAX_ORDER}")).into());
        }
        for (index, (role, name)) in self.columns.iter().enumerate() {
            if let Some((_, earlier)) = self.columns[..index].iter().find(|earlier| earlier.0 == *role) {
                let names = format!("{} and {}", quoted(earlier), quoted(name));
                return Err(
                    Problem::Usage(format!("--column gives the role {role} twice, as {names}; keep one")).into()
                );
            }
        }
        Ok(())
    }

    /// For an input that is no matrix.
    pub(crate) fn check_not_transposed(&self) -> Result<(), IoError> {
        let message = "--transpose applies only to a square matrix of states";
        if self.transpose { Err(Problem::Usage(message.to_owned()).into()) } else { Ok(()) }
    }
}
