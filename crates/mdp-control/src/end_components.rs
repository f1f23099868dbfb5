//! Maximal end components: the largest sets of states in which some policy can stay for ever and visit them all.

use mdp_analytic::graph::Components;
use mdp_core::Mdp;

use crate::paths::Predecessors;

pub(crate) struct EndComponents {
    /// Every state's group. A state in no end component is a group of its own.
    pub(crate) groups: Components,
    /// The pairs that stay within their end component.
    pub(crate) is_internal: Vec<bool>,
}

impl EndComponents {
    /// Those that the `usable` pairs form, which `predecessors` lists.
    pub(crate) fn new(predecessors: &Predecessors, usable: impl Fn(usize) -> bool) -> Self {
        let mdp = predecessors.mdp;
        let mut is_internal: Vec<bool> =
            (0..mdp.pair_count()).map(|pair| usable(pair) && mdp.terminated_mass(pair) == 0.0).collect();
        // A pair that only loops links its state to no other. Not counting it lets a chain of such states unravel at once.
        let links = |state: usize, pair: usize| mdp.moves().row(pair).columns != [state as u32];
        let mut links_left: Vec<usize> = (0..mdp.state_count())
            .map(|state| mdp.pairs(state).filter(|&pair| is_internal[pair] && links(state, pair)).count())
            .collect();
        let mut alone: Vec<usize> = (0..mdp.state_count()).filter(|&state| links_left[state] == 0).collect();
        let mut remove = |is_internal: &mut [bool], alone: &mut Vec<usize>, (state, pair): (usize, usize)| {
            if is_internal[pair] && links(state, pair) {
                is_internal[pair] = false;
                links_left[state] -= 1;
                alone.extend((links_left[state] == 0).then_some(state));
            }
        };
        loop {
            while let Some(state) = alone.pop() {
                predecessors.of(state).for_each(|pair| remove(&mut is_internal, &mut alone, pair));
            }
            let groups = components(mdp, &is_internal);
            let leaves = |&(state, pair): &(usize, usize)| {
                mdp.moves().row(pair).iter().any(|entry| groups.of(entry.0) != groups.of(state))
            };
            let leaving: Vec<_> = mdp.all_pairs().filter(|&(_, pair)| is_internal[pair]).filter(leaves).collect();
            if leaving.is_empty() {
                return Self { groups, is_internal };
            }
            leaving.into_iter().for_each(|pair| remove(&mut is_internal, &mut alone, pair));
        }
    }

    /// The internal pairs of a group, each with its state. A group that is no end component has none.
    pub(crate) fn pairs<'a>(&'a self, mdp: &'a Mdp, group: usize) -> impl Iterator<Item = (usize, usize)> + Clone {
        let all = self.groups.members(group).flat_map(|state| mdp.pairs(state).map(move |pair| (state, pair)));
        all.filter(|&(_, pair)| self.is_internal[pair])
    }
}

fn components(mdp: &Mdp, is_used: &[bool]) -> Components {
    let (mut starts, mut successors) = (vec![0], Vec::new());
    for state in 0..mdp.state_count() {
        mdp.pairs(state)
            .filter(|&pair| is_used[pair])
            .for_each(|pair| successors.extend_from_slice(mdp.moves().row(pair).columns));
        starts.push(successors.len());
    }
    Components::new(mdp.state_count(), |state| &successors[starts[state]..starts[state + 1]])
}
