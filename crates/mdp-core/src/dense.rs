use std::borrow::Cow;

use crate::{Branch, Mdp, ModelError, Next, SortedBuilder};

/// A model as dense arrays in row-major order. A pair whose probabilities are all 0, or whose expected reward is
/// −∞, is an invalid action.
#[derive(Clone, Debug, PartialEq)]
pub struct DenseMdp<'a> {
    /// S.
    pub state_count: usize,
    /// A.
    pub action_count: usize,
    /// P, of shape S×A×S.
    pub probabilities: Cow<'a, [f64]>,
    /// R, of shape S×A or S×A×S.
    pub rewards: Cow<'a, [f64]>,
    /// The probability that each pair ends the episode, of shape S×A. Empty if none does.
    pub terminated: Cow<'a, [f64]>,
}

impl<'a> DenseMdp<'a> {
    /// Borrows P (S×A×S) and R (S×A or S×A×S).
    pub fn new(state_count: usize, action_count: usize, probabilities: &'a [f64], rewards: &'a [f64]) -> Self {
        let (probabilities, rewards) = (probabilities.into(), rewards.into());
        Self { state_count, action_count, probabilities, rewards, terminated: Cow::default() }
    }

    /// Checks the lengths of the arrays, and tells whether R is given by successor.
    ///
    /// # Errors
    /// [`ModelError::Shape`] names the array that does not fit.
    pub fn check_shape(&self) -> Result<bool, ModelError> {
        let pairs = self.state_count.saturating_mul(self.action_count);
        ModelError::check_length("P", pairs.saturating_mul(self.state_count), self.probabilities.len())?;
        if !self.terminated.is_empty() {
            ModelError::check_length("terminated", pairs, self.terminated.len())?;
        } else if self.rewards.len() == self.probabilities.len() {
            return Ok(true);
        }
        ModelError::check_length("R", pairs, self.rewards.len()).map(|()| false)
    }

    /// The sparse model, rescaling probabilities of any sum if `normalize` is set.
    ///
    /// # Errors
    /// If an array has the wrong length, or as [`SortedBuilder::push`].
    pub fn to_mdp(&self, normalize: bool) -> Result<Mdp, ModelError> {
        let by_successor = self.check_shape()?;
        let mut builder = SortedBuilder::new(self.state_count, self.action_count)?.normalizing(normalize);
        let mut branches = Vec::new();
        let mut restricted_states = Vec::new();
        for (pair, row) in self.probabilities.chunks(self.state_count.max(1)).enumerate() {
            let reward = |next| self.rewards[if by_successor { pair * self.state_count + next } else { pair }];
            branches.clear();
            for (next, &probability) in row.iter().enumerate().filter(|(_, probability)| **probability != 0.0) {
                branches.push(Branch { next: Next::State(next as u32), probability, reward: reward(next) });
            }
            if let Some(&probability) = self.terminated.get(pair) {
                branches.push(Branch { next: Next::Terminated(None), probability, reward: reward(0) });
            }
            let state = pair / self.action_count;
            if branches.iter().any(|branch| branch.probability > 0.0 && branch.reward == f64::NEG_INFINITY) {
                restricted_states.push(state);
            } else {
                builder.push(state, pair % self.action_count, &branches)?;
            }
        }
        builder.finish().check_nonterminal(restricted_states)
    }
}

impl Mdp {
    /// Returns the model if each of `states`, which lost an action to a reward of −∞, still has a valid one.
    pub(crate) fn check_nonterminal(self, states: Vec<usize>) -> Result<Self, ModelError> {
        match states.into_iter().find(|&state| self.is_terminal(state)) {
            Some(state) => Err(ModelError::NoValidAction { state }),
            None => Ok(self),
        }
    }

    /// Builds a model from row-major P (S×A×S) and R (S×A or S×A×S).
    ///
    /// # Errors
    /// As [`DenseMdp::to_mdp`].
    /// ```
    /// let mdp = mdp_core::Mdp::from_dense(2, 1, &[0.5, 0.5, 0.0, 1.0], &[1.0, 0.0])?;
    /// assert_eq!(*mdp.to_dense().probabilities, [0.5, 0.5, 0.0, 1.0]);
    /// # Ok::<(), mdp_core::ModelError>(())
    /// ```
    pub fn from_dense(
        states: usize,
        actions: usize,
        probabilities: &[f64],
        rewards: &[f64],
    ) -> Result<Self, ModelError> {
        DenseMdp::new(states, actions, probabilities, rewards).to_mdp(false)
    }

    /// The model as dense arrays, with each pair's expected reward. It takes 8·S²·A bytes.
    pub fn to_dense(&self) -> DenseMdp<'static> {
        let (state_count, action_count) = (self.state_count(), self.action_count());
        let mut probabilities = vec![0.0; state_count * action_count * state_count];
        let mut rewards = vec![0.0; state_count * action_count];
        let mut terminated = vec![0.0; if self.has_endings() { rewards.len() } else { 0 }];
        for (state, pair) in self.all_pairs() {
            let row = state * action_count + self.actions()[pair] as usize;
            rewards[row] = self.rewards()[pair];
            if self.has_endings() {
                terminated[row] = self.terminated_mass(pair);
            }
            for (next, probability) in self.moves().row(pair).iter() {
                probabilities[row * state_count + next] = probability;
            }
        }
        let (probabilities, rewards, terminated) = (probabilities.into(), rewards.into(), terminated.into());
        DenseMdp { state_count, action_count, probabilities, rewards, terminated }
    }
}
