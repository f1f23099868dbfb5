//! What each row and each initial state adds to the error of a return, and the variance that follows.

use statrs::distribution::{ChiSquared, ContinuousCDF};

use crate::{
    backup::{Backup, Dispersion},
    log::{BLOCK_COUNT, Log},
    model::{Mixture, Model},
    uncertainty::{Tails, Uncertainty, Variance},
};

/// With few clusters their variance is noisy, so it counts only above this quantile of its null distribution.
const CLUSTER_QUANTILE: f64 = 0.9;

/// The first-order error of a return: each row adds weight × (slope of its pair × reward + offset of its branch).
pub(crate) struct Influence<'a> {
    model: &'a Model,
    pub(crate) expected_return: f64,
    /// The value of each initial state.
    pub(crate) state_values: Vec<f64>,
    pub(crate) slopes: Vec<f64>,
    offsets: Vec<f64>,
    /// The standard deviation that one more sample of each pair adds.
    prior_deviations: Vec<f64>,
}

impl<'a> Influence<'a> {
    pub(crate) fn new(model: &'a Model, state_values: Vec<f64>, initial: &[f64]) -> Self {
        Self {
            model,
            expected_return: mdp_analytic::kernel::dot(&state_values, initial),
            state_values,
            slopes: vec![0.0; model.pairs.len()],
            offsets: vec![0.0; model.branches.len()],
            prior_deviations: vec![0.0; model.pairs.len()],
        }
    }

    /// Adds the errors of one backup, each times the `visits` to its state.
    pub(crate) fn add_backup(&mut self, backup: &Backup, dispersion: &Dispersion, policy: &Mixture, visits: &[f64]) {
        let (model, mdp) = (self.model, backup.log.mdp);
        for state in (0..mdp.state_count()).filter(|&state| visits[state] != 0.0) {
            let sums = &model.pairs[mdp.pairs(state)];
            let state_weight: f64 = sums.iter().map(|sums| sums.weight).sum();
            let state_count: f64 = sums.iter().map(|sums| sums.count).sum();
            let logged_slope = visits[state] * policy.get_remainder(mdp, state) / state_weight;
            for (pair, sums) in mdp.pairs(state).zip(sums).filter(|(_, sums)| sums.weight > 0.0) {
                let fixed_slope = visits[state] * policy.0[pair] / sums.weight;
                let center = fixed_slope * backup.action_values[pair] + logged_slope * backup.logged_values[state];
                self.slopes[pair] += backup.reward_factor * (fixed_slope + logged_slope);
                for branch in mdp.branch_range(pair) {
                    self.offsets[branch] += (fixed_slope + logged_slope) * backup.get_continuation(branch) - center;
                }
                let fixed_deviation = fixed_slope * dispersion.get_prior_variance(sums.count).sqrt();
                let logged_deviation =
                    logged_slope * (model.logged[pair] * dispersion.get_prior_variance(state_count)).sqrt();
                self.prior_deviations[pair] += (fixed_deviation + logged_deviation) * sums.weight / sums.count;
            }
        }
    }

    #[inline]
    fn get_term(&self, log: &Log, index: usize) -> f64 {
        let row = &log.rows[index];
        self.model.get_weight(log, index)
            * (self.slopes[row.pair as usize] * row.reward + self.offsets[row.branch as usize])
    }

    /// The effect of the error of one observation of `pair`.
    fn get_leverage(&self, pair: usize) -> f64 {
        let sums = self.model.pairs[pair];
        if sums.weight > 0.0 { self.slopes[pair] * sums.weight / sums.count } else { 0.0 }
    }
}

/// The terms of one estimate's error, summed in each way that could be independent.
pub(crate) struct ErrorSums<'a> {
    log: &'a Log<'a>,
    /// The squares of the rows' terms, by pair.
    pub(crate) pair_squares: Vec<f64>,
    pub(crate) prior_variances: Vec<f64>,
    pair_counts: Vec<f64>,
    episode_sums: Vec<f64>,
    initial_terms: Vec<f64>,
    block_sums: [f64; BLOCK_COUNT],
    tails: Tails,
}

impl<'a> ErrorSums<'a> {
    pub(crate) fn new(log: &'a Log<'a>) -> Self {
        let create_zeros = |length| vec![0.0; length];
        Self {
            log,
            pair_squares: create_zeros(log.mdp.pair_count()),
            prior_variances: create_zeros(log.mdp.pair_count()),
            pair_counts: create_zeros(log.mdp.pair_count()),
            episode_sums: create_zeros(log.episodes.len().max(1)),
            initial_terms: create_zeros(log.episodes.len()),
            block_sums: [0.0; BLOCK_COUNT],
            tails: Tails::default(),
        }
    }

    /// `term` is that of all repeats of the row together.
    #[inline]
    pub(crate) fn add_row(&mut self, index: usize, term: f64) {
        let row = &self.log.rows[index];
        let repeat_count = self.log.get_repeat_count(row);
        self.pair_squares[row.pair as usize] += term * term / repeat_count;
        self.pair_counts[row.pair as usize] += repeat_count;
        self.episode_sums[row.episode as usize] += term;
        self.block_sums[self.log.get_block(index)] += term;
        self.tails.observe(term / repeat_count.max(1.0));
    }

