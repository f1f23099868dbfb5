//! Intervals against the spread of simulated logs, the Markov test, and improvement.

use mdp_analytic::{Auto, Chain, LongRun, Options, Successor};
use mdp_core::{Discount, Mdp, MdpBuilder, Policy, Sample};
use mdp_offline::{Analysis, AnalysisOptions, Decision, Detail, Estimator, Evidence, Horizon, Query, Question};
use mdp_sampled::SampledMdp;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rstest::rstest;

const DISCOUNT: f64 = 0.8;

#[derive(Default)]
struct Simulation {
    samples: Vec<Sample>,
    episodes: Vec<u32>,
    starts: Vec<u32>,
}

impl Simulation {
    /// `step` is called with the episode, the state, a uniformly random action and the generator. Episodes start in 0.
    fn new(
        seed: u64,
        (episode_count, length): (u32, usize),
        mut step: impl FnMut(u32, u32, u32, &mut ChaCha8Rng) -> (u32, f64),
    ) -> Self {
        let (mut log, random) = (Self::default(), &mut ChaCha8Rng::seed_from_u64(seed));
        for episode in 0..episode_count {
            log.starts.push(0);
            let mut state = 0;
            for _ in 0..length {
                let action = random.random_range(0..2);
                let (next, reward) = step(episode, state, action, random);
                log.samples.push(Sample::new(state, action, next, reward));
                log.episodes.push(episode);
                state = next;
            }
        }
        log
    }

    fn analyze<T>(&self, options: AnalysisOptions, job: impl FnOnce(Analysis) -> T) -> T {
        let mut sums = SampledMdp::new();
        sums.add_samples(&self.samples.clone().into()).unwrap();
        let mdp = sums.mdp().unwrap();
        let weights_are_counts = self.samples[0].weight != 1.0;
        let evidence = Evidence {
            episodes: &self.episodes,
            starts: &self.starts,
            weights_are_counts,
            ..Evidence::new(&mdp, &self.samples)
        };
        job(Analysis::new(&evidence, &Question::new(Discount::new(DISCOUNT).unwrap()), options).unwrap())
    }
}

fn get_advance_probability(action: u32) -> f64 {
    [0.3, 0.7][action as usize]
}

/// A ring of three states. The reward is the state, plus noise.
fn step_ring(_: u32, state: u32, action: u32, random: &mut ChaCha8Rng) -> (u32, f64) {
    let advances = random.random_bool(get_advance_probability(action));
    ((state + u32::from(advances)) % 3, f64::from(state) + random.random_range(-1.0..1.0))
}

fn build_ring() -> Mdp {
    let mut builder = MdpBuilder::new();
    for (state, action) in (0..3).flat_map(|state| [(state, 0), (state, 1)]) {
        let probability = get_advance_probability(action as u32);
        builder.add_row(state, action, (state + 1) % 3, probability, state as f64);
        builder.add_row(state, action, state, 1.0 - probability, state as f64);
    }
    builder.build().unwrap()
}

fn create_target(mdp: &Mdp) -> Policy {
    Policy::proportional(mdp, |pair| [0.3, 0.7][pair % 2])
}

fn compute_return(mdp: &Mdp, policy: &Policy, horizon: Horizon) -> f64 {
    let (chain, options) = (Chain::new(mdp, policy).unwrap(), Options::default());
    match horizon {
        Horizon::Infinite => {
            Successor::new(&chain, Discount::new(DISCOUNT).unwrap(), &Auto, &options).values().unwrap().values[0]
        }
        Horizon::Average => LongRun::new(&chain, &Auto, &options).unwrap().gain_and_bias().unwrap().gain.values[0],
        Horizon::Steps(step_count) => {
            let transitions = chain.transitions();
            let back_up = |values: Vec<f64>, _| {
                (0..3).map(|state| chain.rewards()[state] + DISCOUNT * transitions.row(state).dot(&values)).collect()
            };
            (0..step_count).fold(vec![0.0; 3], back_up)[0]
        }
    }
}

/// The error of an estimate, and its margins.
type Outcome = (f64, [f64; 2]);

