//! P_π of a policy that mixes actions, in each form that it takes.

use mdp_analytic::{Backend, Chain, Dense, Options, Sparse, Successor, Tolerance};
use mdp_core::{Discount, Mdp, MdpBuilder, Policy};
use rstest::rstest;

fn assert_weighted_sums(mdp: &Mdp, policy: &Policy) {
    let count = mdp.state_count();
    let (shares, found) = (policy.pair_probabilities(mdp).unwrap(), Chain::new(mdp, policy).unwrap().transitions());
    for state in 0..count {
        let mut sums = vec![0.0; count];
        for pair in mdp.pairs(state) {
            mdp.moves().row(pair).iter().for_each(|(next, probability)| sums[next] += shares[pair] * probability);
        }
        assert!(found.row(state).iter().eq(sums.into_iter().enumerate().filter(|entry| entry.1 != 0.0)), "{state}");
    }
}

/// Short and long rows, repeated successors, terminal states, and actions that are never taken. With many actions, rows
/// are scattered or nearly full.
#[rstest]
fn a_mixed_policy_moves_by_the_weighted_sum_of_its_rows(
    #[values((0, 1), (20, 9), (150, 3))] (more_actions, stride): (usize, usize),
    #[values(0.0, 0.5)] least_share: f64,
) {
    let (count, mut builder) = (700, MdpBuilder::new());
    for state in (0..count).filter(|state| state % 11 != 3) {
        for action in 0..more_actions + 1 + state % 4 {
            let length = if state.is_multiple_of(97) { 600 } else { 1 + (state + action) % 5 };
            (0..length).for_each(|step| {
                _ = builder.add_row(state, action, (state * 7 + step + stride * action) % count, 1.0, 0.0)
            });
        }
    }
    let mdp = builder.build_normalized().unwrap();
    let policy = Policy::proportional(&mdp, |pair| [1.0, 3.0, least_share, 2.0][mdp.actions()[pair] as usize % 4]);
    assert_weighted_sums(&mdp, &policy);
}

/// Groups of states whose entries fill a power of two exactly, with an empty row at the very end.
#[rstest]
fn an_action_that_only_stops_leaves_other_rows_alone(#[values(1, 2, 4, 8)] successors: usize) {
    let (count, mut builder) = (256, MdpBuilder::new());
    for state in 0..count {
        for (action, step) in (0..4).flat_map(|action| (0..successors).map(move |step| (action, step))) {
            builder.add_row(state, action, (state + action + step) % count, 1.0 / successors as f64, 0.0);
        }
        builder.transition(state, 4).add_terminated(1.0, 0.0);
    }
    let mdp = builder.build().unwrap();
    let policy = Policy::proportional(&mdp, |pair| [1.0, 1.0, 1.0, 1.0, 12.0][pair % 5]);
    let rows = Chain::new(&mdp, &policy).unwrap().transitions();
    assert!(rows.rows(0..count).all(|row| row.values.iter().sum::<f64>() == 0.25));
}

/// Values and visits against plain iteration on the model's own rows.
fn assert_solved(mdp: &Mdp, policy: &Policy, backend: &dyn Backend) {
    let (count, shares) = (mdp.state_count(), policy.pair_probabilities(mdp).unwrap());
    let (mut values, mut visits) = (vec![0.0; count], vec![0.0; count]);
    for _ in 0..60 {
        let (later, earlier) = (std::mem::replace(&mut values, vec![0.0; count]), visits.clone());
        (0..count).for_each(|state| visits[state] = f64::from(state == 1));
        for (state, pair) in mdp.all_pairs() {
            values[state] += shares[pair] * mdp.rewards()[pair];
            for (next, probability) in mdp.moves().row(pair).iter() {
                values[state] += 0.5 * shares[pair] * probability * later[next];
                visits[next] += 0.5 * shares[pair] * probability * earlier[state];
            }
        }
    }
    let chain = Chain::new(mdp, policy).unwrap();
    let mut successor = Successor::new(&chain, Discount::new(0.5).unwrap(), backend, &Options::default());
    for (found, plain) in [(successor.values().unwrap(), values), (successor.row(1).unwrap(), visits)] {
        let slack = found.error_bound + 1e-14;
        assert!(found.values.iter().zip(plain).all(|(found, plain)| (found - plain).abs() <= slack));
    }
}

