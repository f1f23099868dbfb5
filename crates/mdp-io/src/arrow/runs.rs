//! Parquet's hybrid encoding of small whole numbers: runs of one number, and runs of numbers packed in groups of eight.

use bytes::{Buf, Bytes};
use mdp_core::cpu::vectorized;
use parquet::errors::{ParquetError, Result};

const MOST_BITS: usize = 32;
/// The bytes that unpacking a group may load.
const WINDOW: usize = MOST_BITS + 8;

pub(super) struct Runs {
    /// From the start of the current group, or else of the next run.
    bytes: Bytes,
    /// The bits of each number.
    width: usize,
    /// `None` in a packed run.
    repeated: Option<u32>,
    /// The numbers of the current run that have not been read.
    left: usize,
}

pub(super) fn damaged() -> ParquetError {
    ParquetError::General("a page does not hold what the file says of it".to_owned())
}

/// Takes `length` bytes from the front.
pub(super) fn take(bytes: &mut Bytes, length: usize) -> Result<Bytes> {
    if length <= bytes.len() { Ok(bytes.split_to(length)) } else { Err(damaged()) }
}

impl Runs {
    pub(super) fn new(bytes: Bytes, width: usize) -> Result<Self> {
        if width <= MOST_BITS { Ok(Self { bytes, width, repeated: None, left: 0 }) } else { Err(damaged()) }
    }

    pub(super) fn read(&mut self, mut numbers: &mut [u32]) -> Result<()> {
        while !numbers.is_empty() {
            let mut length = self.run_length()?.min(numbers.len());
            match self.repeated {
                Some(number) => numbers[..length].fill(number),
                None => length = self.unpack(&mut numbers[..length])?,
            }
            (self.left, numbers) = (self.left - length, &mut numbers[length..]);
        }
        Ok(())
    }

    /// Whether the first `count` numbers are all 1.
    pub(super) fn are_ones(mut self, mut count: usize) -> Result<bool> {
        while count > 0 {
            let mut numbers = [1; 256];
            let mut length = self.run_length()?.min(count);
            if self.repeated == Some(1) {
                self.left -= length;
            } else {
                length = length.min(numbers.len());
                self.read(&mut numbers[..length])?;
            }
            if numbers != [1; 256] {
                return Ok(false);
            }
            count -= length;
        }
        Ok(true)
    }

    /// What is left of the current run, after starting another if need be.
    #[inline]
    fn run_length(&mut self) -> Result<usize> {
        if self.left == 0 {
            let length = self.bytes.iter().take(5).position(|byte| byte & 0x80 == 0).ok_or_else(damaged)? + 1;
            let header = self.bytes[..length].iter().rfold(0, |header, byte| header << 7 | u64::from(byte & 0x7F));
            self.bytes.advance(length);
            (self.repeated, self.left) = if header & 1 == 1 {
                (None, (header / 2 * 8) as usize)
            } else {
                let number = self.bytes.get(..self.width.div_ceil(8)).ok_or_else(damaged)?;
                let number = number.iter().rfold(0, |number, &byte| number << 8 | u32::from(byte));
                self.bytes.advance(self.width.div_ceil(8));
                (Some(number), (header / 2) as usize)
            };
        }
        if self.left > 0 { Ok(self.left) } else { Err(damaged()) }
    }

    /// Reads whole groups, or else from one, and tells how many numbers that was.
    fn unpack(&mut self, numbers: &mut [u32]) -> Result<usize> {
        let (bytes, width, first) = (&self.bytes[..], self.width, self.left.wrapping_neg() % 8);
        let groups = (numbers.len() / 8).min(bytes.len().saturating_sub(WINDOW) / width.max(1));
        let end = if first == 0 && groups > 0 {
            unpack_groups(bytes, width, &mut numbers.as_chunks_mut().0[..groups]);
            8 * groups
        } else {
            // Some writers cut the last group short.
            let (end, mut window, mut group) = (8.min(first + numbers.len()), [0; WINDOW], [[0; 8]]);
            let length = (end * width).div_ceil(8);
            window[..length].copy_from_slice(bytes.get(..length).ok_or_else(damaged)?);
            unpack_groups(&window, width, &mut group);
            numbers[..end - first].copy_from_slice(&group[0][first..end]);
            end
        };
        self.bytes.advance(end / 8 * width);
        Ok(end - first)
    }
}

fn unpack_groups(bytes: &[u8], width: usize, groups: &mut [[u32; 8]]) {
    vectorized(
        #[inline(always)]
        || match width {
            ..=8 => unpack_by_words::<8>(bytes, width, groups),
            9..=16 => unpack_by_words::<4>(bytes, width, groups),
            _ => unpack_by_words::<1>(bytes, width.min(MOST_BITS), groups),
        },
    );
}

/// Each word that is loaded must hold `PER_WORD` whole numbers.
#[inline(always)]
fn unpack_by_words<const PER_WORD: usize>(bytes: &[u8], width: usize, groups: &mut [[u32; 8]]) {
    let start = |place: usize| place / PER_WORD * PER_WORD * width / 8;
    let (shifts, mask): ([u64; 8], u64) =
        (std::array::from_fn(|place| (place * width - 8 * start(place)) as u64), (1 << width) - 1);
    let shifts = std::hint::black_box(shifts);
    for (index, group) in groups.iter_mut().enumerate() {
        let window: &[u8; WINDOW] = bytes[index * width..].first_chunk().expect("the caller left room");
        let mut numbers = [0; 8];
        for place in 0..8 {
            let word = u64::from_le_bytes(*window[start(place)..].first_chunk().expect("the window is wide enough"));
            numbers[place] = (word >> (shifts[place] % 64) & mask) as u32;
        }
        *group = numbers;
    }
}
