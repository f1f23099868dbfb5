//! Models that come as arrays P and R, from a file or from memory.

use std::borrow::Cow;

use mdp_core::{DenseMdp, Labels, Mdp, ModelError, SparseRows};

use super::{convert_model_error, matrix::TransitionMatrix};
use crate::{Dataset, IoError, ReadOptions, dataset::describe_pair};

/// The order of the first two axes of P.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AxisOrder {
    /// S×A×S.
    StateFirst,
    /// A×S×S.
    ActionFirst,
}

/// A row-major array.
#[derive(Clone, Copy, Debug)]
pub struct DenseArray<'a> {
    /// The length of each axis.
    pub shape: &'a [usize],
    /// As many as the product of those lengths.
    pub entries: &'a [f64],
}

/// A matrix in compressed rows, with sorted and distinct columns in each row.
#[derive(Clone, Copy, Debug)]
pub struct SparseArray<'a> {
    /// The number of states.
    pub column_count: usize,
    /// Where each row starts, and where the last one ends.
    pub row_offsets: &'a [usize],
    /// The column of each entry.
    pub columns: &'a [u32],
    /// The entries.
    pub values: &'a [f64],
}

/// The transition probabilities P. A square matrix is a chain.
#[derive(Clone, Copy, Debug)]
pub enum TransitionArray<'a> {
    /// With two or three axes.
    Dense(DenseArray<'a>),
    /// With the first two of three axes flattened into rows.
    Sparse(SparseArray<'a>),
}

/// Builds a model from P and from rewards of shape S, S×A or that of a dense P.
///
/// # Errors
/// If the shapes do not fit, or the probabilities or rewards of a pair are invalid.
pub fn load_arrays(
    transitions: TransitionArray,
    rewards: Option<DenseArray>,
    options: &ReadOptions,
) -> Result<Dataset, IoError> {
    load_labelled_arrays(transitions, rewards, options, |_, count| Ok(Labels::numbered(count)))
}

/// `get_labels` is called with the axis "state" or "action", and its length.
pub(crate) fn load_labelled_arrays(
    transitions: TransitionArray,
    rewards: Option<DenseArray>,
    options: &ReadOptions,
    mut get_labels: impl FnMut(&str, usize) -> Result<Labels, IoError>,
) -> Result<Dataset, IoError> {
    let shape = Shape::new(transitions, options.axis_order)?;
    let states = get_labels("state", shape.state_count)?;
    let pair_rewards = shape.arrange_rewards(rewards)?;
    if shape.is_chain {
        let matrix = TransitionMatrix::new(states, shape.compress(transitions));
        let is_by_successor = pair_rewards.len() > shape.state_count;
        let get_reward = |state: usize, next: usize| {
            let (row, column) = if options.transpose { (next, state) } else { (state, next) };
            pair_rewards[if is_by_successor { row * shape.state_count + column } else { state }]
        };
        return Ok(Dataset { has_rewards: rewards.is_some(), ..matrix.into_dataset(get_reward, options)? });
    }
    options.check_not_transposed()?;
    let actions = get_labels("action", shape.action_count)?;
    let mdp = shape.build_model(transitions, &pair_rewards, options.normalize).map_err(|error| match error {
        ModelError::Sum { state, action, .. }
        | ModelError::Probability { state, action, .. }
        | ModelError::Reward { state, action, .. } => {
            convert_model_error(&describe_pair(&states, &actions, state, action), &error)
        }
        other => IoError::content(other),
    })?;
    let mut dataset = Dataset { has_rewards: rewards.is_some(), ..Dataset::labelled(mdp, states, actions) };
    if shape.is_dense
        && options.axis_order.is_none()
        && shape.state_count == shape.action_count
        && shape.state_count > 1
    {
        dataset.notes.push(AXIS_ORDER_NOTE.to_owned());
    }
    Ok(dataset)
}

const AXIS_ORDER_NOTE: &str = "P has as many actions as states, and is assumed to be S×A×S (state, action, next state); \
    state the order with --axes state-first or --axes action-first";

struct Shape {
    state_count: usize,
    action_count: usize,
    is_chain: bool,
    is_dense: bool,
    is_action_first: bool,
}

impl Shape {
    fn new(transitions: TransitionArray, axis_order: Option<AxisOrder>) -> Result<Self, IoError> {
        let is_action_first = axis_order == Some(AxisOrder::ActionFirst);
        let (state_count, action_count, is_chain) = match transitions {
            TransitionArray::Dense(array) => {
                let entry_count = array.shape.iter().fold(1_usize, |count, &length| count.saturating_mul(length));
                ModelError::check_length("P", entry_count, array.entries.len()).map_err(IoError::content)?;
                match *array.shape {
                    [states @ (1..), next] if states == next => (states, 1, true),
                    [states @ (1..), actions @ (1..), next] if states == next && !is_action_first => {
                        (states, actions, false)
                    }
                    [actions @ (1..), states @ (1..), next] if states == next && is_action_first => {
                        (states, actions, false)
                    }
                    [_, states @ (1..), next] if states == next && axis_order.is_none() => {
                        return Err(IoError::content(format!(
                            "P has shape {:?}, which looks like A×S×S; pass --axes action-first to read it so, or use \
                             P.transpose(1, 0, 2)",
                            array.shape
                        )));
                    }
                    _ => {
                        let expected = if is_action_first { "A×S×S" } else { "S×A×S" };
                        return Err(IoError::content(format!(
                            "P has shape {:?}, but must be {expected} or S×S",
                            array.shape
                        )));
                    }
                }
            }
            TransitionArray::Sparse(array) => {
                let row_count = array.row_offsets.len().saturating_sub(1);
                let states = array.column_count;
                if row_count == 0 || !row_count.is_multiple_of(states) {
                    return Err(IoError::content(format!(
                        "a sparse P has shape [{row_count}, {states}], but must be (S·A)×S"
                    )));
                } else if !array.row_offsets.is_sorted()
                    || array.row_offsets[row_count] > array.values.len()
                    || array.columns.len() != array.values.len()
                    || crate::read::codes::highest(array.columns) as usize >= states
                {
                    return Err(IoError::content("the index arrays of a sparse P do not fit its shape or its data"));
                }
                (states, row_count / states, row_count == states)
            }
        };
        let is_dense = matches!(transitions, TransitionArray::Dense(_));
        Ok(Self { state_count, action_count, is_chain, is_dense, is_action_first })
    }

    /// The row of the input for each pair, in order of state and then action.
    fn iterate_rows(&self) -> impl Iterator<Item = usize> {
        let get_row = |pair: usize| pair % self.action_count * self.state_count + pair / self.action_count;
        (0..self.state_count * self.action_count)
            .map(move |pair| if self.is_action_first { get_row(pair) } else { pair })
    }

    fn reorder_rows<'a>(&self, entries: &'a [f64]) -> Cow<'a, [f64]> {
        if !self.is_action_first {
            return entries.into();
        }
        self.iterate_rows().flat_map(|row| &entries[row * self.state_count..][..self.state_count]).copied().collect()
    }

    /// Returns the rewards as S×A or S×A×S.
    fn arrange_rewards<'a>(&self, rewards: Option<DenseArray<'a>>) -> Result<Cow<'a, [f64]>, IoError> {
        let Self { state_count, action_count, .. } = *self;
        let Some(DenseArray { shape, entries }) = rewards else {
            return Ok(vec![0.0; state_count * action_count].into());
        };
        let shape_of_transitions = match (self.is_chain, self.is_action_first) {
            (true, _) => vec![state_count, state_count],
            (false, true) => vec![action_count, state_count, state_count],
            (false, false) => vec![state_count, action_count, state_count],
        };
        let entry_count = shape.iter().fold(1_usize, |count, &length| count.saturating_mul(length));
        ModelError::check_length("R", entry_count, entries.len()).map_err(IoError::content)?;
        if shape == [state_count, action_count] {
            Ok(entries.into())
        } else if shape == [state_count] || shape == [state_count, 1] {
            Ok(entries.iter().flat_map(|&reward| std::iter::repeat_n(reward, action_count)).collect())
        } else if shape == shape_of_transitions && (self.is_dense || self.is_chain) {
            Ok(self.reorder_rows(entries))
        } else {
            let expected = format!("S ({state_count}), S×A ({state_count}×{action_count}), or that of a dense P");
            Err(IoError::content(format!("R has shape {shape:?}, but must have the shape {expected}")))
        }
    }

    /// Returns the nonzero entries, in order of state and then action.
    fn compress(&self, transitions: TransitionArray) -> SparseRows {
        let mut rows = SparseRows::new();
        let is_nonzero = |entry: &(u32, f64)| entry.1 != 0.0;
        for row in self.iterate_rows() {
            match transitions {
                TransitionArray::Dense(array) => {
                    let entries = &array.entries[row * self.state_count..][..self.state_count];
                    rows.push_row((0..).zip(entries.iter().copied()).filter(is_nonzero));
                }
                TransitionArray::Sparse(array) => {
                    let entries = array.row_offsets[row]..array.row_offsets[row + 1];
                    rows.push_row(entries.map(|entry| (array.columns[entry], array.values[entry])).filter(is_nonzero));
                }
            }
        }
        rows
    }

    fn build_model(&self, transitions: TransitionArray, rewards: &[f64], normalize: bool) -> Result<Mdp, ModelError> {
        let build_sparse = |parts: (&[usize], &[u32], &[f64])| {
            Mdp::from_compressed(self.state_count, self.action_count, parts, rewards, normalize)
        };
        match transitions {
            TransitionArray::Dense(array) => {
                let entries = self.reorder_rows(array.entries);
                DenseMdp::new(self.state_count, self.action_count, &entries, rewards).to_mdp(normalize)
            }
            TransitionArray::Sparse(_) if self.is_action_first => build_sparse(self.compress(transitions).parts()),
            TransitionArray::Sparse(array) => build_sparse((array.row_offsets, array.columns, array.values)),
        }
    }
}
