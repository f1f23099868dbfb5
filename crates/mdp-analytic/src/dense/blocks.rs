//! Recursive 2×2 block elimination. I − γP is diagonally dominant, so no pivoting is needed and nearly all the work is
//! matrix products.

use faer::{
    Accum, Mat, MatMut, MatRef,
    reborrow::{Reborrow, ReborrowMut},
    traits::RealField,
};
use mdp_core::{Cancelled, Monitor, Progress};

use super::product::{is_shared, multiply, multiply_both};
use crate::kernel;

/// The size that is inverted in registers and the first-level cache.
pub(super) const LEAF: usize = 32;
/// The size of the diagonal blocks that a factorisation stores inverted.
const INVERTED: usize = 32;

pub(super) trait Real: RealField + Copy + Into<f64> + Send + Sync {
    /// Added to the zeros of a matrix that refinement will correct, so that no product is subnormal, which is slow.
    const FILLER: f64;
    fn narrow(value: f64) -> Self;
}

impl Real for f32 {
    const FILLER: f64 = -1e-16;
    #[inline(always)]
    fn narrow(value: f64) -> Self {
        value as f32
    }
}

impl Real for f64 {
    const FILLER: f64 = 0.0;
    #[inline(always)]
    fn narrow(value: f64) -> Self {
        value
    }
}

/// Splits at a multiple of the vector width.
fn half(size: usize) -> usize {
    (size / 2).next_multiple_of(LEAF / 2)
}

/// Inverts in place.
pub(super) fn invert<T: Real>(matrix: MatMut<T>, monitor: &Monitor) -> Result<(), Cancelled> {
    let size = matrix.nrows();
    if size <= LEAF {
        invert_leaf(matrix);
        return Ok(());
    } else if size > 512 {
        monitor.report(Progress::Working)?;
    }
    let split = half(size);
    let (mut a, mut b, mut c, mut d) = matrix.split_at_mut(split, split);
    let mut scratch = vec![T::narrow(0.0); 2 * split * (size - split)];
    let (right, below) = scratch.split_at_mut(split * (size - split));
    let mut right = MatMut::from_column_major_slice_mut(right, split, size - split);
    let mut below = MatMut::from_column_major_slice_mut(below, size - split, split);

    invert(a.rb_mut(), monitor)?;
    multiply_both(1.0, [(right.rb_mut(), a.rb(), b.rb()), (below.rb_mut(), c.rb(), a.rb())]);
    multiply(d.rb_mut(), Accum::Add, -1.0, c.rb(), right.rb());
    invert(d.rb_mut(), monitor)?;
    multiply_both(-1.0, [(b.rb_mut(), right.rb(), d.rb()), (c.rb_mut(), d.rb(), below.rb())]);
    multiply(a, Accum::Add, -1.0, right.rb(), c.rb());
    Ok(())
}

/// Gauss-Jordan elimination on columns padded to a fixed length.
fn invert_leaf<T: Real>(mut matrix: MatMut<T>) {
    let size = matrix.nrows();
    let mut columns = [[T::narrow(0.0); LEAF]; LEAF];
    let columns = &mut columns[..size];
    for (index, column) in columns.iter_mut().enumerate() {
        column[..size].copy_from_slice(column_of(matrix.rb_mut(), index));
    }
    kernel::vectorized(
        #[inline(always)]
        || {
            for step in 0..size.min(LEAF) {
                let inverse = T::narrow(1.0) / columns[step][step];
                let mut pivot = columns[step];
                for (row, entry) in pivot.iter_mut().enumerate() {
                    // This leaves −factor·inverse in the pivot's row. No pivot exceeds 1, so nothing cancels.
                    *entry = if row == step { T::narrow(1.0) + inverse } else { *entry * inverse };
                }
                for column in &mut *columns {
                    // Keeps the compiler from vectorising this loop in place of the inner one.
                    std::hint::black_box(());
                    let factor = column[step];
                    for row in 0..LEAF {
                        column[row] -= factor * pivot[row];
                    }
                }
                columns[step] = pivot;
                columns[step][step] = inverse;
            }
        },
    );
    for (index, column) in columns.iter().enumerate() {
        column_of(matrix.rb_mut(), index).copy_from_slice(&column[..size]);
    }
}

fn column_of<T>(matrix: MatMut<'_, T>, index: usize) -> &mut [T] {
    matrix.col_mut(index).try_as_col_major_mut().expect("blocks are column-major").as_slice_mut()
}

/// Factors [A B; C D] in place into [A 0; C S]·[I A⁻¹B; 0 I], with A and the Schur complement S factored in turn.
pub(super) fn factor<T: Real>(matrix: MatMut<T>, monitor: &Monitor) -> Result<(), Cancelled> {
    let size = matrix.nrows();
    if size <= INVERTED {
        return invert(matrix, monitor);
    } else if size > 512 {
        monitor.report(Progress::Working)?;
    }
    let (mut a, mut b, c, mut d) = matrix.split_at_mut(half(size), half(size));
    factor(a.rb_mut(), monitor)?;
    solve(a.rb(), b.rb_mut());
    multiply(d.rb_mut(), Accum::Add, -1.0, c.rb(), b.rb());
    factor(d, monitor)
}

/// Replaces `x` by the solution for that right-hand side.
pub(super) fn solve<T: Real>(factors: MatRef<T>, x: MatMut<T>) {
    let size = factors.nrows();
    if x.ncols() >= 64 && is_shared(factors, x.rb()) && size <= 8 * INVERTED {
        // The products below are too thin to share well, but columns are independent.
        let middle = x.ncols() / 2;
        let (left, right) = x.split_at_col_mut(middle);
        rayon::join(|| solve(factors, left), || solve(factors, right));
        return;
    } else if size <= INVERTED {
        return replace_by_product(factors, x);
    }
    let (a, b, c, d) = factors.split_at(half(size), half(size));
    let (mut top, mut bottom) = x.split_at_row_mut(half(size));
    solve(a, top.rb_mut());
    multiply(bottom.rb_mut(), Accum::Add, -1.0, c, top.rb());
    solve(d, bottom.rb_mut());
    multiply(top, Accum::Add, -1.0, b, bottom.rb());
}

/// As [`solve`], for the transposed matrix.
pub(super) fn solve_transposed<T: Real>(factors: MatRef<T>, x: MatMut<T>) {
    let size = factors.nrows();
    if size <= INVERTED {
        return replace_by_product(factors.transpose(), x);
    }
    let (a, b, c, d) = factors.split_at(half(size), half(size));
    let (mut top, mut bottom) = x.split_at_row_mut(half(size));
    multiply(bottom.rb_mut(), Accum::Add, -1.0, b.transpose(), top.rb());
    solve_transposed(d, bottom.rb_mut());
    multiply(top.rb_mut(), Accum::Add, -1.0, c.transpose(), bottom.rb());
    solve_transposed(a, top);
}

fn replace_by_product<T: Real>(matrix: MatRef<T>, x: MatMut<T>) {
    let copy: Mat<T> = x.to_owned();
    multiply(x, Accum::Replace, 1.0, matrix, copy.as_ref());
}
