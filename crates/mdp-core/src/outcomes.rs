use crate::{Mdp, ModelError, SortedBuilder, Transition};

/// A model in which each pair has several possible distributions, its *outcomes*, and nature weights them.
///
/// ```
/// use mdp_core::{MdpBuilder, Outcomes};
///
/// // Action 0 of state 0 has the outcomes 0 and 1, which pay 2 and 6.
/// let distributions = MdpBuilder::new().add_row(0, 0, 0, 1.0, 2.0).add_row(0, 1, 0, 1.0, 6.0).build()?;
/// assert_eq!(Outcomes::new(distributions, vec![(0, 0), (0, 1)], 1)?.mean()?.rewards(), [4.0]);
/// # Ok::<(), mdp_core::ModelError>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Outcomes {
    distributions: Mdp,
    names: Vec<(u32, u32)>,
    action_count: usize,
}

impl Outcomes {
    /// Each pair of `distributions` is one outcome, and `names` gives the action and the outcome that it stands for.
    ///
    /// # Errors
    /// Unless there is a name for each pair, and they increase within each state.
    pub fn new(mut distributions: Mdp, names: Vec<(u32, u32)>, action_count: usize) -> Result<Self, ModelError> {
        ModelError::check_length("the outcome names", distributions.pair_count(), names.len())?;
        for (state, pair) in distributions.all_pairs() {
            let action = names[pair].0 as usize;
            if action >= action_count || (pair > distributions.pairs(state).start && names[pair - 1] >= names[pair]) {
                return Err(ModelError::Order { state, action });
            }
        }
        distributions.action_count = distributions.actions.iter().max().map_or(0, |&last| last as usize + 1);
        Ok(Self { distributions, names, action_count })
    }

    /// The distributions, as a model with a pair for each outcome.
    pub fn distributions(&self) -> &Mdp {
        &self.distributions
    }

    /// The action and the outcome of a pair of [`distributions`](Self::distributions).
    pub fn name(&self, pair: usize) -> (u32, u32) {
        self.names[pair]
    }

    /// For each valid state and action in order: the state, and its outcomes as pairs of the distributions.
    pub fn groups(&self) -> impl Iterator<Item = (usize, std::ops::Range<usize>)> {
        (0..self.distributions.state_count()).flat_map(move |state| {
            let pairs = self.distributions.pairs(state);
            self.names[pairs.clone()].chunk_by(|left, right| left.0 == right.0).scan(
                pairs.start,
                move |start, group| {
                    *start += group.len();
                    Some((state, *start - group.len()..*start))
                },
            )
        })
    }

    /// Turns rewards into costs, and costs into rewards.
    pub fn negate_rewards(&mut self) {
        self.distributions.negate_rewards();
    }

    /// The model in which a pair's outcomes are equally likely.
    ///
    /// # Errors
    /// If there are more actions than a model may have.
    pub fn mean(&self) -> Result<Mdp, ModelError> {
        let mut builder = SortedBuilder::new(self.distributions.state_count(), self.action_count)?.normalizing(true);
        let mut transition = Transition::new();
        for (state, outcomes) in self.groups() {
            transition.clear();
            for outcome in outcomes.clone() {
                self.distributions.branches(outcome).for_each(|branch| _ = transition.add(branch));
            }
            builder.push(state, self.names[outcomes.start].0 as usize, transition.branches())?;
        }
        let most_outcomes = self.groups().map(|group| group.1.len()).max().unwrap_or(0);
        Ok(Mdp { inherited_roundings: self.distributions.roundings() + 4 * most_outcomes, ..builder.finish() })
    }
}
