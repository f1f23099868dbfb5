//! The certificate of a discounted solve (MacQueen, 1966).
//!
//! If every entry of Tv − v lies between lo and hi, then the optimal values, and those of the greedy policy, lie between
//! v + lo/(1 − γ) and v + hi/(1 − γ). Where the process can stop, 0 must be counted among the entries.

use mdp_analytic::{Bounded, SolveError, Solver, Tolerance, kernel};
use mdp_core::{Mdp, relative_error};

use crate::{bellman::Extent, step_costs::StepCosts};

pub(crate) fn can_stop(mdp: &Mdp) -> bool {
    mdp.has_endings() || (0..mdp.state_count()).any(|state| mdp.is_terminal(state))
}

#[derive(Clone, Copy)]
pub(crate) struct Span {
    /// The constant to add to v.
    pub(crate) shift: f64,
    /// How far the entries of Tv − v lie from the constant that the shift removes.
    pub(crate) width: f64,
    /// Bounds the error of v + shift.
    pub(crate) bound: f64,
    pub(crate) goal: f64,
    /// The largest of v + shift.
    pub(crate) scale: f64,
    /// The width at which the search is over.
    pub(crate) wanted_width: f64,
    /// Whether only rounding is left.
    pub(crate) is_at_floor: bool,
}

impl Span {
    /// Turns `backups`, which is Tv, into Tv − v and judges it. `error` bounds a backup's rounding, given a bound on |v|.
    pub(crate) fn new(
        values: &[f64],
        backups: &mut [f64],
        (discount, can_stop): (f64, bool),
        error: impl Fn(f64) -> f64,
        tolerance: Tolerance,
    ) -> Result<Self, SolveError> {
        let (Extent { low, high }, Extent { low: least, high: greatest }) = extents(values, backups);
        let steps = (1.0 + relative_error(8)) / (1.0 - discount);
        let rounding = error(greatest.max(-least).max(high).max(-low)) + f64::EPSILON * high.max(-low);
        let around = |center: f64| {
            let (shift, width) = (center / (1.0 - discount), (high - center).max(center - low));
            let scale = (greatest + shift).max(-(least + shift));
            let floor = rounding * steps + relative_error(4) * (scale + shift.abs());
            let (bound, goal) = (width * steps + floor, tolerance.goal(scale));
            let wanted_width = ((goal - floor) / steps).max(rounding / 4.0);
            Self { shift, width, bound, goal, scale, wanted_width, is_at_floor: width <= rounding / 2.0 }
        };
        // Values that are good as they stand keep their digits.
        let span = Some(around(0.0))
            .filter(|plain| can_stop || plain.is_done())
            .unwrap_or_else(|| around(low / 2.0 + high / 2.0));
        if span.bound.is_finite() { Ok(span) } else { Err(SolveError::Overflow) }
    }

    /// The same at discount 1, on the conditions of [`step_costs`](crate::step_costs). While the residual exceeds the
    /// least cost, the bound is only a measure of progress, and the goal is 0.
    pub(crate) fn of_costs(
        values: &[f64],
        backups: &mut [f64],
        &StepCosts { least, toll, .. }: &StepCosts,
        error: impl Fn(f64) -> f64,
        tolerance: Tolerance,
    ) -> Result<Self, SolveError> {
        let (residual, values) = extents(values, backups);
        let (width, scale) = (residual.largest(), values.largest());
        let rounding = error(scale) + f64::EPSILON * width;
        // The cost itself is rounded, by no more than a backup is.
        let (share, reach) =
            ((width + rounding) / (least - rounding) * (1.0 + relative_error(8)), toll - values.low.min(0.0));
        let (goal, bound) = if (0.0..0.5).contains(&share) {
            (tolerance.goal(scale), reach * share / (1.0 - share) * (1.0 + relative_error(8)))
        } else {
            (0.0, reach.max(least) * share.max(1.0))
        };
        let wanted_width = (0.9 * least * (tolerance.goal(scale) / reach).min(0.25) - rounding).max(rounding / 4.0);
        let span = Self { shift: 0.0, width, bound, goal, scale, wanted_width, is_at_floor: width <= rounding / 2.0 };
        if width.is_finite() && bound.is_finite() { Ok(span) } else { Err(SolveError::Overflow) }
    }

    pub(crate) fn is_done(&self) -> bool {
        self.bound <= self.goal
    }

    /// The values that the bound is about.
    pub(crate) fn shifted(&self, mut values: Vec<f64>) -> Bounded {
        values.iter_mut().for_each(|value| *value += self.shift);
        Bounded { values, error_bound: self.bound }
    }

    /// The same, and exactly 0 for states that plainly earn nothing.
    pub(crate) fn finish(&self, mdp: &Mdp, values: Vec<f64>) -> Bounded {
        let mut found = self.shifted(values);
        for (state, value) in found.values.iter_mut().enumerate().filter(|entry| entry.1.abs() <= self.bound) {
            if mdp.is_idle(state) {
                *value = 0.0;
            }
        }
        found
    }
}

/// Turns `backups` into Tv − v, and returns its extent and that of v.
fn extents(values: &[f64], backups: &mut [f64]) -> (Extent, Extent) {
    kernel::fold_blocks(
        [backups],
        values.len(),
        #[inline(always)]
        |offset, [backups]| {
            let values = &values[offset..][..backups.len()];
            kernel::add_scaled(backups, -1.0, values);
            (Extent::of(backups), Extent::of(values))
        },
        |left, right| (left.0.join(right.0), left.1.join(right.1)),
    )
}

/// Notices when a search has stopped getting anywhere. Policy iteration need not lower the bound at each step, but then
/// it raises the values.
pub(crate) struct Headway {
    pub(crate) best_bound: f64,
    best_sum: f64,
    /// The steps since the bound last fell.
    flat: usize,
    /// The steps since either improved.
    idle: usize,
}

impl Headway {
    pub(crate) fn new() -> Self {
        Self { best_bound: f64::INFINITY, best_sum: f64::NEG_INFINITY, flat: 0, idle: 0 }
    }

    /// The share of the residual that the next linear solve may leave: a tenth, and less while the bound does not fall.
    pub(crate) fn forcing(&self) -> f64 {
        0.1_f64.powi(1 + self.flat as i32 / 4)
    }

    /// Whether nothing has been gained for `patience` steps, and the solver has no stronger method to try.
    pub(crate) fn is_stuck(&mut self, patience: usize, solver: &mut dyn Solver) -> bool {
        if self.idle > patience && solver.strengthen() {
            self.idle = 0;
        }
        self.idle > patience
    }

    /// `direction` is 1 if better policies raise the values, and −1 if they lower them.
    pub(crate) fn record(&mut self, span: &Span, direction: f64, values: &[f64]) {
        if span.bound < self.best_bound {
            *self = Self { best_bound: span.bound, ..Self::new() };
            return;
        }
        let sum = direction * kernel::sum(values);
        self.flat += 1;
        self.idle = if sum > self.best_sum { 0 } else { self.idle + 1 };
        self.best_sum = self.best_sum.max(sum);
    }
}
