//! Models from finance, operations, control and search.

use std::f64::consts::TAU;

use mdp_core::{Mdp, MdpBuilder, ModelError};

use super::explored;

/// An American put on a binomial lattice (Cox, Ross and Rubinstein, 1979). A state is the date and the number of rises.
pub fn option(dates: usize) -> Result<Mdp, ModelError> {
    explored(Some((0, 0)), |state: Option<(usize, usize)>| {
        let Some((date, rises)) = state else { return vec![(0, None, 1.0, 0.0)] };
        let price = 100.0 * (0.05 * (2.0 * rises as f64 - date as f64)).exp();
        let held = |rises| (date + 1 < dates).then_some((date + 1, rises));
        vec![(0, held(rises), 0.51, 0.0), (0, held(rises + 1), 0.49, 0.0), (1, None, 1.0, (100.0 - price).max(0.0))]
    })
}

/// The Bayesian two-armed bandit (Bellman, 1956). A state is each arm's wins and losses; after `pulls`, nothing is learnt.
pub fn bandit(pulls: usize) -> Result<Mdp, ModelError> {
    explored([0_usize; 4], |counts| {
        let outcome = |index: usize| {
            let mut next = counts;
            next[index] += usize::from(counts.iter().sum::<usize>() < pulls);
            (index / 2, next, (counts[index] + 1) as f64, f64::from(index.is_multiple_of(2)))
        };
        (0..4).map(outcome).collect()
    })
}

/// Swinging a pendulum up (Doya, 2000) with one of nine weak torques, to the nearest point of a square grid.
pub fn pendulum(side: usize) -> Result<Mdp, ModelError> {
    let (last, mut builder) = ((side - 1) as f64, MdpBuilder::new());
    for (state, action) in (0..side * side).flat_map(|state| (0..9).map(move |action| (state, action))) {
        let (angle, speed) = (TAU * (state / side) as f64 / side as f64, 16.0 * (state % side) as f64 / last - 8.0);
        let torque = 0.5 * (action as f64 - 4.0);
        let speed = (speed + 0.05 * (15.0 * angle.sin() + 3.0 * torque)).clamp(-8.0, 8.0);
        let row = ((angle + 0.05 * speed).rem_euclid(TAU) / TAU * side as f64).round() as usize % side;
        let column = ((speed + 8.0) / 16.0 * last).round() as usize;
        builder.add_row(state, action, row * side + column, 1.0, angle.cos() - 0.01 * torque * torque);
    }
    builder.build()
}

/// A reservoir (Little, 1955) through the weeks of the year, with five classes of inflow that persist.
pub fn reservoir(levels: usize) -> Result<Mdp, ModelError> {
    explored((0, 2, 0), |(week, inflow, stored): (usize, usize, usize)| {
        let season = (TAU * week as f64 / 52.0).sin();
        let water = stored + ((1.2 + season) * (2 * inflow + 1) as f64) as usize;
        let row = |(released, later): (usize, usize)| {
            let next = ((week + 1) % 52, later, (water - released).min(levels - 1));
            let power = (released as f64).sqrt() * (1.0 + stored as f64 / levels as f64);
            (released, next, 0.4_f64.powi(later.abs_diff(inflow) as i32), (2.0 - season) * power)
        };
        (0..=water.min(11)).flat_map(|released| (0..5).map(move |later| (released, later))).map(row).collect()
    })
}

/// Stock that keeps for four days and is sold oldest first (Nahmias, 1975). Under `orders` units are bought each day.
pub fn perishable(orders: usize) -> Result<Mdp, ModelError> {
    explored([0_usize; 4], |stock| {
        let row = |(order, demand): (usize, usize)| {
            let mut unmet = demand;
            let left = stock.map(|units| {
                let sold = units.min(unmet);
                unmet -= sold;
                units - sold
            });
            let reward = 3.0 * (demand - unmet) as f64 - order as f64 - 2.0 * left[0] as f64;
            let poisson = (1..=demand).map(|count| 5.0 / count as f64).product();
            (order, [left[1], left[2], left[3], order], poisson, reward)
        };
        (0..orders).flat_map(|order| (0..16).map(move |demand| (order, demand))).map(row).collect()
    })
}

/// The eight-puzzle (Doran and Michie, 1966), in which each move costs 1 until it is solved.
pub fn puzzle() -> Result<Mdp, ModelError> {
    let solved: [u8; 9] = std::array::from_fn(|place| place as u8);
    explored(solved, |tiles| {
        let gap = tiles.iter().position(|&tile| tile == 0).unwrap_or_default();
        let neighbours =
            (0..9).filter(|place| (place / 3_usize).abs_diff(gap / 3) + (place % 3).abs_diff(gap % 3) == 1);
        let slide = |(action, place)| {
            let mut next = tiles;
            next.swap(gap, place);
            (action, next, 1.0, -1.0)
        };
        neighbours.enumerate().map(slide).chain((tiles == solved).then_some((2, solved, 1.0, 0.0))).collect()
    })
}

/// The age of information (Kadota et al., 2018): one of three sensors is polled over a lossy channel, or none.
pub fn freshness(ages: usize) -> Result<Mdp, ModelError> {
    let mut builder = MdpBuilder::new();
    for state in 0..ages.pow(3) {
        let own = [state % ages, state / ages % ages, state / ages / ages];
        let (older, cost) = (own.map(|age| (age + 1).min(ages - 1)), own.iter().sum::<usize>() as f64);
        let number =
            |fresh: usize| (0..3).rfold(0, |all, sensor| all * ages + older[sensor] * usize::from(sensor != fresh));
        for (sensor, success) in [0.15, 0.3, 0.6].into_iter().enumerate() {
            builder.add_row(state, sensor, number(sensor), success, -cost - 8.0);
            builder.add_row(state, sensor, number(3), 1.0 - success, -cost - 8.0);
        }
        builder.add_row(state, 3, number(3), 1.0, -cost);
    }
    builder.build()
}

/// A recommender (Shani, Heckerman and Brafman, 2005). The state is the last item bought, and the item that is shown, one
/// of 200, becomes likelier to follow. Buyers favour a few best sellers and items near their last.
pub fn recommender(items: usize) -> Result<Mdp, ModelError> {
    let mut builder = MdpBuilder::new();
    for (state, action) in (0..items).flat_map(|state| (0..200).map(move |action| (state, action))) {
        let (shown, profit) =
            ((state + action * action + 1) % items, |item: usize| 1.0 + (item * 7919 % 101) as f64 / 10.0);
        let usual =
            (1..=4).flat_map(|rank| [rank * rank, (state + rank) % items].map(|item| (item, 1.0 / rank as f64)));
        for (item, weight) in usual.chain([(shown, 12.0 / (profit(shown) * (1.0 + action as f64).sqrt()))]) {
            builder.add_row(state, action, item, weight, profit(item));
        }
    }
    builder.build_normalized()
}
