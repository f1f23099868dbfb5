//! The matrix P_π, in whichever form costs least to get.

use std::{borrow::Cow, ops::Range};

use mdp_core::{Mdp, Row, SparseRows};

use crate::{
    DistinctRows,
    kernel::for_pair_products,
    merge::{Runs, merged_rows},
    row_blocks::{RowBlocks, stack},
};

#[derive(Clone, Debug)]
pub(crate) enum Moves<'a> {
    Sparse(RowBlocks),
    /// The same, but a row that is no run may have its entries in any order, with repeats and zeros.
    Joined(RowBlocks),
    /// Row-major, zeros included. All rows share `columns`, which counts from 0.
    Dense {
        entries: Cow<'a, [f64]>,
        columns: Vec<u32>,
    },
    /// Nearly full rows, zeros included.
    Runs(Runs),
    /// The model's rows of each state, weighted by the probability of each pair.
    Mixed {
        mdp: &'a Mdp,
        probabilities: Cow<'a, [f64]>,
        /// Makes products cheaper, where pairs share rows.
        distinct: Option<DistinctRows>,
    },
}

impl<'a> Moves<'a> {
    pub(crate) fn dense(state_count: usize, entries: Cow<'a, [f64]>) -> Self {
        Self::Dense { entries, columns: (0..state_count as u32).collect() }
    }

    pub(crate) fn state_count(&self) -> usize {
        match self {
            Self::Sparse(rows) | Self::Joined(rows) => rows.row_count(),
            Self::Dense { columns, .. } => columns.len(),
            Self::Runs(runs) => runs.state_count(),
            Self::Mixed { mdp, .. } => mdp.state_count(),
        }
    }

    /// About how many entries a pass reads.
    pub(crate) fn work(&self) -> usize {
        let entries = match self {
            Self::Sparse(rows) | Self::Joined(rows) => rows.entry_count(),
            // Vector instructions make these cheap.
            Self::Dense { entries, .. } => entries.len() / 4,
            Self::Runs(runs) => runs.entry_count() / 2,
            Self::Mixed { mdp, .. } => mdp.moves().entry_count(),
        };
        entries + self.state_count()
    }

    /// The states that `state` may move to, in any order and with repeats.
    #[inline(always)]
    pub(crate) fn successors(&self, state: usize) -> &[u32] {
        match self {
            Self::Mixed { mdp, .. } => mdp.successors(state),
            Self::Joined(rows) => rows.row(state).columns,
            _ => self.row(state).columns,
        }
    }

    /// Whether `state` leads to no other.
    #[inline]
    pub(crate) fn only_stays(&self, state: usize) -> bool {
        let only_stays = |row: Row| row.iter().all(|(next, share)| next == state || share == 0.0);
        if let Self::Sparse(rows) | Self::Joined(rows) = self {
            return only_stays(rows.row(state));
        }
        let mut stays = true;
        self.for_each_part(state, |_, row| stays = stays && only_stays(row));
        stays
    }

    /// Calls `visit` with the weighted rows that add up to the row of `state`.
    #[inline(always)]
    pub(crate) fn for_each_part<'s>(&'s self, state: usize, mut visit: impl FnMut(f64, Row<'s>)) {
        if let Self::Mixed { mdp, probabilities, .. } = self {
            for pair in mdp.pairs(state) {
                if probabilities[pair] != 0.0 {
                    visit(probabilities[pair], mdp.moves().row(pair));
                }
            }
        } else if let Self::Joined(rows) = self {
            let Row { columns, values } = rows.row(state);
            for (columns, values) in columns.chunks(1).zip(values.chunks(1)) {
                visit(1.0, Row { columns, values });
            }
        } else {
            visit(1.0, self.row(state));
        }
    }

    /// Calls `visit` with at most so many of the weighted entries that add up to the row of `state`.
    #[cfg(feature = "sparse")]
    #[inline(always)]
    pub(crate) fn for_first_entries(&self, state: usize, mut most: usize, mut visit: impl FnMut(usize, f64)) {
        match self {
            Self::Mixed { mdp, probabilities, .. } => {
                for pair in mdp.pairs(state).filter(|&pair| probabilities[pair] != 0.0) {
                    let row = mdp.moves().row(pair);
                    row.iter().take(most).for_each(|(next, share)| visit(next, probabilities[pair] * share));
                    most = most.saturating_sub(row.columns.len());
                    if most == 0 {
                        break;
                    }
                }
            }
            Self::Joined(rows) => rows.row(state).iter().take(most).for_each(|(next, share)| visit(next, share)),
            _ => self.row(state).iter().take(most).for_each(|(next, share)| visit(next, share)),
        }
    }

