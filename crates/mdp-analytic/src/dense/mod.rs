//! The dense back end: block elimination on faer's matrix product.

mod blocks;
mod eigen;
mod matrix;
mod product;

use faer::{MatMut, MatRef};

use crate::{Backend, Request, Side, SolveError, Solver, System, kernel};
use blocks::Real;
pub use eigen::Eigenpair;

/// The most states for which a dense matrix is formed. One of this size takes 1.8 GB.
pub const MAX_DENSE_STATES: usize = 15_000;

/// Solves by a dense factorisation, in `f32` where refinement can win the digits back and in `f64` otherwise.
#[derive(Clone, Copy, Debug, Default)]
pub struct Dense;

impl Backend for Dense {
    fn solver(&self) -> Box<dyn Solver> {
        Box::new(DenseSolver::default())
    }
}

#[derive(Default)]
pub(crate) struct DenseSolver {
    needs_double: bool,
    single: Vec<f32>,
    double: Vec<f64>,
}

impl Solver for DenseSolver {
    fn solve(&mut self, system: &System, request: Request) -> Result<Vec<f64>, SolveError> {
        let is_nearly_singular = system.discount < 1.0 && system.discount > 1.0 - 1e-4;
        self.needs_double |= is_nearly_singular || system.size() <= blocks::LEAF;
        kernel::in_pool(system.size() * system.size(), || {
            if self.needs_double {
                solve_with(&mut self.double, system, request)
            } else {
                solve_with(&mut self.single, system, request)
            }
        })
    }

    fn strengthen(&mut self) -> bool {
        self.single = Vec::new();
        !std::mem::replace(&mut self.needs_double, true)
    }

    fn forget(&mut self) {
        self.single.clear();
        self.double.clear();
    }

    fn method(&self) -> &'static str {
        "dense LU"
    }
}

/// A row-major A is a column-major Aᵀ to faer, so the factors are those of Aᵀ.
fn solve_with<T: Real>(factors: &mut Vec<T>, system: &System, request: Request) -> Result<Vec<f64>, SolveError> {
    let size = system.size();
    if factors.is_empty() {
        let mut matrix = entries(system, T::FILLER)?;
        blocks::factor(MatMut::from_column_major_slice_mut(&mut matrix, size, size), request.monitor)?;
        *factors = matrix;
    }
    let factors = MatRef::from_column_major_slice(factors, size, size);
    let mut x: Vec<T> = request.rhs.iter().map(|&entry| T::narrow(entry)).collect();
    let column = MatMut::from_column_major_slice_mut(&mut x, size, 1);
    match request.side {
        Side::Direct => blocks::solve_transposed(factors, column),
        Side::Transposed => blocks::solve(factors, column),
    }
    Ok(x.into_iter().map(Into::into).collect())
}

/// A, row-major, with `filler` added to the entries off the diagonal.
fn entries<T: Real>(system: &System, filler: f64) -> Result<Vec<T>, SolveError> {
    let size = system.size();
    if size > MAX_DENSE_STATES {
        return Err(SolveError::TooLarge { states: size, limit: MAX_DENSE_STATES });
    }
    SolveError::check_allocation(size * size * size_of::<T>())?;
    let mut matrix = vec![T::narrow(0.0); size * size];
    let mut rows: Vec<&mut [T]> = matrix.chunks_mut(size.max(1)).collect();
    kernel::for_blocks(
        [&mut rows],
        size * size / 8,
        #[inline(always)]
        |offset, [rows]| {
            for (state, row) in (offset..).zip(rows) {
                row.fill(T::narrow(filler));
                system.moves.for_each_part(
                    state,
                    #[inline(always)]
                    |weight, part| {
                        let subtract = |entry: &mut T, p: f64| *entry -= T::narrow(system.discount * weight * p);
                        match part.run() {
                            Some(run) => {
                                row[run].iter_mut().zip(part.values).for_each(|(entry, &p)| subtract(entry, p))
                            }
                            None => part.iter().for_each(|(next, p)| subtract(&mut row[next], p)),
                        }
                    },
                );
                row[state] = T::narrow(system.diagonal(state));
            }
        },
    );
    Ok(matrix)
}
