//! The sparse ladder on shapes that need each of its rungs.

use mdp_analytic::{
    Auto, Backend, Bounded, Chain, Dense, LongRun, Options, PolicySystem, Request, Side, SolveError, Sparse, Successor,
    System, graph, kernel, policy_rewards, policy_values,
};
use mdp_core::{Discount, Mdp, MdpBuilder, Policy};
use mdp_sim::{Grid, domains};
use rstest::rstest;

fn grid(side: usize) -> Mdp {
    Grid::new(side, side).success(0.8).step_reward(-1.0).terminal((side - 1, side - 1)).build().unwrap()
}

fn cycle(states: usize) -> Mdp {
    let mut builder = MdpBuilder::new();
    for state in 0..states {
        builder.add_row(state, 0, (state + 1) % states, 1.0, f64::from(state == 0));
    }
    builder.build().unwrap()
}

/// Layers of 50 states, each of which leads to many of the next, or back to the start.
fn layers(depth: usize) -> Mdp {
    let mut builder = MdpBuilder::new();
    for (state, action) in (0..50 * depth).flat_map(|state| (0..12).map(move |action| (state, action))) {
        let next = 50 * (state / 50 + 1 + action % 3) + (7 * state + action * action) % 50;
        builder.add_row(state, action, if next < 50 * depth { next } else { 0 }, 1.0, (state as f64).sin());
    }
    builder.build().unwrap()
}

fn solve(mdp: &Mdp, discount: f64, backend: &dyn Backend) -> ([Bounded; 2], &'static str) {
    let chain = Chain::new(mdp, &Policy::uniform(mdp)).unwrap();
    let mut successor = Successor::new(&chain, Discount::new(discount).unwrap(), backend, &Options::default());
    let values = successor.values().unwrap();
    let method = successor.method();
    ([values, successor.row(1).unwrap()], method)
}

#[rstest]
#[case(domains::garnet(900, 5, 10, 1).unwrap(), "sparse Jacobi iteration")]
#[case(domains::clusters(900, 3, 5, (100, 1e-3), 1).unwrap(), "sparse BiCGStab")]
#[case(domains::queue(900).unwrap(), "ILU")]
#[case(domains::inventory(900, 5, 9).unwrap(), "ILU")]
#[case(cycle(900), "path doubling")]
#[case(grid(30), "ILU")]
fn sparse_agrees_with_dense_in_any_numbering(
    #[case] mdp: Mdp,
    #[case] method: &str,
    #[values(0.99, 0.999_999, 1.0)] discount: f64,
) {
    for mdp in [domains::shuffled(&mdp, 1).unwrap().0, mdp] {
        let ((sparse, used), (dense, _)) = (solve(&mdp, discount, &Sparse), solve(&mdp, discount, &Dense));
        assert!(discount != 0.99 || used.contains(method), "{used}");
        for (sparse, dense) in sparse.iter().zip(&dense) {
            let slack = sparse.error_bound + dense.error_bound;
            assert!(slack <= 1e-7 * dense.largest(), "{slack} by {used}");
            assert!(sparse.values.iter().zip(&dense.values).all(|(a, b)| a == b || (a - b).abs() <= slack));
        }
    }
}

#[test]
fn a_long_fair_walk_lasts_as_the_textbook_says() {
    let length = 50_000;
    let mut builder = MdpBuilder::new();
    for state in 1..length {
        builder.transition(state, 0).add_sample(state - 1, 0.3, 1.0).add_sample(state, 0.4, 1.0).add_sample(
            state + 1,
            0.3,
            1.0,
        );
    }
    let ([found, _], _) = solve(&builder.build().unwrap(), 1.0, &Sparse);
    assert!(found.error_bound <= 1e-9 * found.largest());
    for (state, value) in found.values.iter().enumerate() {
        assert!((value - (state * (length - state)) as f64 / 0.6).abs() <= found.error_bound + 1e-6);
    }
}

#[test]
fn a_long_queue_is_geometric_in_the_long_run() {
    let mdp = domains::queue(20_000).unwrap();
    let chain = Chain::new(&mdp, &Policy::deterministic(vec![Some(2); 20_000])).unwrap();
    let mut long_run = LongRun::new(&chain, &Sparse, &Options::default()).unwrap();
    let load: f64 = 0.35 / 0.6;
    let gain = long_run.gain_and_bias().unwrap().gain;
    assert!((gain.values[19_999] + 4.0 + 0.05 * load / (1.0 - load)).abs() < 1e-9);
    let shares = long_run.distribution(&vec![1.0 / 20_000.0; 20_000]).unwrap();
    assert!((shares.values[3] - (1.0 - load) * load.powi(3)).abs() < 1e-9);
}

