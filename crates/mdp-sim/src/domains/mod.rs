//! Built-in models.

mod grids;
mod networks;
mod operations;
mod random;
mod shop;
mod textbook;

pub use grids::{four_minima, four_rooms, many_minima, sutton_barto_3_5, sutton_barto_4_1, two_minima};
use mdp_core::{Mdp, SortedBuilder, Transition};
pub use networks::{ring, tandem};
pub use operations::{invasive_species, inventory, machine_replacement, queue};
pub use random::{clusters, garnet, popular, shuffled};
pub use shop::{SHOP_OFFERS, SHOP_PAGES, shop};
pub use textbook::{cake_world, chain, imani, river_swim, two_circles, two_state};

use crate::SimError;

/// The most branches that a generated model may have; they take about 20 bytes each.
pub const MAX_BRANCHES: usize = 500_000_000;

/// Builds a model in order, with `describe` filling in each state and action with at most `width` branches.
pub(crate) fn tabulate(
    (states, actions, width): (usize, usize, usize),
    mut describe: impl FnMut(usize, usize, &mut Transition),
) -> Result<Mdp, SimError> {
    SimError::require(states > 0 && actions > 0, "the numbers of states and actions", "at least 1")?;
    let branches = states.saturating_mul(actions).saturating_mul(width);
    SimError::require(branches <= MAX_BRANCHES, "the number of transitions", "at most 500 million")?;
    let mut builder = SortedBuilder::new(states, actions)?.with_capacity(states * actions, branches);
    let mut transition = Transition::new();
    for state in 0..states {
        for action in 0..actions {
            describe(state, action, transition.clear());
            builder.push(state, action, transition.branches())?;
        }
    }
    Ok(builder.finish())
}
