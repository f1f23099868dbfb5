//! Models whose probabilities nature may change within a budget.

mod operator;
mod response;
mod search;

use mdp_analytic::{Bounded, SolveError, kernel};
use mdp_core::{Discount, Mdp, ModelError, Outcomes, Policy};

use crate::{
    ControlOptions, Plan, Solution,
    horizon::{Schedule, induct},
    numbering::in_good_order,
};
use operator::Operator;

/// How far nature may move probabilities, in L1 distance. Moving a mass m from one successor to another costs 2m.
#[derive(Clone, Debug, PartialEq)]
pub enum Budget {
    /// The same everywhere.
    Uniform(f64),
    /// One for each pair, or for each state.
    Each(Vec<f64>),
}

/// What shares a budget.
#[derive(Clone, Debug, PartialEq)]
pub enum Ambiguity {
    /// Each pair has its own. With an infinite one, nature picks the worst successor or outcome.
    PerPair(Budget),
    /// A state's actions share one, so the best policy may be random.
    PerState(Budget),
}

/// A model and the set of models around it from which nature picks the worst, afresh at each step.
///
/// ```
/// use mdp_control::{Ambiguity, Budget, ControlOptions, RobustMdp};
/// use mdp_core::{Discount, MdpBuilder};
///
/// // An even bet on 10; nature moves a mass of 0.2 from winning to losing.
/// let mdp = MdpBuilder::new().add_row(0, 0, 1, 0.5, 10.0).add_row(0, 0, 2, 0.5, 0.0).build()?;
/// let robust = RobustMdp::new(&mdp, Ambiguity::PerPair(Budget::Uniform(0.4)));
/// let found = robust.solve(Discount::new(0.9)?, &ControlOptions::default())?.values;
/// assert!((found.values[0] - 3.0).abs() <= found.error_bound);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct RobustMdp<'a> {
    /// The nominal model.
    pub mdp: &'a Mdp,
    /// If given, `mdp` is their mean, and nature moves their equal weights instead of the successors' probabilities.
    pub outcomes: Option<&'a Outcomes>,
    /// The budgets.
    pub ambiguity: Ambiguity,
    /// The positive cost of changing each branch's probability by 1, or each outcome's weight; 1 by default.
    pub weights: Option<&'a [f64]>,
    /// Nature may also use a successor that is not listed: the worst state, reached with the worst reward in the model.
    pub allows_unseen: bool,
    /// Nature helps instead.
    pub is_optimistic: bool,
}

impl<'a> RobustMdp<'a> {
    /// A pessimistic set over the listed successors.
    pub fn new(mdp: &'a Mdp, ambiguity: Ambiguity) -> Self {
        Self { mdp, outcomes: None, ambiguity, weights: None, allows_unseen: false, is_optimistic: false }
    }

    /// The policy whose worst case is best, by partial policy iteration (Ho, Petrik and Wiesemann, 2021).
    ///
    /// # Errors
    /// At discount 1, if a budget or weight is wrong, or if the tolerance cannot be proven in time.
    pub fn solve(&self, discount: Discount, options: &ControlOptions) -> Result<Solution, SolveError> {
        // A renumbered copy keeps only each pair's expected reward, and lists by pair or branch would not fit it.
        let is_uniform =
            matches!(self.ambiguity, Ambiguity::PerPair(Budget::Uniform(_)) | Ambiguity::PerState(Budget::Uniform(_)));
        if !is_uniform || self.outcomes.is_some() || self.weights.is_some() || self.mdp.has_rewards_by_successor() {
            return self.search(None, discount, options);
        }
        in_good_order(self.mdp, &options.started(self.mdp)?, |mdp, options| {
            RobustMdp { mdp, ambiguity: self.ambiguity.clone(), ..*self }.search(None, discount, options)
        })
    }

    /// The worst case of a policy.
    ///
    /// # Errors
    /// As [`solve`](Self::solve), and if the policy does not fit.
    pub fn evaluate(
        &self,
        policy: &Policy,
        discount: Discount,
        options: &ControlOptions,
    ) -> Result<Bounded, SolveError> {
        Ok(self.search(Some(policy), discount, options)?.values)
    }

    fn search(
        &self,
        policy: Option<&Policy>,
        discount: Discount,
        options: &ControlOptions,
    ) -> Result<Solution, SolveError> {
        if discount == Discount::ONE {
            return Err(SolveError::Parameter {
                name: "a robust model's discount",
                rule: "below 1, unless there is a horizon",
            });
        }
        let (operator, options) = (Operator::new(self, discount)?, options.started(self.mdp)?);
        kernel::in_pool(self.mdp.branch_count(), || search::run(&operator, policy, &options))
    }

    /// The best plan for `steps` steps; or, given one policy for all steps or one for each, their worst case.
    ///
    /// # Errors
    /// If a budget or weight is wrong, a policy does not fit, or the plan is too large.
    pub fn plan(
        &self,
        policies: Option<&[Policy]>,
        steps: usize,
        discount: Discount,
        options: &ControlOptions,
    ) -> Result<Plan, SolveError> {
        let operator = Operator::new(self, discount)?;
        let mut schedule = policies.map(|policies| Schedule::new(self.mdp, policies, steps)).transpose()?;
        induct(
            self.mdp,
            (steps, discount),
            options,
            &operator.create_reward_scale(policies)?,
            |max_reward, max_value| operator.bound_error(max_reward, max_value),
            |step, next, values| {
                let policy = schedule.as_mut().map(|schedule| schedule.at(step)).transpose()?;
                let taken = operator.backup(next, policy, values).taken;
                Ok(Some(Policy::proportional(self.mdp, |pair| taken[pair])))
            },
        )
    }

    /// The model that nature picks, given the robust `values` of `policy`, or the optimal ones if there is none.
    ///
    /// # Errors
    /// If a budget or weight is wrong, or the policy or the values do not fit.
    pub fn chosen_model(&self, values: &[f64], policy: Option<&Policy>, discount: Discount) -> Result<Mdp, SolveError> {
        ModelError::check_length("the value vector", self.mdp.state_count(), values.len())?;
        let policy = policy.map(|policy| policy.pair_probabilities(self.mdp)).transpose()?;
        Operator::new(self, discount)?.chosen_model(values, policy.as_deref())
    }
}
