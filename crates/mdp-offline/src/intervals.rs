//! Confidence intervals for a policy's values, its return, and its gain over a baseline.

use mdp_analytic::{Bounded, Chain, SolveError, Successor};
use mdp_core::{ModelError, Policy};

use crate::{
    Analysis, AnalysisOptions, Estimate, Estimator, Evidence, Horizon, Margins, MarkovTest, Question,
    doubly_robust::Corrections,
    evaluation::Evaluation,
    influence::ErrorSums,
    model::{Mixture, Model},
    propagation::{BackupNoise, combine},
    uncertainty::{Tails, UNBOUNDED, Uncertainty},
};

/// A policy's estimated values, and how far the true ones may be from them.
#[derive(Clone, Debug, PartialEq)]
pub struct Intervals {
    /// The values in the estimated model, with the solver's own bound.
    pub values: Bounded,
    /// The larger margin of each state's interval. Each holds on its own, not all at once.
    pub half_widths: Vec<f64>,
    /// The return, if there is an initial distribution.
    pub expected_return: Option<Estimate>,
    /// The linear method that found the values.
    pub method: &'static str,
}

/// The values that get intervals, besides the return.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Detail {
    /// None.
    #[default]
    Return,
    /// Those of the states; under the average criterion, their gains.
    States,
    /// Those of the pairs.
    Pairs,
}

/// What to assess. A policy is given for all steps or for each; an empty list is the logged policy.
#[derive(Clone, Copy, Debug, Default)]
pub struct Query<'a> {
    /// A policy that was not fitted to the log.
    pub policies: &'a [Policy],
    /// Another, to compare it with on the same rows.
    pub baseline: Option<&'a [Policy]>,
    /// The values that get intervals.
    pub detail: Detail,
}

/// The result of [`Analysis::assess`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Assessment {
    /// For each step, the margins around each value in the estimated model.
    pub margins: Vec<Vec<Margins>>,
    /// The return, if there is an initial distribution.
    pub expected_return: Option<Estimate>,
    /// The return minus the baseline's.
    pub gain: Option<Estimate>,
    /// The estimator of the return and the gain.
    pub estimator: Estimator,
    /// Of the doubly robust estimate.
    pub effective_sample_size: Option<f64>,
    /// `None` if the test was skipped, or there was nothing to test.
    pub markov_test: Option<MarkovTest>,
}

impl Evidence<'_> {
    /// Confidence intervals for a policy that was not fitted to this log, or for the logged policy if `None`.
    ///
    /// # Errors
    /// If the policy or the samples do not fit the model, or a value is not finite.
    pub fn intervals(&self, policy: Option<&Policy>, question: &Question) -> Result<Intervals, SolveError> {
        let analysis = Analysis::new(self, question, AnalysisOptions::default())?;
        let policies = policy.map_or(&[][..], std::slice::from_ref);
        let assessment = analysis.assess(Query { policies, baseline: None, detail: Detail::States })?;
        let chain = Chain::mixing(self.mdp, Mixture::from_policies(self.mdp, policies)?[0].resolve(&analysis.model));
        let mut successor = Successor::new(&chain, question.discount, question.backend, &question.options);
        Ok(Intervals {
            values: successor.values()?,
            half_widths: assessment.margins[0].iter().map(|margins| margins[0].max(margins[1])).collect(),
            expected_return: assessment.expected_return,
            method: successor.method(),
        })
    }
}

/// The widest of each side.
pub(crate) fn join_margins(left: Margins, right: Margins) -> Margins {
    [left[0].max(right[0]), left[1].max(right[1])]
}

/// A policy under assessment.
struct Subject<'a> {
    evaluation: Evaluation<'a>,
    /// Present for the doubly robust estimator.
    corrections: Option<Corrections>,
}

