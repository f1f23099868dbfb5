//! On seeded random models, the true error is within the reported bound, and the bound is within the tolerance.

use mdp_analytic::{Backend, Bounded, Chain, Dense, LongRun, Options, SolveError, Sparse, Successor, Tolerance};
use mdp_core::{Discount, Mdp};
use mdp_oracle::{Exact, ExactChain, Shape, distance, random_mdp, random_policy, to_f64};
use rstest::rstest;

fn chains(mdp: &Mdp, seed: u64) -> (Chain<'_>, ExactChain) {
    let policy = random_policy(mdp, seed);
    (Chain::new(mdp, &policy).unwrap(), ExactChain::new(mdp, &policy.pair_probabilities(mdp).unwrap()))
}

#[track_caller]
fn assert_within<'a>(found: &Bounded, truth: impl IntoIterator<Item = &'a Exact>, share: f64, seed: u64) {
    let truth: Vec<_> = truth.into_iter().collect();
    assert_eq!(found.values.len(), truth.len());
    for (&value, truth) in found.values.iter().zip(truth) {
        if to_f64(truth).abs() > 1e40 {
            assert_eq!(value, f64::INFINITY.copysign(to_f64(truth)), "seed {seed}");
        } else {
            assert!(
                distance(value, truth) <= found.error_bound,
                "seed {seed}: {value} is not {} in {found:?}",
                to_f64(truth)
            );
        }
    }
    assert!(found.error_bound <= share * found.largest().max(7.0), "seed {seed}: {found:?}");
}

/// Whether the exact chain agrees that `state` has no total reward.
fn is_undefined(exact: &ExactChain, error: &SolveError) -> bool {
    let (limit, gains) = (exact.limit(), exact.gain_and_bias());
    let reached =
        |state: usize| (0..gains.len()).filter(|&other| to_f64(&limit[state][other]) > 1e-30).collect::<Vec<_>>();
    match *error {
        SolveError::NoLimit { state } => to_f64(&gains[state].0).abs() < 1e-13 && reached(state).contains(&state),
        SolveError::BothInfinities { state } => {
            [1.0, -1.0].iter().all(|sign| reached(state).iter().any(|&other| sign * to_f64(&gains[other].0) > 1e-30))
        }
        _ => false,
    }
}

#[rstest]
fn values_rows_columns_and_matrix(
    #[values(&Dense, &Sparse)] backend: &dyn Backend,
    #[values(0.0, 0.9, 0.999_999, 1.0)] discount: f64,
    #[values(1e-3, 1e-9)] share: f64,
) {
    for seed in 0..60 {
        let mdp = random_mdp(Shape::DEFAULT, seed);
        let (chain, exact) = chains(&mdp, seed);
        let options = Tolerance::Relative(share).into();
        let mut successor = Successor::new(&chain, Discount::new(discount).unwrap(), backend, &options);
        let floor = if discount == 0.999_999 { share.max(3e-8) } else { share };
        match successor.values() {
            Ok(values) => assert_within(&values, &exact.values(discount), floor, seed),
            Err(error) => assert!(discount == 1.0 && is_undefined(&exact, &error), "seed {seed}: {error}"),
        }
        let visits = exact.successor(discount);
        assert_within(&successor.row(0).unwrap(), &visits[0], floor, seed);
        assert_within(&successor.column(0).unwrap(), visits.iter().map(|row| &row[0]), floor, seed);
        assert_within(&successor.matrix().unwrap(), visits.iter().flatten(), floor, seed);
    }
}

#[rstest]
fn gain_bias_and_distribution(#[values(&Dense, &Sparse)] backend: &dyn Backend) {
    for seed in 0..150 {
        let mdp = random_mdp(Shape { states: 6, actions: 2, ..Shape::DEFAULT }, seed);
        let (chain, exact) = chains(&mdp, seed);
        let mut long_run = LongRun::new(&chain, backend, &Options::default()).unwrap();
        let (found, truth) = (long_run.gain_and_bias().unwrap(), exact.gain_and_bias());
        assert_within(&found.gain, truth.iter().map(|state| &state.0), 1e-9, seed);
        assert_within(&found.bias, truth.iter().map(|state| &state.1), 1e-9, seed);
        let initial: Vec<f64> = (0..mdp.state_count()).map(|state| f64::from(state == 0)).collect();
        assert_within(&long_run.distribution(&initial).unwrap(), &exact.limit()[0], 1e-9, seed);
    }
}

#[rstest]
fn lopsided_probabilities_give_a_true_bound_or_an_error(
    #[values(&Dense, &Sparse)] backend: &dyn Backend,
    #[values(1.0 - 1e-12, 1.0)] discount: f64,
) {
    let shape = Shape { weights: &[1.0, 1.0, 1e-5, 1e-9], rewards: &[0.0, 1.0, 1e6], ..Shape::DEFAULT };
    let mut answered = 0;
    for seed in 0..100 {
        let mdp = random_mdp(shape, seed);
        let (chain, exact) = chains(&mdp, seed);
        if let Ok(values) =
            Successor::new(&chain, Discount::new(discount).unwrap(), backend, &Options::default()).values()
        {
            assert_within(&values, &exact.values(discount), 1e-2, seed);
            answered += 1;
        }
    }
    assert!(answered >= 97, "{answered}");
}
