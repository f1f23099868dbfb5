//! Iterative refinement under a certificate.
//!
//! If x leaves the residual b − A·x = ρ, its error is A⁻¹ρ. A⁻¹ has no negative entry and its rows sum to the expected
//! number of steps, so the error is at most steps·max|ρ|; for the transposed system, steps·Σ|ρ|.
//!
//! The residual is updated by each correction and never recomputed from x. It therefore belongs to the exact sum of the
//! corrections, and rounding x itself adds one unit in the last place, which the steps do not multiply.

use std::borrow::Cow;

use mdp_core::{Discount, ModelError, Monitor, Progress, relative_error};

use crate::{
    Backend, Bounded, Chain, Request, Side, SolveError, Solver, System, Tolerance,
    kernel::{self, largest},
    moves::Moves,
    residual::Measured,
};

/// The states from which a rough update of the residual saves time that shows.
const LEAST_ROUGH: usize = 500;

/// A system, a solver for it, and what the certificate needs to know.
pub(crate) struct Certified<'a> {
    pub(crate) system: System<'a>,
    /// For a chain of jumps, the steps spent in each state before a jump.
    pub(crate) waits: Option<Vec<f64>>,
    pub(crate) solver: Box<dyn Solver>,
    /// Bounds the row sums of A⁻¹, once known.
    steps: Option<f64>,
    pub(crate) monitor: Monitor,
    /// See [`Chain::mixing`].
    chain_validity: Result<(), ModelError>,
}

/// What refinement came to.
struct Refined {
    x: Bounded,
    /// The largest of x.
    scale: f64,
    /// Whether rounding, and not the solver, kept the bound from being lower.
    is_final: bool,
}

impl<'a> Certified<'a> {
    /// For a discount below 1.
    pub(crate) fn discounted(chain: &Chain<'a>, discount: Discount, backend: &dyn Backend, monitor: &Monitor) -> Self {
        let steps = Some((1.0 + f64::EPSILON) / (1.0 - discount.get()));
        Self {
            system: System::new(chain, discount),
            waits: None,
            solver: backend.solver(),
            steps,
            monitor: monitor.clone(),
            chain_validity: chain.validity.clone(),
        }
    }

    /// For discount 1, with the chain made to stop at some state of each closed class.
    pub(crate) fn stopped(
        chain: &Chain,
        moves: &Moves,
        stops_at: impl Fn(usize) -> bool,
        backend: &dyn Backend,
        monitor: &Monitor,
    ) -> Self {
        let (system, waits) = System::of_jumps(chain, moves, stops_at);
        Self {
            system,
            waits: Some(waits),
            solver: backend.solver(),
            steps: None,
            monitor: monitor.clone(),
            chain_validity: chain.validity.clone(),
        }
    }

    /// Φ·`rhs` or Φᵀ·`rhs`, where each entry of `rhs` may be off by the same entry of `errors`.
    pub(crate) fn solve(
        &mut self,
        side: Side,
        mut rhs: Cow<[f64]>,
        mut errors: Vec<f64>,
        tolerance: Tolerance,
    ) -> Result<Bounded, SolveError> {
        tolerance.validate()?;
        self.chain_validity.clone()?;
        let mut longest_wait = 1.0;
        match (&self.waits, side) {
            (Some(waits), Side::Direct) => {
                for ((entry, error), wait) in rhs.to_mut().iter_mut().zip(&mut errors).zip(waits) {
                    *entry *= wait;
                    *error = *error * wait + relative_error(3) * entry.abs();
                }
            }
            (Some(waits), Side::Transposed) => longest_wait = largest(waits),
            (None, _) => {}
        }
        let (rhs, errors) = (Measured::new(rhs), Measured::new(errors));
        let rhs_scale = rhs.largest.max(errors.largest / f64::EPSILON);
        if rhs_scale == 0.0 {
            return Ok(Bounded { values: vec![0.0; self.system.size()], error_bound: 0.0 });
        }
        let Refined { mut x, mut scale, is_final } = kernel::in_pool(self.system.moves.work(), || {
            let steps = self.steps()?;
            self.refine(side, rhs, errors, steps, tolerance.scaled(0.999 / longest_wait), true)
        })?;
        if let (Some(waits), Side::Transposed) = (&self.waits, side) {
            x.values.iter_mut().zip(waits).for_each(|(value, wait)| *value *= wait);
            scale = largest(&x.values);
            x.error_bound = x.error_bound * longest_wait + relative_error(3) * scale;
        }
        if !scale.is_finite() {
            return Err(SolveError::Overflow);
        } else if is_final {
            tolerance.accept_floor(x.error_bound, scale.max(rhs_scale))?;
        } else if x.error_bound > tolerance.goal(scale) {
            return Err(SolveError::Unproven { reached: x.error_bound, wanted: tolerance.goal(scale) });
        }
        Ok(x)
    }

