//! Principal submatrices of P, and products with their inverses.

use faer::c64;
use mdp_core::{Discount, Monitor, SparseRows};

use super::SOLVE_TOLERANCE;
use crate::{Backend, Chain, SolveError, Successor, System, graph::Components, moves::Moves};

/// The chain whose eigenpairs are requested, with P in compressed rows.
pub(super) struct Problem<'a> {
    pub(super) transitions: SparseRows,
    termination_probabilities: &'a [f64],
    pub(super) discount: Discount,
    backend: &'a dyn Backend,
    pub(super) monitor: Monitor,
}

/// The rows and columns of P for some states. Transitions to any other state count as termination.
pub(super) struct Submatrix {
    pub(super) transitions: SparseRows,
    pub(super) termination_probabilities: Vec<f64>,
}

impl<'a> Problem<'a> {
    pub(super) fn new(successor: &Successor<'a>) -> Result<Self, SolveError> {
        let chain = successor.chain;
        Ok(Self {
            transitions: chain.transitions(),
            termination_probabilities: &chain.stops,
            discount: Discount::new(successor.certified.system.discount)?,
            backend: successor.backend,
            monitor: successor.options.monitor.clone(),
        })
    }

    /// Returns the sum of row `state` of I − γP over the columns for which `is_inside` holds.
    pub(super) fn sum_row(&self, state: usize, is_inside: impl Fn(usize) -> bool) -> f64 {
        System::leak(self.discount.get(), self.sum_exits(state, is_inside))
    }

    fn sum_exits(&self, state: usize, is_inside: impl Fn(usize) -> bool) -> f64 {
        let exits = self.transitions.row(state).iter().filter(|&(next, _)| !is_inside(next));
        exits.fold(self.termination_probabilities[state], |sum, (_, probability)| sum + probability)
    }

    /// Bounds the modulus of the eigenvalues of Φ that belong to `component`. The bound is exact for a single state.
    pub(super) fn bound_spectral_radius(&self, components: &Components, component: usize) -> f64 {
        let sum_row = |state| self.sum_row(state, |next| components.of(next) == component);
        components.members(component).map(sum_row).fold(f64::INFINITY, f64::min).recip()
    }

    /// `states` must be sorted.
    pub(super) fn extract_submatrix(&self, states: &[usize]) -> Submatrix {
        let find_index = |state: usize| states.binary_search(&state).ok();
        let mut transitions = SparseRows::new();
        for &state in states {
            let entries = self.transitions.row(state).iter();
            transitions
                .push_row(entries.filter_map(|(next, probability)| Some((find_index(next)? as u32, probability))));
        }
        let sum_exits = |&state: &usize| self.sum_exits(state, |next| find_index(next).is_some());
        Submatrix { transitions, termination_probabilities: states.iter().map(sum_exits).collect() }
    }

    /// Calls `job` with the operator (I − γ·`submatrix`)⁻¹.
    pub(super) fn with_inverse<T>(&self, submatrix: Submatrix, job: impl FnOnce(&mut Successor) -> T) -> T {
        let max_row_length = submatrix.transitions.longest_row();
        let transitions = Moves::Sparse(submatrix.transitions.into());
        let chain = Chain::without_rewards(transitions, submatrix.termination_probabilities, max_row_length);
        job(&mut Successor::new(&chain, self.discount, self.backend, &SOLVE_TOLERANCE.into()))
    }
}

/// Returns Φ·`vector`.
pub(super) fn multiply_complex(successor: &mut Successor, vector: &[c64]) -> Result<Vec<c64>, SolveError> {
    let (real, imaginary): (Vec<f64>, Vec<f64>) = vector.iter().map(|entry| (entry.re, entry.im)).unzip();
    let real = successor.times(&real)?.values;
    let imaginary = successor.times(&imaginary)?.values;
    Ok(real.into_iter().zip(imaginary).map(|(re, im)| c64::new(re, im)).collect())
}
