//! Samples and sums by their transitions' numbers in a [`Catalog`].
//!
//! Threads look the numbers up side by side. What is left is so light that one thread does it, in the order of the log.

use std::sync::Arc;

use mdp_core::{
    Sample,
    cpu::{prefetch, vectorized},
};

use crate::{
    catalog::{BLOCK, Block, Catalog, MOST_TRANSITIONS},
    dealt::{Dealt, SHARDS, shard_of},
    shard::Shard,
    tally::{Entry, PlainSum, Tally, Ticket},
};

/// Samples of weight 1.
#[derive(Clone, Debug)]
pub(crate) struct NumberedSamples {
    catalog: Arc<Catalog>,
    tickets: Vec<Ticket>,
    rewards: Vec<f64>,
}

impl NumberedSamples {
    /// `None` if a sample is weighted or invalid, or the log has too many distinct transitions.
    #[inline(always)]
    pub(crate) fn new(catalog: &Arc<Catalog>, count: usize, sample: impl Fn(usize) -> Sample + Copy) -> Option<Self> {
        if catalog.is_closed() || count > MOST_TRANSITIONS {
            return None;
        }
        let (mut tickets, mut rewards, mut unknown) =
            (Vec::with_capacity(count), Vec::with_capacity(count), Vec::new());
        let table = catalog.read();
        vectorized(
            #[inline(always)]
            || {
                // What a local copy of `sample` refers to stays in registers, so the loop below is vectorised.
                let (sample, mut block) = (sample, Block::EMPTY);
                for first in (0..count).step_by(BLOCK) {
                    let (indices, mut is_plain) = (first..count.min(first + BLOCK), true);
                    for index in 0..indices.len().min(BLOCK) {
                        let sample = sample(first + index);
                        block.set(index, Entry::of(&sample).key());
                        block.rewards[index] = sample.reward;
                        block.truncated[index] = sample.truncated;
                        is_plain &= (sample.weight == 1.0) & sample.reward.is_finite();
                    }
                    is_plain.then_some(())?;
                    table.look_up(&mut block, indices.len(), |index, key| unknown.push((first + index, key)));
                    let numbered = block.numbers.iter().zip(&block.truncated).take(indices.len());
                    tickets.extend(numbered.map(|(&number, &is_truncated)| Ticket::new(number, is_truncated)));
                    rewards.extend_from_slice(&block.rewards[..indices.len()]);
                }
                Some(())
            },
        )?;
        drop(table);
        if !unknown.is_empty() {
            let mut table = catalog.write();
            let before = table.keys().len();
            table.enter(&unknown, |index, number| tickets[index] = Ticket::new(number, tickets[index].is_truncated()));
            if table.keys().len() > MOST_TRANSITIONS || foretells_too_many(count, before, table.keys().len()) {
                catalog.close();
            }
        }
        Some(Self { catalog: catalog.clone(), tickets, rewards })
    }

    pub(crate) fn len(&self) -> usize {
        self.tickets.len()
    }

    pub(crate) fn deal(&self) -> Dealt {
        let table = self.catalog.read();
        let sample = |index: usize| {
            let (ticket, reward) = (self.tickets[index], self.rewards[index]);
            let (entry, truncated) = (Entry::of_key(table.keys()[ticket.number()]), ticket.is_truncated());
            Sample { state: entry.state, action: entry.action, next: entry.next(), truncated, reward, weight: 1.0 }
        };
        Dealt::new(self.len(), sample).expect("the samples were checked")
    }
}

/// Whether `count` samples that took a catalog from `before` to `after` repeated far less than a full one's would.
fn foretells_too_many(count: usize, before: usize, after: usize) -> bool {
    let (repeats, known_on_average) = (count - (after - before), (before + after) / 2);
    2 * repeats + 16 < count.saturating_mul(known_on_average) / MOST_TRANSITIONS
}

#[derive(Clone, Debug, Default)]
pub(crate) struct NumberedSums {
    pub(crate) catalog: Arc<Catalog>,
    /// By number. The catalog may list more, from batches that were never added here.
    sums: Vec<PlainSum>,
}

impl NumberedSums {
    pub(crate) fn can_add(&self, samples: &NumberedSamples) -> bool {
        Arc::ptr_eq(&self.catalog, &samples.catalog)
    }

    pub(crate) fn add(&mut self, samples: &NumberedSamples) {
        self.sums.resize(self.catalog.read().keys().len(), PlainSum::EMPTY);
        let (sums, tickets, rewards) = (&mut self.sums[..], &samples.tickets[..], &samples.rewards[..]);
        // Eight at a time, asking meanwhile for later samples and sums, is a third faster.
        let (eights, mut done) = (tickets.as_chunks::<8>().0, 0);
        for ((eight, its_rewards), later) in eights.iter().zip(rewards.as_chunks::<8>().0).zip(eights.iter().skip(4)) {
            prefetch(tickets, done + 512);
            prefetch(rewards, done + 256);
            later.iter().for_each(|ticket| prefetch(sums, ticket.number()));
            for place in 0..8 {
                sums[eight[place].number()].absorb(its_rewards[place], eight[place]);
            }
            done += 8;
        }
        for (&ticket, &reward) in tickets[done..].iter().zip(&rewards[done..]) {
            sums[ticket.number()].absorb(reward, ticket);
        }
    }

    pub(crate) fn tallies(&self) -> Vec<Tally> {
        let mut tallies = Vec::with_capacity(self.sums.len());
        tallies.extend(self.sums.iter().zip(self.catalog.read().keys()).filter_map(|(sum, &key)| sum.tally(key)));
        tallies
    }

    pub(crate) fn to_shards(&self) -> Vec<Shard> {
        let (tallies, mut counts) = (self.tallies(), [0; SHARDS]);
        tallies.iter().for_each(|tally| counts[shard_of(tally.entry.state)] += 1);
        let mut shards = counts.map(Vec::with_capacity);
        tallies.into_iter().for_each(|tally| shards[shard_of(tally.entry.state)].push(tally));
        shards.into_iter().map(Shard::of_tallies).collect()
    }
}
