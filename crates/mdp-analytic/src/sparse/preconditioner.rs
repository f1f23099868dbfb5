//! What turns a residual into a step.

use super::{clusters::Clusters, ilu::Ilu};
use crate::{
    Side, System,
    kernel::{for_blocks, largest},
};

/// A cheap approximation of A⁻¹.
pub(super) enum Preconditioner<'a> {
    /// Adds this multiple of the residual's sum to every entry.
    Mean(f64),
    /// The same, and a constant for each cluster.
    Clusters(f64, &'a Clusters),
    Ilu(&'a Ilu),
}

impl<'a> Preconditioner<'a> {
    /// A constant residual c adds c·γ/(1 − γ) to every value after the first step, if the chain never stops.
    pub(super) fn mean_of(system: &System, clusters: Option<&'a Clusters>) -> Self {
        let leak = 1.0 - system.discount;
        let never_stops = leak > 0.0 && largest(&system.leaks) <= 1.01 * leak;
        let factor = if never_stops { system.discount / (leak * system.size() as f64) } else { 0.0 };
        clusters.map_or(Self::Mean(factor), |clusters| Self::Clusters(factor, clusters))
    }

    /// Makes a step of `rhs`, whose sum is given. If that is `rhs` plus a constant, the constant is returned, which
    /// saves a pass; otherwise the step is written to `step`.
    pub(super) fn apply(&self, side: Side, (rhs, sum): (&[f64], f64), step: &mut Vec<f64>) -> Option<f64> {
        if let (Self::Mean(factor), Side::Direct) = (self, side) {
            return Some(factor * sum);
        }
        step.resize(rhs.len(), 0.0);
        match self {
            Self::Mean(factor) => for_blocks(
                [step],
                rhs.len(),
                #[inline(always)]
                |offset, [step]| step.iter_mut().zip(&rhs[offset..]).for_each(|(step, rhs)| *step = rhs + factor * sum),
            ),
            Self::Clusters(factor, clusters) => clusters.apply((rhs, sum), factor * sum, step),
            Self::Ilu(ilu) => ilu.apply(side, rhs, step),
        }
        None
    }
}

/// The step that [`Preconditioner::apply`] made, as a vector and a constant.
pub(super) fn step_of<'a>(shift: Option<f64>, rhs: &'a [f64], written: &'a [f64]) -> (&'a [f64], f64) {
    shift.map_or((written, 0.0), |shift| (rhs, shift))
}
