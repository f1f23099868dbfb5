//! Reads the native format, and trusts none of it.

use super::{
    VERSION, VERSION_ARRAY,
    stream::{Stream, whole},
};
use crate::npz::array::{Archive, Array};
use crate::{Dataset, Initial, IoError, load::side_tables::rescale_initial};
use mdp_core::{Branch, ModelError, Next, Outcomes, SortedBuilder};
use std::{
    io::{self, Read, Seek},
    sync::Arc,
};

pub(super) fn inconsistent(cause: impl std::fmt::Display) -> IoError {
    IoError::content(format!("the arrays do not make a model: {cause}"))
}

/// A whole number below `end`.
#[inline(always)]
fn index(number: i64, end: usize) -> Result<u32, IoError> {
    if (number as u64) < end as u64 { Ok(number as u32) } else { Err(out_of_range(number)) }
}

#[cold]
fn out_of_range(number: i64) -> IoError {
    inconsistent(if number == i64::MAX {
        "an index is not a whole number".to_owned()
    } else {
        format!("the index {number} is out of range")
    })
}

/// `open` gives the file afresh, so that its arrays can be streamed side by side.
pub(crate) fn read_native<R: Read + Seek>(open: &dyn Fn() -> io::Result<R>) -> Result<Dataset, IoError> {
    let mut archive = Archive::new(open()?)?;
    let version = archive.array(VERSION_ARRAY)?.into_numbers()?;
    if version != [VERSION as f64] {
        return Err(IoError::content(format!(
            "its format version is {version:?}, but this release reads up to {VERSION}; upgrade mdp"
        )));
    }
    let states = archive.array("state_labels")?.into_labels()?;
    let actions = archive.array("action_labels")?.into_labels()?;
    let outcome_labels = archive.optional("outcome_labels")?.map(Array::into_labels).transpose()?;

    let mut archives = (0..9).map(|_| Archive::new(open()?)).collect::<Result<Vec<_>, _>>()?;
    let mut archives = archives.iter_mut();
    let mut array = |name: &str| archives.next().expect("there is an archive for each array").optional(name);
    let mut required = |name: &str| array(name)?.ok_or_else(|| inconsistent(format!("{name} is missing")));
    let [mut pair_states, mut pair_actions, mut ends, mut next_states] =
        [required("pair_state")?, required("pair_action")?, required("indptr")?, required("next_state")?]
            .map(Stream::<i64>::new);
    let mut probabilities = Stream::<f64>::new(required("probability")?);
    let mut pair_outcomes = array("pair_outcome")?.map(Stream::<i64>::new);
    let [mut pair_rewards, mut rewards, mut terminated] =
        [array("pair_reward")?, array("reward")?, array("terminated")?].map(|array| array.map(Stream::<f64>::new));
    let (pair_count, branch_count, has_rewards) = (pair_states.left(), next_states.left(), pair_rewards.is_some());
    let slots = if outcome_labels.is_some() { pair_count.min(mdp_core::MAX_STATES) } else { actions.len() };
    // Capacity is address space only, and is bounded by what the file could hold if it were not packed.
    let held = open()?.seek(io::SeekFrom::End(0))? as usize / 4;
    let mut builder = SortedBuilder::new(states.len(), slots)
        .map_err(inconsistent)?
        .with_capacity(pair_count.min(held), branch_count.min(held));
    let mut outcome_names = Vec::new();
    let (mut start, mut previous) = (index(ends.take(1)?[0], 1)?, (u32::MAX, 0));
    for _ in 0..pair_count {
        let (state, action) =
            (index(pair_states.take(1)?[0], states.len())?, index(pair_actions.take(1)?[0], actions.len())?);
        let end = index(ends.take(1)?[0], branch_count + 1)?;
        let count = end
            .checked_sub(std::mem::replace(&mut start, end))
            .filter(|&count| count > 0 && count as usize <= 2 * states.len() + 1);
        let count = count.ok_or_else(|| inconsistent("indptr does not fit the pairs"))? as usize;
        let pair_reward = if let Some(rewards) = &mut pair_rewards { rewards.take(1)?[0] } else { 0.0 };
        let rewards = if let Some(rewards) = &mut rewards { rewards.take(count)? } else { &[] };
        let terminated = if let Some(flags) = &mut terminated { flags.take(count)? } else { &[] };
        let (next_states, probabilities) = (next_states.take(count)?, probabilities.take(count)?);
        let mut slot = action;
        if let (Some(outcomes), Some(labels)) = (pair_outcomes.as_mut(), &outcome_labels) {
            outcome_names.push((action, index(outcomes.take(1)?[0], labels.len())?));
            slot = if previous.0 == state { previous.1 + 1 } else { 0 };
            previous = (state, slot);
        }
        push_pair(
            &mut builder,
            (state as usize, slot as usize),
            (next_states, probabilities, terminated),
            (rewards, pair_reward),
        )
        .map_err(|error| {
            let stray = next_states.iter().find(|&&next| !(-1..states.len() as i64).contains(&next));
            stray.map_or_else(|| inconsistent(error), |&next| out_of_range(next))
        })?;
    }
    let mut dataset = Dataset { has_rewards, ..Dataset::labelled(builder.finish(), states, actions) };
    let indices_left =
        [pair_states, pair_actions, ends, next_states].iter().chain(&pair_outcomes).any(|stream| stream.left() > 0);
    let numbers_left =
        [Some(probabilities), pair_rewards, rewards, terminated].iter().flatten().any(|stream| stream.left() > 0);
    if indices_left || numbers_left || dataset.mdp.branch_count() != branch_count {
        return Err(inconsistent("an array is too long, or a probability is 0"));
    } else if let Some(labels) = outcome_labels {
        let outcomes = Outcomes::new(dataset.mdp, outcome_names, dataset.actions.len()).map_err(inconsistent)?;
        dataset.mdp = outcomes.mean().map_err(inconsistent)?;
        dataset.outcomes = Some((outcomes, Arc::new(labels)));
    }
    read_evidence(&mut archive, &mut dataset)?;
    Ok(dataset)
}

