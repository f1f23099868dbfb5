//! Large total-reward problems in which every step costs something.

use mdp_analytic::{Auto, Options, policy_values};
use mdp_control::*;
use mdp_core::{Discount, Mdp, MdpBuilder};
use mdp_sim::{Grid, domains};
use rstest::rstest;

const LENGTH: usize = 5_000;

/// A walker may stroll towards the goal at 0, run at a higher cost for each move, or pay to stay.
fn corridor(prize: f64, ends_by_flag: bool) -> Mdp {
    let mut builder = MdpBuilder::new();
    for state in 1..=LENGTH {
        builder.add_row(state, 0, state, 1.0, -0.5).add_row(state, 1, state - 1, 1.0, -3.0);
        let stroll = builder.transition(state, 2).add_sample(state, 0.5, -1.0);
        match (state, ends_by_flag) {
            (1, true) => stroll.add_terminated(0.5, prize - 1.0),
            (1, false) => stroll.add_sample(0, 0.5, prize - 1.0),
            _ => stroll.add_sample(state - 1, 0.5, -1.0),
        };
    }
    builder.build().unwrap()
}

#[rstest]
fn the_closed_form_is_within_the_bound(
    #[values(0.0, 1e5)] prize: f64,
    #[values(false, true)] ends_by_flag: bool,
    #[values(0.3, 1e-3, 1e-9)] share: f64,
) {
    let options = ControlOptions { tolerance: Tolerance::Relative(share), ..Default::default() };
    let found = solve(&corridor(prize, ends_by_flag), Discount::ONE, &options).unwrap().values;
    assert!(found.error_bound <= share * found.largest());
    assert_eq!(found.values[0], 0.0);
    assert!((1..=LENGTH).all(|state| (found.values[state] - (prize - 2.0 * state as f64)).abs() <= found.error_bound));
}

/// A warm start takes the general method, which has a proof of its own.
#[rstest]
#[case(Grid::new(70, 70).success(0.6).step_reward(-1.0).terminal((9, 50)))]
#[case(Grid::new(70, 70).success(0.8).step_reward(-0.04).terminal((9, 50)).reward((9, 50), 1.0).terminal((9, 48)).reward((9, 48), -1.0))]
#[case(Grid::new(3, 1_500).success(0.7).step_reward(-1.0).terminal((0, 0)).reward((1, 700), -50.0).wall((2, 9)))]
fn a_loose_bound_holds_for_the_values_and_the_policy(#[case] grid: Grid, #[values(0.3, 1e-2, 1e-6)] share: f64) {
    let mdp = domains::shuffled(&grid.build().unwrap(), 1).unwrap().0;
    let options = ControlOptions { tolerance: Tolerance::Relative(share), ..Default::default() };
    let found = solve(&mdp, Discount::ONE, &options).unwrap();
    let best = solve(&mdp, Discount::ONE, &ControlOptions { start: Some(&found.values.values), ..Default::default() });
    let earned = policy_values(&mdp, &found.policy, Discount::ONE, &Auto, &Options::default());
    for other in [best.unwrap().values, earned.unwrap()] {
        let slack = found.values.error_bound + other.error_bound;
        assert!(other.values.iter().zip(&found.values.values).all(|(other, found)| (other - found).abs() <= slack));
    }
}

#[test]
fn a_state_that_cannot_stop_is_still_lost() {
    let mut builder = corridor(0.0, false).to_builder();
    builder.add_row(LENGTH + 1, 0, LENGTH + 1, 1.0, -1.0);
    let found = solve(&builder.build().unwrap(), Discount::ONE, &ControlOptions::default()).unwrap().values;
    assert_eq!(found.values[LENGTH + 1], f64::NEG_INFINITY);
    assert!((found.values[LENGTH] + 2.0 * LENGTH as f64).abs() <= found.error_bound);
}
