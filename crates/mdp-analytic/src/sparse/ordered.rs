//! A copy of a system in an order that suits its factors. Products are faster there too.

use std::sync::Arc;

use mdp_core::SparseRows;

use crate::{System, graph, kernel, moves::Moves};

pub(super) struct Ordered {
    pub(super) system: System<'static>,
    /// The state at each place.
    pub(super) states: Vec<u32>,
    /// The place of each state.
    pub(super) places: Vec<u32>,
}

impl Ordered {
    /// `moves` are those of the system, formed.
    pub(super) fn new(system: &System, moves: &Moves) -> Self {
        let states = graph::banded_order(system.size(), |state| moves.row(state).columns);
        let places = graph::places(&states);
        let rows = SparseRows::renumbered(&states, &places, |state| moves.row(state));
        let leaks = kernel::picked(&system.leaks, &states);
        Self { system: System::of_leaks(Arc::new(Moves::Sparse(rows.into())), leaks, system.discount), states, places }
    }
}

/// With about one move from each state the chain is nearly a forest, and an order of its own makes the factors exact.
/// A tridiagonal one's are exact as it stands.
pub(super) fn suits_its_order(moves: &Moves) -> bool {
    let (count, successors) = (moves.state_count(), |state| moves.row(state).columns);
    graph::is_tridiagonal(count, successors)
        || (graph::mean_degree(count, successors) > 1.5 && graph::is_banded(count, successors))
}
