//! A test of the Markov property: given the pair, nothing about a row's past or position may predict its error.

use mdp_analytic::{Chain, SolveError, Successor};
use mdp_core::{Discount, Policy};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use statrs::function::erf::erfc;

use crate::{
    Analysis, Horizon,
    backup::{Backup, MIN_RELATIVE_DEVIATION},
    model::Mixture,
};

const SIGNIFICANCE_LEVEL: f64 = 0.01;
const TRACE_DECAY: f64 = 0.9;
/// Centering within a pair biases the statistics by about one row, so pairs with fewer rows are left out.
const MIN_PAIR_COUNT: f64 = 20.0;
/// Limits the importance ratio, so that a few rare actions do not dominate the statistics.
const MAX_RATIO: f64 = 10.0;
/// The values that define the errors are discounted by at most this, so they are finite.
const MAX_DISCOUNT: f64 = 0.99;

/// With fewer episodes, this many blocks are the clusters, as a statistic cannot exceed the root of their number.
const MIN_CLUSTER_COUNT: usize = 100;

/// The traces of the past errors and of the past actions, the position, and the position times the action.
type Features = [f64; 4];

/// The result of the test.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct MarkovTest {
    /// The test rejects below 0.01.
    pub p_value: f64,
    /// Outcomes depend on earlier outcomes of their trajectory.
    pub depends_on_outcomes: bool,
    /// Outcomes depend on earlier actions of their trajectory.
    pub depends_on_actions: bool,
    /// Outcomes, or the effects of actions, change over the log.
    pub has_drift: bool,
}

impl MarkovTest {
    /// Whether anything was detected.
    pub fn is_rejected(self) -> bool {
        self.depends_on_outcomes || self.depends_on_actions || self.has_drift
    }
}

