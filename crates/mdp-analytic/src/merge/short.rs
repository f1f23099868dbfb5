//! Merges the rows of many states at once, in flat passes that have next to no branches.
//!
//! An entry's place is the number of its state's entries with a lower column. Repeats share a place, and leave gaps.

use std::ops::Range;

use mdp_core::{
    Mdp, SparseRows,
    cpu::{RANK_LANES, ranks},
};

use super::joined::spread_weights;

/// The most entries, and the most states, of one call.
pub(super) const ROOM: usize = 1 << 10;

pub(super) struct ShortMerger {
    weights: [f64; ROOM + RANK_LANES],
    columns: [u32; ROOM + RANK_LANES],
    places: [u32; ROOM + RANK_LANES],
    placed_columns: [u32; ROOM],
    /// All 0 between calls.
    sums: [f64; ROOM],
}

impl ShortMerger {
    pub(super) fn new() -> Box<Self> {
        let (weights, columns, places) = ([0.0; _], [0; _], [0; _]);
        Box::new(Self { weights, columns, places, placed_columns: [0; _], sums: [0.0; _] })
    }

    /// Returns the entries of the merged rows of `states`, and writes where each row ends, counting from `before`.
    #[inline(always)]
    pub(super) fn merge(
        &mut self,
        (mdp, probabilities): (&Mdp, &[f64]),
        states: Range<usize>,
        before: usize,
        ends: &mut [usize],
    ) -> (&[u32], &[f64]) {
        let (starts, columns, values) = mdp.moves().parts();
        let pairs = mdp.pairs_of(states.clone());
        let entries = starts[pairs.start]..starts[pairs.end];
        self.columns[..entries.len()].copy_from_slice(&columns[entries.clone()]);
        spread_weights(mdp, probabilities, pairs, &mut self.weights);
        let mut start = 0;
        for (end, state) in ends.iter_mut().zip(states) {
            *end = starts[mdp.pairs(state).end] - entries.start;
            self.place(std::mem::replace(&mut start, *end)..*end);
        }
        self.add_up(&values[entries], before, ends)
    }

    /// The same for rows that are joined already.
    #[inline(always)]
    pub(super) fn merge_joined(
        &mut self,
        rows: &SparseRows,
        indices: Range<usize>,
        before: usize,
        ends: &mut [usize],
    ) -> (&[u32], &[f64]) {
        let (starts, columns, values) = rows.parts();
        let entries = starts[indices.start]..starts[indices.end];
        self.columns[..entries.len()].copy_from_slice(&columns[entries.clone()]);
        self.weights[..entries.len()].fill(1.0);
        for (end, bounds) in ends.iter_mut().zip(starts[indices.start..].windows(2)) {
            *end = bounds[1] - entries.start;
            self.place(bounds[0] - entries.start..*end);
        }
        self.add_up(&values[entries], before, ends)
    }

    /// Adds each weighted value at its place, closes the gaps, and moves the `ends` to match.
    #[inline(always)]
    fn add_up(&mut self, values: &[f64], before: usize, ends: &mut [usize]) -> (&[u32], &[f64]) {
        let count = values.len();
        for (entry, value) in values.iter().enumerate().take(ROOM) {
            let place = self.places[entry] as usize % ROOM;
            self.placed_columns[place] = self.columns[entry];
            self.sums[place] += self.weights[entry] * value;
        }
        let mut kept = 0;
        for place in 0..count.min(ROOM) {
            let sum = self.sums[place];
            self.places[place] = kept as u32;
            (self.columns[kept % ROOM], self.weights[kept % ROOM]) = (self.placed_columns[place], sum);
            kept += usize::from(sum.to_bits() != 0);
        }
        self.sums[..count].fill(0.0);
        self.places[count] = kept as u32;
        ends.iter_mut().for_each(|end| *end = before + self.places[*end] as usize);
        (&self.columns[..kept], &self.weights[..kept])
    }

    #[inline(always)]
    fn place(&mut self, entries: Range<usize>) {
        let (all, mut first) = (&self.columns[entries.clone()], entries.start);
        while first < entries.end {
            let ranks = ranks(self.columns[first..].first_chunk().expect("the columns are padded"), all);
            for (place, rank) in self.places[first..].iter_mut().zip(ranks) {
                *place = entries.start as u32 + rank;
            }

            first += RANK_LANES;
        }
    }
}
