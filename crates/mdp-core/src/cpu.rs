//! What the hot loops of every crate ask of the processor.

pub use crate::ranks::{RANK_LANES, Sorter, ranks};

/// Runs `job`, and all that is inlined into it, with the widest vector instructions of this processor.
#[inline(always)]
pub fn vectorized<R>(job: impl FnOnce() -> R) -> R {
    pulp::Arch::new().dispatch(job)
}

/// Asks the processor to start loading `slice[index]`, which need not exist.
///
/// Sparse products and hash tables wait on memory; this hint makes them 1.7 to 3 times faster on large models.
#[inline(always)]
pub fn prefetch<T>(slice: &[T], index: usize) {
    #[cfg(target_arch = "x86_64")]
    #[allow(unsafe_code)]
    // SAFETY: a prefetch never faults and changes no memory, whatever the address, and SSE is part of x86-64.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(slice.as_ptr().wrapping_add(index).cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = (slice, index);
}
