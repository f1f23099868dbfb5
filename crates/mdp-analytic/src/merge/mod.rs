//! Forms P_π by adding up the rows of each state's actions.

mod alike;
mod hashed;
mod joined;
mod long;
mod runs;
mod short;

use std::ops::Range;

use mdp_core::SparseRows;
use rayon::prelude::*;

use crate::{graph::spread, kernel, moves::Moves, row_blocks::RowBlocks};

use alike::append_alike;

use hashed::{BATCH, hashed_rows};
use joined::joined_rows;
use long::LongMerger;
pub(crate) use runs::Runs;
use short::{ROOM, ShortMerger};

/// States with up to this many entries on average are cheap to merge.
const FEW: usize = 16;

/// The form that makes products cheapest, judging by a sample of states, or `None` if that is the `mixture` itself.
pub(crate) fn merged(mixture: &Moves) -> Option<Moves<'static>> {
    let (count, mut merger, mut entries, mut parts) = (mixture.state_count(), Merger::default(), 0, 0);
    for state in spread(count, 8) {
        merger.append(mixture, state);
        mixture.for_each_part(state, |_, row| (entries, parts) = (entries + row.columns.len(), parts + 1));
    }
    let (sampled, left) = (count.min(8), merger.columns.len());
    let are_long = entries > FEW * sampled;
    if are_long && 3 * left >= sampled * count && count * count <= 4 * mixture.work() {
        return Some(Moves::Runs(Runs::new(mixture)));
    } else if are_long && 10 * left >= 7 * (entries + 3 * parts / 2) {
        // Merging must leave under 70% of the work, in which a row counts as 1½ entries.
        return None;
    }
    let Moves::Mixed { mdp, probabilities, .. } = mixture else { return Some(Moves::Sparse(merged_rows(mixture))) };
    // Unsorted rows keep the entries of actions that are never taken.
    let stored: usize = spread(count, 8).map(|state| mdp.successors(state).len()).sum();
    let has_few_repeats = 5 * left > 4 * stored;
    let is_slow_to_sort = are_long && 6 * left > stored && stored <= (FEW * parts).min(sampled * BATCH / 2);
    if !has_few_repeats && !is_slow_to_sort {
        return Some(Moves::Sparse(merged_rows(mixture)));
    }
    // The sample says nothing of a row far longer than its own, whose repeats would raise the rounding error.
    let longest = 4 * left.max(4 * FEW * sampled) / sampled;
    Some(Moves::Joined(in_blocks(mixture, |merger, states| {
        let unsorted = kernel::vectorized(
            #[inline(always)]
            || {
                let rows = match has_few_repeats {
                    true => joined_rows(mdp, probabilities, states.clone(), longest),
                    false => {
                        hashed_rows(mdp, probabilities, states.clone(), states.len() * (left + left / 4) / sampled)
                    }
                }?;
                // A product takes a row for a run of columns by its ends alone, which is sound only if it is sorted.
                let passes_for_run = rows.rows(0..rows.row_count()).any(|row| row.run().is_some());
                (!passes_for_run).then_some(rows)
            },
        );
        unsorted.unwrap_or_else(|| merger.block(mixture, states))
    })))
}

pub(crate) fn merged_rows(moves: &Moves) -> RowBlocks {
    in_blocks(moves, |merger, states| merger.block(moves, states))
}

fn in_blocks(moves: &Moves, rows: impl Fn(&mut Merger, Range<usize>) -> SparseRows + Sync) -> RowBlocks {
    let count = moves.state_count();
    let step =
        if let Moves::Joined(own) = moves { own.block_length() } else { kernel::block_length(count, moves.work()) };
    let block = |merger: &mut _, block: usize| rows(merger, block * step..count.min((block + 1) * step));
    if step >= count {
        return block(&mut Merger::default(), 0).into();
    }
    RowBlocks::new(step, (0..count.div_ceil(step)).into_par_iter().map_init(Merger::default, block).collect())
}

/// How many of the states that are `left` to give the short merger, if any, where the first so many have these `entries`.
#[inline(always)]
fn fitting(left: usize, entries: impl Fn(usize) -> usize) -> Option<usize> {
    let mut count = left.min(ROOM / FEW);
    while count > 0 && entries(count) > ROOM.min(4 * FEW * count) {
        count /= 2;
    }
    (count > 0).then_some(count)
}

#[derive(Default)]
struct Merger {
    /// The entries of the rows merged so far.
    columns: Vec<u32>,
    values: Vec<f64>,
    short: Option<Box<ShortMerger>>,
    long: LongMerger,
}

impl Merger {
    fn block(&mut self, moves: &Moves, states: Range<usize>) -> SparseRows {
        let mut starts = vec![0; states.len() + 1];
        self.columns.clear();
        self.values.clear();
        kernel::vectorized(
            #[inline(always)]
            || {
                let mut first = states.start;
                while first < states.end {
                    first += self.append_some(moves, first, &mut starts[first - states.start + 1..]);
                }
            },
        );
        SparseRows::from_parts(starts, self.columns.clone(), self.values.clone())
    }

    /// Appends the merged rows of one or more states from `first`, writes where they end, and returns how many they are.
    #[inline(always)]
    fn append_some(&mut self, moves: &Moves, first: usize, ends: &mut [usize]) -> usize {
        if let Moves::Mixed { mdp, probabilities, .. } = moves
            && let count @ 1.. = append_alike((mdp, probabilities), first, (&mut self.columns, &mut self.values), ends)
        {
            return count;
        }
        let before = self.columns.len();
        let merged = match moves {
            Moves::Mixed { mdp, probabilities, .. } if mdp.successors(first).len() <= 2 * FEW => {
                let starts = mdp.moves().parts().0;
                let entries = |count: usize| {
                    let pairs = mdp.pairs_of(first..first + count);
                    starts[pairs.end] - starts[pairs.start]
                };
                fitting(ends.len(), entries).map(
                    #[inline(always)]
                    |count| {
                        let short = self.short.get_or_insert_with(ShortMerger::new);
                        (count, short.merge((mdp, probabilities), first..first + count, before, &mut ends[..count]))
                    },
                )
            }
            Moves::Joined(rows) => {
                let (rows, first) = rows.block_of(first);
                let starts = rows.parts().0;
                fitting(ends.len(), |count| starts[first + count] - starts[first]).map(
                    #[inline(always)]
                    |count| {
                        let short = self.short.get_or_insert_with(ShortMerger::new);
                        (count, short.merge_joined(rows, first..first + count, before, &mut ends[..count]))
                    },
                )
            }
            _ => None,
        };
        if let Some((count, (columns, values))) = merged {
            self.columns.extend_from_slice(columns);
            self.values.extend_from_slice(values);
            return count;
        }
        self.append(moves, first);
        ends[0] = self.columns.len();
        1
    }

    /// Appends the merged row of `state`.
    #[inline(always)]
    fn append(&mut self, moves: &Moves, state: usize) {
        let (columns, values) = self.long.merge(moves, state);
        self.columns.extend_from_slice(columns);
        self.values.extend_from_slice(values);
    }
}
