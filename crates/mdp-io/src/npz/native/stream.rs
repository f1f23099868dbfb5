//! An array that is read a few entries at a time.

use super::read::inconsistent;
use crate::IoError;
use crate::npz::array::Array;

pub(super) trait Entry: Copy {
    fn of(number: f64) -> Self;
}

impl Entry for f64 {
    #[inline(always)]
    fn of(number: f64) -> Self {
        number
    }
}

impl Entry for i64 {
    #[inline(always)]
    fn of(number: f64) -> Self {
        whole(number)
    }
}

/// The number as an integer; `i64::MAX`, which no index is, unless it is whole and small.
#[inline(always)]
pub(super) fn whole(number: f64) -> i64 {
    // Adding this leaves the integer in the low bits, which is vectorised where a cast is not.
    const SHIFT: f64 = (3_u64 << 51) as f64;
    let shifted = number + SHIFT;
    let fits = (shifted - SHIFT == number) & (number.abs() < 1e15);
    if fits { (shifted.to_bits() as i64).wrapping_sub(SHIFT.to_bits() as i64) } else { i64::MAX }
}

pub(super) struct Stream<'a, T> {
    array: Array<'a>,
    block: Vec<f64>,
    buffer: Vec<T>,
    taken: usize,
}

impl<'a, T: Entry> Stream<'a, T> {
    pub(super) fn new(array: Array<'a>) -> Self {
        Self { array, block: Vec::new(), buffer: Vec::new(), taken: 0 }
    }

    /// The entries not yet taken.
    pub(super) fn left(&self) -> usize {
        self.array.left + self.buffer.len() - self.taken
    }

    #[inline(always)]
    pub(super) fn take(&mut self, count: usize) -> Result<&[T], IoError> {
        while self.buffer.len() - self.taken < count {
            self.refill()?;
        }
        self.taken += count;
        Ok(&self.buffer[self.taken - count..self.taken])
    }

    #[inline(never)]
    fn refill(&mut self) -> Result<(), IoError> {
        if self.array.left == 0 {
            return Err(inconsistent("an array is too short"));
        }
        self.buffer.drain(..std::mem::take(&mut self.taken));
        self.block.clear();
        self.array.append_numbers(&mut self.block)?;
        self.buffer.extend(self.block.iter().map(|&number| T::of(number)));
        Ok(())
    }
}
