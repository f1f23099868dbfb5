//! The estimate against sums done by hand, and its independence of batching.

use std::collections::BTreeMap;

use mdp_sampled::{DiscreteSamples, Mdp, Next, Renumbering, Sample, SampleError, SampledMdp};
use proptest::{prelude::*, test_runner::RngSeed};

fn sampled(samples: &[Sample]) -> SampledMdp {
    let mut sampled = SampledMdp::new();
    sampled.add_samples(&samples.to_vec().into()).unwrap();
    sampled
}

fn assert_matches_definition(mdp: &Mdp, samples: &[Sample]) {
    let mut sums: BTreeMap<(u32, u32), BTreeMap<Next, (f64, f64)>> = BTreeMap::new();
    for sample in samples.iter().filter(|sample| sample.weight > 0.0) {
        let sum = sums.entry((sample.state, sample.action)).or_default().entry(sample.next).or_default();
        *sum = (sum.0 + sample.weight, sum.1 + sample.weight * sample.reward);
    }
    assert_eq!(mdp.pair_count(), sums.len());
    for ((state, action), successors) in sums {
        let total: f64 = successors.values().map(|sum| sum.0).sum();
        let branches: Vec<_> = mdp.branches(mdp.pair(state as usize, action as usize).unwrap()).collect();
        assert_eq!(branches.len(), successors.len());
        for (branch, (next, (weight, paid))) in branches.iter().zip(successors) {
            assert_eq!(branch.next, next);
            assert!((branch.probability - weight / total).abs() < 1e-12);
            assert!((branch.reward - paid / weight).abs() < 1e-12);
        }
    }
}

fn any_sample() -> impl Strategy<Value = Sample> {
    let weight = prop_oneof![Just(0.0), Just(1.0), 1e-3..5.0];
    let next = prop_oneof![(0..4u32).prop_map(Next::State), proptest::option::of(0..2u32).prop_map(Next::Terminated)];
    (0..4u32, 0..2u32, next, prop_oneof![Just(0.1), -3.0..3.0], weight).prop_map(
        |(state, action, next, reward, weight)| Sample { state, action, next, reward, weight, truncated: false },
    )
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn batches_shards_and_order_give_one_model(
        samples in prop::collection::vec(any_sample(), 0..200).prop_shuffle(),
        batch in 1..50usize,
    ) {
        let (mut batched, mut merged) = (SampledMdp::new(), SampledMdp::new());
        samples.chunks(batch).for_each(|part| batched.add_samples(&part.to_vec().into()).unwrap());
        samples.chunks(batch).rev().for_each(|part| merged.merge(&sampled(part)));
        for sums in [sampled(&samples), batched, merged] {
            assert_matches_definition(&sums.mdp().unwrap(), &samples);
        }
    }
}

#[test]
fn a_long_log_gives_the_same_bits_on_any_number_of_threads() {
    let sample = |i: u32| Sample::new(i % 97, i % 3, i / 7 % 11, f64::from(i).sin()).weighted(f64::from(i % 10) / 7.0);
    let samples: Vec<_> = (0..300_000).map(sample).collect();
    let on = |threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| sampled(&samples).estimate().unwrap())
    };
    assert_eq!(on(1), on(13));
    assert_matches_definition(&on(2).mdp, &samples);
}

#[test]
fn a_constant_reward_keeps_its_digits() {
    assert_eq!(sampled(&[Sample::new(0, 0, 0, 0.1); 3]).mdp().unwrap().rewards(), [0.1]);
}

#[test]
fn every_index_counts_as_a_state() {
    let mut log: DiscreteSamples = [Sample::new(0, 1, 4, 0.0).weighted(0.0)].into_iter().collect();
    let mut sums = SampledMdp::new();
    sums.add_samples(&log).unwrap();
    assert_eq!((sums.state_count(), sums.initial(), sums.mdp().unwrap().pair_count()), (5, None, 0));
    log.add_initial(8);
    sums.add_samples(&log).unwrap();
    assert_eq!(sums.mdp().unwrap().state_count(), 9);
}

