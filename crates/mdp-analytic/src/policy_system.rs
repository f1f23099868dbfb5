use std::sync::Arc;

use mdp_core::{Discount, Mdp, SparseRows};

use crate::{NO_PAIR, System, chosen, kernel, moves::Moves};

/// The linear system of a deterministic policy that changes a little at a time.
#[derive(Debug)]
pub struct PolicySystem<'a> {
    mdp: &'a Mdp,
    pairs: Vec<u32>,
    block_length: usize,
    system: System<'static>,
}

/// The rows of consecutive states of a [`PolicySystem`], which one thread may change while others change theirs.
#[derive(Debug)]
pub struct PolicyBlock<'a> {
    mdp: &'a Mdp,
    discount: f64,
    pairs: &'a mut [u32],
    rows: &'a mut SparseRows,
    leaks: &'a mut [f64],
}

impl<'a> PolicySystem<'a> {
    /// A system that awaits its first policy.
    pub fn new(mdp: &'a Mdp, discount: Discount) -> Self {
        let count = mdp.state_count();
        // Blocks suit a pass over all actions, but those of a few short rows would slow the products.
        let block_length = kernel::block_length(count, mdp.branch_count()).max(1 << (count / 32).clamp(1, 64).ilog2());
        let moves = Arc::new(Moves::Sparse(chosen::empty_rows(count, block_length)));
        let system = System::of_leaks(moves, vec![1.0; count], discount.get());
        Self { mdp, pairs: vec![NO_PAIR; count], block_length, system }
    }

    /// I − γP of the policy that takes these pairs. It is for a search that has a certificate of its own.
    pub fn choose(&mut self, pairs: &[u32]) -> &System<'static> {
        let step = self.block_length;
        if pairs != self.pairs {
            kernel::fold_each(
                self.blocks().zip(pairs.chunks(step)),
                #[inline(always)]
                |_, (mut block, pairs)| block.choose(pairs),
                |(), ()| (),
            );
        }
        &self.system
    }

    /// Writes the products of the rows of P from `first` on with `values`.
    pub fn multiply(&self, first: usize, values: &[f64], products: &mut [f64]) {
        self.system.moves.multiply(first, values, products);
    }

    /// The number of states in each block but the last.
    pub fn block_length(&self) -> usize {
        self.block_length
    }

    /// The blocks, in order.
    pub fn blocks(&mut self) -> impl ExactSizeIterator<Item = PolicyBlock<'_>> {
        let (mdp, step, System { moves, discount, leaks, transposed, is_scattered, .. }) =
            (self.mdp, self.block_length, &mut self.system);
        let Moves::Sparse(rows) = Arc::make_mut(moves) else { unreachable!("it is made of rows") };
        transposed.take();
        is_scattered.take();
        let (parts, discount) = (self.pairs.chunks_mut(step).zip(leaks.chunks_mut(step)), *discount);
        parts.zip(&mut rows.blocks).map(move |((pairs, leaks), rows)| PolicyBlock { mdp, discount, pairs, rows, leaks })
    }
}

impl PolicyBlock<'_> {
    /// Takes these pairs, one for each of its states.
    ///
    /// # Panics
    /// If their number is wrong.
    #[inline(always)]
    pub fn choose(&mut self, pairs: &[u32]) {
        let Self { mdp, discount, .. } = *self;
        if !chosen::replace(mdp, self.rows, self.pairs, pairs) {
            return;
        }
        self.pairs.copy_from_slice(pairs);
        // One more than `NO_PAIR` is 0.
        let bounds = |(first, end): (u32, u32), &pair: &u32| (first.min(pair), end.max(pair.wrapping_add(1)));
        let (first, end) = pairs.iter().fold((NO_PAIR, 0), bounds);
        let may_end = mdp.any_ends(first.min(end) as usize..end as usize);
        for (leak, &pair) in self.leaks.iter_mut().zip(pairs) {
            *leak = System::leak(discount, if may_end { chosen::stop(mdp, pair) } else { f64::from(pair == NO_PAIR) });
        }
    }

    /// Writes the products of its rows of P with `values`.
    #[inline(always)]
    pub fn multiply(&self, values: &[f64], products: &mut [f64]) {
        self.rows.multiply(0, values, products);
    }
}
