use mdp_core::Monitor;

use crate::SolveError;

/// How small the error bound must be.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tolerance {
    /// This share of the largest value, or the floor that rounding sets where that is larger.
    Relative(f64),
    /// This much, or else an error.
    Absolute(f64),
}

/// A rounding floor above this share of the values is no answer.
const WORST_FLOOR: f64 = 1e-2;

impl Default for Tolerance {
    fn default() -> Self {
        Self::Relative(1e-9)
    }
}

impl Tolerance {
    /// Checks that a solver can compare a bound with this tolerance.
    ///
    /// # Errors
    /// [`SolveError::Parameter`] if it is negative or NaN, or relative and infinite.
    pub fn validate(self) -> Result<(), SolveError> {
        if self.goal(1.0) >= 0.0 && !self.goal(0.0).is_nan() {
            return Ok(());
        }
        Err(SolveError::Parameter { name: "the tolerance", rule: "a finite, non-negative number" })
    }

    /// The bound to aim for when the largest value is `scale`.
    pub fn goal(self, scale: f64) -> f64 {
        match self {
            Self::Relative(share) => share * scale,
            Self::Absolute(bound) => bound,
        }
    }

    /// A tolerance `factor` times this one.
    pub fn scaled(self, factor: f64) -> Self {
        match self {
            Self::Relative(share) => Self::Relative(share * factor),
            Self::Absolute(bound) => Self::Absolute(bound * factor),
        }
    }

    /// Judges a bound that more work cannot lower, for values and rewards as large as `scale`.
    ///
    /// # Errors
    /// [`SolveError::Unproven`] if it misses an absolute tolerance, or exceeds 1% of `scale`.
    pub fn accept_floor(self, reached: f64, scale: f64) -> Result<(), SolveError> {
        self.validate()?;
        let allowed = match self {
            Self::Relative(share) => (share.max(WORST_FLOOR) * scale).max(1e-300),
            Self::Absolute(bound) => bound,
        };
        if reached <= allowed { Ok(()) } else { Err(SolveError::Unproven { reached, wanted: self.goal(scale) }) }
    }
}

/// What every solver can be told.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// How small the error bound must be; 10⁻⁹ of the largest value by default.
    pub tolerance: Tolerance,
    /// Hears of progress, and may cancel.
    pub monitor: Monitor,
}

impl From<Tolerance> for Options {
    fn from(tolerance: Tolerance) -> Self {
        Self { tolerance, ..Self::default() }
    }
}
