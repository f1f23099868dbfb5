//! Numbers for the distinct transitions of a log, for as long as they are few. All threads share them.

use std::sync::{
    RwLock, RwLockReadGuard, RwLockWriteGuard,
    atomic::{AtomicBool, Ordering},
};

use mdp_core::cpu::prefetch;

use crate::tally::{KEY_FLAGS, Key, NO_KEY};

/// Past this many, the table and the sums outgrow the cache, and shards are faster.
pub(crate) const MOST_TRANSITIONS: usize = 1 << 17;
pub(crate) const BLOCK: usize = 256;
/// A key that is not in its home slot costs several times one that is.
const SLOTS_PER_KEY: usize = 4;
const NUMBER_SHIFT: u32 = KEY_FLAGS.count_ones();

#[derive(Debug, Default)]
pub(crate) struct Catalog {
    table: RwLock<Table>,
    is_closed: AtomicBool,
}

#[derive(Debug)]
pub(crate) struct Table {
    /// By number.
    keys: Vec<Key>,
    /// Open-addressed, a power of two of them. Each is a key, with its number above its flags.
    slots: Vec<Key>,
}

/// A few samples, a field at a time, so that vector instructions can hash and compare their keys.
#[repr(C, align(64))]
pub(crate) struct Block {
    fields: [[u32; BLOCK]; 4],
    homes: [u32; BLOCK],
    slots: [Key; BLOCK],
    pub(crate) numbers: [u32; BLOCK],
    pub(crate) rewards: [f64; BLOCK],
    pub(crate) truncated: [bool; BLOCK],
}

impl Block {
    pub(crate) const EMPTY: Self = Self {
        fields: [[0; BLOCK]; 4],
        homes: [0; BLOCK],
        slots: [[0; 4]; BLOCK],
        numbers: [0; BLOCK],
        rewards: [0.0; BLOCK],
        truncated: [false; BLOCK],
    };

    #[inline(always)]
    pub(crate) fn key(&self, index: usize) -> Key {
        [self.fields[0][index], self.fields[1][index], self.fields[2][index], self.fields[3][index]]
    }

    #[inline(always)]
    pub(crate) fn set(&mut self, index: usize, key: Key) {
        (0..4).for_each(|field| self.fields[field][index] = key[field]);
    }
}

impl Catalog {
    pub(crate) fn read(&self) -> RwLockReadGuard<'_, Table> {
        self.table.read().expect("nothing panics while writing")
    }

    pub(crate) fn write(&self) -> RwLockWriteGuard<'_, Table> {
        self.table.write().expect("nothing panics while writing")
    }

    /// Tells later batches not to try. The numbers that were given stay valid.
    pub(crate) fn close(&self) {
        self.is_closed.store(true, Ordering::Relaxed);
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.is_closed.load(Ordering::Relaxed)
    }
}

impl Default for Table {
    fn default() -> Self {
        Self { keys: Vec::new(), slots: vec![NO_KEY; 4] }
    }
}

impl Table {
    pub(crate) fn keys(&self) -> &[Key] {
        &self.keys
    }

    /// Writes the numbers of a block's keys, and calls `unknown` with each of the first `count` that has none.
    #[inline(always)]
    pub(crate) fn look_up(&self, block: &mut Block, count: usize, mut unknown: impl FnMut(usize, Key)) {
        let last = self.slots.len() - 1;
        let slots = &self.slots[..=last];
        for index in 0..BLOCK {
            block.homes[index] = home(block.key(index), slots.len());
        }
        // With nothing else in this loop, many cache misses overlap.
        for index in 0..BLOCK {
            block.slots[index] = slots[block.homes[index] as usize & last];
        }
        let mut is_away = [false; BLOCK];
        for (index, is_away) in is_away.iter_mut().enumerate() {
            let (number, is_found) = compare(block.slots[index], block.key(index));
            (block.numbers[index], *is_away) = (number, !is_found);
        }
        for (first, is_away) in (0..count).step_by(64).zip(is_away.as_chunks::<64>().0) {
            let mut marks = bits(is_away) & u64::MAX >> (first + 64).saturating_sub(count);
            while marks != 0 {
                let index = (first + marks.trailing_zeros() as usize) % BLOCK;
                let key = block.key(index);
                match compare(slots[place(slots, key, block.homes[index])], key) {
                    (number, true) => block.numbers[index] = number,
                    _ => unknown(index, key),
                }
                marks &= marks - 1;
            }
        }
    }

    /// Gives a number to each key that has none, and calls `found` with the index that each came with and its number.
    pub(crate) fn enter(&mut self, indexed: &[(usize, Key)], mut found: impl FnMut(usize, u32)) {
        for block in indexed.chunks(BLOCK) {
            if (self.keys.len() + block.len()) * SLOTS_PER_KEY > self.slots.len() {
                self.grow(self.keys.len() + indexed.len());
            }
            let slots = &mut self.slots[..];
            block.iter().for_each(|&(_, key)| prefetch(slots, home(key, slots.len()) as usize));
            for &(index, key) in block {
                let slot = place(slots, key, home(key, slots.len()));
                if slots[slot] == NO_KEY {
                    slots[slot] = numbered(key, self.keys.len());
                    self.keys.push(key);
                }
                found(index, compare(slots[slot], key).0);
            }
        }
    }

    #[cold]
    fn grow(&mut self, room: usize) {
        self.slots = vec![NO_KEY; (room * SLOTS_PER_KEY).next_power_of_two()];
        for (number, &key) in self.keys.iter().enumerate() {
            let slot = place(&self.slots, key, home(key, self.slots.len()));
            self.slots[slot] = numbered(key, number);
        }
    }
}

#[inline(always)]
fn bits(flags: &[bool; 64]) -> u64 {
    let byte = |flags: &[bool; 8]| u64::from_le_bytes(flags.map(u8::from)).wrapping_mul(0x0102_0408_1020_4080) >> 56;
    flags.as_chunks().0.iter().rfold(0, |bits, flags| bits << 8 | byte(flags))
}

/// The slot that holds a key, or else the one that it would take.
#[inline(always)]
fn place(slots: &[Key], key: Key, home: u32) -> usize {
    let mut slot = home as usize;
    while !compare(slots[slot], key).1 && slots[slot][3] != NO_KEY[3] {
        slot = (slot + 1) & (slots.len() - 1);
    }
    slot
}

#[inline(always)]
fn home([state, action, next, flags]: Key, slot_count: usize) -> u32 {
    let mix = |hash: u32, field: u32| ((hash ^ hash >> 15) ^ field).wrapping_mul(0x9E37_79B1);
    [state, action ^ flags << 28, next, 0].into_iter().fold(0, mix) >> (u32::BITS - slot_count.trailing_zeros())
}

#[inline(always)]
fn numbered([state, action, next, flags]: Key, number: usize) -> Key {
    [state, action, next, flags | (number as u32) << NUMBER_SHIFT]
}

/// The number in a slot, and whether it is that of `key`.
#[inline(always)]
fn compare(slot: Key, key: Key) -> (u32, bool) {
    let difference = (slot[0] ^ key[0]) | (slot[1] ^ key[1]) | (slot[2] ^ key[2]) | (slot[3] ^ key[3]) & KEY_FLAGS;
    (slot[3] >> NUMBER_SHIFT, difference == 0)
}
