use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::{Branch, MdpBuilder, Next, SparseRows};

/// A frozen model: one compressed row for each valid pair.
///
/// The model that error bounds refer to is this one with each pair's probabilities divided by their exact sum.
/// To change it, go through [`to_builder`](Self::to_builder).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "MdpBuilder", into = "MdpBuilder")]
pub struct Mdp {
    pub(crate) action_count: usize,
    pub(crate) first_pairs: Vec<usize>,
    pub(crate) actions: Vec<u32>,
    pub(crate) rewards: Vec<f64>,
    pub(crate) reward_magnitudes: Vec<f64>,
    pub(crate) moves: SparseRows,
    /// Empty while every move pays its pair's expected reward.
    pub(crate) move_rewards: Vec<f64>,
    /// Where each pair's endings start. Empty while there are none.
    pub(crate) first_endings: Vec<usize>,
    pub(crate) endings: Vec<Branch>,
    pub(crate) most_branches: usize,
    pub(crate) inherited_roundings: usize,
}

impl Mdp {
    /// The number of states, terminal ones included.
    #[inline]
    pub fn state_count(&self) -> usize {
        self.first_pairs.len() - 1
    }

    /// The number of actions; not all need be valid anywhere.
    #[inline]
    pub fn action_count(&self) -> usize {
        self.action_count
    }

    /// The number of valid pairs.
    #[inline]
    pub fn pair_count(&self) -> usize {
        self.actions.len()
    }

    /// The number of branches of all pairs.
    pub fn branch_count(&self) -> usize {
        self.moves.entry_count() + self.endings.len()
    }

    /// The most branches that one pair has.
    pub fn most_branches(&self) -> usize {
        self.most_branches
    }

    /// The most roundings between a stored probability and the exact model's. Twice as many, times the reward
    /// magnitude, cover an expected reward.
    pub fn roundings(&self) -> usize {
        2 * self.most_branches + 1 + self.inherited_roundings
    }

    /// The pairs of a state.
    #[inline(always)]
    pub fn pairs(&self, state: usize) -> Range<usize> {
        self.first_pairs[state]..self.first_pairs[state + 1]
    }

    /// The pairs of consecutive states.
    #[inline(always)]
    pub fn pairs_of(&self, states: Range<usize>) -> Range<usize> {
        self.first_pairs[states.start]..self.first_pairs[states.end]
    }

    /// How many pairs each of `states` has.
    #[inline(always)]
    pub fn pair_counts(&self, states: Range<usize>) -> impl Iterator<Item = usize> {
        self.first_pairs[states.start + 1..=states.end]
            .iter()
            .zip(&self.first_pairs[states])
            .map(|(end, start)| end - start)
    }

    /// The number of pairs that each of one or more `states` has, if it is the same for all.
    #[inline(always)]
    pub fn even_pair_count(&self, states: Range<usize>) -> Option<usize> {
        let first = self.pairs(states.start).len();
        self.pair_counts(states).fold(true, |all, count| all & (count == first)).then_some(first)
    }

    /// Every pair in order, as its state and its number.
    pub fn all_pairs(&self) -> impl Iterator<Item = (usize, usize)> + Clone {
        (0..self.state_count()).flat_map(|state| self.pairs(state).map(move |pair| (state, pair)))
    }

    /// The pair of a state and action, or `None` if the action is invalid there.
    #[inline]
    pub fn pair(&self, state: usize, action: usize) -> Option<usize> {
        let pairs = (state < self.state_count()).then(|| self.pairs(state))?;
        let offset = self.actions[pairs.clone()].binary_search(&u32::try_from(action).ok()?).ok()?;
        Some(pairs.start + offset)
    }

    /// Whether a state has no valid action.
    #[inline]
    pub fn is_terminal(&self, state: usize) -> bool {
        self.pairs(state).is_empty()
    }

    /// Whether nothing more can happen in a state: it is terminal, or every action stays or ends, and pays nothing.
    pub fn is_idle(&self, state: usize) -> bool {
        self.successors(state).iter().all(|&next| next as usize == state)
            && self.pairs(state).all(|pair| self.reward_magnitudes[pair] == 0.0)
    }

    /// The action of each pair.
    #[inline]
    pub fn actions(&self) -> &[u32] {
        &self.actions
    }

    /// The expected reward of each pair.
    #[inline]
    pub fn rewards(&self) -> &[f64] {
        &self.rewards
    }

    /// The expected absolute reward of each pair, which scales the rounding error of its expected reward.
    #[inline]
    pub fn reward_magnitudes(&self) -> &[f64] {
        &self.reward_magnitudes
    }

    /// The probabilities of moving to each state, a row for each pair. A row lacks the pair's `terminated` mass.
    #[inline]
    pub fn moves(&self) -> &SparseRows {
        &self.moves
    }

