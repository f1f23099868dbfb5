//! Models too large to enumerate, with answers in closed form or from another method.

use std::{assert_matches, time::Duration};

use mdp_analytic::{Auto, Options, policy_values};
use mdp_control::*;
use mdp_core::{Discount, Mdp, MdpBuilder};
use mdp_sim::{Grid, domains};
use rstest::rstest;

fn grid(side: usize) -> Grid {
    Grid::new(side, side).success(0.8).terminal((side / 3, side / 2))
}

/// A corridor with a prize at one end, in which a step now and then jumps anywhere.
fn leaky_corridor(length: usize) -> Mdp {
    let mut builder = MdpBuilder::new();
    for state in 0..length {
        let (next, reward) = (state.saturating_sub(1), f64::from(state == 0));
        for (action, jump) in [0.01, 1e-7].into_iter().enumerate() {
            let far = (state * state * 31 + 17 * state + action) % length;
            builder.add_row(state, action, next, 1.0 - jump, reward).add_row(state, action, far, jump, reward);
        }
    }
    builder.build().unwrap()
}

/// The tower of Hanoi. Its own numbering is banded, but runs across the paths to the goal.
fn hanoi(disks: u32) -> Mdp {
    let (goal, mut builder) = (3_usize.pow(disks) - 1, MdpBuilder::new());
    for state in 0..goal {
        for (action, pegs) in [[0, 1], [0, 2], [1, 2]].into_iter().enumerate() {
            if let Some(unit) = (0..disks).map(|disk| 3_usize.pow(disk)).find(|unit| pegs.contains(&(state / unit % 3)))
            {
                let peg = state / unit % 3;
                builder.add_row(state, action, state - peg * unit + (pegs[0] + pegs[1] - peg) * unit, 1.0, 0.0);
            }
        }
    }
    builder.add_row(goal, 0, goal, 1.0, 1.0).build().unwrap()
}

fn assert_agree(left: &Bounded, right: &Bounded) {
    let slack = left.error_bound + right.error_bound;
    assert!(slack <= 2e-9 * left.largest(), "{slack}");
    assert!(left.values.iter().zip(&right.values).all(|(left, right)| (left - right).abs() <= slack));
}

/// The counts catch a slower search without a stopwatch.
#[rstest]
#[case(domains::garnet(2_000, 5, 10, 1).unwrap(), 10)]
#[case(domains::clusters(2_000, 5, 10, (100, 1e-3), 1).unwrap(), 14)]
#[case(domains::queue(5_000).unwrap(), 14)]
#[case(domains::garnet(2_000, 3, 1, 1).unwrap(), 14)]
#[case(domains::inventory(500, 20, 40).unwrap(), 14)]
#[case(grid(45).step_reward(-1.0).build().unwrap(), 25)]
#[case(domains::river_swim(2_000).unwrap().mdp, 26)]
#[case(leaky_corridor(4_000), 25)]
#[case(hanoi(8), 25)]
#[case(domains::invasive_species(6_000).unwrap(), 8)]
fn the_default_method_agrees_with_plain_iteration(#[case] mdp: Mdp, #[case] most_improvements: usize) {
    let discount = Discount::new(0.99).unwrap();
    for mdp in [domains::shuffled(&mdp, 1).unwrap().0, mdp] {
        let found = solve(&mdp, discount, &ControlOptions::default()).unwrap();
        assert!(found.improvements <= most_improvements, "{}", found.improvements);
        let plain =
            solve(&mdp, discount, &ControlOptions { method: Method::ModifiedPolicyIteration, ..Default::default() })
                .unwrap();
        assert_agree(&found.values, &plain.values);
        let again =
            solve(&mdp, discount, &ControlOptions { start: Some(&found.values.values), ..Default::default() }).unwrap();
        assert!(again.improvements <= 2);
    }
}

#[rstest]
#[case::step_costs(grid(40).step_reward(-1.0))]
#[case::every_action_ties(grid(40).reward((13, 20), 1.0))]
#[case::with_holes(grid(40).reward((13, 20), 1.0).terminal((30, 30)).terminal((2, 5)))]
#[case::large_enough_for_a_rough_start(grid(70).step_reward(-1.0))]
#[case::large_with_a_trap(grid(70).reward((23, 35), 1.0).terminal((30, 30)).wall((5, 5)))]
fn a_total_reward_is_earned(#[case] grid: Grid) {
    let mdp = grid.build().unwrap();
    let found = solve(&mdp, Discount::ONE, &ControlOptions::default()).unwrap();
    assert_agree(
        &found.values,
        &policy_values(&mdp, &found.policy, Discount::ONE, &Auto, &Options::default()).unwrap(),
    );
}

