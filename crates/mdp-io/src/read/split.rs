//! Finds the fields and rows of CSV text, 64 bytes at a time.

use wide::u8x16;

/// Readable bytes that must follow a text, so that any field can be loaded a whole word at a time.
pub(super) const PADDING: usize = 64;

/// The bytes whose fields are gathered on the stack.
const STRETCH: usize = 1 << 10;

/// For each byte, the places of its set bits.
static SET_BITS: [[u32; 8]; 256] = {
    let (mut table, mut entry) = ([[0; 8]; 256], 0_usize);
    while entry < 256 * 8 {
        let (byte, bit) = (entry / 8, entry % 8);
        table[byte][(byte % (1 << bit)).count_ones() as usize] = bit as u32;
        entry += 1;
    }
    table
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Dialect {
    pub(super) separator: u8,
    /// A line feed, or a carriage return in a file that has none.
    pub(super) newline: u8,
}

#[derive(Debug)]
pub(super) struct Split<'a> {
    padded: &'a [u8],
    newline: u8,
    /// Where each field starts; the next entry, less one, is where it ends.
    pub(super) starts: Vec<u32>,
    /// Where a quote opens that does not close as a field's should.
    pub(super) unclosed: Option<usize>,
}

#[derive(Clone, Copy, PartialEq)]
enum Quote {
    Outside,
    Inside {
        opened: usize,
        spans_lines: bool,
    },
    /// The next byte is the second of a doubled quote.
    Doubled {
        opened: usize,
        spans_lines: bool,
    },
    /// It has swallowed rows, and met what can only be another field's opening quote.
    Runaway {
        opened: usize,
    },
}

#[inline(always)]
fn positions(block: &[u8; 64], byte: u8) -> u64 {
    let quarters = block.as_chunks::<16>().0.iter();
    quarters.rfold(0, |mask, &quarter| {
        mask << 16 | u64::from(u8x16::from_array(quarter).simd_eq(u8x16::splat(byte)).to_bitmask())
    })
}

impl<'a> Split<'a> {
    /// Splits `padded` up to its padding. A quote opens a field only at its start, after any spaces.
    pub(super) fn new(padded: &'a [u8], dialect: Dialect) -> Self {
        let length = padded.len() - PADDING;
        let (starts, quote) = mdp_core::cpu::vectorized(
            #[inline(always)]
            || {
                let (mut starts, mut quote, mut field_start) = (Vec::with_capacity(length / 2), Quote::Outside, 0);
                let (blocks, mut found) = (&padded.as_chunks::<64>().0[..length.div_ceil(64)], [0; STRETCH + 8]);
                starts.push(0);
                for (first, blocks) in (0..).step_by(STRETCH).zip(blocks.chunks(STRETCH / 64)) {
                    let mut count = 0;
                    for (index, block) in blocks.iter().enumerate() {
                        let offset = first + 64 * index;
                        let mut ends = positions(block, dialect.newline) | positions(block, dialect.separator);
                        let quotes = positions(block, b'"');
                        if quotes != 0 || quote != Quote::Outside {
                            ends = unquoted_ends(padded, dialect, (offset, field_start), ends, quotes, &mut quote);
                        }
                        field_start = ends.checked_ilog2().map_or(field_start, |last| offset + last as usize + 1);
                        // Writing eight at a time, wanted or not, spares the branch that each one would mispredict.
                        for (eighth, bits) in ends.to_le_bytes().into_iter().enumerate() {
                            let starts = SET_BITS[usize::from(bits)].map(|bit| bit + (offset + 8 * eighth + 1) as u32);
                            found[count % STRETCH..][..8].copy_from_slice(&starts);
                            count += bits.count_ones() as usize;
                        }
                    }
                    starts.extend_from_slice(&found[..count]);
                }
                (starts, quote)
            },
        );
        let unclosed = match quote {
            Quote::Outside => None,
            Quote::Inside { opened, .. } | Quote::Doubled { opened, .. } | Quote::Runaway { opened } => Some(opened),
        };
        Self { padded, newline: dialect.newline, starts, unclosed }
    }

    /// Whether a field that starts here follows the end of a row.
    #[inline(always)]
    pub(super) fn follows_row(&self, start: u32) -> bool {
        self.padded.get((start as usize).wrapping_sub(1)) == Some(&self.newline)
    }