    /// Bounds the row sums of A⁻¹. If A·w = 1 − ρ with max|ρ| < 1, they are at most max(w) / (1 − max|ρ|).
    pub(crate) fn steps(&mut self) -> Result<f64, SolveError> {
        self.chain_validity.clone()?;
        if let Some(steps) = self.steps {
            return Ok(steps);
        }
        let [ones, zeros] = [1.0, 0.0].map(|entry| Measured::new(vec![entry; self.system.size()]));
        let rough = self.refine(Side::Direct, ones, zeros, 1.0, Tolerance::Absolute(0.25), false)?;
        if rough.x.error_bound > 0.9 {
            return Err(SolveError::IllConditioned);
        }
        let steps = (rough.scale + 1.0) / (1.0 - rough.x.error_bound) * (1.0 + relative_error(4));
        Ok(*self.steps.insert(steps))
    }

    /// Whether rough updates would take only a sliver of the tolerance, however large x turns out. Small systems keep the
    /// finer bound, which costs them nothing.
    fn has_room(&self, rhs: &Measured, errors: &Measured, steps: f64, tolerance: Tolerance) -> bool {
        let fits = |scale: f64| {
            64.0 * steps * (errors.largest + self.system.rough_error(rhs.largest, scale)) <= tolerance.goal(scale)
        };
        self.waits.is_none()
            && self.system.size() >= LEAST_ROUGH
            && fits(rhs.largest / 2.0)
            && fits(steps * rhs.largest)
    }

    /// Corrects x, from 0, until its bound meets the tolerance or stops falling. `errors` gathers what rounding may have
    /// added to each entry of `residual`.
    fn refine(
        &mut self,
        side: Side,
        mut residual: Measured,
        mut errors: Measured,
        steps: f64,
        tolerance: Tolerance,
        may_trace_errors: bool,
    ) -> Result<Refined, SolveError> {
        let count = self.system.size();
        let amplified = |Measured { entries, largest }: &Measured| match side {
            Side::Direct => steps * largest * (1.0 + relative_error(16)),
            Side::Transposed => {
                steps * kernel::sum_by(entries, entries, |x, _| x.abs()) * (1.0 + relative_error(count + 16))
            }
        };
        let (mut x, mut scale) = (Vec::new(), 0.0);
        // The part of the bound that more corrections cannot remove, apart from `errors`.
        let mut settled = 0.0;
        let is_rough = side == Side::Direct && self.has_room(&residual, &errors, steps, tolerance);
        let mut may_trace_errors = may_trace_errors && !is_rough;
        let mut stalls = 0;
        loop {
            let (goal, removable) = (tolerance.goal(scale), amplified(&residual));
            let mut floor = settled + amplified(&errors);
            if may_trace_errors && floor > 0.9 * goal && removable < floor && !x.is_empty() {
                // Rounding is largest in a few states, so tracing it through A⁻¹ bounds it far better than `steps`.
                may_trace_errors = false;
                let zeros = || Measured::new(vec![0.0; count]);
                let rounding = std::mem::replace(&mut errors, zeros());
                let traced = self.refine(side, rounding, zeros(), steps, Tolerance::Relative(0.1), false)?;
                settled += (traced.scale + traced.x.error_bound).min(floor - settled);
                floor = settled;
            }
            let error_bound = floor + removable;
            let is_final = removable <= floor / 16.0;
            if error_bound <= goal || is_final || stalls > 8 {
                x.resize(count, 0.0);
                return Ok(Refined { x: Bounded { values: x, error_bound }, scale, is_final });
            }
            self.monitor
                .report(Progress::Bound(error_bound))
                .map_err(|_| SolveError::Stopped { reached: error_bound })?;

            let before = residual.largest;
            let per_residual = removable / before;
            let absolute = (0.9 * (goal - floor)).max(floor / 32.0) / per_residual;
            let relative = if let Tolerance::Relative(share) = tolerance { 0.9 * share / per_residual } else { 0.0 };
            let request = Request { side, rhs: &residual.entries, absolute, relative, monitor: &self.monitor };
            let step = self.solver.solve_unscaled(&self.system, request)?;
            let (updated, largest_step) = if is_rough {
                self.system.update_residual_roughly([&residual, &errors], &step)
            } else {
                self.system.update_residual(side, [&residual.entries, &errors.entries], &step)
            };
            let after = updated[0].largest;
            if after < before {
                [residual, errors] = updated;
                if x.is_empty() {
                    (x, scale) = (step, largest_step);
                } else {
                    kernel::add_scaled(&mut x, 1.0, &step);
                    scale = largest(&x);
                    settled += f64::EPSILON * scale;
                }
            }
            let is_slow = after > before / 16.0 && after > absolute.max(relative * scale);
            if is_slow && !self.solver.strengthen() {
                stalls += if after < before / 2.0 {
                    0
                } else if after < before {
                    1
                } else {
                    9
                };
            }
        }
    }
}
