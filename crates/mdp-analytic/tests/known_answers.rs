//! Cases with an answer in closed form, on every back end.

use std::{assert_matches, ops::ControlFlow};

use mdp_analytic::*;
use mdp_core::{DenseMdp, Discount, Mdp, MdpBuilder, Monitor, Policy};
use rstest::rstest;

const INFINITY: f64 = f64::INFINITY;

/// State, next state, probability and reward.
type Rows = &'static [(usize, usize, f64, f64)];

fn chain_model(rows: Rows) -> Mdp {
    let mut builder = MdpBuilder::new();
    for &(state, next, probability, reward) in rows {
        builder.add_row(state, 0, next, probability, reward);
    }
    builder.build().unwrap()
}

fn evaluate(rows: Rows, discount: f64, backend: &dyn Backend, options: &Options) -> Result<Bounded, SolveError> {
    let mdp = chain_model(rows);
    policy_values(&mdp, &Policy::uniform(&mdp), Discount::new(discount).unwrap(), backend, options)
}

#[rstest]
#[case::periodic(&[(0, 1, 1.0, 1.0), (1, 0, 1.0, 0.0)], 0.5, &[4.0 / 3.0, 2.0 / 3.0])]
#[case::absorbing(&[(0, 0, 0.75, -1.0), (0, 1, 0.25, -1.0), (1, 1, 1.0, 0.0)], 1.0, &[-4.0, 0.0])]
#[case::tiny_exit(&[(0, 0, 1.0, 1.0), (0, 1, 1e-18, 1.0)], 1.0, &[1e18, 0.0])]
#[case::tiny_exits_race(&[(0, 0, 1.0, 0.0), (0, 1, 1e-18, 1.0), (0, 2, 3e-18, 0.0)], 1.0, &[0.25, 0.0, 0.0])]
#[case::loops_that_pay(&[(0, 1, 1.0, 0.0), (1, 1, 1.0, 1.0), (2, 2, 1.0, -1.0), (3, 4, 1.0, 2.0)], 1.0, &[INFINITY, INFINITY, -INFINITY, 2.0, 0.0])]
#[case::net_loss(&[(0, 1, 1.0, 1.0), (1, 0, 1.0, -1.001)], 1.0, &[-INFINITY, -INFINITY])]
#[case::huge(&[(0, 0, 1.0, 1e300)], 0.5, &[2e300])]
#[case::minute(&[(0, 0, 1.0, 1e-280)], 0.5, &[2e-280])]
fn values(
    #[case] rows: Rows,
    #[case] discount: f64,
    #[case] expected: &[f64],
    #[values(&Dense, &Sparse, &Auto)] backend: &dyn Backend,
) {
    let found = evaluate(rows, discount, backend, &Options::default()).unwrap();
    assert!(found.error_bound <= 1e-9 * found.largest(), "{found:?}");
    for (&value, &expected) in found.values.iter().zip(expected) {
        assert!(
            value == expected || (value - expected).abs() <= found.error_bound + 1e-15 * expected.abs(),
            "{found:?}"
        );
    }
}

#[rstest]
#[case(&[(0, 1, 1.0, 1.0), (1, 0, 1.0, -1.0)], 1.0, SolveError::NoLimit { state: 0 })]
#[case(&[(0, 1, 0.5, 0.0), (0, 2, 0.5, 0.0), (1, 1, 1.0, 1.0), (2, 2, 1.0, -1.0)], 1.0, SolveError::BothInfinities { state: 0 })]
#[case(&[(0, 1, 1.0, 1.0), (1, 0, 1.0, 1.0), (1, 2, 1e-18, 1.0)], 1.0, SolveError::IllConditioned)]
#[case(&[(0, 0, 1.0, 1e308)], 0.9, SolveError::Overflow)]
fn refusals(
    #[case] rows: Rows,
    #[case] discount: f64,
    #[case] expected: SolveError,
    #[values(&Dense, &Sparse)] backend: &dyn Backend,
) {
    assert_eq!(evaluate(rows, discount, backend, &Options::default()), Err(expected));
}

#[test]
fn an_absolute_tolerance_is_met_or_refused() {
    let rows: Rows = &[(0, 0, 1.0, 0.1)];
    assert!(evaluate(rows, 0.9, &Auto, &Tolerance::Absolute(1e-13).into()).unwrap().error_bound <= 1e-13);
    let refusal = evaluate(rows, 0.9, &Auto, &Tolerance::Absolute(1e-20).into());
    assert_matches!(refusal, Err(SolveError::Unproven { wanted: 1e-20, .. }));
}

