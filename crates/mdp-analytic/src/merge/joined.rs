//! Lays the rows of each state's actions end to end. Where few of their columns repeat, products are then as fast as with
//! merged rows, for a third of the work.

use std::ops::Range;

use mdp_core::{Mdp, SparseRows, cpu::prefetch};

/// How many weights [`spread_weights`] may write past the last entry.
pub(super) const SPILL: usize = 4;

/// The rows of `states`, or `None` if one has over `longest` entries.
#[inline(always)]
pub(super) fn joined_rows(
    mdp: &Mdp,
    probabilities: &[f64],
    states: Range<usize>,
    longest: usize,
) -> Option<SparseRows> {
    let ((starts, columns, values), pairs) = (mdp.moves().parts(), mdp.pairs_of(states.clone()));
    let entries = starts[pairs.start]..starts[pairs.end];

    let mut weights = vec![0.0; entries.len() + SPILL];
    spread_weights(mdp, probabilities, pairs.clone(), &mut weights);
    weights.truncate(entries.len());
    weights.iter_mut().zip(&values[entries.clone()]).for_each(|(weight, value)| *weight *= value);
    let (mut own_starts, mut pair) = (Vec::with_capacity(states.len() + 1), pairs.start);
    own_starts.push(0);
    own_starts.extend(mdp.pair_counts(states).map(|count| {
        pair += count;
        starts[pair] - entries.start
    }));
    let rows = SparseRows::from_parts(own_starts, columns[entries].to_vec(), weights);
    (rows.longest_row() <= longest).then_some(rows)
}

/// Writes the probability of each of `pairs` once for each of its entries.
#[inline(always)]
pub(super) fn spread_weights(mdp: &Mdp, probabilities: &[f64], pairs: Range<usize>, weights: &mut [f64]) {
    let (starts, columns, values) = mdp.moves().parts();
    let (first, count) = (starts[pairs.start], starts[pairs.end] - starts[pairs.start]);
    for (bounds, &weight) in starts[pairs.start..=pairs.end].windows(2).zip(&probabilities[pairs]) {
        // What spills past the row is overwritten by the next.
        let mut entry = bounds[0];
        while {
            weights[entry - first..][..SPILL].fill(weight);
            prefetch(values, entry);
            prefetch(columns, entry + count);
            entry += SPILL;
            entry < bounds[1]
        } {}
    }
}
