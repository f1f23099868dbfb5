use serde::{Deserialize, Serialize};

/// What follows a step. Moves sort before endings.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Next {
    /// The process goes on from this state.
    State(u32),
    /// The episode ends. The state in which it ended, if known, is not visited and adds no value.
    Terminated(Option<u32>),
}

impl Next {
    /// The state that is named, visited or not.
    #[inline]
    pub fn state(self) -> Option<u32> {
        match self {
            Self::State(state) => Some(state),
            Self::Terminated(state) => state,
        }
    }

    /// Whether the episode ends.
    #[inline]
    pub fn is_terminated(self) -> bool {
        matches!(self, Self::Terminated(_))
    }

    /// The same with its state renumbered.
    #[inline]
    pub fn map(self, renumber: impl FnOnce(u32) -> u32) -> Self {
        match self {
            Self::State(state) => Self::State(renumber(state)),
            Self::Terminated(state) => Self::Terminated(state.map(renumber)),
        }
    }

    /// The value of what follows, given the values of the states.
    #[inline]
    pub fn value(self, values: &[f64]) -> f64 {
        match self {
            Self::State(state) => values[state as usize],
            Self::Terminated(_) => 0.0,
        }
    }
}

/// One possible result of taking an action.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Branch {
    /// What follows.
    pub next: Next,
    /// How likely it is.
    pub probability: f64,
    /// What it pays.
    pub reward: f64,
}

impl Branch {
    /// Adds a repeat of this branch: probabilities add up, and rewards are averaged by probability.
    #[inline]
    pub fn absorb(&mut self, probability: f64, reward: f64) {
        let total = self.probability + probability;
        if self.probability == 0.0 {
            self.reward = reward;
        } else if reward != self.reward {
            self.reward = self.probability / total * self.reward + probability / total * reward;
        }
        self.probability = total;
    }
}

/// What may follow one state and action, open to editing. Its numbers are checked when the model is built.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Vec<Branch>", into = "Vec<Branch>")]
pub struct Transition {
    branches: Vec<Branch>,
}

impl Transition {
    /// A transition with no branches: an invalid action, until it gets one.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a move to `state`. Successors stay sorted; a repeated one gains the probability, and its reward becomes the
    /// weighted mean. A probability of 0 adds nothing.
    ///
    /// ```
    /// let mut transition = mdp_core::Transition::new();
    /// transition.add_sample(7, 0.25, 8.0).add_sample(2, 0.25, 0.0).add_sample(7, 0.5, 2.0);
    /// assert_eq!(transition.branches()[1].probability, 0.75);
    /// assert_eq!(transition.branches()[1].reward, 4.0);
    /// ```
    pub fn add_sample(&mut self, state: usize, probability: f64, reward: f64) -> &mut Self {
        // A state past `u32` stays past the limit, for the builder to refuse.
        let next = Next::State(u32::try_from(state).unwrap_or(u32::MAX));
        self.add(Branch { next, probability, reward })
    }

    /// Adds a chance that the episode ends, paying `reward`.
    pub fn add_terminated(&mut self, probability: f64, reward: f64) -> &mut Self {
        self.add(Branch { next: Next::Terminated(None), probability, reward })
    }

    /// Adds a branch of either kind, as [`add_sample`](Self::add_sample) does.
    pub fn add(&mut self, branch: Branch) -> &mut Self {
        if branch.probability == 0.0 {
            return self;
        }
        match self.branches.binary_search_by_key(&branch.next, |other| other.next) {
            // A negative probability must reach the builder's check, so it is not merged away.
            Ok(index) if branch.probability < 0.0 => self.branches[index] = branch,
            Ok(index) if self.branches[index].probability < 0.0 => {}
            Ok(index) => self.branches[index].absorb(branch.probability, branch.reward),
            Err(index) => self.branches.insert(index, branch),
        }
        self
    }

    /// Takes a branch out, to drop it or to add it again with other numbers.
    pub fn remove(&mut self, next: Next) -> Option<Branch> {
        let index = self.branches.binary_search_by_key(&next, |branch| branch.next).ok()?;
        Some(self.branches.remove(index))
    }

    /// Removes every branch, which makes the action invalid.
    pub fn clear(&mut self) -> &mut Self {
        self.branches.clear();
        self
    }

    /// The moves in order of state, then the endings.
    pub fn branches(&self) -> &[Branch] {
        &self.branches
    }
}

impl FromIterator<Branch> for Transition {
    fn from_iter<I: IntoIterator<Item = Branch>>(branches: I) -> Self {
        let mut transition = Self::new();
        for branch in branches {
            transition.add(branch);
        }
        transition
    }
}

impl From<Vec<Branch>> for Transition {
    fn from(branches: Vec<Branch>) -> Self {
        branches.into_iter().collect()
    }
}

impl From<Transition> for Vec<Branch> {
    fn from(transition: Transition) -> Self {
        transition.branches
    }
}
