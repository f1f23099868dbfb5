//! Optimal policies. Every solver returns values within a proven bound and a policy that earns them, or an error.
//!
//! With the Bellman operator (Tv)(s) = maxₐ r(s,a) + γ Σ P(s,a,s′) v(s′), the optimal values are its fixed point. The
//! search for it may do anything; only a certificate ends it. Rewards are maximised, so negate costs first
//! ([`Mdp::negate_rewards`](mdp_core::Mdp::negate_rewards)).
//!
//! | criterion | function | certificate |
//! | --- | --- | --- |
//! | discounted | [`solve`] | the span of Tv − v |
//! | total reward | [`solve`] at discount 1 | the policy's own value below, and a verified U ≥ TU above |
//! | finite horizon | [`solve_horizon`] | rounding, step by step |
//! | average reward | [`solve_average`] | the policy's own gain below, and each end component's best above |
//! | robust | [`RobustMdp`] | the span of Tv − v, with nature inside T |
//!
//! ```
//! use mdp_control::{ControlOptions, solve};
//! use mdp_core::{Discount, MdpBuilder};
//!
//! // Waiting is free, but only leaving earns anything.
//! let mdp = MdpBuilder::new().add_row(0, 0, 0, 1.0, 0.0).add_row(0, 1, 1, 1.0, 5.0).build()?;
//! let best = solve(&mdp, Discount::ONE, &ControlOptions::default())?;
//! assert_eq!((best.policy.action(0), best.values.values[0]), (Some(1), 5.0));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod advantages;
mod average;
mod bellman;
mod discounted;
mod end_components;
mod fixed;
mod greedy;
mod horizon;
mod numbering;
mod options;
mod paths;
mod quotient;
mod reward_scale;
mod robust;
mod shortest_path;
mod span;
mod step_costs;
mod sweeps;
mod total;

pub use average::{AverageSolution, solve_average};
pub use fixed::with_fixed_policy;
pub use horizon::{MAX_HORIZON_VALUES, Plan, evaluate_horizon, solve_horizon};
pub use mdp_analytic::{Bounded, SolveError, Tolerance};
use mdp_core::{Discount, Mdp, Policy};
pub use options::{ControlOptions, Method};
pub use robust::{Ambiguity, Budget, RobustMdp};

/// An optimal policy and its values.
#[derive(Clone, Debug, PartialEq)]
pub struct Solution {
    /// Among equally good actions it takes the same one on every run.
    pub policy: Policy,
    /// Both the optimal values and the policy's own are within the bound of these.
    pub values: Bounded,
    /// The number of passes over the whole model that chose a policy.
    pub improvements: usize,
    /// The linear method that evaluated policies, if any did.
    pub linear_method: Option<&'static str>,
}

/// Maximises the discounted reward, or at discount 1 the total reward.
///
/// At discount 1 a loop that pays nothing is worth 0, and values that grow without end are ±∞.
///
/// # Errors
/// If the tolerance cannot be proven in time, or at discount 1 a total has no limit.
pub fn solve(mdp: &Mdp, discount: Discount, options: &ControlOptions) -> Result<Solution, SolveError> {
    let options = options.started(mdp)?;
    let search = |mdp: &Mdp, options: &ControlOptions| {
        if discount < Discount::ONE { discounted::solve(mdp, discount, options) } else { total::solve(mdp, options) }
    };
    mdp_analytic::kernel::in_pool(mdp.branch_count(), || numbering::in_good_order(mdp, &options, search))
}
