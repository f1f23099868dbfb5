//! Pairs that are made from those of another model.

use super::SortedBuilder;
use crate::{Branch, Mdp, ModelError, Next, rounding::settle_reward};

impl SortedBuilder {
    /// Adds the next pair as a mixture of pairs of `source`, given with their weights, in which `target` says where
    /// each move leads. It keeps their expected reward, and the model's bounds then allow for the rounding.
    ///
    /// # Errors
    /// As [`push`](Self::push).
    pub fn push_derived(
        &mut self,
        (state, action): (usize, usize),
        source: &Mdp,
        parts: &[(usize, f64)],
        target: impl Fn(u32) -> u32,
    ) -> Result<(), ModelError> {
        let mean = |of: &[f64]| parts.iter().map(|&(pair, weight)| weight * of[pair]).sum::<f64>();
        let magnitude = mean(source.reward_magnitudes());
        let reward = settle_reward(mean(source.rewards()), magnitude, parts.len() - 1);
        let mut branches = std::mem::take(&mut self.derived);
        branches.clear();
        for &(pair, weight) in parts {
            let next = |branch: Branch| {
                if branch.next.is_terminated() { Next::Terminated(None) } else { branch.next.map(&target) }
            };
            branches.extend(source.branches(pair).map(|branch| Branch {
                next: next(branch),
                probability: weight * branch.probability,
                reward,
            }));
        }
        branches.sort_by_key(|branch| branch.next);
        branches.dedup_by(|later, first| {
            (later.next == first.next).then(|| first.probability += later.probability).is_some()
        });
        let pairs_before = self.mdp.pair_count();
        let pushed = self.push(state, action, &branches);
        self.derived = branches;
        self.mdp.reward_magnitudes[pairs_before..].fill(magnitude);
        let roundings = source.roundings() + source.most_branches + 4 * parts.len();
        self.mdp.inherited_roundings = self.mdp.inherited_roundings.max(roundings);
        pushed
    }
}