/// `terminated` and `rewards` may be empty.
#[inline(always)]
fn push_pair(
    builder: &mut SortedBuilder,
    (state, action): (usize, usize),
    (next_states, probabilities, terminated): (&[i64], &[f64], &[f64]),
    (rewards, pair_reward): (&[f64], f64),
) -> Result<(), ModelError> {
    // A number that is no state stays out of range, for the builder to refuse.
    let narrow = |next: i64| (next as u64).min(u32::MAX.into()) as u32;
    let moves = next_states.iter().zip(probabilities).map(|(&next, &probability)| Branch {
        next: Next::State(narrow(next)),
        probability,
        reward: pair_reward,
    });
    if terminated.contains(&1.0) {
        let branches = moves.zip(terminated).enumerate().map(|(entry, (branch, &flag))| {
            let next = if flag == 1.0 {
                Next::Terminated(branch.next.state().filter(|_| next_states[entry] != -1))
            } else {
                branch.next
            };
            Branch { next, reward: rewards.get(entry).copied().unwrap_or(pair_reward), ..branch }
        });
        builder.push_from(state, action, branches)
    } else if rewards.is_empty() {
        builder.push_from(state, action, moves)
    } else {
        builder.push_from(state, action, moves.zip(rewards).map(|(branch, &reward)| Branch { reward, ..branch }))
    }
}

fn read_evidence(archive: &mut Archive<impl Read + Seek>, dataset: &mut Dataset) -> Result<(), IoError> {
    let mut amounts = |name: &str, length: Option<usize>| {
        let Some(array) = archive.optional(name)? else { return Ok(None) };
        if length.is_some_and(|length| length != array.left) {
            return Err(inconsistent(format!("{name} has the wrong length")));
        }
        let amounts = array.into_numbers()?;
        let is_fit = amounts.iter().all(|&amount| amount >= 0.0) && amounts.iter().sum::<f64>().is_finite();
        if is_fit { Ok(Some(amounts)) } else { Err(inconsistent(format!("{name} must be finite and not negative"))) }
    };
    let (mdp, branches) = (&dataset.mdp, Some(dataset.mdp.branch_count()));
    dataset.weights = amounts("weight", branches)?;
    dataset.counts = amounts("count", branches)?.map(|counts| counts.iter().map(|&count| count as u32).collect());
    if let Some(mut probabilities) = amounts("p0", Some(mdp.state_count()))? {
        rescale_initial(&mut probabilities, false)?;
        dataset.initial =
            Some(Initial { probabilities, episodes: amounts("episodes", Some(1))?.map(|count| count[0] as u64) });
    }
    let convert_states = |numbers: Option<Vec<f64>>| -> Result<Vec<u32>, IoError> {
        numbers.into_iter().flatten().map(|state| index(whole(state), mdp.state_count())).collect()
    };
    dataset.dead_ends = convert_states(amounts("dead_ends", None)?)?;
    let ends = &mut dataset.episode_ends;
    ends.unresolved_states = convert_states(amounts("unresolved_states", None)?)?;
    if let Some(&[length, count]) = amounts("longest_episodes", Some(2))?.as_deref() {
        let states = convert_states(amounts("longest_end_state", None)?)?;
        let weights = amounts("longest_end_weight", Some(states.len()))?.unwrap_or_default();
        ends.max_length = length;
        ends.max_length_count = count;
        ends.max_length_arrivals = states.into_iter().zip(weights).collect();
    }
    let is_fit = dataset.dead_ends.is_sorted_by(|a, b| a < b)
        && dataset.dead_ends.iter().all(|&state| mdp.is_terminal(state as usize));
    if is_fit { Ok(()) } else { Err(inconsistent("dead ends must be in order and have no actions")) }
}