impl Analysis<'_> {
    /// Tests the Markov property, with most power against what would mislead about `policy`. Returns `None` if the
    /// property is assumed, or the log has no order and no variation to test.
    ///
    /// # Errors
    /// If the policy does not fit the model.
    pub fn test_markov(&self, policy: Option<&Policy>) -> Result<Option<MarkovTest>, SolveError> {
        let policies = Mixture::from_policies(self.log.mdp, policy.map_or(&[], std::slice::from_ref))?;
        self.test_rewards(&policies[0])
    }

    /// Tests the targets of the logged policy; if those never vary within a pair, the transitions.
    pub(crate) fn test_rewards(&self, policy: &Mixture) -> Result<Option<MarkovTest>, SolveError> {
        if self.assumes_markov {
            return Ok(None);
        }
        let discount =
            if self.horizon == Horizon::Average { 1.0 } else { self.question.discount.get() }.min(MAX_DISCOUNT);
        let chain = Chain::mixing(&self.model.mdp, self.model.logged.clone());
        let values =
            Successor::new(&chain, Discount::new(discount)?, self.question.backend, &self.get_variance_options())
                .values()?;
        let test = self.run_test(&Backup::new(&self.log, &self.model, &values.values, discount), policy);
        Ok(test.or_else(|| self.test_transitions(policy)))
    }

    /// Tests a random function of the next state.
    pub(crate) fn test_transitions(&self, policy: &Mixture) -> Option<MarkovTest> {
        if self.assumes_markov {
            return None;
        }
        let mut random = ChaCha8Rng::seed_from_u64(0);
        let values: Vec<f64> = (0..self.log.mdp.state_count()).map(|_| random.random_range(1.0..2.0)).collect();
        self.run_test(&Backup::with_reward_factor(&self.log, &self.model, &values, 1.0, 0.0), policy)
    }

    /// Returns ρ − 1 for each pair. Where `policy` is the logged one, ρ is that of the action that seems best.
    fn compute_contrasts(&self, backup: &Backup, policy: &Mixture) -> Vec<f64> {
        let (model, mdp) = (&self.model, self.log.mdp);
        let mut probabilities = policy.resolve(model);
        for state in 0..mdp.state_count() {
            let is_logged = mdp.pairs(state).all(|pair| (probabilities[pair] - model.logged[pair]).abs() < 1e-9);
            let get_score = |&pair: &usize| {
                (backup.action_values[pair] - backup.logged_values[state]) * self.sign * model.pairs[pair].count.sqrt()
            };
            let best = mdp.pairs(state).max_by(|left, right| get_score(left).total_cmp(&get_score(right)));
            mdp.pairs(state).filter(|_| is_logged).for_each(|pair| probabilities[pair] = f64::from(Some(pair) == best));
        }
        let mut contrasts: Vec<f64> =
            probabilities.iter().zip(&model.logged).map(|(target, logged)| (target / logged).min(MAX_RATIO)).collect();
        for state in 0..mdp.state_count() {
            let mean: f64 = mdp.pairs(state).map(|pair| model.logged[pair] * contrasts[pair]).sum();
            contrasts[mdp.pairs(state)].iter_mut().for_each(|contrast| *contrast -= mean);
        }
        contrasts
    }

    /// Calls `visit` with each row's index, error and features.
    fn scan_features(&self, backup: &Backup, contrasts: &[f64], mut visit: impl FnMut(usize, f64, Features)) {
        let log = &self.log;
        let mut traces = [0.0; 2];
        for (index, row) in log.rows.iter().enumerate() {
            let error = backup.get_error(row);
            let error = if error.abs() > MIN_RELATIVE_DEVIATION * backup.get_target(row).abs() { error } else { 0.0 };
            let contrast = contrasts[row.pair as usize];
            let position = if log.is_chronological { index as f64 / log.rows.len() as f64 - 0.5 } else { 0.0 };
            visit(index, error, [traces[0], traces[1], position, position * contrast]);
            let is_same_episode =
                log.has_episodes && log.rows.get(index + 1).is_some_and(|next| next.episode == row.episode);
            let continues = is_same_episode || (row.has_successor && log.is_chronological);
            traces = if continues {
                [TRACE_DECAY * traces[0] + error, TRACE_DECAY * traces[1] + contrast]
            } else {
                [0.0; 2]
            };
        }
    }

    fn run_test(&self, backup: &Backup, policy: &Mixture) -> Option<MarkovTest> {
        let (log, pairs) = (&self.log, &self.model.pairs);
        let contrasts = self.compute_contrasts(backup, policy);
        let mut means = vec![Features::default(); pairs.len()];
        self.scan_features(backup, &contrasts, |index, _, features| {
            let (pair, weight) = (log.rows[index].pair as usize, log.rows[index].weight);
            means[pair]
                .iter_mut()
                .zip(features)
                .for_each(|(mean, feature)| *mean += feature * weight / pairs[pair].weight);
        });
        let variances = backup.measure_dispersion().variances;
        let has_many_episodes = log.effective_episode_count >= MIN_CLUSTER_COUNT as f64;
        let mut statistics = [Statistic::default(); 4];
        self.scan_features(backup, &contrasts, |index, error, features| {
            let row = &log.rows[index];
            let pair = row.pair as usize;
            let is_noisy = variances[pair].sqrt() > MIN_RELATIVE_DEVIATION * backup.action_values[pair].abs();
            if pairs[pair].count < MIN_PAIR_COUNT || !is_noisy {
                return;
            }
            let cluster =
                if has_many_episodes { row.episode as usize } else { index * MIN_CLUSTER_COUNT / log.rows.len() };
            for ((statistic, feature), mean) in statistics.iter_mut().zip(features).zip(means[pair]) {
                let deviation =
                    if (feature - mean).abs() > MIN_RELATIVE_DEVIATION * mean.abs() { feature - mean } else { 0.0 };
                statistic.add(cluster, row.weight * deviation, error, variances[pair], log.get_repeat_count(row));
            }
        });
        // Correlated errors, which the first feature detects, must not pass for an effect of the others.
        let p_values = [0, 1, 2, 3].map(|feature| statistics[feature].compute_p_value(feature > 0));
        let test_count = p_values.iter().flatten().count() as f64;
        let [by_outcomes, by_actions, by_position, by_effect] =
            p_values.map(|p_value| p_value.map_or(1.0, |p_value| (test_count * p_value).min(1.0)));
        (test_count > 0.0).then(|| MarkovTest {
            p_value: by_outcomes.min(by_actions).min(by_position).min(by_effect),
            depends_on_outcomes: by_outcomes < SIGNIFICANCE_LEVEL,
            depends_on_actions: by_actions < SIGNIFICANCE_LEVEL,
            has_drift: by_position.min(by_effect) < SIGNIFICANCE_LEVEL,
        })
    }
}

/// The sum of the errors times one feature, and three estimates of its variance.
#[derive(Clone, Copy, Default)]
struct Statistic {
    sum: f64,
    observed_variance: f64,
    /// If the errors were permuted within each pair. It is the larger one where rewards are rare.
    permutation_variance: f64,
    cluster_variance: f64,
    cluster: usize,
    cluster_sum: f64,
}

impl Statistic {
    #[inline]
    fn add(&mut self, cluster: usize, feature: f64, error: f64, error_variance: f64, repeat_count: f64) {
        if std::mem::replace(&mut self.cluster, cluster) != cluster {
            self.cluster_variance += std::mem::take(&mut self.cluster_sum).powi(2);
        }
        self.sum += feature * error;
        self.cluster_sum += feature * error;
        self.observed_variance += (feature * error).powi(2) / repeat_count;
        self.permutation_variance += feature * feature * error_variance / repeat_count;
    }

    fn compute_p_value(self, is_clustered: bool) -> Option<f64> {
        let cluster_variance = if is_clustered { self.cluster_variance + self.cluster_sum.powi(2) } else { 0.0 };
        let variance = self.observed_variance.max(self.permutation_variance).max(cluster_variance);
        (variance > 0.0).then(|| erfc(self.sum.abs() / (2.0 * variance).sqrt()))
    }
}
