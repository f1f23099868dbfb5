//! Models from operations research.

use mdp_core::Mdp;

use super::tabulate;
use crate::SimError;

/// A queue with room for `states` − 1 customers. In each step one arrives with probability 0.35, or one is served with
/// probability 0.2, 0.4 or 0.6 at a cost of 0, 1 or 4. Each waiting customer costs 0.05 a step.
///
/// # Errors
/// If there are no states or too many.
pub fn queue(states: usize) -> Result<Mdp, SimError> {
    const ARRIVAL: f64 = 0.35;
    const SERVICES: [(f64, f64); 3] = [(0.2, 0.0), (0.4, 1.0), (0.6, 4.0)];
    tabulate((states, SERVICES.len(), 3), |waiting, action, transition| {
        let (service, cost) = SERVICES[action];
        let reward = 0.0 - cost - 0.05 * waiting as f64;
        transition
            .add_sample(waiting.saturating_sub(1), service, reward)
            .add_sample(waiting, 1.0 - service - ARRIVAL, reward)
            .add_sample((waiting + 1).min(states - 1), ARRIVAL, reward);
    })
}

/// A store that holds up to `states` − 1 items. Action a orders 2a items, of which those that fit arrive at once; then
/// demand, triangular on 0 to `demands` − 1, is met from stock or lost. An item sells for 4 and costs 2, an order costs
/// 5, and an item left over costs 0.02.
///
/// # Errors
/// If a count is 0 or the model is too large.
pub fn inventory(states: usize, orders: usize, demands: usize) -> Result<Mdp, SimError> {
    SimError::require(demands > 0, "the number of demands", "at least 1")?;
    let weight = |demand: usize| (demand + 1).min(demands - demand) as f64;
    let total: f64 = (0..demands).map(weight).sum();
    tabulate((states, orders, demands), |stock, action, transition| {
        let held = (stock + 2 * action).min(states - 1);
        let cost = if action == 0 { 0.0 } else { 5.0 + 4.0 * action as f64 };
        for demand in (0..demands).rev() {
            let left = held.saturating_sub(demand);
            transition.add_sample(left, weight(demand) / total, 4.0 * (held - left) as f64 - cost - 0.02 * left as f64);
        }
    })
}

/// A machine that wears through `states` conditions, from new to broken. Running it (action 0) earns 10 when new and
/// less with wear, and wears it by one condition with probability 0.3; a broken one costs 10 a step. Replacing it
/// (action 1) costs 25.
///
/// # Errors
/// With fewer than 2 states, or too many.
pub fn machine_replacement(states: usize) -> Result<Mdp, SimError> {
    SimError::require(states >= 2, "the number of states", "at least 2")?;
    tabulate((states, 2, 2), |wear, action, transition| {
        let earned = 10.0 * (1.0 - wear as f64 / (states - 1) as f64);
        match action {
            1 => transition.add_sample(0, 1.0, -25.0),
            _ if wear == states - 1 => transition.add_sample(wear, 1.0, -10.0),
            _ => transition.add_sample(wear, 0.7, earned).add_sample(wear + 1, 0.3, earned),
        };
    })
}

/// An invasive population of up to `states` − 1, which grows by a factor of 1.3 a year if left (action 0) and 0.6 if
/// treated (action 1), give or take 0.2; one more arrives from outside with probability 0.1. The damage is 10 a year at
/// full size, and a treatment costs 2.
///
/// # Errors
/// With fewer than 2 states, or too many.
pub fn invasive_species(states: usize) -> Result<Mdp, SimError> {
    SimError::require(states >= 2, "the number of states", "at least 2")?;
    tabulate((states, 2, 9), |population, action, transition| {
        let (growth, cost) = [(1.3, 0.0), (0.6, 2.0)][action];
        let reward = 0.0 - cost - 10.0 * population as f64 / (states - 1) as f64;
        for (weather, chance) in [(-0.2, 0.25), (0.0, 0.5), (0.2, 0.25)] {
            for (arrivals, share) in [(0.0, 0.9), (1.0, 0.1)] {
                // Rounded at random, so that the mean is kept.
                let size = ((growth + weather) * population as f64 + arrivals).min((states - 1) as f64);
                transition.add_sample(size as usize, chance * share * (1.0 - size.fract()), reward);
                transition.add_sample(size as usize + 1, chance * share * size.fract(), reward);
            }
        }
    })
}
