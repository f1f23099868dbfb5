use std::{borrow::Cow, collections::BTreeMap};

use mdp_core::{MAX_STATES, Mdp, ModelError, Sample};
use rayon::prelude::*;

use crate::{
    Batch, Batcher, DiscreteSamples, Estimate, Renumbering, SampleError,
    batch::{Form, check},
    dealt::{Dealt, SHARDS},
    numbered::NumberedSums,
    shard::Shard,
    tally::Tally,
};

const BATCH_SAMPLES: usize = 1 << 14;
/// Fewer do not repay sharing the shards out among threads.
const LEAST_SHARED_SAMPLES: usize = 1 << 18;

/// The sums from which a model is estimated. They can be added to and merged at any time.
#[doc(alias = "SampledMDP")]
#[derive(Clone, Debug)]
pub struct SampledMdp {
    /// The sums are here at first. They move to the shards for good when something comes that has no number.
    numbered: Option<NumberedSums>,
    shards: Vec<Shard>,
    starts: BTreeMap<u32, u64>,
}

impl Default for SampledMdp {
    fn default() -> Self {
        Self::new()
    }
}

impl SampledMdp {
    /// Sums of no samples.
    pub fn new() -> Self {
        Self { numbered: Some(NumberedSums::default()), shards: Vec::new(), starts: BTreeMap::new() }
    }

    /// Adds a batch of samples and its initial states.
    ///
    /// # Errors
    /// If a weight is negative, a number is not finite, or a state or action is not below [`MAX_STATES`]. Then nothing is
    /// added. [`add_batches`](Self::add_batches) accepts larger codes, for [`estimate_renumbered`](Self::estimate_renumbered).
    pub fn add_samples(&mut self, samples: &DiscreteSamples) -> Result<(), SampleError> {
        let check_index = |index: u32| match index as usize {
            ..MAX_STATES => Ok(()),
            index => Err(SampleError::Model(ModelError::TooLarge { count: index.saturating_add(1) })),
        };
        let check_indices =
            |sample: &Sample| check_index(sample.state.max(sample.action).max(sample.next.state().unwrap_or(0)));
        samples.initial_states().iter().copied().try_for_each(check_index)?;
        let all = samples.samples();
        all.par_iter()
            .with_min_len(BATCH_SAMPLES)
            .enumerate()
            .find_map_first(|(index, sample)| check(index, sample).and_then(|()| check_indices(sample)).err())
            .map_or(Ok(()), Err)?;
        let (mut rest, batcher) = (all, self.batcher());
        while !rest.is_empty() {
            let length = self.samples_worth_gathering().max(BATCH_SAMPLES * 8 * rayon::current_num_threads());
            let round = rest.split_off(..length.min(rest.len())).expect("it is no longer than the rest");
            let batches =
                round.par_chunks(BATCH_SAMPLES).map(|samples| batcher.batch(samples.len(), |index| samples[index]));
            self.add_batches(&batches.collect::<Result<Vec<_>, _>>()?);
        }
        for &state in samples.initial_states() {
            *self.starts.entry(state).or_default() += 1;
        }
        Ok(())
    }

    /// The fastest way to prepare batches for these sums.
    pub fn batcher(&self) -> Batcher {
        Batcher(self.numbered.as_ref().map(|numbered| numbered.catalog.clone()))
    }

    /// Adds samples that were prepared beforehand.
    pub fn add_batches(&mut self, mut batches: &[Batch]) {
        while let (Some(sums), [Batch(Form::Numbered(samples)), later @ ..]) = (&mut self.numbered, batches)
            && sums.can_add(samples)
        {
            sums.add(samples);
            batches = later;
        }
        if batches.is_empty() {
            return;
        }
        let is_small = batches.iter().map(Batch::sample_count).sum::<usize>() < BATCH_SAMPLES;
        let dealt = batches.iter().map(|batch| match &batch.0 {
            Form::Numbered(samples) => Cow::Owned(samples.deal()),
            Form::Dealt(dealt) => Cow::Borrowed(dealt),
        });
        let dealt: Vec<Cow<Dealt>> = dealt.collect();
        let shards = self.shards_mut().par_iter_mut().with_min_len(if is_small { SHARDS } else { 1 });
        shards.enumerate().for_each(|(index, shard)| shard.add_hands(dealt.iter().map(|dealt| dealt.hand(index))));
    }

