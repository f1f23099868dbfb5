//! Discounted control as inexact Newton steps: each greedy policy's linear system is solved only as far as pays.

use mdp_analytic::{Chain, Request, Side, SolveError, Successor, System, Tolerance, kernel};
use mdp_core::{Discount, Mdp, Policy};

use crate::{
    ControlOptions, Method, Solution,
    greedy::Greedy,
    options::stopped_at,
    reward_scale::{RewardScale, find_policy_magnitude},
    shortest_path::ShortestPath,
    span::{Headway, Span, can_stop},
    step_costs::{StepCosts, nearly_one},
    sweeps::Sweeper,
};

const JACOBI_STEPS: usize = 20;

/// A search that has gained nothing in this many steps needs a stronger linear solver.
const PATIENCE: usize = 12;

/// What a search maximises.
#[derive(Clone, Copy)]
pub(crate) enum Criterion<'a> {
    Discounted(Discount),
    Total(&'a StepCosts),
}

/// Where a search ended.
pub(crate) struct Search<'a> {
    pub(crate) values: Vec<f64>,
    pub(crate) improvements: usize,
    greedy: Greedy<'a>,
    span: Span,
    linear_method: Option<&'static str>,
}

impl Search<'_> {
    pub(crate) fn is_done(&self) -> bool {
        self.span.is_done()
    }

    /// The solution, and its policy as pairs.
    pub(crate) fn finish(self, mdp: &Mdp) -> (Solution, Vec<u32>) {
        let Self { values, improvements, greedy, span, linear_method } = self;
        let (policy, values) = (Policy::of_pairs(mdp, &greedy.pairs), span.finish(mdp, values));
        (Solution { policy, values, improvements, linear_method }, greedy.pairs)
    }
}

pub(crate) fn solve(mdp: &Mdp, discount: Discount, options: &ControlOptions) -> Result<Solution, SolveError> {
    let search = search(mdp, Criterion::Discounted(discount), options, usize::MAX)?;
    let (span, improvements) = (search.span, search.improvements);
    let (mut solution, pairs) = search.finish(mdp);
    if !span.is_done() {
        // Rounding times 1/(1 − γ) is too much; a certificate built on differences of values may do better.
        match ShortestPath::new(mdp, discount, None, options).solve(pairs) {
            Ok((finer, _)) if finer.values.error_bound < span.bound => {
                solution = Solution { improvements: improvements + finer.improvements, ..finer }
            }
            Err(error @ SolveError::Stopped { .. }) => return Err(stopped_at(span.bound)(error)),
            _ if !span.is_at_floor => return Err(SolveError::Unproven { reached: span.bound, wanted: span.goal }),
            _ => {}
        }
        options
            .tolerance
            .accept_floor(solution.values.error_bound, span.scale.max(find_policy_magnitude(mdp, &solution.policy)))?;
    }
    Ok(solution)
}

/// A search that starts from the values of a `stopping` policy, so that its own policies stop too. It is an attempt, so
/// it reports no bound, and gives `None` for any failure but being told to stop.
pub(crate) fn search_from_policy<'a>(
    mdp: &'a Mdp,
    stopping: &[u32],
    (criterion, tolerance): (Criterion, Tolerance),
    options: &ControlOptions,
    most_improvements: usize,
) -> Result<Option<Search<'a>>, SolveError> {
    let discount = if let Criterion::Discounted(discount) = criterion { discount } else { nearly_one() };
    let (chain, rough) = (Chain::choosing(mdp, stopping), options.inner(Tolerance::Relative(1e-2)));
    let first = Successor::new(&chain, discount, options.backend, &rough).values();
    let found = first.and_then(|first| {
        let options = ControlOptions { start: Some(&first.values), tolerance, ..options.rough(0.0) };
        search(mdp, criterion, &options, most_improvements)
    });
    match found {
        Err(SolveError::Stopped { .. }) => Err(SolveError::Stopped { reached: f64::INFINITY }),
        found => Ok(found.ok()),
    }
}

