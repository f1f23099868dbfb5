//! Models with some choices taken away.

use mdp_analytic::SolveError;
use mdp_core::{Mdp, ModelError, Policy, SortedBuilder};

/// The model in which each state that `fixed` gives actions for has one action: that mixture, numbered as the first of
/// them. Solving it optimises the other states.
///
/// # Errors
/// If the policy takes an invalid action.
/// ```
/// # use {mdp_control::{ControlOptions, solve, with_fixed_policy}, mdp_core::{Discount, MdpBuilder, Policy}};
/// let mdp = MdpBuilder::new().add_row(0, 0, 1, 1.0, 1.0).add_row(0, 1, 1, 1.0, 9.0).build()?;
/// let bound = with_fixed_policy(&mdp, &Policy::deterministic([Some(0)]))?;
/// assert_eq!(solve(&bound, Discount::ONE, &ControlOptions::default())?.values.values[0], 1.0);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn with_fixed_policy(mdp: &Mdp, fixed: &Policy) -> Result<Mdp, SolveError> {
    let mut builder = SortedBuilder::new(mdp.state_count(), mdp.action_count())?;
    for state in 0..mdp.state_count().max(fixed.state_count()) {
        let part = |(action, probability)| {
            mdp.pair(state, action).map(|pair| (pair, probability)).ok_or(ModelError::InvalidAction { state, action })
        };
        let parts = fixed.choices(state).iter().map(part).collect::<Result<Vec<_>, _>>()?;
        let mut push = |parts: &[(usize, f64)]| {
            builder.push_derived((state, mdp.actions()[parts[0].0] as usize), mdp, parts, |next| next)
        };
        if !parts.is_empty() {
            push(&parts)?;
        } else if state < mdp.state_count() {
            mdp.pairs(state).try_for_each(|pair| push(&[(pair, 1.0)]))?;
        }
    }
    Ok(builder.finish())
}

/// The model with only the pairs that are kept, given their state and number.
pub(crate) fn submodel(mdp: &Mdp, is_kept: impl Fn(usize, usize) -> bool) -> Result<Mdp, SolveError> {
    let mut builder = SortedBuilder::new(mdp.state_count(), mdp.action_count())?;
    for (state, pair) in mdp.all_pairs().filter(|&(state, pair)| is_kept(state, pair)) {
        builder.push_derived((state, mdp.actions()[pair] as usize), mdp, &[(pair, 1.0)], |next| next)?;
    }
    Ok(builder.finish())
}