    pub(crate) fn shards(&self) -> Cow<'_, [Shard]> {
        self.numbered.as_ref().map_or(Cow::Borrowed(&self.shards), |numbered| numbered.to_shards().into())
    }

    pub(crate) fn shards_mut(&mut self) -> &mut Vec<Shard> {
        if let Some(numbered) = self.numbered.take() {
            numbered.catalog.close();
            self.shards = numbered.to_shards();
        }
        &mut self.shards
    }

    /// How many samples [`add_batches`](Self::add_batches) should get at once. A call may read most of the sums, which
    /// is slow once they have outgrown the cache. This many samples take less memory than the sums do, or a few megabytes.
    pub fn samples_worth_gathering(&self) -> usize {
        let least = if self.numbered.is_some() { 0 } else { LEAST_SHARED_SAMPLES };
        self.shards.iter().map(|shard| shard.tallies().len()).sum::<usize>().max(least)
    }

    /// Adds the sums of another log, as if its samples were added here.
    ///
    /// ```
    /// # use mdp_sampled::{Sample, SampledMdp};
    /// let (mut monday, mut tuesday) = (SampledMdp::new(), SampledMdp::new());
    /// monday.add_samples(&vec![Sample::new(0, 0, 1, 2.0)].into())?;
    /// tuesday.add_samples(&vec![Sample::new(0, 0, 1, 4.0)].into())?;
    /// monday.merge(&tuesday);
    /// assert_eq!(monday.mdp()?.rewards(), [3.0]);
    /// # Ok::<(), mdp_sampled::SampleError>(())
    /// ```
    pub fn merge(&mut self, other: &Self) {
        self.shards_mut().par_iter_mut().zip(&*other.shards()).for_each(|(shard, other)| shard.merge(other));
        for (&state, count) in &other.starts {
            *self.starts.entry(state).or_default() += count;
        }
    }

    /// The estimated model. It is a copy: editing it leaves the sums as they are.
    ///
    /// # Errors
    /// If a sum overflowed, or there are more states than a model may have.
    pub fn mdp(&self) -> Result<Mdp, SampleError> {
        self.estimate().map(|estimate| estimate.mdp)
    }

    /// The estimated model, with the evidence behind it.
    ///
    /// # Errors
    /// As [`mdp`](Self::mdp).
    pub fn estimate(&self) -> Result<Estimate, SampleError> {
        let (state_count, action_count) = (self.state_count(), self.action_count());
        self.estimate_renumbered(Renumbering { state_count, action_count, state: |s| s, action: |a| a })
    }

    /// The share of episodes that began in each state, or `None` if no initial state was added.
    pub fn initial(&self) -> Option<Vec<f64>> {
        let episodes: u64 = self.starts.values().sum();
        (episodes > 0).then(|| {
            let mut initial = vec![0.0; self.state_count()];
            for (&state, &count) in &self.starts {
                initial[state as usize] = count as f64 / episodes as f64;
            }
            initial
        })
    }

    /// The weights z, indexed by state and then action; 0 where unsampled.
    pub fn state_action_weights(&self) -> Vec<Vec<f64>> {
        let mut tallies: Vec<Tally> = self.tallies().collect();
        tallies.par_sort_unstable_by_key(|tally| tally.entry.next());
        let mut weights = vec![vec![0.0; self.action_count()]; self.state_count()];
        for tally in tallies {
            weights[tally.entry.state as usize][tally.entry.action as usize] += tally.weight;
        }
        weights
    }

    /// The highest state seen anywhere, plus one.
    pub fn state_count(&self) -> usize {
        let states = self.transitions().flat_map(|(state, _, next)| [Some(state), next]).flatten();
        states.chain(self.starts.keys().copied()).max().map_or(0, |state| state as usize + 1)
    }

    /// The highest action seen, plus one.
    pub fn action_count(&self) -> usize {
        self.tallies().map(|tally| tally.entry.action as usize + 1).max().unwrap_or(0)
    }

    /// The state, action and next state of each distinct transition, in no set order. Those of weight 0 are included.
    pub fn transitions(&self) -> impl Iterator<Item = (u32, u32, Option<u32>)> {
        self.transitions_in_parts(1).flatten()
    }

    /// The same in at most `count` parts, for as many threads.
    pub fn transitions_in_parts(
        &self,
        count: usize,
    ) -> impl Iterator<Item = impl Iterator<Item = (u32, u32, Option<u32>)> + Send> {
        let transition = |tally: Tally| (tally.entry.state, tally.entry.action, tally.entry.next().state());
        let sharded = self.shards.chunks(SHARDS.div_ceil(count.max(1))).map(|shards| (None, shards));
        let parts = self.numbered.iter().map(|numbered| (Some(numbered), &[][..])).chain(sharded);
        parts.map(move |(numbered, shards)| tallies_of(numbered, shards).map(transition))
    }

    fn tallies(&self) -> impl Iterator<Item = Tally> {
        tallies_of(self.numbered.as_ref(), &self.shards)
    }
}

fn tallies_of<'a>(numbered: Option<&'a NumberedSums>, shards: &'a [Shard]) -> impl Iterator<Item = Tally> + Send {
    numbered.into_iter().flat_map(NumberedSums::tallies).chain(shards.iter().flat_map(Shard::tallies).copied())
}
