//! Restarted GMRES (Saad and Schultz, 1986) for the shifted systems that extend an eigenvector.

use faer::c64;
use mdp_core::{Monitor, Progress};

use super::{MAX_MATVEC_COUNT, compute_norm};
use crate::SolveError;

const RESTART_LENGTH: usize = 80;
/// The residual norm at which to stop, relative to the norms of the solution and the right-hand side.
const TOLERANCE: f64 = 1e-11;

/// A Givens rotation.
struct Rotation {
    cosine: c64,
    sine: c64,
}

impl Rotation {
    fn apply(&self, entries: &mut [c64]) {
        let upper = self.cosine.conj() * entries[0] + self.sine.conj() * entries[1];
        entries[1] = self.cosine * entries[1] - self.sine * entries[0];
        entries[0] = upper;
    }
}

fn add_scaled(target: &mut [c64], factor: c64, source: &[c64]) {
    target.iter_mut().zip(source).for_each(|(target, source)| *target += factor * source);
}

/// Solves `multiply`(x) = `rhs` for an operator of norm about 1. If it is singular, x is a large multiple of a null vector.
pub(super) fn solve(
    mut multiply: impl FnMut(&[c64]) -> Result<Vec<c64>, SolveError>,
    rhs: &[c64],
    monitor: &Monitor,
) -> Result<Vec<c64>, SolveError> {
    let mut solution = vec![c64::ZERO; rhs.len()];
    let mut residual = rhs.to_vec();
    let mut relative_residual = f64::INFINITY;
    for _ in 0..MAX_MATVEC_COUNT / RESTART_LENGTH {
        let scale = compute_norm(&solution) + compute_norm(rhs);
        let residual_norm = compute_norm(&residual);
        if residual_norm <= TOLERANCE * scale {
            return Ok(solution);
        }
        relative_residual = residual_norm / scale;
        monitor.report(Progress::Bound(relative_residual))?;
        let mut basis = vec![residual.iter().map(|entry| entry / residual_norm).collect::<Vec<_>>()];
        let mut rotations: Vec<Rotation> = Vec::new();
        let mut triangle: Vec<Vec<c64>> = Vec::new();
        let mut projected_rhs = vec![c64::from(residual_norm)];
        for step in 0..RESTART_LENGTH.min(rhs.len()) {
            let mut vector = multiply(&basis[step])?;
            let mut column = Vec::new();
            for earlier in &basis {
                let overlap: c64 = earlier.iter().zip(&vector).map(|(left, right)| left.conj() * right).sum();
                add_scaled(&mut vector, -overlap, earlier);
                column.push(overlap);
            }
            let norm = compute_norm(&vector);
            column.push(norm.into());
            rotations.iter().enumerate().for_each(|(index, rotation)| rotation.apply(&mut column[index..]));
            if column[step].norm() + norm < f64::EPSILON {
                column[step] = f64::EPSILON.into();
            }
            let pivot = column[step].norm().hypot(norm);
            let rotation = Rotation { cosine: column[step] / pivot, sine: column[step + 1] / pivot };
            rotation.apply(&mut column[step..]);
            projected_rhs.push(c64::ZERO);
            rotation.apply(&mut projected_rhs[step..]);
            rotations.push(rotation);
            triangle.push(column);
            if projected_rhs[step + 1].norm() <= TOLERANCE * scale / 2.0 || norm < TOLERANCE {
                break;
            }
            basis.push(vector.iter().map(|entry| entry / norm).collect());
        }
        for (index, column) in triangle.iter().enumerate().rev() {
            let coefficient = projected_rhs[index] / column[index];
            add_scaled(&mut projected_rhs[..index], -coefficient, column);
            add_scaled(&mut solution, coefficient, &basis[index]);
        }
        residual.copy_from_slice(rhs);
        add_scaled(&mut residual, -c64::ONE, &multiply(&solution)?);
    }
    Err(SolveError::Unproven { reached: relative_residual, wanted: TOLERANCE })
}
