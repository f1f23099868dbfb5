//! What a dataset must satisfy before a value means anything.

use mdp_core::Discount;
use mdp_io::Dataset;

use crate::{Criterion, Error, report::name_states};

/// Checks a dataset whose rewards are to be summed under `criterion`.
pub(crate) fn check_rewards(dataset: &Dataset, criterion: Criterion) -> Result<(), Error> {
    if !dataset.has_rewards {
        return Err(Error::Model("the input has no reward column".to_owned()));
    }
    check_episode_ends(dataset, criterion)
}

/// A total depends on whether the last row of a trajectory ends its episode, so that must not be assumed.
pub(crate) fn check_episode_ends(dataset: &Dataset, criterion: Criterion) -> Result<(), Error> {
    let last_states = dataset.episode_ends.unresolved_states.iter().map(|&state| state as usize);
    let mut sampled_states = last_states.filter(|&state| !dataset.mdp.is_terminal(state)).peekable();
    if criterion != Criterion::Discounted(Discount::ONE) || sampled_states.peek().is_none() {
        return Ok(());
    }
    Err(Error::Undefined(format!(
        "some episodes end in states that others leave ({}), and a total at discount 1 depends on why; pass --last-row \
         terminated if the episodes were over, or --last-row truncated if recording stopped",
        name_states(dataset, sampled_states)
    )))
}
