//! How [`Auto`](crate::Auto) chooses between the two back ends.

use std::sync::Arc;

use crate::{
    Request, SolveError, Solver, System, dense::DenseSolver, graph::spread, kernel, moves::Moves, sparse::SparseSolver,
};

const ALWAYS_DENSE: usize = 48;
/// A smaller array is factored in about the time that it takes to compress and solve it.
const LEAST_COMPRESSED: usize = 150;
/// An array of this size is factored in the time of the few dozen products that a slowly mixing chain takes.
const DENSE_UNLESS_MIXING: usize = 320;
/// A factorisation of this size takes milliseconds.
const CHEAP_DENSE: usize = 1_000;
/// A factorisation of this size takes seconds.
const DENSE_AS_LAST_RESORT: usize = 8_000;

#[derive(Default)]
pub(crate) struct AutoSolver {
    sparse: SparseSolver,
    dense: DenseSolver,
    is_dense: bool,
    size: usize,
    /// A copy of a system that is stored as an array, but is nearly all zeros.
    compressed: Option<System<'static>>,
}

impl Solver for AutoSolver {
    fn solve(&mut self, system: &System, request: Request) -> Result<Vec<f64>, SolveError> {
        let size = system.size();
        self.size = size;
        self.is_dense |= size <= ALWAYS_DENSE;
        let mut is_array = matches!(*system.moves, Moves::Dense { .. });
        if is_array && !self.is_dense {
            self.compressed = self.compressed.take().or_else(|| compressed(system));
            is_array = self.compressed.is_none();
            self.is_dense = is_array && size <= DENSE_UNLESS_MIXING && !rows_overlap(&system.moves);
        }
        if self.is_dense {
            return self.dense.solve(system, request);
        }
        let system = self.compressed.as_ref().unwrap_or(system);
        let is_full = size <= DENSE_AS_LAST_RESORT && 8 * system.moves.work() >= size * size;
        self.sparse.may_factor = !is_full;
        // Factoring an array costs as much as about 2√n products.
        self.sparse.most_patience = if is_array && is_full { size.isqrt() } else { usize::MAX };
        self.sparse.solve(system, request)
    }

    fn strengthen(&mut self) -> bool {
        if self.is_dense {
            return self.dense.strengthen();
        }
        if self.size > CHEAP_DENSE && self.sparse.has_cheap_rung() && self.sparse.strengthen() {
            return true;
        }
        self.is_dense = self.size <= DENSE_AS_LAST_RESORT;
        self.is_dense || self.sparse.strengthen()
    }

    fn forget(&mut self) {
        self.sparse.forget();
        self.dense.forget();
        self.compressed = None;
    }

    fn method(&self) -> &'static str {
        if self.is_dense { self.dense.method() } else { self.sparse.method() }
    }
}

/// `None` unless a sample of the array's rows has at most one move in 16 entries.
fn compressed(array: &System) -> Option<System<'static>> {
    let size = array.size();
    let moves = |state| array.moves.row(state).values.iter().filter(|&&probability| probability != 0.0).count();
    (size >= LEAST_COMPRESSED && 2 * spread(size, 8).map(moves).sum::<usize>() <= size).then(|| {
        let rows = Moves::Sparse(crate::merge::merged_rows(&array.moves));
        System::of_leaks(Arc::new(rows), array.leaks.clone(), array.discount)
    })
}

/// Whether a sample of the array's states go to much the same places, so that the chain soon forgets where it began.
fn rows_overlap(array: &Moves) -> bool {
    let shared = |state| kernel::sum_by(array.row(0).values, array.row(state).values, f64::min);
    spread(array.state_count(), 3).all(|state| shared(state) > 0.3)
}