fn model(count: usize, successors: impl Fn(usize, usize) -> Vec<usize>, actions: usize) -> Mdp {
    let mut builder = MdpBuilder::new();
    for (state, action) in (0..count).flat_map(|state| (0..actions).map(move |action| (state, action))) {
        let (successors, reward) = (successors(state, action), ((state + action) as f64).sin());
        for (entry, next) in successors.iter().enumerate().filter(|_| state % 101 != 50) {
            builder.add_row(state, action, next % count, (1 + entry + action) as f64, reward);
        }
        if successors.is_empty() {
            builder.transition(state, action).add_terminated(1.0, reward);
        }
    }
    builder.build_normalized().unwrap()
}

/// Each action has successors of its own, in falling order, but now and then two share one or stay put.
#[rstest]
fn rows_that_seldom_overlap(#[values(2, 4, 20)] actions: usize, #[values(0.0, 0.5)] least_share: f64) {
    for (count, backend) in [(400, &Dense as &dyn Backend), (12_000, &Sparse)] {
        let successors = |state: usize, action: usize| match (state % 23, action) {
            (0, 0 | 1) => vec![state],
            (1, 1) => Vec::new(),
            _ => vec![state + 7 * (actions - action)],
        };
        let mdp = model(count, successors, actions);
        let policy = Policy::proportional(&mdp, |pair| if pair % 13 == 0 { least_share } else { 1.0 });
        assert_weighted_sums(&mdp, &policy);
        assert_solved(&mdp, &policy, backend);
    }
}

/// The first and last actions lead as far apart as sixteen neighbours would, and the others anywhere.
#[test]
fn scattered_rows_are_not_taken_for_neighbours() {
    let successors =
        |state: usize, action: usize| vec![state + if action.is_multiple_of(15) { action } else { 31 * action }];
    let mdp = model(3_000, successors, 16);
    assert_solved(&mdp, &Policy::uniform(&mdp), &Sparse);
}

/// The number of shared successors changes now and then, and in some states one action differs.
#[rstest]
fn actions_that_only_change_the_odds(#[values(0.0, 0.5)] least_share: f64) {
    let successors = |state: usize, action: usize| {
        let (length, shift) = (1 + state / 150 % 9, usize::from(state.is_multiple_of(89) && action == 2));
        let length = length + usize::from(state.is_multiple_of(97) && action == 2);
        (0..length).map(|entry| state + 3 * entry + shift).collect()
    };
    let mdp = model(3_000, successors, 3);
    let policy = Policy::proportional(&mdp, |pair| [1.0, least_share, 2.0, 3.0][pair % 4]);
    assert_weighted_sums(&mdp, &policy);
    assert_solved(&mdp, &policy, &Sparse);
}

/// One state has 20,000 entries that lead to 50 states, and a sample of states misses it.
#[test]
fn repeats_in_one_long_row_do_not_raise_the_bound() {
    let mut builder = MdpBuilder::new();
    for (state, action) in (1..3_000).flat_map(|state| [(state, 0), (state, 1)]) {
        builder.add_row(state, action, state * (7 + action) % 3_000, 1.0, (state as f64).sin());
    }
    for (action, next) in (0..400).flat_map(|action| (0..50).map(move |next| (action, next))) {
        builder.add_row(0, action, 60 * next, 0.02, 0.0);
    }
    let mdp = builder.build().unwrap();
    let (chain, options) = (Chain::new(&mdp, &Policy::uniform(&mdp)).unwrap(), Tolerance::Absolute(1e-10).into());
    let found = Successor::new(&chain, Discount::new(0.99).unwrap(), &Sparse, &options).values();
    assert!(found.unwrap().error_bound <= 1e-10);
}

