//! A model with each end component shrunk to one state, which may leave by any of its ways out, or stop.

use mdp_analytic::{NO_PAIR, SolveError};
use mdp_core::{Branch, Mdp, Next, SortedBuilder};

use crate::{end_components::EndComponents, paths::Predecessors};

pub(crate) struct Quotient {
    pub(crate) mdp: Mdp,
    /// The new number of each old state.
    pub(crate) nodes: Vec<u32>,
    /// The old state and pair of each new pair; the pair is [`NO_PAIR`] for stopping.
    origins: Vec<(u32, u32)>,
}

impl Quotient {
    /// Stopping in an end component pays `stop_reward` of its group. New states keep the order of the old.
    pub(crate) fn new(mdp: &Mdp, ends: &EndComponents, stop_reward: impl Fn(usize) -> f64) -> Result<Self, SolveError> {
        let (mut node_of_group, mut groups) = (vec![None; ends.groups.count()], Vec::new());
        let mut node_of = |group: usize| {
            *node_of_group[group].get_or_insert_with(|| {
                groups.push(group);
                groups.len() as u32 - 1
            })
        };
        let nodes: Vec<u32> = (0..mdp.state_count()).map(|state| node_of(ends.groups.of(state))).collect();
        let mut builder =
            SortedBuilder::new(groups.len(), mdp.pair_count() + 1)?.with_capacity(mdp.pair_count(), mdp.branch_count());
        let mut origins = Vec::with_capacity(mdp.pair_count());
        for (node, &group) in groups.iter().enumerate() {
            let first = origins.len();
            for state in ends.groups.members(group) {
                for pair in mdp.pairs(state).filter(|&pair| !ends.is_internal[pair]) {
                    builder.push_derived((node, origins.len() - first), mdp, &[(pair, 1.0)], |next| {
                        nodes[next as usize]
                    })?;
                    origins.push((state as u32, pair as u32));
                }
            }
            if let Some((state, _)) = ends.pairs(mdp, group).next() {
                let stop = Branch { next: Next::Terminated(None), probability: 1.0, reward: stop_reward(group) };
                builder.push(node, origins.len() - first, &[stop])?;
                origins.push((state as u32, NO_PAIR));
            }
        }
        Ok(Self { mdp: builder.finish(), nodes, origins })
    }

    /// The old model's policy: within an end component, go to where its way out begins; to stop, stay in it.
    pub(crate) fn lift(&self, chosen: &[u32], predecessors: &Predecessors, ends: &EndComponents) -> Vec<u32> {
        let mdp = predecessors.mdp;
        let stay = |state| mdp.pairs(state).find(|&pair| ends.is_internal[pair]).map_or(NO_PAIR, |pair| pair as u32);
        let mut pairs: Vec<u32> = (0..mdp.state_count()).map(stay).collect();
        let ways_out =
            || chosen.iter().filter_map(|&pair| self.origins.get(pair as usize)).filter(|origin| origin.1 != NO_PAIR);
        predecessors.steer(ways_out().map(|origin| origin.0 as usize), |pair| ends.is_internal[pair], &mut pairs);
        ways_out().for_each(|&(state, pair)| pairs[state as usize] = pair);
        pairs
    }
}
