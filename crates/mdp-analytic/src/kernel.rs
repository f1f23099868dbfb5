//! Parallel, vectorised loops over states, shared with the solvers built on this crate.
//!
//! Blocks depend on the size of the job alone and results come back in order, so sums are the same on any number of
//! threads.

use std::{
    ops::Range,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

use mdp_core::{Mdp, cpu::prefetch};

pub use mdp_core::cpu::vectorized;
use rayon::prelude::*;

/// Below this many matrix entries, waking another thread costs more than it saves.
const PARALLEL_WORK: usize = 1 << 15;
const BLOCK_WORK: usize = 1 << 14;
const MOST_BLOCKS: usize = 128;
const LANES: usize = 8;

/// Runs a `job` of many parallel passes inside the thread pool, where passes start sooner, if its passes are large.
pub fn in_pool<R: Send>(work: usize, job: impl FnOnce() -> R + Send) -> R {
    if work < PARALLEL_WORK { job() } else { rayon::scope(|_| job()) }
}

/// The length of the blocks into which `length` items, of `work` matrix entries in all, are cut: a power of two.
pub fn block_length(length: usize, work: usize) -> usize {
    if work < PARALLEL_WORK {
        return length.next_power_of_two();
    }
    1 << length.div_ceil((work / BLOCK_WORK).min(MOST_BLOCKS)).max(1).ilog2()
}

/// Cuts equally long `outputs` into blocks, calls `job` with the offset and the slices of each, and folds the results.
#[inline]
pub fn fold_blocks<T: Send, R: Send, const N: usize>(
    outputs: [&mut [T]; N],
    work: usize,
    job: impl Fn(usize, [&mut [T]; N]) -> R + Sync,
    combine: impl Fn(R, R) -> R,
) -> R {
    let length = outputs[0].len();
    let step = block_length(length, work);
    let mut cuts = outputs.map(|output| output.chunks_mut(step));
    let blocks =
        (0..length.div_ceil(step).max(1)).map(|_| std::array::from_fn(|index| cuts[index].next().unwrap_or_default()));
    fold_each(
        blocks,
        #[inline(always)]
        |index, block| job(index * step, block),
        combine,
    )
}

/// Calls `job` with the number of each of one or more `blocks` and the block, and folds the results in order.
#[inline]
pub fn fold_each<B: Send, R: Send>(
    mut blocks: impl ExactSizeIterator<Item = B>,
    job: impl Fn(usize, B) -> R + Sync,
    combine: impl Fn(R, R) -> R,
) -> R {
    let run = |(index, block)| {
        vectorized(
            #[inline(always)]
            || job(index, block),
        )
    };
    let folded = if blocks.len() == 1 {
        blocks.next().map(|block| run((0, block)))
    } else {
        blocks.collect::<Vec<_>>().into_par_iter().enumerate().map(run).collect::<Vec<_>>().into_iter().reduce(combine)
    };
    folded.expect("there is a block")
}

/// As [`fold_blocks`], for a job with no result.
#[inline]
pub fn for_blocks<T: Send, const N: usize>(
    outputs: [&mut [T]; N],
    work: usize,
    job: impl Fn(usize, [&mut [T]; N]) + Sync,
) {
    fold_blocks(outputs, work, job, |(), ()| ());
}

/// Gives `visit` a few of `states` at a time, their pairs, and the products of those pairs' rows with `vector`. The
/// `amounts` by pair that it will want next are asked for meanwhile.
#[inline(always)]
pub fn for_pair_products(
    mdp: &Mdp,
    states: Range<usize>,
    (vector, amounts): (&[f64], &[f64]),
    mut visit: impl FnMut(Range<usize>, Range<usize>, &mut [f64]),
) {
    const GROUP: usize = 32;
    let mut products = Vec::new();
    for first in states.clone().step_by(GROUP) {
        let states = first..states.end.min(first + GROUP);
        let pairs = mdp.pairs_of(states.clone());
        ask_after(mdp, &pairs, amounts);
        products.resize(pairs.len(), 0.0);
        mdp.moves().multiply(pairs.start, vector, &mut products);
        visit(states, pairs, &mut products);
    }
}

/// Asks for where the rows after those of `pairs` start, and for their `amounts`.
#[inline(always)]
pub fn ask_after(mdp: &Mdp, pairs: &Range<usize>, amounts: &[f64]) {
    for later in (pairs.end..pairs.end + pairs.len().min(256)).step_by(8) {
        prefetch(mdp.moves().parts().0, later);
        prefetch(amounts, later);
    }
}

/// Streams a vector into each thread's cache before that thread reads it at random. Between cores that share no cache,
/// a stream is several times as fast as the same lines one by one.
pub(crate) struct Warmer<'a> {
    vector: &'a [f64],
    /// A bit for each thread.
    warmed: AtomicU64,
}

