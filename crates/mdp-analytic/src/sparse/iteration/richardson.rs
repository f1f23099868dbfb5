//! Plain steps: preconditioned Richardson iteration.

use mdp_core::{Cancelled, Progress};

use super::{Iteration, Sizes, add_step};
use crate::{
    Side,
    sparse::{
        laggards, narrow,
        preconditioner::{Preconditioner, step_of},
    },
};

/// Richardson iteration goes on while each step leaves at most this share of the residual; a third of it with factors.
const FAST_RATE: f64 = 0.6;
/// At this rate, plain steps gain a digit for less than factors cost.
const STEADY_RATE: f64 = 0.88;
/// The residual may lag this far behind that rate, as it does while value is first carried along.
const STEADY_SLACK: f64 = 2.5;
/// They have then gained all the digits that there are.
const MOST_STEADY_STEPS: usize = 300;
/// A step may be this much slower than the one before.
const RATE_DOUBT: f64 = 1.5;

/// How long Richardson iteration goes on.
#[derive(Clone, Copy)]
pub(in crate::sparse) enum Steps {
    AtMost(usize),
    WhileFast,
    /// While the residual keeps to [`STEADY_RATE`] on average.
    WhileSteady,
}

impl Iteration<'_> {
    /// Makes a step for the laggards alone, if they are few.
    fn step_laggards(&mut self) -> bool {
        let step = laggards::step(self.system, &self.residual, self.sizes.residual, self.request.absolute);
        step.map(|step| self.step = step).is_some()
    }

    /// Returns whether it finished; if not, it had become slow or used up its steps.
    pub(in crate::sparse) fn richardson(
        &mut self,
        preconditioner: &Preconditioner,
        steps: Steps,
    ) -> Result<bool, Cancelled> {
        self.is_plain = true;
        // The first step may trade a smooth residual for a rough or a local one, so one slow step is allowed.
        let (most_steps, fast_rate) = match (steps, preconditioner) {
            (Steps::AtMost(count), _) => (count, f64::INFINITY),
            (Steps::WhileFast, Preconditioner::Ilu(_)) => (usize::MAX, FAST_RATE / 3.0),
            (Steps::WhileFast, _) => (usize::MAX, FAST_RATE),
            (Steps::WhileSteady, _) => (MOST_STEADY_STEPS, f64::INFINITY),
        };
        let (mut rates, mut strikes, least_gain) = ([f64::INFINITY; 2], 0, narrow::least_plain_gain(self.system));
        let mut allowed =
            if matches!(steps, Steps::WhileSteady) { STEADY_SLACK * self.sizes.residual } else { f64::INFINITY };
        let mut may_have_laggards = self.request.side == Side::Direct && matches!(steps, Steps::AtMost(_));
        for _ in 0..most_steps {
            if strikes >= 2 || self.sizes.residual > allowed || self.is_done_at(1.0) {
                break;
            }
            self.request.monitor.report(Progress::Working)?;
            let is_local = may_have_laggards && (FAST_RATE..f64::INFINITY).contains(&rates[1]) && self.step_laggards();
            may_have_laggards &= !is_local;
            let shift = if is_local { None } else { self.precondition_residual(preconditioner) };
            self.narrow_if_it_pays(least_gain, shift.map_or(0.0, f64::abs));
            let ((step, shift), before) = (step_of(shift, &self.residual, &self.step), self.sizes.residual);
            if !is_local && self.is_done_at(RATE_DOUBT * rates[0].max(rates[1])) {
                // The caller checks the result anyway, so the last step needs no product.
                add_step(&mut self.x, 1.0, step, shift);
                return Ok(true);
            }
            self.sizes = self.system.multiply_and(
                &*self.product,
                (step, shift),
                [&mut self.image, &mut self.x],
                #[inline(always)]
                |offset, [image, x]| {
                    add_step(x, 1.0, &step[offset..], shift);
                    image
                        .iter_mut()
                        .zip(&self.residual[offset..])
                        .for_each(|(image, residual)| *image = residual - *image);
                    Sizes::of(x, image)
                },
                Sizes::join,
            );
            std::mem::swap(&mut self.residual, &mut self.image);
            if !(self.sizes.x + self.sizes.residual).is_finite() {
                self.restart_from(vec![0.0; self.x.len()]);
                return Ok(false);
            }
            rates = [rates[1], self.sizes.residual / before];
            (strikes, allowed) = (strikes + u8::from(rates[1] > fast_rate), allowed * STEADY_RATE);
        }
        Ok(self.is_done_at(1.0))
    }
}
