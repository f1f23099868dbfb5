//! An action with a huge penalty, which no optimal policy takes, changes neither the values nor their accuracy.

use mdp_control::*;
use mdp_core::{Discount, Mdp, MdpBuilder, ModelError, Policy};
use mdp_oracle::{Shape, random_mdp, random_policy};
use rstest::rstest;

fn add_penalized_action(mdp: &Mdp, penalty: f64, penalty_probability: f64) -> Mdp {
    let mut builder = mdp.to_builder();
    for state in (0..mdp.state_count()).filter(|&state| !mdp.is_terminal(state)) {
        let transition = builder.transition(state, mdp.action_count());
        transition.add_sample(0, penalty_probability, penalty).add_sample(state, 1.0 - penalty_probability, 0.0);
    }
    builder.build().unwrap()
}

/// Returns the values under every criterion that `mdp` has them for.
fn solve_all(mdp: &Mdp, policy: &Policy) -> Vec<Option<Bounded>> {
    let discount = Discount::new(0.9).unwrap();
    let options = ControlOptions::default();
    let policies = std::slice::from_ref(policy);
    let mut results = vec![
        Some(solve(mdp, discount, &options).unwrap().values),
        Some(solve_average(mdp, &options).unwrap().gain),
        Some(solve_horizon(mdp, 4, discount, &options).unwrap().values.remove(0)),
        Some(evaluate_horizon(mdp, policies, 4, discount, &options).unwrap().remove(0)),
        solve(mdp, Discount::ONE, &options).ok().map(|solution| solution.values),
    ];
    for ambiguity in [Ambiguity::PerPair, Ambiguity::PerState] {
        let robust = RobustMdp::new(mdp, ambiguity(Budget::Uniform(0.2)));
        results.push(Some(robust.solve(discount, &options).unwrap().values));
        results.push(Some(robust.evaluate(policy, discount, &options).unwrap()));
        results.push(Some(robust.plan(None, 4, discount, &options).unwrap().values.remove(0)));
    }
    results
}

#[rstest]
#[case(-1e15, 1.0)]
#[case(-1e18, 0.001)]
#[case(-1e300, 0.5)]
fn unused_penalty_changes_no_solution(#[case] penalty: f64, #[case] penalty_probability: f64) {
    for seed in 0..100 {
        let mdp = random_mdp(Shape::DEFAULT, seed);
        let policy = random_policy(&mdp, seed);
        let penalized = add_penalized_action(&mdp, penalty, penalty_probability);
        for (index, results) in solve_all(&mdp, &policy).into_iter().zip(solve_all(&penalized, &policy)).enumerate() {
            let (Some(expected), Some(actual)) = results else { continue };
            // A penalty is worth paying once where it leads to a higher gain, or out of an infinite loss.
            let is_penalty_used = actual.values.iter().zip(&expected.values).any(|(new, old)| *new > old + 1e-3);
            if [1, 4].contains(&index) && is_penalty_used {
                continue;
            }
            assert!(actual.error_bound < 1e-6, "seed {seed}, criterion {index}: {actual:?}");
            for (actual, expected) in actual.values.iter().zip(&expected.values) {
                assert!(actual == expected || (actual - expected).abs() < 1e-6, "seed {seed}, criterion {index}");
            }
        }
    }
}

#[test]
fn negative_infinity_marks_an_invalid_action_in_arrays() {
    let rewards = [1.0, f64::NEG_INFINITY];
    let expected = MdpBuilder::with_size(1, 2).add_row(0, 0, 0, 1.0, 1.0).build();
    assert_eq!(Mdp::from_dense(1, 2, &[1.0, 1.0], &rewards), expected);
    assert_eq!(Mdp::from_compressed(1, 2, (&[0, 1, 2], &[0, 0], &[1.0, 1.0]), &rewards, false), expected);
    assert_eq!(Mdp::from_dense(1, 1, &[1.0], &rewards[1..]), Err(ModelError::NoValidAction { state: 0 }));
}

#[rstest]
fn invalid_tolerance_is_an_error(#[values(-1.0, f64::NAN)] tolerance: f64) {
    let options = ControlOptions { tolerance: Tolerance::Absolute(tolerance), ..ControlOptions::default() };
    let result = solve(&random_mdp(Shape::DEFAULT, 1), Discount::new(0.9).unwrap(), &options);
    assert!(matches!(result, Err(SolveError::Parameter { name: "the tolerance", .. })));
}
