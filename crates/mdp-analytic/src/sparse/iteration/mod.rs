//! A solve in progress, which either method can take further.

mod bicgstab;
mod richardson;

pub(super) use richardson::Steps;

use super::{
    narrow::{self, Narrow},
    preconditioner::{Preconditioner, step_of},
};
use crate::{
    Request, System,
    kernel::{self, add_scaled, dot, fold_blocks, largest},
    system::Product,
};

#[inline(always)]
fn add_step(x: &mut [f64], length: f64, step: &[f64], shift: f64) {
    x.iter_mut().zip(step).for_each(|(x, step)| *x += length * (step + shift));
}

/// What a pass learns of x and the residual while they are in the cache.
#[derive(Clone, Copy)]
struct Sizes {
    x: f64,
    residual: f64,
    residual_sum: f64,
}

impl Sizes {
    #[inline(always)]
    fn of(x: &[f64], residual: &[f64]) -> Self {
        Self { x: largest(x), residual: largest(residual), residual_sum: kernel::sum(residual) }
    }

    fn join(self, other: Self) -> Self {
        let residual_sum = self.residual_sum + other.residual_sum;
        Self { x: self.x.max(other.x), residual: self.residual.max(other.residual), residual_sum }
    }
}

pub(super) struct Iteration<'a> {
    pub(super) system: &'a System<'a>,
    product: Box<dyn Product + 'a>,
    /// Whether the product may yet be replaced by that of a [`Narrow`] copy.
    pub(super) may_narrow: bool,
    pub(super) request: Request<'a>,
    x: Vec<f64>,
    residual: Vec<f64>,
    sizes: Sizes,
    step: Vec<f64>,
    image: Vec<f64>,
    /// How many BiCGStab has made.
    pub(super) products: usize,
    /// Whether plain steps came last.
    pub(super) is_plain: bool,
}

impl<'a> Iteration<'a> {
    pub(super) fn new(system: &'a System<'a>, request: Request<'a>) -> Self {
        let ([x, image], mut residual) = ([(); 2].map(|()| vec![0.0; system.size()]), request.rhs.to_vec());
        let sizes = fold_blocks(
            [&mut residual],
            system.size(),
            #[inline(always)]
            |_, [residual]| Sizes::of(&[], residual),
            Sizes::join,
        );
        let product = Box::new(system.rows_of(request.side));
        Self {
            system,
            product,
            may_narrow: false,
            request,
            x,
            residual,
            sizes,
            step: Vec::new(),
            image,
            products: 0,
            is_plain: true,
        }
    }

    /// Turns to products in `f32` once their rounding is too small to matter, if the residual has yet to fall by a factor
    /// of `least_gain`. x is about to reach `level`.
    fn narrow_if_it_pays(&mut self, least_gain: f64, level: f64) {
        let gain = self.sizes.residual / self.goal(self.sizes.x.max(level));
        if self.may_narrow && (least_gain..narrow::MOST_GAIN).contains(&gain) {
            self.product = Box::new(Narrow::new(self.system));
            self.may_narrow = false;
        }
    }

    /// The largest entry of the residual.
    pub(super) fn left(&self) -> f64 {
        self.sizes.residual
    }

    /// x, and the residual that it leaves.
    pub(super) fn into_parts(self) -> (Vec<f64>, Vec<f64>) {
        (self.x, self.residual)
    }

    /// The residual that is small enough, if x is this large. Below about 10⁻¹⁵ of x, it no longer tracks the true one,
    /// and the caller must refine.
    fn goal(&self, x: f64) -> f64 {
        self.request.absolute.max(self.request.relative.max(1e-15) * x)
    }

    /// Whether this share of the residual would be small enough.
    fn is_done_at(&self, share: f64) -> bool {
        self.sizes.x.is_finite() && share * self.sizes.residual <= self.goal(self.sizes.x)
    }

    fn precondition_residual(&mut self, preconditioner: &Preconditioner) -> Option<f64> {
        preconditioner.apply(self.request.side, (&self.residual, self.sizes.residual_sum), &mut self.step)
    }

    /// Moves x by `length` times the step that was made of a direction, given with the step's image, or else of the
    /// residual. Returns `shadow`·residual.
    fn advance(&mut self, length: f64, shift: Option<f64>, direction: Option<(&[f64], &[f64])>, shadow: &[f64]) -> f64 {
        let (written, image) = (&self.step, direction.map_or(&self.image[..], |direction| direction.1));
        let (sizes, overlap) = fold_blocks(
            [&mut self.x, &mut self.residual],
            image.len(),
            #[inline(always)]
            |offset, [x, residual]| {
                let source = direction.map_or(&*residual, |direction| &direction.0[offset..]);
                let (step, shift) = step_of(shift, source, written.get(offset..).unwrap_or_default());
                add_step(x, length, step, shift);
                add_scaled(residual, -length, &image[offset..]);
                let overlap = shadow.get(offset..offset + x.len()).map_or(0.0, |shadow| dot(shadow, residual));
                (Sizes::of(x, residual), overlap)
            },
            |left, right| (left.0.join(right.0), left.1 + right.1),
        );
        (self.sizes, self.products) = (sizes, self.products + 1);
        overlap
    }

    fn restart_from(&mut self, x: Vec<f64>) {
        self.residual.copy_from_slice(self.request.rhs);
        self.x.fill(0.0);
        self.system.multiply(self.request.side, &x, &mut self.image);
        self.step = x;
        self.advance(1.0, None, None, &[]);
    }
}
