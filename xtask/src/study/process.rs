//! A known process, of which a log shows only an observation of each state.

use std::sync::Arc;

use mdp_analytic::{Auto, Chain, Options, Successor};
use mdp_control::{ControlOptions, solve};
use mdp_core::{Discount, Mdp, Policy};
use mdp_io::{Column, Table};
use rand::{RngExt, SeedableRng, distr::weighted::WeightedIndex};
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;

/// What is done to each reward. None changes its mean.
#[derive(Clone, Copy)]
pub(super) enum Noise {
    None,
    /// Adds a stationary autoregressive process of variance 1 with this correlation.
    Gaussian(f64),
    /// Multiplies by a lognormal variable with this σ.
    Lognormal(f64),
    /// Multiplies by a Pareto variable with this tail index.
    Pareto(f64),
}

#[derive(Clone)]
pub(super) struct Process {
    pub(super) mdp: Arc<Mdp>,
    pub(super) initial: Vec<f64>,
    /// The initial distribution at the start of the log, which fades linearly into `initial`.
    pub(super) early_initial: Option<Vec<f64>>,
    /// The state that the log shows for each state; `None` if it shows the state itself.
    pub(super) observations: Option<Vec<usize>>,
    /// The logging policy's probability of each pair.
    pub(super) behavior: Vec<f64>,
    /// The policy to evaluate, likewise; it depends only on the observation. `None` is the logged policy.
    pub(super) target: Option<Vec<f64>>,
    pub(super) noise: Noise,
    pub(super) discount: f64,
    pub(super) episode_count: usize,
    pub(super) max_steps: usize,
    pub(super) logs_propensities: bool,
}

impl Process {
    /// Under the uniform policy, from state 0.
    pub(super) fn new(mdp: Mdp, discount: f64, episode_count: usize, max_steps: usize) -> Self {
        Self {
            initial: (0..mdp.state_count()).map(|state| f64::from(state == 0)).collect(),
            early_initial: None,
            observations: None,
            behavior: mdp.all_pairs().map(|(state, _)| 1.0 / mdp.pairs(state).len() as f64).collect(),
            target: None,
            noise: Noise::None,
            discount,
            episode_count,
            max_steps,
            logs_propensities: false,
            mdp: Arc::new(mdp),
        }
    }

    pub(super) fn observe(&self, state: usize) -> usize {
        self.observations.as_ref().map_or(state, |observations| observations[state])
    }

    /// Returns `get_probability` of each pair's state and action.
    pub(super) fn tabulate(&self, get_probability: impl Fn(usize, usize) -> f64) -> Vec<f64> {
        self.mdp.all_pairs().map(|(state, pair)| get_probability(state, self.mdp.actions()[pair] as usize)).collect()
    }

    pub(super) fn compute_values(&self, policy: &[f64]) -> anyhow::Result<Vec<f64>> {
        let chain = Chain::mixing(&self.mdp, policy.to_vec());
        Ok(Successor::new(&chain, Discount::new(self.discount)?, &Auto, &Options::default()).values()?.values)
    }

    pub(super) fn average_initial(&self, values: &[f64]) -> f64 {
        mdp_analytic::kernel::dot(&self.initial, values)
    }

    /// Returns the best policy and its values, for one who sees the state.
    pub(super) fn solve(&self) -> anyhow::Result<(Policy, Vec<f64>)> {
        let solution = solve(&self.mdp, Discount::new(self.discount)?, &ControlOptions::default())?;
        Ok((solution.policy, solution.values.values))
    }

    pub(super) fn simulate(&self, seed: u64) -> anyhow::Result<Table> {
        let (mdp, random) = (&*self.mdp, &mut ChaCha8Rng::seed_from_u64(seed));
        let initial = WeightedIndex::new(&self.initial)?;
        let early_initial = WeightedIndex::new(self.early_initial.as_ref().unwrap_or(&self.initial))?;
        let mut labels: [Vec<i64>; 4] = Default::default();
        let mut numbers: [Vec<f64>; 2] = Default::default();
        let mut flags: [Vec<bool>; 2] = Default::default();
        for episode in 0..self.episode_count {
            let is_late = random.random_bool(episode as f64 / self.episode_count as f64);
            let mut state = random.sample(if is_late { &initial } else { &early_initial });
            let mut gaussian: f64 = random.sample(StandardNormal);
            for step in 1..=self.max_steps {
                let pair = select(mdp.pairs(state).map(|pair| (pair, self.behavior[pair])), random);
                let branch = select(mdp.branches(pair).map(|branch| (branch, branch.probability)), random);
                let next = branch.next.state().map_or(state, |next| next as usize);
                let is_terminated = branch.next.is_terminated() || mdp.is_terminal(next);
                let normal: f64 = random.sample(StandardNormal);
                let reward = match self.noise {
                    Noise::None => branch.reward,
                    Noise::Gaussian(correlation) => {
                        gaussian = correlation * gaussian + (1.0 - correlation * correlation).sqrt() * normal;
                        branch.reward + gaussian
                    }
                    Noise::Lognormal(sigma) => branch.reward * (sigma * normal - sigma * sigma / 2.0).exp(),
                    Noise::Pareto(index) => {
                        branch.reward * (1.0 - random.random::<f64>()).powf(-1.0 / index) * (index - 1.0) / index
                    }
                };
                let row = [episode, self.observe(state), mdp.actions()[pair] as usize, self.observe(next)];
                labels.iter_mut().zip(row).for_each(|(column, cell)| column.push(cell as i64));
                numbers.iter_mut().zip([reward, self.behavior[pair]]).for_each(|(column, cell)| column.push(cell));
                flags
                    .iter_mut()
                    .zip([is_terminated, step == self.max_steps])
                    .for_each(|(column, cell)| column.push(cell));
                state = next;
                if is_terminated {
                    break;
                }
            }
        }
        let columns = labels
            .map(Column::Integers)
            .into_iter()
            .chain(flags.map(Column::Flags))
            .chain(numbers.map(Column::Numbers));
        let headers = ["episode", "state", "action", "next_state", "terminated", "truncated", "reward", "propensity"];
        let included =
            headers.into_iter().zip(columns).filter(|column| self.logs_propensities || column.0 != "propensity");
        Ok(included.fold(Table::default(), |table, (header, column)| table.with(header, column)))
    }
}

/// Draws an item by its probability.
fn select<T: Copy>(items: impl Iterator<Item = (T, f64)>, random: &mut ChaCha8Rng) -> T {
    let (mut remaining, mut last) = (random.random::<f64>(), None);
    for (item, probability) in items.filter(|item| item.1 > 0.0) {
        (remaining, last) = (remaining - probability, Some(item));
        if remaining < 0.0 {
            break;
        }
    }
    last.expect("a distribution has an item")
}
