//! Eigenvalues of non-normal chains against closed forms.

use std::f64::consts::PI;

use mdp_analytic::{Auto, Chain, Eigenpair, Options, SolveError, Successor};
use mdp_core::{Discount, Mdp, MdpBuilder, Policy};
use mdp_oracle::{Shape, random_mdp};
use rstest::rstest;

fn find_eigenpairs(mdp: &Mdp, discount: f64, count: usize) -> Result<Vec<Eigenpair>, SolveError> {
    let chain = Chain::new(mdp, &Policy::uniform(mdp))?;
    let pairs = Successor::new(&chain, Discount::new(discount)?, &Auto, &Options::default()).eigenpairs(count)?;
    // x is an eigenvector of Φ for λ if λ·(x − γPx) = x.
    let transitions = chain.transitions();
    for Eigenpair { value: [real, imaginary], vector, .. } in &pairs {
        for (state, entry) in vector.iter().enumerate() {
            let [x, y] = [0, 1].map(|part| {
                let terms = transitions.row(state).iter().map(|(next, probability)| probability * vector[next][part]);
                entry[part] - discount * terms.sum::<f64>()
            });
            let error = (real * x - imaginary * y - entry[0]).hypot(real * y + imaginary * x - entry[1]);
            assert!(error < 1e-8 * pairs[0].value[0].abs(), "state {state}: {error}");
        }
    }
    Ok(pairs)
}

#[track_caller]
fn assert_eigenvalues(pairs: &[Eigenpair], expected: impl IntoIterator<Item = f64>) {
    let expected: Vec<f64> = expected.into_iter().collect();
    assert_eq!(pairs.len(), expected.len());
    for (pair, expected) in pairs.iter().zip(expected) {
        let error = (pair.value[0] - expected).hypot(pair.value[1]);
        assert!(error < 1e-8 * expected, "{:?} is not {expected}", pair.value);
    }
}

/// A reflecting walk on the states from `first` on.
fn add_walk(builder: &mut MdpBuilder, first: usize, length: usize, up: f64) {
    for index in 0..length {
        builder.add_row(first + index, 0, first + (index + 1).min(length - 1), up, 0.0);
        builder.add_row(first + index, 0, first + index.saturating_sub(1), 1.0 - up, 0.0);
    }
}

fn compute_walk_eigenvalue(length: usize, up: f64, discount: f64, rank: usize) -> f64 {
    let amplitude = 2.0 * (up * (1.0 - up)).sqrt();
    let eigenvalue = if rank == 0 { 1.0 } else { amplitude * (rank as f64 * PI / length as f64).cos() };
    1.0 / (1.0 - discount * eigenvalue)
}

#[rstest]
#[case(1000, 0.3, 0.95)]
#[case(300, 0.9, 0.999)]
#[case(200, 0.45, 0.9)]
#[case(30, 0.49, 0.99)]
fn reflecting_walk_matches_closed_form(#[case] length: usize, #[case] up: f64, #[case] discount: f64) {
    let mut builder = MdpBuilder::new();
    add_walk(&mut builder, 0, length, up);
    let pairs = find_eigenpairs(&builder.build().unwrap(), discount, 3).unwrap();
    assert_eigenvalues(&pairs, (0..3).map(|rank| compute_walk_eigenvalue(length, up, discount, rank)));
    assert!(pairs[0].vector.iter().all(|entry| (entry[0] * (length as f64).sqrt() - 1.0).abs() < 1e-6));
}

#[rstest]
fn absorbing_walk_matches_closed_form(#[values(0.95, 1.0)] discount: f64) {
    let length = 400;
    let mut builder = MdpBuilder::new();
    for state in 1..=length {
        builder.add_row(state, 0, state + 1, 0.3, 0.0).add_row(state, 0, state - 1, 0.7, 0.0);
    }
    let pairs = find_eigenpairs(&builder.build().unwrap(), discount, 3).unwrap();
    let get_eigenvalue = |rank| 2.0 * 0.21_f64.sqrt() * (f64::from(rank) * PI / (length + 1) as f64).cos();
    assert_eigenvalues(&pairs, (1..=3).map(|rank| 1.0 / (1.0 - discount * get_eigenvalue(rank))));
}

#[test]
fn acyclic_chain_has_its_diagonal_as_spectrum() {
    let length = 5000;
    let mut builder = MdpBuilder::new();
    for state in 0..length {
        let stay = if state == 4000 { 0.75 } else { 0.5 };
        builder.add_row(state, 0, state, stay, 0.0).add_row(state, 0, state + 1, 1.0 - stay, 0.0);
    }
    let pairs = find_eigenpairs(&builder.build().unwrap(), 0.9, 3).unwrap();
    assert_eigenvalues(&pairs, [0.75, 0.5, 0.5].map(|stay| 1.0 / (1.0 - 0.9 * stay)));
}

#[test]
fn upstream_components_extend_the_eigenvectors() {
    let mut builder = MdpBuilder::new();
    add_walk(&mut builder, 0, 100, 0.3);
    for state in 100..400 {
        builder.add_row(state, 0, state ^ 1, 0.5, 0.0).add_row(state, 0, state - 2, 0.5, 0.0);
    }
    let pairs = find_eigenpairs(&builder.build().unwrap(), 0.9, 3).unwrap();
    assert_eigenvalues(&pairs, (0..3).map(|rank| compute_walk_eigenvalue(100, 0.3, 0.9, rank)));
}

#[test]
fn ill_conditioned_eigenvalue_is_an_error() {
    let length = 1000;
    let mut builder = MdpBuilder::new();
    for state in 0..length {
        builder.add_row(state, 0, (state + 1).min(length - 1), 0.3, 0.0);
        builder.add_row(state, 0, state.saturating_sub(2), 0.7, 0.0);
    }
    let mdp = builder.build().unwrap();
    assert_eigenvalues(&find_eigenpairs(&mdp, 0.95, 1).unwrap(), [20.0]);
    assert!(matches!(find_eigenpairs(&mdp, 0.95, 2), Err(SolveError::UndeterminedEigenvalue { rank: 2, .. })));
}

/// The eigenvalues sum to the trace, and only a defective eigenvalue within a component may be rejected.
#[test]
fn full_spectrum_of_random_chains_sums_to_the_trace() {
    let mut solved_count = 0;
    for seed in 0..300 {
        let mdp = random_mdp(Shape { states: 8, ..Shape::DEFAULT }, seed);
        let state_count = mdp.state_count();
        let pairs = match find_eigenpairs(&mdp, 0.9, state_count) {
            Err(SolveError::UndeterminedEigenvalue { .. }) => continue,
            result => result.unwrap_or_else(|error| panic!("seed {seed}: {error}")),
        };
        let chain = Chain::new(&mdp, &Policy::uniform(&mdp)).unwrap();
        let matrix = Successor::new(&chain, Discount::new(0.9).unwrap(), &Auto, &Options::default()).matrix().unwrap();
        let trace: f64 = matrix.values.iter().step_by(state_count + 1).sum();
        assert!((pairs.iter().map(|pair| pair.value[0]).sum::<f64>() - trace).abs() < 1e-8, "seed {seed}");
        solved_count += 1;
    }
    assert!(solved_count > 280, "{solved_count}");
}
