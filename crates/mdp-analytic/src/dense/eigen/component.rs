//! The eigenpairs of one strongly connected component, with an estimate of each eigenvalue's error.

use faer::c64;

use super::{
    MAX_RELATIVE_UNCERTAINTY, SOLVE_TOLERANCE, balancing,
    krylov::{self, RitzPair},
    submatrix::Problem,
};
use crate::{Side, SolveError, Successor, graph::Components};

/// A reversible component whose scaling D has a larger condition number is symmetrized first.
const MAX_UNBALANCED_CONDITION: f64 = 100.0;
/// Undoing the scaling amplifies the error of entries below this fraction of the largest, so they are recomputed.
const MIN_RELIABLE_ENTRY: f64 = 0.1;

pub(super) struct ComponentEigenpair {
    pub(super) component: usize,
    pub(super) value: c64,
    /// The estimated error of `value`.
    pub(super) uncertainty: f64,
    /// The states whose eigenvector entries are known, and those entries.
    pub(super) entries: Vec<(usize, c64)>,
}

/// Returns up to `count` leading eigenpairs of the diagonal block of Φ for `component`.
pub(super) fn find_eigenpairs(
    problem: &Problem,
    components: &Components,
    component: usize,
    count: usize,
) -> Result<Vec<ComponentEigenpair>, SolveError> {
    let mut states: Vec<usize> = components.members(component).collect();
    if let [state] = states[..] {
        let value = problem.bound_spectral_radius(components, component).into();
        return Ok(vec![ComponentEigenpair { component, value, uncertainty: 0.0, entries: vec![(state, c64::ONE)] }]);
    }
    states.sort_unstable();
    let count = count.min(states.len());
    let mut submatrix = problem.extract_submatrix(&states);
    let log_scales = balancing::find_log_scales(&submatrix.transitions);
    let scaling_condition = log_scales.as_deref().map(compute_scaling_condition);
    let log_scales = log_scales.filter(|_| scaling_condition > Some(MAX_UNBALANCED_CONDITION));
    if log_scales.is_some() {
        submatrix = balancing::symmetrize(&submatrix);
    }
    problem.with_inverse(submatrix, |inverse| {
        let starts = krylov::generate_starts(states.len(), count);
        let pairs = krylov::iterate(inverse, Side::Direct, count, starts, &problem.monitor)?;
        let conditions = match scaling_condition {
            Some(_) if log_scales.is_some() => vec![1.0; pairs.len()],
            Some(condition) => vec![condition; pairs.len()],
            None => estimate_conditions(problem, inverse, &pairs)?,
        };
        let operator_error = SOLVE_TOLERANCE.goal(pairs[0].value.norm());
        let convert = |(pair, condition): (&RitzPair, f64)| ComponentEigenpair {
            component,
            value: pair.value,
            uncertainty: condition * pair.residual.max(operator_error),
            entries: match &log_scales {
                Some(log_scales) => undo_scaling(&states, &pair.vector, log_scales),
                None => states.iter().copied().zip(pair.vector.iter().copied()).collect(),
            },
        };
        Ok(pairs.iter().zip(conditions).map(convert).collect())
    })
}

fn compute_scaling_condition(log_scales: &[f64]) -> f64 {
    let max_log_scale = log_scales.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    (max_log_scale - log_scales.iter().copied().fold(f64::INFINITY, f64::min)).exp()
}

/// Returns the reliable entries of D⁻¹·`vector`, up to a factor.
fn undo_scaling(states: &[usize], vector: &[c64], log_scales: &[f64]) -> Vec<(usize, c64)> {
    let min_modulus = MIN_RELIABLE_ENTRY * vector.iter().map(|entry| entry.norm()).fold(0.0, f64::max);
    let reliable = || (0..vector.len()).filter(|&index| vector[index].norm() >= min_modulus);
    let min_log_scale = reliable().map(|index| log_scales[index]).fold(f64::INFINITY, f64::min);
    reliable().map(|index| (states[index], vector[index] * (min_log_scale - log_scales[index]).exp())).collect()
}

/// Returns 1 / |yᵀx| for each right eigenvector x, where y is the left eigenvector of the same eigenvalue. It is infinite
/// if the transposed operator does not reproduce the eigenvalue.
fn estimate_conditions(problem: &Problem, inverse: &mut Successor, pairs: &[RitzPair]) -> Result<Vec<f64>, SolveError> {
    let starts = pairs.iter().flat_map(|pair| krylov::split_parts(pair.vector.iter())).collect();
    let left_pairs = krylov::iterate(inverse, Side::Transposed, pairs.len(), starts, &problem.monitor)?;
    let estimate = |right: &RitzPair| {
        let mut squared_overlap = 0.0;
        for left in &left_pairs {
            // The last requested eigenvalue may come without its conjugate.
            let is_conjugate = left.value.im * right.value.im < 0.0;
            let orient = |number: c64| if is_conjugate { number.conj() } else { number };
            if (orient(left.value) - right.value).norm() <= MAX_RELATIVE_UNCERTAINTY * right.value.norm() {
                let overlap: c64 = left.vector.iter().zip(&right.vector).map(|(&y, x)| orient(y) * x).sum();
                squared_overlap += overlap.norm_sqr();
            }
        }
        squared_overlap.sqrt().recip().max(1.0)
    };
    Ok(pairs.iter().map(estimate).collect())
}
