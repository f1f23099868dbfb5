use std::io;

use mdp_analytic::Chain;
use mdp_core::{Labels, ModelError, Policy};
use mdp_io::{Dataset, Input, IoError, Problem, quoted, read_policy};

use crate::{
    Criterion, Error, Report, Settings,
    preconditions::check_episode_ends,
    report::{counted, percent},
};

/// Where a policy comes from.
#[derive(Clone, Debug, Default)]
pub enum PolicySource {
    /// The logged policy if there are weights, or else the only one if no state has a choice.
    #[default]
    Default,
    /// Every valid action is equally likely.
    Uniform,
    /// Each action in proportion to its weight.
    Logged,
    /// A table, or `pi` in an `.npz`.
    File(Input),
    /// In the model's own numbers: one for all steps, or one for each.
    Given(Vec<Policy>),
}

/// A policy to use.
#[derive(Clone, Debug, Default)]
pub struct PolicyChoice {
    /// Where it comes from.
    pub source: PolicySource,
    /// Move its probability from actions that the model lacks to the others, instead of refusing it.
    pub restrict: bool,
}

impl From<PolicySource> for PolicyChoice {
    fn from(source: PolicySource) -> Self {
        Self { source, restrict: false }
    }
}

/// A file that is not there may be a word spelled wrong.
fn with_policy_words(mut error: IoError) -> IoError {
    if let Problem::System(cause) = &mut error.problem
        && cause.kind() == io::ErrorKind::NotFound
    {
        *cause = io::Error::new(cause.kind(), format!("{cause}; a policy is a file, \"uniform\" or \"logged\""));
    }
    error
}

impl PolicyChoice {
    /// Whether it is the policy estimated from the data.
    pub(crate) fn is_logged(&self, dataset: &Dataset) -> bool {
        matches!(self.source, PolicySource::Default | PolicySource::Logged) && dataset.weights.is_some()
    }

    /// The policy, checked against the model.
    pub(crate) fn stationary(
        &self,
        dataset: &Dataset,
        settings: &Settings,
        report: &mut Report,
    ) -> Result<Policy, Error> {
        let mut policies = self.by_step(dataset, settings, report)?;
        if policies.len() > 1 {
            return Err(Error::Model("the policy changes with the step, so it needs --horizon".to_owned()));
        }
        Ok(policies.swap_remove(0))
    }

    /// Returns `None` for the logged policy, whose probabilities are estimates too.
    pub(crate) fn resolve_unless_logged(
        &self,
        dataset: &Dataset,
        settings: &Settings,
    ) -> Result<Option<Policy>, Error> {
        (!self.is_logged(dataset)).then(|| self.stationary(dataset, settings, &mut Report::default())).transpose()
    }

