use mdp_core::{Branch, Mdp, ModelError, Next, SortedBuilder, cpu::prefetch};
use rayon::prelude::*;

use crate::{SampleError, SampledMdp, shard::Shard, sort::Sorted, tally::Tally};

/// An estimated model and the evidence behind it.
#[derive(Clone, Debug, PartialEq)]
pub struct Estimate {
    /// The model.
    pub mdp: Mdp,
    /// Σw of each branch, at the positions that [`Mdp::branch_range`] gives.
    pub weights: Vec<f64>,
    /// The number of samples of each branch, at the same positions. It stops at 2²⁸ − 1.
    pub counts: Vec<u32>,
    /// The states with no valid action that only truncated samples reach. The model makes them terminal, but their
    /// value is unknown.
    pub dead_ends: Vec<u32>,
}

/// New numbers for the states and actions of the samples. No two may get the same one.
#[derive(Clone, Copy, Debug)]
pub struct Renumbering<S, A> {
    /// The number of states after renumbering.
    pub state_count: usize,
    /// The number of actions after renumbering.
    pub action_count: usize,
    /// The new number of a state.
    pub state: S,
    /// The new number of an action.
    pub action: A,
}

impl SampledMdp {
    /// As [`estimate`](Self::estimate), for samples whose numbers are codes too far apart to index by.
    ///
    /// # Errors
    /// If a sum overflowed, or the renumbering repeats a number or exceeds its own counts.
    pub fn estimate_renumbered(
        &self,
        renumbering: Renumbering<impl Fn(u32) -> u32 + Sync, impl Fn(u32) -> u32 + Sync>,
    ) -> Result<Estimate, SampleError> {
        estimate(self.shards().par_iter().map(|shard| shard.tallies().to_vec()), renumbering)
    }

    /// The same in less time and memory, for sums that are no longer needed.
    ///
    /// # Errors
    /// As [`estimate_renumbered`](Self::estimate_renumbered).
    pub fn into_estimate(
        mut self,
        renumbering: Renumbering<impl Fn(u32) -> u32 + Sync, impl Fn(u32) -> u32 + Sync>,
    ) -> Result<Estimate, SampleError> {
        estimate(self.shards_mut().par_drain(..).map(Shard::into_tallies), renumbering)
    }
}

fn estimate(
    shards: impl ParallelIterator<Item = Vec<Tally>>,
    renumbering: Renumbering<impl Fn(u32) -> u32 + Sync, impl Fn(u32) -> u32 + Sync>,
) -> Result<Estimate, SampleError> {
    let builder = SortedBuilder::new(renumbering.state_count, renumbering.action_count)?.normalizing(true);
    let shards: Vec<Sorted> = shards.map(|tallies| Sorted::new(tallies, &renumbering)).collect();
    let mut states: Vec<(u32, &[Tally])> = shards.iter().flat_map(Sorted::states).collect();
    states.par_sort_unstable_by_key(|state| state.0);
    let branch_count: usize = states.iter().map(|state| state.1.len()).sum();
    let pair_count = branch_count.min(states.len().saturating_mul(renumbering.action_count));
    let (mdp, (weights, counts)) = rayon::join(
        || assemble(builder.with_capacity(pair_count, branch_count), &states),
        || {
            let (mut weights, mut counts) = (Vec::with_capacity(branch_count), Vec::with_capacity(branch_count));
            for tallies in in_turn(&states) {
                weights.extend(tallies.iter().map(|tally| tally.weight));
                counts.extend(tallies.iter().map(|tally| tally.entry.count()));
            }
            (weights, counts)
        },
    );
    let mdp = mdp?;
    let arrival = |tally: &Tally| match tally.entry.next() {
        Next::State(next) => Some((next, !tally.entry.is_witnessed())),
        Next::Terminated(_) => None,
    };
    let dead_ends = dead_ends(&mdp, in_turn(&states).flatten().filter_map(arrival));
    Ok(Estimate { mdp, weights, counts, dead_ends })
}

/// The tallies of each state. They lie far apart, so those of a later one are asked for meanwhile.
fn in_turn<'a>(states: &'a [(u32, &[Tally])]) -> impl Iterator<Item = &'a [Tally]> {
    states.iter().enumerate().map(|(index, state)| {
        if let Some((_, later)) = states.get(index + 2) {
            (0..later.len().min(64)).step_by(2).for_each(|position| prefetch(later, position));
        }
        state.1
    })
}

fn assemble(mut builder: SortedBuilder, states: &[(u32, &[Tally])]) -> Result<Mdp, SampleError> {
    for pair in
        in_turn(states).flat_map(|tallies| tallies.chunk_by(|left, right| left.entry.action == right.entry.action))
    {
        let branches = pair.iter().map(|tally| Branch {
            next: tally.entry.next(),
            probability: tally.weight,
            reward: tally.reward(),
        });
        let (state, action) = (pair[0].entry.state as usize, pair[0].entry.action as usize);
        builder.push_from(state, action, branches).map_err(|error| match error {
            ModelError::Order { .. } => error.into(),
            _ => SampleError::Overflow { state, action },
        })?;
    }
    Ok(builder.finish())
}

/// The terminal states that only truncated rows reach, given each arrival as its state and whether it was truncated.
pub fn dead_ends(mdp: &Mdp, arrivals: impl Iterator<Item = (u32, bool)>) -> Vec<u32> {
    let terminal = || (0..mdp.state_count() as u32).filter(|&state| mdp.is_terminal(state as usize));
    if terminal().next().is_none() {
        return Vec::new();
    }
    let mut witnessed: Vec<Option<bool>> = vec![None; mdp.state_count()];
    for (next, is_truncated) in arrivals {
        witnessed[next as usize] = witnessed[next as usize].max(Some(!is_truncated));
    }
    terminal().filter(|&state| witnessed[state as usize] == Some(false)).collect()
}
