//! Samples dealt out to the shards.

use mdp_core::Sample;

use crate::{SampleError, batch::check, tally::Entry};

/// Each state belongs to one shard, and each shard to one thread at a time. So a transition's samples are summed in the
/// order of the log, and the result is the same for any number of threads.
pub(crate) const SHARDS: usize = 256;

#[derive(Clone, Debug)]
pub(crate) struct Dealt {
    /// By shard, and within each in the order of the log.
    entries: Vec<Entry>,
    /// Empty if all are 1.
    weights: Vec<f64>,
    starts: Vec<usize>,
}

/// The samples of a batch that belong to one shard.
#[derive(Clone, Copy)]
pub(crate) struct Hand<'a> {
    pub(crate) entries: &'a [Entry],
    /// Empty if all are 1.
    pub(crate) weights: &'a [f64],
}

impl Dealt {
    #[inline(always)]
    pub(crate) fn new(count: usize, sample: impl Fn(usize) -> Sample) -> Result<Self, SampleError> {
        let (mut free, mut end, mut is_weighted) = ([0; SHARDS], 0, false);
        for index in 0..count {
            let sample = sample(index);
            free[shard_of(sample.state)] += 1;
            is_weighted |= sample.weight != 1.0;
        }
        free.iter_mut().for_each(|slot| end += std::mem::replace(slot, end));
        let starts = free.iter().copied().chain([count]).collect();
        let (mut entries, mut weights) = (bytemuck::zeroed_vec(count), vec![0.0; if is_weighted { count } else { 0 }]);
        for index in 0..count {
            let sample = sample(index);
            check(index, &sample)?;
            let slot = &mut free[shard_of(sample.state)];
            let place = std::mem::replace(slot, *slot + 1);
            entries[place] = Entry::of(&sample);
            if is_weighted {
                weights[place] = sample.weight;
            }
        }
        Ok(Self { entries, weights, starts })
    }

    pub(crate) fn len(&self) -> usize {
        self.entries.len()
    }

    #[inline]
    pub(crate) fn hand(&self, shard: usize) -> Hand<'_> {
        let range = self.starts[shard]..self.starts[shard + 1];
        Hand { entries: &self.entries[range.clone()], weights: self.weights.get(range).unwrap_or_default() }
    }
}

#[inline(always)]
pub(crate) fn shard_of(state: u32) -> usize {
    (state.wrapping_mul(0x9E37_79B1) >> (u32::BITS - SHARDS.ilog2())) as usize
}
