//! The row of a state whose policy or nature mixes several distributions.

use mdp_core::{SparseRows, cpu::Sorter};

const SLOTS: usize = 1 << 10;

/// Moves to the same state mostly meet in one slot of a small table, so that few are left to sort.
pub(super) struct Mixture {
    entries: Vec<(u32, f64)>,
    /// By the low bits of a state, where its entry may be.
    slots: [usize; SLOTS],
    sorter: Sorter<u32>,
}

impl Default for Mixture {
    fn default() -> Self {
        Self { entries: Vec::new(), slots: [0; SLOTS], sorter: Sorter::default() }
    }
}

impl Mixture {
    #[inline(always)]
    pub(super) fn add(&mut self, next: u32, probability: f64) {
        let slot = &mut self.slots[next as usize % SLOTS];
        if let Some(entry) = self.entries.get_mut(*slot).filter(|entry| entry.0 == next) {
            entry.1 += probability;
        } else {
            *slot = self.entries.len();
            self.entries.push((next, probability));
        }
    }

    /// Appends the row, and starts afresh.
    #[inline(always)]
    pub(super) fn move_to(&mut self, rows: &mut SparseRows) {
        let order = self.sorter.order(self.entries.iter().map(|entry| entry.0));
        let entry = |&position: &u32| self.entries[position as usize];
        for repeats in order.chunk_by(|left, right| entry(left).0 == entry(right).0) {
            rows.push(entry(&repeats[0]).0, repeats.iter().map(|position| entry(position).1).sum());
        }
        rows.end_row();
        self.entries.clear();
    }
}
