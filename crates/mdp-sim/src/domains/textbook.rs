//! Chains and small examples from the literature.

use mdp_core::MdpBuilder;

use super::tabulate;
use crate::{Domain, SimError};

/// States in a row with absorbing ends, starting in the middle. Action 0 goes left and 1 right, with probability `success`,
/// and otherwise stays. Heading into the right end pays 1, and into the left end costs 1.
///
/// # Errors
/// With fewer than 3 states, or if `success` is no probability.
pub fn chain(states: usize, success: f64) -> Result<Domain, SimError> {
    SimError::require(states >= 3, "the number of states", "at least 3")?;
    SimError::require((0.0..=1.0).contains(&success), "the chance of success", "from 0 to 1")?;
    let mdp = tabulate((states, 2, 2), |state, action, transition| {
        if state == 0 || state == states - 1 {
            transition.add_sample(state, 1.0, 0.0);
        } else {
            let aim = state + 2 * action - 1;
            let reward = f64::from(aim == states - 1) - f64::from(aim == 0);
            transition.add_sample(aim, success, reward).add_sample(state, 1.0 - success, reward);
        }
    })?;
    Domain::starting(mdp, |state| state == states / 2)
}

/// River swim (Strehl and Littman, 2008), at any length (theirs is 6). Drifting left is sure and pays 5 at the bank;
/// swimming right often fails, but pays 10,000 for holding the far end.
///
/// # Errors
/// With fewer than 3 states.
pub fn river_swim(states: usize) -> Result<Domain, SimError> {
    SimError::require(states >= 3, "the number of states", "at least 3")?;
    let mdp = tabulate((states, 2, 3), |state, action, transition| {
        match (action, state) {
            (0, _) => transition.add_sample(state.saturating_sub(1), 1.0, if state == 0 { 5.0 } else { 0.0 }),
            (_, 0) => transition.add_sample(0, 0.7, 0.0).add_sample(1, 0.3, 0.0),
            _ if state == states - 1 => transition.add_sample(state - 1, 0.7, 0.0).add_sample(state, 0.3, 10_000.0),
            _ => transition.add_sample(state - 1, 0.1, 0.0).add_sample(state, 0.6, 0.0).add_sample(state + 1, 0.3, 0.0),
        };
    })?;
    Domain::starting(mdp, |state| state == 1 || state == 2)
}

/// Cake world (Bellemare and others, 2016). Cake pays 1, but half the time leads to a state worth −2(1 + `epsilon`)/γ at
/// the discount that it is built for; so abstaining is better, by exactly `epsilon`.
///
/// # Errors
/// Unless 0 < `discount` < 1.
pub fn cake_world(epsilon: f64, discount: f64) -> Result<Domain, SimError> {
    SimError::require(discount > 0.0 && discount < 1.0, "the discount", "between 0 and 1")?;
    let regret = -2.0 * (1.0 + epsilon) / discount * (1.0 - discount);
    let mut builder = MdpBuilder::new();
    builder.add_row(0, 0, 0, 0.5, 1.0).add_row(0, 0, 1, 0.5, 1.0).add_row(0, 1, 0, 1.0, 0.0);
    Domain::starting(builder.add_row(1, 0, 1, 1.0, regret).add_row(1, 1, 1, 1.0, regret).build()?, |state| state == 0)
}

/// Sure moves, given as the next state and reward of both actions of each state. Episodes begin in the first.
fn sure_moves(moves: &[[(usize, f64); 2]]) -> Result<Domain, SimError> {
    let mdp = tabulate((moves.len(), 2, 1), |state, action, transition| {
        transition.add_sample(moves[state][action].0, 1.0, moves[state][action].1);
    })?;
    Domain::starting(mdp, |state| state == 0)
}

/// Two circles (Zhang, Boehmer and Whiteson, 2019). The one choice is between a loop that pays 5 soon and one that pays
/// 10 later.
///
/// # Errors
/// None in practice.
pub fn two_circles() -> Result<Domain, SimError> {
    let mut moves = [1, 2, 3, 4, 8, 6, 7, 4, 9, 10, 0].map(|next| [(next, 0.0); 2]);
    (moves[0][1], moves[3], moves[5]) = ((5, 0.0), [(4, 10.0); 2], [(6, 5.0); 2]);
    sure_moves(&moves)
}

/// The counterexample of Imani, Graves and White (2018). After one choice, the two states that follow pay 2 for action 0
/// and 1 for action 1.
///
/// # Errors
/// None in practice.
pub fn imani() -> Result<Domain, SimError> {
    sure_moves(&[[(1, 0.0), (2, 0.0)], [(3, 2.0), (3, 0.0)], [(3, 0.0), (3, 1.0)], [(3, 0.0); 2]])
}

/// The two-state example of Puterman (1994): earn 5 and perhaps stay, or earn 10 and move on to where each step costs 1.
///
/// # Errors
/// None in practice.
pub fn two_state() -> Result<Domain, SimError> {
    let mut builder = MdpBuilder::new();
    builder
        .add_row(0, 0, 0, 0.5, 5.0)
        .add_row(0, 0, 1, 0.5, 5.0)
        .add_row(0, 1, 1, 1.0, 10.0)
        .add_row(1, 2, 1, 1.0, -1.0);
    Domain::starting(builder.build()?, |_| true)
}
