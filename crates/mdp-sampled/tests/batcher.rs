//! A batcher's batches give the same digits as plain ones.

use mdp_sampled::{Batch, Batcher, Next, Sample, SampleError, SampledMdp};
use rayon::prelude::*;

/// About `states` × 24 transitions of every kind. Some have one reward, some vary rarely, and some always.
fn log(count: u32, states: u32) -> Vec<Sample> {
    let sample = |row: u32| {
        let mixed = (u64::from(row).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 20) as u32 % (states * 24);
        let (state, action, other) = (mixed / 24, mixed % 3, mixed / 24 + mixed % 2);
        let next = [Next::State(other), Next::State(states + 2), Next::Terminated(Some(other)), Next::Terminated(None)];
        let reward = [0.1, -0.0, if row.is_multiple_of(9) { 0.7 } else { 0.1 }, f64::from(row).sin()];
        let (next, reward) = (next[mixed as usize / 6 % 4], reward[mixed as usize % 5 % 4]);
        let truncated = next == Next::State(states + 2) || (next == Next::State(other) && !row.is_multiple_of(4));
        Sample { state, action, next, reward, weight: 1.0, truncated }
    };
    (0..count).map(sample).collect()
}

fn batches(batcher: &Batcher, samples: &[Sample]) -> Vec<Batch> {
    samples.par_chunks(3_001).map(|part| batcher.batch(part.len(), |index| part[index]).unwrap()).collect()
}

fn assert_same_as_plain(sums: &SampledMdp, samples: &[Sample]) {
    let mut plain = SampledMdp::new();
    plain.add_batches(&[Batch::new(samples.iter().copied()).unwrap()]);
    let (found, wanted) = (sums.estimate().unwrap(), plain.estimate().unwrap());
    let bits = |mdp: &mdp_sampled::Mdp| -> Vec<u64> {
        (0..mdp.pair_count()).flat_map(|pair| mdp.branches(pair)).map(|branch| branch.reward.to_bits()).collect()
    };
    assert!(found == wanted && bits(&found.mdp) == bits(&wanted.mdp));
    assert_eq!(sums.transitions().count(), plain.transitions().count());
    assert!(sums.state_action_weights() == plain.state_action_weights());
}

#[test]
fn with_few_transitions_or_many() {
    let growing = (1..8).flat_map(|stage| log(60_000, 1_500 * stage));
    for samples in [log(7, 1), log(100_000, 30), log(150_000, 2_000), log(60_000, 1 << 16), growing.collect()] {
        let mut sums = SampledMdp::new();
        batches(&sums.batcher(), &samples).chunks(5).for_each(|some| sums.add_batches(some));
        assert_same_as_plain(&sums, &samples);
    }
}

#[test]
fn with_a_weight_in_the_middle() {
    let (mut samples, mut sums) = (log(30_000, 30), SampledMdp::new());
    samples[14_000].weight = 0.3;
    sums.add_batches(&batches(&sums.batcher(), &samples));
    assert_same_as_plain(&sums, &samples);
}

#[test]
fn in_other_sums_than_they_were_made_for() {
    let (samples, mut own, mut other) = (log(30_000, 300), SampledMdp::new(), SampledMdp::new());
    let made = batches(&own.batcher(), &samples);
    own.add_batches(&made[..1]);
    assert_same_as_plain(&own, &samples[..3_001]);
    other.add_batches(&batches(&other.batcher(), &samples[..3_001]));
    other.add_batches(&made[1..]);
    assert_same_as_plain(&other, &samples);
}

#[test]
fn and_refuse_the_same_samples() {
    let reward = |index| if index == 300 { f64::INFINITY } else { 0.0 };
    let refused = SampledMdp::new().batcher().batch(400, |index| Sample::new(0, 0, 0, reward(index)));
    assert_eq!(refused.unwrap_err(), SampleError::Reward { index: 300, value: f64::INFINITY });
}
