//! Gauss-Seidel sweeps over the few states whose residual lags behind the rest.
//!
//! Plain steps carry value one move at a time, so a few states at the far end of a long way can hold up a solve that is
//! over everywhere else.

use crate::{System, graph::spread};

const SAMPLE: usize = 128;
/// The laggards are few if they are one state in this many.
const RARITY: usize = 32;
/// A residual lags if it is further from the usual one than this share of the largest.
const LAG: f64 = 0.05;
const MOST_SWEEPS: usize = 200;

/// A step that is 0 outside the laggards, or `None` unless they are few. It costs about one product at most.
///
/// `largest` is that of the residual, and `enough` is one that is small enough.
pub(super) fn step(system: &System, residual: &[f64], largest: f64, enough: f64) -> Option<Vec<f64>> {
    let count = residual.len();
    if count < 16 * SAMPLE {
        return None;
    }
    let mut sample: Vec<f64> = spread(count, SAMPLE).map(|state| residual[state]).collect();
    let (usual, least_lag) =
        (*sample.select_nth_unstable_by(SAMPLE / 2, f64::total_cmp).1, (enough / 2.0).max(LAG * largest));
    let lags = |entry: f64| (entry - usual).abs() > least_lag;
    if RARITY * sample.iter().filter(|&&entry| lags(entry)).count() > SAMPLE {
        return None;
    }
    let states: Vec<usize> = (0..count).filter(|&state| lags(residual[state])).collect();
    if states.is_empty() || RARITY * states.len() > 2 * count {
        return None;
    }
    let (mut step, diagonals): (_, Vec<f64>) =
        (vec![0.0; count], states.iter().map(|&state| system.diagonal(state)).collect());
    for _ in 0..MOST_SWEEPS.min(count / states.len()) {
        let mut most_left = 0.0_f64;
        for (&state, diagonal) in states.iter().zip(&diagonals) {
            let mut ahead = 0.0;
            system.moves.for_each_part(state, |weight, row| ahead += weight * row.dot(&step));
            let left = residual[state] - usual - step[state] + system.discount * ahead;
            step[state] += left / diagonal;
            most_left = most_left.max(left.abs());
        }
        if most_left <= least_lag / 2.0 {
            break;
        }
    }
    Some(step)
}

#[cfg(test)]
mod tests {
    use mdp_core::{Discount, MdpBuilder, Policy};

    use super::*;
    use crate::{Chain, Side, kernel::largest};

    #[test]
    fn settles_a_long_way_that_few_states_lie_on() {
        let mut builder = MdpBuilder::new();
        for state in 0..4_000 {
            builder
                .add_row(state, 0, if state < 40 { state + 1 } else { 3_999 }, 0.5, 0.0)
                .add_row(state, 0, state, 0.5, 0.0);
        }
        let mdp = builder.build().unwrap();
        let system = System::new(&Chain::new(&mdp, &Policy::uniform(&mdp)).unwrap(), Discount::new(0.99).unwrap());
        let residual =
            |laggards| (0..4_000).map(|state| if state < laggards { 1.25 } else { 0.25 }).collect::<Vec<_>>();
        let mut image = vec![0.0; 4_000];
        system.multiply(Side::Direct, &step(&system, &residual(40), 1.25, 1e-3).unwrap(), &mut image);
        image.iter_mut().zip(residual(40)).for_each(|(image, residual)| *image -= residual - 0.25);
        assert!(largest(&image) < LAG);
        assert!(step(&system, &residual(1_000), 1.25, 1e-3).is_none());
    }
}
