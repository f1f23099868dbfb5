use mdp_core::{Discount, Mdp, Policy, relative_error};

use crate::{Backend, Bounded, Chain, Options, SolveError, Successor, action_values, kernel};

/// How the return J = initial·V changes with each number of the model and the policy, the others held fixed.
///
/// Probabilities must still sum to 1 after a step, so only differences within one distribution matter.
#[derive(Clone, Debug, PartialEq)]
pub struct Gradients {
    /// J.
    pub expected_return: f64,
    /// By pair: ∂J/∂π(a|s) = d(s)·Q(s, a).
    pub policy: Bounded,
    /// By pair: ∂J/∂r(s, a) = d(s)·π(a|s).
    pub rewards: Bounded,
    /// By branch: ∂J/∂P(s, a, s′) = d(s)·π(a|s)·(r(s, a, s′) + γV(s′)).
    pub transitions: Bounded,
    /// V, from which the same follows for a successor that is not listed.
    pub values: Bounded,
    /// d.
    pub occupancy: Bounded,
}

/// The exact gradients of the return, by one solve for V and one transposed solve for the occupancy d.
///
/// # Errors
/// If the policy or the initial distribution does not fit, a value is infinite, or the tolerance cannot be proven.
/// ```
/// # use {mdp_analytic::{Auto, Options, gradients}, mdp_core::{Discount, MdpBuilder, Policy}};
/// let mdp = MdpBuilder::new().add_row(0, 0, 0, 1.0, 3.0).build()?;
/// let found = gradients(&mdp, &Policy::uniform(&mdp), Discount::new(0.5)?, &[1.0], &Auto, &Options::default())?;
/// assert_eq!(found.rewards.values, [2.0]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn gradients(
    mdp: &Mdp,
    policy: &Policy,
    discount: Discount,
    initial: &[f64],
    backend: &dyn Backend,
    options: &Options,
) -> Result<Gradients, SolveError> {
    let probabilities = policy.pair_probabilities(mdp)?;
    let chain = Chain::mixing(mdp, probabilities.clone());
    let mut successor = Successor::new(&chain, discount, backend, options);
    let (values, occupancy) = (successor.values()?, successor.occupancy(initial)?);
    if let Some(state) = values.values.iter().position(|value| value.is_infinite()) {
        return Err(SolveError::Endless { state });
    }
    let worth = action_values(mdp, &values, discount)?;
    // At discount 1 a loop is visited without end, but what it does not pay adds nothing.
    let times_visits = |factors: Vec<(usize, f64)>, error: f64| {
        let largest = factors.iter().fold(0.0_f64, |largest, factor| largest.max(factor.1.abs()));
        let products =
            factors.iter().map(|&(state, factor)| if factor == 0.0 { 0.0 } else { factor * occupancy.values[state] });
        let inherited = occupancy.error_bound * (largest + error) + occupancy.largest() * error;
        Bounded {
            values: products.collect(),
            error_bound: inherited
                + relative_error(4 * mdp.action_count() + 6) * (largest * occupancy.largest() + inherited),
        }
    };
    let (probabilities, ahead) = (&probabilities, &values.values);
    let branches = mdp.all_pairs().flat_map(|(state, pair)| {
        mdp.branches(pair).map(move |branch| {
            (state, probabilities[pair] * (branch.reward + discount.get() * branch.next.value(ahead)))
        })
    });
    Ok(Gradients {
        expected_return: values.expected_return(initial)?.0,
        policy: times_visits(
            mdp.all_pairs().map(|(state, pair)| (state, worth.values[pair])).collect(),
            worth.error_bound,
        ),
        rewards: times_visits(mdp.all_pairs().map(|(state, pair)| (state, probabilities[pair])).collect(), 0.0),
        transitions: times_visits(branches.collect(), values.error_bound + f64::EPSILON * kernel::largest(ahead)),
        values,
        occupancy,
    })
}
