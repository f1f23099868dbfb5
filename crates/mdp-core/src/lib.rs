//! The vocabulary of tabular Markov decision processes: models, policies and samples.
//!
//! States and actions are numbered from 0. Each state has its own set of valid actions, and a state with none is
//! *terminal*. A valid state and action are a *pair*; pairs are numbered in order of state, then action. A pair's
//! [`Branch`]es either move to a state or end the episode, and each pays its own reward.
//!
//! Build a model with [`MdpBuilder`], [`SortedBuilder`] or [`Mdp::from_dense`]. The frozen [`Mdp`] is what solvers read.
//!
//! ```
//! use mdp_core::{MdpBuilder, Policy};
//!
//! let mut builder = MdpBuilder::new();
//! builder.transition(0, 1).add_sample(0, 0.75, -1.0).add_sample(1, 0.25, 7.0);
//! let mdp = builder.build()?;
//!
//! assert_eq!(mdp.rewards(), [1.0]);
//! assert_eq!(mdp.pair(0, 0), None); // an invalid action
//! assert!(mdp.is_terminal(1));
//! assert_eq!(Policy::uniform(&mdp).probability(0, 1), 1.0);
//! # Ok::<(), mdp_core::ModelError>(())
//! ```

mod builder;
pub mod cpu;
mod dense;
mod discount;
mod error;
mod labels;
mod model;
mod monitor;
mod outcomes;
mod policy;
mod products;
mod ranks;
mod renumber;
mod rounding;
mod rows;
mod sample;
mod sorted_builder;
mod transition;

pub use builder::MdpBuilder;
pub use dense::DenseMdp;
pub use discount::Discount;
pub use error::ModelError;
pub use labels::Labels;
pub use model::Mdp;
pub use monitor::{Cancelled, Monitor, Progress};
pub use outcomes::Outcomes;
pub use policy::Policy;
pub use rounding::{SUM_TOLERANCE, divisor_to_one, relative_error, settle_reward};
pub use rows::{Row, SparseRows};
pub use sample::Sample;
pub use sorted_builder::SortedBuilder;
pub use transition::{Branch, Next, Transition};

/// The most states, and the most actions, that a model may have.
pub const MAX_STATES: usize = 1 << 30;
