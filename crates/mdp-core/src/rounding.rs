//! What floating point does to a model's numbers.

/// How far probabilities may sum from 1 and still be rescaled without being asked.
pub const SUM_TOLERANCE: f64 = 1e-5;

/// Bounds the relative error of a result of `operations` roundings: n·u / (1 − n·u), with u = 2⁻⁵³.
#[inline]
pub fn relative_error(operations: usize) -> f64 {
    let first_order = operations as f64 * (f64::EPSILON / 2.0);
    first_order / (1.0 - first_order)
}

/// What to divide `terms` probabilities by so that they sum to 1.
///
/// A `sum` that is 1 up to its own rounding gives 1, so that saving and loading a model changes no digit.
#[inline]
pub fn divisor_to_one(sum: f64, terms: usize) -> f64 {
    if (sum - 1.0).abs() <= relative_error(2 * terms) { 1.0 } else { sum }
}

/// Rounds to zero a mean of `terms` rewards that is within its own rounding error of zero.
///
/// `magnitude` is the same mean of their absolute values. At discount 1 this keeps a fair bet from being worth ±∞.
#[inline]
pub fn settle_reward(mean: f64, magnitude: f64, terms: usize) -> f64 {
    if mean.abs() <= relative_error(terms + 1) * magnitude { 0.0 } else { mean }
}
