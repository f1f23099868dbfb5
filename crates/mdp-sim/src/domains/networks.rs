//! Models whose states form a lattice or a ring.

use mdp_core::Mdp;

use super::tabulate;
use crate::SimError;

/// Three queues in a row, each with room for `room` − 1 jobs. A job arrives with probability 0.2. Each station finishes
/// one with probability 0.15, or 0.4 if action 0, 1 or 2 sends the one spare worker there. Each job costs 1 a step.
///
/// # Errors
/// If there is no room, or the model is too large.
pub fn tandem(room: usize) -> Result<Mdp, SimError> {
    tabulate((room.saturating_pow(3), 3, 5), |state, helped, transition| {
        let (strides, jobs) = ([1, room, room * room], [state % room, state / room % room, state / room / room]);
        let reward = 0.0 - jobs.iter().sum::<usize>() as f64;
        transition.add_sample(state + usize::from(jobs[0] + 1 < room), 0.2, reward).add_sample(state, 0.1, reward);
        for station in 0..3 {
            let can_finish = jobs[station] > 0 && jobs.get(station + 1).is_none_or(|&waiting| waiting + 1 < room);
            let next =
                if can_finish { state + strides.get(station + 1).unwrap_or(&0) - strides[station] } else { state };
            transition.add_sample(next, if station == helped { 0.4 } else { 0.15 }, reward);
        }
    })
}

/// A long circular route, on which pay rises and falls like a sine over every 100 stops. Action 0 goes to the next stop,
/// or is held up with probability 0.1; action 1 skips a stop at a cost of 0.3.
///
/// # Errors
/// If there are no states or too many.
pub fn ring(states: usize) -> Result<Mdp, SimError> {
    tabulate((states, 2, 2), |stop, action, transition| {
        let pay = (std::f64::consts::TAU * stop as f64 / 100.0).sin();
        match action {
            0 => transition.add_sample((stop + 1) % states, 0.9, pay).add_sample(stop, 0.1, pay),
            _ => transition.add_sample((stop + 2) % states, 1.0, pay - 0.3),
        };
    })
}
