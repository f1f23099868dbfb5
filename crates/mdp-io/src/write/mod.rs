//! Tables to files.

pub(crate) mod atomic;
pub(crate) mod json;
pub(crate) mod text;

use std::{
    fs::File,
    io::{self, Write},
    ops::Range,
    path::Path,
};

use rayon::prelude::*;

use crate::{Compression, Format, IoError, Table, npz};

/// Saves a table in the format that the extension names. In an `.npz`, each column is an array.
///
/// # Errors
/// If the extension is unknown or the file cannot be written; an earlier file is then left whole.
pub fn save_table(table: &Table, path: &Path) -> Result<(), IoError> {
    save_tables(path, true, |write| write(table))
}

/// Saves the tables that `produce` hands to its argument, one below another; an `.npz` takes only one.
///
/// `shares_labels` promises that they all have the same lists of labels, so that Parquet can type them by the first.
///
/// # Errors
/// As [`save_table`], and if `produce` fails.
pub fn save_tables<E: From<IoError>>(
    path: &Path,
    shares_labels: bool,
    produce: impl FnOnce(&mut (dyn FnMut(&Table) -> Result<(), IoError> + Send)) -> Result<(), E>,
) -> Result<(), E> {
    let (format, mut failure) = (format_for(path)?, None);
    let saved = atomic::write_atomically(path, |file| {
        let (mut file, mut writer) = (Some(file), None::<TableWriter>);
        let mut write = |table: &Table| match (file.take(), &mut writer) {
            (Some(file), _) if format == Format::Npz => npz::write_table(table, file),
            (Some(file), writer) => {
                TableWriter::new(file, format, table, shares_labels).map(|started| *writer = Some(started))
            }
            (None, Some(writer)) => writer.write(table),
            (None, None) => Err(IoError::content("an .npz holds one table")),
        };
        failure = produce(&mut |table| write(table).map_err(|error| error.in_file(&path.display().to_string()))).err();
        if failure.is_some() {
            Err(crate::Problem::Cancelled.into())
        } else {
            writer.map_or(Ok(()), TableWriter::finish)
        }
    });
    failure.map_or_else(|| Ok(saved?), Err)
}

/// A path with no extension, such as a device, gets CSV.
pub(crate) fn format_for(path: &Path) -> Result<Format, IoError> {
    let message = "the extension must be .csv, .tsv (either also with .gz or .zst), .parquet or .npz";
    let format = Format::of(path).or(path.extension().is_none().then_some(Format::CSV));
    format.ok_or_else(|| IoError::content(message).in_file(&path.display().to_string()))
}

#[cfg(not(feature = "parquet"))]
pub(crate) fn no_parquet() -> IoError {
    IoError::content("this build lacks Parquet; build with the feature `parquet`")
}

/// Writes tables with the same columns one below another, as text or Parquet.
pub(crate) enum TableWriter<'a> {
    Text(Packer<'a>, u8),
    #[cfg(feature = "parquet")]
    Parquet(Box<crate::arrow::parquet::ParquetWriter<&'a mut File>>),
}

pub(crate) enum Packer<'a> {
    Plain(&'a mut File),
    Gzip(Box<flate2::write::GzEncoder<&'a mut File>>),
    Zstd(zstd::Encoder<'static, &'a mut File>),
}

impl Packer<'_> {
    fn sink(&mut self) -> &mut (dyn Write + Send) {
        match self {
            Self::Plain(file) => file,
            Self::Gzip(encoder) => encoder,
            Self::Zstd(encoder) => encoder,
        }
    }
}

impl<'a> TableWriter<'a> {
    /// Starts a file with `first` in it.
    pub(crate) fn new(file: &'a mut File, format: Format, first: &Table, shares_labels: bool) -> Result<Self, IoError> {
        let Format::Text { separator, compression } = format else {
            #[cfg(feature = "parquet")]
            return Ok(Self::Parquet(Box::new(crate::arrow::parquet::ParquetWriter::new(file, first, shares_labels)?)));
            #[cfg(not(feature = "parquet"))]
            return Err((shares_labels, no_parquet()).1);
        };
        let mut packer = match compression {
            Compression::None => Packer::Plain(file),
            Compression::Gzip => {
                Packer::Gzip(Box::new(flate2::write::GzEncoder::new(file, flate2::Compression::new(3))))
            }
            Compression::Zstd => {
                let mut encoder = zstd::Encoder::new(file, 0)?;
                encoder.include_checksum(true)?;
                Packer::Zstd(encoder)
            }
        };
        text::write_text(first, separator, packer.sink())?;
        Ok(Self::Text(packer, separator))
    }

    pub(crate) fn write(&mut self, table: &Table) -> Result<(), IoError> {
        match self {
            Self::Text(packer, separator) => Ok(text::write_rows(table, *separator, packer.sink())?),
            #[cfg(feature = "parquet")]
            Self::Parquet(writer) => writer.write(table),
        }
    }

    pub(crate) fn finish(self) -> Result<(), IoError> {
        match self {
            Self::Text(Packer::Plain(_), _) => {}
            Self::Text(Packer::Gzip(encoder), _) => _ = encoder.finish()?,
            Self::Text(Packer::Zstd(encoder), _) => _ = encoder.finish()?,
            #[cfg(feature = "parquet")]
            Self::Parquet(writer) => writer.finish()?,
        }
        Ok(())
    }
}

/// Renders blocks of rows in parallel, and writes each round in order while the next is rendered.
fn write_blocks(
    rows: usize,
    sink: &mut (dyn Write + Send),
    render: impl Fn(Range<usize>, &mut Vec<u8>) + Sync,
) -> io::Result<()> {
    const BLOCK_ROWS: usize = 1 << 13;
    let render_block = |start: usize| {
        let block = start..rows.min(start + BLOCK_ROWS);
        let mut text = Vec::with_capacity(64 * block.len());
        render(block, &mut text);
        text
    };
    if rows <= BLOCK_ROWS {
        return sink.write_all(&render_block(0));
    }
    let round_rows = 8 * rayon::current_num_threads() * BLOCK_ROWS;
    let mut rendered: Vec<Vec<u8>> = Vec::new();
    for start in (0..rows + round_rows).step_by(round_rows) {
        let (written, next) = rayon::join(
            || rendered.iter().try_for_each(|text| sink.write_all(text)),
            || {
                (start.min(rows)..rows.min(start + round_rows))
                    .into_par_iter()
                    .step_by(BLOCK_ROWS)
                    .map(render_block)
                    .collect()
            },
        );
        written?;
        rendered = next;
    }
    Ok(())
}
