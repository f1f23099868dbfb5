//! Gradients against finite differences, and eigenpairs against the whole matrix.

use mdp_analytic::*;
use mdp_core::{Branch, Discount, Mdp, MdpBuilder, Policy};
use mdp_oracle::{Shape, random_mdp};
use mdp_sim::{Grid, domains};
use rstest::rstest;

const STEP: f64 = 1e-5;

#[rstest]
fn gradients_match_finite_differences(#[values(&Dense, &Sparse)] backend: &dyn Backend) {
    let (discount, options) = (Discount::new(0.9).unwrap(), Options::from(Tolerance::Relative(0.0)));
    for seed in 0..30 {
        let mdp = random_mdp(Shape::DEFAULT, seed);
        let (policy, initial) = (Policy::uniform(&mdp), vec![1.0 / mdp.state_count() as f64; mdp.state_count()]);
        let found = gradients(&mdp, &policy, discount, &initial, backend, &Options::default()).unwrap();
        let assert_slope = |expected: f64, moved: &dyn Fn(f64) -> (Mdp, Policy)| {
            let worth = |(mdp, policy)| {
                policy_values(&mdp, &policy, discount, &Dense, &options).unwrap().expected_return(&initial).unwrap().0
            };
            let slope = (worth(moved(STEP)) - worth(moved(-STEP))) / (2.0 * STEP);
            assert!((slope - expected).abs() < 1e-5 * expected.abs().max(1.0), "seed {seed}: {slope} and {expected}");
        };
        for (state, pair) in mdp.all_pairs() {
            let edited = |edit: &dyn Fn(usize, Branch) -> Branch| {
                let mut builder = mdp.to_builder();
                *builder.transition(state, mdp.actions()[pair] as usize) =
                    mdp.branches(pair).enumerate().map(|(index, branch)| edit(index, branch)).collect();
                (builder.build().unwrap(), policy.clone())
            };
            assert_slope(found.rewards.values[pair], &|step| {
                edited(&|_, branch| Branch { reward: branch.reward + step, ..branch })
            });

            let (branches, first) = (mdp.branch_range(pair), mdp.pairs(state).start);
            let towards_last = |index: usize| f64::from(index + 1 == branches.len()) - f64::from(index == 0);
            assert_slope(
                found.transitions.values[branches.end - 1] - found.transitions.values[branches.start],
                &|step| {
                    edited(&|index, branch| Branch {
                        probability: branch.probability + step * towards_last(index),
                        ..branch
                    })
                },
            );
            assert_slope(found.policy.values[pair] - found.policy.values[first], &|step| {
                let shift = step * mdp.pairs(state).len() as f64;
                (
                    mdp.clone(),
                    Policy::proportional(&mdp, |other| {
                        1.0 + shift * (f64::from(other == pair) - f64::from(other == first))
                    }),
                )
            });
        }
    }
}

fn ring(states: usize) -> Mdp {
    let mut builder = MdpBuilder::new();
    (0..states).for_each(|state| _ = builder.add_row(state, 0, (state + 1) % states, 1.0, 0.0));
    builder.build().unwrap()
}

#[rstest]
#[case::repeated(Grid::new(15, 15).build().unwrap())]
#[case::complex(ring(150))]
#[case::clustered(domains::clusters(300, 2, 4, (30, 1e-2), 1).unwrap())]
#[case::small(domains::garnet(6, 2, 3, 1).unwrap())]
fn eigenpairs_are_those_of_the_whole_matrix(#[case] mdp: Mdp) {
    let (chain, count) = (Chain::new(&mdp, &Policy::uniform(&mdp)).unwrap(), mdp.state_count());
    let mut successor = Successor::new(&chain, Discount::new(0.95).unwrap(), &Sparse, &Options::default());
    let entries = successor.matrix().unwrap().values;
    let mut moduli: Vec<f64> = faer::MatRef::from_row_major_slice(&entries, count, count)
        .eigenvalues()
        .unwrap()
        .iter()
        .map(|value| value.norm())
        .collect();
    moduli.sort_by(|left, right| right.total_cmp(left));
    for (pair, modulus) in successor.eigenpairs(5).unwrap().iter().zip(moduli) {
        let [re, im] = pair.value;
        assert!((re.hypot(im) - modulus).abs() < 1e-6, "{:?} and {modulus}", pair.value);
        let image = successor.times(&pair.vector.iter().map(|entry| entry[0]).collect::<Vec<_>>()).unwrap().values;
        assert!(image.iter().zip(&pair.vector).all(|(image, [x, y])| (image - (re * x - im * y)).abs() < 1e-6));
    }
}
