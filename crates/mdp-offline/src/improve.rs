//! Policy improvement, certified by cross-validation.

use mdp_analytic::{Bounded, SolveError, kernel};
use mdp_core::{Policy, Progress};

use crate::{
    Analysis, AnalysisOptions, Estimate, Evidence, FOLDS, Horizon, MarkovTest, Query, Question,
    evaluation::Evaluation,
    influence::{ErrorSums, Influence},
    log::Row,
    model::{Mixture, Model, PairSums},
    uncertainty::UNBOUNDED,
};

/// Whether the candidate's gain is certified.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Decision {
    /// The held-out data shows a gain.
    Certified,
    /// The interval of the held-out gain includes 0.
    NoGain,
    /// The model is in doubt, and the doubly robust estimate does not confirm its gain.
    Unconfirmed,
    /// The process changes over the log, so a past gain may not last.
    Drift,
}

/// A policy that is safe to use given the data, and the evidence for it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Improvement {
    /// The candidate, fitted on the whole log; or the logged policy, if no gain is certified.
    pub policy: Policy,
    /// The fewest samples of an action that the policy switches to; `None` for the logged policy.
    #[doc(alias = "min_sample_count")]
    pub caution: Option<f64>,
    /// For the candidate, the mean over the folds of the held-out values. The bound is the solver's alone.
    pub values: Bounded,
    /// The return of the policy; for the candidate, a held-out one.
    pub expected_return: Estimate,
    /// The logged policy's return.
    pub logged_return: Estimate,
    /// The held-out gain of the candidate over the logged policy; for costs, the saving.
    pub gain: Estimate,
    /// Whether whole episodes were held out, and not blocks or rows.
    pub held_out_episodes: bool,
    /// Why the policy is the candidate or the logged one.
    pub decision: Decision,
    /// Whether the gain and the return are doubly robust estimates.
    pub is_doubly_robust: bool,
    /// `None` if the test was skipped, or there was nothing to test.
    pub markov_test: Option<MarkovTest>,
}

impl Evidence<'_> {
    /// A better policy than the logged one, if held-out data shows a gain at the question's confidence.
    ///
    /// # Errors
    /// As [`Analysis::improve`].
    pub fn improve(&self, question: &Question) -> Result<Improvement, SolveError> {
        Analysis::new(self, question, AnalysisOptions::default())?.improve(false)
    }
}

/// The mean of an estimate over the folds, and its error.
struct FoldMean<'a> {
    value: f64,
    sums: ErrorSums<'a>,
}

/// The held-out results. Each pair of means is for the return and for the gain.
struct Validation<'a> {
    by_model: [FoldMean<'a>; 2],
    corrected: Option<[FoldMean<'a>; 2]>,
    values: Bounded,
    fold_count: usize,
}

/// The number of held-out samples that the logged policy counts as in each action.
const BLEND_WEIGHT: f64 = 2.0;
const FOLD_WEIGHT: f64 = 1.0 / FOLDS as f64;

fn get_influence<'a>(evaluation: &'a Evaluation) -> &'a Influence<'a> {
    evaluation.influence.as_ref().expect("an initial distribution was given")
}

