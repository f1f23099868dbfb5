//! Preconditioned BiCGStab (van der Vorst, 1992).

use mdp_core::{Cancelled, Progress};

use super::Iteration;
use crate::{
    kernel::{self, dot, fold_blocks},
    sparse::{
        narrow,
        preconditioner::{Preconditioner, step_of},
    },
};

impl Iteration<'_> {
    /// Returns whether it finished. If not, `patience` products had not gained a factor of 4, and it is left at a point no
    /// worse than where it began.
    pub(in crate::sparse) fn bicgstab(
        &mut self,
        preconditioner: &Preconditioner,
        patience: usize,
    ) -> Result<bool, Cancelled> {
        self.is_plain = false;
        if self.is_done_at(1.0) {
            return Ok(true);
        }
        let (side, count, first) = (self.request.side, self.x.len(), self.sizes);
        let [mut shadow, mut direction_image] = [(); 2].map(|()| vec![0.0; count]);
        let (mut direction, mut saved) = (self.residual.clone(), self.x.clone());
        let mut rho = fold_blocks(
            [&mut shadow],
            count,
            #[inline(always)]
            |offset, [shadow]| {
                let direction = &direction[offset..][..shadow.len()];
                // The usual shadow, the first residual, breaks down when rewards are sparse. Noise mends that.
                for (index, (entry, residual)) in shadow.iter_mut().zip(direction).enumerate() {
                    *entry = residual * first.residual.recip() + 0.01 * kernel::noise(offset + index);
                }
                dot(shadow, direction)
            },
            |left, right| left + right,
        );
        let (mut direction_sum, mut saved_residual, mut mark, mut idle) =
            (first.residual_sum, first.residual, first.residual, 0);
        let mut gains = 0;
        let mut has_stalled = |residual: f64| {
            (mark, idle, gains) =
                if residual < mark / 4.0 { (residual, 0, gains + 1) } else { (mark, idle + 1, gains) };
            // A solve that has come far is not given up for a brief pause.
            idle >= patience.max(gains) || !residual.is_finite()
        };
        loop {
            self.request.monitor.report(Progress::Working)?;
            self.narrow_if_it_pays(narrow::LEAST_GAIN, 0.0);
            let shift = preconditioner.apply(side, (&direction, direction_sum), &mut self.step);
            let overlap = self.system.multiply_and(
                &*self.product,
                step_of(shift, &direction, &self.step),
                [&mut direction_image],
                #[inline(always)]
                |offset, [image]| dot(image, &shadow[offset..offset + image.len()]),
                |left, right| left + right,
            );
            let alpha = rho / overlap;
            self.advance(alpha, shift, Some((&direction, &direction_image)), &[]);
            if self.is_done_at(1.0) {
                return Ok(true);
            } else if has_stalled(self.sizes.residual) {
                break;
            }
            let shift = self.precondition_residual(preconditioner);
            let omega = self.least_residual_length(shift);
            let next_rho = self.advance(omega, shift, None, &shadow);
            if self.is_done_at(1.0) {
                return Ok(true);
            } else if has_stalled(self.sizes.residual) {
                break;
            }
            let beta = next_rho / std::mem::replace(&mut rho, next_rho) * (alpha / omega);
            direction_sum = self.turn(&mut direction, &direction_image, beta, omega);

            if self.sizes.residual < saved_residual / 256.0 {
                saved.copy_from_slice(&self.x);
                saved_residual = self.sizes.residual;
            }
        }
        if self.sizes.residual >= saved_residual || !self.sizes.x.is_finite() {
            self.restart_from(saved);
        }
        Ok(false)
    }

    /// The length along the step made of the residual that leaves the least.
    fn least_residual_length(&mut self, shift: Option<f64>) -> f64 {
        let (along, length) = self.system.multiply_and(
            &*self.product,
            step_of(shift, &self.residual, &self.step),
            [&mut self.image],
            #[inline(always)]
            |offset, [image]| (dot(image, &self.residual[offset..offset + image.len()]), dot(image, image)),
            |left, right| (left.0 + right.0, left.1 + right.1),
        );
        along / length
    }

    /// Makes the next direction, and returns its sum.
    fn turn(&self, direction: &mut [f64], image: &[f64], beta: f64, omega: f64) -> f64 {
        fold_blocks(
            [direction],
            image.len(),
            #[inline(always)]
            |offset, [direction]| {
                for ((entry, residual), image) in
                    direction.iter_mut().zip(&self.residual[offset..]).zip(&image[offset..])
                {
                    *entry = residual + beta * (*entry - omega * image);
                }
                kernel::sum(direction)
            },
            |left, right| left + right,
        )
    }
}
