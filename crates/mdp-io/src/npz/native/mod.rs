//! The native format: compressed rows, a row for each valid pair. `docs/formats.md` describes it.
//!
//! Files of every released version must go on opening; `tests/data` keeps one of each.

mod read;
mod stream;

use std::io::{Seek, Write};

use super::writer::NpzWriter;
use crate::{Dataset, IoError};
pub(crate) use read::read_native;

pub(super) const VERSION_ARRAY: &str = "mdp_format_version";
const VERSION: i64 = 1;

pub(crate) fn write_native(dataset: &Dataset, sink: impl Write + Seek) -> Result<(), IoError> {
    let outcomes = dataset.outcomes.as_ref();
    let mdp = outcomes.map_or(&dataset.mdp, |outcomes| outcomes.0.distributions());
    let (pairs, branch_count) = (mdp.pair_count(), [mdp.branch_count()]);
    let branches = || (0..pairs).flat_map(|pair| mdp.branches(pair));
    let mut writer = NpzWriter::new(sink);
    writer.array(VERSION_ARRAY, &[], [VERSION])?;
    writer.all_labels("state_labels", &dataset.states)?;
    writer.all_labels("action_labels", &dataset.actions)?;
    writer.array("pair_state", &[pairs], mdp.all_pairs().map(|(state, _)| state as i32))?;
    writer.array(
        "pair_action",
        &[pairs],
        (0..pairs).map(|pair| outcomes.map_or(mdp.actions()[pair], |all| all.0.name(pair).0) as i32),
    )?;
    if let Some((outcomes, labels)) = outcomes {
        writer.all_labels("outcome_labels", labels)?;
        writer.array("pair_outcome", &[pairs], (0..pairs).map(|pair| outcomes.name(pair).1 as i32))?;
    }
    writer.array(
        "indptr",
        &[pairs + 1],
        [0].into_iter().chain((0..pairs).map(|pair| mdp.branch_range(pair).end as i64)),
    )?;
    writer.array(
        "next_state",
        &branch_count,
        branches().map(|branch| branch.next.state().map_or(-1, |next| next as i32)),
    )?;
    writer.array("probability", &branch_count, branches().map(|branch| branch.probability))?;
    if dataset.has_rewards {
        writer.vector("pair_reward", mdp.rewards())?;
        if mdp.has_rewards_by_successor() {
            writer.array("reward", &branch_count, branches().map(|branch| branch.reward))?;
        }
    }
    if mdp.has_endings() {
        writer.array("terminated", &branch_count, branches().map(|branch| branch.next.is_terminated()))?;
    }
    dataset.weights.iter().try_for_each(|weights| writer.vector("weight", weights))?;
    dataset.counts.iter().try_for_each(|counts| writer.vector("count", counts))?;
    if let Some(initial) = &dataset.initial {
        writer.vector("p0", &initial.probabilities)?;
        initial.episodes.iter().try_for_each(|&episodes| writer.array("episodes", &[], [episodes]))?;
    }
    if !dataset.dead_ends.is_empty() {
        writer.vector("dead_ends", &dataset.dead_ends)?;
    }
    let ends = &dataset.episode_ends;
    if !ends.unresolved_states.is_empty() {
        writer.vector("unresolved_states", &ends.unresolved_states)?;
    }
    if ends.max_length > 0.0 {
        let (states, weights): (Vec<u32>, Vec<f64>) = ends.max_length_arrivals.iter().copied().unzip();
        writer.vector("longest_episodes", &[ends.max_length, ends.max_length_count])?;
        writer.vector("longest_end_state", &states)?;
        writer.vector("longest_end_weight", &weights)?;
    }
    writer.finish()
}
