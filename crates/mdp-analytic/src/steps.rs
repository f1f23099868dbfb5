//! Policy evaluation in its five textbook steps, and action values. [`Successor`] does the same while keeping its factors.

use mdp_core::{Discount, Mdp, ModelError, Policy, SparseRows, relative_error};

use crate::{Backend, Bounded, Chain, Options, SolveError, Successor, kernel};

/// P_π(s, s′) = Σₐ π(a|s) P(s, a, s′). A row lacks the chance of stopping.
///
/// # Errors
/// If the policy does not fit the model.
pub fn policy_transitions(mdp: &Mdp, policy: &Policy) -> Result<SparseRows, SolveError> {
    Ok(Chain::new(mdp, policy)?.transitions())
}

/// r_π(s) = Σₐ π(a|s) r(s, a).
///
/// # Errors
/// If the policy does not fit the model.
pub fn policy_rewards(mdp: &Mdp, policy: &Policy) -> Result<Vec<f64>, SolveError> {
    Ok(Chain::new(mdp, policy)?.rewards)
}

/// All of Φ = (I − γP_π)⁻¹, row-major.
///
/// # Errors
/// If P_π is no matrix of probabilities, or has more than [`MAX_DENSE_STATES`](crate::MAX_DENSE_STATES) rows.
/// ```
/// # use {mdp_analytic::*, mdp_core::{Discount, MdpBuilder, Policy}};
/// let mdp = MdpBuilder::new().add_row(0, 0, 0, 1.0, 3.0).build()?;
/// let policy = Policy::uniform(&mdp);
/// let successor = successor_representation(&policy_transitions(&mdp, &policy)?, Discount::new(0.5)?)?;
/// assert_eq!(successor.values, [2.0]);
/// assert_eq!(values_from_successor(&successor.values, successor.error_bound, &policy_rewards(&mdp, &policy)?)?.values, [6.0]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[cfg(feature = "dense")]
pub fn successor_representation(transitions: &SparseRows, discount: Discount) -> Result<Bounded, SolveError> {
    Successor::new(&Chain::from_transitions(transitions)?, discount, &crate::Dense, &Options::default()).matrix()
}

/// V = Φ r, from a row-major Φ and the bound on its error. Endless visits to a state that pays nothing add nothing.
///
/// # Errors
/// If the shapes disagree, a reward is not finite, a sum overflows, or a state visits both gains and losses without end; [`policy_values`] can settle that.
pub fn values_from_successor(successor: &[f64], error_bound: f64, rewards: &[f64]) -> Result<Bounded, SolveError> {
    let count = rewards.len();
    ModelError::check_length("Φ", count * count, successor.len())?;
    let inherited = rewards.iter().map(|reward| (error_bound * reward).abs()).sum::<f64>();
    let mut states = vec![(0.0, 0.0); count];
    kernel::for_blocks(
        [&mut states],
        count * count / 4,
        #[inline(always)]
        |offset, [states]| {
            for (state, sums) in (offset..).zip(states) {
                let visits = &successor[state * count..][..count];
                let term = |visits: f64, reward: f64| if reward == 0.0 { 0.0 } else { visits * reward };
                *sums =
                    (kernel::sum_by(visits, rewards, term), kernel::sum_by(visits, rewards, |v, r| term(v, r).abs()));
            }
        },
    );
    let has_infinite_visits = |state: usize| {
        let mut terms = successor[state * count..][..count].iter().zip(rewards);
        terms.any(|(visits, &reward)| visits.is_infinite() && reward != 0.0)
    };
    let overflows = |state: usize| !states[state].1.is_finite() && !has_infinite_visits(state);
    if !inherited.is_finite() || !kernel::largest(rewards).is_finite() || (0..count).any(overflows) {
        return Err(SolveError::Overflow);
    } else if let Some(state) = states.iter().position(|sums| sums.0.is_nan()) {
        return Err(SolveError::BothInfinities { state });
    }
    let magnitude = states.iter().map(|sums| sums.1).filter(|sum| sum.is_finite()).fold(0.0, f64::max);
    let error_bound = inherited + relative_error(count + 2) * (magnitude + inherited);
    Ok(Bounded { values: states.iter().map(|sums| sums.0).collect(), error_bound })
}

/// V_π, without forming Φ.
///
/// # Errors
/// If the policy does not fit the model, the tolerance cannot be proven, or a total reward has no limit.
pub fn policy_values(
    mdp: &Mdp,
    policy: &Policy,
    discount: Discount,
    backend: &dyn Backend,
    options: &Options,
) -> Result<Bounded, SolveError> {
    Successor::new(&Chain::new(mdp, policy)?, discount, backend, options).values()
}

/// Q(s, a) = r(s, a) + γ Σ P(s, a, s′) V(s′), for each of the model's pairs.
///
/// # Errors
/// If the length is wrong, a sum overflows, or a pair leads to both infinities.
/// ```
/// # use {mdp_analytic::{Bounded, action_values}, mdp_core::{Discount, MdpBuilder}};
/// let mdp = MdpBuilder::new().add_row(0, 0, 0, 1.0, 0.0).add_row(0, 1, 0, 1.0, 4.0).build()?;
/// let values = Bounded { values: vec![2.0], error_bound: 0.0 };
/// assert_eq!(action_values(&mdp, &values, Discount::new(0.5)?)?.values, [1.0, 5.0]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn action_values(mdp: &Mdp, values: &Bounded, discount: Discount) -> Result<Bounded, SolveError> {
    ModelError::check_length("the value vector", mdp.state_count(), values.values.len())?;
    let mut backups = vec![0.0; mdp.pair_count()];
    kernel::for_blocks([&mut backups], mdp.branch_count(), |offset, [backups]| {
        for (pair, backup) in (offset..).zip(backups) {
            *backup = mdp.rewards()[pair] + discount.get() * mdp.moves().row(pair).dot(&values.values);
        }
    });
    for (state, pair) in mdp.all_pairs().filter(|&(_, pair)| !backups[pair].is_finite()) {
        if backups[pair].is_nan() {
            return Err(SolveError::BothInfinities { state });
        } else if mdp.moves().row(pair).iter().all(|(next, _)| values.values[next].is_finite()) {
            return Err(SolveError::Overflow);
        }
    }
    let magnitude = kernel::largest(mdp.reward_magnitudes()) + values.largest() + values.error_bound;
    let error_bound =
        discount.get() * values.error_bound + relative_error(2 * mdp.roundings() + mdp.most_branches() + 4) * magnitude;
    Ok(Bounded { values: backups, error_bound })
}
