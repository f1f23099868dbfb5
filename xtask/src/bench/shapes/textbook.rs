//! Examples from textbooks, and standard test problems.

use mdp_core::{Mdp, MdpBuilder, ModelError};

/// The gambler's problem (Sutton and Barto, 2018, example 4.3): up to half the goal in stakes, each won with chance 0.4.
pub fn gambler(goal: usize) -> Result<Mdp, ModelError> {
    let mut builder = MdpBuilder::new();
    builder.add_row(0, 0, 0, 1.0, 0.0).add_row(goal, 0, goal, 1.0, 0.0);
    for capital in 1..goal {
        for stake in 1..=capital.min(goal - capital) {
            let won = f64::from(capital + stake == goal);
            builder.transition(capital, stake - 1).add_sample(capital + stake, 0.4, won).add_sample(
                capital - stake,
                0.6,
                0.0,
            );
        }
    }
    builder.build()
}

/// Mountain car (Moore, 1990) on a square grid of positions and speeds, with bilinear interpolation.
pub fn mountain_car(side: usize) -> Result<Mdp, ModelError> {
    let (last, mut builder) = ((side - 1) as f64, MdpBuilder::new());
    let neighbours = |share: f64| {
        let place = (share * last).clamp(0.0, last);
        [(place as usize, 1.0 - place.fract()), ((place as usize + 1).min(side - 1), place.fract())]
    };
    for (state, action) in (0..side * side).flat_map(|state| (0..3).map(move |action| (state, action))) {
        let (position, speed) = (1.8 * (state / side) as f64 / last - 1.2, 0.14 * (state % side) as f64 / last - 0.07);
        if position >= 0.5 {
            builder.add_row(state, action, state, 1.0, 0.0);
            continue;
        }
        let speed = (speed + 0.001 * (action as f64 - 1.0) - 0.0025 * (3.0 * position).cos()).clamp(-0.07, 0.07);
        let (position, speed) = if position + speed < -1.2 { (-1.2, 0.0) } else { (position + speed, speed) };
        for (row, row_share) in neighbours((position + 1.2) / 1.8) {
            for (column, share) in neighbours((speed + 0.07) / 0.14) {
                builder.add_row(state, action, row * side + column, row_share * share, -1.0);
            }
        }
    }
    builder.build()
}

/// SysAdmin (Guestrin et al., 2003) with one event in each step: a ring of machines, of which one may be restarted. A
/// machine fails sooner while its neighbour is down.
pub fn sysadmin(machines: usize) -> Result<Mdp, ModelError> {
    let mut builder = MdpBuilder::new();
    for (state, action) in (0..1_usize << machines).flat_map(|state| (0..=machines).map(move |action| (state, action)))
    {
        let running = (state | 1 << action) % (1 << machines);
        let (reward, mut calm) = (f64::from(state.count_ones()) - 0.75 * f64::from(action < machines), 1.0);
        for machine in (0..machines).filter(|machine| running >> machine & 1 == 1) {
            let is_supported = running >> ((machine + 1) % machines) & 1 == 1;
            let chance = if is_supported { 0.4 } else { 0.9 } / machines as f64;
            builder.add_row(state, action, running ^ 1 << machine, chance, reward);
            calm -= chance;
        }
        builder.add_row(state, action, running, calm, reward);
    }
    builder.build()
}

/// Taxi (Dietterich, 2000) on an open square with a stand in each corner. A new passenger waits after each delivery.
pub fn taxi(side: usize) -> Result<Mdp, ModelError> {
    const ABOARD: usize = 4;
    let (cells, mut builder) = (side * side, MdpBuilder::new());
    let stands = [0, side - 1, cells - side, cells - 1];
    let number = |cell: usize, passenger: usize, goal: usize| (cell * 5 + passenger) * 4 + goal;
    for state in 0..20 * cells {
        let (cell, passenger, goal) = (state / 20, state / 4 % 5, state % 4);
        let (row, column) = (cell / side, cell % side);
        let steps =
            [(row > 0, -(side as isize)), (row + 1 < side, side as isize), (column > 0, -1), (column + 1 < side, 1)];
        for (action, (is_open, step)) in steps.into_iter().enumerate() {
            let next = if is_open { cell.wrapping_add_signed(step) } else { cell };
            builder.add_row(state, action, number(next, passenger, goal), 1.0, -1.0);
        }
        match stands.get(passenger) {
            Some(&stand) if stand == cell => builder.add_row(state, 4, number(cell, ABOARD, goal), 1.0, -1.0),
            _ => builder.add_row(state, 4, state, 1.0, -10.0),
        };
        if passenger == ABOARD && stands[goal] == cell {
            (0..16).for_each(|ride| _ = builder.add_row(state, 5, number(cell, ride / 4, ride % 4), 1.0 / 16.0, 20.0));
        } else {
            builder.add_row(state, 5, state, 1.0, -10.0);
        }
    }
    builder.build()
}

/// A household's savings (Aiyagari, 1994): with one of seven incomes, which drifts, it picks next year's assets.
pub fn savings(levels: usize) -> Result<Mdp, ModelError> {
    const INCOMES: usize = 7;
    let (assets, mut builder) = (|level: usize| 20.0 * level as f64 / levels as f64, MdpBuilder::new());
    for (level, income) in (0..levels).flat_map(|level| (0..INCOMES).map(move |income| (level, income))) {
        let wealth = 1.005 * assets(level) + (0.3 * (income as f64 - 3.0)).exp();
        for kept in (0..levels).take_while(|&kept| assets(kept) < wealth) {
            for later in 0..INCOMES {
                let weight = (-(later as f64 - 3.0 - 0.9 * (income as f64 - 3.0)).powi(2)).exp();
                builder.add_row(
                    level * INCOMES + income,
                    kept,
                    kept * INCOMES + later,
                    weight,
                    (wealth - assets(kept)).ln(),
                );
            }
        }
    }
    builder.build_normalized()
}