/// Checks that about 95% of the intervals cover, and that they are at most 1.3 times as wide as needed.
#[track_caller]
fn assert_calibrated(results: &[Outcome]) {
    let average = |get: fn(&Outcome) -> f64| results.iter().map(get).sum::<f64>() / results.len() as f64;
    let coverage = average(|(error, [below, above])| f64::from((-above..=*below).contains(error)));
    let width =
        average(|(_, [below, above])| (below + above) / 2.0) / (1.96 * average(|(error, _)| error * error).sqrt());
    assert!(coverage >= 0.9 && width <= 1.3, "coverage {coverage}, relative width {width}");
}

#[rstest]
#[case(Horizon::Infinite, Estimator::Model)]
#[case(Horizon::Infinite, Estimator::DoublyRobust)]
#[case(Horizon::Steps(4), Estimator::Model)]
#[case(Horizon::Steps(4), Estimator::DoublyRobust)]
#[case(Horizon::Average, Estimator::Model)]
fn returns_and_gains_are_calibrated(
    #[case] horizon: Horizon,
    #[case] estimator: Estimator,
    #[values((200, 10), (1, 2000))] size: (u32, usize),
) {
    let ring = build_ring();
    let policies = [create_target(&ring)];
    let true_return = compute_return(&ring, &policies[0], horizon);
    let true_gain = true_return - compute_return(&ring, &Policy::uniform(&ring), horizon);
    let options = AnalysisOptions { horizon, estimator: Some(estimator), ..AnalysisOptions::default() };
    let query = Query { policies: &policies, baseline: Some(&[]), detail: Detail::Return };
    let (mut returns, mut gains) = (Vec::new(), Vec::new());
    for seed in 0..200 {
        let assessment =
            Simulation::new(seed, size, step_ring).analyze(options, |analysis| analysis.assess(query).unwrap());
        returns.extend(assessment.expected_return.map(|estimate| (estimate.value - true_return, estimate.margins)));
        gains.extend(assessment.gain.map(|estimate| (estimate.value - true_gain, estimate.margins)));
    }
    assert_calibrated(&returns);
    assert_calibrated(&gains);
}

/// The start state's interval comes from Φ or from the bootstrap, and the return's from the rows' influence. With the
/// policy's action fixed, so does that of the pair.
#[rstest]
#[case(Horizon::Infinite, Detail::States)]
#[case(Horizon::Infinite, Detail::Pairs)]
#[case(Horizon::Steps(4), Detail::States)]
#[case(Horizon::Steps(4), Detail::Pairs)]
#[case(Horizon::Average, Detail::States)]
fn table_agrees_with_the_return(#[case] horizon: Horizon, #[case] detail: Detail) {
    let policies = [Policy::deterministic([Some(0), Some(1), Some(0)])];
    let options = AnalysisOptions { horizon, ..AnalysisOptions::default() };
    let query = Query { policies: &policies, baseline: None, detail };
    let assessment =
        Simulation::new(0, (1000, 10), step_ring).analyze(options, |analysis| analysis.assess(query).unwrap());
    let ratio = assessment.margins[0][0][1] / assessment.expected_return.unwrap().margins[1];
    assert!((0.85..1.15).contains(&ratio), "{ratio}");
}

#[test]
fn markov_test_rarely_rejects_a_markov_log() {
    let is_rejected = |&seed: &u64| {
        let log = Simulation::new(seed, (50, 20), step_ring);
        log.analyze(AnalysisOptions::default(), |analysis| analysis.test_markov(None).unwrap().unwrap().is_rejected())
    };
    assert!((0..1000).filter(is_rejected).count() <= 20);
}