    /// Asks for the first entries of `state`.
    #[cfg(feature = "sparse")]
    #[inline(always)]
    pub(crate) fn ask_for(&self, state: usize) {
        let (rows, index) = match self {
            Self::Mixed { mdp, .. } => (mdp.moves(), mdp.pairs(state).start),
            Self::Sparse(rows) | Self::Joined(rows) => rows.block_of(state),
            _ => return,
        };
        let (starts, columns, values) = rows.parts();
        mdp_core::cpu::prefetch(columns, starts[index]);
        mdp_core::cpu::prefetch(values, starts[index]);
    }

    /// The row of `state`, of a matrix that is no mixture.
    #[inline(always)]
    pub(crate) fn row(&self, state: usize) -> Row<'_> {
        match self {
            Self::Sparse(rows) => rows.row(state),
            Self::Dense { entries, columns } => {
                Row { columns, values: &entries[state * columns.len()..][..columns.len()] }
            }
            Self::Runs(runs) => runs.row(state),
            Self::Joined(_) | Self::Mixed { .. } => unreachable!("a mixture has no single rows"),
        }
    }

    /// What [`multiply`](Self::multiply) reads to make the product with `vector`: that itself, unless pairs share rows.
    pub(crate) fn sources<'v>(&self, vector: &'v [f64]) -> Cow<'v, [f64]> {
        if let Self::Mixed { distinct: Some(rows), .. } = self { rows.products(vector).into() } else { vector.into() }
    }

    /// Writes the products of the rows from `first` on with a vector, given its [`sources`](Self::sources).
    #[inline(always)]
    pub(crate) fn multiply(&self, first: usize, vector: &[f64], products: &mut [f64]) {
        match self {
            Self::Sparse(rows) | Self::Joined(rows) => rows.multiply(first, vector, products),
            Self::Dense { .. } | Self::Runs(_) => {
                for (state, product) in (first..).zip(products) {
                    *product = self.row(state).dot(vector);
                }
            }
            Self::Mixed { mdp, probabilities, distinct: Some(rows) } => {
                rows.mix((mdp, probabilities), vector, first, products)
            }
            Self::Mixed { mdp, probabilities, distinct: None } => {
                for_pair_products(
                    mdp,
                    first..first + products.len(),
                    (vector, probabilities),
                    #[inline(always)]
                    |states, pairs, terms| {
                        terms.iter_mut().zip(&probabilities[pairs]).for_each(|(term, weight)| *term *= weight);
                        let mut terms = terms.iter();
                        for (product, count) in products[states.start - first..].iter_mut().zip(mdp.pair_counts(states))
                        {
                            *product = 0.0;
                            for term in terms.by_ref().take(count) {
                                *product += term;
                            }
                        }
                    },
                );
            }
        }
    }

    /// For each of `states`, gives `emit` the weighted sum of `of` over the rows that add up to its own.
    #[inline(always)]
    pub(crate) fn sum_parts<const N: usize>(
        &self,
        states: Range<usize>,
        of: impl Fn(usize, Row) -> [f64; N],
        mut emit: impl FnMut(usize, [f64; N]),
    ) {
        match self {
            Self::Sparse(rows) | Self::Joined(rows) => rows.for_each_row(
                states,
                #[inline(always)]
                |state, row| emit(state, of(state, row)),
            ),
            Self::Dense { .. } | Self::Runs(_) => {
                for state in states {
                    emit(state, of(state, self.row(state)));
                }
            }
            Self::Mixed { mdp, probabilities, .. } => {
                for state in states {
                    let mut sums = [0.0; N];
                    for (&weight, row) in probabilities[mdp.pairs(state)].iter().zip(mdp.moves().rows(mdp.pairs(state)))
                    {
                        if weight != 0.0 {
                            sums.iter_mut().zip(of(state, row)).for_each(|(sum, part)| *sum += weight * part);
                        }
                    }
                    emit(state, sums);
                }
            }
        }
    }

    /// The same matrix with a single row, free of zeros, for each state.
    pub(crate) fn formed(&self) -> Cow<'_, Self> {
        match self {
            Self::Sparse(_) => Cow::Borrowed(self),
            _ => Cow::Owned(Self::Sparse(merged_rows(self))),
        }
    }

    /// A copy in compressed rows, free of zeros.
    pub(crate) fn to_rows(&self) -> SparseRows {
        if let Self::Sparse(rows) = self { stack(rows.blocks.iter()) } else { stack(merged_rows(self).blocks.iter()) }
    }
}
