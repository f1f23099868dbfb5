//! The diagonal similarity D·P·D⁻¹ that makes a reversible chain symmetric.

use std::collections::VecDeque;

use mdp_core::SparseRows;

use super::submatrix::Submatrix;

/// The relative asymmetry of an entry that is attributed to rounding.
const MAX_ASYMMETRY: f64 = 1e-11;

fn get_entry(matrix: &SparseRows, row: usize, column: usize) -> Option<f64> {
    let row = matrix.row(row);
    row.columns.binary_search(&(column as u32)).ok().map(|index| row.values[index])
}

/// Returns the logarithm of each entry of D, which itself may overflow; or `None` if the strongly connected matrix
/// `transitions` is not reversible.
pub(super) fn find_log_scales(transitions: &SparseRows) -> Option<Vec<f64>> {
    let mut log_scales: Vec<Option<f64>> = vec![None; transitions.row_count()];
    log_scales[0] = Some(0.0);
    let mut queue = VecDeque::from([0]);
    while let Some(state) = queue.pop_front() {
        for (next, probability) in transitions.row(state).iter().filter(|entry| entry.1 > 0.0) {
            let expected = log_scales[state]? + (probability / get_entry(transitions, next, state)?).ln() / 2.0;
            let actual = *log_scales[next].get_or_insert_with(|| {
                queue.push_back(next);
                expected
            });
            ((actual - expected).abs() <= MAX_ASYMMETRY).then_some(())?;
        }
    }
    log_scales.into_iter().collect()
}

/// Returns D·P·D⁻¹ for a reversible P. A row may sum to more than 1, and then has a negative termination probability.
pub(super) fn symmetrize(submatrix: &Submatrix) -> Submatrix {
    let mut transitions = SparseRows::new();
    let mut termination_probabilities = submatrix.termination_probabilities.clone();
    for (state, termination_probability) in termination_probabilities.iter_mut().enumerate() {
        for (next, probability) in submatrix.transitions.row(state).iter() {
            let reverse_probability = get_entry(&submatrix.transitions, next, state).unwrap_or(0.0);
            let entry = if next == state { probability } else { probability.sqrt() * reverse_probability.sqrt() };
            transitions.push(next as u32, entry);
            *termination_probability += probability - entry;
        }
        transitions.end_row();
    }
    Submatrix { transitions, termination_probabilities }
}
