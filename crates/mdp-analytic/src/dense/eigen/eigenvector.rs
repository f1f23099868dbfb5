//! Extends an eigenvector from some states of its component to the whole chain, by block back substitution.
//!
//! With A = I − γP, the entries U that are unknown satisfy (A_UU − I/λ)·x_U = γ·P_UK·x_K for the known entries K.

use faer::c64;

use super::{
    Eigenpair,
    component::ComponentEigenpair,
    compute_norm, gmres,
    submatrix::{Problem, multiply_complex},
};
use crate::{SolveError, Successor, graph::Components};

/// The vector is rescaled when an entry exceeds this, so that its squared norm cannot overflow.
const MAX_ENTRY: f64 = 1e50;

/// A vector that is rescaled in time proportional to its nonzero entries.
struct PartialVector {
    entries: Vec<c64>,
    support: Vec<usize>,
}

impl PartialVector {
    fn insert(&mut self, entries: impl IntoIterator<Item = (usize, c64)>) {
        let mut max_modulus = 0.0_f64;
        for (state, entry) in entries {
            self.entries[state] = entry;
            self.support.push(state);
            max_modulus = max_modulus.max(entry.norm());
        }
        if max_modulus > MAX_ENTRY {
            self.scale(max_modulus.recip());
        }
    }

    fn scale(&mut self, factor: f64) {
        self.support.retain(|&state| {
            self.entries[state] *= factor;
            self.entries[state] != c64::ZERO
        });
    }
}

pub(super) fn extend_to_chain(
    problem: &Problem,
    components: &Components,
    pair: &ComponentEigenpair,
) -> Result<Vec<c64>, SolveError> {
    let mut vector = PartialVector { entries: vec![c64::ZERO; problem.transitions.row_count()], support: Vec::new() };
    vector.insert(pair.entries.iter().copied());
    let mut is_known = vec![false; vector.entries.len()];
    pair.entries.iter().for_each(|&(state, _)| is_known[state] = true);
    // No transition leads to a component with a higher index.
    for component in pair.component..components.count() {
        let mut states: Vec<usize> = components.members(component).filter(|&state| !is_known[state]).collect();
        states.sort_unstable();
        let sum_known = |&state: &usize| {
            let terms = problem.transitions.row(state).iter().map(|(next, weight)| vector.entries[next] * weight);
            terms.sum::<c64>() * problem.discount.get()
        };
        let rhs: Vec<c64> = states.iter().map(sum_known).collect();
        let rhs_scale = rhs.iter().map(|entry| entry.norm()).fold(0.0, f64::max);
        if rhs_scale < f64::MIN_POSITIVE {
            continue;
        } else if let [state] = states[..] {
            let diagonal = problem.sum_row(state, |next| next == state);
            let pivot = diagonal - pair.value.inv();
            if pivot.norm() <= 4.0 * f64::EPSILON * diagonal {
                // The eigenvalue is defective, and its eigenvector starts at this state.
                vector.scale(0.0);
                vector.insert([(state, c64::ONE)]);
            } else {
                vector.insert([(state, rhs[0] / pivot)]);
            }
            continue;
        }
        let solution = problem.with_inverse(problem.extract_submatrix(&states), |inverse| {
            let rhs: Vec<c64> = rhs.iter().map(|entry| entry / rhs_scale).collect();
            let rhs = multiply_complex(inverse, &rhs)?;
            gmres::solve(|vector| multiply_shifted(inverse, pair.value, vector), &rhs, &problem.monitor)
        })?;
        vector.insert(states.into_iter().zip(solution.iter().map(|entry| entry * rhs_scale)));
    }
    Ok(vector.entries)
}

/// Returns (I − Φ/`value`)·`vector`.
fn multiply_shifted(successor: &mut Successor, value: c64, vector: &[c64]) -> Result<Vec<c64>, SolveError> {
    let product = multiply_complex(successor, vector)?;
    Ok(vector.iter().zip(product).map(|(entry, product)| entry - product / value).collect())
}

/// Normalizes `vector`, and checks its residual against the whole of Φ.
pub(super) fn verify(
    successor: &mut Successor,
    value: c64,
    mut vector: Vec<c64>,
    max_residual: f64,
) -> Result<Eigenpair, SolveError> {
    let by_modulus = |left: &c64, right: &c64| left.norm_sqr().total_cmp(&right.norm_sqr());
    let pivot = vector.iter().copied().max_by(by_modulus).unwrap_or(c64::ONE);
    let factor = pivot.conj() / (pivot.norm() * compute_norm(&vector));
    vector.iter_mut().for_each(|entry| *entry *= factor);
    let residual = value.norm() * compute_norm(&multiply_shifted(successor, value, &vector)?);
    if residual > max_residual {
        return Err(SolveError::Unproven { reached: residual, wanted: max_residual });
    }
    let vector = vector.iter().map(|entry| [entry.re + 0.0, entry.im + 0.0]).collect();
    Ok(Eigenpair { value: [value.re, value.im], vector, residual })
}
