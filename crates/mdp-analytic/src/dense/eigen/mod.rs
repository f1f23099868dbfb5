//! Leading eigenpairs of Φ.
//!
//! A small residual does not locate an eigenvalue of a non-normal matrix. The eigenvalues of Φ are those of its strongly
//! connected components, so each component is treated separately. A single state has its eigenvalue in closed form. A
//! reversible component is diagonally similar to a symmetric matrix. In any other component, the left eigenvectors give
//! the condition number of each eigenvalue.

mod balancing;
mod component;
mod eigenvector;
mod gmres;
mod krylov;
mod submatrix;

use faer::c64;

use crate::{Options, SolveError, Successor, Tolerance, graph::Components};
use component::ComponentEigenpair;
use submatrix::Problem;

const MAX_EIGENPAIRS: usize = 200;
/// The limit on ‖Φx − λx‖, relative to the leading |λ|.
const MAX_RELATIVE_RESIDUAL: f64 = 1e-9;
/// The limit on the estimated error of λ, relative to |λ|.
const MAX_RELATIVE_UNCERTAINTY: f64 = 1e-5;
/// The tolerance of each product with Φ.
const SOLVE_TOLERANCE: Tolerance = Tolerance::Relative(1e-13);
/// The limit on such products in one iterative method.
const MAX_MATVEC_COUNT: usize = 20_000;

/// An eigenvalue of Φ and its right eigenvector, each as real and imaginary parts.
#[derive(Clone, Debug, PartialEq)]
pub struct Eigenpair {
    /// λ. Its estimated error, the residual times its condition number, is at most 10⁻⁵·|λ|.
    pub value: [f64; 2],
    /// x, of length 1, with its largest entry real and positive.
    pub vector: Vec<[f64; 2]>,
    /// ‖Φx − λx‖₂.
    pub residual: f64,
}

impl Successor<'_> {
    /// The `count` eigenvalues of Φ that are largest in modulus, repeats included, and their eigenvectors. The repeats of
    /// a defective eigenvalue share an eigenvector.
    ///
    /// # Errors
    /// If `count` is 0 or exceeds the number of states or 200, Φ has infinite entries, the iteration does not converge, or
    /// an eigenvalue is too ill-conditioned to determine.
    /// ```
    /// # use {mdp_analytic::{Auto, Chain, Options, Successor}, mdp_core::Discount};
    /// let chain = Chain::from_dense_transitions(2, vec![0.0, 1.0, 1.0, 0.0])?;
    /// let leading = Successor::new(&chain, Discount::new(0.5)?, &Auto, &Options::default()).eigenpairs(1)?;
    /// assert!((leading[0].value[0] - 2.0).abs() < 1e-9);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn eigenpairs(&mut self, count: usize) -> Result<Vec<Eigenpair>, SolveError> {
        self.chain.validity.clone()?;
        if !(1..=self.chain.state_count().min(MAX_EIGENPAIRS)).contains(&count) {
            return Err(SolveError::Parameter {
                name: "the number of eigenvalues",
                rule: "from 1 to the number of states, and at most 200",
            });
        } else if let Some(state) =
            self.classes.as_ref().and_then(|classes| classes.components.members(classes.closed[0]).min())
        {
            return Err(SolveError::Endless { state });
        }
        let problem = Problem::new(self)?;
        let components = Components::new(self.chain.state_count(), |state| problem.transitions.row(state).columns);
        let leading = select_leading(&problem, &components, count)?;
        for (rank, pair) in (1..).zip(&leading) {
            let modulus = pair.value.norm();
            if pair.uncertainty > MAX_RELATIVE_UNCERTAINTY * modulus {
                return Err(SolveError::UndeterminedEigenvalue { rank, modulus, uncertainty: pair.uncertainty });
            }
        }
        let max_residual = MAX_RELATIVE_RESIDUAL * leading[0].value.norm();
        let options = self.options.clone();
        self.set_options(&Options::from(SOLVE_TOLERANCE));
        let complete = |pair: &ComponentEigenpair| {
            let vector = eigenvector::extend_to_chain(&problem, &components, pair)?;
            eigenvector::verify(self, pair.value, vector, max_residual)
        };
        let result = leading.iter().map(complete).collect();
        self.set_options(&options);
        result
    }
}

/// Returns the `count` eigenpairs of largest modulus among those of all components.
fn select_leading(
    problem: &Problem,
    components: &Components,
    count: usize,
) -> Result<Vec<ComponentEigenpair>, SolveError> {
    let bound_modulus = |component| (problem.bound_spectral_radius(components, component), component);
    let mut candidates: Vec<(f64, usize)> = (0..components.count()).map(bound_modulus).collect();
    candidates.sort_by(|left, right| right.0.total_cmp(&left.0));
    let mut leading: Vec<ComponentEigenpair> = Vec::new();
    for (max_modulus, component) in candidates {
        if leading.get(count - 1).is_some_and(|last| last.value.norm() >= max_modulus) {
            break;
        }
        leading.extend(component::find_eigenpairs(problem, components, component, count)?);
        leading.sort_by(|left, right| compare_eigenvalues(left.value, right.value));
        leading.truncate(count);
    }
    Ok(leading)
}

/// Orders by decreasing modulus, and conjugates by decreasing imaginary part.
fn compare_eigenvalues(left: c64, right: c64) -> std::cmp::Ordering {
    right.norm().total_cmp(&left.norm()).then(right.im.total_cmp(&left.im))
}

fn compute_norm(vector: &[c64]) -> f64 {
    vector.iter().map(c64::norm_sqr).sum::<f64>().sqrt()
}