#[test]
fn a_refused_batch_adds_nothing() {
    let mut samples = vec![Sample::new(0, 0, 1, 1.0); 40_000];
    samples[39_000].weight = -2.0;
    let mut sums = SampledMdp::new();
    assert_eq!(sums.add_samples(&samples.into()), Err(SampleError::Weight { index: 39_000, value: -2.0 }));
    assert_eq!(sums.state_count(), 0);
}

#[test]
fn underflow_is_an_error() {
    let tiny = |rewards: [f64; 2]| sampled(&rewards.map(|reward| Sample::new(0, 0, 0, reward).weighted(1e-300))).mdp();
    assert_eq!(tiny([1e-300, 3e-300]), Err(SampleError::Overflow { state: 0, action: 0 }));
    assert!(tiny([1.0, -1.0]).is_ok());
}

#[test]
fn overflow_is_an_error() {
    let sums = sampled(&[Sample::new(0, 0, 0, 1.0).weighted(1e308); 2]);
    assert_eq!(sums.mdp(), Err(SampleError::Overflow { state: 0, action: 0 }));
}

#[test]
fn only_truncated_arrivals_make_a_dead_end() {
    let to = |next| Sample::new(0, 0, next, 0.0);
    let sums = sampled(&[to(0).truncated(), to(1).truncated(), to(1).terminated(), to(2).truncated(), to(2)]);
    assert_eq!(sums.estimate().unwrap().dead_ends, [1]);
}

/// Few states, so that their shards grow many times; new transitions keep coming among known ones.
#[test]
fn a_thin_unweighted_log_is_summed_and_counted() {
    let sample = |i: u32| {
        let mixed = i.wrapping_mul(0x9E37_79B1) >> 8;
        let reward = if mixed.is_multiple_of(3) { 0.1 } else { f64::from(i % 4) };
        Sample::new(mixed % 7, mixed / 7 % 3, mixed / 21 % (1 + i / 40), reward)
    };
    let samples: Vec<_> = (0..120_000).map(sample).collect();
    let mut sums = sampled(&[Sample { reward: 9.0, ..samples[5].weighted(0.0) }]);
    samples.chunks(50_000).for_each(|part| sums.add_samples(&part.to_vec().into()).unwrap());
    let (state_count, action_count, kept) = (sums.state_count(), sums.action_count(), sums.estimate().unwrap());
    assert_matches_definition(&kept.mdp, &samples);
    assert_eq!(kept.counts.iter().sum::<u32>(), 120_000);
    assert!(kept.counts.iter().zip(&kept.weights).all(|(&count, &weight)| f64::from(count) == weight));
    assert_eq!(sums.into_estimate(Renumbering { state_count, action_count, state: |s| s, action: |a| a }), Ok(kept));
}

#[test]
fn a_renumbering_that_repeats_a_number_is_refused() {
    let sums = sampled(&[Sample::new(0, 0, 1, 0.0), Sample::new(0, 0, 2, 0.0)]);
    let merging = Renumbering { state_count: 2, action_count: 1, state: |s: u32| s.min(1), action: |a| a };
    assert!(sums.estimate_renumbered(merging).is_err());
}

#[test]
fn state_past_the_limit_is_rejected_and_adds_nothing() {
    let mut sampled = SampledMdp::new();
    sampled.add_samples(&vec![Sample::new(0, 0, 1, 2.0)].into()).unwrap();
    let past_limit = mdp_core::MAX_STATES as u32;
    for (state, action, next_state) in [(past_limit, 0, 0), (0, past_limit, 0), (0, 0, u32::MAX)] {
        let samples = vec![Sample::new(0, 0, 1, 8.0), Sample::new(state, action, next_state, 0.0)];
        assert!(sampled.add_samples(&samples.into()).is_err());
    }
    assert_eq!(sampled.mdp().unwrap().rewards(), [2.0]);
}
