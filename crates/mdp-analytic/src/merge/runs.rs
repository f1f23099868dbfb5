//! Nearly full rows, each kept from its first entry to its last, zeros included. An entry with no column to look up costs
//! a third as much.

use mdp_core::Row;

use super::long::Terms;
use crate::{kernel, moves::Moves};

#[derive(Clone, Debug)]
pub(crate) struct Runs {
    block_length: usize,
    blocks: Vec<Block>,
    /// Counts from 0, and all rows share it.
    columns: Vec<u32>,
}

#[derive(Clone, Debug, Default)]
struct Block {
    /// For each row: its first column, where its values start, and how many they are.
    rows: Vec<[usize; 3]>,
    values: Vec<f64>,
}

impl Runs {
    pub(super) fn new(mixture: &Moves) -> Self {
        let count = mixture.state_count();
        let block_length = kernel::block_length(count, mixture.work());
        let mut blocks = vec![Block::default(); count.div_ceil(block_length)];
        kernel::fold_each(
            blocks.iter_mut(),
            #[inline(always)]
            |index, Block { rows, values }| {
                let (states, mut weights) = (index * block_length..count.min((index + 1) * block_length), Vec::new());
                values.reserve(states.len() * count);
                for state in states {
                    let (terms, start) = (Terms::new(mixture, state, &mut weights), values.len());
                    let (_, span) = terms.extent();
                    values.resize(start + span.len(), 0.0);
                    terms.add_to(&mut values[start..], span.start);
                    rows.push([span.start, start, span.len()]);
                }
            },
            |(), ()| (),
        );
        Self { block_length, blocks, columns: (0..count as u32).collect() }
    }

    pub(crate) fn state_count(&self) -> usize {
        self.columns.len()
    }

    pub(crate) fn entry_count(&self) -> usize {
        self.blocks.iter().map(|block| block.values.len()).sum()
    }

    #[inline(always)]
    pub(crate) fn row(&self, state: usize) -> Row<'_> {
        let block = &self.blocks[state >> self.block_length.ilog2()];
        let [first, start, length] = block.rows[state & (self.block_length - 1)];
        Row { columns: &self.columns[first..][..length], values: &block.values[start..][..length] }
    }
}
