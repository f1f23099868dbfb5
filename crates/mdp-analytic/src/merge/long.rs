//! Merges the rows of one state that has many entries, by adding them up in an array with a place for each column.

use std::ops::Range;

use mdp_core::{
    Row,
    cpu::{Sorter, prefetch},
};

use crate::{kernel, moves::Moves};

/// The most entries of a short row.
const SHORT: usize = 16;
/// How many entries before they are needed they are asked for.
const AHEAD: usize = 256;

#[derive(Default)]
pub(super) struct LongMerger {
    /// By column, from the state's first. All 0 between calls.
    sums: Vec<f64>,
    /// The weight of each entry of short rows.
    weights: Vec<f64>,
    /// The columns in the order in which they came.
    seen: Vec<u32>,
    sorter: Sorter<u32>,
    columns: Vec<u32>,
    values: Vec<f64>,
}

/// The first `length` items of a buffer, which grows as needed.
#[inline(always)]
fn room<T: Clone + Default>(buffer: &mut Vec<T>, length: usize) -> &mut [T] {
    if buffer.len() < length {
        buffer.resize(length, T::default());
    }
    &mut buffer[..length]
}

impl LongMerger {
    /// The entries of the merged row, none of which is 0.
    #[inline(always)]
    pub(super) fn merge(&mut self, moves: &Moves, state: usize) -> (&[u32], &[f64]) {
        let terms = Terms::new(moves, state, &mut self.weights);
        let (count, spanned) = terms.extent();
        let (first, span) = (spanned.start, spanned.len());
        let (sums, most, mut kept) = (room(&mut self.sums, span), count.min(span) + 1, 0);
        let (columns, values) = (room(&mut self.columns, most), room(&mut self.values, most));
        if span <= 4 * count {
            terms.add_to(sums, first);
            for (column, &sum) in (first as u32..).zip(&*sums) {
                (columns[kept], values[kept]) = (column, sum);
                kept += usize::from(sum.to_bits() != 0);
            }
            sums.fill(0.0);
        } else {
            let seen = room(&mut self.seen, most);
            terms.for_each(
                #[inline(always)]
                |column, term| {
                    let before = sums[column - first];
                    (seen[kept], sums[column - first]) = (column as u32, before + term);
                    kept += usize::from((before.to_bits() == 0) & (term != 0.0));
                },
            );
            for (index, &position) in self.sorter.order(seen[..kept].iter().copied()).iter().enumerate() {
                columns[index] = seen[position as usize];
                values[index] = std::mem::take(&mut sums[columns[index] as usize - first]);
            }
        }
        (&columns[..kept], &values[..kept])
    }
}

/// The weighted entries of a state's rows.
#[derive(Clone, Copy)]
pub(super) enum Terms<'a> {
    /// Short rows end to end, and the weight of each entry. One loop over these mispredicts no row's end.
    Flat(Row<'a>, &'a [f64]),
    ByRow(&'a Moves<'a>, usize),
}

impl<'a> Terms<'a> {
    #[inline(always)]
    pub(super) fn new(moves: &'a Moves<'a>, state: usize, weights: &'a mut Vec<f64>) -> Self {
        let Moves::Mixed { mdp, probabilities, .. } = moves else { return Self::ByRow(moves, state) };
        let ((starts, columns, values), pairs) = (mdp.moves().parts(), mdp.pairs(state));
        kernel::ask_after(mdp, &pairs, probabilities);
        let (starts, probabilities) = (&starts[pairs.start..=pairs.end], &probabilities[pairs]);
        let longest = starts[1..].iter().zip(starts).fold(0, |longest, (end, start)| longest.max(end - start));
        if longest > SHORT || probabilities.iter().fold(false, |any, &weight| any | (weight == 0.0)) {
            return Self::ByRow(moves, state);
        }
        let entries = starts[0]..starts[probabilities.len()];
        let weights = room(weights, entries.len() + SHORT);
        // What spills past a row is overwritten by the next.
        for (start, &weight) in starts.iter().zip(probabilities) {
            let own = &mut weights[start - entries.start..];
            prefetch(values, start + AHEAD);
            prefetch(columns, start + AHEAD);
            if longest <= 4 { own[..4].fill(weight) } else { own[..SHORT].fill(weight) }
        }
        Self::Flat(Row { columns: &columns[entries.clone()], values: &values[entries] }, weights)
    }

    /// How many there are, and the columns that they span.
    #[inline(always)]
    pub(super) fn extent(self) -> (usize, Range<usize>) {
        let (mut count, mut ends) = (0, (u32::MAX, 0));
        let widen = |(low, high): (u32, u32), &column: &u32| (low.min(column), high.max(column));
        match self {
            Self::Flat(row, _) => (count, ends) = (row.columns.len(), row.columns.iter().fold(ends, widen)),
            Self::ByRow(moves, state) => moves.for_each_part(state, |_, Row { columns, .. }| {
                count += columns.len();
                ends = columns.first().into_iter().chain(columns.last()).fold(ends, widen);
            }),
        }
        (count, if count == 0 { 0..0 } else { ends.0 as usize..ends.1 as usize + 1 })
    }

    #[inline(always)]
    fn for_each(self, mut visit: impl FnMut(usize, f64)) {
        match self {
            Self::Flat(row, weights) => {
                for ((&column, value), weight) in row.columns.iter().zip(row.values).zip(weights) {
                    visit(column as usize, weight * value);
                }
            }
            Self::ByRow(moves, state) => {
                moves.for_each_part(state, |weight, row| {
                    row.iter().for_each(|(next, value)| visit(next, weight * value))
                });
            }
        }
    }

    /// Adds them to `sums`, which begins at column `first`.
    #[inline(always)]
    pub(super) fn add_to(self, sums: &mut [f64], first: usize) {
        let Self::ByRow(moves, state) = self else { return self.for_each(|column, term| sums[column - first] += term) };
        moves.for_each_part(
            state,
            #[inline(always)]
            |weight, row| match row.run() {
                Some(run) => {
                    (0..row.values.len()).step_by(8).for_each(|entry| prefetch(row.values, entry + 512));
                    kernel::add_scaled_run(&mut sums[run.start - first..], weight, row.values)
                }
                None => row.iter().for_each(|(column, value)| sums[column - first] += weight * value),
            },
        );
    }
}
