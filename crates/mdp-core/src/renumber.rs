use std::ops::Range;

use rayon::prelude::*;

use crate::{
    Branch, Mdp, Next, Row, SparseRows,
    cpu::{Sorter, prefetch, vectorized},
};

/// The states or rows that one thread copies at a time.
const BLOCK: usize = 1 << 11;
/// How many of them ahead a copy asks for.
const AHEAD: usize = 16;

impl Mdp {
    /// The model with state `order[i]` numbered `i`, where `places` is the inverse of `order`. Every move
    /// pays its pair's expected reward, so all values are as before.
    ///
    /// # Panics
    /// If a number is out of range.
    pub fn renumbered(&self, order: &[u32], places: &[u32]) -> Self {
        let old_starts = self.moves.parts().0;
        // All that belongs to a state lies together, so it is copied at once.
        let find = |states: &[u32]| {
            let pairs: Vec<_> = states.iter().map(|&state| self.pairs(state as usize)).collect();
            let entries: Vec<_> = pairs.iter().map(|pairs| old_starts[pairs.start]..old_starts[pairs.end]).collect();
            ([total(&pairs), total(&entries)], pairs, entries)
        };
        let sources: Vec<_> = order.par_chunks(BLOCK).map(find).collect();
        let [pair_count, entry_count] = [0, 1].map(|kind| sources.iter().map(|source| source.0[kind]).sum());
        let (mut first_pairs, mut starts) = (vec![0; order.len() + 1], vec![0; pair_count + 1]);
        let (mut actions, mut rewards, mut magnitudes) =
            (vec![0; pair_count], vec![0.0; pair_count], vec![0.0; pair_count]);
        let (mut columns, mut values) = (vec![0; entry_count], vec![0.0; entry_count]);
        let mut left = (
            &mut starts[1..],
            &mut actions[..],
            &mut rewards[..],
            &mut magnitudes[..],
            &mut columns[..],
            &mut values[..],
        );
        let mut before = [0, 0];
        let blocks: Vec<_> = sources
            .iter()
            .map(|&([pairs, entries], ..)| {
                before = [before[0] + pairs, before[1] + entries];
                let by_pair = (cut(&mut left.1, pairs), cut(&mut left.2, pairs), cut(&mut left.3, pairs));
                let rows = (cut(&mut left.0, pairs), cut(&mut left.4, entries), cut(&mut left.5, entries));
                ([before[0] - pairs, before[1] - entries], by_pair, rows)
            })
            .collect();
        blocks.into_par_iter().zip(&sources).zip(first_pairs[1..].par_chunks_mut(BLOCK)).for_each(
            |(((before, by_pair, (ends, columns, values)), (_, pairs, entries)), pair_ends)| {
                vectorized(
                    #[inline(always)]
                    || {
                        gather(&self.actions, pairs, by_pair.0);
                        gather(&self.rewards, pairs, by_pair.1);
                        gather(&self.reward_magnitudes, pairs, by_pair.2);
                        gather(&old_starts[1..], pairs, ends);
                        let (mut keys, mut old_values) = (vec![0; columns.len()], vec![0.0; values.len()]);
                        gather(self.moves.parts().1, entries, &mut keys);
                        gather(self.moves.parts().2, entries, &mut old_values);
                        let (mut pair, mut entry) = (0, before[1]);
                        for ((pairs, entries), pair_end) in pairs.iter().zip(entries).zip(pair_ends) {
                            ends[pair..][..pairs.len()].iter_mut().for_each(|end| *end = *end - entries.start + entry);
                            (pair, entry) = (pair + pairs.len(), entry + entries.len());
                            *pair_end = before[0] + pair;
                        }
                        let mut start = 0;
                        let rows = ends.iter().map(|end| end - before[1]);
                        let rows = rows.map(|end| &old_values[std::mem::replace(&mut start, end)..end]);
                        write_rows((keys, rows), places, columns, values);
                    },
                );
            },
        );
        let (mut endings, mut first_endings) = (Vec::new(), Vec::from_iter(self.has_endings().then_some(0)));
        for pair in sources.iter().flat_map(|source| &source.1).cloned().flatten().take_while(|_| self.has_endings()) {
            let (probability, reward) = (self.terminated_mass(pair), self.rewards[pair]);
            endings.extend((probability > 0.0).then_some(Branch { next: Next::Terminated(None), probability, reward }));
            first_endings.push(endings.len());
        }
        Self {
            actions,
            rewards,
            reward_magnitudes: magnitudes,
            moves: SparseRows::from_parts(starts, columns, values),
            move_rewards: Vec::new(),
            first_pairs,
            first_endings,
            endings,
            ..*self
        }
    }
}