impl<'a> Warmer<'a> {
    /// It does nothing unless the vector fits a core's cache, and each thread will read most of it.
    pub(crate) fn new(vector: &'a [f64], work: usize, is_scattered: impl FnOnce() -> bool) -> Self {
        let pays = (1 << 12..1 << 18).contains(&vector.len())
            && (2..=work / vector.len()).contains(&rayon::current_num_threads());
        Self { vector: if pays && is_scattered() { vector } else { &[] }, warmed: AtomicU64::new(0) }
    }

    #[inline]
    pub(crate) fn warm(&self) {
        let thread = || 1 << (rayon::current_thread_index().unwrap_or(0) % 64);
        if !self.vector.is_empty() && self.warmed.load(Relaxed) & thread() == 0 {
            self.warmed.fetch_or(thread(), Relaxed);
            std::hint::black_box(self.vector.iter().step_by(8).fold(0, |all, entry| all | entry.to_bits()));
        }
    }
}

/// The largest absolute value; infinite if any is NaN, so that a failed solve never looks converged.
#[inline(always)]
pub fn largest(values: &[f64]) -> f64 {
    // The bits of positive floats order as the floats do, with NaN above infinity.
    let fold = |values: &[f64]| values.iter().fold(0, |largest, value| value.abs().to_bits().max(largest));
    let bits = if values.len() < 4 * LANES {
        fold(values)
    } else {
        vectorized(
            #[inline(always)]
            || fold(values),
        )
    };
    f64::from_bits(bits.min(f64::INFINITY.to_bits()))
}

/// The sum of `term` over two equally long slices.
#[inline(always)]
pub fn sum_by(left: &[f64], right: &[f64], term: impl Fn(f64, f64) -> f64) -> f64 {
    let ((left_blocks, left_rest), (right_blocks, right_rest)) =
        (left.as_chunks::<LANES>(), right.as_chunks::<LANES>());
    let mut lanes = [0.0; LANES];
    for (left, right) in left_blocks.iter().zip(right_blocks) {
        for lane in 0..LANES {
            lanes[lane] += term(left[lane], right[lane]);
        }
    }
    lanes.iter().sum::<f64>() + left_rest.iter().zip(right_rest).map(|(&left, &right)| term(left, right)).sum::<f64>()
}

/// The inner product.
#[inline(always)]
pub fn dot(left: &[f64], right: &[f64]) -> f64 {
    sum_by(left, right, |left, right| left * right)
}

/// The sum.
#[inline(always)]
pub fn sum(values: &[f64]) -> f64 {
    sum_by(values, values, |value, _| value)
}

/// Adds `factor` times `source` to `target`.
#[inline(always)]
pub fn add_scaled(target: &mut [f64], factor: f64, source: &[f64]) {
    target.iter_mut().zip(source).for_each(|(target, source)| *target += factor * source);
}

/// The same for a few dozen entries, eight or more, which leaves no scalar loop for the last of them.
#[inline(always)]
pub(crate) fn add_scaled_run(target: &mut [f64], factor: f64, source: &[f64]) {
    let target = &mut target[..source.len()];
    let sum =
        |target: &[f64; LANES], source: &[f64; LANES]| std::array::from_fn(|lane| target[lane] + factor * source[lane]);
    let last: [f64; LANES] = sum(target.last_chunk().expect("it is long"), source.last_chunk().expect("it is long"));
    for (target, source) in target[..source.len() - 1].as_chunks_mut().0.iter_mut().zip(source.as_chunks().0) {
        // Keeps the compiler from vectorising this loop in place of the inner one.
        std::hint::black_box(());
        *target = sum(target, source);
    }
    *target.last_chunk_mut().expect("it is long") = last;
}

/// The entries of `source` at `positions`.
pub fn picked(source: &[f64], positions: &[u32]) -> Vec<f64> {
    let mut picked = vec![0.0; positions.len()];
    for_blocks([&mut picked], positions.len(), |offset, [picked]| {
        picked.iter_mut().zip(&positions[offset..]).for_each(|(entry, &at)| *entry = source[at as usize]);
    });
    picked
}

/// A fixed number from −½ to ½ for each index, with no pattern that a model would share.
#[inline(always)]
pub(crate) fn noise(index: usize) -> f64 {
    // Vector instructions multiply and convert 32 bits, and mostly not 64.
    let mixed = (index as u32).wrapping_add(1).wrapping_mul(0x9E37_79B9);
    let mixed = (mixed ^ mixed >> 15).wrapping_mul(0x85EB_CA6B);
    f64::from((mixed ^ mixed >> 13).wrapping_mul(0xC2B2_AE35).cast_signed()) / 2.0_f64.powi(32)
}