/// Large enough to be cut in blocks and halves, so the yardstick is plain iteration.
#[rstest]
#[case(grid(130))]
#[case(domains::tandem(26).unwrap())]
#[case(domains::clusters(16_000, 3, 3, (8, 0.0), 1).unwrap())]
#[case(domains::garnet(30_000, 1, 1, 1).unwrap())]
#[case(domains::inventory(2_000, 5, 30).unwrap())]
#[case(domains::clusters(4_000, 3, 5, (200, 1e-3), 1).unwrap())]
#[case(domains::garnet(300, 40, 4, 1).unwrap())]
#[case(layers(120))]
fn large_chains_are_within_their_bound_and_alike_on_any_threads(#[case] mdp: Mdp) {
    for mdp in [domains::shuffled(&mdp, 1).unwrap().0, mdp] {
        let on = |threads| {
            rayon::ThreadPoolBuilder::new()
                .num_threads(threads)
                .build()
                .unwrap()
                .install(|| solve(&mdp, 0.9, &Sparse).0)
        };
        let [values, visits] = on(1);
        assert_eq!(on(3), [values.clone(), visits.clone()]);
        let mut plain = vec![0.0; mdp.state_count()];
        for _ in 0..330 {
            let worth = |pair: usize| mdp.rewards()[pair] + 0.9 * mdp.moves().row(pair).dot(&plain);
            plain = (0..plain.len())
                .map(|state| mdp.pairs(state).map(worth).sum::<f64>() / mdp.pairs(state).len() as f64)
                .collect();
        }
        let slack = values.error_bound + 1e-13 * values.largest();
        assert!(values.values.iter().zip(&plain).all(|(found, plain)| (found - plain).abs() <= slack));
        let rewards = policy_rewards(&mdp, &Policy::uniform(&mdp)).unwrap();
        let earned: f64 = visits.values.iter().zip(&rewards).map(|(visits, reward)| visits * reward).sum();
        assert!((earned - plain[1]).abs() <= slack + visits.error_bound * kernel::largest(&rewards));
    }
}

#[test]
fn clusters_need_only_plain_steps() {
    let mdp = domains::shuffled(&domains::clusters(4_000, 5, 10, (200, 1e-4), 1).unwrap(), 1).unwrap().0;
    assert_eq!(solve(&mdp, 0.999, &Sparse).1, "sparse Jacobi iteration");
}

#[test]
fn wide_layers_are_deep_and_a_random_graph_is_not() {
    let is_deep = |mdp: Mdp| graph::is_deep(mdp.state_count(), |state| mdp.successors(state));
    assert!(is_deep(domains::shuffled(&layers(120), 1).unwrap().0));
    assert!(!is_deep(domains::garnet(6_000, 12, 1, 1).unwrap()));
}

#[test]
fn a_deep_chain_that_often_restarts_is_not_factored() {
    let mdp = domains::machine_replacement(5_000).unwrap();
    assert_eq!(solve(&mdp, 0.99, &Sparse).1, "sparse BiCGStab");
}

#[test]
fn a_policy_system_follows_rows_that_change_length() {
    let (mdp, discount) = (domains::popular(12_000, 3, 6, 1).unwrap(), Discount::new(0.5).unwrap());
    let (mut system, x) = (PolicySystem::new(&mdp, discount), (0..12_000).map(f64::from).collect::<Vec<_>>());
    let (mut pairs, mut product) = (vec![0; x.len()], vec![0.0; x.len()]);
    for (round, stride) in [1, 2, 7, 500, 11_999].into_iter().enumerate() {
        (0..x.len()).step_by(stride).for_each(|state| pairs[state] = (3 * state + (state + round) % 3) as u32);
        system.choose(&pairs).multiply(Side::Direct, &x, &mut product);
        assert!(
            (0..x.len()).all(|state| product[state] == x[state] - 0.5 * mdp.moves().row(pairs[state] as usize).dot(&x))
        );
    }
}

/// The walk drifts away from its only exit, so its factors' solutions overflow.
#[test]
fn a_walk_that_lasts_too_long_is_refused() {
    let (top, mut builder) = (10_000, MdpBuilder::new());
    for state in 1..=top {
        builder.add_row(state, 0, state - 1, 0.25, 1.0).add_row(state, 0, top.min(state + 1), 0.75, 1.0);
    }
    (top + 1..top + 5).for_each(|state| _ = builder.add_row(state, 0, state - 1, 1.0, 1.0));
    let mdp = builder.build().unwrap();
    let found = policy_values(&mdp, &Policy::uniform(&mdp), Discount::ONE, &Sparse, &Options::default());
    assert_eq!(found.err(), Some(SolveError::IllConditioned));
}

#[test]
fn a_hub_that_leads_everywhere_keeps_the_mean_reward() {
    let (count, mut builder) = (3_000, MdpBuilder::new());
    for state in 1..=count {
        let (reward, row) = (f64::from(state < 1_000), builder.transition(state, 0));
        row.add_sample((state - 1).max(1), 0.4999, reward)
            .add_sample(count.min(state + 1), 0.4999, reward)
            .add_sample(0, 2e-4, reward);
        builder.add_row(0, 0, state, 1.0 / count as f64, 0.0);
    }
    // From uniform states the walk stays uniform, so the hub's value solves an equation of its own.
    let ([found, _], _) = solve(&builder.build().unwrap(), 0.9999, &Sparse);
    let (discount, mean_reward): (f64, _) = (0.9999, 999.0 / 3_000.0);
    let hub = discount * mean_reward / (1.0 - discount * 0.9998 - discount * discount * 2e-4);
    assert!((found.values[0] - hub).abs() <= found.error_bound + 1e-7);
}

