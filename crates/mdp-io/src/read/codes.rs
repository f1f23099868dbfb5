//! From labels to numbers, in two steps. While files are read, a small whole number is its own *code* and any other
//! label gets one from a dictionary. Afterwards the codes in use are numbered in the order of their labels.

use std::sync::{Arc, Mutex, MutexGuard};

use foldhash::{HashMap, fast::RandomState};
use indexmap::IndexSet;
use mdp_core::{Labels, cpu::vectorized};
use rayon::prelude::*;

use super::{
    cell::Cell,
    cells::{Converter, Field},
    pipeline::lock,
    words,
};
use crate::{IoError, MISSING, label, limits};

const FIRST_TEXT: u32 = 1 << 31;

pub(crate) struct Dictionary {
    texts: Mutex<IndexSet<Box<str>, RandomState>>,
    /// Each thread remembers the spellings that it has met, so the lock above is rarely taken.
    caches: Vec<Mutex<Cache>>,
}

#[derive(Default)]
struct Cache {
    /// Fields of under 16 bytes as they stand in a text file, with their length in the last byte; other such
    /// texts, with 16 more there; and numbers.
    short: HashMap<(u64, u64), u32>,
    /// The text of any other cell.
    long: HashMap<Box<[u8]>, u32>,
    /// The last few lists of labels that typed columns had, and the codes found for them.
    lists: Vec<(Arc<Labels>, Vec<Option<u32>>)>,
}

pub(super) struct Coder<'a> {
    dictionary: &'a Dictionary,
    cache: MutexGuard<'a, Cache>,
}

impl Default for Dictionary {
    fn default() -> Self {
        Self { texts: Mutex::default(), caches: (0..rayon::current_num_threads()).map(|_| Mutex::default()).collect() }
    }
}

impl Dictionary {
    pub(super) fn coder(&self) -> Coder<'_> {
        let thread = rayon::current_thread_index().unwrap_or(0);
        Coder { dictionary: self, cache: lock(&self.caches[thread % self.caches.len()]) }
    }

    /// The code of a label in normal form. `None` past a limit.
    fn code(&self, label: &str) -> Option<u32> {
        if label.is_empty() {
            return Some(MISSING);
        } else if let Some(whole) = label.parse().ok().filter(|&whole| whole < FIRST_TEXT && label::is_whole(label)) {
            return Some(whole);
        } else if label.len() > limits::LABEL_BYTES || label.contains('\0') {
            return None;
        }
        let mut texts = lock(&self.texts);
        let index = texts.get_index_of(label).unwrap_or_else(|| texts.insert_full(label.into()).0);
        (index < limits::LABELS).then(|| FIRST_TEXT + index as u32)
    }

    pub(crate) fn codes(&self, labels: &Labels) -> Result<Vec<u32>, IoError> {
        let code = |label| self.code(label).filter(|&code| code != MISSING);
        labels.iter().map(|label| code(label).ok_or_else(|| IoError::content("a label is empty or too long"))).collect()
    }

    pub(crate) fn label(&self, code: u32) -> String {
        code.checked_sub(FIRST_TEXT)
            .map_or_else(|| code.to_string(), |index| lock(&self.texts)[index as usize].to_string())
    }
}

