//! A sparse matrix in blocks of rows, so that threads can build and edit it side by side.

use std::ops::Range;

use mdp_core::{Row, SparseRows};

#[derive(Clone, Debug)]
pub(crate) struct RowBlocks {
    /// Every block but the last has 2 to this power rows.
    shift: u32,
    pub(crate) blocks: Vec<SparseRows>,
}

impl From<SparseRows> for RowBlocks {
    fn from(rows: SparseRows) -> Self {
        Self::new(rows.row_count().next_power_of_two(), vec![rows])
    }
}

impl RowBlocks {
    /// `block_length` is a power of two.
    pub(crate) fn new(block_length: usize, blocks: Vec<SparseRows>) -> Self {
        debug_assert!(block_length.is_power_of_two());
        Self { shift: block_length.ilog2(), blocks }
    }

    pub(crate) fn block_length(&self) -> usize {
        1 << self.shift
    }

    pub(crate) fn row_count(&self) -> usize {
        self.blocks.last().map_or(0, |last| ((self.blocks.len() - 1) << self.shift) + last.row_count())
    }

    pub(crate) fn entry_count(&self) -> usize {
        self.blocks.iter().map(SparseRows::entry_count).sum()
    }

    /// The block that holds a row, and the row's place in it.
    #[inline(always)]
    pub(crate) fn block_of(&self, index: usize) -> (&SparseRows, usize) {
        (&self.blocks[index >> self.shift], index & (self.block_length() - 1))
    }

    #[inline(always)]
    pub(crate) fn row(&self, index: usize) -> Row<'_> {
        let (block, place) = self.block_of(index);
        block.row(place)
    }

    /// As [`SparseRows::multiply`].
    pub(crate) fn multiply(&self, mut first: usize, vector: &[f64], mut products: &mut [f64]) {
        while !products.is_empty() {
            let offset = first & (self.block_length() - 1);
            let (own, later) = products.split_at_mut(products.len().min(self.block_length() - offset));
            self.blocks[first >> self.shift].multiply(offset, vector, own);
            (first, products) = (first + own.len(), later);
        }
    }

    #[inline(always)]
    pub(crate) fn for_each_row(&self, mut indices: Range<usize>, mut visit: impl FnMut(usize, Row)) {
        while !indices.is_empty() {
            let block = indices.start >> self.shift;
            let (first, end) = (block << self.shift, indices.end.min((block + 1) << self.shift));
            for (index, row) in (indices.start..end).zip(self.blocks[block].rows(indices.start - first..end - first)) {
                visit(index, row);
            }
            indices.start = end;
        }
    }
}

/// Matrices one below another.
pub(crate) fn stack<'a>(blocks: impl Iterator<Item = &'a SparseRows> + Clone) -> SparseRows {
    let entries = blocks.clone().map(SparseRows::entry_count).sum();
    let mut starts = Vec::with_capacity(blocks.clone().map(SparseRows::row_count).sum::<usize>() + 1);
    let (mut columns, mut values) = (Vec::with_capacity(entries), Vec::with_capacity(entries));
    starts.push(0);
    for (own_starts, own_columns, own_values) in blocks.map(SparseRows::parts) {
        starts.extend(own_starts[1..].iter().map(|start| columns.len() + start));
        columns.extend_from_slice(own_columns);
        values.extend_from_slice(own_values);
    }
    SparseRows::from_parts(starts, columns, values)
}