    /// Adds `factor` times the error of the mean of `state_values` over the initial states of `fold`.
    pub(crate) fn add_initial_states(&mut self, fold: Option<u8>, factor: f64, state_values: &[f64]) {
        let episodes = self.log.iterate_episodes(fold);
        let get_value = |state: u32| state_values[state as usize];
        let count: f64 = episodes.clone().map(|(_, episode)| episode.repeat_count).sum();
        let sum: f64 =
            episodes.clone().map(|(_, episode)| episode.repeat_count * get_value(episode.initial_state)).sum();
        for (index, episode) in episodes {
            self.initial_terms[index] +=
                factor * episode.repeat_count * (get_value(episode.initial_state) - sum / count) / count;
        }
    }

    /// Adds `factor` times the influence of the rows of `fold`, and of its initial states if `is_initial_sampled`. With a
    /// `baseline`, it is the influence on the difference.
    pub(crate) fn add_influence(
        &mut self,
        fold: Option<u8>,
        factor: f64,
        (influence, baseline): (&Influence, Option<&Influence>),
        is_initial_sampled: bool,
    ) {
        let log = self.log;
        for (index, _) in log.iterate_rows(fold) {
            let term = influence.get_term(log, index) - baseline.map_or(0.0, |baseline| baseline.get_term(log, index));
            self.add_row(index, factor * term);
        }
        for (pair, variance) in self.prior_variances.iter_mut().enumerate() {
            let deviation =
                influence.prior_deviations[pair] - baseline.map_or(0.0, |baseline| baseline.prior_deviations[pair]);
            *variance += (factor * deviation).powi(2);
        }
        if is_initial_sampled {
            self.add_initial_states(fold, factor, &influence.state_values);
            baseline.into_iter().for_each(|baseline| self.add_initial_states(fold, -factor, &baseline.state_values));
        }
    }

    /// Allows for the observations that each pair could have, but lacks.
    pub(crate) fn include_possible(
        &mut self,
        (influence, baseline): (&Influence, Option<&Influence>),
        tails: &[Tails],
    ) {
        for (pair, tails) in tails.iter().enumerate() {
            let leverage = influence.get_leverage(pair) - baseline.map_or(0.0, |baseline| baseline.get_leverage(pair));
            self.tails.include(leverage, Tails { observed: [0.0; 2], ..*tails });
        }
    }

    /// The variance if all rows and initial states were independent.
    pub(crate) fn sum_independent_variance(&self) -> Variance {
        let mut variance = Variance::new(
            self.sum_episode_squares(|episode| self.initial_terms[episode]),
            (self.count_episodes() - 1.0).max(1.0),
        );
        for pair in 0..self.pair_squares.len() {
            variance.add(
                1.0,
                Variance::new(self.pair_squares[pair] + self.prior_variances[pair], self.pair_counts[pair] + 1.0),
            );
        }
        variance
    }

    fn count_episodes(&self) -> f64 {
        self.log.episodes.iter().map(|episode| episode.repeat_count).sum()
    }

    fn sum_episode_squares(&self, get_term: impl Fn(usize) -> f64) -> f64 {
        let squares =
            self.log.episodes.iter().enumerate().map(|(index, episode)| get_term(index).powi(2) / episode.repeat_count);
        let episode_count = self.count_episodes();
        squares.sum::<f64>() * episode_count / (episode_count - 1.0).max(1.0)
    }

    /// In a Markov process the rows' terms are uncorrelated, and give the steadiest variance. Where the sums of episodes
    /// or of blocks vary more, theirs counts. `is_dependent` says that the rows are known to be correlated.
    pub(crate) fn finish(&self, is_dependent: bool) -> Uncertainty {
        let log = self.log;
        let prior_variance: f64 = self.prior_variances.iter().sum();
        let mut variance = self.sum_independent_variance();
        let episode_count = self.count_episodes();
        let initial_variance = self.sum_episode_squares(|episode| self.initial_terms[episode]);
        let row_variance = variance.total;
        let mut widen = |cluster_variance: f64, cluster_count: f64| {
            let degrees_of_freedom = (cluster_count - 1.0).max(1.0);
            let is_reliable = is_dependent || cluster_count >= BLOCK_COUNT as f64;
            let compute_threshold = |null: ChiSquared| null.inverse_cdf(CLUSTER_QUANTILE) / degrees_of_freedom;
            let threshold =
                if is_reliable { 0.0 } else { ChiSquared::new(degrees_of_freedom).map_or(0.0, compute_threshold) };
            if cluster_variance + prior_variance > threshold * row_variance {
                variance.widen(cluster_variance + prior_variance, degrees_of_freedom);
            }
        };
        if log.is_chronological && (is_dependent || !log.has_many_episodes()) {
            let block_count = BLOCK_COUNT.min(log.rows.len()).max(2) as f64;
            let squares: f64 = self.block_sums.iter().map(|sum| sum * sum).sum();
            widen(squares * block_count / (block_count - 1.0) + initial_variance, block_count);
        }
        if log.has_episodes && episode_count > 1.0 {
            widen(
                self.sum_episode_squares(|episode| self.episode_sums[episode] + self.initial_terms[episode]),
                episode_count,
            );
        }
        Uncertainty { variance, prior_variance, tails: self.tails }
    }
}
