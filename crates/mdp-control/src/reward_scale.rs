//! The largest reward magnitude among the actions that can be optimal. It sets the attainable accuracy, so a large penalty
//! on an action that is never taken must not count.

use std::sync::OnceLock;

use mdp_analytic::kernel;
use mdp_core::{Mdp, ModelError, Policy};

/// Actions are told apart only if some reward exceeds the values by this factor, because that costs a pass over the pairs.
const MIN_REWARD_TO_VALUE_RATIO: f64 = 1024.0;
/// Exceeds the relative rounding error of any backup.
const ROUNDING_MARGIN: f64 = 1e-6;
/// One bucket for each binary exponent of an `f64`.
const BUCKET_COUNT: usize = 1 << 11;

/// What the immediate reward adds to the backup of one pair.
#[derive(Clone, Copy)]
pub(crate) struct RewardRange {
    pub(crate) low: f64,
    pub(crate) high: f64,
    /// Scales the rounding error.
    pub(crate) magnitude: f64,
}

pub(crate) struct RewardScale<'a> {
    mdp: &'a Mdp,
    max_magnitude: f64,
    get_range: Box<dyn Fn(usize) -> RewardRange + Send + Sync + 'a>,
    /// Entry e is the largest magnitude among the pairs whose reward trails the best of their state by a gap with a
    /// biased exponent of at most e.
    magnitudes_by_gap: OnceLock<Vec<f64>>,
}

fn get_exponent(number: f64) -> usize {
    (number.abs().to_bits() >> (f64::MANTISSA_DIGITS - 1)) as usize
}

impl<'a> RewardScale<'a> {
    /// For maximizing over the pairs of a model whose probabilities are fixed.
    pub(crate) fn new(mdp: &'a Mdp) -> Self {
        Self::from_ranges(mdp, kernel::largest(mdp.reward_magnitudes()), |pair| {
            let reward = mdp.rewards()[pair];
            RewardRange { low: reward, high: reward, magnitude: mdp.reward_magnitudes()[pair] }
        })
    }

    /// `max_magnitude` bounds the magnitude of every range.
    pub(crate) fn from_ranges(
        mdp: &'a Mdp,
        max_magnitude: f64,
        get_range: impl Fn(usize) -> RewardRange + Send + Sync + 'a,
    ) -> Self {
        Self { mdp, max_magnitude, get_range: Box::new(get_range), magnitudes_by_gap: OnceLock::new() }
    }

    /// For evaluating `policies`: exactly the pairs that they take count.
    pub(crate) fn restrict_to(self, policies: &[Policy]) -> Result<Self, ModelError> {
        let mut max_magnitude = 0.0_f64;
        for policy in policies {
            for (pair, _) in policy.pair_shares(self.mdp)?.iter().enumerate().filter(|entry| *entry.1 > 0.0) {
                max_magnitude = max_magnitude.max((self.get_range)(pair).magnitude);
            }
        }
        Ok(Self { max_magnitude, magnitudes_by_gap: vec![max_magnitude; BUCKET_COUNT].into(), ..self })
    }

    /// Bounds the reward magnitude of every pair that can attain its state's maximum in a backup of values up to
    /// `max_value` in size. Such values change the difference of two action values by at most 2·`max_value`.
    pub(crate) fn bound_magnitude(&self, max_value: f64) -> f64 {
        if self.max_magnitude <= MIN_REWARD_TO_VALUE_RATIO * max_value {
            return self.max_magnitude;
        }
        self.magnitudes_by_gap.get_or_init(|| self.tabulate_magnitudes())[get_exponent(4.0 * max_value)]
    }

    fn tabulate_magnitudes(&self) -> Vec<f64> {
        let mut magnitudes = vec![0.0_f64; BUCKET_COUNT];
        let mut ranges = Vec::new();
        for state in 0..self.mdp.state_count() {
            ranges.clear();
            ranges.extend(self.mdp.pairs(state).map(&self.get_range));
            let lower_bounds = ranges.iter().map(|range| range.low - ROUNDING_MARGIN * range.magnitude);
            let best_reward = lower_bounds.fold(f64::NEG_INFINITY, f64::max);
            for range in &ranges {
                let gap = best_reward - (range.high + ROUNDING_MARGIN * range.magnitude);
                let bucket = &mut magnitudes[get_exponent(gap.max(0.0))];
                *bucket = bucket.max(range.magnitude);
            }
        }
        (1..BUCKET_COUNT).for_each(|bucket| magnitudes[bucket] = magnitudes[bucket].max(magnitudes[bucket - 1]));
        magnitudes
    }
}

/// Returns the largest reward magnitude among the pairs that `policy` takes. If that is 0, so are its values, and their
/// accuracy is relative to the smallest magnitude in the model.
pub(crate) fn find_policy_magnitude(mdp: &Mdp, policy: &Policy) -> f64 {
    let magnitudes = mdp.reward_magnitudes();
    let min_magnitude = magnitudes.iter().copied().filter(|&magnitude| magnitude > 0.0).reduce(f64::min);
    let get_pairs = |state| policy.choices(state).iter().filter_map(move |(action, _)| mdp.pair(state, action));
    (0..mdp.state_count()).flat_map(get_pairs).map(|pair| magnitudes[pair]).fold(min_magnitude.unwrap_or(0.0), f64::max)
}
