use std::sync::Arc;

use mdp_core::Sample;

use crate::{SampleError, catalog::Catalog, dealt::Dealt, numbered::NumberedSamples};

/// Samples that are checked and prepared for [`SampledMdp::add_batches`](crate::SampledMdp::add_batches).
///
/// A reader can make batches on many threads while their samples are still in the cache.
#[derive(Clone, Debug)]
pub struct Batch(pub(crate) Form);

#[derive(Clone, Debug)]
pub(crate) enum Form {
    Numbered(NumberedSamples),
    Dealt(Dealt),
}

/// Makes batches for one [`SampledMdp`](crate::SampledMdp), on any number of threads.
///
/// Its batches give the same sums as [`Batch::from_fn`]'s to the last digit, and faster if the log has few distinct
/// transitions.
#[derive(Clone, Debug)]
pub struct Batcher(pub(crate) Option<Arc<Catalog>>);

impl Batcher {
    /// As [`Batch::from_fn`].
    ///
    /// # Errors
    /// As [`Batch::new`].
    #[inline(always)]
    pub fn batch(&self, count: usize, sample: impl Fn(usize) -> Sample + Copy) -> Result<Batch, SampleError> {
        match self.0.as_ref().and_then(|catalog| NumberedSamples::new(catalog, count, sample)) {
            Some(numbered) => Ok(Batch(Form::Numbered(numbered))),
            None => Batch::from_fn(count, sample),
        }
    }
}

impl Batch {
    /// Prepares some samples; about 10,000 is a good number.
    ///
    /// # Errors
    /// If a weight is negative or a number is not finite.
    pub fn new(samples: impl ExactSizeIterator<Item = Sample>) -> Result<Self, SampleError> {
        let samples: Vec<Sample> = samples.collect();
        Self::from_fn(samples.len(), |index| samples[index])
    }

    /// As [`new`](Self::new) and faster, from the sample at each index below `count`, which is asked for more than once.
    ///
    /// # Errors
    /// As [`new`](Self::new).
    #[inline(always)]
    pub fn from_fn(count: usize, sample: impl Fn(usize) -> Sample) -> Result<Self, SampleError> {
        Ok(Self(Form::Dealt(Dealt::new(count, sample)?)))
    }

    /// The number of samples.
    pub fn sample_count(&self) -> usize {
        match &self.0 {
            Form::Numbered(numbered) => numbered.len(),
            Form::Dealt(dealt) => dealt.len(),
        }
    }
}

#[inline(always)]
pub(crate) fn check(index: usize, sample: &Sample) -> Result<(), SampleError> {
    if !(0.0..f64::INFINITY).contains(&sample.weight) {
        Err(SampleError::Weight { index, value: sample.weight })
    } else if !sample.reward.is_finite() {
        Err(SampleError::Reward { index, value: sample.reward })
    } else {
        Ok(())
    }
}
