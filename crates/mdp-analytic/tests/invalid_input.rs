//! Extreme or invalid arguments give a correct value or an error.

use mdp_analytic::*;
use mdp_core::{Discount, Mdp, MdpBuilder, ModelError, Policy, SparseRows};
use rstest::rstest;

/// One state with two self-loops, of reward 0 and 2.
fn build_model() -> Mdp {
    MdpBuilder::new().add_row(0, 0, 0, 1.0, 0.0).add_row(0, 1, 0, 1.0, 2.0).build().unwrap()
}

fn evaluate(chain: &Chain, backend: &dyn Backend, tolerance: Tolerance) -> Result<Bounded, SolveError> {
    Successor::new(chain, Discount::new(0.5)?, backend, &tolerance.into()).values()
}

/// Returns the value under `Policy::proportional` and under `Chain::mixing`.
fn evaluate_weights(weights: [f64; 2]) -> [Result<f64, SolveError>; 2] {
    let mdp = build_model();
    let chains =
        [Chain::new(&mdp, &Policy::proportional(&mdp, |pair| weights[pair])), Ok(Chain::mixing(&mdp, weights.into()))];
    chains.map(|chain| Ok(evaluate(&chain?, &Auto, Tolerance::default())?.values[0]))
}

#[rstest]
fn weights_are_normalized_whatever_their_sum(#[values(f64::MAX, 3.0, 1.0, 0.25, 5e-324)] weight: f64) {
    assert_eq!(evaluate_weights([weight; 2]), [Ok(2.0), Ok(2.0)]);
}

#[rstest]
fn invalid_weights_are_an_error(#[values(f64::INFINITY, -0.5, f64::NAN)] weight: f64) {
    for result in evaluate_weights([1.0, weight]) {
        assert!(matches!(result, Err(SolveError::Model(ModelError::Probability { state: 0, action: 1, .. }))));
    }
}

#[rstest]
fn mixing_reports_weights_that_define_no_policy(#[values(vec![0.0, 0.0], vec![1.0])] weights: Vec<f64>) {
    let mdp = build_model();
    let chain = Chain::mixing(&mdp, weights);
    let mut successor = Successor::new(&chain, Discount::ONE, &Auto, &Options::default());
    assert!(successor.values().is_err() && successor.row(0).is_err() && successor.matrix().is_err());
    assert!(LongRun::new(&chain, &Auto, &Options::default()).is_err());
}

#[rstest]
fn non_finite_reward_in_a_closed_class_is_an_error(#[values(f64::NAN, f64::INFINITY)] reward: f64) {
    let chain = Chain::from_dense_transitions(1, vec![1.0]).unwrap();
    let mut successor = Successor::new(&chain, Discount::ONE, &Auto, &Options::default());
    assert_eq!(successor.times(&[reward]), Err(SolveError::Overflow));
    assert_eq!(successor.occupancy(&[reward]), Err(SolveError::Overflow));
}

#[test]
fn values_from_successor_distinguishes_overflow_from_divergence() {
    assert_eq!(values_from_successor(&[10.0], 0.0, &[1e308]), Err(SolveError::Overflow));
    assert_eq!(values_from_successor(&[1.0], 0.0, &[f64::NAN]), Err(SolveError::Overflow));
    assert_eq!(values_from_successor(&[f64::INFINITY], 0.0, &[1.0]).unwrap().values, [f64::INFINITY]);
}

#[rstest]
fn invalid_tolerance_is_an_error(
    #[values(Tolerance::Absolute, Tolerance::Relative)] create_tolerance: fn(f64) -> Tolerance,
    #[values(-1.0, f64::NAN)] value: f64,
) {
    let mdp = build_model();
    let result = evaluate(&Chain::mixing(&mdp, vec![1.0; 2]), &Auto, create_tolerance(value));
    assert!(matches!(result, Err(SolveError::Parameter { name: "the tolerance", .. })));
}

#[derive(Clone, Copy)]
struct FixedLengthSolver(usize);

impl Backend for FixedLengthSolver {
    fn solver(&self) -> Box<dyn Solver> {
        Box::new(*self)
    }
}

impl Solver for FixedLengthSolver {
    fn solve(&mut self, _: &System, _: Request) -> Result<Vec<f64>, SolveError> {
        Ok(vec![2.0; self.0])
    }

    fn strengthen(&mut self) -> bool {
        false
    }

    fn forget(&mut self) {}

    fn method(&self) -> &'static str {
        "fixed length"
    }
}

#[rstest]
fn solution_of_the_wrong_length_is_an_error(#[values(0, 2)] length: usize) {
    let mdp = build_model();
    let result = evaluate(&Chain::mixing(&mdp, vec![1.0; 2]), &FixedLengthSolver(length), Tolerance::default());
    assert!(matches!(result, Err(SolveError::Model(ModelError::Shape { expected: 1, .. }))));
}

#[test]
fn to_sprs_keeps_every_entry_of_a_wide_matrix() {
    let mut rows = SparseRows::new();
    rows.push_row([(0, 0.25), (2, 0.75)]);
    let matrix = to_sprs(rows);
    assert_eq!((matrix.shape(), matrix.get(0, 2)), ((1, 3), Some(&0.75)));
}

#[test]
fn bounded_round_trips_through_json() {
    let bounded = Bounded { values: vec![1.5, f64::INFINITY, f64::NEG_INFINITY], error_bound: f64::INFINITY };
    assert_eq!(serde_json::from_str::<Bounded>(&serde_json::to_string(&bounded).unwrap()).unwrap(), bounded);
    let stored = r#"{"values":[1.5,2.0],"error_bound":1e-9}"#;
    assert_eq!(serde_json::to_string(&serde_json::from_str::<Bounded>(stored).unwrap()).unwrap(), stored);
}
