use crate::{Backend, Solver};

/// Picks a back end for each system: dense for a small one, sparse otherwise, and dense again where the sparse methods
/// stall or would do a dense factorisation slowly. Even on a full matrix, iteration is mostly the faster.
#[derive(Clone, Copy, Debug, Default)]
pub struct Auto;

impl Backend for Auto {
    fn solver(&self) -> Box<dyn Solver> {
        #[cfg(all(feature = "dense", feature = "sparse"))]
        return Box::new(crate::choice::AutoSolver::default());
        #[cfg(not(feature = "sparse"))]
        return crate::Dense.solver();
        #[cfg(not(feature = "dense"))]
        return crate::Sparse.solver();
    }
}
