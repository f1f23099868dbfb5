//! A restarted block Krylov method that only multiplies by Φ or Φᵀ.

use faer::{Col, ColRef, Mat, MatRef, c64};
use mdp_core::{Monitor, Progress};

use super::{MAX_MATVEC_COUNT, compare_eigenvalues};
use crate::{Side, SolveError, Successor, kernel};

/// A pair has converged when its residual is this fraction of its own |λ|,
const RESIDUAL_TOLERANCE: f64 = 2e-11;
/// or this fraction of the leading |λ|.
const RESIDUAL_FLOOR: f64 = 1e-11;
/// A vector that orthogonalization shrinks by this factor is round-off residue.
const MIN_ORTHOGONAL_FRACTION: f64 = 1e-8;

pub(super) struct RitzPair {
    pub(super) value: c64,
    /// Of norm 1.
    pub(super) vector: Vec<c64>,
    pub(super) residual: f64,
}

/// Orthonormal vectors and their products with the operator.
struct Basis {
    vectors: Mat<f64>,
    products: Mat<f64>,
    size: usize,
}

/// Returns the normalized part of `vector` that is orthogonal to the orthonormal columns of `span`, if there is one.
fn orthonormalize(span: MatRef<f64>, mut vector: Col<f64>) -> Option<Col<f64>> {
    let initial_norm = vector.norm_l2();
    for _ in 0..2 {
        vector -= span * (span.transpose() * &vector);
    }
    let norm = vector.norm_l2();
    (norm > MIN_ORTHOGONAL_FRACTION * initial_norm).then(|| vector / norm)
}

/// Returns the real and the imaginary part.
pub(super) fn split_parts<'a>(entries: impl Iterator<Item = &'a c64>) -> [Col<f64>; 2] {
    let (real, imaginary): (Vec<f64>, Vec<f64>) = entries.map(|entry| (entry.re, entry.im)).unzip();
    [real, imaginary].map(Col::from_iter)
}

/// Returns more start vectors than `count`, so that every repeat of an eigenvalue is reached.
pub(super) fn generate_starts(dimension: usize, count: usize) -> Vec<Col<f64>> {
    (0..=count).map(|start| Col::from_fn(dimension, |index| kernel::noise(start * dimension + index))).collect()
}

/// Returns the `count` converged Ritz pairs of largest modulus, starting from the span of `directions`.
pub(super) fn iterate(
    operator: &mut Successor,
    side: Side,
    count: usize,
    mut directions: Vec<Col<f64>>,
    monitor: &Monitor,
) -> Result<Vec<RitzPair>, SolveError> {
    let dimension = operator.chain.state_count();
    let restart_size = 2 * count + 16;
    let max_size = (6 * count + 60).min(dimension);
    SolveError::check_allocation(2 * dimension * max_size * size_of::<f64>())?;
    let mut basis =
        Basis { vectors: Mat::zeros(dimension, max_size), products: Mat::zeros(dimension, max_size), size: 0 };
    let mut matvec_count = 0;
    let mut max_residual = f64::INFINITY;
    while matvec_count < MAX_MATVEC_COUNT {
        let previous_size = basis.size;
        for direction in directions.drain(..) {
            let vector = orthonormalize(basis.vectors.get(.., ..basis.size), direction);
            let Some(vector) = vector.filter(|_| basis.size < max_size) else { continue };
            let entries: Vec<f64> = vector.iter().copied().collect();
            let product = if side == Side::Direct { operator.times(&entries) } else { operator.occupancy(&entries) }?;
            basis.vectors.col_mut(basis.size).copy_from(vector);
            basis.products.col_mut(basis.size).copy_from(ColRef::from_slice(&product.values));
            basis.size += 1;
            matvec_count += 1;
        }
        let vectors = basis.vectors.get(.., ..basis.size);
        let products = basis.products.get(.., ..basis.size);
        let Ok(projection) = (vectors.transpose() * products).eigen() else { break };
        let mut order: Vec<usize> = (0..basis.size).collect();
        order.sort_by(|&left, &right| compare_eigenvalues(projection.S()[left], projection.S()[right]));
        let get_coefficients = |index: usize| split_parts(projection.U().col(index).iter());

        let leading_modulus = projection.S()[order[0]].norm();
        let mut pairs = Vec::new();
        for &index in order.iter().take(count) {
            let value = projection.S()[index];
            let [real, imaginary] = get_coefficients(index);
            let x = vectors * &real;
            let y = vectors * &imaginary;
            let residuals = [
                products * &real - value.re * &x + value.im * &y,
                products * &imaginary - value.re * &y - value.im * &x,
            ];
            let norm = x.norm_l2().hypot(y.norm_l2());
            let residual = residuals[0].norm_l2().hypot(residuals[1].norm_l2()) / norm;
            if residual > (RESIDUAL_TOLERANCE * value.norm()).max(RESIDUAL_FLOOR * leading_modulus) {
                directions.extend(residuals);
            }
            let vector = x.iter().zip(y.iter()).map(|(&re, &im)| c64::new(re, im) / norm).collect();
            pairs.push(RitzPair { value, vector, residual });
        }
        max_residual = pairs.iter().map(|pair| pair.residual).fold(0.0, f64::max) / leading_modulus;
        if directions.is_empty() || basis.size == dimension {
            return Ok(pairs);
        } else if basis.size == previous_size {
            break;
        }
        monitor.report(Progress::Bound(max_residual))?;
        if basis.size + directions.len() > max_size && max_size < dimension {
            let mut rotation = Mat::<f64>::zeros(basis.size, 0);
            for vector in order.iter().take(restart_size).flat_map(|&index| get_coefficients(index)) {
                if let Some(vector) = orthonormalize(rotation.as_ref(), vector) {
                    rotation.push_col(vector.as_ref());
                }
            }
            let vectors = vectors * &rotation;
            let products = products * &rotation;
            basis.size = rotation.ncols();
            basis.vectors.get_mut(.., ..basis.size).copy_from(vectors);
            basis.products.get_mut(.., ..basis.size).copy_from(products);
        }
    }
    Err(SolveError::Unproven { reached: max_residual, wanted: RESIDUAL_TOLERANCE })
}
