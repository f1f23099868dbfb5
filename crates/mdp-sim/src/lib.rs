//! Models to try things on, and ways to run them.
//!
//! [`domains`] and [`Grid`] build models of any size. [`Simulation`] writes logs from a model, [`Environment`] steps
//! through one, and [`Recorder`] numbers the samples of a [`Simulator`] of your own.
//!
//! ```
//! use mdp_core::Policy;
//! use mdp_sim::{Simulation, domains};
//!
//! let mdp = domains::river_swim(6)?.mdp;
//! let log = Simulation::new(&mdp, &Policy::uniform(&mdp), None)?.run(0..10, 50, 7);
//! assert_eq!(log.samples().len(), 500);
//! # Ok::<(), mdp_sim::SimError>(())
//! ```

pub mod domains;
mod dynamics;
mod environment;
mod error;
mod grid;
mod grid_map;
mod recorder;
mod simulation;

pub use environment::{Environment, Step};
pub use error::SimError;
pub use grid::{Cell, Grid};
pub use rand_chacha::ChaCha8Rng as Random;
pub use recorder::{Recorder, Simulator};
pub use simulation::Simulation;

/// A model and where its episodes begin.
#[derive(Clone, Debug, PartialEq)]
pub struct Domain {
    /// The model.
    pub mdp: mdp_core::Mdp,
    /// The probability that an episode begins in each state.
    pub initial: Vec<f64>,
}

impl Domain {
    /// Episodes begin uniformly in the states that are `starts`.
    pub(crate) fn starting(mdp: mdp_core::Mdp, starts: impl Fn(usize) -> bool) -> Result<Self, SimError> {
        let count = (0..mdp.state_count()).filter(|&state| starts(state)).count();
        SimError::require(count > 0, "some state", "open to start in")?;
        Ok(Self { initial: (0..mdp.state_count()).map(|state| f64::from(starts(state)) / count as f64).collect(), mdp })
    }
}
