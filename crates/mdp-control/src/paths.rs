//! Searching a model backwards.

use mdp_analytic::NO_PAIR;
use mdp_core::Mdp;

pub(crate) const UNREACHED: u32 = u32::MAX;

/// The pairs that can move to each state.
pub(crate) struct Predecessors<'a> {
    pub(crate) mdp: &'a Mdp,
    starts: Vec<usize>,
    /// With the state of each.
    pairs: Vec<(u32, u32)>,
}

impl<'a> Predecessors<'a> {
    /// Lists only the pairs that are `included`.
    pub(crate) fn new(mdp: &'a Mdp, included: impl Fn(usize) -> bool) -> Self {
        let pairs = || mdp.all_pairs().filter(|&(_, pair)| included(pair));
        let mut starts = vec![0; mdp.state_count() + 2];
        pairs().for_each(|(_, pair)| mdp.moves().row(pair).iter().for_each(|(next, _)| starts[next + 2] += 1));
        (1..starts.len()).for_each(|index| starts[index] += starts[index - 1]);
        let mut listed = vec![(0, 0); starts[starts.len() - 1]];
        pairs().for_each(|(state, pair)| {
            for (next, _) in mdp.moves().row(pair).iter() {
                listed[starts[next + 1]] = (state as u32, pair as u32);
                starts[next + 1] += 1;
            }
        });
        Self { mdp, starts, pairs: listed }
    }

    /// Each as its state and its number.
    pub(crate) fn of(&self, state: usize) -> impl Iterator<Item = (usize, usize)> {
        self.pairs[self.starts[state]..self.starts[state + 1]]
            .iter()
            .map(|&(state, pair)| (state as usize, pair as usize))
    }

    /// The fewest moves from each state to one of the `targets`, by pairs that are `usable`.
    pub(crate) fn distances(
        &self,
        targets: impl IntoIterator<Item = usize>,
        usable: impl Fn(usize) -> bool,
    ) -> Vec<u32> {
        let mut distances = vec![UNREACHED; self.mdp.state_count()];
        let mut queue: Vec<usize> =
            targets.into_iter().filter(|&state| std::mem::replace(&mut distances[state], 0) != 0).collect();
        let mut head = 0;
        while let Some(&next) = queue.get(head) {
            head += 1;
            for (state, pair) in self.of(next) {
                if distances[state] == UNREACHED && usable(pair) {
                    distances[state] = distances[next] + 1;
                    queue.push(state);
                }
            }
        }
        distances
    }

    /// Gives each state that can reach one of the `targets`, and is none itself, a pair that may take it closer; of
    /// those, the one that does so most on average. Returns the distances.
    pub(crate) fn steer(
        &self,
        targets: impl IntoIterator<Item = usize>,
        usable: impl Fn(usize) -> bool,
        pairs: &mut [u32],
    ) -> Vec<u32> {
        let distances = self.distances(targets, &usable);
        for (state, &distance) in distances.iter().enumerate().filter(|entry| ![0, UNREACHED].contains(entry.1)) {
            let row = |pair: usize| self.mdp.moves().row(pair).iter();
            let further = |next: usize| {
                if distances[next] == UNREACHED { 0.0 } else { f64::from(distances[next]) - f64::from(distance) }
            };
            let drift = |pair: usize| row(pair).map(|(next, probability)| probability * further(next)).sum::<f64>();
            let closer = self
                .mdp
                .pairs(state)
                .filter(|&pair| usable(pair) && row(pair).any(|entry| distances[entry.0] < distance));
            pairs[state] =
                closer.min_by(|&left, &right| drift(left).total_cmp(&drift(right))).map_or(NO_PAIR, |pair| pair as u32);
        }
        distances
    }

    /// A policy that always stops, from every state that has `usable` pairs. Those must allow one.
    pub(crate) fn stopping_policy(&self, usable: impl Fn(usize) -> bool) -> Vec<u32> {
        let mdp = self.mdp;
        let surest_end = |state| {
            let ending = mdp.pairs(state).filter(|&pair| usable(pair) && mdp.terminated_mass(pair) > 0.0);
            ending.max_by(|&left, &right| {
                mdp.terminated_mass(left).total_cmp(&mdp.terminated_mass(right)).then(right.cmp(&left))
            })
        };
        let mut pairs: Vec<u32> =
            (0..mdp.state_count()).map(|state| surest_end(state).map_or(NO_PAIR, |pair| pair as u32)).collect();
        let ends: Vec<usize> =
            (0..pairs.len()).filter(|&state| pairs[state] != NO_PAIR || mdp.is_terminal(state)).collect();
        self.steer(ends, &usable, &mut pairs);
        pairs
    }
}