impl SparseRows {
    /// The matrix of the `old_rows` that `row` gives, with each column moved to its entry in `places`.
    ///
    /// # Panics
    /// If a column is out of range.
    pub fn renumbered<'a>(old_rows: &[u32], places: &[u32], row: impl Fn(usize) -> Row<'a> + Sync) -> Self {
        let mut starts = vec![0; old_rows.len() + 1];
        let find = |(lengths, old_rows): (&mut [usize], &[u32])| {
            let rows: Vec<Row> = old_rows
                .iter()
                .map(
                    #[inline(always)]
                    |&old| row(old as usize),
                )
                .collect();
            lengths.iter_mut().zip(&rows).for_each(|(length, row)| *length = row.columns.len());
            rows
        };
        let (sources, mut end): (Vec<_>, _) =
            (starts.par_chunks_mut(BLOCK).zip(old_rows.par_chunks(BLOCK)).map(find).collect(), 0);
        starts.iter_mut().for_each(|slot| end += std::mem::replace(slot, end));
        let (mut columns, mut values) = (vec![0; end], vec![0.0; end]);
        let (mut columns_left, mut values_left) = (&mut columns[..], &mut values[..]);
        let block = |(index, old_rows): (usize, &'_ [u32])| {
            let length = starts[index * BLOCK + old_rows.len()] - starts[index * BLOCK];
            (cut(&mut columns_left, length), cut(&mut values_left, length))
        };
        let blocks: Vec<_> = old_rows.chunks(BLOCK).enumerate().map(block).collect();
        blocks.into_par_iter().zip(&sources).for_each(|((columns, values), rows)| {
            vectorized(
                #[inline(always)]
                || {
                    let (mut keys, mut start) = (vec![0; columns.len()], 0);
                    for (index, row) in rows.iter().enumerate() {
                        rows.get(index + AHEAD).into_iter().for_each(|later| prefetch(later.columns, 0));
                        for &column in row.columns {
                            (keys[start], start) = (column, start + 1);
                        }
                    }
                    let old_values = rows.iter().enumerate().map(|(index, row)| {
                        rows.get(index + AHEAD).into_iter().for_each(|later| prefetch(later.values, 0));
                        row.values
                    });
                    write_rows((keys, old_values), places, columns, values);
                },
            );
        });
        Self::from_parts(starts, columns, values)
    }
}

fn total(ranges: &[Range<usize>]) -> usize {
    ranges.iter().map(Range::len).sum()
}

fn cut<'a, T>(left: &mut &'a mut [T], length: usize) -> &'a mut [T] {
    left.split_off_mut(..length).expect("there is room for all")
}

/// Lays the `ranges` of `source` end to end. A short loop for each array lets the cache misses of many overlap.
#[inline(always)]
fn gather<T: Copy>(source: &[T], ranges: &[Range<usize>], mut target: &mut [T]) {
    const SHORT: usize = 8;
    for (index, range) in ranges.iter().enumerate() {
        if let Some(later) = ranges.get(index + AHEAD) {
            prefetch(source, later.start);
            prefetch(source, later.end);
        }
        match (source[range.start..].first_chunk::<SHORT>(), target.first_chunk_mut()) {
            // What spills past the range is overwritten by the next.
            (Some(source), Some(target)) if range.len() <= SHORT => *target = *source,
            _ => target[..range.len()].copy_from_slice(&source[range.clone()]),
        }
        cut(&mut target, range.len());
    }
}

/// Writes rows, given as all their old columns and each one's values, in the order of the columns' `places`.
#[inline(always)]
fn write_rows<'a>(
    (mut keys, rows): (Vec<u32>, impl Iterator<Item = &'a [f64]>),
    places: &[u32],
    columns: &mut [u32],
    values: &mut [f64],
) {
    keys.iter_mut().for_each(|key| *key = places[*key as usize]);
    let (mut sorter, mut start) = (Sorter::default(), 0);
    for old_values in rows {
        let own = start..start + old_values.len();
        start = own.end;
        let (keys, columns, values) = (&keys[own.clone()], &mut columns[own.clone()], &mut values[own]);
        let mut write = |order: &[u32]| {
            for (place, &position) in order.iter().enumerate() {
                (columns[place], values[place]) = (keys[position as usize], old_values[position as usize]);
            }
        };
        match *keys {
            [_] => write(&[0]),
            [first, second] => write(&[u32::from(second < first), u32::from(second >= first)]),
            _ => write(sorter.order(keys.iter().copied())),
        }
    }
}
