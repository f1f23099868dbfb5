//! Labels from a log come in no useful order. Where value spreads slowly, a search is several times faster on a copy of
//! the model whose neighbours have neighbouring numbers.

use mdp_analytic::{SolveError, graph, kernel};
use mdp_core::{Mdp, Policy, Row};

use crate::{ControlOptions, Solution, sweeps::has_short_rows};

/// Runs `search` on the model or on a renumbered copy of it.
pub(crate) fn in_good_order(
    mdp: &Mdp,
    options: &ControlOptions,
    search: impl Fn(&Mdp, &ControlOptions) -> Result<Solution, SolveError>,
) -> Result<Solution, SolveError> {
    let (count, successors) = (mdp.state_count(), |state| mdp.successors(state));
    if count < 4_000
        || !has_short_rows(mdp)
        || graph::is_banded(count, successors)
        || !graph::is_deep(count, successors)
    {
        return search(mdp, options);
    }
    let order = graph::banded_order(count, successors);
    let places = graph::places(&order);
    let start = options.start.map(|start| kernel::picked(start, &order));
    let found =
        search(&mdp.renumbered(&order, &places), &ControlOptions { start: start.as_deref(), ..options.clone() });
    let mut found = found.map_err(|error| error.map_state(|place| order[place] as usize))?;
    let choices = || places.iter().map(|&place| found.policy.choices(place as usize));
    found.policy = if (0..count).all(|place| found.policy.choices(place).columns.len() <= 1) {
        Policy::deterministic(choices().map(|own| own.columns.first().map(|&action| action as usize)))
    } else {
        Policy::stochastic(choices().map(Row::iter))?
    };
    found.values.values = kernel::picked(&found.values.values, &places);
    Ok(found)
}
