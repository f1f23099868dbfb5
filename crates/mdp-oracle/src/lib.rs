//! Exact answers in rational arithmetic, and random small models to ask them of.
//!
//! Nothing here shares a method with the solvers. Discount 1 and the long run come from a discount of 1 − 2⁻²⁰⁰, through
//! V = gain / (1 − γ) + bias + O(1 − γ), with no look at the chain's structure.

mod exact;
mod random;

pub use exact::{Exact, ExactChain, distance, exact, to_f64};
pub use random::{Shape, all_policies, random_mdp, random_policy};