impl Analysis<'_> {
    /// Fits a candidate on four fifths of the log and evaluates it on the rest, five times over. If that shows a gain,
    /// or `accepts_uncertified`, the result is the candidate of the whole log; otherwise it is the logged policy.
    ///
    /// # Errors
    /// If there is no initial distribution, the horizon is not infinite, or the logged policy's value is not finite.
    pub fn improve(mut self, accepts_uncertified: bool) -> Result<Improvement, SolveError> {
        if self.horizon != Horizon::Infinite {
            return Err(SolveError::Parameter { name: "the horizon of an improvement", rule: "infinite" });
        }
        let initial = self.require_initial()?;
        let logged_policy = [Mixture::logged(self.log.mdp)];
        let logged = self.evaluate(&self.model, &logged_policy, None)?;
        let logged_values = Bounded { values: logged.values[0].clone(), error_bound: logged.error_bound };
        let is_confounded = self.log.is_confounded();
        let reweighted = is_confounded.then(|| Model::fit_reweighted(&self.log, |_| true, &[])).transpose()?;
        let model = reweighted.as_ref().unwrap_or(&self.model);
        let candidate = [self.fit_candidate(model)?];
        let markov_test = self.test_rewards(&candidate[0])?;
        let is_dependent = markov_test.is_some_and(MarkovTest::is_rejected);
        let probabilities = candidate[0].resolve(model);
        let switched = (0..probabilities.len()).filter(|&pair| candidate[0].0[pair] > 0.0);
        let min_sample_count = switched.map(|pair| self.model.pairs[pair].count).reduce(f64::min);
        let fitted_return =
            self.evaluate(model, &candidate, None).map(|fitted| kernel::dot(&fitted.values[0], &initial))?;
        let logged_return = self
            .assess_given(Query::default(), Some(markov_test))?
            .expected_return
            .expect("there is an initial distribution");

        self.log.assign_folds();
        let validation = self.cross_validate(&logged_values.values, is_confounded, is_dependent || is_confounded)?;
        let has_interval = validation.fold_count == FOLDS && logged_return.half_width.is_finite();
        let finish = |mean: &FoldMean| {
            let margins = mean.sums.finish(is_dependent).compute_margins(self.question.confidence);
            Estimate::new(mean.value, if has_interval { margins } else { UNBOUNDED })
        };
        let [model_return, model_gain] = validation.by_model.each_ref().map(finish);
        let corrected = validation.corrected.as_ref().map(|means| means.each_ref().map(finish));
        let [held_out_return, gain] = corrected.unwrap_or([model_return, model_gain]);
        let is_positive = |gain: Estimate| gain.multiply(self.sign).interval()[0] > 4.0 * logged_values.error_bound;
        let decision = if markov_test.is_some_and(|test| test.has_drift) {
            Decision::Drift
        } else if !is_positive(model_gain) || min_sample_count.is_none() {
            Decision::NoGain
        } else if !is_positive(gain) {
            Decision::Unconfirmed
        } else {
            Decision::Certified
        };
        let caution = min_sample_count.filter(|_| decision == Decision::Certified || accepts_uncertified);
        let (mut values, probabilities, expected_return) = if caution.is_some() {
            // The held-out return is of policies fitted to less data, so it is pessimistic; the fitted one is optimistic.
            let mut margins = held_out_return.margins;
            let side = usize::from(self.sign > 0.0);
            margins[side] += (self.sign * (fitted_return - held_out_return.value)).max(0.0);
            (validation.values, probabilities, Estimate::new(held_out_return.value, margins).multiply(self.log.scale))
        } else {
            (logged_values, self.model.logged.clone(), logged_return)
        };
        values.values.iter_mut().for_each(|value| *value *= self.log.scale);
        values.error_bound *= self.log.scale;
        Ok(Improvement {
            policy: Policy::proportional(self.log.mdp, |pair| probabilities[pair]),
            caution,
            values,
            expected_return,
            logged_return,
            gain: gain.multiply(self.sign * self.log.scale),
            held_out_episodes: self.log.has_many_episodes(),
            decision,
            is_doubly_robust: corrected.is_some(),
            markov_test,
        })
    }

    fn cross_validate(
        &self,
        fallback_values: &[f64],
        is_confounded: bool,
        corrects: bool,
    ) -> Result<Validation<'_>, SolveError> {
        let create_means = || [(); 2].map(|()| FoldMean { value: 0.0, sums: ErrorSums::new(&self.log) });
        let mut validation = Validation {
            by_model: create_means(),
            corrected: corrects.then(create_means),
            values: Bounded { values: vec![0.0; fallback_values.len()], error_bound: 0.0 },
            fold_count: 0,
        };
        for fold in 0..FOLDS as u8 {
            self.question.options.monitor.report(Progress::Parts(fold.into(), FOLDS))?;
            match self.add_fold(&mut validation, fold, fallback_values, is_confounded) {
                // A fold on which a policy has no finite value gives no evidence.
                Err(SolveError::Endless { .. } | SolveError::NoLimit { .. } | SolveError::BothInfinities { .. }) => {}
                result => validation.fold_count += result.map(|()| 1)?,
            }
        }
        Ok(validation)
    }

    fn add_fold(
        &self,
        validation: &mut Validation,
        fold: u8,
        fallback_values: &[f64],
        is_confounded: bool,
    ) -> Result<(), SolveError> {
        let log = &self.log;
        let fit = |is_held_out: bool, is_reweighted: bool| {
            let is_included = |row: &Row| (row.fold == fold) == is_held_out;
            let model = match is_reweighted {
                true => Model::fit_reweighted(log, is_included, fallback_values),
                false => Model::fit(log, |_, row| if is_included(row) { row.weight } else { 0.0 }, fallback_values),
            };
            model.map(|model| Model { is_held_out, ..model })
        };
        let initial = self.get_initial(Some(fold)).map_or_else(|| self.require_initial(), Ok)?;
        let logged_policy = [Mixture::logged(log.mdp)];
        let (training, observed) = rayon::join(|| fit(false, is_confounded), || fit(true, false));
        let (training, observed) = (training?, observed?);
        let (candidate, logged) =
            rayon::join(|| self.fit_candidate(&training), || self.evaluate(&observed, &logged_policy, Some(&initial)));
        let (candidate, logged) = (candidate?, logged?);
        let reweighted = is_confounded.then(|| fit(true, true)).transpose()?;
        let held_out = reweighted.as_ref().unwrap_or(&observed);

        // An action with n held-out samples is blended with the logged policy as n : `BLEND_WEIGHT`, or a few samples that happen
        // to form a loop would dominate the estimate.
        let blend = |(probability, sums): (&f64, &PairSums)| probability * sums.count / (sums.count + BLEND_WEIGHT);
        let mut blended = [Mixture(candidate.0.iter().zip(&held_out.pairs).map(blend).collect())];
        if is_confounded {
            blended = [Mixture(blended[0].resolve(held_out))];
        }
        let evaluation = self.evaluate(held_out, &blended, Some(&initial))?;
        let (influence, baseline) = (get_influence(&evaluation), get_influence(&logged));

        if let Some(means) = &mut validation.corrected {
            // The logging policy saw more than the state, so no policy of the state can follow it.
            let policies = [if is_confounded { Mixture(candidate.resolve(&training)) } else { candidate }];
            let target = self.evaluate(&training, &policies, None)?;
            let baseline = self.evaluate(&training, &logged_policy, None)?;
            let [corrections, baseline_corrections] =
                [&target, &baseline].map(|evaluation| self.compute_corrections(evaluation, Some(fold)));
            let anchors = self.select_anchors(&corrections, Some(fold), &initial);
            for (mean, factor) in means.iter_mut().zip([0.0, -1.0]) {
                let mut values = target.values[0].clone();
                kernel::add_scaled(&mut values, factor, &baseline.values[0]);
                let get_correction =
                    |index: usize| corrections.by_state[index] + factor * baseline_corrections.by_state[index];
                mean.value += FOLD_WEIGHT
                    * self.add_corrected_return(
                        &mut mean.sums,
                        (Some(fold), FOLD_WEIGHT),
                        (&values, &initial),
                        &anchors,
                        get_correction,
                    );
            }
        }
        for (mean, baseline) in validation.by_model.iter_mut().zip([None, Some(baseline)]) {
            mean.value +=
                FOLD_WEIGHT * (influence.expected_return - baseline.map_or(0.0, |baseline| baseline.expected_return));
            mean.sums.add_influence(Some(fold), FOLD_WEIGHT, (influence, baseline), self.is_initial_sampled());
        }
        let values = &mut validation.values;
        kernel::add_scaled(&mut values.values, FOLD_WEIGHT, &evaluation.values[0]);
        values.error_bound = values
            .error_bound
            .max(evaluation.error_bound + 4.0 * f64::EPSILON * kernel::largest(&evaluation.values[0]));
        Ok(())
    }
}