/// Three states in five have two scattered successors and the others one, so that levels grow by 1.6.
fn thinly_branching(count: usize) -> Mdp {
    let (random, mut builder) = (domains::garnet(count, 2, 1, 1).unwrap(), MdpBuilder::new());
    for state in 0..count {
        for &next in &random.successors(state)[..1 + usize::from(state % 5 < 3)] {
            builder.add_row(state, 0, next as usize, 1.0, 0.0);
        }
    }
    builder.build_normalized().unwrap()
}

#[test]
fn four_dimensions_are_deep_and_steady_branching_is_not() {
    let is_deep = |mdp: Mdp| graph::is_deep(mdp.state_count(), |state| mdp.successors(state));
    let (mut lattice, count) = (MdpBuilder::new(), 20_usize.pow(4));
    for (state, step) in (0..count).flat_map(|state| [1, 20, 400, 8_000].map(|step| (state, step))) {
        lattice.add_row(state, 0, (state + step) % count, 0.25, 0.0);
    }
    assert!(is_deep(lattice.build().unwrap()));
    assert!(!is_deep(thinly_branching(100_000)));
}

/// The method that one solver uses for the uniform policy of each model in turn, as in a search.
fn methods_in_turn(models: &[&Mdp]) -> Vec<&'static str> {
    let (mut solver, monitor) = (Sparse.solver(), Default::default());
    let method = |mdp: &&Mdp| {
        let system = System::new(&Chain::new(mdp, &Policy::uniform(mdp)).unwrap(), Discount::new(0.99).unwrap());
        let rhs: Vec<f64> = (0..system.size()).map(|state| (state % 100) as f64 / 100.0).collect();
        solver.forget();
        let request = Request { side: Side::Direct, rhs: &rhs, absolute: 1e-6, relative: 0.0, monitor: &monitor };
        let (x, mut image) = (solver.solve(&system, request).unwrap(), rhs.clone());
        system.multiply(Side::Direct, &x, &mut image);
        kernel::add_scaled(&mut image, -1.0, &rhs);
        assert!(kernel::largest(&image) < 2e-6);
        solver.method()
    };
    models.iter().map(method).collect()
}

#[test]
fn one_deep_policy_does_not_make_a_search_factor_all_others() {
    let (line, random) = (domains::queue(20_000).unwrap(), domains::garnet(20_000, 2, 5, 1).unwrap());
    assert_eq!(methods_in_turn(&[&line, &random]), ["sparse ILU iteration", "sparse Jacobi iteration"]);
}

#[test]
fn frequent_restarts_need_no_factors() {
    let mut builder = MdpBuilder::new();
    for (first, age) in (0..5_000).step_by(100).flat_map(|first| (0..100).map(move |age| (first, age))) {
        builder.add_row(first + age, 0, first + (age + 1).min(99), 0.8, 0.0).add_row(first + age, 0, first, 0.2, 0.0);
    }
    let mdp = builder.build().unwrap();
    assert!(graph::is_deep(5_000, |state| mdp.successors(state)));
    assert_eq!(methods_in_turn(&[&mdp]), ["sparse Jacobi iteration"]);
}

#[test]
fn a_thin_chain_is_not_factored_densely() {
    let mdp = domains::queue(3_000).unwrap();
    let system = System::new(&Chain::new(&mdp, &Policy::uniform(&mdp)).unwrap(), Discount::new(0.99).unwrap());
    let (rhs, monitor) = ((0..3_000).map(|state| f64::from(state).sin()).collect::<Vec<_>>(), Default::default());
    let request = Request { side: Side::Direct, rhs: &rhs, absolute: 1e-9, relative: 0.0, monitor: &monitor };
    let mut solver = Auto.solver();
    for _ in 0..5 {
        solver.solve(&system, request).unwrap();
        assert!(solver.method().starts_with("sparse"), "{}", solver.method());
        solver.strengthen();
    }
}

#[test]
fn dense_results_are_the_same_on_any_number_of_threads() {
    let mdp = domains::garnet(613, 2, 100, 1).unwrap();
    let chain = Chain::new(&mdp, &Policy::uniform(&mdp)).unwrap();
    let on = |threads| {
        rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| {
            let mut successor = Successor::new(&chain, Discount::new(0.99).unwrap(), &Dense, &Options::default());
            [successor.values(), successor.row(5), successor.matrix()].map(Result::unwrap)
        })
    };
    let alone = on(1);
    assert!([2, 3, 16].into_iter().all(|threads| on(threads) == alone));
}