impl Converter for Coder<'_> {
    type Value = u32;

    #[inline(always)]
    fn convert(&mut self, cell: Cell, _: usize) -> Option<u32> {
        match cell {
            Cell::Integer(integer) if self.glance_integer(integer).1 => Some(integer as u32),
            Cell::Number(number) if number < f64::from(FIRST_TEXT) && f64::from(number as u32) == number => {
                Some(number as u32)
            }
            Cell::Integer(integer) => self.look_up((integer as u64, u64::MAX), || cell.label()),
            Cell::Number(number) => self.look_up((number.to_bits(), u64::MAX - 1), || cell.label()),
            Cell::Flag(_) => self.recall_text(cell.text().as_bytes()),
            Cell::Text(text) => self.recall_text(text),
        }
    }

    #[inline(always)]
    fn glance(&self, word: u64, length: u64) -> (u32, bool) {
        let (whole, is_whole) = words::whole(word, length);
        (whole as u32, is_whole)
    }

    #[inline(always)]
    fn glance_integer(&self, integer: i64) -> (u32, bool) {
        (integer as u32, (0..i64::from(FIRST_TEXT)).contains(&integer))
    }

    fn take_known(&mut self, labels: &Arc<Labels>) -> Vec<Option<u32>> {
        let position = self.cache.lists.iter().position(|list| Arc::ptr_eq(&list.0, labels));
        position.map_or_else(Vec::new, |position| self.cache.lists.remove(position).1)
    }

    fn keep_known(&mut self, labels: &Arc<Labels>, known: Vec<Option<u32>>) {
        self.cache.lists.truncate(1);
        self.cache.lists.insert(0, (labels.clone(), known));
    }

    #[inline(always)]
    fn convert_field(&mut self, field: Field, row: usize) -> Option<u32> {
        let length = field.bytes.len();
        if length >= 16 {
            return field.with_cell(|cell| self.convert(cell, row));
        }
        self.look_up(field_key(field.head, length), || field.with_cell(|cell| cell.label()))
    }

    #[inline(always)]
    fn recall(&self, head: &[u8; 16], length: usize) -> Option<u32> {
        if length < 16 { self.cache.short.get(&field_key(head, length)).copied() } else { None }
    }
}

/// 0 if there are none.
pub(crate) fn highest(codes: &[u32]) -> u32 {
    vectorized(
        #[inline(always)]
        || codes.iter().fold(0, |highest, &code| code.max(highest)),
    )
}

/// Faster than `contains`.
pub(crate) fn holds_missing(codes: &[u32]) -> bool {
    highest(codes) == MISSING
}

/// For a field of under 16 bytes.
#[inline(always)]
fn field_key(head: &[u8; 16], length: usize) -> (u64, u64) {
    // Loading a mask is faster than shifting 128 bits.
    const MASKS: [[u8; 16]; 2] = [[u8::MAX; 16], [0; 16]];
    let mask = MASKS.as_flattened()[16 - length % 16..].first_chunk().expect("it is twice as long");
    let key = u128::from_le_bytes(*head) & u128::from_le_bytes(*mask);
    (key as u64, (key >> 64) as u64 | (length as u64) << 56)
}

/// For any other text of under 16 bytes. Overlapping loads are far faster than a copy that is read back at once.
#[inline(always)]
fn text_key(text: &[u8]) -> (u64, u64) {
    let tag = (16 + text.len() as u64) << 56;
    if let Some((&first, &last)) = text.first_chunk().zip(text.last_chunk()) {
        (u64::from_le_bytes(first), u64::from_le_bytes(last) >> 8 | tag)
    } else if let Some((&first, &last)) = text.first_chunk().zip(text.last_chunk()) {
        (u64::from(u32::from_le_bytes(first)), u64::from(u32::from_le_bytes(last)) | tag)
    } else {
        (text.iter().fold(0, |key, &byte| key << 8 | u64::from(byte)), tag)
    }
}

impl Coder<'_> {
    #[inline(always)]
    fn look_up(&mut self, key: (u64, u64), label: impl FnOnce() -> String) -> Option<u32> {
        match self.cache.short.get(&key) {
            Some(&code) => Some(code),
            None => self.learn(key, label),
        }
    }

    #[cold]
    fn learn(&mut self, key: (u64, u64), label: impl FnOnce() -> String) -> Option<u32> {
        self.dictionary.code(&label()).inspect(|&code| _ = self.cache.short.insert(key, code))
    }

    fn recall_text(&mut self, text: &[u8]) -> Option<u32> {
        if text.len() < 16 {
            return self.look_up(text_key(text), || Cell::Text(text).label());
        }
        let known = self.cache.long.get(text).copied();
        known.or_else(|| {
            self.dictionary
                .code(&Cell::Text(text).label())
                .inspect(|&code| _ = self.cache.long.insert(text.into(), code))
        })
    }
}

