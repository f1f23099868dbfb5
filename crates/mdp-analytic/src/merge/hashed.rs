//! Adds up the repeats among each state's short rows, and leaves them unsorted. Products need no more than that.
//!
//! A small table remembers the place of the last column with each hash. A clash only leaves a repeat in the row.

use std::ops::Range;

use mdp_core::{Mdp, SparseRows};

use super::joined::{SPILL, spread_weights};

/// The most entries that are taken at once, and so the most of one state.
pub(super) const BATCH: usize = 1 << 9;
const TABLE_BITS: u32 = 10;

/// The rows of `states`, or `None` if one has too many entries.
#[inline(always)]
pub(super) fn hashed_rows(mdp: &Mdp, probabilities: &[f64], states: Range<usize>, room: usize) -> Option<SparseRows> {
    let (starts, columns, values) = mdp.moves().parts();
    let start_of = |state: usize| starts[mdp.pairs_of(state..state).start];
    let (mut own_starts, mut own_columns, mut own_values) =
        (Vec::with_capacity(states.len() + 1), Vec::with_capacity(room), Vec::with_capacity(room));
    // A column in the high half, and its place in the low one. No column has all bits set.
    let mut table = [u64::from(u32::MAX) << 32; 1 << TABLE_BITS];
    let (mut weights, mut places) = ([0.0; BATCH + SPILL], [0_u16; BATCH]);
    let (mut placed_columns, mut sums) = ([0; BATCH], [0.0; BATCH]);
    let mut state = states.start;
    own_starts.push(0);
    while state < states.end {
        let (first_state, first, before) = (state, start_of(state), own_columns.len());
        let (mut done, mut end) = (0, before as u64);
        while state < states.end && start_of(state + 1) - first <= BATCH {
            let (own, row_start) = (done..start_of(state + 1) - first, end);
            for (place, &column) in places[own.clone()].iter_mut().zip(&columns[first + own.start..]) {
                let slot = &mut table[(column.wrapping_mul(0x9E37_79B9) >> (32 - TABLE_BITS)) as usize];
                let key = u64::from(column) << 32;
                let is_new = slot.wrapping_sub(key | row_start) >= BATCH as u64;
                *slot = std::hint::select_unpredictable(is_new, key | end, *slot);
                (*place, end) = (*slot as u16, end + u64::from(is_new));
            }
            own_starts.push(end as usize);
            (state, done) = (state + 1, own.end);
        }
        if state == first_state || end > u64::from(u32::MAX / 2) {
            return None;
        }
        spread_weights(mdp, probabilities, mdp.pairs_of(first_state..state), &mut weights);
        let entries = columns[first..][..done].iter().zip(&values[first..]);
        for ((&place, weight), (&column, value)) in places.iter().zip(&weights).zip(entries) {
            let place = usize::from(place).wrapping_sub(before) % BATCH;
            placed_columns[place] = column;
            sums[place] += weight * value;
        }
        let count = end as usize - before;
        own_columns.extend_from_slice(&placed_columns[..count]);
        own_values.extend_from_slice(&sums[..count]);
        sums[..count].fill(0.0);
    }
    Some(SparseRows::from_parts(own_starts, own_columns, own_values))
}
