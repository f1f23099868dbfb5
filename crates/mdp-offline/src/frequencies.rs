//! Confidence intervals for visits and for transition probabilities.

use mdp_analytic::{Chain, LongRun, SolveError, Successor};
use mdp_core::{Discount, Policy};
use statrs::distribution::{ContinuousCDF, Normal};

use crate::{
    Analysis, Horizon, Margins, MarkovTest,
    analysis::MISSING_INITIAL,
    model::{Mixture, Model},
    uncertainty::{Tails, UNBOUNDED, Uncertainty},
};

/// Returns Wilson's score interval with continuity correction, for a `probability` estimated from `count` trials.
///
/// ```
/// let [lower, upper] = mdp_offline::bound_probability(0.1, 100.0, 0.95);
/// assert!((lower - 0.0516).abs() < 1e-4 && (upper - 0.1804).abs() < 1e-4);
/// ```
pub fn bound_probability(probability: f64, count: f64, confidence: f64) -> [f64; 2] {
    let quantile = Normal::standard().inverse_cdf((0.5 + confidence / 2.0).clamp(0.5, 1.0));
    [-1.0, 1.0].map(|side: f64| {
        let shifted = (probability + side * 0.5 / count).clamp(0.0, 1.0);
        let ratio = quantile * quantile / count;
        let radius = (ratio * shifted * (1.0 - shifted) + ratio * ratio / 4.0).sqrt();
        let is_at_limit = shifted == side.max(0.0);
        if is_at_limit { shifted } else { ((shifted + ratio / 2.0 + side * radius) / (1.0 + ratio)).clamp(0.0, 1.0) }
    })
}

impl Analysis<'_> {
    /// Returns the margins of each state's visits under a policy, or the logged one if `None`, and the Markov test.
    ///
    /// # Errors
    /// If the policy does not fit, the horizon is finite, or the initial distribution is unknown and matters.
    pub fn bound_occupancy(&self, policy: Option<&Policy>) -> Result<(Vec<Margins>, Option<MarkovTest>), SolveError> {
        let (log, question) = (&self.log, &self.question);
        let policy = Mixture::from_policies(log.mdp, policy.map_or(&[], std::slice::from_ref))?.swap_remove(0);
        let test = self.test_transitions(&policy);
        let compute_visits = |model: &Model, initial: Option<&[f64]>| {
            let chain = Chain::mixing(&model.mdp, policy.resolve(model));
            let uniform = vec![1.0 / chain.state_count() as f64; chain.state_count()];
            let visits = match self.horizon {
                Horizon::Steps(_) => {
                    return Err(SolveError::Parameter { name: "the horizon of visits", rule: "infinite or average" });
                }
                Horizon::Infinite => Successor::new(&chain, question.discount, question.backend, &question.options)
                    .occupancy(initial.ok_or(MISSING_INITIAL)?),
                Horizon::Average => {
                    let mut long_run = LongRun::new(&chain, question.backend, &question.options)?;
                    long_run.distribution(
                        initial.or(long_run.forgets_its_start().then_some(&uniform)).ok_or(MISSING_INITIAL)?,
                    )
                }
            };
            Ok(visits?.values)
        };
        let visits = compute_visits(&self.model, self.get_initial(None).as_deref())?;
        // Without discounting, the logged policy's visits are those of the rows, whatever the process.
        let is_empirical =
            policy.is_logged() && (self.horizon == Horizon::Average || question.discount == Discount::ONE);
        if (test.is_some_and(MarkovTest::is_rejected) && !is_empirical) || (!policy.is_logged() && log.is_confounded())
        {
            return Ok((vec![UNBOUNDED; visits.len()], test));
        }
        let mut arrival_counts = vec![0.0; visits.len()];
        for row in &log.rows {
            log.get_next(row)
                .state()
                .into_iter()
                .for_each(|next| arrival_counts[next as usize] += log.get_repeat_count(row));
        }
        log.episodes.iter().for_each(|episode| arrival_counts[episode.initial_state as usize] += episode.repeat_count);
        let compute_margins = |(state, variance): (usize, _)| {
            // The log could hold one arrival more or less.
            let effect = if visits[state].is_finite() { visits[state] / arrival_counts[state].max(1.0) } else { 0.0 };
            let tails = Tails { observed: [0.0; 2], possible: [effect; 2] };
            let [below, above] =
                Uncertainty { variance, prior_variance: 0.0, tails }.compute_margins(question.confidence);
            [below.min(visits[state]), above]
        };
        Ok((self.resample(compute_visits)?.into_iter().enumerate().map(compute_margins).collect(), test))
    }

    /// Returns the interval of each branch's probability, and the Markov test. If that rejects, they are intervals for
    /// the long-run frequencies, widened by the variance between episodes or blocks.
    ///
    /// # Errors
    /// If the monitor stops the work.
    pub fn bound_probabilities(&self) -> Result<(Vec<[f64; 2]>, Option<MarkovTest>), SolveError> {
        let (mdp, model) = (self.log.mdp, &self.model);
        let test = self.test_transitions(&Mixture::logged(mdp));
        let variances = match test.is_some_and(MarkovTest::is_rejected) {
            true => self.resample(|model, _| Ok(model.branches.iter().map(|branch| branch.0).collect()))?,
            false => Vec::new(),
        };
        let bound_branch = |pair: usize, branch: usize| {
            let probability = model.branches[branch].0;
            let cluster_count =
                variances.get(branch).map_or(f64::NAN, |variance| probability * (1.0 - probability) / variance.total);
            let count =
                if cluster_count > 0.0 { model.pairs[pair].count.min(cluster_count) } else { model.pairs[pair].count };
            if count > 0.0 { bound_probability(probability, count, self.question.confidence) } else { [0.0, 1.0] }
        };
        let bound_pair = |pair: usize| mdp.branch_range(pair).map(move |branch| bound_branch(pair, branch));
        Ok(((0..mdp.pair_count()).flat_map(bound_pair).collect(), test))
    }
}
