//! The search for a robust fixed point.
//!
//! Solving the linear system of both sides' present choices is a Newton step. It is fast but may cycle, so it is used
//! only while the bound keeps falling. After that, nature's reply to each policy is worked out to a residual that
//! shrinks geometrically, which is partial policy iteration and provably converges.

use mdp_analytic::{Request, Side, SolveError, Solver, graph, kernel};
use mdp_core::Policy;

use super::operator::{Choices, Operator};
use crate::{
    ControlOptions, Solution, discounted,
    options::stopped_at,
    reward_scale::{RewardScale, find_policy_magnitude},
    span::{Headway, Span, can_stop},
};

/// The Newton steps that may fail to lower the bound by a tenth.
const SETBACKS: usize = 6;
const PATIENCE: usize = 30;

struct Search<'a> {
    operator: &'a Operator<'a>,
    options: &'a ControlOptions<'a>,
    reward_scale: RewardScale<'a>,
    can_stop: bool,
    solver: Box<dyn Solver>,
    values: Vec<f64>,
    residual: Vec<f64>,
    improvements: usize,
}

pub(super) fn run(
    operator: &Operator,
    policy: Option<&Policy>,
    options: &ControlOptions,
) -> Result<Solution, SolveError> {
    let mdp = operator.robust.mdp;
    let reward_scale = operator.create_reward_scale(policy.map(std::slice::from_ref))?;
    let probabilities = policy.map(|policy| policy.pair_shares(mdp)).transpose()?;
    let mut values = options.start_values(mdp);
    if options.start.is_none() && policy.is_none() && graph::is_deep(mdp.state_count(), |state| mdp.successors(state)) {
        // Good actions spread slowly here, and the nominal search spreads them for less.
        values = discounted::solve(mdp, operator.discount, &options.rough(1e-2))
            .map_err(stopped_at(f64::INFINITY))?
            .values
            .values;
    }
    let (solver, residual) = (options.backend.solver(), vec![0.0; values.len()]);
    let mut search =
        Search { operator, options, reward_scale, can_stop: can_stop(mdp), solver, values, residual, improvements: 0 };
    let (span, choices) = search.converge(probabilities.as_deref(), 0.0)?;
    let policy = Policy::proportional(mdp, |pair| choices.taken[pair]);
    if span.is_at_floor {
        options.tolerance.accept_floor(span.bound, span.scale.max(find_policy_magnitude(mdp, &policy)))?;
    } else if !span.is_done() {
        return Err(SolveError::Unproven { reached: span.bound, wanted: span.goal });
    }
    let (improvements, linear_method) = (search.improvements, Some(search.solver.method()));
    let values =
        if operator.robust.allows_unseen { span.shifted(search.values) } else { span.finish(mdp, search.values) };
    Ok(Solution { policy, values, improvements, linear_method })
}

impl Search<'_> {
    /// Moves the values to the fixed point for `policy`, or to the optimal one; a residual of `enough` also ends it.
    fn converge(&mut self, policy: Option<&[f64]>, enough: f64) -> Result<(Span, Choices), SolveError> {
        let (mut headway, mut setbacks, mut reply_width) = (Headway::new(), 0, f64::INFINITY);
        let mut last_width = 0.0;
        let (discount, is_inner) = (self.operator.discount, enough > 0.0);
        loop {
            let choices = self.operator.backup(&self.values, policy, &mut self.residual);
            self.improvements += usize::from(!is_inner);
            let tolerance = self.options.tolerance.scaled(if is_inner { 0.25 } else { 1.0 });
            let span = Span::new(
                &self.values,
                &mut self.residual,
                (discount.get(), self.can_stop),
                |max_value| self.operator.bound_error(self.reward_scale.bound_magnitude(max_value), max_value),
                tolerance,
            )?;
            setbacks += usize::from(span.bound > 0.9 * headway.best_bound);
            // Against a fixed policy it is nature that improves, and the values fall.
            let is_falling = policy.is_some() && !self.operator.robust.is_optimistic;
            headway.record(&span, if is_falling { -1.0 } else { 1.0 }, &self.values);
            if span.is_done()
                || span.is_at_floor
                || span.width <= enough
                || headway.is_stuck(PATIENCE, &mut *self.solver)
            {
                return Ok((span, choices));
            } else if !is_inner {
                self.options.report(headway.best_bound)?;
            }

            self.solver.forget();
            // A pass costs dozens of products, so the forcing keeps up with Newton's method (Eisenstat and Walker, 1996).
            let fall = (span.width / std::mem::replace(&mut last_width, span.width)).min(1.0);
            let absolute = (0.3 * headway.forcing().min(fall * fall / 3.0) * span.width).max(span.wanted_width / 2.0);
            let request = Request {
                side: Side::Direct,
                rhs: &self.residual,
                absolute,
                relative: 0.0,
                monitor: &self.options.monitor,
            };
            let step = self
                .solver
                .solve_unscaled(&choices.system(discount), request)
                .map_err(stopped_at(headway.best_bound))?;
            kernel::add_scaled(&mut self.values, 1.0, &step);
            if policy.is_none() && setbacks > SETBACKS {
                reply_width = (reply_width.min(span.width) / 4.0).max(f64::MIN_POSITIVE);
                self.converge(Some(&choices.taken), reply_width).map_err(stopped_at(headway.best_bound))?;
            }
        }
    }
}
