//! A Markov chain from a square matrix of counts, probabilities or percentages.

mod table;
mod totals;

use mdp_core::{Branch, Labels, Next, SUM_TOLERANCE, SortedBuilder, SparseRows};
pub(super) use table::read;

use super::convert_model_error;
use crate::{Dataset, IoError, Layout, Place, ReadOptions, TableSchema, format_float, quoted};

/// The largest deviation of a row's sum, relative to 1 or 100, that rounding may explain.
const MAX_ROUNDING_ERROR: f64 = 0.01;

pub(crate) struct TransitionMatrix {
    labels: Labels,
    /// The nonzero entries.
    rows: SparseRows,
    /// The most decimals that an entry was printed with. It is 0 for binary formats.
    printed_decimals: usize,
    /// Where the row of each state is, as far as that is known.
    places: Vec<Option<Place>>,
}

/// Builds a square matrix from rows, columns and values in any order. Repeated entries add up.
pub(crate) fn compress_entries(size: usize, mut entries: Vec<(u32, u32, f64)>) -> SparseRows {
    entries.sort_by_key(|&(row, column, _)| (row, column));
    let mut rows = SparseRows::with_capacity(size, entries.len());
    let mut positions = entries.chunk_by(|left, right| (left.0, left.1) == (right.0, right.1)).peekable();
    for row in 0..size as u32 {
        while let Some(repeats) = positions.next_if(|repeats| repeats[0].0 == row) {
            rows.push(repeats[0].1, repeats.iter().map(|entry| entry.2).sum());
        }
        rows.end_row();
    }
    rows
}

/// Returns the number of decimals in a printed number.
fn count_decimals(text: &[u8]) -> usize {
    let text = text.trim_ascii();
    let (mantissa, exponent) = text.split_at(text.iter().position(|byte| b"eE".contains(byte)).unwrap_or(text.len()));
    let exponent = str::from_utf8(exponent).ok().and_then(|text| text.get(1..)?.parse::<i16>().ok()).unwrap_or(0);
    let fraction = mantissa.iter().rposition(|byte| b".,".contains(byte)).map_or(&[][..], |mark| &mantissa[mark + 1..]);
    let digit_count = fraction.iter().take_while(|byte| byte.is_ascii_digit()).count();
    (digit_count + if text.ends_with(b"%") { 2 } else { 0 }).saturating_add_signed(-isize::from(exponent))
}

/// The sums that the rows of a matrix of probabilities may have.
struct ExpectedSum {
    /// 1, or 100 for percentages.
    scale: f64,
    tolerance: f64,
}

impl ExpectedSum {
    /// Returns the first of `sums` that is neither 0 nor the expected one.
    fn find_mismatch(&self, sums: &[f64]) -> Option<usize> {
        sums.iter().position(|&sum| sum != 0.0 && (sum - self.scale).abs() > self.tolerance * (1.0 + 1e-9))
    }
}

impl TransitionMatrix {
    pub(crate) fn new(labels: Labels, rows: SparseRows) -> Self {
        Self { labels, rows, printed_decimals: 0, places: Vec::new() }
    }

    fn transpose(&mut self) {
        let get_entries =
            |row: usize| self.rows.row(row).iter().map(move |(column, value)| (column as u32, row as u32, value));
        self.rows = compress_entries(self.labels.len(), (0..self.labels.len()).flat_map(get_entries).collect());
        self.places.clear();
    }

    fn locate(&self, error: IoError, state: usize) -> IoError {
        self.places.get(state).copied().flatten().into_iter().fold(error, IoError::at)
    }

    /// The scale is the one that the first nonzero sum is closer to.
    fn expect_sum(&self, sums: &[f64], is_integer: bool) -> ExpectedSum {
        let scale = if sums.iter().find(|&&sum| sum != 0.0).is_some_and(|&sum| sum > 10.0) { 100.0 } else { 1.0 };
        let exact = ExpectedSum { scale, tolerance: SUM_TOLERANCE * scale };
        if is_integer || exact.find_mismatch(sums).is_none() {
            return exact;
        }
        let shortest_decimals = self.rows.parts().2.iter().map(|&value| count_decimals(format_float(value).as_bytes()));
        let decimals = shortest_decimals.fold(self.printed_decimals, usize::max);
        let rounding_error = 0.5 * 0.1_f64.powi(decimals as i32) * self.labels.len() as f64;
        ExpectedSum { scale, tolerance: rounding_error.clamp(exact.tolerance, MAX_ROUNDING_ERROR * scale) }
    }

