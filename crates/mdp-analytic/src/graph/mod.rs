//! The shape of a chain or model as a directed graph, found without recursion.
//!
//! A graph is its number of states and a function from a state to its successors, which may repeat.

mod components;
mod depth_first;
mod order;
mod probe;

pub use components::Components;
pub use order::{banded_order, places};
pub(crate) use probe::spread;
#[cfg(feature = "sparse")]
pub(crate) use probe::{Shape, has_islands, is_one_way, is_tridiagonal, mean_degree};
pub use probe::{is_banded, is_deep};