/// Each state waits or moves on, but two never take the move, nor the jump that they have besides.
#[rstest]
fn moves_that_are_never_taken_leave_a_single_path(#[values(0.0, -0.0)] never: f64) {
    let (count, discount, ends) = (5_000, 0.999, |state: usize| state % 2_500 == 2_499);
    let (mut builder, mut shares) = (MdpBuilder::new(), Vec::new());
    for state in 0..count {
        let own: &[f64] = if ends(state) { &[1.0, never, never] } else { &[0.5, 0.5] };
        for (action, step) in [0, 1, 77].into_iter().enumerate().take(own.len()) {
            builder.add_row(state, action, (state + step) % count, 1.0, (state % 10) as f64);
        }
        shares.extend(own);
    }
    let mdp = builder.build().unwrap();
    let chain = Chain::mixing(&mdp, shares);
    let mut successor = Successor::new(&chain, Discount::new(discount).unwrap(), &Sparse, &Options::default());
    let (found, mut value) = (successor.values().unwrap(), 0.0);
    for state in (0..count).rev() {
        let (reward, moves) = ((state % 10) as f64, if ends(state) { 0.0 } else { 0.5 });
        value = (reward + discount * moves * value) / (1.0 - discount + discount * moves);
        assert!((found.values[state] - value).abs() <= found.error_bound + 1e-9);
    }
    assert_eq!(successor.method(), "sparse path doubling");
}

/// Twelve actions draw on a few dozen successors. One state has more entries than a batch holds, and in some the first
/// and the last successor lie as far apart as neighbours would.
#[rstest]
fn rows_that_overlap_by_half(#[values(0.0, 0.5)] least_share: f64) {
    for (count, backend) in [(700, &Dense as &dyn Backend), (12_000, &Sparse)] {
        let successors = |state: usize, action: usize| match (state, action) {
            (333, _) => (0..60).map(|entry| state + 5 * entry + action).collect(),
            (600..610, 0) => vec![state],
            (600..610, 11) => vec![state + 15],
            (600..610, _) => (0..5).map(|entry| 7 * (action + entry)).collect(),
            (_, 3) if state.is_multiple_of(5) => Vec::new(),
            _ => (0..4).map(|entry| state * (3 + 2 * action + entry) + 17 * (2 * action + entry)).collect(),
        };
        let mdp = model(count, successors, 12);
        let policy = Policy::proportional(&mdp, |pair| if pair % 13 == 0 { least_share } else { 1.0 });
        assert_weighted_sums(&mdp, &policy);
        assert_solved(&mdp, &policy, backend);
    }
}

/// Each action leads surely to one of few positions, and chance acts from there.
#[rstest]
fn pairs_that_share_rows_are_solved(#[values(&Sparse as &dyn Backend, &Dense)] backend: &dyn Backend) {
    let after = |state: usize, action: usize| (state * 37 + action * action * 11) % 500;
    let (count, mut builder) = (900, MdpBuilder::new());
    for (state, action) in (0..count).flat_map(|state| (0..state % 41).map(move |action| (state, action))) {
        let (position, reward) = (after(state, action), ((state + action) as f64).sin());
        for entry in 0..1 + position % 19 {
            builder.add_row(state, action, (position * position + entry * 131) % count, (1 + entry) as f64, reward);
        }
    }
    let mdp = builder.build_normalized().unwrap();
    assert!(mdp_analytic::DistinctRows::find(&mdp).is_some());
    let policy = Policy::proportional(&mdp, |pair| [1.0, 3.0, 0.0][mdp.actions()[pair] as usize % 3]);
    assert_weighted_sums(&mdp, &policy);
    assert_solved(&mdp, &policy, backend);
}