impl Analysis<'_> {
    /// Tests the Markov property, picks the estimator, and finds the intervals.
    ///
    /// # Errors
    /// If a policy does not fit, a value is not finite, or the requested estimator does not apply.
    pub fn assess(&self, query: Query) -> Result<Assessment, SolveError> {
        self.assess_given(query, None)
    }

    /// `known_test` is the result of the Markov test, if it has been run.
    pub(crate) fn assess_given(
        &self,
        query: Query,
        known_test: Option<Option<MarkovTest>>,
    ) -> Result<Assessment, SolveError> {
        let (log, initial) = (&self.log, self.get_initial(None));
        let policies = self.convert_policies(query.policies)?;
        let baselines = query.baseline.map(|baseline| self.convert_policies(baseline)).transpose()?;
        let mut contrasts = policies.iter().take(1).chain(baselines.iter().flatten());
        let target = contrasts.find(|policy| !policy.is_logged());
        let markov_test = known_test.map_or_else(|| self.test_rewards(target.unwrap_or(&policies[0])), Ok)?;
        let is_dependent = markov_test.is_some_and(MarkovTest::is_rejected);
        let is_model_biased = is_dependent || (target.is_some() && log.is_confounded());
        let can_correct =
            self.horizon != Horizon::Average && (log.has_episodes || log.is_chained() || log.has_only_single_steps());
        let estimator = match self.estimator {
            Some(Estimator::DoublyRobust) if !can_correct => {
                let rule =
                    "the model, for the average criterion or a log that has neither episodes nor consecutive steps";
                return Err(SolveError::Parameter { name: "the estimator", rule });
            }
            Some(estimator) => estimator,
            None if is_model_biased && can_correct => Estimator::DoublyRobust,
            None => Estimator::Model,
        };
        // The logged policy's long-run mean is that of the rows, whatever the process.
        let is_time_average = self.horizon == Horizon::Average && target.is_none();
        let is_unsupported = is_model_biased && !can_correct && self.estimator.is_none() && !is_time_average;

        let create_subject = |policies| {
            let evaluation = self.evaluate(&self.model, policies, initial.as_deref())?;
            let corrections =
                (estimator == Estimator::DoublyRobust).then(|| self.compute_corrections(&evaluation, None));
            Ok::<_, SolveError>(Subject { evaluation, corrections })
        };
        let subject = create_subject(&policies)?;
        let baseline = baselines.as_deref().map(create_subject).transpose()?;
        let backup = subject.evaluation.back_up(log, 0);
        let has_interval = !is_unsupported && backup.measure_dispersion().total_variance > 0.0;
        let tails = backup.measure_tails();
        let estimate = |baseline: Option<&Subject>| {
            let estimate = self.estimate_return(&subject, baseline, initial.as_deref()?, &tails, is_dependent)?;
            Some(if has_interval { estimate } else { Estimate::new(estimate.value, UNBOUNDED) }.multiply(log.scale))
        };
        let mut margins = self.compute_margins(&subject, query.detail, &tails)?;
        margins
            .iter_mut()
            .flatten()
            .flatten()
            .for_each(|margin| *margin = if has_interval { log.scale * *margin } else { f64::INFINITY });
        let count_effective = |(corrections, initial): (&Corrections, &Vec<f64>)| {
            self.count_effective_samples(corrections, &self.select_anchors(corrections, None, initial))
        };
        Ok(Assessment {
            margins,
            expected_return: estimate(None),
            gain: baseline.as_ref().and_then(|baseline| estimate(Some(baseline))),
            estimator,
            effective_sample_size: subject.corrections.as_ref().zip(initial.as_ref()).map(count_effective),
            markov_test,
        })
    }

    /// Returns each pair's fraction of the variance of a policy's return, which tells where more data helps most. The
    /// rest is that of the initial states.
    ///
    /// # Errors
    /// If there is no initial distribution, the policy does not fit, or a value is not finite.
    pub fn decompose_variance(&self, policies: &[Policy]) -> Result<Vec<f64>, SolveError> {
        let policies = self.convert_policies(policies)?;
        let evaluation = self.evaluate(&self.model, &policies, Some(&self.require_initial()?))?;
        let mut sums = ErrorSums::new(&self.log);
        evaluation
            .influence
            .iter()
            .for_each(|influence| sums.add_influence(None, 1.0, (influence, None), self.is_initial_sampled()));
        let total = sums.sum_independent_variance().total.max(f64::MIN_POSITIVE);
        Ok(sums
            .pair_squares
            .iter()
            .zip(&sums.prior_variances)
            .map(|(squares, prior)| (squares + prior) / total)
            .collect())
    }

    pub(crate) fn convert_policies(&self, policies: &[Policy]) -> Result<Vec<Mixture>, SolveError> {
        if policies.len() > 1 {
            let step_count = if let Horizon::Steps(step_count) = self.horizon { step_count } else { 1 };
            ModelError::check_length("the list of policies", step_count, policies.len())?;
        }
        Mixture::from_policies(self.log.mdp, policies)
    }

    fn estimate_return(
        &self,
        subject: &Subject,
        baseline: Option<&Subject>,
        initial: &[f64],
        tails: &[Tails],
        is_dependent: bool,
    ) -> Option<Estimate> {
        let influence = subject.evaluation.influence.as_ref()?;
        let baseline_influence = baseline.and_then(|baseline| baseline.evaluation.influence.as_ref());
        let mut sums = ErrorSums::new(&self.log);
        sums.add_influence(None, 1.0, (influence, baseline_influence), self.is_initial_sampled());
        sums.include_possible((influence, baseline_influence), tails);
        let margins = sums.finish(is_dependent).compute_margins(self.question.confidence);
        let Some(corrections) = &subject.corrections else {
            return Some(Estimate::new(
                influence.expected_return - baseline_influence.map_or(0.0, |baseline| baseline.expected_return),
                margins,
            ));
        };
        let mut state_values = influence.state_values.clone();
        baseline_influence
            .iter()
            .for_each(|baseline| mdp_analytic::kernel::add_scaled(&mut state_values, -1.0, &baseline.state_values));
        let baseline_corrections = baseline.and_then(|baseline| baseline.corrections.as_ref());
        let get_correction = |index: usize| {
            corrections.by_state[index] - baseline_corrections.map_or(0.0, |baseline| baseline.by_state[index])
        };
        let mut sums = ErrorSums::new(&self.log);
        let anchors = self.select_anchors(corrections, None, initial);
        let value =
            self.add_corrected_return(&mut sums, (None, 1.0), (&state_values, initial), &anchors, get_correction);
        // Where few trajectories follow the policy, the corrections are all near 0 and hide the model's own uncertainty.
        Some(Estimate::new(
            value,
            join_margins(margins, sums.finish(is_dependent).compute_margins(self.question.confidence)),
        ))
    }

    fn compute_margins(
        &self,
        subject: &Subject,
        detail: Detail,
        tails: &[Tails],
    ) -> Result<Vec<Vec<Margins>>, SolveError> {
        let (log, evaluation, confidence) = (&self.log, &subject.evaluation, self.question.confidence);
        let is_by_pair = detail == Detail::Pairs;
        let measure_noise = |step| BackupNoise::new(&evaluation.back_up(log, step), evaluation.get_policy(step), tails);
        let uncertainties = match (detail, self.horizon) {
            (Detail::Return, _) => return Ok(Vec::new()),
            (Detail::Pairs, Horizon::Average) => {
                return Err(SolveError::Parameter { name: "the detail", rule: "states under the average criterion" });
            }
            (_, Horizon::Infinite) => vec![self.propagate(evaluation.get_policy(0), &measure_noise(0), is_by_pair)?],
            _ => {
                let steps = 0..evaluation.count_steps();
                let compute_values = |model: &Model, _: Option<&[f64]>| {
                    let evaluation = self.evaluate(model, evaluation.policies, None)?;
                    let get_values = |step| {
                        if is_by_pair {
                            evaluation.back_up(log, step).action_values
                        } else {
                            evaluation.values[step].clone()
                        }
                    };
                    Ok(steps.clone().flat_map(get_values).collect())
                };
                let mut variances = self.resample(compute_values)?.into_iter();
                let combine_step = |step| {
                    let mut noise = measure_noise(step);
                    if self.horizon == Horizon::Average {
                        noise.states.fill(self.sum_long_run_priors(evaluation, tails)?);
                    }
                    let local = if is_by_pair { noise.pairs } else { noise.states };
                    Ok(local
                        .into_iter()
                        .zip(&mut variances)
                        .map(|(local, variance)| combine(variance, local))
                        .collect())
                };
                steps.clone().map(combine_step).collect::<Result<_, SolveError>>()?
            }
        };
        let convert =
            |step: &Vec<Uncertainty>| step.iter().map(|uncertainty| uncertainty.compute_margins(confidence)).collect();
        let mut margins: Vec<Vec<Margins>> = uncertainties.iter().map(convert).collect();
        let Some(corrections) = &subject.corrections else { return Ok(margins) };
        let means = if is_by_pair {
            self.average_by_group(&corrections.by_pair, log.mdp.pair_count(), |index| log.rows[index].pair as usize)
        } else {
            self.average_by_group(&corrections.by_state, log.mdp.state_count(), |index| log.get_state(&log.rows[index]))
        };
        for (margins, (mean, uncertainty)) in margins[0].iter_mut().zip(means) {
            let [below, above] = join_margins(*margins, uncertainty.compute_margins(confidence));
            *margins = [(below - mean).max(0.0), (above + mean).max(0.0)];
        }
        // A finite horizon has corrections only for the states of its first step.
        let corrected_count = usize::from(!is_by_pair || self.horizon == Horizon::Infinite);
        margins[corrected_count..].iter_mut().for_each(|step| step.fill(UNBOUNDED));
        Ok(margins)
    }

    /// What resampling cannot show of a gain: one more sample for each mean, and the tails. The chain starts uniformly.
    fn sum_long_run_priors(&self, evaluation: &Evaluation, tails: &[Tails]) -> Result<Uncertainty, SolveError> {
        let state_count = self.log.mdp.state_count();
        let uniform =
            self.evaluate(&self.model, evaluation.policies, Some(&vec![1.0 / state_count as f64; state_count]))?;
        let mut sums = ErrorSums::new(&self.log);
        for influence in uniform.influence.iter() {
            sums.add_influence(None, 1.0, (influence, None), false);
            sums.include_possible((influence, None), tails);
        }
        Ok(sums.finish(false))
    }
}