    /// The chain of the policy, whose visits are to be summed under `criterion`.
    pub(crate) fn build_chain<'a>(
        &self,
        dataset: &'a Dataset,
        settings: &Settings,
        criterion: Criterion,
        report: &mut Report,
    ) -> Result<Chain<'a>, Error> {
        check_episode_ends(dataset, criterion)?;
        Ok(Chain::new(&dataset.mdp, &self.stationary(dataset, settings, report)?)?)
    }

    /// One policy for all steps or one for each, checked against the model.
    pub(crate) fn by_step(
        &self,
        dataset: &Dataset,
        settings: &Settings,
        report: &mut Report,
    ) -> Result<Vec<Policy>, Error> {
        let mdp = &dataset.mdp;
        let (name, policies, actions) = match &self.source {
            PolicySource::File(input) => {
                let file = read_policy(input, dataset, &settings.read).map_err(with_policy_words)?;
                (mdp_io::printable(&input.name()).into_owned(), file.policies, Some(file.actions))
            }
            PolicySource::Given(policies) if !policies.is_empty() => ("given".to_owned(), policies.clone(), None),
            _ if self.is_logged(dataset) => ("logged".to_owned(), dataset.logged_policy().into_iter().collect(), None),
            PolicySource::Logged => {
                return Err(Error::Model("the logged policy needs a log, or a model with a weight column".to_owned()));
            }
            PolicySource::Uniform => {
                report.fact("policy", "uniform");
                return Ok(vec![Policy::uniform(mdp)]);
            }
            _ => match (0..mdp.state_count()).find(|&state| mdp.pairs(state).len() > 1) {
                None => return Ok(vec![Policy::uniform(mdp)]),
                Some(state) => {
                    let label = quoted(dataset.states.get(state));
                    return Err(Error::Usage(format!(
                        "state {label} has a choice of actions; pass --policy FILE or --policy uniform"
                    )));
                }
            },
        };
        report.fact("policy", name);
        let actions = actions.as_ref().unwrap_or(&dataset.actions);
        policies.into_iter().map(|policy| self.fit(policy, dataset, actions, report)).collect()
    }

    fn fit(&self, policy: Policy, dataset: &Dataset, actions: &Labels, report: &mut Report) -> Result<Policy, Error> {
        let mdp = &dataset.mdp;
        let Err(error) = policy.pair_probabilities(mdp) else { return Ok(policy) };
        let is_valid = |state: usize, action: usize| mdp.pair(state, action).is_some();
        let acting = || (0..mdp.state_count()).filter(|&state| !mdp.is_terminal(state));
        let lost = |state| {
            policy
                .choices(state)
                .iter()
                .filter(|choice| !is_valid(state, choice.0))
                .fold(0.0, |sum, choice| sum + choice.1)
        };
        let (states, mass) =
            acting().map(lost).filter(|&mass| mass > 0.0).fold((0, 0.0), |sum, mass| (sum.0 + 1, sum.1 + mass));
        let extent = format!(
            "{} of its probability, averaged over states, in {}",
            percent(mass / acting().count() as f64),
            counted(states, "state")
        );
        let first = acting()
            .find_map(|state| Some((state, policy.choices(state).iter().find(|choice| !is_valid(state, choice.0))?)));
        if let Some((state, (action, probability))) = first {
            if !self.restrict {
                let action = if action < actions.len() { quoted(actions.get(action)) } else { action.to_string() };
                return Err(Error::Model(format!(
                    "the policy takes action {action} in state {} with probability {probability}, but the input has no such pair; \
                     such actions hold {extent}; pass --restrict-policy to keep to the sampled actions",
                    quoted(dataset.states.get(state))
                )));
            }
            report.notes.push(format!("the policy was restricted to the sampled actions, which moved {extent}"));
        } else if policy.state_count() > mdp.state_count() {
            return Err(error.into());
        }
        // Where nothing of the policy is left, or it is silent and all actions are alike, the logged one takes over.
        let fallback = dataset.logged_policy().unwrap_or_else(|| Policy::uniform(mdp));
        let mut weights = vec![0.0; mdp.pair_count()];
        for state in acting() {
            let is_lost = policy.choices(state).iter().all(|choice| !is_valid(state, choice.0)) && lost(state) > 0.0;
            let first = mdp.pairs(state).start;
            let is_idle = policy.choices(state).columns.is_empty()
                && mdp.pairs(state).all(|pair| mdp.branches(pair).eq(mdp.branches(first)));
            for (action, probability) in if is_lost || is_idle { &fallback } else { &policy }.choices(state).iter() {
                mdp.pair(state, action).into_iter().for_each(|pair| weights[pair] = probability);
            }
        }
        let fitted = Policy::proportional(mdp, |pair| weights[pair]);
        match fitted.pair_probabilities(mdp) {
            Err(ModelError::MissingState { state }) => Err(Error::Model(format!(
                "the policy gives no action for state {}, which has a choice",
                quoted(dataset.states.get(state))
            ))),
            _ => Ok(fitted),
        }
    }
}
