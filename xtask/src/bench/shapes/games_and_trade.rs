//! Games, and models of selling and harvesting.

use mdp_core::{Mdp, ModelError};

use super::explored;

/// The dice game Pig, played alone: roll on and risk the turn's points to a 1, or hold. Each turn costs 1.
pub fn pig(goal: usize) -> Result<Mdp, ModelError> {
    explored(Some((0, 0)), |state: Option<(usize, usize)>| {
        let Some((score, turn)) = state else { return vec![(0, None, 1.0, 0.0)] };
        let rolled = (2..=6).map(|pips| (0, (score + turn + pips < goal).then_some((score, turn + pips)), 1.0, 0.0));
        rolled.chain([(0, Some((score, 0)), 1.0, -1.0), (1, Some((score + turn, 0)), 1.0, -1.0)]).collect()
    })
}

/// Calls of three widths share a link of this `capacity`. An action is the set of widths that are let in.
pub fn admission(capacity: usize) -> Result<Mdp, ModelError> {
    const WIDTHS: [usize; 3] = [1, 2, 4];
    explored([0_usize; 3], |calls| {
        let (used, mut rows) = ((0..3).map(|kind| WIDTHS[kind] * calls[kind]).sum::<usize>(), Vec::new());
        for (action, kind) in (0..8).flat_map(|action| (0..3).map(move |kind| (action, kind))) {
            let (mut more, mut fewer, most) = (calls, calls, capacity / WIDTHS[kind]);
            let is_let_in = action >> kind & 1 == 1 && used + WIDTHS[kind] <= capacity;
            more[kind] += usize::from(is_let_in);
            fewer[kind] = calls[kind].saturating_sub(1);
            let fee = if is_let_in { [1.0, 3.0, 9.0][kind] } else { 0.0 };
            rows.push((action, more, 0.45 * most as f64, fee));
            rows.extend([(action, fewer, calls[kind] as f64, 0.0), (action, calls, (most - calls[kind]) as f64, 0.0)]);
        }
        rows.into_iter().filter(|row| row.2 > 0.0).collect()
    })
}

/// Selling `seats` over twice as many days, at one of twelve prices each day. Then the next flight goes on sale.
pub fn pricing(seats: usize) -> Result<Mdp, ModelError> {
    explored((0, seats), |(day, left): (usize, usize)| {
        let row = |(action, demand): (usize, usize)| {
            let (price, sold) = (50.0 + 20.0 * action as f64, demand.min(left));
            let mean = 3.0 * (-price / (60.0 + 40.0 * day as f64 / seats as f64)).exp();
            let next = if day + 1 < 2 * seats { (day + 1, left - sold) } else { (0, seats) };
            (action, next, (1..=demand).map(|count| mean / count as f64).product(), price * sold as f64)
        };
        (0..12).flat_map(|action| (0..5).map(move |demand| (action, demand))).map(row).collect()
    })
}

/// A fishery. One of forty shares of the stock is caught, and the rest grows by a noisy Ricker curve.
pub fn fishery(levels: usize) -> Result<Mdp, ModelError> {
    explored(levels / 2, |stock: usize| {
        let row = |(action, shock): (usize, i32)| {
            let (caught, shock) = (stock as f64 * action as f64 / 40.0, f64::from(shock) / 3.0);
            let left = stock as f64 - caught;
            let next = left * (0.9 * (1.0 - 1.6 * left / levels as f64) + 0.25 * shock).exp();
            (action, (next.round() as usize).clamp(1, levels), (-shock * shock / 2.0).exp(), caught.powf(0.8))
        };
        (0..40).flat_map(|action| (-7..=7).map(move |shock| (action, shock))).map(row).collect()
    })
}

/// Sailing across a square lake in a wind that shifts. A leg is slower the nearer it runs to the wind.
pub fn sailing(side: usize) -> Result<Mdp, ModelError> {
    const HEADINGS: [(isize, isize); 8] = [(0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1), (-1, 0), (-1, 1)];
    explored((0, 0, 0), |(east, north, wind): (usize, usize, usize)| {
        if (east, north) == (side - 1, side - 1) {
            return vec![(0, (east, north, wind), 1.0, 0.0)];
        }
        let row = |(heading, (shift, weight)): (usize, (usize, f64))| {
            let along = |place: usize, step| place.saturating_add_signed(step).min(side - 1);
            let next = (along(east, HEADINGS[heading].0), along(north, HEADINGS[heading].1), (wind + shift) % 8);
            let angle = heading.abs_diff(wind).min(8 - heading.abs_diff(wind));
            (heading, next, weight, -(1.0 + angle as f64) * [1.0, 2.0_f64.sqrt()][heading % 2])
        };
        let headings = (0..8).filter(|&heading| heading != (wind + 4) % 8);
        headings.flat_map(|heading| [(7, 0.3), (0, 0.4), (1, 0.3)].map(|shift| (heading, shift))).map(row).collect()
    })
}

/// Three kinds of piece fall into a well of four by four. A full line pays 1 and goes; an overflow costs 5 and empties it.
pub fn falling_blocks() -> Result<Mdp, ModelError> {
    // Each way to turn a piece: its cells, four bits to a line, and its width.
    const PIECES: [&[(u32, u32)]; 3] =
        [&[(0x3, 2), (0x11, 1)], &[(0x13, 2), (0x23, 2), (0x31, 2), (0x32, 2)], &[(0x7, 3), (0x111, 1)]];
    explored((0, 0), |(well, piece): (u32, usize)| {
        let dropped = PIECES[piece].iter().flat_map(|&(cells, width)| (0..=4 - width).map(move |left| cells << left));
        let land = |(action, cells): (usize, u32)| {
            let lowest = (0..=4).rev().take_while(|line| cells << (4 * line) & well == 0).last().unwrap_or(4);
            let lines = (0..8).rev().map(|line| (well | cells << (4 * lowest)) >> (4 * line) & 15);
            let left = lines.clone().filter(|&line| line != 15).fold(0, |all, line| all << 4 | line);
            let cleared = lines.filter(|&line| line == 15).count() as f64;
            let (next, reward) = if left >> 16 == 0 { (left, cleared) } else { (0, -5.0) };
            (0..3).map(move |piece| (action, (next, piece), 1.0, reward))
        };
        dropped.enumerate().flat_map(land).collect()
    })
}
