//! Robust values against linear programs. Few distinct rewards and probabilities make ties common.

use mdp_analytic::{Auto, Options, policy_values};
use mdp_control::*;
use mdp_core::{Discount, Mdp, MdpBuilder, Outcomes, Policy};
use mdp_oracle::{Shape, random_mdp, random_policy};
use microlp::{ComparisonOp, LinearExpr, OptimizationDirection, Problem, SolveOptions};
use rand::{SeedableRng, seq::IndexedRandom};
use rand_chacha::ChaCha8Rng;
use rstest::rstest;

const DISCOUNT: f64 = 0.9;

/// Nature's reply in one state: to the given policy, or to the best one by the minimax theorem.
fn linear_program(robust: &RobustMdp, values: &[f64], state: usize, policy: Option<&[f64]>) -> f64 {
    let (mdp, sign) = (robust.mdp, if robust.is_optimistic { -1.0 } else { 1.0 });
    if mdp.is_terminal(state) {
        return 0.0;
    } else if robust.is_optimistic && policy.is_none() {
        let only = |pair| (0..mdp.pair_count()).map(|other| f64::from(other == pair)).collect::<Vec<_>>();
        return mdp
            .pairs(state)
            .map(|pair| linear_program(robust, values, state, Some(&only(pair))))
            .fold(f64::MIN, f64::max);
    }
    let least = |numbers: Vec<f64>| numbers.into_iter().map(|number| sign * number).fold(f64::MAX, f64::min);
    let ending = mdp.has_endings().then_some(0.0);
    let unseen = least(mdp.map_branches(|branch| branch.reward))
        + DISCOUNT * least(values.iter().copied().chain(ending).collect());
    let mut problem = Problem::new(OptimizationDirection::Minimize);
    let level = problem.add_var(f64::from(policy.is_none()), (f64::NEG_INFINITY, f64::INFINITY));
    let mut shared = LinearExpr::empty();
    for pair in mdp.pairs(state) {
        let item = |(branch, position): (mdp_core::Branch, usize)| {
            (
                sign * (branch.reward + DISCOUNT * branch.next.value(values)),
                branch.probability,
                robust.weights.map_or(1.0, |weights| weights[position]),
            )
        };
        let items = mdp
            .branches(pair)
            .zip(mdp.branch_range(pair))
            .map(item)
            .chain(robust.allows_unseen.then_some((unseen, 0.0, 1.0)));
        let [mut total, mut worth, mut own] = [(); 3].map(|()| LinearExpr::empty());
        for (value, nominal, weight) in items {
            let probability = problem.add_var(policy.map_or(0.0, |policy| policy[pair] * value), (0.0, 1.0));
            let distance = problem.add_var(0.0, (0.0, 1.0));
            problem.add_constraint([(probability, 1.0), (distance, -1.0)], ComparisonOp::Le, nominal);
            problem.add_constraint([(probability, 1.0), (distance, 1.0)], ComparisonOp::Ge, nominal);
            total.add(probability, 1.0);
            worth.add(probability, value);
            own.add(distance, weight);
            shared.add(distance, weight);
        }
        problem.add_constraint(total, ComparisonOp::Eq, 1.0);
        worth.add(level, -1.0);
        problem.add_constraint(worth, ComparisonOp::Le, 0.0);
        if let Ambiguity::PerPair(Budget::Each(budgets)) = &robust.ambiguity {
            problem.add_constraint(own, ComparisonOp::Le, budgets[pair]);
        }
    }
    if let Ambiguity::PerState(Budget::Each(budgets)) = &robust.ambiguity {
        problem.add_constraint(shared, ComparisonOp::Le, budgets[state]);
    }
    // The default, 10⁻⁷, is coarser than what these tests ask of the values.
    let mut options = SolveOptions::default();
    options.tolerances.feasibility = 1e-10;
    sign * problem.solve_with(options).unwrap().into_solution().unwrap().objective()
}

/// Values within the bound of the fixed point leave a residual of at most twice the bound; and a residual of ρ puts them
/// within ρ/(1 − γ) of it.
#[track_caller]
fn assert_fixed_point(robust: &RobustMdp, found: &Bounded, policy: Option<&Policy>, seed: u64) {
    let policy = policy.map(|policy| policy.pair_probabilities(robust.mdp).unwrap());
    assert!(found.error_bound <= 7e-8, "seed {seed}: {found:?}");
    for (state, value) in found.values.iter().enumerate() {
        let backup = linear_program(robust, &found.values, state, policy.as_deref());
        assert!(
            (backup - value).abs() <= 2.0 * found.error_bound + 1e-8,
            "seed {seed}, state {state}: {backup} in {found:?}"
        );
    }
}