    /// The bytes up to the end of the last whole row.
    pub(super) fn whole_length(&self) -> usize {
        self.starts.iter().rfind(|&&start| self.follows_row(start)).map_or(0, |&start| start as usize)
    }

    /// Each row, as the positions of its fields in `starts`.
    pub(super) fn rows(&self) -> impl Iterator<Item = std::ops::Range<usize>> {
        let ends = (1..self.starts.len()).filter(|&field| self.follows_row(self.starts[field]));
        ends.scan(0, |first, end| Some(std::mem::replace(first, end)..end))
    }

    pub(super) fn field(&self, field: usize) -> &'a [u8] {
        &self.padded[self.starts[field] as usize..self.starts[field + 1] as usize - 1]
    }
}

/// Walks a block that has quotes, and returns those of `ends` that lie outside them.
#[inline(always)]
fn unquoted_ends(
    text: &[u8],
    dialect: Dialect,
    (offset, mut field_start): (usize, usize),
    ends: u64,
    quotes: u64,
    quote: &mut Quote,
) -> u64 {
    let (mut events, mut unquoted) = (ends | quotes, 0);
    while events != 0 {
        let bit = events.isolate_lowest_one();
        let at = offset + events.trailing_zeros() as usize;
        events ^= bit;
        match (*quote, quotes & bit != 0) {
            (Quote::Outside, false) => (unquoted, field_start) = (unquoted | bit, at + 1),
            (Quote::Outside, true) if text[field_start..at].iter().rev().all(|&byte| byte == b' ') => {
                *quote = Quote::Inside { opened: at, spans_lines: false };
            }
            (Quote::Outside, true) | (Quote::Runaway { .. }, _) => {}
            (Quote::Inside { opened, spans_lines }, false) => {
                *quote = Quote::Inside { opened, spans_lines: spans_lines || text[at] == dialect.newline };
            }
            (Quote::Inside { opened, spans_lines }, true) => match text[at + 1] {
                b'"' => *quote = Quote::Doubled { opened, spans_lines },
                next if spans_lines && next != dialect.separator && !next.is_ascii_whitespace() => {
                    *quote = Quote::Runaway { opened }
                }
                _ => *quote = Quote::Outside,
            },
            (Quote::Doubled { opened, spans_lines }, _) => *quote = Quote::Inside { opened, spans_lines },
        }
    }
    unquoted
}

/// A field without the spaces and quotes around it. `scratch` holds it if doubled quotes had to be undone.
#[inline]
pub(super) fn unquote<'a>(field: &'a [u8], scratch: &'a mut Vec<u8>) -> &'a [u8] {
    match field.trim_ascii() {
        [b'"', inner @ .., b'"'] if !inner.contains(&b'"') => inner,
        [b'"', inner @ .., b'"'] => {
            scratch.clear();
            let mut bytes = inner.iter().peekable();
            while let Some(&byte) = bytes.next() {
                scratch.push(byte);
                bytes.next_if(|&&next| byte == b'"' && next == b'"');
            }
            scratch
        }
        plain => plain,
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn every_byte_may_end_a_field() {
        let text = [&[b','; 3 * STRETCH][..], b"\n", &[0; PADDING]].concat();
        let split = Split::new(&text, Dialect { separator: b',', newline: b'\n' });
        assert!(split.starts.into_iter().eq(0..3 * STRETCH as u32 + 2));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn reads_what_the_csv_crate_writes(rows in prop::collection::vec(prop::collection::vec("([a,\"][a,\"\n ]{0,70}[a,\"])?", 3), 0..9)) {
            let mut writer = csv::Writer::from_writer(Vec::new());
            rows.iter().for_each(|row| writer.write_record(row).unwrap());
            let mut text = writer.into_inner().unwrap();
            text.resize(text.len() + PADDING, 0);
            let split = Split::new(&text, Dialect { separator: b',', newline: b'\n' });
            let field = |field| String::from_utf8(unquote(split.field(field), &mut Vec::new()).to_vec()).unwrap();
            prop_assert_eq!(split.rows().map(|row| row.map(field).collect::<Vec<_>>()).collect::<Vec<_>>(), rows);
            prop_assert_eq!(split.unclosed, None);
        }
    }
}
