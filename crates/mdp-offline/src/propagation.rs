//! The uncertainty of every state's or pair's discounted value: the noise of each backup, carried through Φ.

use mdp_analytic::{Chain, SolveError, Successor};
use mdp_core::{Discount, Progress};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::{
    Analysis,
    backup::Backup,
    model::Mixture,
    uncertainty::{Tails, Uncertainty, Variance},
};

/// The number of random solves that estimate every variance at once, to within about an eighth.
pub(crate) const PROBE_COUNT: usize = 128;
/// Up to this many states, one solve for each gives the variances exactly.
const MAX_EXACT_STATES: usize = 1024;

/// The uncertainty of one backup, given the next values.
pub(crate) struct BackupNoise {
    pub(crate) pairs: Vec<Uncertainty>,
    pub(crate) states: Vec<Uncertainty>,
}

impl BackupNoise {
    pub(crate) fn new(backup: &Backup, policy: &Mixture, tails: &[Tails]) -> Self {
        let (model, mdp, dispersion) = (backup.model, backup.log.mdp, backup.measure_dispersion());
        let describe_mean = |count: f64, variance: f64, tails: Tails| {
            let mut uncertainty = Uncertainty::default();
            if count > 0.0 {
                uncertainty.prior_variance = dispersion.get_prior_variance(count) / (count * count);
                uncertainty.variance = Variance::new(variance / count + uncertainty.prior_variance, count + 1.0);
                uncertainty.tails.include(count.max(1.0).recip(), tails);
            }
            uncertainty
        };
        let describe_pair =
            |pair: usize| describe_mean(model.pairs[pair].count, dispersion.variances[pair], tails[pair]);
        let pairs: Vec<Uncertainty> = (0..mdp.pair_count()).map(describe_pair).collect();
        let describe_state = |state: usize| {
            let mut uncertainty = Uncertainty::default();
            let (mut inverse_count, mut variance, mut state_tails) = (0.0, 0.0, Tails::default());
            for pair in mdp.pairs(state).filter(|&pair| model.pairs[pair].count > 0.0) {
                uncertainty.add(policy.0[pair], pairs[pair]);
                let advantage = backup.action_values[pair] - backup.logged_values[state];
                inverse_count += model.logged[pair].powi(2) / model.pairs[pair].count;
                variance += model.logged[pair] * (dispersion.variances[pair] + advantage * advantage);
                state_tails.include(1.0, tails[pair]);
                state_tails.observe(advantage);
            }
            let count = if inverse_count > 0.0 { inverse_count.recip() } else { 0.0 };
            uncertainty.add(policy.get_remainder(mdp, state), describe_mean(count, variance, state_tails));
            uncertainty
        };
        Self { states: (0..mdp.state_count()).map(describe_state).collect(), pairs }
    }
}

impl Analysis<'_> {
    /// Returns the uncertainty of each pair's value if `is_by_pair`, and otherwise of each state's.
    pub(crate) fn propagate(
        &self,
        policy: &Mixture,
        noise: &BackupNoise,
        is_by_pair: bool,
    ) -> Result<Vec<Uncertainty>, SolveError> {
        let (mdp, discount) = (&self.model.mdp, self.question.discount);
        let probabilities = policy.resolve(&self.model);
        let chain = Chain::mixing(mdp, probabilities.clone());
        let mut options = self.get_variance_options();
        let monitor = std::mem::take(&mut options.monitor);
        let mut successor = Successor::new(&chain, discount, self.question.backend, &options);
        let closed_states = if discount == Discount::ONE { chain.closed_classes().concat() } else { Vec::new() };
        let mut solve = |mut errors: Vec<f64>, progress: Progress| {
            monitor.report(progress)?;
            closed_states.iter().for_each(|&state| errors[state] = 0.0);
            let effects = successor.times(&errors)?.values;
            let back_up = |pair| discount.get() * mdp.moves().row(pair).dot(&effects);
            Ok::<_, SolveError>(if is_by_pair { (0..mdp.pair_count()).map(back_up).collect() } else { effects })
        };
        let state_count = mdp.state_count();
        let local = if is_by_pair { &noise.pairs } else { &noise.states };
        if state_count <= MAX_EXACT_STATES {
            let mut results = if is_by_pair { local.clone() } else { vec![Uncertainty::default(); state_count] };
            for source in (0..state_count).filter(|&source| noise.states[source].variance.total > 0.0) {
                let unit = (0..state_count).map(|state| f64::from(state == source)).collect();
                let effects = solve(unit, Progress::Parts(source, state_count))?;
                results.iter_mut().zip(&effects).for_each(|(result, &effect)| result.add(effect, noise.states[source]));
                // A pair's own error is also part of its state's.
                for pair in mdp.pairs(source).filter(|_| is_by_pair) {
                    results[pair].variance.total +=
                        2.0 * effects[pair] * probabilities[pair] * local[pair].variance.total;
                }
            }
            return Ok(results);
        }
        let mut random = ChaCha8Rng::seed_from_u64(0);
        let mut draw = |variance: f64| variance.max(0.0).sqrt() * if random.random() { 1.0 } else { -1.0 };
        let mut variances = vec![0.0; local.len()];
        for probe in 0..PROBE_COUNT {
            let pair_errors: Vec<f64> =
                noise.pairs.iter().filter(|_| is_by_pair).map(|pair| draw(pair.variance.total)).collect();
            let draw_state = |state: usize| {
                let parts = mdp.pairs(state).filter(|_| is_by_pair).map(|pair| probabilities[pair] * pair_errors[pair]);
                parts.clone().sum::<f64>()
                    + draw(noise.states[state].variance.total - parts.map(|part| part * part).sum::<f64>())
            };
            let effects = solve((0..state_count).map(draw_state).collect(), Progress::Parts(probe, PROBE_COUNT))?;
            for (index, variance) in variances.iter_mut().enumerate() {
                *variance += (effects[index] + pair_errors.get(index).unwrap_or(&0.0)).powi(2) / PROBE_COUNT as f64;
            }
        }
        Ok(variances
            .into_iter()
            .zip(local)
            .map(|(variance, &local)| combine(Variance::new(variance, PROBE_COUNT as f64), local))
            .collect())
    }
}

/// Joins a variance from random probes with the degrees of freedom and the tails of the value's own backup.
pub(crate) fn combine(probed: Variance, local: Uncertainty) -> Uncertainty {
    let squares_per_freedom = probed.squares_per_freedom + local.variance.squares_per_freedom;
    Uncertainty { variance: Variance { total: probed.total.max(local.variance.total), squares_per_freedom }, ..local }
}
