//! Building, checking and saving models and policies.

use mdp_core::{Mdp, MdpBuilder, ModelError, Next, Policy, Transition};
use rstest::rstest;

/// Even rewards, then rewards by successor, an invalid action, an ending and a terminal state.
fn ragged() -> Mdp {
    let mut builder = MdpBuilder::new();
    builder.transition(0, 0).add_sample(1, 0.5, 2.0).add_sample(0, 0.5, 2.0);
    builder.transition(0, 2).add_sample(2, 0.25, 4.0).add_sample(1, 0.75, 0.0);
    builder.transition(1, 1).add_sample(0, 0.5, 1.0).add_terminated(0.5, 3.0);
    builder.build().unwrap()
}

#[test]
fn a_repeated_successor_merges_in_place() {
    let mut transition = Transition::new();
    transition.add_sample(5, 0.125, 1.0).add_sample(1, 0.5, 9.0).add_sample(5, 0.375, 5.0).add_sample(3, 0.0, 7.0);
    let found: Vec<_> = transition.branches().iter().map(|b| (b.next, b.probability, b.reward)).collect();
    assert_eq!(found, [(Next::State(1), 0.5, 9.0), (Next::State(5), 0.5, 4.0)]);
}

#[test]
fn the_frozen_model_keeps_every_branch() {
    let mdp = ragged();
    assert_eq!((mdp.state_count(), mdp.action_count()), (3, 3));
    assert_eq!(mdp.rewards(), [2.0, 1.0, 2.0]);
    let rewards: Vec<Vec<_>> = (0..3).map(|pair| mdp.branches(pair).map(|branch| branch.reward).collect()).collect();
    assert_eq!(rewards, [[2.0, 2.0], [0.0, 4.0], [1.0, 3.0]]);
    assert_eq!([0, 1, 2].map(|pair| mdp.terminated_mass(pair)), [0.0, 0.0, 0.5]);
    assert_eq!(mdp.branch_range(2), 4..6);
    assert_eq!(mdp.to_builder().build().unwrap(), mdp);
}

#[test]
fn dense_arrays_keep_invalid_actions_and_endings() {
    let back = ragged().to_dense().to_mdp(false).unwrap();
    assert_eq!((back.moves(), back.rewards()), (ragged().moves(), ragged().rewards()));
    assert_eq!((back.actions(), back.terminated_mass(2)), (ragged().actions(), 0.5));
}

#[test]
fn serde_round_trips_and_checks() {
    let text = serde_json::to_string(&ragged()).unwrap();
    assert_eq!(serde_json::from_str::<Mdp>(&text).unwrap(), ragged());
    let refusal = serde_json::from_str::<Mdp>(&text.replace("0.75", "0.7")).unwrap_err();
    assert!(refusal.to_string().contains("sum to 0.95"), "{refusal}");
    let policy = Policy::uniform(&ragged());
    assert_eq!(serde_json::from_str::<Policy>(&serde_json::to_string(&policy).unwrap()).unwrap(), policy);
}

#[rstest]
#[case(&[(1, 0.9, 0.0)], "sum to 0.9")]
#[case(&[(1, 1.5, 0.0), (1, -0.5, 0.0)], "not -0.5")]
#[case(&[(1, -0.5, 0.0), (1, 1.5, 0.0)], "not -0.5")]
#[case(&[(1, f64::NAN, 0.0)], "not NaN")]
#[case(&[(1, 1.0, f64::INFINITY)], "reward must be finite")]
#[case(&[(usize::MAX, 1.0, 0.0)], "more than the limit")]
fn bad_rows_are_refused(#[case] rows: &[(usize, f64, f64)], #[case] message: &str) {
    let mut builder = MdpBuilder::new();
    for &(next, probability, reward) in rows {
        builder.add_row(0, 0, next, probability, reward);
    }
    let refusal = builder.build().unwrap_err().to_string();
    assert!(refusal.contains(message), "{refusal}");
}