/// Each state may wait for nothing, bet 1 at fair odds, or retire for a quarter.
#[test]
fn a_long_gamble_has_the_value_of_its_odds() {
    let goal = 20_000;
    let mut builder = MdpBuilder::new();
    for wealth in 1..goal {
        builder.add_row(wealth, 0, wealth, 1.0, 0.0).add_row(wealth, 2, 0, 1.0, 0.25);
        builder.add_row(wealth, 1, wealth - 1, 0.5, 0.0).add_row(
            wealth,
            1,
            wealth + 1,
            0.5,
            f64::from(wealth + 1 == goal),
        );
    }
    let found = solve(&builder.build().unwrap(), Discount::ONE, &ControlOptions::default()).unwrap();
    assert!(
        found.values.error_bound <= 1e-9 && found.improvements < 50,
        "{} {}",
        found.values.error_bound,
        found.improvements
    );
    for (wealth, value) in (1..).zip(&found.values.values[1..goal]) {
        assert!((value - 0.25 - 0.75 * (wealth - 1) as f64 / (goal - 1) as f64).abs() <= 1e-9);
    }
}

#[rstest]
#[case(domains::queue(3_000).unwrap())]
#[case(domains::inventory(300, 20, 40).unwrap())]
#[case(domains::clusters(1_000, 3, 5, (100, 0.0), 1).unwrap())]
fn the_gain_is_the_limit_of_discounting(#[case] mdp: Mdp) {
    let found = solve_average(&mdp, &ControlOptions::default()).unwrap();
    let near = solve(&mdp, Discount::new(1.0 - 2.0_f64.powi(-33)).unwrap(), &ControlOptions::default()).unwrap();
    assert!(found.gain.error_bound <= 1e-9 * found.bias.largest().max(1.0), "{}", found.gain.error_bound);
    assert!((near.values.values[0] * 2.0_f64.powi(-33) - found.gain.values[0]).abs() < 1e-6);
}

#[test]
fn a_time_limit_reports_the_bound_reached() {
    let options = ControlOptions { time_limit: Some(Duration::ZERO), ..Default::default() };
    let stopped = solve(&domains::queue(100).unwrap(), Discount::new(0.9).unwrap(), &options);
    assert_matches!(stopped, Err(SolveError::Stopped { reached }) if reached.is_finite());
}

/// One state pays, and the others lie so far from it that their biases are below rounding.
#[test]
fn average_reward_does_not_chase_rounding() {
    let (count, mut builder) = (900_usize, MdpBuilder::new());
    for state in 0..count {
        for (action, shares) in [[0.1, 0.5, 0.3], [0.6, 0.2, 0.1], [0.3, 0.3, 0.3]].into_iter().enumerate() {
            let (reward, row) = (f64::from(state == count / 2), builder.transition(state, action));
            for (offset, share) in [-7, 1, -1].into_iter().zip(shares) {
                row.add_sample(state.saturating_add_signed(offset).min(count - 1), share, reward);
            }
            row.add_terminated(0.1, reward);
        }
    }
    let mdp = builder.build().unwrap();
    let found = solve_average(&mdp, &ControlOptions::default()).unwrap();
    assert!(found.improvements < 40, "{}", found.improvements);
    assert_agree(&found.bias, &solve(&mdp, Discount::ONE, &ControlOptions::default()).unwrap().values);
}

/// Only where every move of a pair pays the same may the search run on a renumbered copy.
#[rstest]
#[case::paid_by_pair(grid(65).step_reward(-1.0).build().unwrap())]
#[case::paid_by_successor(domains::inventory(4_200, 2, 3).unwrap())]
fn robust_control_does_not_depend_on_the_numbering(
    #[case] mdp: Mdp,
    #[values(Ambiguity::PerPair, Ambiguity::PerState)] ambiguity: fn(Budget) -> Ambiguity,
) {
    let ((shuffled, old), discount) = (domains::shuffled(&mdp, 1).unwrap(), Discount::new(0.9).unwrap());
    let ([plain, robust], options) =
        ([&mdp, &shuffled].map(|mdp| RobustMdp::new(mdp, ambiguity(Budget::Uniform(0.3)))), ControlOptions::default());
    let (wanted, found) = (plain.solve(discount, &options).unwrap().values, robust.solve(discount, &options).unwrap());
    let earned = robust.evaluate(&found.policy, discount, &options).unwrap();
    let slack = wanted.error_bound + 2.0 * found.values.error_bound + earned.error_bound;
    for (state, wanted) in old.iter().map(|&old| wanted.values[old as usize]).enumerate() {
        assert!([&found.values, &earned].iter().all(|own| (own.values[state] - wanted).abs() <= slack));
    }
}
