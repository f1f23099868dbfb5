//! Models that the benchmark alone uses.

mod applied;
mod games_and_trade;
mod textbook;

use std::{collections::HashMap, hash::Hash};

use mdp_core::{Mdp, MdpBuilder, ModelError};

pub use applied::*;
pub use games_and_trade::*;
pub use textbook::*;

/// The model of all that `start` reaches, numbered in the order of discovery. `rows` gives each action of a state with
/// a next state, its weight and the reward.
fn explored<State: Copy + Eq + Hash>(
    start: State,
    rows: impl Fn(State) -> Vec<(usize, State, f64, f64)>,
) -> Result<Mdp, ModelError> {
    let (mut states, mut numbers, mut builder) = (vec![start], HashMap::from([(start, 0)]), MdpBuilder::new());
    let mut number = 0;
    while let Some(&state) = states.get(number) {
        for (action, next, weight, reward) in rows(state) {
            let next = *numbers.entry(next).or_insert_with(|| {
                states.push(next);
                states.len() - 1
            });
            builder.add_row(number, action, next, weight, reward);
        }
        number += 1;
    }
    builder.build_normalized()
}
