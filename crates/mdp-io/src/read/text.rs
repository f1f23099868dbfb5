//! Cuts a stream of text into chunks of whole rows.

use std::io::Read;

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::{
    chunk::{Chunk, check_unicode},
    header::Header,
    split::{Dialect, PADDING, Split},
};
use crate::{Compression, IoError, Place, Role, limits};

/// A chunk and what is parsed from it stay in the second-level cache.
const CHUNK_BYTES: usize = 1 << 18;

pub(super) struct TextSource {
    pub(super) header: Header,
    /// Read in advance, for the preview.
    pub(super) first_chunk: Option<Chunk>,
    stream: Stream,
    next_line: u64,
}

struct Stream {
    bytes: Box<dyn Read + Send>,
    /// What has been read and not yet handed out.
    pending: Vec<u8>,
    is_spent: bool,
}

impl Stream {
    fn read_more(&mut self) -> Result<(), IoError> {
        let mut filled = self.pending.len();
        // Doubling keeps the search for the end of a long row linear.
        let wanted = filled + CHUNK_BYTES.max(filled / 2);
        self.pending.reserve_exact(wanted + PADDING + 1 - filled);
        self.pending.resize(wanted, 0);
        while filled < wanted && !self.is_spent {
            match self.bytes.read(&mut self.pending[filled..]) {
                Ok(count) => (filled, self.is_spent) = (filled + count, count == 0),
                Err(error) if error.kind() == std::io::ErrorKind::Interrupted => {}
                Err(error) if error.raw_os_error().is_some() => return Err(error.into()),
                Err(error) => {
                    return Err(IoError::content(format!(
                        "it cannot be unpacked ({error}); is it whole, and packed as its extension says?"
                    )));
                }
            }
        }
        self.pending.truncate(filled);
        Ok(())
    }

    fn padded(&self, newline: u8) -> Vec<u8> {
        [&self.pending[..], &[newline][..usize::from(self.is_spent)], &[0; PADDING]].concat()
    }

    /// The length of the whole rows that are pending.
    fn whole_length(&self, dialect: Dialect) -> usize {
        let end = memchr::memrchr(dialect.newline, &self.pending).map_or(0, |last| last + 1);
        // Inside a quoted field, the last quote either opened it or is the second of a pair.
        let may_be_inside = memchr::memrchr(b'"', &self.pending[..end]).is_some_and(|last| {
            last == 0 || [b'"', b' ', dialect.separator, dialect.newline].contains(&self.pending[last - 1])
        });
        if may_be_inside { Split::new(&self.padded(dialect.newline), dialect).whole_length() } else { end }
    }

    fn check_row_length(&self, line: u64) -> Result<(), IoError> {
        if self.pending.len() <= limits::ROW_BYTES {
            return Ok(());
        }
        Err(IoError::limit("the length in bytes of this row (does a quote never close?)", limits::ROW_BYTES)
            .at(Place::Line(line)))
    }
}

impl TextSource {
    pub(super) fn open(
        bytes: Box<dyn Read + Send>,
        compression: Compression,
        given_columns: &[(Role, String)],
    ) -> Result<Self, IoError> {
        let bytes: Box<dyn Read + Send> = match compression {
            Compression::None => bytes,
            Compression::Gzip => Box::new(flate2::read::MultiGzDecoder::new(bytes)),
            Compression::Zstd => Box::new(zstd::Decoder::new(bytes)?),
        };
        let bytes = Box::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes));
        let mut stream = Stream { bytes, pending: Vec::new(), is_spent: false };
        stream.read_more()?;
        while !stream.is_spent && memchr::memchr2(b'\n', b'\r', &stream.pending).is_none() {
            stream.check_row_length(1)?;

            stream.read_more()?;
        }
        // Within a file whose lines end in carriage returns, quoted fields may still hold line feeds.
        let count = |byte| memchr::memchr_iter(byte, &stream.pending).count();
        let newline = if count(b'\r') > 2 * count(b'\n') { b'\r' } else { b'\n' };
        let top_end = memchr::memchr_iter(newline, &stream.pending).nth(2 * limits::TITLE_ROWS).map(|end| end + 1);
        let top =
            top_end.map_or_else(|| stream.padded(newline), |end| [&stream.pending[..end], &[0; PADDING]].concat());
        check_unicode(&top[..memchr::memrchr(newline, &top).unwrap_or(0)], newline, 1)?;
        let header = Header::find(&top, newline, given_columns)?;
        let next_line = 1 + memchr::memchr_iter(newline, &top[..header.end]).count() as u64;
        stream.pending.drain(..header.end.min(stream.pending.len()));
        let mut source = Self { header, first_chunk: None, stream, next_line };
        source.first_chunk = source.next_chunk()?;
        Ok(source)
    }

    pub(super) fn next_chunk(&mut self) -> Result<Option<Chunk>, IoError> {
        if self.first_chunk.is_some() {
            return Ok(self.first_chunk.take());
        }
        let (stream, dialect) = (&mut self.stream, self.header.dialect);
        let length = loop {
            stream.read_more()?;
            if stream.is_spent {
                if stream.pending.is_empty() {
                    return Ok(None);
                } else if stream.pending.last() != Some(&dialect.newline) {
                    stream.pending.push(dialect.newline);
                }
                break stream.pending.len();
            }
            match stream.whole_length(dialect) {
                0 => stream.check_row_length(self.next_line)?,
                length => break length,
            }
        };
        let rest = stream.pending.split_off(length);
        let mut padded = std::mem::replace(&mut stream.pending, rest);
        let (first_line, line_count) = (self.next_line, memchr::memchr_iter(dialect.newline, &padded).count());
        self.next_line += line_count as u64;
        padded.resize(length + PADDING, 0);
        Ok(Some(Chunk { padded, first_line, line_count }))
    }
}
