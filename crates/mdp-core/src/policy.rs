use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use crate::{Mdp, ModelError, Row, SUM_TOLERANCE, SparseRows, divisor_to_one};

/// The probability of each action in each state. A state with at most one valid action may be left out.
///
/// ```
/// use mdp_core::Policy;
/// let sure = Policy::deterministic([Some(1), None]);
/// let random = Policy::stochastic([vec![(0, 0.25), (1, 0.75)], vec![]])?;
/// assert_eq!(sure.action(0), random.action(0));
/// # Ok::<(), mdp_core::ModelError>(())
/// ```
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "Vec<Vec<(usize, f64)>>", into = "Vec<Vec<(usize, f64)>>")]
pub struct Policy {
    choices: Choices,
    /// The first invalid weight given to [`Policy::proportional`].
    weight_error: Option<Box<ModelError>>,
}

#[derive(Clone, Debug)]
enum Choices {
    /// One action for each state, or [`LEFT_OUT`]. A plan holds a policy for every step, so this form is small.
    Sure(Vec<u32>),
    Random(SparseRows),
}

const LEFT_OUT: u32 = u32::MAX;

impl PartialEq for Policy {
    fn eq(&self, other: &Self) -> bool {
        self.state_count() == other.state_count()
            && (0..self.state_count()).all(|state| self.choices(state) == other.choices(state))
    }
}

impl Policy {
    fn from_choices(choices: Choices) -> Self {
        Self { choices, weight_error: None }
    }

    /// One action for each state, or `None` to leave the state out.
    pub fn deterministic(actions: impl IntoIterator<Item = Option<usize>>) -> Self {
        Self::from_choices(Choices::Sure(actions.into_iter().map(|action| action.map_or(LEFT_OUT, narrow)).collect()))
    }

    /// The action of one pair in each state. A number that is no pair leaves the state out.
    pub fn of_pairs(mdp: &Mdp, pairs: &[u32]) -> Self {
        let action = |&pair: &u32| mdp.actions().get(pair as usize).copied().unwrap_or(LEFT_OUT);
        Self::from_choices(Choices::Sure(pairs.iter().map(action).collect()))
    }

    /// For each state, actions and their probabilities. A repeated action's add up.
    ///
    /// # Errors
    /// If a probability is negative or not finite, or a state's sum to neither 0 nor 1 within [`SUM_TOLERANCE`].
    pub fn stochastic(
        states: impl IntoIterator<Item = impl IntoIterator<Item = (usize, f64)>>,
    ) -> Result<Self, ModelError> {
        let mut choices = SparseRows::new();
        let mut entries = Vec::new();
        for (state, actions) in states.into_iter().enumerate() {
            entries.clear();
            entries.extend(actions.into_iter().filter(|&(_, probability)| probability != 0.0));
            entries.iter().try_for_each(|&(action, value)| ModelError::check_probability(state, action, value))?;
            entries.sort_by_key(|&(action, _)| action);
            let total = |entries: &[(usize, f64)]| entries.iter().map(|entry| entry.1).sum::<f64>();
            let sum = total(&entries);
            if !entries.is_empty() && (sum - 1.0).abs() > SUM_TOLERANCE {
                return Err(ModelError::PolicySum { state, sum });
            }
            let divisor = divisor_to_one(sum, entries.len());
            let actions = entries.chunk_by(|left, right| left.0 == right.0);
            choices.push_row(actions.map(|repeats| (narrow(repeats[0].0), total(repeats) / divisor)));
        }
        Ok(Self::from_choices(Choices::Random(choices)))
    }

    /// From a row-major array of shape S×A.
    ///
    /// # Errors
    /// If the length is no multiple of `action_count`, or as [`stochastic`](Self::stochastic).
    pub fn from_dense(action_count: usize, probabilities: &[f64]) -> Result<Self, ModelError> {
        let width = action_count.max(1);
        ModelError::check_length("the policy", probabilities.len().next_multiple_of(width), probabilities.len())?;
        Self::stochastic(probabilities.chunks(width).map(|row| row.iter().copied().enumerate()))
    }

    /// Every valid action of a state is equally likely.
    pub fn uniform(mdp: &Mdp) -> Self {
        Self::proportional(mdp, |_| 1.0)
    }

