//! Puts the tallies of a shard in the order of the model.

use std::ops::Range;

use mdp_core::cpu::{Sorter, vectorized};

use crate::{Renumbering, tally::Tally};

/// The tallies of positive weight, renumbered, averaged and in order.
pub(crate) struct Sorted {
    tallies: Vec<Tally>,
    /// Each state, and the positions of its tallies.
    states: Vec<(u32, Range<usize>)>,
}

impl Sorted {
    pub(crate) fn new(
        mut tallies: Vec<Tally>,
        numbers: &Renumbering<impl Fn(u32) -> u32, impl Fn(u32) -> u32>,
    ) -> Self {
        tallies.retain_mut(|Tally { entry, weight }| {
            if *weight > 0.0 {
                let next = entry.next().map(
                    #[inline(always)]
                    |next| (numbers.state)(next),
                );
                *entry = entry.renumbered((numbers.state)(entry.state), (numbers.action)(entry.action), next);
            }
            *weight > 0.0
        });
        let (grouped, mut states, mut sorter, mut end) =
            (by_state(&tallies, numbers.state_count), Vec::new(), Sorter::default(), 0);
        vectorized(
            #[inline(always)]
            || {
                for own in grouped.chunk_by(|left, right| left.entry.state == right.entry.state) {
                    let positions = end..end + own.len();
                    end = positions.end;
                    let order = sorter.order(own.iter().map(|tally| tally.entry.rank_within_state()));
                    for (tally, &position) in tallies[positions.clone()].iter_mut().zip(order) {
                        *tally = own[position as usize].averaged();
                    }
                    states.push((own[0].entry.state, positions));
                }
            },
        );
        Self { tallies, states }
    }

    /// Each state and its tallies.
    pub(crate) fn states(&self) -> impl Iterator<Item = (u32, &[Tally])> {
        self.states.iter().map(|(state, positions)| (*state, &self.tallies[positions.clone()]))
    }
}

fn by_state(tallies: &[Tally], state_count: usize) -> Vec<Tally> {
    // One pass of a bucket sort leaves few states in each bucket.
    let buckets = (tallies.len() / 8).clamp(1, state_count.max(1));
    let scale = ((buckets as u64) << 32) / state_count.max(1) as u64;
    let bucket = |tally: &Tally| (((u64::from(tally.entry.state) * scale) >> 32) as usize).min(buckets - 1);
    let (mut free, mut end) = (vec![0_usize; buckets], 0);
    tallies.iter().for_each(|tally| free[bucket(tally)] += 1);
    free.iter_mut().for_each(|slot| end += std::mem::replace(slot, end));
    let mut grouped = tallies.to_vec();
    for tally in tallies {
        let slot = &mut free[bucket(tally)];
        grouped[*slot] = *tally;
        *slot += 1;
    }
    let mut start = 0;
    for end in free {
        grouped[std::mem::replace(&mut start, end)..end].sort_unstable_by_key(|tally| tally.entry.state);
    }
    grouped
}