    /// Checks that the rows are distributions, unless they hold counts.
    fn check_sums(&self, is_integer: bool, options: &ReadOptions) -> Result<(), IoError> {
        let size = self.labels.len();
        let row_sums: Vec<f64> = self.rows.rows(0..size).map(|row| row.values.iter().sum()).collect();
        let expected = self.expect_sum(&row_sums, is_integer);
        let Some(state) = expected.find_mismatch(&row_sums) else { return Ok(()) };
        let mut column_sums = vec![0.0; size];
        self.rows.rows(0..size).flat_map(|row| row.iter()).for_each(|(column, value)| column_sums[column] += value);
        let is_declared = options.layout == Some(Layout::Matrix) || options.transpose;
        let could_be_counts = is_integer && (is_declared || column_sums.contains(&0.0));
        if !could_be_counts && self.expect_sum(&column_sums, is_integer).find_mismatch(&column_sums).is_none() {
            return Err(IoError::content(match (options.transpose, is_integer) {
                (true, _) => "the rows of the matrix sum to 1 or 100 and its columns do not, so omit --transpose",
                (false, false) => {
                    "only the columns of the matrix sum to 1 or 100; pass --transpose if they are the source states"
                }
                (false, true) => {
                    "only the columns of the matrix sum to 1 or 100; pass --transpose if they are the source states, or \
                     --layout matrix if the rows hold counts"
                }
            }));
        } else if is_integer || options.normalize {
            return Ok(());
        }
        let sum = row_sums[state];
        let sum = format!("{sum:.7e}").parse().unwrap_or(sum);
        let sinks: Vec<String> = (0..size)
            .filter(|&state| row_sums[state] == 0.0)
            .take(5)
            .map(|state| quoted(self.labels.get(state)))
            .collect();
        let remedy = if sinks.is_empty() {
            String::new()
        } else {
            format!("delete any of the columns {} that is no state, ", sinks.join(", "))
        };
        let error = IoError::content(format!(
            "state {}: the probabilities sum to {sum}, which differs from {} by more than rounding; {remedy}correct them, \
             or rescale them with --normalize",
            quoted(self.labels.get(state)),
            expected.scale
        ));
        Err(self.locate(error, state))
    }

    /// `get_reward` is called with a state and a next state.
    pub(crate) fn into_dataset(
        mut self,
        get_reward: impl Fn(usize, usize) -> f64,
        options: &ReadOptions,
    ) -> Result<Dataset, IoError> {
        let size = self.labels.len();
        for (state, row) in self.rows.rows(0..size).enumerate() {
            if let Some((next, value)) = row.iter().find(|entry| !(0.0..f64::INFINITY).contains(&entry.1)) {
                let [row_label, column_label] = [state, next].map(|index| quoted(self.labels.get(index)));
                let message = format!(
                    "row {row_label}, column {column_label}: an entry must be finite and not negative, not {value}"
                );
                return Err(self.locate(IoError::content(message), state));
            }
        }
        if options.transpose {
            self.transpose();
        }
        let is_integer = self.rows.parts().2.iter().all(|value| value.fract() == 0.0);
        self.check_sums(is_integer, options)?;
        let builder = SortedBuilder::new(size, 1).map_err(IoError::content)?;
        let mut builder = builder.normalizing(true).with_capacity(size, self.rows.entry_count());
        for (state, row) in self.rows.rows(0..size).enumerate() {
            let branches = row.iter().map(|(next, probability)| Branch {
                next: Next::State(next as u32),
                probability,
                reward: get_reward(state, next),
            });
            builder.push_from(state, 0, branches).map_err(|error| {
                self.locate(convert_model_error(&format!("state {}", quoted(self.labels.get(state))), &error), state)
            })?;
        }
        let mdp = builder.finish();
        if mdp.pair_count() == 0 {
            return Err(IoError::content("the matrix holds no transition: every entry is 0"));
        }
        let mut dataset = Dataset::labelled(mdp, self.labels, Labels::numbered(1));
        dataset.schema = Some(TableSchema { layout: Layout::Matrix, columns: Vec::new() });
        dataset.weights =
            is_integer.then(|| self.rows.into_parts().2.into_iter().filter(|&count| count > 0.0).collect());
        if options.weights_are_counts {
            dataset.count_by_weights();
        }
        Ok(dataset)
    }
}
