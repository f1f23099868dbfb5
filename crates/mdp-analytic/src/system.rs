use std::{
    borrow::Cow,
    sync::{Arc, OnceLock},
};

use mdp_core::{Discount, SparseRows, relative_error};

use crate::{Chain, Side, graph, kernel, moves::Moves, row_blocks::stack};

/// The matrix A = I − γP of a chain, as a [`Solver`](crate::Solver) sees it.
///
/// Its diagonal is never found by subtracting from 1: it is each row's *leak*, 1 − γ·(row sum), plus γ times the row's
/// other entries. So a leak of 10⁻¹⁸ still counts.
#[derive(Debug)]
pub struct System<'a> {
    pub(crate) moves: Arc<Moves<'a>>,
    pub(crate) discount: f64,
    pub(crate) leaks: Vec<f64>,
    roundings: usize,
    pub(crate) longest_sum: usize,
    pub(crate) transposed: OnceLock<Transposed>,
    pub(crate) is_scattered: OnceLock<bool>,
}

#[derive(Debug)]
pub(crate) struct Transposed {
    /// Pᵀ without its diagonal.
    pub(crate) rows: SparseRows,
    /// The diagonal of A.
    pub(crate) diagonal: Vec<f64>,
}

/// A way to make A·x or Aᵀ·x, block by block.
pub(crate) trait Product: Sync {
    /// What the rows read, which is made once for all blocks.
    fn sources<'x>(&self, x: &'x [f64]) -> Cow<'x, [f64]> {
        x.into()
    }

    /// Writes the rows from `first` on, which are one of the blocks that a pass over the system makes.
    fn write(&self, x: &[f64], sources: &[f64], first: usize, product: &mut [f64]);
}

/// The product with the system's own entries.
struct Exact<'s> {
    system: &'s System<'s>,
    transposed: Option<&'s Transposed>,
}

impl Product for Exact<'_> {
    fn sources<'x>(&self, x: &'x [f64]) -> Cow<'x, [f64]> {
        if self.transposed.is_some() { x.into() } else { self.system.moves.sources(x) }
    }

    fn write(&self, x: &[f64], sources: &[f64], first: usize, product: &mut [f64]) {
        kernel::vectorized(
            #[inline(always)]
            || {
                let (own, discount) = (&x[first..], self.system.discount);
                if let Some(Transposed { rows, diagonal }) = self.transposed {
                    rows.multiply(first, sources, product);
                    for ((entry, own), diagonal) in product.iter_mut().zip(own).zip(&diagonal[first..]) {
                        *entry = diagonal * own - discount * *entry;
                    }
                } else {
                    self.system.moves.multiply(first, sources, product);
                    product.iter_mut().zip(own).for_each(|(entry, own)| *entry = own - discount * *entry);
                }
            },
        );
    }
}

impl<'a> System<'a> {
    /// I − γP_π. At discount 1 it is singular unless every state can reach one where the chain may stop.
    pub fn new(chain: &Chain<'a>, discount: Discount) -> Self {
        Self {
            roundings: chain.roundings + 3,
            longest_sum: chain.longest_sum,
            ..Self::of_moves(chain.moves.clone(), &chain.stops, discount)
        }
    }

    /// I − γP, from blocks of P's rows and each state's chance of stopping. Nothing is checked, so it is for a search that
    /// has a certificate of its own.
    pub fn of_rows(blocks: &[&SparseRows], stops: &[f64], discount: Discount) -> Self {
        Self::of_moves(Arc::new(Moves::Sparse(stack(blocks.iter().copied()).into())), stops, discount)
    }

    pub(crate) fn of_moves(moves: Arc<Moves<'a>>, stops: &[f64], discount: Discount) -> Self {
        let discount = discount.get();
        Self::of_leaks(moves, stops.iter().map(|&stop| Self::leak(discount, stop)).collect(), discount)
    }

    pub(crate) fn of_leaks(moves: Arc<Moves<'a>>, leaks: Vec<f64>, discount: f64) -> Self {
        Self {
            moves,
            discount,
            leaks,
            roundings: 0,
            longest_sum: 0,
            transposed: OnceLock::new(),
            is_scattered: OnceLock::new(),
        }
    }

    /// The leak of a row that stops with this probability.
    #[inline]
    pub(crate) fn leak(discount: f64, stop: f64) -> f64 {
        (1.0 - discount) + discount * stop
    }