#[test]
fn a_fair_bet_pays_exactly_nothing() {
    let mut builder = MdpBuilder::new();
    builder.add_row(0, 0, 0, 0.3, 7.0).add_row(0, 0, 1, 0.7, -3.0).add_row(1, 0, 0, 0.1, -3.0);
    assert_eq!(builder.add_row(1, 0, 1, 0.9, 1.0 / 3.0).build().unwrap().rewards(), [0.0, 0.0]);
}

#[rstest]
#[case(&[Some(2)], Ok(vec![0.0, 1.0, 1.0]))]
#[case(&[Some(1)], Err(ModelError::InvalidAction { state: 0, action: 1 }))]
#[case(&[None, Some(1)], Err(ModelError::MissingState { state: 0 }))]
#[case(&[Some(0), None, None, Some(0)], Err(ModelError::InvalidAction { state: 3, action: 0 }))]
fn a_policy_must_fit_the_model(#[case] actions: &[Option<usize>], #[case] expected: Result<Vec<f64>, ModelError>) {
    assert_eq!(Policy::deterministic(actions.iter().copied()).pair_probabilities(&ragged()), expected);
}

#[test]
fn a_sure_policy_is_the_same_however_it_is_made() {
    let sure = Policy::deterministic([Some(2), None, Some(0)]);
    assert_eq!(sure, Policy::stochastic([vec![(2, 1.0)], vec![], vec![(0, 1.0)]]).unwrap());
    assert_ne!(sure, Policy::deterministic([Some(2), Some(1), Some(0)]));
    assert!(Policy::deterministic([Some(2), Some(usize::MAX)]).pair_probabilities(&ragged()).is_err());
}

/// Three actions with up to three successors. Some are invalid, and so are all of some states.
fn compressed(states: usize) -> (Vec<usize>, Vec<u32>, Vec<f64>, Vec<f64>) {
    let mut rows = mdp_core::SparseRows::new();
    for pair in 0..3 * states {
        let length = if pair / 3 % 7 == 6 { 0 } else { pair % 4 };
        rows.push_row((0..length).map(|entry| ((pair % (states - 3) + entry) as u32, 1.0 / length as f64)));
    }
    let (starts, columns, values) = rows.into_parts();
    (starts, columns, values, (0..3 * states).map(|pair| (pair as f64).sin()).collect())
}

#[rstest]
fn compressed_rows_give_what_the_builder_gives(#[values(14, 30_000)] states: usize, #[values(0.0, 1e-7)] excess: f64) {
    let (starts, columns, mut values, rewards) = compressed(states);
    *values.last_mut().unwrap() += excess;
    let mut builder = mdp_core::SortedBuilder::new(states, 3).unwrap();
    for (pair, &reward) in rewards.iter().enumerate() {
        let branch =
            |entry: usize| mdp_core::Branch { next: Next::State(columns[entry]), probability: values[entry], reward };
        builder.push_from(pair / 3, pair % 3, (starts[pair]..starts[pair + 1]).map(branch)).unwrap();
    }
    assert!(
        Mdp::from_compressed(states, 3, (&starts, &columns, &values), &rewards, false).unwrap() == builder.finish()
    );
}

#[rstest]
#[case::sum(&[0, 1, 2], &[0, 1], &[1.0, 0.5], 0.0)]
#[case::not_a_number(&[0, 1, 2], &[0, 1], &[1.0, f64::NAN], 0.0)]
#[case::reward(&[0, 1, 2], &[0, 1], &[1.0, 1.0], f64::INFINITY)]
#[case::column(&[0, 1, 2], &[0, 2], &[1.0, 1.0], 0.0)]
#[case::order(&[0, 1, 3], &[0, 1, 0], &[1.0, 0.5, 0.5], 0.0)]
#[case::past_the_end(&[0, 1, 3], &[0, 1], &[1.0, 1.0], 0.0)]
#[case::backwards(&[0, 1, 0], &[0, 1], &[1.0, 1.0], 0.0)]
fn a_faulty_compressed_row_is_named(
    #[case] starts: &[usize],
    #[case] columns: &[u32],
    #[case] values: &[f64],
    #[case] reward: f64,
) {
    let refusal = Mdp::from_compressed(2, 1, (starts, columns, values), &[0.0, reward], false).unwrap_err();
    assert!(refusal.to_string().contains("state 1"), "{refusal}");
}
