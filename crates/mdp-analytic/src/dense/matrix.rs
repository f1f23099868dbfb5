//! All of Φ at once.

use faer::{Accum, MatMut, MatRef};
use mdp_core::relative_error;
use rayon::prelude::*;

use super::{blocks, entries, product::multiply};
use crate::{Bounded, SolveError, Successor, System, kernel};

impl Successor<'_> {
    /// All of Φ, row-major, by dense inversion whatever the back end.
    ///
    /// # Errors
    /// Past [`MAX_DENSE_STATES`](crate::MAX_DENSE_STATES), or if the tolerance cannot be proven.
    pub fn matrix(&mut self) -> Result<Bounded, SolveError> {
        let inverse = self.inverse()?;
        let steps = self.certified.steps()?;
        let mut errors = residual_by_column(&self.certified.system, &inverse)?;
        if let Some(waits) = &self.certified.waits {
            // The column of a recurrent state holds only 0 and ∞.
            let is_exact = |state| self.classes.as_ref().is_some_and(|classes| classes.is_recurrent(state));
            (0..errors.len()).for_each(|state| errors[state] *= if is_exact(state) { 0.0 } else { waits[state] });
        }
        let mut successor = Bounded { values: self.restore(inverse), error_bound: 0.0 };
        let scale = successor.largest();
        successor.error_bound =
            steps * kernel::largest(&errors) * (1.0 + relative_error(4)) + relative_error(3) * scale;
        self.options.tolerance.accept_floor(successor.error_bound, scale)?;
        Ok(successor)
    }

    /// As [`matrix`](Self::matrix) without the proof, which costs as much again on a full chain.
    ///
    /// # Errors
    /// Past [`MAX_DENSE_STATES`](crate::MAX_DENSE_STATES), or at discount 1 if episodes are too long for `f64`.
    pub fn unproven_matrix(&mut self) -> Result<Vec<f64>, SolveError> {
        let inverse = self.inverse()?;
        self.certified.steps()?;
        Ok(self.restore(inverse))
    }

    fn inverse(&self) -> Result<Vec<f64>, SolveError> {
        let size = self.certified.system.size();
        kernel::in_pool(size * size, || {
            let mut matrix = entries(&self.certified.system, 0.0)?;
            blocks::invert(MatMut::from_column_major_slice_mut(&mut matrix, size, size), &self.options.monitor)?;
            Ok(matrix)
        })
    }

    /// At discount 1, turns jumps back into steps, and makes the visits to each closed class endless.
    fn restore(&self, mut inverse: Vec<f64>) -> Vec<f64> {
        let Some(waits) = &self.certified.waits else { return inverse };
        for row in inverse.chunks_mut(waits.len().max(1)) {
            row.iter_mut().zip(waits).for_each(|(visits, wait)| *visits *= wait);
        }
        if let Some(classes) = &self.classes {
            for &class in &classes.closed {
                let mut marks = vec![0; classes.components.count()];
                marks[class] = 1;
                classes.mark_upstream(&self.certified.system.moves, &mut marks);
                for from in (0..waits.len()).filter(|&from| marks[classes.components.of(from)] != 0) {
                    classes.components.members(class).for_each(|to| inverse[from * waits.len() + to] = f64::INFINITY);
                }
            }
        }
        inverse
    }
}

/// Bounds the largest entry in each column of I − A·X, rounding included.
fn residual_by_column(system: &System, inverse: &[f64]) -> Result<Vec<f64>, SolveError> {
    let size = system.size();
    let fold_largest = |largest: &mut [f64], row: &[f64]| {
        largest.iter_mut().zip(row).for_each(|(largest, entry)| *largest = kernel::largest(&[*largest, *entry]));
    };
    let rows = || inverse.chunks(size.max(1));
    let matrix = if 16 * system.moves.work() > size * size { entries::<f64>(system, 0.0)? } else { Vec::new() };
    let step = if matrix.is_empty() { 16 } else { 256 };
    let blocks = (0..size).into_par_iter().step_by(step).map(|first| {
        let count = step.min(size - first);
        let mut product = vec![0.0; count * size];
        if matrix.is_empty() {
            for (state, row) in (first..).zip(product.chunks_mut(size)) {
                kernel::add_scaled(row, system.diagonal(state), &inverse[state * size..]);
                system.moves.for_each_part(state, |weight, part| {
                    for (next, p) in part.iter().filter(|entry| entry.0 != state) {
                        kernel::add_scaled(row, -system.discount * weight * p, &inverse[next * size..]);
                    }
                });
            }
        } else {
            let left = MatRef::from_row_major_slice(&matrix[first * size..][..count * size], count, size);
            let target = MatMut::from_row_major_slice_mut(&mut product, count, size);
            multiply(target, Accum::Replace, 1.0, left, MatRef::from_row_major_slice(inverse, size, size));
        }
        let mut largest = vec![0.0; size];
        for (state, row) in (first..).zip(product.chunks_mut(size)) {
            row[state] -= 1.0;
            fold_largest(&mut largest, row);
        }
        largest
    });
    let mut residuals = vec![0.0; size];
    blocks.collect::<Vec<_>>().iter().for_each(|block| fold_largest(&mut residuals, block));
    // Each row of |A| sums to at most 2, and zeros add no rounding.
    let mut magnitudes = vec![0.0; size];
    rows().for_each(|row| fold_largest(&mut magnitudes, row));
    let terms = (0..size).map(|state| system.terms(state)).max().unwrap_or(0);
    kernel::add_scaled(&mut residuals, 2.0 * (system.rounding() + relative_error(terms)), &magnitudes);
    Ok(residuals)
}