    /// Each pair is taken in proportion to `weight(pair)`. With the weights of a log this is the logged policy. A state
    /// whose weights are all 0 is left out.
    ///
    /// A negative or non-finite weight makes the probabilities of its state NaN, and every solver then returns
    /// [`ModelError::Probability`].
    pub fn proportional(mdp: &Mdp, weight: impl Fn(usize) -> f64) -> Self {
        let mut choices = SparseRows::with_capacity(mdp.state_count(), mdp.pair_count());
        let mut weight_error = None;
        let mut weights = Vec::new();
        for state in 0..mdp.state_count() {
            let actions = &mdp.actions()[mdp.pairs(state)];
            weights.clear();
            weights.extend(mdp.pairs(state).map(&weight));
            let check =
                |(&action, &weight): (&u32, &f64)| ModelError::check_probability(state, action as usize, weight);
            if let Err(error) = actions.iter().zip(&weights).try_for_each(check) {
                weight_error.get_or_insert_with(|| Box::new(error));
                choices.push_row(actions.iter().map(|&action| (action, f64::NAN)));
                continue;
            }
            let mut total: f64 = weights.iter().sum();
            if total.is_infinite() {
                let max_weight = weights.iter().copied().fold(0.0, f64::max);
                weights.iter_mut().for_each(|weight| *weight /= max_weight);
                total = weights.iter().sum();
            }
            let selected = actions.iter().zip(&weights).filter(|&(_, &weight)| weight > 0.0);
            choices.push_row(selected.map(|(&action, weight)| (action, weight / total)));
        }
        Self { choices: Choices::Random(choices), weight_error }
    }

    /// The number of states up to the last one given.
    pub fn state_count(&self) -> usize {
        match &self.choices {
            Choices::Sure(actions) => actions.len(),
            Choices::Random(rows) => rows.row_count(),
        }
    }

    /// The actions that a state takes (as columns) and their probabilities.
    #[inline]
    pub fn choices(&self, state: usize) -> Row<'_> {
        match &self.choices {
            Choices::Sure(actions) if actions.get(state).is_some_and(|&action| action != LEFT_OUT) => {
                Row { columns: &actions[state..=state], values: &[1.0] }
            }
            Choices::Random(rows) if state < rows.row_count() => rows.row(state),
            _ => Row { columns: &[], values: &[] },
        }
    }

    /// π(action | state).
    pub fn probability(&self, state: usize, action: usize) -> f64 {
        self.choices(state).iter().find(|choice| choice.0 == action).map_or(0.0, |choice| choice.1)
    }

    /// The likeliest action of a state; the lowest of equals.
    pub fn action(&self, state: usize) -> Option<usize> {
        self.choices(state).iter().rev().max_by(|left, right| left.1.total_cmp(&right.1)).map(|choice| choice.0)
    }

    /// The probability of each of the model's pairs, given its state.
    ///
    /// # Errors
    /// [`ModelError::InvalidAction`] or [`ModelError::MissingState`] if the policy does not fit the model.
    pub fn pair_probabilities(&self, mdp: &Mdp) -> Result<Vec<f64>, ModelError> {
        self.pair_shares(mdp).map(Cow::into_owned)
    }

    /// As [`pair_probabilities`](Self::pair_probabilities), without a copy if the policy takes every pair.
    ///
    /// # Errors
    /// As [`pair_probabilities`](Self::pair_probabilities).
    pub fn pair_shares(&self, mdp: &Mdp) -> Result<Cow<'_, [f64]>, ModelError> {
        if let Some(error) = &self.weight_error {
            return Err(ModelError::clone(error));
        }
        if let Choices::Random(rows) = &self.choices
            && let (starts, actions, values) = rows.parts()
            && starts == mdp.first_pairs
            && actions == mdp.actions()
        {
            return Ok(values.into());
        }
        let mut probabilities = vec![0.0; mdp.pair_count()];
        for state in 0..mdp.state_count().max(self.state_count()) {
            for (action, probability) in self.choices(state).iter() {
                let pair = mdp.pair(state, action).ok_or(ModelError::InvalidAction { state, action })?;
                probabilities[pair] = probability;
            }
            if self.choices(state).columns.is_empty() && state < mdp.state_count() {
                match &mut probabilities[mdp.pairs(state)] {
                    [] => {}
                    [only] => *only = 1.0,
                    _ => return Err(ModelError::MissingState { state }),
                }
            }
        }
        Ok(probabilities.into())
    }
}

/// An action past `u32` stays one that no model has.
fn narrow(action: usize) -> u32 {
    action.min(LEFT_OUT as usize - 1) as u32
}

impl TryFrom<Vec<Vec<(usize, f64)>>> for Policy {
    type Error = ModelError;

    fn try_from(states: Vec<Vec<(usize, f64)>>) -> Result<Self, ModelError> {
        Self::stochastic(states)
    }
}

impl From<Policy> for Vec<Vec<(usize, f64)>> {
    fn from(policy: Policy) -> Self {
        (0..policy.state_count()).map(|state| policy.choices(state).iter().collect()).collect()
    }
}
