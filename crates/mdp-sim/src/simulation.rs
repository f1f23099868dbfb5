use std::ops::Range;

use mdp_core::{Mdp, Next, Policy, Sample};
use mdp_sampled::{DiscreteSamples, Position};
use rand::SeedableRng;
use rayon::prelude::*;

use crate::{
    Random, SimError,
    dynamics::{Dynamics, Lottery},
};

/// A policy running in a model.
///
/// An episode is terminated by a terminated branch, or on arriving where nothing more can happen: in a terminal state, or
/// one that only loops and pays nothing. It is truncated at the step limit.
#[derive(Clone, Debug)]
pub struct Simulation<'a> {
    mdp: &'a Mdp,
    dynamics: Dynamics,
    actions: Lottery,
}

impl<'a> Simulation<'a> {
    /// Without `initial`, episodes begin uniformly in the states where something can happen.
    ///
    /// # Errors
    /// If the policy or the initial distribution does not fit the model.
    pub fn new(mdp: &'a Mdp, policy: &Policy, initial: Option<&[f64]>) -> Result<Self, SimError> {
        let (probabilities, mut actions) = (policy.pair_probabilities(mdp)?, Lottery::default());
        (0..mdp.state_count()).for_each(|state| actions.push_row(probabilities[mdp.pairs(state)].iter().copied()));
        Ok(Self { mdp, dynamics: Dynamics::new(mdp, initial)?, actions })
    }

    /// Runs one episode of at most `steps` steps, and returns its first state. Each episode of a seed has a random stream
    /// of its own, so it is the same whichever others are run, and on whichever thread.
    #[inline]
    pub fn episode(&self, episode: u32, steps: u32, seed: u64, mut record: impl FnMut(u32, Sample)) -> u32 {
        let mut key = [0; 32];
        key[..8].copy_from_slice(&seed.to_le_bytes());
        key[8..12].copy_from_slice(&episode.to_le_bytes());
        let mut random = Random::from_seed(key);
        let first = self.dynamics.start(&mut random) as u32;
        let mut state = first;
        for step in (0..steps).take_while(|_| !self.mdp.is_terminal(first as usize)) {
            let pair = self.actions.draw(self.mdp.pairs(state as usize), &mut random);
            let (next, reward) = self.dynamics.step(pair, &mut random);
            let truncated = step + 1 == steps && !next.is_terminated();
            record(step, Sample { state, action: self.mdp.actions()[pair], next, truncated, reward, weight: 1.0 });
            let Next::State(next) = next else { break };
            state = next;
        }
        first
    }

    /// Runs these episodes in parallel.
    pub fn run(&self, episodes: Range<u32>, steps: u32, seed: u64) -> DiscreteSamples {
        let add = |mut log: DiscreteSamples, episode| {
            let first =
                self.episode(episode, steps, seed, |step, sample| log.add_at(sample, Position { episode, step }));
            log.add_initial(first);
            log
        };
        let parts: Vec<_> = episodes
            .into_par_iter()
            .with_min_len(1 + 4096 / steps.clamp(1, 64) as usize)
            .fold(DiscreteSamples::new, add)
            .collect();
        parts.into_iter().reduce(DiscreteSamples::followed_by).unwrap_or_default()
    }
}
