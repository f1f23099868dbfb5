//! Against every deterministic policy, in exact arithmetic: the value, the bound, and what the policy really earns.

use mdp_control::*;
use mdp_core::{Discount, Mdp, Policy};
use mdp_oracle::{Exact, ExactChain, Shape, all_policies, distance, exact, random_mdp, random_policy, to_f64};
use rstest::rstest;

const SMALL: Shape = Shape { states: 4, ..Shape::DEFAULT };

fn best_of(mdp: &Mdp, worth: impl Fn(&ExactChain) -> Vec<Exact>) -> Vec<Exact> {
    let all = all_policies(mdp).into_iter().map(|policy| worth(&ExactChain::new(mdp, &policy)));
    all.reduce(|best, other| best.into_iter().zip(other).map(|(best, other)| best.max(other)).collect()).unwrap()
}

fn chain(mdp: &Mdp, policy: &Policy) -> ExactChain {
    ExactChain::new(mdp, &policy.pair_probabilities(mdp).unwrap())
}

#[track_caller]
fn assert_within(found: &Bounded, truth: &[Exact], seed: u64) {
    for (&value, truth) in found.values.iter().zip(truth) {
        let is_right = if to_f64(truth).abs() > 1e40 {
            value == f64::INFINITY.copysign(to_f64(truth))
        } else {
            value.is_finite() && distance(value, truth) <= found.error_bound
        };
        assert!(is_right, "seed {seed}: {value} is not {} in {found:?}", to_f64(truth));
    }
}

#[rstest]
#[case(Method::Adaptive, 0.0, 1e-9)]
#[case(Method::Adaptive, 0.9, 1e-2)]
#[case(Method::Adaptive, 0.999_999, 1e-9)]
#[case(Method::Adaptive, 1.0 - 1e-11, 1e-9)]
#[case(Method::ValueIteration, 0.95, 1e-3)]
#[case(Method::PolicyIteration, 0.999, 1e-9)]
#[case(Method::ModifiedPolicyIteration, 0.99, 1e-9)]
fn discounted(#[case] method: Method, #[case] discount: f64, #[case] share: f64) {
    for seed in 0..100 {
        let mdp = random_mdp(SMALL, seed);
        let start = vec![-50.0; mdp.state_count()];
        let options = ControlOptions {
            method,
            tolerance: Tolerance::Relative(share),
            start: (seed % 3 == 0).then_some(&start),
            ..Default::default()
        };
        let found = solve(&mdp, Discount::new(discount).unwrap(), &options)
            .unwrap_or_else(|error| panic!("seed {seed}: {error}"));
        assert_within(&found.values, &best_of(&mdp, |chain| chain.values(discount)), seed);
        assert_within(&found.values, &chain(&mdp, &found.policy).values(discount), seed);
        let floor = 2e-14 / (1.0 - discount);
        assert!(
            found.values.error_bound <= share.max(floor) * found.values.largest().max(7.0),
            "seed {seed}: {found:?}"
        );
    }
}

/// Whether some policy has, from `state`, a loop whose rewards cancel, or both a loop that gains and one that loses.
fn is_undefined(mdp: &Mdp, error: &SolveError) -> bool {
    let classes = |state: usize| {
        all_policies(mdp).into_iter().flat_map(move |policy| {
            let chain = ExactChain::new(mdp, &policy);
            let (limit, gains) = (chain.limit(), chain.gain_and_bias());
            let reached = (0..gains.len()).filter(|&other| to_f64(&limit[state][other]) > 1e-30);
            reached.map(|other| (to_f64(&gains[other].0), to_f64(&chain.rewards[other]))).collect::<Vec<_>>()
        })
    };
    match *error {
        SolveError::NoLimit { state } => classes(state).any(|(gain, reward)| gain.abs() < 1e-13 && reward != 0.0),
        SolveError::BothInfinities { state } => {
            classes(state).any(|class| class.0 > 1e-13) && classes(state).any(|class| class.0 < -1e-13)
        }
        _ => false,
    }
}

#[rstest]
#[case::either_sign(Shape::DEFAULT.rewards)]
#[case::mostly_costs(&[0.0, 0.0, -1.0, -1.0, -3.0, 0.5])]
#[case::mostly_free(&[0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0, -1.0])]
fn total_reward(#[case] rewards: &'static [f64]) {
    let mut solved = 0;
    for seed in 0..200 {
        let mdp = random_mdp(Shape { rewards, ..SMALL }, seed);
        let start = vec![1.0; mdp.state_count()];
        match solve(
            &mdp,
            Discount::ONE,
            &ControlOptions { start: (seed % 3 == 0).then_some(&start), ..Default::default() },
        ) {
            Ok(found) => {
                assert_within(&found.values, &best_of(&mdp, |chain| chain.values(1.0)), seed);
                assert_within(&found.values, &chain(&mdp, &found.policy).values(1.0), seed);
                assert!(found.values.error_bound <= 1e-9 * found.values.largest().max(1.0), "seed {seed}: {found:?}");
                solved += 1;
            }
            Err(error) => assert!(is_undefined(&mdp, &error), "seed {seed}: {error}"),
        }
    }
    assert!(solved > 180, "{solved}");
}

#[test]
fn average_reward() {
    for seed in 0..200 {
        let mdp = random_mdp(SMALL, seed);
        let found =
            solve_average(&mdp, &ControlOptions::default()).unwrap_or_else(|error| panic!("seed {seed}: {error}"));
        let (gain, bias): (Vec<_>, Vec<_>) = chain(&mdp, &found.policy).gain_and_bias().into_iter().unzip();
        assert_within(
            &found.gain,
            &best_of(&mdp, |chain| chain.gain_and_bias().into_iter().map(|state| state.0).collect()),
            seed,
        );
        assert_within(&found.gain, &gain, seed);
        assert_within(&found.bias, &bias, seed);
        assert!(found.gain.error_bound.max(found.bias.error_bound) <= 7e-9, "seed {seed}: {found:?}");
    }
}

#[test]
fn finite_horizon() {
    let discount = Discount::new(0.9).unwrap();
    for seed in 0..100 {
        let mdp = random_mdp(SMALL, seed);
        let plan = solve_horizon(&mdp, 4, discount, &ControlOptions::default()).unwrap();
        let random = [random_policy(&mdp, seed)];
        let evaluated = evaluate_horizon(&mdp, &random, 4, discount, &ControlOptions::default()).unwrap();
        let [mut best, mut earned, mut by_chance] = [(); 3].map(|()| vec![exact(0.0); mdp.state_count()]);
        for step in (0..4).rev() {
            best = best_of(&mdp, |chain| chain.backup(0.9, &best));
            earned = chain(&mdp, &plan.policies[step]).backup(0.9, &earned);
            by_chance = chain(&mdp, &random[0]).backup(0.9, &by_chance);
            assert_within(&plan.values[step], &best, seed);
            assert_within(&plan.values[step], &earned, seed);
            assert_within(&evaluated[step], &by_chance, seed);
        }
        assert!(plan.values[0].error_bound < 1e-12);
    }
}

#[test]
fn a_wholly_fixed_policy_is_worth_what_it_earns() {
    for seed in 0..50 {
        let mdp = random_mdp(SMALL, seed);
        let policy = random_policy(&mdp, seed);
        let found =
            solve(&with_fixed_policy(&mdp, &policy).unwrap(), Discount::new(0.99).unwrap(), &ControlOptions::default())
                .unwrap();
        assert_within(&found.values, &chain(&mdp, &policy).values(0.99), seed);
    }
}
