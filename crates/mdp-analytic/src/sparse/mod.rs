//! The sparse back end: a ladder of preconditioners, climbed when the one in use stalls.
//!
//! 1. The mean: the constant vector is the slowest mode of a chain that never stops, and it can be solved for exactly.
//!    That is all that a well-mixed chain needs, and one of clusters needs the same for each. A chain whose graph is deep
//!    gets only a few steps to show it. For the others, a long solve makes its products with a copy in `f32`.
//! 2. An incomplete factorisation with no fill, in a banded order. It is nearly exact on queues and acyclic chains.
//! 3. Factorisations with more and more fill, which tend to the exact one.
//!
//! A large queue or chain of small islands starts on the second rung.
//!
//! On each rung, plain iteration runs while it converges fast, and BiCGStab after that. A chain in which no state leads
//! to two others needs none of them.

mod clusters;
mod doubling;
mod elimination;
mod ilu;
mod iteration;
mod ladder;
mod laggards;
mod narrow;
mod ordered;
mod preconditioner;
mod rungs;
mod triangle;

use mdp_core::SparseRows;
use sprs::CsMatI;

use crate::{Backend, Solver};
pub(crate) use ladder::SparseSolver;

/// Solves iteratively, in memory proportional to the chain's entries.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sparse;

impl Backend for Sparse {
    fn solver(&self) -> Box<dyn Solver> {
        Box::new(SparseSolver::default())
    }
}

/// Converts a matrix, such as P_π, to sprs without copying it. [`SparseRows`] stores no column count, so the result is
/// square, or wider if a column index requires that.
///
/// # Panics
/// If a row's columns are out of order.
/// ```
/// # use {mdp_analytic::{policy_transitions, to_sprs}, mdp_core::{MdpBuilder, Policy}};
/// let mdp = MdpBuilder::new().add_row(0, 0, 1, 1.0, 0.0).build()?;
/// assert_eq!(to_sprs(policy_transitions(&mdp, &Policy::uniform(&mdp))?).get(0, 1), Some(&1.0));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn to_sprs(rows: SparseRows) -> CsMatI<f64, u32, usize> {
    let row_count = rows.row_count();
    let (starts, columns, values) = rows.into_parts();
    let column_count = columns.iter().fold(row_count, |count, &column| count.max(column as usize + 1));
    CsMatI::new((row_count, column_count), starts, columns, values)
}
