use std::{borrow::Cow, time::Duration};

use mdp_analytic::Bounded;
use mdp_control::{ControlOptions, Method, solve, solve_average, solve_horizon, with_fixed_policy};
use mdp_core::{Discount, Mdp, Policy};
use mdp_io::{Dataset, Input, quoted, read_fixed_policy, read_values};

use crate::{
    Criterion, Error, Report, Robust, Settings, dead_ends, error::Labelled, preconditions::check_rewards,
    report::counted, values::Values,
};

/// Values to start a search from.
#[derive(Clone, Debug)]
pub enum WarmStart {
    /// A table of `state` and `value`, such as an earlier solution.
    File(Input),
    /// A value for each state.
    Given(Vec<f64>),
}

/// The best policy of a model.
#[derive(Clone, Debug)]
pub struct Solve {
    /// How rewards add up.
    pub criterion: Criterion,
    /// The search, at a discount below 1.
    pub method: Method,
    /// Where the search begins.
    pub start: Option<WarmStart>,
    /// A policy for some of the states, which is kept while the others are optimised.
    pub fixed: Option<Input>,
    /// Give the value of every pair, the chosen ones with their probability and the others with 0.
    pub action_values: bool,
    /// When this has passed, the search fails with the bound that it reached.
    pub time_limit: Option<Duration>,
    /// Find the policy whose worst case is best.
    pub robust: Option<Robust>,
}

impl Solve {
    /// The default search.
    pub fn new(criterion: Criterion) -> Self {
        Self {
            criterion,
            method: Method::default(),
            start: None,
            fixed: None,
            action_values: false,
            time_limit: None,
            robust: None,
        }
    }

    /// Solves.
    ///
    /// # Errors
    /// If a value is undefined or depends on a dead end, or the bound cannot be proven in time.
    pub fn run(&self, dataset: &Dataset, settings: &Settings) -> Result<Report, Error> {
        self.report(dataset, settings, false)
    }

    /// As [`run`](Self::run), but the table of a horizon's plan is left empty, unless it is of action values. That table takes
    /// nearly three times the memory of the plan, and [`Report::plan_table`] gives it when it is wanted.
    ///
    /// # Errors
    /// As [`run`](Self::run).
    pub fn run_without_plan_table(&self, dataset: &Dataset, settings: &Settings) -> Result<Report, Error> {
        self.report(dataset, settings, matches!(self.criterion, Criterion::Horizon(..)) && !self.action_values)
    }