/// Goes on until the certificate holds, nothing more is gained, or the improvements are used up.
fn search<'a>(
    mdp: &'a Mdp,
    criterion: Criterion,
    options: &ControlOptions,
    most_improvements: usize,
) -> Result<Search<'a>, SolveError> {
    let discount = if let Criterion::Discounted(discount) = criterion { discount } else { Discount::ONE };
    let (count, factor) = (mdp.state_count(), discount.get());
    let (mut values, mut residual) = (options.start_values(mdp), vec![0.0; count]);
    let (mut solver, mut greedy) = (options.backend.solver(), Greedy::new(mdp, discount));
    greedy.is_solved = options.method != Method::ValueIteration;
    let can_stop = can_stop(mdp);
    let backup_error = greedy.error;
    let reward_scale = RewardScale::new(mdp);
    let bound_error = |max_value| backup_error.bound(reward_scale.bound_magnitude(max_value), max_value);
    let (mut headway, mut improvements) = (Headway::new(), 0);
    let mut sweeper = (options.method == Method::Adaptive).then(|| Sweeper::new(mdp, factor));

    let span = loop {
        if let Criterion::Total(costs) = criterion {
            costs.confine(&mut values);
        }
        let changed = greedy.backup(&values, &mut residual);
        improvements += 1;
        let span = match criterion {
            Criterion::Discounted(_) => {
                Span::new(&values, &mut residual, (factor, can_stop), bound_error, options.tolerance)?
            }
            Criterion::Total(costs) => Span::of_costs(&values, &mut residual, costs, bound_error, options.tolerance)?,
        };
        headway.record(&span, 1.0, &values);
        if span.is_done()
            || span.is_at_floor
            || improvements >= most_improvements
            || headway.is_stuck(PATIENCE, &mut *solver)
        {
            break span;
        }
        options.report(headway.best_bound)?;
        if options.method == Method::ValueIteration {
            kernel::add_scaled(&mut values, 1.0, &residual);
            continue;
        } else if changed > 0 {
            solver.forget();
        }
        let has_many_ties = greedy.has_many_ties();
        let mut sweep = |values: &mut [f64]| {
            sweeper.as_mut().is_some_and(|sweeper| sweeper.follow(improvements, changed, has_many_ties, values))
        };
        // The values of an arbitrary first policy tell little, and next to nothing where few states pay and none costs.
        let is_arbitrary = improvements == 1 && options.start.is_none() && has_many_ties;
        if is_arbitrary && residual.iter().all(|&gain| gain >= 0.0) && sweep(&mut values) {
            continue;
        }
        let system = greedy.system();
        let step = if options.method == Method::ModifiedPolicyIteration {
            jacobi_steps(system, &residual)
        } else {
            let is_exact = options.method == Method::PolicyIteration || changed == 0;
            let forcing = if is_arbitrary { 0.3 } else { headway.forcing() };
            let share = if is_exact { 0.0 } else { forcing.min(3.0 * changed as f64 / count as f64) };
            // Stopping just short of the end would cost one more backup.
            let is_near_end = share * span.width <= 8.0 * span.wanted_width;
            let absolute = if is_near_end { span.wanted_width / 2.0 } else { share * span.width };
            let request =
                Request { side: Side::Direct, rhs: &residual, absolute, relative: 0.0, monitor: &options.monitor };
            solver.solve_unscaled(system, request).map_err(stopped_at(headway.best_bound))?
        };
        kernel::for_blocks(
            [&mut values],
            count,
            #[inline(always)]
            |offset, [values]| kernel::add_scaled(values, 1.0, &step[offset..]),
        );
        sweep(&mut values);
    };

    let linear_method = matches!(options.method, Method::Adaptive | Method::PolicyIteration)
        .then(|| solver.method())
        .filter(|_| improvements > 1);
    Ok(Search { values, improvements, greedy, span, linear_method })
}

fn jacobi_steps(system: &System, residual: &[f64]) -> Vec<f64> {
    let (mut step, mut image) = (residual.to_vec(), vec![0.0; residual.len()]);
    for _ in 0..JACOBI_STEPS {
        system.multiply(Side::Direct, &step, &mut image);
        step.iter_mut().zip(residual).zip(&image).for_each(|((step, residual), image)| *step += residual - image);
    }
    step
}
