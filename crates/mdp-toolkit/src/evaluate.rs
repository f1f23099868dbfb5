use mdp_analytic::{Bounded, Chain, LongRun, Successor};
use mdp_control::evaluate_horizon;
use mdp_core::{Mdp, Policy};
use mdp_io::{Dataset, Role};
use mdp_offline::{Assessment, Detail, Query};

use crate::{
    Criterion, Error, Estimator, PolicyChoice, PolicySource, Report, Robust, Settings, dead_ends,
    error::Labelled,
    inference::{DEFAULT_CONFIDENCE, Request},
    preconditions::check_rewards,
    rounded,
    values::Values,
};

/// What a policy is worth.
#[derive(Clone, Debug)]
pub struct Evaluate {
    /// How rewards add up.
    pub criterion: Criterion,
    /// The policy.
    pub policy: PolicyChoice,
    /// Give the value of each pair instead of each state.
    pub action_values: bool,
    /// Add confidence intervals at this level. The dataset must have kept its rows.
    pub confidence: Option<f64>,
    /// Give the policy's worst case.
    pub robust: Option<Robust>,
}

impl Evaluate {
    /// The states' values under the default policy.
    pub fn new(criterion: Criterion) -> Self {
        Self { criterion, policy: PolicyChoice::default(), action_values: false, confidence: None, robust: None }
    }

    /// Evaluates.
    ///
    /// # Errors
    /// If the policy does not fit, a value is undefined or depends on a dead end, or the bound cannot be proven.
    pub fn run(&self, dataset: &Dataset, settings: &Settings) -> Result<Report, Error> {
        self.report(None, dataset, settings)
    }

    /// As [`run`](Self::run), with the [`gain`](Report::gain) over a `baseline`. If the dataset has kept its rows, both
    /// returns are estimated on those, and the gain gets an interval.
    ///
    /// # Errors
    /// As [`run`](Self::run), or if the initial distribution is unknown.
    pub fn compare(&self, baseline: &PolicyChoice, dataset: &Dataset, settings: &Settings) -> Result<Report, Error> {
        self.report(Some(baseline), dataset, settings)
    }

    fn report(&self, baseline: Option<&PolicyChoice>, dataset: &Dataset, settings: &Settings) -> Result<Report, Error> {
        let needs_rows = self.confidence.is_some() || settings.estimator == Some(Estimator::DoublyRobust);
        if self.robust.is_some() && (self.action_values || needs_rows || baseline.is_some()) {
            return Err(Error::Usage(
                "--robust takes none of --q, --confidence, --estimator and --baseline".to_owned(),
            ));
        }
        check_rewards(dataset, self.criterion)?;
        let mut report = Report::default();
        let policies = self.resolve_policies(&self.policy, dataset, settings, &mut report)?;
        let mdp = dead_ends::valued(&dataset.mdp, &dataset.dead_ends, settings.dead_ends, self.criterion)?;
        if let Some(robust) = &self.robust {
            let (states, _) = robust.run(
                (dataset, &mdp),
                (self.criterion, Some(&policies)),
                (settings, &settings.control_options()?),
                &mut report,
            )?;
            return Values::new(self.criterion, states, policies).into_report(report, dataset, &mdp, settings);
        }
        let (states, method) = self.solve(&policies, (dataset, &mdp), settings)?;
        report.fact("method", method);
        let mut baseline_policies = None;
        if let Some(baseline) = baseline {
            let mut about = Report::default();
            let policies = self.resolve_policies(baseline, dataset, settings, &mut about)?;
            report.facts.extend(about.facts.into_iter().map(|(_, name)| ("baseline", name)));
            report.notes.extend(about.notes.into_iter().map(|note| format!("baseline: {note}")));
            let (initial, baseline_states) =
                (settings.required_initial(dataset)?, self.solve(&policies, (dataset, &mdp), settings)?.0);
            let get_return =
                |states: &[Bounded]| states[0].expected_return(&initial).labelled(dataset).map(|(value, _)| value);
            report.gain = Some(get_return(&states)? - get_return(&baseline_states)?).filter(|gain| !gain.is_nan());
            baseline_policies = Some(if baseline.is_logged(dataset) { Vec::new() } else { policies });
        }
        let mut values = Values { shows_pairs: self.action_values, ..Values::new(self.criterion, states, policies) };
        let is_logged = self.policy.is_logged(dataset);
        if !needs_rows && (baseline.is_none() || dataset.log.is_none()) {
            let has_propensities =
                dataset.schema.iter().flat_map(|schema| &schema.columns).any(|column| column.0 == Role::Propensity);
            if has_propensities && !is_logged {
                report
                    .notes
                    .push("these values ignore the propensities; --confidence uses them for the return".to_owned());
            }
            return values.into_report(report, dataset, &mdp, settings);
        }
        let detail = match (self.confidence, self.action_values) {
            (None, _) => Detail::Return,
            (Some(_), false) => Detail::States,
            (Some(_), true) if self.criterion == Criterion::Average => {
                return values.into_report(report, dataset, &mdp, settings);
            }
            (Some(_), true) => Detail::Pairs,
        };
        let query = Query {
            policies: if is_logged { &[] } else { &values.policies },
            baseline: baseline_policies.as_deref(),
            detail,
        };
        let purpose = if self.confidence.is_some() { "--confidence" } else { "--estimator" };
        let confidence = self.confidence.unwrap_or(DEFAULT_CONFIDENCE);
        let request = Request { purpose, mdp: &mdp, criterion: self.criterion, confidence };
        let mut assessment = request.analyze(dataset, settings, |analysis| analysis.assess(query).labelled(dataset))?;
        let lacks_interval = assessment.margins.iter().flatten().any(|margins| margins[0].is_infinite());
        values.margins = std::mem::take(&mut assessment.margins);
        let mut report = values.into_report(report, dataset, &mdp, settings)?;
        report.set_confidence(confidence);
        self.describe_assessment(&assessment, lacks_interval, &mut report);
        Ok(report)
    }