    fn report(&self, dataset: &Dataset, settings: &Settings, defers_table: bool) -> Result<Report, Error> {
        let is_discounted = matches!(self.criterion, Criterion::Discounted(discount) if discount < Discount::ONE);
        if self.method != Method::default() && !is_discounted {
            return Err(Error::Usage(
                "--method is for a discount below 1; the other criteria each have one method".to_owned(),
            ));
        } else if self.robust.is_some()
            && (self.action_values || self.fixed.is_some() || self.method != Method::default())
        {
            return Err(Error::Usage("--robust takes none of --q, --fix and --method".to_owned()));
        }
        check_rewards(dataset, self.criterion)?;
        let fixed = self.fixed.as_ref().map(|input| fixed_policy(input, dataset, settings)).transpose()?;
        let is_open = |(state, pair): (usize, usize)| {
            fixed.as_ref().is_none_or(|fixed| {
                fixed.action(state).is_none() || fixed.probability(state, dataset.mdp.actions()[pair] as usize) > 0.0
            })
        };
        dead_ends::check(dataset, settings, self.criterion, |pair| self.action_values || is_open(pair))?;
        let mdp = dead_ends::valued(&dataset.mdp, &dataset.dead_ends, settings.dead_ends, self.criterion)?;
        let mut start = match &self.start {
            Some(WarmStart::File(input)) => Some(read_values(input, dataset, &settings.read)?),
            Some(WarmStart::Given(values)) => Some(values.clone()),
            None => None,
        };
        start.iter_mut().flatten().filter(|_| settings.minimize).for_each(|value| *value = -*value);
        let options = ControlOptions {
            method: self.method,
            start: start.as_deref(),
            time_limit: self.time_limit,
            ..settings.control_options()?
        };

        let mut report = Report::default();
        let (states, mut policies) = if let Some(robust) = &self.robust {
            robust.run((dataset, &mdp), (self.criterion, None), (settings, &options), &mut report)?
        } else {
            let mut searched = fixed
                .as_ref()
                .map(|fixed| with_fixed_policy(&mdp, fixed))
                .transpose()?
                .map_or(Cow::Borrowed(&*mdp), Cow::Owned);
            if settings.minimize {
                searched.to_mut().negate_rewards();
            }
            let mut found = self.search(&searched, &options, &mut report).labelled(dataset)?;
            settings.restore_costs(&mut found.0);
            found
        };
        for (policy, fixed) in policies.iter_mut().zip(fixed.iter().cycle()) {
            let choices = |state| if fixed.action(state).is_some() { fixed } else { &*policy }.choices(state).iter();
            *policy = Policy::stochastic((0..mdp.state_count()).map(choices))?;
        }
        if dataset.weights.is_some() {
            let advice = "these are the values of the estimated model, and its best policy also exploits the noise in it; `mdp improve` finds one that the data supports";
            report.notes.push(advice.to_owned());
        }
        let values = Values {
            criterion: self.criterion,
            states,
            policies,
            shows_policy: true,
            shows_pairs: self.action_values,
            defers_table,
            margins: Vec::new(),
        };
        values.into_report(report, dataset, &mdp, settings)
    }

    fn search(
        &self,
        mdp: &Mdp,
        options: &ControlOptions,
        report: &mut Report,
    ) -> Result<(Vec<Bounded>, Vec<Policy>), mdp_control::SolveError> {
        let improved = |method: &str, count| format!("{method}, {}", counted(count, "improvement"));
        let (method, found) = match self.criterion {
            Criterion::Discounted(discount) => {
                let found = solve(mdp, discount, options)?;
                let name = match self.method {
                    Method::Adaptive => "adaptive policy iteration",
                    Method::ValueIteration => "value iteration",
                    Method::PolicyIteration => "policy iteration",
                    Method::ModifiedPolicyIteration => "modified policy iteration",
                };
                let linear = found.linear_method.map_or(String::new(), |linear| format!(", by {linear}"));
                (improved(name, found.improvements) + &linear, (vec![found.values], vec![found.policy]))
            }
            Criterion::Horizon(steps, discount) => {
                let plan = solve_horizon(mdp, steps, discount, options)?;
                ("backward induction".to_owned(), (plan.values, plan.policies))
            }
            Criterion::Average => {
                let found = solve_average(mdp, options)?;
                (
                    improved("multichain policy iteration", found.improvements),
                    (vec![found.gain, found.bias], vec![found.policy]),
                )
            }
        };
        report.fact("method", method);
        Ok(found)
    }
}

fn fixed_policy(input: &Input, dataset: &Dataset, settings: &Settings) -> Result<Policy, Error> {
    let mut file = read_fixed_policy(input, dataset, &settings.read)?;
    let policy = file.policies.swap_remove(0);
    let choices =
        (0..policy.state_count()).flat_map(|state| policy.choices(state).iter().map(move |choice| (state, choice.0)));
    if let Some((state, action)) =
        choices.into_iter().find(|&(state, action)| dataset.mdp.pair(state, action).is_none())
    {
        let (action, state) = (quoted(file.actions.get(action)), quoted(dataset.states.get(state)));
        return Err(Error::Model(format!(
            "the fixed policy takes action {action} in state {state}, but the input has no such pair"
        )));
    } else if !file.policies.is_empty() {
        return Err(Error::Model("the fixed policy must be the same at every step".to_owned()));
    }
    Ok(policy)
}
