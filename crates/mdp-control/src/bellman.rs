//! What the bounds on a Bellman backup are made of.

use mdp_core::{Mdp, relative_error};

/// The rounding error of one backup.
#[derive(Clone, Copy)]
pub(crate) struct BackupError {
    per_reward: f64,
    per_value: f64,
}

impl BackupError {
    pub(crate) fn new(mdp: &Mdp) -> Self {
        Self {
            per_reward: relative_error(2 * mdp.roundings() + 2),
            per_value: relative_error(mdp.roundings() + mdp.most_branches() + 5),
        }
    }

    /// Bounds it for rewards up to `max_reward` and values up to `max_value` in size.
    #[inline]
    pub(crate) fn bound(self, max_reward: f64, max_value: f64) -> f64 {
        let underflow = if max_reward + max_value > 0.0 { f64::MIN_POSITIVE } else { 0.0 };
        self.per_reward * max_reward + self.per_value * max_value + underflow
    }
}

/// Floats order as these integers do, and integer comparisons are vectorised. On the bits, it is its own inverse.
#[inline(always)]
pub(crate) fn ordered_bits(number: f64) -> i64 {
    let bits = number.to_bits() as i64;
    bits ^ ((bits >> 63) & i64::MAX)
}

/// The least and the greatest of some numbers; infinite if any is NaN.
#[derive(Clone, Copy)]
pub(crate) struct Extent {
    pub(crate) low: f64,
    pub(crate) high: f64,
}

impl Extent {
    pub(crate) const EMPTY: Self = Self { low: f64::INFINITY, high: f64::NEG_INFINITY };
    pub(crate) const ZERO: Self = Self { low: 0.0, high: 0.0 };

    /// That of no numbers is [`ZERO`](Self::ZERO).
    #[inline(always)]
    pub(crate) fn of(entries: &[f64]) -> Self {
        let ordered = entries.iter().map(|&entry| ordered_bits(entry));
        let (low, high) = ordered.fold((i64::MAX, i64::MIN), |(low, high), entry| (low.min(entry), high.max(entry)));
        let [low, high] = [low, high].map(|entry| f64::from_bits(ordered_bits(f64::from_bits(entry as u64)) as u64));
        if entries.is_empty() {
            Self::ZERO
        } else if (low + high).is_nan() {
            Self { low: f64::NEG_INFINITY, high: f64::INFINITY }
        } else {
            Self { low, high }
        }
    }

    #[inline(always)]
    pub(crate) fn join(self, other: Self) -> Self {
        let low = if other.low < self.low { other.low } else { self.low };
        Self { low, high: if other.high > self.high { other.high } else { self.high } }
    }

    #[inline(always)]
    pub(crate) fn width(self) -> f64 {
        self.high - self.low
    }

    /// The largest absolute value.
    #[inline(always)]
    pub(crate) fn largest(self) -> f64 {
        self.high.max(-self.low)
    }
}