    /// Returns one policy for all steps or one for each, none of which leads to a dead end of unknown value.
    fn resolve_policies(
        &self,
        choice: &PolicyChoice,
        dataset: &Dataset,
        settings: &Settings,
        report: &mut Report,
    ) -> Result<Vec<Policy>, Error> {
        let policies = match self.criterion {
            Criterion::Horizon(..) => choice.by_step(dataset, settings, report)?,
            _ => vec![choice.stationary(dataset, settings, report)?],
        };
        let is_taken = |(state, pair): (usize, usize)| {
            let action = dataset.mdp.actions()[pair] as usize;
            dataset.mdp.pairs(state).len() == 1 || policies.iter().any(|policy| policy.probability(state, action) > 0.0)
        };
        dead_ends::check(dataset, settings, self.criterion, |pair| {
            self.action_values || self.robust.is_some() || is_taken(pair)
        })?;
        if let Criterion::Horizon(steps, _) = self.criterion
            && ![1, steps].contains(&policies.len())
        {
            return Err(Error::Model(format!("the policy has {} steps, but the horizon is {steps}", policies.len())));
        }
        Ok(policies)
    }

    /// Returns the values of each step, or the gain and the bias; and the method.
    fn solve(
        &self,
        policies: &[Policy],
        (dataset, mdp): (&Dataset, &Mdp),
        settings: &Settings,
    ) -> Result<(Vec<Bounded>, &'static str), Error> {
        let (backend, options) = (settings.backend(), settings.options()?);
        Ok(match self.criterion {
            Criterion::Discounted(discount) => {
                let chain = Chain::new(mdp, &policies[0])?;
                let mut successor = Successor::new(&chain, discount, backend, &options);
                (vec![successor.values().labelled(dataset)?], successor.method())
            }
            Criterion::Horizon(steps, discount) => {
                (evaluate_horizon(mdp, policies, steps, discount, &settings.control_options()?)?, "backward induction")
            }
            Criterion::Average => {
                let chain = Chain::new(mdp, &policies[0])?;
                let mut long_run = LongRun::new(&chain, backend, &options)?;
                let solution = long_run.gain_and_bias()?;
                (vec![solution.gain, solution.bias], long_run.method())
            }
        })
    }

    fn describe_assessment(&self, assessment: &Assessment, lacks_interval: bool, report: &mut Report) {
        assessment.expected_return.into_iter().for_each(|estimate| report.set_return(estimate));
        assessment.gain.into_iter().for_each(|estimate| report.set_gain(estimate));
        let is_doubly_robust = assessment.estimator == Estimator::DoublyRobust;
        if is_doubly_robust {
            report.effective_sample_size = assessment.effective_sample_size;
            let size = assessment
                .effective_sample_size
                .map(|size| format!(", with an effective sample size of {}", rounded(size, 3)));
            report.fact("estimator", format!("doubly robust{}", size.unwrap_or_default()));
        }
        let consequence = match is_doubly_robust {
            true => "the return and the intervals are doubly robust, and the value column is still the model's",
            false => "the values are still the model's",
        };
        report.set_markov_test(assessment.markov_test, consequence);
        if lacks_interval || (assessment.expected_return.is_some() && report.interval.is_none()) {
            let cause = match is_doubly_robust || assessment.markov_test.is_some_and(|test| test.is_rejected()) {
                true => "the model is in doubt and no other estimator applies",
                false => "no outcome varies, and the log cannot show how large a rare one would be",
            };
            report.notes.push(format!("there is no interval where {cause}"));
        }
        if matches!(self.policy.source, PolicySource::File(_) | PolicySource::Given(_)) {
            report.notes.push("the intervals hold only if the policy was not fitted to this log".to_owned());
        }
    }
}
