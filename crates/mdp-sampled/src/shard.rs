//! The tallies of some of the states. There are so many shards that one fits a core's cache while it is added to.
//!
//! The tallies lie side by side, since fresh memory costs more than a lookup. Their index is the project's own so that it
//! can look up a block of samples without branching: in a thin log, new and known transitions come at random.

use std::hint::{black_box, select_unpredictable};

use bytemuck::Zeroable;
use mdp_core::cpu::{prefetch, vectorized};

use crate::{
    dealt::Hand,
    tally::{Entry, Tally},
};

const VACANT: u32 = u32::MAX;
const BLOCK: usize = 64;

#[derive(Clone, Debug, Default)]
pub(crate) struct Shard {
    /// Those in use, and then room for more.
    tallies: Vec<Tally>,
    count: usize,
    /// An open-addressed table of their positions: a power of two of slots, or none.
    slots: Vec<u32>,
}

impl Shard {
    /// No two may be of one transition. They are indexed when more are added.
    pub(crate) fn of_tallies(tallies: Vec<Tally>) -> Self {
        Self { count: tallies.len(), tallies, slots: Vec::new() }
    }

    pub(crate) fn add_hands<'a>(&mut self, hands: impl Iterator<Item = Hand<'a>> + Clone) {
        if 8 * hands.clone().map(|hand| hand.entries.len()).sum::<usize>() > self.count {
            // A stream fills the cache several times as fast as the same lines one by one.
            black_box(self.slots.iter().step_by(16).fold(0, |all, position| all | position));
            black_box(self.tallies().iter().step_by(2).fold(0, |all, tally| all | tally.entry.state));
        }
        let mut later_hands = hands.clone().skip(1);
        for hand in hands {
            let later = later_hands.next().unwrap_or(hand).entries;
            let mut done = 0;
            while done < hand.entries.len() {
                if hand.weights.is_empty() {
                    done += self.add_known(&hand.entries[done..], later.get(done..).unwrap_or_default());
                }
                let block = done..hand.entries.len().min(done + BLOCK);
                if !block.is_empty() {
                    let weights = hand.weights.get(block.clone()).unwrap_or_default();
                    self.add_block(&hand.entries[block.clone()], weights, later.get(done..).unwrap_or_default());
                }
                done = block.end;
            }
        }
    }

    /// Adds samples of weight 1 up to the first new transition, and returns how many. Late in a long log that is all of
    /// them. The `later` entries are asked for meanwhile.
    fn add_known(&mut self, entries: &[Entry], later: &[Entry]) -> usize {
        let (slots, tallies) = (&self.slots[..], &mut self.tallies[..]);
        if slots.is_empty() {
            return 0;
        }
        vectorized(
            #[inline(always)]
            || {
                for (index, entry) in entries.iter().enumerate() {
                    prefetch(later, index);
                    let mut slot = home(entry, slots.len());
                    loop {
                        let Some(tally) = tallies.get_mut(slots[slot] as usize) else { return index };
                        if tally.entry.has_key_of(entry) {
                            break tally.absorb_another(entry);
                        }
                        slot = (slot + 1) & (slots.len() - 1);
                    }
                }
                entries.len()
            },
        )
    }

    /// No `weights` stand for weights of 1.
    fn add_block(&mut self, entries: &[Entry], weights: &[f64], later: &[Entry]) {
        vectorized(
            #[inline(always)]
            || {
                let positions = self.locate(entries);
                let (tallies, located) = (&mut self.tallies[..], entries.iter().zip(&positions));
                if weights.is_empty() {
                    for (index, (entry, &position)) in located.enumerate() {
                        prefetch(later, index);
                        tallies[position as usize].absorb_one(entry);
                    }
                } else {
                    for ((&entry, &position), &weight) in located.zip(weights) {
                        tallies[position as usize].absorb(Tally { entry, weight });
                    }
                }
            },
        );
    }

    /// The position of the tally of each of at most [`BLOCK`] entries. A new transition gets an empty one.
    #[inline(always)]
    fn locate(&mut self, entries: &[Entry]) -> [u32; BLOCK] {
        if self.count + entries.len() > self.tallies.len() {
            self.grow(entries.len());
        }
        let (slots, tallies, mut count) = (&mut self.slots[..], &mut self.tallies[..], self.count);
        let (mut positions, mut probes, mut open) = ([0; BLOCK], [(0, 0); BLOCK], entries.len());
        for ((probe, entry), index) in probes.iter_mut().zip(entries).zip(0_u32..) {
            *probe = (index, home(entry, slots.len()) as u32);
        }
        // With nothing else in this loop, many cache misses overlap.
        probes[..open].iter().for_each(|probe| prefetch(tallies, slots[probe.1 as usize].min(count as u32) as usize));
        while open > 0 {
            for turn in 0..std::mem::take(&mut open).min(BLOCK) {
                let (index, slot) = probes[turn];
                let (entry, taken) = (&entries[index as usize], &mut slots[slot as usize]);
                let is_new = *taken == VACANT;
                let position = select_unpredictable(is_new, count as u32, *taken);
                (tallies[count], *taken, positions[index as usize % BLOCK]) = (Tally::empty(entry), position, position);
                count += usize::from(is_new);
                probes[open % BLOCK] = (index, slot.wrapping_add(1) & (slots.len() - 1) as u32);
                open += usize::from(!tallies[position as usize].entry.has_key_of(entry));
            }
        }
        self.count = count;
        positions
    }

    #[cold]
    fn grow(&mut self, more: usize) {
        let room = self.count + self.count / 4 + more;
        assert!(room < 1 << 31, "a shard holds under 2³¹ transitions");
        self.tallies.reserve_exact(room - self.tallies.len());
        self.tallies.resize(room, Tally::zeroed());
        // A small table is kept emptier, since there a mispredicted probe costs more than memory does.
        let wanted = (2 * room).max((6 * room).min(1 << 14));
        if self.slots.len() < wanted {
            self.slots = vec![VACANT; wanted.next_power_of_two()];
            for (position, tally) in (0..).zip(&self.tallies[..self.count]) {
                let mut slot = home(&tally.entry, self.slots.len());
                while self.slots[slot] != VACANT {
                    slot = (slot + 1) & (self.slots.len() - 1);
                }
                self.slots[slot] = position;
            }
        }
    }

    pub(crate) fn merge(&mut self, other: &Self) {
        for block in other.tallies().chunks(BLOCK) {
            let positions = self.locate(&block.iter().map(|tally| tally.entry).collect::<Vec<_>>());
            block.iter().zip(positions).for_each(|(&tally, position)| self.tallies[position as usize].absorb(tally));
        }
    }

    pub(crate) fn into_tallies(mut self) -> Vec<Tally> {
        self.tallies.truncate(self.count);
        self.tallies
    }

    pub(crate) fn tallies(&self) -> &[Tally] {
        &self.tallies[..self.count]
    }
}

#[inline(always)]
fn home(entry: &Entry, slot_count: usize) -> usize {
    (entry.hash() >> (slot_count.leading_zeros() + 1)) as usize
}