#[test]
fn a_monitor_can_cancel() {
    let options = Options { monitor: Monitor::new(|_| ControlFlow::Break(())), ..Options::default() };
    assert_matches!(evaluate(&[(0, 0, 1.0, 1.0)], 0.9, &Auto, &options), Err(SolveError::Stopped { .. }));
}

#[rstest]
fn dense_arrays_and_the_five_steps_agree(#[values(3, 40, 150)] states: usize) {
    let mdp = mdp_sim::domains::garnet(states, 2, states / 2 + 1, 1).unwrap();
    let (arrays, discount) = (mdp.to_dense(), Discount::new(0.95).unwrap());
    let probabilities = [0.25, 0.75].repeat(states);
    let policy = Policy::from_dense(2, &probabilities).unwrap();
    let direct = policy_values(&mdp, &policy, discount, &Sparse, &Options::default()).unwrap();

    let successor = successor_representation(&policy_transitions(&mdp, &policy).unwrap(), discount).unwrap();
    let stepwise =
        values_from_successor(&successor.values, successor.error_bound, &policy_rewards(&mdp, &policy).unwrap())
            .unwrap();
    let chain = Chain::from_dense(&arrays, &probabilities).unwrap();
    let dense = Successor::new(&chain, discount, &Dense, &Options::default()).values().unwrap();
    for other in [stepwise, dense] {
        let slack = direct.error_bound + other.error_bound;
        assert!(slack < 1e-7);
        assert!(direct.values.iter().zip(&other.values).all(|(left, right)| (left - right).abs() <= slack));
    }
}

#[test]
fn dense_arrays_are_checked() {
    let refusal = Chain::from_dense(&DenseMdp::new(2, 1, &[0.5, 0.4, 0.0, 1.0], &[0.0, 0.0]), &[1.0, 1.0]).unwrap_err();
    assert!(refusal.to_string().contains("sum to 0.9"), "{refusal}");
    assert!(Chain::from_dense_transitions(2, vec![1.5, -0.5, 0.0, 1.0]).is_err());
}

/// A chain on a line, in which the chance of a move falls with its length, to 0 beyond `reach`.
fn fading(states: usize, reach: usize) -> Vec<f64> {
    let row = |from: usize| {
        let weight = move |to: usize| (1.0 - from.abs_diff(to) as f64 / reach as f64).max(0.0);
        let sum: f64 = (0..states).map(weight).sum();
        (0..states).map(move |to| weight(to) / sum)
    };
    (0..states).flat_map(row).collect()
}

#[rstest]
#[case::mixes_at_once(200, 400, "sparse Jacobi iteration")]
#[case::small_and_slow(200, 20, "dense LU")]
#[case::large_and_slow(600, 120, "sparse BiCGStab")]
#[case::nearly_all_zeros(600, 2, "ILU")]
fn an_array_gets_the_method_that_suits_it(#[case] states: usize, #[case] reach: usize, #[case] method: &str) {
    let (entries, discount) = (fading(states, reach), Discount::new(0.99).unwrap());
    let chain = Chain::borrowing_dense_transitions(states, &entries).unwrap();
    let rewards: Vec<f64> = (0..states).map(|state| (state as f64 / 30.0).sin()).collect();
    let mut successor = Successor::new(&chain, discount, &mdp_analytic::Auto, &Options::default());
    let found = successor.times(&rewards).unwrap();
    assert!(successor.method().contains(method), "{}", successor.method());
    let (visits, matrix) = (successor.row(3).unwrap(), successor.matrix().unwrap());
    let expected = values_from_successor(&matrix.values, matrix.error_bound, &rewards).unwrap();
    let agree = |left: &[f64], right: &[f64], slack| left.iter().zip(right).all(|(a, b)| (a - b).abs() <= slack);
    assert!(agree(&found.values, &expected.values, found.error_bound + expected.error_bound));
    assert!(agree(&visits.values, &matrix.values[3 * states..], visits.error_bound + matrix.error_bound));
}

#[test]
fn a_borrowed_array_is_rescaled_and_checked_as_an_owned_one_is() {
    let mut entries = fading(700, 50);
    entries[650 * 700 + 650] += 1e-6;
    let rescaled = Chain::borrowing_dense_transitions(700, &entries).unwrap().dense_transitions();
    assert_eq!(rescaled[..650 * 700], entries[..650 * 700]);
    assert!((rescaled[650 * 700..][..700].iter().sum::<f64>() - 1.0).abs() < 1e-14);
    (entries[20 * 700], entries[690 * 700]) = (0.5, -0.5);
    let refusal = Chain::borrowing_dense_transitions(700, &entries).unwrap_err().to_string();
    assert!(refusal.contains("20") && refusal.contains("sum"), "{refusal}");
}
