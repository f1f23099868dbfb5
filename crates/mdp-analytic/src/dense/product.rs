//! Matrix products, shared among threads in pieces that need not wait for each other. On blocks of 128 to 500 rows that
//! is 1.2 to 1.8 times as fast as faer's own sharing.

use faer::{Accum, MatMut, MatRef, Par};

use super::blocks::Real;

/// The multiplications, times the bytes of a number, from which a product is worth a second thread.
const SHARED_PRODUCT: usize = 1 << 21;
/// The same from which two products are worth a thread each.
const SHARED_PAIR: usize = 1 << 18;

/// The bytes of each column that one call multiplies. faer is 5% slower on deeper products.
const MOST_DEPTH: usize = 2048;

/// A target, and the two matrices whose product it gets.
type Product<'a, T> = (MatMut<'a, T>, MatRef<'a, T>, MatRef<'a, T>);

/// Sets `target` to `sign`·`left`·`right`, or adds that to it.
pub(super) fn multiply<T: Real>(target: MatMut<T>, how: Accum, sign: f64, left: MatRef<T>, right: MatRef<T>) {
    multiply_on(threads(), how, sign, (target, left, right));
}

/// Sets two targets to `sign` times their products, which are equally large.
pub(super) fn multiply_both<T: Real>(sign: f64, [first, second]: [Product<T>; 2]) {
    let threads = threads();
    let one = |product| multiply_on(threads.div_ceil(2), Accum::Replace, sign, product);
    if threads > 1 && work(first.1, first.2) >= SHARED_PAIR {
        rayon::join(|| one(first), || one(second));
    } else {
        one(first);
        one(second);
    }
}

/// Whether the product is worth more than one thread, however many there are.
pub(super) fn is_shared<T>(left: MatRef<T>, right: MatRef<T>) -> bool {
    rayon::current_thread_index().is_some() && work(left, right) >= SHARED_PRODUCT
}

/// Large jobs run inside the pool. Waking it from outside would cost more than a small product.
fn threads() -> usize {
    rayon::current_thread_index().map_or(1, |_| rayon::current_num_threads())
}

fn work<T>(left: MatRef<T>, right: MatRef<T>) -> usize {
    left.nrows() * left.ncols() * right.ncols() * size_of::<T>()
}

fn multiply_on<T: Real>(threads: usize, how: Accum, sign: f64, (target, left, right): Product<T>) {
    if threads == 1 || work(left, right) < SHARED_PRODUCT {
        return multiply_alone(how, sign, (target, left, right));
    }
    let cut = |length: usize| (length * (threads / 2) / threads).next_multiple_of(4).min(length);
    // Threads that share columns would also share lines of the cache.
    let (first, second) = if 4 * target.ncols() >= target.nrows() {
        let cut = cut(target.ncols());
        let (targets, rights) = (target.split_at_col_mut(cut), right.split_at_col(cut));
        ((targets.0, left, rights.0), (targets.1, left, rights.1))
    } else {
        let cut = cut(target.nrows());
        let (targets, lefts) = (target.split_at_row_mut(cut), left.split_at_row(cut));
        ((targets.0, lefts.0, right), (targets.1, lefts.1, right))
    };
    rayon::join(|| multiply_on(threads / 2, how, sign, first), || multiply_on(threads.div_ceil(2), how, sign, second));
}

fn multiply_alone<T: Real>(mut how: Accum, sign: f64, (mut target, left, right): Product<T>) {
    let depth = left.ncols();
    let step = depth.div_ceil(depth.div_ceil(MOST_DEPTH / size_of::<T>()).max(1)).max(1);
    for first in (0..depth).step_by(step) {
        let count = step.min(depth - first);
        let (left, right) = (left.subcols(first, count), right.subrows(first, count));
        faer::linalg::matmul::matmul(target.as_mut(), how, left, right, T::narrow(sign), Par::Seq);
        how = Accum::Add;
    }
}