/// A table from codes to numbers.
#[derive(Default)]
pub(crate) struct Numbering {
    /// By code, for whole numbers that are small enough to index by.
    small: Vec<u32>,
    large: HashMap<u32, u32>,
    texts: Vec<u32>,
}

impl Numbering {
    const SMALL: u32 = 1 << 24;

    /// Notes that a code is in use.
    #[inline]
    pub(crate) fn mark(&mut self, code: u32) {
        *self.slot(code) = 0;
    }

    /// Adds another's marks.
    pub(crate) fn with(mut self, other: &Self) -> Self {
        for (own, other) in [(&mut self.small, &other.small), (&mut self.texts, &other.texts)] {
            own.resize(own.len().max(other.len()), MISSING);
            own.iter_mut().zip(other).for_each(|(own, &other)| *own = other.min(*own));
        }
        self.large.extend(&other.large);
        self
    }

    #[inline]
    fn slot(&mut self, code: u32) -> &mut u32 {
        let (table, index) = match code {
            ..Self::SMALL => (&mut self.small, code as usize),
            FIRST_TEXT.. => (&mut self.texts, (code - FIRST_TEXT) as usize),
            _ => return self.large.entry(code).or_default(),
        };
        if index >= table.len() {
            table.resize(index + 1, MISSING);
        }
        &mut table[index]
    }

    /// The number of a code that was marked.
    #[inline(always)]
    pub(crate) fn number(&self, code: u32) -> u32 {
        match code {
            ..Self::SMALL => self.small[code as usize],
            FIRST_TEXT.. => self.texts[(code - FIRST_TEXT) as usize],
            _ => self.large_number(code),
        }
    }

    #[inline(never)]
    fn large_number(&self, code: u32) -> u32 {
        self.large[&code]
    }

    /// Numbers the marked codes in the order of their labels, and returns the labels.
    pub(crate) fn finish(&mut self, dictionary: &Dictionary) -> Result<Labels, IoError> {
        let marked = |table: &[u32]| {
            (0..).zip(table).filter(|entry| *entry.1 != MISSING).map(|entry| entry.0).collect::<Vec<u32>>()
        };
        let texts = lock(&dictionary.texts);
        let mut wholes = marked(&self.small);
        wholes.extend(self.large.keys());
        wholes.sort_unstable();
        let mut others: Vec<(&str, u32)> =
            marked(&self.texts).into_iter().map(|index| (&*texts[index as usize], FIRST_TEXT + index)).collect();
        if wholes.len() + others.len() > limits::LABELS {
            return Err(IoError::limit("the number of labels", limits::LABELS));
        }
        others.par_sort_unstable_by(|left, right| label::compare(left.0, right.0));
        let (negative, later) = others.split_at(others.partition_point(|other| label::compare(other.0, "0").is_lt()));
        let mut labels = Labels::default();
        let mut add = |label: &str, code| {
            *self.slot(code) = labels.len() as u32;
            labels.push(label);
        };
        negative.iter().for_each(|&(label, code)| add(label, code));
        wholes.iter().for_each(|&code| add(itoa::Buffer::new().format(code), code));
        later.iter().for_each(|&(label, code)| add(label, code));
        Ok(labels)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_short_text_has_a_key_of_its_own() {
        let mut keys = std::collections::HashSet::new();
        for (length, bits) in (0..16).flat_map(|length| (0..1 << length).map(move |bits| (length, bits))) {
            let text: Vec<u8> = (0..length).map(|place| (bits >> place & 1) as u8 * b'a').collect();
            let head = std::array::from_fn(|place| text.get(place).copied().unwrap_or(b','));
            assert!(keys.insert(text_key(&text)) && keys.insert(field_key(&head, length)), "{text:?}");
        }
    }
}