#[test]
fn hidden_cost_of_an_action_blocks_its_gain() {
    let mut previous_action = 0;
    let step = |_, _, action: u32, random: &mut ChaCha8Rng| {
        let cost = 2.0 * f64::from(std::mem::replace(&mut previous_action, action));
        (0, f64::from(action) - cost + random.random_range(-1.0..1.0))
    };
    let log = Simulation::new(0, (1000, 10), step);
    let improve = |assumes_markov| {
        log.analyze(AnalysisOptions { assumes_markov, ..AnalysisOptions::default() }, |analysis| {
            analysis.improve(false).unwrap()
        })
    };
    assert_eq!(improve(true).decision, Decision::Certified);
    let improvement = improve(false);
    assert!(improvement.markov_test.unwrap().depends_on_actions);
    assert_eq!((improvement.decision, improvement.caution), (Decision::Unconfirmed, None));
}

#[test]
fn drift_blocks_a_past_gain() {
    let step = |episode, _, action, random: &mut ChaCha8Rng| {
        (0, f64::from(action) * (1.0 - f64::from(episode) / 800.0) + random.random_range(-1.0..1.0))
    };
    let improvement = Simulation::new(0, (1000, 2), step)
        .analyze(AnalysisOptions::default(), |analysis| analysis.improve(false).unwrap());
    assert_eq!((improvement.decision, improvement.caution), (Decision::Drift, None));
}

#[rstest]
fn improvement_is_the_best_policy_at_any_scale(
    #[values(1e-200, 1.0, 1e200)] scale: f64,
    #[values(false, true)] minimizes: bool,
) {
    let mut log = Simulation::new(0, (1000, 10), step_ring);
    log.samples.iter_mut().for_each(|sample| sample.reward *= if minimizes { -scale } else { scale });
    let improvement = log.analyze(AnalysisOptions { minimizes, ..AnalysisOptions::default() }, |analysis| {
        analysis.improve(false).unwrap()
    });
    let ring = build_ring();
    let list_policies = (0..8).map(|bits| Policy::deterministic((0..3).map(|state| Some(bits >> state & 1))));
    let best_return = list_policies.map(|policy| compute_return(&ring, &policy, Horizon::Infinite)).fold(0.0, f64::max);
    assert!(compute_return(&ring, &improvement.policy, Horizon::Infinite) > best_return - 1e-9);
    let true_gain = best_return - compute_return(&ring, &Policy::uniform(&ring), Horizon::Infinite);
    let [lower, upper] = improvement.gain.interval();
    assert!((lower..upper).contains(&(scale * true_gain)), "{lower} to {upper}");
}

#[test]
fn counted_episodes_are_repeated_episodes() {
    let mut counted = Simulation::new(0, (100, 10), step_ring);
    let mut repeated = Simulation { starts: vec![0; 400], ..Simulation::default() };
    for copy in 0..4 {
        repeated.samples.extend(&counted.samples);
        repeated.episodes.extend(counted.episodes.iter().map(|episode| 100 * copy + episode));
    }
    counted.samples.iter_mut().for_each(|sample| sample.weight = 4.0);
    let options = AnalysisOptions { assumes_markov: true, ..AnalysisOptions::default() };
    let [left, right] = [&counted, &repeated].map(|log| {
        log.analyze(options, |analysis| analysis.assess(Query::default()).unwrap().expected_return.unwrap())
    });
    assert!(
        (left.value - right.value).abs() < 1e-9 && (left.half_width - right.half_width).abs() < 1e-9,
        "{left:?} {right:?}"
    );
    let [left, right] =
        [&counted, &repeated].map(|log| log.analyze(options, |analysis| analysis.improve(false).unwrap().gain));
    assert!(
        (left.value / right.value - 1.0).abs() < 0.1 && (left.half_width / right.half_width - 1.0).abs() < 0.2,
        "{left:?} {right:?}"
    );
}

#[test]
fn autocorrelated_noise_is_no_drift() {
    let mut noise = 0.0;
    let step = |_, _, action, random: &mut ChaCha8Rng| {
        noise = 0.9 * noise + random.random_range(-0.5..0.5);
        (0, f64::from(action) + noise)
    };
    let improvement = Simulation::new(0, (1, 10_000), step)
        .analyze(AnalysisOptions::default(), |analysis| analysis.improve(false).unwrap());
    assert!(improvement.markov_test.unwrap().depends_on_outcomes);
    assert_eq!(improvement.decision, Decision::Certified);
}