    /// The states that any action of `state` may move to, with repeats.
    #[inline]
    pub fn successors(&self, state: usize) -> &[u32] {
        let ((starts, columns, _), pairs) = (self.moves.parts(), self.pairs(state));
        &columns[starts[pairs.start]..starts[pairs.end]]
    }

    /// Whether any pair can end the episode.
    #[inline]
    pub fn has_endings(&self) -> bool {
        !self.endings.is_empty()
    }

    /// Whether any of these pairs can end the episode.
    #[inline]
    pub fn any_ends(&self, pairs: Range<usize>) -> bool {
        self.has_endings() && self.first_endings[pairs.start] < self.first_endings[pairs.end]
    }

    /// Whether some pair pays different rewards on different branches.
    pub fn has_rewards_by_successor(&self) -> bool {
        !self.move_rewards.is_empty() || self.all_pairs().any(|(_, pair)| self.pays_unevenly(pair))
    }

    fn pays_unevenly(&self, pair: usize) -> bool {
        self.endings(pair).iter().any(|ending| ending.reward != self.rewards[pair])
    }

    /// The probability that a pair ends the episode.
    #[inline]
    pub fn terminated_mass(&self, pair: usize) -> f64 {
        self.endings(pair).iter().fold(0.0, |mass, ending| mass + ending.probability)
    }

    /// The branches of a pair that end the episode.
    #[inline]
    pub fn endings(&self, pair: usize) -> &[Branch] {
        if self.has_endings() { &self.endings[self.first_endings[pair]..self.first_endings[pair + 1]] } else { &[] }
    }

    /// The branches of a pair: its moves in order of state, then its endings.
    #[inline]
    pub fn branches(&self, pair: usize) -> impl Iterator<Item = Branch> + Clone {
        let (_, states, probabilities) = self.moves.parts();
        let moves = self.moves.range(pair).map(move |entry| Branch {
            next: Next::State(states[entry]),
            probability: probabilities[entry],
            reward: self.move_rewards.get(entry).copied().unwrap_or(self.rewards[pair]),
        });
        moves.chain(self.endings(pair).iter().copied())
    }

    /// The reward of each of a pair's moves, or `None` if all pay its expected reward.
    #[inline]
    pub fn move_rewards(&self, pair: usize) -> Option<&[f64]> {
        self.move_rewards.get(self.moves.range(pair)).filter(|rewards| !rewards.is_empty())
    }

    /// Something of every branch, at the positions that [`branch_range`](Self::branch_range) gives.
    pub fn map_branches<T>(&self, of: impl Fn(Branch) -> T) -> Vec<T> {
        let mut all = Vec::with_capacity(self.branch_count());
        if self.has_endings() || self.move_rewards.is_empty() {
            (0..self.pair_count()).for_each(|pair| all.extend(self.branches(pair).map(&of)));
        } else {
            let (_, states, probabilities) = self.moves.parts();
            let moves = states.iter().zip(probabilities).zip(&self.move_rewards);
            all.extend(
                moves.map(|((&state, &probability), &reward)| {
                    of(Branch { next: Next::State(state), probability, reward })
                }),
            );
        }
        all
    }

    /// The positions of a pair's branches among those of all pairs.
    #[inline]
    pub fn branch_range(&self, pair: usize) -> Range<usize> {
        let moves = self.moves.range(pair);
        let endings_before = |pair| self.first_endings.get(pair).copied().unwrap_or(0);
        moves.start + endings_before(pair)..moves.end + endings_before(pair + 1)
    }

    /// The position among all branches of the one that leads from a pair to `next`.
    pub fn branch_position(&self, pair: usize, next: Next) -> Option<usize> {
        let successors = self.moves.row(pair).columns;
        let offset = match next {
            Next::State(state) => successors.binary_search(&state).ok()?,
            Next::Terminated(_) => {
                successors.len() + self.endings(pair).binary_search_by_key(&next, |ending| ending.next).ok()?
            }
        };
        Some(self.branch_range(pair).start + offset)
    }

    /// Makes every reward 0.
    pub fn clear_rewards(&mut self) {
        self.rewards.fill(0.0);
        self.reward_magnitudes.fill(0.0);
        self.move_rewards = Vec::new();
        self.endings.iter_mut().for_each(|ending| ending.reward = 0.0);
    }

    /// Turns rewards into costs, and costs into rewards.
    pub fn negate_rewards(&mut self) {
        let ending_rewards = self.endings.iter_mut().map(|ending| &mut ending.reward);
        for reward in self.rewards.iter_mut().chain(&mut self.move_rewards).chain(ending_rewards) {
            *reward = 0.0 - *reward;
        }
    }
}
