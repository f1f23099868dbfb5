//! States where recording merely stopped. A value of 0 would make them free exits.

use std::borrow::Cow;

use mdp_core::{Branch, Mdp, Next, SortedBuilder};
use mdp_io::Dataset;

use crate::{
    Criterion, Error, Settings,
    report::{name_states, percent},
};

/// The share of the samples, or else of the weight, that reaches a dead end.
pub(crate) fn share_of_samples(dataset: &Dataset) -> Option<f64> {
    let counts = dataset.counts.as_ref().map(|counts| counts.iter().map(|&count| f64::from(count)).collect::<Vec<_>>());
    let amounts = counts.as_ref().or(dataset.weights.as_ref())?;
    let reaches = dataset.mdp.map_branches(|branch| dataset.reaches_dead_end(branch.next));
    let reaching = amounts.iter().zip(reaches).filter(|branch| branch.1).fold(0.0, |sum, branch| sum + branch.0);
    Some(reaching / amounts.iter().sum::<f64>())
}

/// Refuses if a pair that `is_used`, given its state and number, leads to a dead end whose worth is not given.
pub(crate) fn check(
    dataset: &Dataset,
    settings: &Settings,
    criterion: Criterion,
    is_used: impl Fn((usize, usize)) -> bool,
) -> Result<(), Error> {
    if dataset.dead_ends.is_empty() || settings.dead_ends.is_some() || !criterion.looks_ahead() {
        return Ok(());
    }
    let used = dataset.mdp.all_pairs().filter(|&pair| is_used(pair));
    let successors = used.flat_map(|(_, pair)| dataset.mdp.moves().row(pair).iter().map(|entry| entry.0));
    refuse_any(dataset, successors.filter(|&state| dataset.is_dead_end(state)).collect())
}

pub(crate) fn refuse_any(dataset: &Dataset, mut dead_ends: Vec<usize>) -> Result<(), Error> {
    dead_ends.sort_unstable();
    dead_ends.dedup();
    if dead_ends.is_empty() {
        return Ok(());
    }
    let share = share_of_samples(dataset)
        .map_or(String::new(), |share| format!(" ({} of the samples reach one)", percent(share)));
    Err(Error::Undefined(format!(
        "the result depends on dead ends, states where recording stopped and whose value is unknown: {}{share}; \
         say what they are worth with --dead-ends VALUE",
        name_states(dataset, dead_ends)
    )))
}

/// `mdp`, which is the dataset's model or its outcomes, with one action in each dead end that earns what it is worth.
pub(crate) fn valued<'a>(
    mdp: &'a Mdp,
    dead_ends: &[u32],
    worth: Option<f64>,
    criterion: Criterion,
) -> Result<Cow<'a, Mdp>, Error> {
    let Some(reward) = worth else { return Ok(Cow::Borrowed(mdp)) };
    if !reward.is_finite() {
        return Err(Error::Usage("--dead-ends must be a finite number".to_owned()));
    } else if dead_ends.is_empty() {
        return Ok(Cow::Borrowed(mdp));
    }
    let mut builder = SortedBuilder::new(mdp.state_count(), mdp.action_count())?;
    let mut branches = Vec::new();
    for state in 0..mdp.state_count() {
        if dead_ends.binary_search(&(state as u32)).is_ok() {
            let next = if criterion == Criterion::Average { Next::State(state as u32) } else { Next::Terminated(None) };
            builder.push(state, 0, &[Branch { next, probability: 1.0, reward }])?;
        }
        for pair in mdp.pairs(state) {
            branches.clear();
            branches.extend(mdp.branches(pair));
            builder.push(state, mdp.actions()[pair] as usize, &branches)?;
        }
    }
    Ok(Cow::Owned(builder.finish()))
}
