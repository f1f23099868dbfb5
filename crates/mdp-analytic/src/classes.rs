//! The closed classes of a chain: the sets of states that it never leaves and in which it never stops.

use crate::{Chain, graph::Components, moves::Moves};

pub(crate) struct Classes {
    pub(crate) components: Components,
    /// The components that are closed.
    pub(crate) closed: Vec<usize>,
    is_closed: Vec<bool>,
}

impl Classes {
    /// `moves` is the chain's own matrix, formed.
    pub(crate) fn new(chain: &Chain, moves: &Moves) -> Self {
        let components = Components::new(chain.state_count(), |state| moves.row(state).columns);
        let stays = |state: usize| {
            let is_inside = |&next: &u32| components.of(next as usize) == components.of(state);
            chain.stops[state] == 0.0 && moves.row(state).columns.iter().all(is_inside)
        };
        let is_closed: Vec<bool> = (0..components.count()).map(|index| components.members(index).all(stays)).collect();
        let closed = (0..components.count()).filter(|&index| is_closed[index]).collect();
        Self { components, closed, is_closed }
    }

    pub(crate) fn is_recurrent(&self, state: usize) -> bool {
        self.is_closed[self.components.of(state)]
    }

    /// Gives each component the marks (bit flags) of all that it can reach.
    pub(crate) fn mark_upstream(&self, moves: &Moves, marks: &mut [u8]) {
        for component in 0..self.components.count() {
            self.for_each_target(moves, component, |target| marks[component] |= marks[target]);
        }
    }

    /// Gives each component the marks of all that can reach it.
    pub(crate) fn mark_downstream(&self, moves: &Moves, marks: &mut [u8]) {
        for component in (0..self.components.count()).rev() {
            if marks[component] != 0 {
                self.for_each_target(moves, component, |target| marks[target] |= marks[component]);
            }
        }
    }

    fn for_each_target(&self, moves: &Moves, component: usize, mut visit: impl FnMut(usize)) {
        for state in self.components.members(component) {
            moves.row(state).columns.iter().for_each(|&next| visit(self.components.of(next as usize)));
        }
    }
}

impl Chain<'_> {
    /// The closed classes, each as its states in increasing order. A terminal state is not one.
    pub fn closed_classes(&self) -> Vec<Vec<usize>> {
        let classes = Classes::new(self, &self.moves.formed());
        let mut found: Vec<Vec<usize>> =
            classes.closed.iter().map(|&class| classes.components.members(class).collect()).collect();
        found.iter_mut().for_each(|class| class.sort_unstable());
        found.sort_unstable();
        found
    }
}
