//! Finite horizons, by backward induction.

use mdp_analytic::{Bounded, SolveError, kernel};
use mdp_core::{Discount, Mdp, ModelError, Policy, Progress, relative_error};

use crate::{ControlOptions, bellman::BackupError, greedy::Greedy, reward_scale::RewardScale};

/// The most values, steps times states, that a plan may hold. With their policies they take 1.2 GB, or 3 GB if robust.
pub const MAX_HORIZON_VALUES: usize = 100_000_000;

/// What to do at each step, and what the remaining steps are then worth.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Plan {
    /// The policy of each step, from 0.
    pub policies: Vec<Policy>,
    /// The values at each step, from 0.
    pub values: Vec<Bounded>,
}

/// Works back from the end. `backup` fills in a step's values from the next one's, and `error` bounds its rounding,
/// given bounds on the rewards and the values.
pub(crate) fn induct(
    mdp: &Mdp,
    (steps, discount): (usize, Discount),
    options: &ControlOptions,
    reward_scale: &RewardScale,
    error: impl Fn(f64, f64) -> f64 + Send,
    mut backup: impl FnMut(usize, &[f64], &mut [f64]) -> Result<Option<Policy>, SolveError> + Send,
) -> Result<Plan, SolveError> {
    // A step of a small model costs as much memory as 16 states.
    if steps.saturating_mul(mdp.state_count().max(16)) > MAX_HORIZON_VALUES {
        return Err(SolveError::TooManySteps { steps, limit: MAX_HORIZON_VALUES / mdp.state_count().max(16) });
    }
    SolveError::check_allocation(steps * mdp.state_count() * (size_of::<f64>() + size_of::<u32>()))?;
    let options = options.started(mdp)?;
    let end = Bounded { values: vec![0.0; mdp.state_count()], error_bound: 0.0 };
    kernel::in_pool(mdp.branch_count(), move || {
        let mut plan = Plan::default();
        let mut scale = 0.0_f64;
        let mut max_next_value = 0.0_f64;
        for step in (0..steps).rev() {
            options.monitor.report(Progress::Parts(steps - 1 - step, steps))?;
            let (next, mut values) = (plan.values.last().unwrap_or(&end), vec![0.0; mdp.state_count()]);
            plan.policies.extend(backup(step, &next.values, &mut values)?);
            let max_value = kernel::largest(&values);
            if !max_value.is_finite() {
                return Err(SolveError::Overflow);
            }
            let max_reward = reward_scale.bound_magnitude(max_next_value.max(max_value));
            let rounding = error(max_reward, max_next_value);
            let error_bound = (discount.get() * next.error_bound + rounding) * (1.0 + relative_error(4));
            scale = scale.max(max_value).max(max_reward);
            max_next_value = max_value;
            plan.values.push(Bounded { values, error_bound });
        }
        options
            .tolerance
            .accept_floor(plan.values.iter().fold(0.0, |bound, step| step.error_bound.max(bound)), scale)?;
        plan.policies.reverse();
        plan.values.reverse();
        Ok(plan)
    })
}

/// Maximises the discounted reward of `steps` steps.
///
/// # Errors
/// If the plan is too large, the values overflow, or rounding alone exceeds the tolerance.
/// ```
/// # use {mdp_control::{ControlOptions, solve_horizon}, mdp_core::{Discount, MdpBuilder}};
/// // Investing pays only if there is a step left in which to collect.
/// let mdp = MdpBuilder::new().add_row(0, 0, 0, 1.0, 1.0).add_row(0, 1, 1, 1.0, 0.0).add_row(1, 0, 1, 1.0, 3.0).build()?;
/// let plan = solve_horizon(&mdp, 2, Discount::ONE, &ControlOptions::default())?;
/// assert_eq!((plan.policies[0].action(0), plan.policies[1].action(0)), (Some(1), Some(0)));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn solve_horizon(
    mdp: &Mdp,
    steps: usize,
    discount: Discount,
    options: &ControlOptions,
) -> Result<Plan, SolveError> {
    let mut greedy = Greedy::new(mdp, discount);
    let error = greedy.error;
    induct(
        mdp,
        (steps, discount),
        options,
        &RewardScale::new(mdp),
        |max_reward, max_value| error.bound(max_reward, max_value),
        |_, next, values| {
            greedy.backup(next, values);
            Ok(Some(Policy::of_pairs(mdp, &greedy.pairs)))
        },
    )
}

/// The probability of each pair at each step, from one policy for all steps or one for each.
pub(crate) struct Schedule<'a> {
    mdp: &'a Mdp,
    policies: &'a [Policy],
    probabilities: Vec<f64>,
}

impl<'a> Schedule<'a> {
    pub(crate) fn new(mdp: &'a Mdp, policies: &'a [Policy], steps: usize) -> Result<Self, SolveError> {
        if policies.len() != 1 {
            ModelError::check_length("the list of policies", steps, policies.len())?;
        }
        Ok(Self { mdp, policies, probabilities: Vec::new() })
    }

    pub(crate) fn at(&mut self, step: usize) -> Result<&[f64], SolveError> {
        if self.policies.len() > 1 || self.probabilities.is_empty() {
            self.probabilities = self.policies[step.min(self.policies.len() - 1)].pair_probabilities(self.mdp)?;
        }
        Ok(&self.probabilities)
    }
}

/// The values at each of `steps` steps, under one policy for all of them or one for each.
///
/// # Errors
/// As [`solve_horizon`], and if a policy does not fit.
pub fn evaluate_horizon(
    mdp: &Mdp,
    policies: &[Policy],
    steps: usize,
    discount: Discount,
    options: &ControlOptions,
) -> Result<Vec<Bounded>, SolveError> {
    let (mut schedule, backup_error) = (Schedule::new(mdp, policies, steps)?, BackupError::new(mdp));
    let of_mixing = relative_error(4 * (0..mdp.state_count()).map(|state| mdp.pairs(state).len()).max().unwrap_or(0));
    let reward_scale = RewardScale::new(mdp).restrict_to(policies)?;
    let error =
        |max_reward, max_value| backup_error.bound(max_reward, max_value) + of_mixing * (max_reward + max_value);
    let backup = |step, next: &[f64], values: &mut [f64]| {
        let probabilities = schedule.at(step)?;
        kernel::for_blocks([values], mdp.branch_count(), |offset, [values]| {
            for (state, value) in (offset..).zip(values) {
                let action_value = |pair: usize| mdp.rewards()[pair] + discount.get() * mdp.moves().row(pair).dot(next);
                *value = mdp
                    .pairs(state)
                    .filter(|&pair| probabilities[pair] > 0.0)
                    .fold(0.0, |sum, pair| sum + probabilities[pair] * action_value(pair));
            }
        });
        Ok(None)
    };
    induct(mdp, (steps, discount), options, &reward_scale, error, backup).map(|plan| plan.values)
}