    /// The undiscounted chain of jumps to other states, made to stop wherever `stops_at` says; and the expected steps
    /// spent in each state before a jump. Long waits then cost no accuracy.
    pub(crate) fn of_jumps(chain: &Chain, moves: &Moves, stops_at: impl Fn(usize) -> bool) -> (Self, Vec<f64>) {
        let count = chain.state_count();
        let mut rows = SparseRows::with_capacity(count, moves.work());
        let (mut leaks, mut waits) = (vec![1.0; count], vec![1.0; count]);
        for state in 0..count {
            if !stops_at(state) {
                let jumps = || moves.row(state).iter().filter(|jump| jump.0 != state);
                let leaving = jumps().fold(chain.stops[state], |sum, jump| sum + jump.1);
                jumps().for_each(|(next, probability)| rows.push(next as u32, probability / leaving));
                (leaks[state], waits[state]) = (chain.stops[state] / leaving, leaving.recip());
            }
            rows.end_row();
        }
        // Each row and its right-hand side are divided by one number, so that number's own error is harmless.
        let (roundings, longest_sum) = (chain.roundings + 3, rows.longest_row());
        let moves = Arc::new(Moves::Sparse(rows.into()));
        (Self { roundings, longest_sum, ..Self::of_leaks(moves, leaks, 1.0) }, waits)
    }

    /// The number of unknowns.
    pub fn size(&self) -> usize {
        self.leaks.len()
    }

    /// Whether most moves go to far-off numbers.
    pub(crate) fn is_scattered(&self) -> bool {
        *self.is_scattered.get_or_init(|| !graph::is_banded(self.size(), |state| self.moves.successors(state)))
    }

    /// Bounds the relative error of each term of a row's sum.
    pub(crate) fn rounding(&self) -> f64 {
        relative_error(self.roundings + self.longest_sum + 6)
    }

    #[cfg(feature = "dense")]
    /// How many entries of P the row of `state` is stored as.
    pub(crate) fn terms(&self, state: usize) -> usize {
        let mut terms = 0;
        self.moves.for_each_part(state, |_, part| terms += part.columns.len());
        terms
    }

    /// The diagonal entry of a row.
    #[inline(always)]
    pub(crate) fn diagonal(&self, state: usize) -> f64 {
        self.leaks[state] + self.discount * self.leaving(state)
    }

    /// The probability of moving to another state.
    #[inline(always)]
    pub(crate) fn leaving(&self, state: usize) -> f64 {
        let mut others = 0.0;
        self.moves.for_each_part(
            state,
            #[inline(always)]
            |weight, row| {
                let before = match row.run() {
                    Some(run) => state.clamp(run.start, run.end) - run.start,
                    None => row.columns.partition_point(|&column| (column as usize) < state),
                };
                let after = before + usize::from(row.columns.get(before) == Some(&(state as u32)));
                others += weight * (kernel::sum(&row.values[..before]) + kernel::sum(&row.values[after..]));
            },
        );
        others
    }

    /// Writes A·x, or Aᵀ·x, to `product`.
    pub fn multiply(&self, side: Side, x: &[f64], product: &mut [f64]) {
        self.multiply_and(&self.rows_of(side), (x, 0.0), [product], |_, _| (), |(), ()| ());
    }

    /// The exact product on one side.
    pub(crate) fn rows_of(&self, side: Side) -> impl Product {
        Exact { system: self, transposed: (side == Side::Transposed).then(|| self.transposed()) }
    }

    /// Writes the `product` with x to the first output, and folds `then` over the blocks while they are in the cache. On
    /// the direct side, `shift` counts as added to every entry of x.
    #[inline]
    pub(crate) fn multiply_and<R: Send, const N: usize>(
        &self,
        product: &dyn Product,
        (x, shift): (&[f64], f64),
        outputs: [&mut [f64]; N],
        then: impl Fn(usize, [&mut [f64]; N]) -> R + Sync,
        combine: impl Fn(R, R) -> R,
    ) -> R {
        let sources = product.sources(x);
        let warmer = kernel::Warmer::new(&sources, self.moves.work(), || self.is_scattered());
        kernel::fold_blocks(
            outputs,
            self.moves.work(),
            #[inline(always)]
            |offset, blocks| {
                warmer.warm();
                product.write(x, &sources, offset, blocks[0]);
                if shift != 0.0 {
                    kernel::add_scaled(blocks[0], shift, &self.leaks[offset..]);
                }
                then(offset, blocks)
            },
            combine,
        )
    }

    pub(crate) fn transposed(&self) -> &Transposed {
        self.transposed.get_or_init(|| {
            let count = self.size();
            let moves = self.moves.formed();
            let others = |state: usize| moves.row(state).iter().filter(move |entry| entry.0 != state);
            let mut starts = vec![0; count + 1];
            (0..count).flat_map(others).for_each(|(next, _)| starts[next + 1] += 1);
            (0..count).for_each(|state| starts[state + 1] += starts[state]);
            let (mut columns, mut values) = (vec![0; starts[count]], vec![0.0; starts[count]]);
            let mut free = starts.clone();
            for state in 0..count {
                for (next, probability) in others(state) {
                    (columns[free[next]], values[free[next]]) = (state as u32, probability);
                    free[next] += 1;
                }
            }
            let diagonal = (0..count).map(|state| self.diagonal(state)).collect();
            Transposed { rows: SparseRows::from_parts(starts, columns, values), diagonal }
        })
    }
}
