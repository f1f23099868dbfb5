use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Mdp, ModelError, SortedBuilder, Transition};

/// A model open to editing, in any order. The state count is the highest state named, plus one.
///
/// ```
/// let mut builder = mdp_core::MdpBuilder::new();
/// builder.add_row(0, 0, 1, 1.0, 5.0).add_row(0, 1, 0, 1.0, 1.0);
/// let mdp = builder.build()?;
///
/// let mut edited = mdp.to_builder();
/// edited.transition(0, 0).clear();
/// assert_eq!(edited.build()?.actions(), [1]);
/// # Ok::<(), mdp_core::ModelError>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct MdpBuilder {
    state_count: usize,
    action_count: usize,
    transitions: BTreeMap<usize, BTreeMap<usize, Transition>>,
}

impl MdpBuilder {
    /// A model with no states.
    pub fn new() -> Self {
        Self::default()
    }

    /// A model with at least this many states and actions, even if the last ones are never named.
    pub fn with_size(state_count: usize, action_count: usize) -> Self {
        Self { state_count, action_count, transitions: BTreeMap::new() }
    }

    /// The transition of a state and action, to read or edit. It starts empty.
    pub fn transition(&mut self, state: usize, action: usize) -> &mut Transition {
        self.transitions.entry(state).or_default().entry(action).or_default()
    }

    /// Adds one row of a model table, by [`Transition::add_sample`].
    pub fn add_row(&mut self, state: usize, action: usize, next: usize, probability: f64, reward: f64) -> &mut Self {
        self.transition(state, action).add_sample(next, probability, reward);
        self
    }

    /// Checks and freezes the model.
    ///
    /// # Errors
    /// Those of [`SortedBuilder::push`], which name the state and action.
    pub fn build(&self) -> Result<Mdp, ModelError> {
        self.freeze(false)
    }

    /// As [`build`](Self::build), but rescales each pair's probabilities whatever their sum.
    ///
    /// # Errors
    /// If a number is not finite or a probability is negative.
    pub fn build_normalized(&self) -> Result<Mdp, ModelError> {
        self.freeze(true)
    }

    fn freeze(&self, normalize: bool) -> Result<Mdp, ModelError> {
        let pairs = || {
            self.transitions.iter().flat_map(|(&state, actions)| {
                actions.iter().map(move |(&action, transition)| (state, action, transition.branches()))
            })
        };
        let (mut state_count, mut action_count) = (self.state_count, self.action_count);
        for (state, action, branches) in pairs() {
            let successors = branches.iter().filter_map(|branch| branch.next.state());
            let highest = successors.fold(state, |highest, next| highest.max(next as usize));
            state_count = state_count.max(highest.saturating_add(1));
            action_count = action_count.max(action.saturating_add(1));
        }
        let mut sorted = SortedBuilder::new(state_count, action_count)?.normalizing(normalize);
        pairs().try_for_each(|(state, action, branches)| sorted.push(state, action, branches))?;
        Ok(sorted.finish())
    }
}

impl Mdp {
    /// A copy to edit.
    pub fn to_builder(&self) -> MdpBuilder {
        let mut builder = MdpBuilder::with_size(self.state_count(), self.action_count());
        for (state, pair) in self.all_pairs() {
            *builder.transition(state, self.actions()[pair] as usize) = self.branches(pair).collect();
        }
        builder
    }
}

impl From<Mdp> for MdpBuilder {
    fn from(mdp: Mdp) -> Self {
        mdp.to_builder()
    }
}

impl TryFrom<MdpBuilder> for Mdp {
    type Error = ModelError;

    fn try_from(builder: MdpBuilder) -> Result<Self, ModelError> {
        builder.build()
    }
}
