use mdp_core::{ModelError, Monitor};

use crate::{SolveError, System};

/// Which of the two systems to solve.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// A·x = b, for values and columns of Φ.
    Direct,
    /// Aᵀ·x = b, for occupancy and rows of Φ.
    Transposed,
}

/// One linear solve. It is done when no entry of the residual exceeds `absolute`, or `relative` times the largest of x.
#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    /// Which system.
    pub side: Side,
    /// The right-hand side, scaled so that its largest entry is about 1.
    pub rhs: &'a [f64],
    /// A residual that is small enough.
    pub absolute: f64,
    /// A residual that is small enough, as a share of the solution.
    pub relative: f64,
    /// To be told now and then that work goes on.
    pub monitor: &'a Monitor,
}

/// A way to solve linear systems: `Dense`, `Sparse`, [`Auto`](crate::Auto), or your own.
pub trait Backend: Sync {
    /// A fresh solver.
    fn solver(&self) -> Box<dyn Solver>;
}

/// Proposes solutions to a system, keeping its factors between calls.
///
/// Every proposal is checked, so a poor one costs time and never correctness.
pub trait Solver: Send + Sync {
    /// The best solution that the present method finds with reasonable work.
    ///
    /// # Errors
    /// If the system is too large for this back end, or the monitor cancels.
    fn solve(&mut self, system: &System, request: Request) -> Result<Vec<f64>, SolveError>;

    /// Moves on to a surer and costlier method, or returns `false` if there is none.
    fn strengthen(&mut self) -> bool;

    /// Drops the factors, because the next system is another, similar one.
    fn forget(&mut self);

    /// The method last used, in a few words.
    fn method(&self) -> &'static str;
}

impl dyn Solver {
    /// Solves with a right-hand side of any scale, which `request.absolute` shares.
    ///
    /// # Errors
    /// As [`Solver::solve`], [`SolveError::Overflow`] if the right-hand side is not finite, and [`ModelError::Shape`] if
    /// the solution has the wrong length.
    pub fn solve_unscaled(&mut self, system: &System, request: Request) -> Result<Vec<f64>, SolveError> {
        let largest = crate::kernel::largest(request.rhs);
        if !largest.is_finite() {
            return Err(SolveError::Overflow);
        } else if (1e-9..1e9).contains(&largest) {
            return self.solve_checked(system, request);
        } else if largest == 0.0 {
            return Ok(vec![0.0; system.size()]);
        }
        let rhs: Vec<f64> = request.rhs.iter().map(|entry| entry / largest).collect();
        let scaled =
            self.solve_checked(system, Request { rhs: &rhs, absolute: request.absolute / largest, ..request })?;
        let unscale = |entry: f64| match entry * largest {
            product if product.is_infinite() && entry.abs() < 1e20 => Err(SolveError::Overflow),
            product => Ok(product),
        };
        scaled.into_iter().map(unscale).collect()
    }

    fn solve_checked(&mut self, system: &System, request: Request) -> Result<Vec<f64>, SolveError> {
        let solution = self.solve(system, request)?;
        ModelError::check_length("the solver's solution", system.size(), solution.len())?;
        Ok(solution)
    }
}