/// A price that follows an AR(1) process, on Tauchen's (1986) grid. Rows are full, but the chain mixes slowly. Selling
/// earns the price above 0, and draws it back a little.
pub fn persistent(levels: usize) -> Result<Mdp, ModelError> {
    let (price, mut builder) = (|level: usize| 6.0 * level as f64 / (levels - 1) as f64 - 3.0, MdpBuilder::new());
    for level in 0..levels {
        for (action, persistence, reward) in [(0, 0.99, -0.1), (1, 0.97, price(level).max(0.0))] {
            for next in 0..levels {
                let shock = (price(next) - persistence * price(level)) / 0.2;
                builder.add_row(level, action, next, (-shock * shock / 2.0).exp(), reward);
            }
        }
    }
    builder.build_normalized()
}

/// Jack's car rental (Sutton and Barto, 2018, example 4.2), with room for `room` − 1 cars at each of two places.
pub fn car_rental(room: usize) -> Result<Mdp, ModelError> {
    let poisson = |mean: f64| {
        (0..11).scan((-mean).exp(), move |chance, count| {
            let later = *chance * mean / (count + 1) as f64;
            Some((count, std::mem::replace(chance, later)))
        })
    };
    // For the cars in the morning: the chance of each number in the evening, and the mean takings.
    let day = |cars: usize, (asked, returned): (f64, f64)| {
        let mut evening = vec![0.0; room];
        for ((asked, chance), (returned, share)) in
            poisson(asked).flat_map(|own| poisson(returned).map(move |other| (own, other)))
        {
            evening[(cars.saturating_sub(asked) + returned).min(room - 1)] += chance * share;
        }
        (evening, poisson(asked).map(|(asked, chance)| 10.0 * chance * asked.min(cars) as f64).sum::<f64>())
    };
    let mut builder = MdpBuilder::new();
    for (state, action) in (0..room * room).flat_map(|state| (0..11).map(move |action| (state, action))) {
        let (Some(first), Some(second)) =
            ((state / room + 5).checked_sub(action), (state % room + action).checked_sub(5))
        else {
            continue;
        };
        let (first, second) = (day(first.min(room - 1), (3.0, 3.0)), day(second.min(room - 1), (4.0, 2.0)));
        let reward = first.1 + second.1 - 2.0 * action.abs_diff(5) as f64;
        for next in (0..room * room).filter(|next| first.0[next / room] * second.0[next % room] > 0.0) {
            builder.add_row(state, action, next, first.0[next / room] * second.0[next % room], reward);
        }
    }
    builder.build_normalized()
}

/// Racetrack (Sutton and Barto, 2018, exercise 5.12) round a right turn on a square. One change of speed in ten fails, and
/// a car that crashes or finishes starts again.
pub fn racetrack(side: usize) -> Result<Mdp, ModelError> {
    const SPEEDS: usize = 5;
    let (width, mut builder) = (side / 2, MdpBuilder::new());
    let is_on_track = |row: usize, column: usize| row < side && (column < width || row >= side - width);
    let cell = |row: usize, column: usize| row * width + row.saturating_sub(side - width) * (side - width) + column;
    for (row, column) in
        (0..side * side).map(|cell| (cell / side, cell % side)).filter(|&(row, column)| is_on_track(row, column))
    {
        for (speed, action) in (0..SPEEDS * SPEEDS).flat_map(|speed| (0..9).map(move |action| (speed, action))) {
            for (change, chance) in [(action, 0.9), (4, 0.1)] {
                let [up, right] =
                    [speed / SPEEDS + change / 3, speed % SPEEDS + change % 3].map(|own| own.clamp(1, SPEEDS) - 1);
                let (next, reward) = match (row + up, column + right) {
                    (row, column) if !is_on_track(row, column) => (0, -1.0),
                    (_, column) if column >= side => (0, 100.0),
                    (row, column) => ((cell(row, column) * SPEEDS + up) * SPEEDS + right, -1.0),
                };
                builder.add_row(cell(row, column) * SPEEDS * SPEEDS + speed, action, next, chance, reward);
            }
        }
    }
    builder.build()
}

/// The tower of Hanoi, in which one move in ten is not made. An action is a pair of pegs, and a solved puzzle pays for ever.
pub fn hanoi(disks: u32) -> Result<Mdp, ModelError> {
    let (count, mut builder) = (3_usize.pow(disks), MdpBuilder::new());
    for state in 0..count - 1 {
        for (action, pegs) in [[0, 1], [0, 2], [1, 2]].into_iter().enumerate() {
            let Some(unit) = (0..disks).map(|disk| 3_usize.pow(disk)).find(|unit| pegs.contains(&(state / unit % 3)))
            else {
                continue;
            };
            let peg = state / unit % 3;
            let next = state - peg * unit + (pegs[0] + pegs[1] - peg) * unit;
            builder.add_row(state, action, next, 0.9, 0.0).add_row(state, action, state, 0.1, 0.0);
        }
    }
    builder.add_row(count - 1, 0, count - 1, 1.0, 1.0).build()
}