#[rstest]
fn values_are_fixed_points_of_the_linear_program(
    #[values(false, true)] is_shared: bool,
    #[values(false, true)] is_weighted: bool,
    #[values(false, true)] is_optimistic: bool,
    #[values(false, true)] allows_unseen: bool,
) {
    let (discount, options) = (Discount::new(DISCOUNT).unwrap(), ControlOptions::default());
    for seed in 0..60 {
        let mdp = if seed % 6 == 0 {
            mdp_sim::domains::garnet(12, 3, 12, seed).unwrap()
        } else {
            random_mdp(Shape::DEFAULT, seed)
        };
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let mut draw = |count, from: &[f64]| (0..count).map(|_| *from.choose(&mut random).unwrap()).collect::<Vec<_>>();
        let budget = Budget::Each(draw(
            if is_shared { mdp.state_count() } else { mdp.pair_count() },
            &[0.0, 0.1, 0.5, 0.5, 1.7, 9.0],
        ));
        let weights = draw(mdp.branch_count(), &[0.2, 1.0, 1.0, 1.5, 4.0]);
        let ambiguity = if is_shared { Ambiguity::PerState(budget) } else { Ambiguity::PerPair(budget) };
        let robust = RobustMdp {
            weights: is_weighted.then_some(&weights),
            is_optimistic,
            allows_unseen,
            ..RobustMdp::new(&mdp, ambiguity)
        };

        let best = robust.solve(discount, &options).unwrap();
        assert_fixed_point(&robust, &best.values, None, seed);
        assert_fixed_point(&robust, &best.values, Some(&best.policy), seed);
        let policy = random_policy(&mdp, seed);
        let evaluated = robust.evaluate(&policy, discount, &options).unwrap();
        assert_fixed_point(&robust, &evaluated, Some(&policy), seed);

        for (values, given, policy) in [(&best.values, None, &best.policy), (&evaluated, Some(&policy), &policy)] {
            let chosen = robust.chosen_model(&values.values, given, discount).unwrap();
            let earned = policy_values(&chosen, policy, discount, &Auto, &Options::default()).unwrap();
            assert!(
                earned.values.iter().zip(&values.values).all(|(earned, value)| (earned - value).abs() < 1e-6),
                "seed {seed}"
            );
        }
        let loose = robust
            .solve(discount, &ControlOptions { tolerance: Tolerance::Relative(0.05), ..options.clone() })
            .unwrap()
            .values;
        assert!(
            loose
                .values
                .iter()
                .zip(&best.values.values)
                .all(|(a, b)| (a - b).abs() <= loose.error_bound + best.values.error_bound)
        );
        let plan = robust.plan(None, 2, discount, &options).unwrap();
        assert!(
            (plan.values[0].values[0] - linear_program(&robust, &plan.values[1].values, 0, None)).abs() < 1e-8,
            "seed {seed}"
        );
    }
}

#[rstest]
#[case(f64::INFINITY, false, 2.0)]
#[case(f64::INFINITY, true, 18.0)]
#[case(0.0, false, 10.0)]
#[case(0.5, false, 6.0)]
fn nature_weights_outcomes(#[case] budget: f64, #[case] is_optimistic: bool, #[case] expected: f64) {
    let distributions: Mdp = MdpBuilder::new().add_row(0, 0, 0, 1.0, 1.0).add_row(0, 1, 0, 1.0, 9.0).build().unwrap();
    let outcomes = Outcomes::new(distributions, vec![(0, 0), (0, 1)], 1).unwrap();
    let mean = outcomes.mean().unwrap();
    let robust = RobustMdp {
        outcomes: Some(&outcomes),
        is_optimistic,
        ..RobustMdp::new(&mean, Ambiguity::PerPair(Budget::Uniform(budget)))
    };
    let found = robust.solve(Discount::new(0.5).unwrap(), &ControlOptions::default()).unwrap().values;
    assert!((found.values[0] - expected).abs() <= found.error_bound);
}

#[rstest]
fn hard_models_converge(
    #[values(0.99, 0.9999)] discount: f64,
    #[values(Ambiguity::PerPair, Ambiguity::PerState)] set: fn(Budget) -> Ambiguity,
) {
    let grid = mdp_sim::Grid::new(15, 15).success(0.7).step_reward(-1.0).terminal((3, 3)).build().unwrap();
    for mdp in (0..300).map(|seed| random_mdp(Shape { states: 12, ..Shape::DEFAULT }, seed)).chain([grid]) {
        let found = RobustMdp::new(&mdp, set(Budget::Uniform(0.6)))
            .solve(Discount::new(discount).unwrap(), &ControlOptions::default())
            .unwrap();
        assert!(found.values.error_bound <= 1e-9 * found.values.largest().max(7.0) && found.improvements < 60);
    }
}
