//! One Bellman backup of a model, with the sampling noise of its targets r + γV(s′).

use mdp_analytic::kernel;

use crate::{
    log::{Log, Row},
    model::{Mixture, Model},
    uncertainty::Tails,
};

/// Targets that differ by a smaller fraction of their size differ by rounding.
pub(crate) const MIN_RELATIVE_DEVIATION: f64 = 1e-9;

/// With fewer samples, the two largest rewards of a pair are not in its tail.
const MIN_RECORD_COUNT: f64 = 30.0;

pub(crate) struct Backup<'a> {
    pub(crate) log: &'a Log<'a>,
    pub(crate) model: &'a Model,
    next_values: &'a [f64],
    discount: f64,
    /// 0 if the targets leave out the rewards, and otherwise 1.
    pub(crate) reward_factor: f64,
    pub(crate) action_values: Vec<f64>,
    /// The value of following the logged policy for this step.
    pub(crate) logged_values: Vec<f64>,
}

/// How the targets vary.
pub(crate) struct Dispersion {
    /// Within each pair.
    pub(crate) variances: Vec<f64>,
    /// Within pairs, over the whole log.
    pub(crate) pooled_variance: f64,
    /// Over all rows, whatever their pair; 0 in a held-out model.
    pub(crate) total_variance: f64,
}

impl<'a> Backup<'a> {
    pub(crate) fn new(log: &'a Log<'a>, model: &'a Model, next_values: &'a [f64], discount: f64) -> Self {
        Self::with_reward_factor(log, model, next_values, discount, 1.0)
    }

    pub(crate) fn with_reward_factor(
        log: &'a Log<'a>,
        model: &'a Model,
        next_values: &'a [f64],
        discount: f64,
        reward_factor: f64,
    ) -> Self {
        let mdp = &model.mdp;
        let back_up =
            |pair: usize| reward_factor * mdp.rewards()[pair] + discount * mdp.moves().row(pair).dot(next_values);
        let action_values: Vec<f64> = (0..mdp.pair_count()).map(back_up).collect();
        let average = |state| kernel::dot(&model.logged[mdp.pairs(state)], &action_values[mdp.pairs(state)]);
        let logged_values = (0..mdp.state_count()).map(average).collect();
        Self { log, model, next_values, discount, reward_factor, action_values, logged_values }
    }

    /// γV(s′) of a branch.
    #[inline]
    pub(crate) fn get_continuation(&self, branch: usize) -> f64 {
        self.discount * self.log.next_states[branch].value(self.next_values)
    }

    #[inline]
    pub(crate) fn get_target(&self, row: &Row) -> f64 {
        self.reward_factor * row.reward + self.get_continuation(row.branch as usize)
    }

    /// The temporal-difference error, which has mean 0 within each pair.
    #[inline]
    pub(crate) fn get_error(&self, row: &Row) -> f64 {
        self.get_target(row) - self.action_values[row.pair as usize]
    }

    pub(crate) fn compute_values(&self, policy: &Mixture) -> Vec<f64> {
        let mdp = &self.model.mdp;
        let average = |state| {
            let fixed_part = kernel::dot(&policy.0[mdp.pairs(state)], &self.action_values[mdp.pairs(state)]);
            fixed_part + policy.get_remainder(mdp, state) * self.logged_values[state]
        };
        (0..mdp.state_count()).map(average).collect()
    }

    pub(crate) fn measure_dispersion(&self) -> Dispersion {
        let pairs = &self.model.pairs;
        let measure_variance = |pair: usize| {
            let get_square = |branch: usize| {
                let (probability, reward) = self.model.branches[branch];
                let error = self.reward_factor * reward + self.get_continuation(branch) - self.action_values[pair];
                probability * error * error
            };
            self.reward_factor * pairs[pair].reward_variance
                + self.log.mdp.branch_range(pair).map(get_square).sum::<f64>()
        };
        let variances: Vec<f64> = (0..pairs.len()).map(measure_variance).collect();
        let sum_rows = |get_term: &dyn Fn(usize) -> f64| {
            (0..pairs.len())
                .filter(|&pair| pairs[pair].count > 0.0)
                .map(|pair| pairs[pair].count * get_term(pair))
                .sum::<f64>()
        };
        let row_count = sum_rows(&|_| 1.0).max(f64::MIN_POSITIVE);
        let mean = sum_rows(&|pair| self.action_values[pair]) / row_count;
        let squares = sum_rows(&|pair| variances[pair]);
        let total_variance = (squares + sum_rows(&|pair| (self.action_values[pair] - mean).powi(2))) / row_count;
        let has_variation = total_variance.sqrt() > MIN_RELATIVE_DEVIATION * mean.abs();
        Dispersion {
            pooled_variance: squares / sum_rows(&|pair| 1.0 - pairs[pair].count.recip()).max(1.0),
            total_variance: if has_variation && !self.model.is_held_out { total_variance } else { 0.0 },
            variances,
        }
    }

    /// Returns the extreme errors of each pair. Its next extreme reward may exceed the last by as much as that exceeded
    /// the one before. A pair whose reward never varied may have missed a rare event: a
    /// deviation that other pairs' rewards show or, if its reward is always 0, any reward of the log.
    pub(crate) fn measure_tails(&self) -> Vec<Tails> {
        let mut tails = vec![Tails::default(); self.action_values.len()];
        // For each pair, the two largest negated rewards and the two largest rewards.
        let mut records = vec![[[f64::NEG_INFINITY; 2]; 2]; tails.len()];
        let (mut rewards, mut deviations) = (Tails::default(), Tails::default());
        for row in &self.log.rows {
            let pair = row.pair as usize;
            for (record, reward) in records[pair].iter_mut().zip([-row.reward, row.reward]) {
                let second = if self.log.get_repeat_count(row) >= 2.0 { reward } else { reward.min(record[0]) };
                *record = [record[0].max(reward), record[1].max(second)];
            }
            tails[pair].observe(self.get_error(row));
            rewards.observe(row.reward);
            deviations.observe(row.reward - self.model.mdp.rewards()[pair]);
        }
        rewards.include(1.0, deviations);
        for ((tails, records), sums) in tails.iter_mut().zip(records).zip(&self.model.pairs) {
            let max_reward = records[1][0];
            if -records[0][0] == max_reward {
                tails.possible = if max_reward == 0.0 { rewards.observed } else { deviations.observed };
            } else if sums.count >= MIN_RECORD_COUNT {
                tails.possible = [0, 1].map(|side| tails.observed[side] + records[side][0] - records[side][1]);
            }
        }
        tails
    }
}

impl Dispersion {
    /// The variance of one more sample for a mean of `count`. A single sample says nothing of where else its pair may
    /// lead, so the smallest counts get the variance of all targets too.
    pub(crate) fn get_prior_variance(&self, count: f64) -> f64 {
        self.pooled_variance + self.total_variance / count.max(1.0).powi(2)
    }
}
