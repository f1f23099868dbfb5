//! What a fixed policy does: its successor representation, values and occupancy, each with a proven error bound.
//!
//! A policy π turns a model into a [`Chain`] with moves P_π and rewards r_π. The successor representation
//! Φ = (I − γP_π)⁻¹ counts discounted visits, the start included, and V_π = Φ r_π. [`Successor`] applies Φ without
//! forming it. A [`Backend`] proposes solutions, and a certificate that does not trust it bounds their error.
//!
//! The features `dense` (faer) and `sparse` (sprs) each provide a back end; [`Auto`] picks among those built.
//!
//! ```
//! use mdp_analytic::{Auto, Options, policy_values};
//! use mdp_core::{Discount, MdpBuilder, Policy};
//!
//! let mdp = MdpBuilder::new().add_row(0, 0, 0, 0.75, -1.0).add_row(0, 0, 1, 0.25, -1.0).build()?;
//! let found = policy_values(&mdp, &Policy::uniform(&mdp), Discount::ONE, &Auto, &Options::default())?;
//! assert!((found.values[0] + 4.0).abs() <= found.error_bound);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#[cfg(not(any(feature = "dense", feature = "sparse")))]
compile_error!("mdp-analytic needs a back end: turn on its feature `dense`, `sparse` or both");

mod auto;
mod backend;
mod bounded;
mod certified;
mod chain;
#[cfg(all(feature = "dense", feature = "sparse"))]
mod choice;
mod chosen;
mod classes;
#[cfg(feature = "dense")]
mod dense;
mod distinct;
mod error;
mod gradient;
pub mod graph;
pub mod kernel;
mod long_run;
mod merge;
mod moves;
mod options;
mod policy_system;
mod residual;
mod row_blocks;
#[cfg(feature = "sparse")]
mod sparse;
mod steps;
mod successor;
mod system;

pub use auto::Auto;
pub use backend::{Backend, Request, Side, Solver};
pub use bounded::Bounded;
pub use chain::{Chain, NO_PAIR};
#[cfg(feature = "dense")]
pub use dense::{Dense, Eigenpair, MAX_DENSE_STATES};
pub use distinct::DistinctRows;
pub use error::SolveError;
pub use gradient::{Gradients, gradients};
pub use long_run::{GainAndBias, LongRun};
pub use options::{Options, Tolerance};
pub use policy_system::{PolicyBlock, PolicySystem};
#[cfg(feature = "sparse")]
pub use sparse::{Sparse, to_sprs};
#[cfg(feature = "dense")]
pub use steps::successor_representation;
pub use steps::{action_values, policy_rewards, policy_transitions, policy_values, values_from_successor};
pub use successor::Successor;
pub use system::System;
