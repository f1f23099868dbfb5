//! Cuts a chunk of text into rows of cells.

use super::{
    batch::Lines,
    cells::TextCells,
    header::Header,
    split::{PADDING, Split, unquote},
};
use crate::{IoError, Place};

/// Whole rows, followed by padding.
pub(super) struct Chunk {
    pub(super) padded: Vec<u8>,
    pub(super) first_line: u64,
    pub(super) line_count: usize,
}

pub(super) fn check_unicode(text: &[u8], newline: u8, first_line: u64) -> Result<(), IoError> {
    let invalid = if text.is_ascii() { None } else { std::str::from_utf8(text).err().map(|error| error.valid_up_to()) };
    let Some(offset) = invalid.or_else(|| memchr::memchr(0, text)) else { return Ok(()) };
    let message = "this is not Unicode text; save it as \"CSV UTF-8\" (a packed or binary file needs its extension: .gz, .zst, .parquet or .npz)";
    Err(IoError::content(message)
        .at(Place::Line(first_line + memchr::memchr_iter(newline, &text[..offset]).count() as u64)))
}

impl Chunk {
    /// The cells, without empty rows and repeats of the header.
    pub(super) fn split(&self, header: &Header) -> Result<TextCells<'_>, IoError> {
        let (padded, width) = (&self.padded[..], header.width);
        check_unicode(&padded[..padded.len() - PADDING], header.dialect.newline, self.first_line)?;
        let split = Split::new(padded, header.dialect);
        if let Some(opened) = split.unclosed {
            let message = "a quote opens here and never closes; double a quote that is part of the text";
            return Err(IoError::content(message).at(self.place(header, opened)));
        }
        let consecutive = Lines::Consecutive(Place::Line(self.first_line));
        let returning = memchr::memchr(b'\r', padded).map(|_| width - 1);
        if self.is_regular(header, &split) {
            let (starts, row_count) = (split.starts, self.line_count);
            return Ok(TextCells { padded, starts, stride: width, row_count, returning, lines: consecutive });
        }
        let starts = self.kept_starts(header, &split)?;
        let (stride, row_count) = (width + 1, starts.len() / (width + 1));
        let lines = if row_count == self.line_count {
            consecutive
        } else {
            let mut reached = (0, self.first_line);
            let line_of = |&start: &u32| {
                let passed = memchr::memchr_iter(header.dialect.newline, &padded[reached.0..start as usize]).count();
                reached = (start as usize, reached.1 + passed as u64);
                reached.1
            };
            Lines::Listed(starts.iter().step_by(stride).map(line_of).collect())
        };
        Ok(TextCells { padded, starts, stride, row_count, returning, lines })
    }

    fn place(&self, header: &Header, offset: usize) -> Place {
        Place::Line(
            self.first_line + memchr::memchr_iter(header.dialect.newline, &self.padded[..offset]).count() as u64,
        )
    }

    /// Whether each line is a row as wide as the header, and plainly data.
    fn is_regular(&self, header: &Header, split: &Split) -> bool {
        let (starts, width, is_data) = (&split.starts[..], header.width, self.plainly_data(header));
        starts.len() == self.line_count * width + 1
            && (0..self.line_count)
                .all(|row| is_data(starts[row * width]) & split.follows_row(starts[(row + 1) * width]))
    }

    /// Tells from the first bytes of most rows that they are neither empty nor the header.
    fn plainly_data(&self, header: &Header) -> impl Fn(u32) -> bool {
        let head = header.line.trim_ascii_end().iter().take(8);
        let (word, mask) = head.rfold((0, 0), |(word, mask), &byte| (word << 8 | u64::from(byte), mask << 8 | 0xFF));
        let is_text: [bool; 256] = std::array::from_fn(|byte| (byte as u8).is_ascii_alphanumeric());
        move |start| {
            let own: [u8; 8] = self.padded[start as usize..start as usize + 8].try_into().expect("there are eight");
            is_text[usize::from(own[usize::from(own[0] == b'"')])] & (u64::from_le_bytes(own) & mask != word)
        }
    }

    /// For each row of data, the starts of the header's fields and of the one after them.
    fn kept_starts(&self, header: &Header, split: &Split) -> Result<Vec<u32>, IoError> {
        let is_empty = |field| String::from_utf8_lossy(unquote(split.field(field), &mut Vec::new())).trim().is_empty();
        let (header_line, width, is_data) = (header.line.trim_ascii_end(), header.width, self.plainly_data(header));
        let mut starts = Vec::with_capacity(split.starts.len() + self.line_count);
        for row in split.rows() {
            let (start, end) = (split.starts[row.start] as usize, split.starts[row.end] as usize);
            if !is_data(start as u32) {
                let line = &self.padded[start..end];
                let is_header =
                    line.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(line).trim_ascii_end() == header_line;
                let has_text = line.iter().any(u8::is_ascii_alphanumeric);
                // Writers quote the empty cell of a one-column table, to tell it from a blank line.
                let is_empty_cell = width == 1 && line.trim_ascii() == b"\"\"";
                if (is_header && header.is_distinctive) || (!has_text && !is_empty_cell && row.clone().all(is_empty)) {
                    continue;
                }
            }
            let found = row.len();
            if found != width && (found < width || !row.clone().skip(header.names.len()).all(is_empty)) {
                let cause =
                    if found < width { "is the file cut short?" } else { "quote a field that holds the separator" };
                let message = format!("this row has {found} fields where the header has {width}; {cause}");
                return Err(IoError::content(message).at(self.place(header, start)));
            }
            starts.extend_from_slice(&split.starts[row.start..=row.start + width]);
        }
        Ok(starts)
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use crate::{Dataset, Input, IoError, ReadOptions, load};

    /// Reads `odd` among a thousand plain rows whose labels begin as the header does.
    fn read_among_others(odd: &str) -> Result<Dataset, IoError> {
        let rows = "state1,go,state2,1\nstate2,go,state1,3\n".repeat(250);
        let text = format!("state,action,next_state,reward\n{rows}{odd}{rows}");
        load(&[Input::Text("log".to_owned(), text.into_bytes().into())], &ReadOptions::default())
    }

    #[rstest]
    fn a_line_as_wide_as_the_header_need_not_be_data(
        #[values(",,,\n", "\"\",,,\n", " , , ,\r\n", "state,action,next_state,reward\r\n")] odd: &str,
    ) {
        assert_eq!(read_among_others(odd).unwrap(), read_among_others("").unwrap());
    }

    #[test]
    fn a_long_row_does_not_make_up_for_a_short_one() {
        let error = read_among_others("1,1,1\n1,1,1,1,1\n").unwrap_err().to_string();
        assert!(error.contains("line 502") && error.contains("3 fields"), "{error}");
    }
}
