//! Parquet files, a row group to a thread.

use std::{
    collections::VecDeque,
    fs::File,
    io::Write,
    path::{Path, PathBuf},
    sync::Arc,
};

use arrow_schema::{DataType, Field, Schema};
use foldhash::HashMap;
use parquet::{
    arrow::{
        ArrowWriter, ProjectionMask,
        arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder},
        arrow_writer::{ArrowColumnChunk, ArrowRowGroupWriterFactory, ArrowWriterOptions, compute_leaves},
    },
    basic::{Compression, Encoding},
    errors::ParquetError,
    file::{
        properties::{EnabledStatistics, WriterProperties},
        writer::SerializedFileWriter,
    },
    schema::types::ColumnPath,
};
use rayon::prelude::*;

use super::{
    Arrays, ArrowSource, Batches, CACHED_ROWS, Stored, column_kinds, export::Export, packed, shared_file::SharedFile,
};
use crate::{Column, IoError, Table, read::BATCH_ROWS};

/// The most rows that one task holds, however large the row groups are.
const SLICE_ROWS: usize = 1 << 20;
const GROUP_ROWS: usize = 1 << 18;
const LARGE_ROWS: usize = 1 << 19;

/// Some rows of one row group.
pub(super) struct Slice {
    file: Arc<(PathBuf, ArrowReaderMetadata)>,
    group: usize,
    offset: usize,
    length: usize,
}

fn unreadable(error: impl std::fmt::Display) -> IoError {
    IoError::content(format!("it is not a whole, readable Parquet file ({error})"))
}

impl From<ParquetError> for IoError {
    fn from(error: ParquetError) -> Self {
        match error {
            ParquetError::External(error) => {
                error.downcast::<std::io::Error>().map_or_else(unreadable, |error| (*error).into())
            }
            error => unreadable(error),
        }
    }
}

impl ArrowSource {
    pub(crate) fn open_parquet(path: &Path) -> Result<Self, IoError> {
        // The embedded Arrow schema can request dictionaries of types for which the reader panics, such as booleans.
        let plain =
            ArrowReaderMetadata::load(&File::open(path)?, ArrowReaderOptions::new().with_skip_arrow_metadata(true))?;
        // Strings are nearly always stored with a dictionary, and asking for it spares a lookup for each row.
        let keep_dictionary = |field: &Arc<Field>| match field.data_type() {
            DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View => field
                .as_ref()
                .clone()
                .with_data_type(DataType::Dictionary(DataType::Int32.into(), DataType::Utf8.into())),
            _ => field.as_ref().clone(),
        };
        let schema = Arc::new(Schema::new(plain.schema().fields().iter().map(keep_dictionary).collect::<Vec<_>>()));
        let mut key_values = plain.metadata().file_metadata().key_value_metadata().into_iter().flatten();
        let pandas_metadata = key_values.find(|entry| entry.key == column_kinds::PANDAS_KEY);
        let columns = column_kinds::list_columns(&schema, pandas_metadata.and_then(|entry| entry.value.as_deref()));
        let metadata =
            ArrowReaderMetadata::try_new(plain.metadata().clone(), ArrowReaderOptions::new().with_schema(schema))?;
        let file = Arc::new((path.to_owned(), metadata));
        let mut source = Self { columns, tasks: VecDeque::new() };
        for (group, description) in file.1.metadata().row_groups().iter().enumerate() {
            let rows = u32::try_from(description.num_rows())
                .map_err(|_| IoError::limit("a row group's length", u32::MAX as usize))?
                as usize;
            for offset in (0..rows).step_by(SLICE_ROWS) {
                let length = SLICE_ROWS.min(rows - offset);
                source.push(length, Batches::Stored(Slice { file: file.clone(), group, offset, length }));
            }
        }
        Ok(source)
    }
}

impl Slice {
    pub(super) fn read(&self, columns: &[usize]) -> Result<impl Iterator<Item = Result<Arrays, IoError>>, IoError> {
        let (mut may_retry, mut done) = (true, 0);
        let mut batches = self.read_after(0, columns, true).or_else(|_| self.read_after(0, columns, false))?;
        Ok(std::iter::from_fn(move || {
            let mut batch = batches.next()?;
            // A column may not be what the file's footer says. The library has the last word on what is damaged.
            if batch.is_err() && std::mem::take(&mut may_retry) {
                batch = match self.read_after(done, columns, false) {
                    Ok(rest) => {
                        batches = rest;
                        batches.next()?
                    }
                    Err(error) => Err(error),
                };
            }
            Some(batch.inspect(|batch| done += batch.1))
        }))
    }

    fn read_after(
        &self,
        done: usize,
        columns: &[usize],
        may_unpack: bool,
    ) -> Result<impl Iterator<Item = Result<Arrays, IoError>> + use<>, IoError> {
        let ((path, metadata), offset) = (&*self.file, self.offset + done);
        let (file, schema) = (SharedFile::new(File::open(path)?)?, metadata.parquet_schema());
        let group = metadata.metadata().row_group(self.group);
        let leaves: HashMap<usize, usize> =
            (0..schema.num_columns()).map(|leaf| (schema.get_column_root_idx(leaf), leaf)).collect();
        let open = |&column: &usize| {
            let leaf = *leaves.get(&column)?;
            let kind = metadata.schema().field(column).data_type();
            may_unpack.then(|| packed::open(&file, group.column(leaf), kind, offset))?
        };
        let mut unpackers = columns.iter().map(|column| open(column).transpose()).collect::<Result<Vec<_>, _>>()?;
        let others = columns.iter().zip(&unpackers).filter(|column| column.1.is_none()).map(|column| *column.0);
        let reader = ParquetRecordBatchReaderBuilder::new_with_metadata(file.clone(), metadata.clone())
            .with_projection(ProjectionMask::roots(schema, others))
            .with_row_groups(vec![self.group])
            .with_offset(offset)
            .with_limit(self.length - done)
            .with_batch_size(if unpackers.iter().all(Option::is_some) { CACHED_ROWS } else { BATCH_ROWS })
            .build()?;
        Ok(reader.map(move |batch| {
            let (_, others, length) = batch.map_err(unreadable)?.into_parts();
            let mut others = others.into_iter();
            let arrays = unpackers.iter_mut().map(|unpacker| match unpacker {
                Some(unpack) => unpack(length),
                None => Ok(Stored::plain(others.next().expect("the library reads each other column"))),
            });
            Ok((arrays.collect::<Result<_, _>>()?, length))
        }))
    }
}

/// Writes tables of one schema, encoding their columns and row groups in parallel.
pub(crate) struct ParquetWriter<W: Write + Send> {
    file: SerializedFileWriter<W>,
    factory: ArrowRowGroupWriterFactory,
    schema: Arc<Schema>,
    whole_as_integers: bool,
}

impl<W: Write + Send> ParquetWriter<W> {
    /// Starts a file with `first` in it.
    pub(crate) fn new(sink: W, first: &Table, whole_as_integers: bool) -> Result<Self, IoError> {
        let mut properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_statistics_enabled(EnabledStatistics::None);
        let batch = Export::new(first, whole_as_integers).of_rows(0..0).map_err(IoError::content)?;
        for ((name, column), array) in first.columns().iter().zip(batch.columns()) {
            let path = || ColumnPath::new(vec![name.clone()]);
            if array.data_type().is_integer() {
                properties = properties
                    .set_column_dictionary_enabled(path(), false)
                    .set_column_encoding(path(), Encoding::DELTA_BINARY_PACKED);
            } else if matches!(column, Column::Numbers(_)) {
                // Packing floats is the slowest part of a large file. Where they repeat, a small dictionary gains as much.
                properties = if first.row_count() < LARGE_ROWS {
                    properties.set_column_dictionary_enabled(path(), false)
                } else {
                    properties
                        .set_column_dictionary_page_size_limit(path(), 1 << 16)
                        .set_column_compression(path(), Compression::UNCOMPRESSED)
                };
            }
        }
        let options = ArrowWriterOptions::new().with_properties(properties.build()).with_skip_arrow_metadata(true);
        let (file, factory) =
            ArrowWriter::try_new_with_options(sink, batch.schema(), options)?.into_serialized_writer()?;
        let mut writer = Self { file, factory, schema: batch.schema(), whole_as_integers };
        writer.write(first)?;
        Ok(writer)
    }

    pub(crate) fn write(&mut self, table: &Table) -> Result<(), IoError> {
        let (export, first_group) = (Export::new(table, self.whole_as_integers), self.file.flushed_row_groups().len());
        let encode = |&start: &usize| {
            let writers = self.factory.create_column_writers(first_group + start / GROUP_ROWS)?;
            let chunks = writers.into_par_iter().enumerate().map(|(column, mut writer)| {
                let array = export.array(column, start..table.row_count().min(start + GROUP_ROWS))?;
                compute_leaves(self.schema.field(column), &array)?.iter().try_for_each(|leaf| writer.write(leaf))?;
                writer.close()
            });
            chunks.collect::<Result<Vec<_>, _>>()
        };
        let mut append = |chunks: Vec<ArrowColumnChunk>| {
            let mut group = self.file.next_row_group()?;
            chunks.into_iter().try_for_each(|chunk| chunk.append_to_row_group(&mut group))?;
            group.close().map(drop)
        };
        // Each round is written while the next is encoded.
        let (starts, mut encoded): (Vec<usize>, _) = ((0..table.row_count()).step_by(GROUP_ROWS).collect(), Vec::new());
        for round in starts.chunks(rayon::current_num_threads()).chain([&[][..]]) {
            let (written, next) = rayon::join(
                || encoded.drain(..).try_for_each(&mut append),
                || round.par_iter().map(encode).collect::<Result<_, _>>(),
            );
            encoded = written.and(next)?;
        }
        Ok(())
    }

    pub(crate) fn finish(self) -> Result<(), IoError> {
        self.file.close()?;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use arrow_array::{Int64Array, RecordBatch, cast::AsArray, types::Int64Type};
    use parquet::file::{metadata::ParquetMetaData, statistics::Statistics};

    use super::*;

    #[test]
    fn the_library_goes_on_from_where_a_footer_proves_untrue() {
        let cells: Vec<_> =
            (0..5 * CACHED_ROWS).map(|row| (row != 3 * CACHED_ROWS).then_some(row as i64 % 11)).collect();
        let batch = RecordBatch::try_from_iter([("x", Arc::new(Int64Array::from(cells.clone())) as _)]).unwrap();
        let file = tempfile::NamedTempFile::new().unwrap();
        let mut writer = ArrowWriter::try_new(file.as_file(), batch.schema(), None).unwrap();
        writer.write(&batch).unwrap();
        let written = writer.close().unwrap();
        let mut group = written.row_group(0).clone();
        let without_nulls = Statistics::int64(None, None, None, Some(0), false);
        group.columns_mut()[0] = group.column(0).clone().into_builder().set_statistics(without_nulls).build().unwrap();
        let untrue = ParquetMetaData::new(written.file_metadata().clone(), vec![group]);
        let metadata = ArrowReaderMetadata::try_new(untrue.into(), ArrowReaderOptions::new()).unwrap();

        let (offset, length) = (70, cells.len() - 100);
        let slice = Slice { file: Arc::new((file.path().to_owned(), metadata)), group: 0, offset, length };
        let (mut read, mut unpacked) = (Vec::new(), 0);
        for batch in slice.read(&[0]).unwrap() {
            let (arrays, count) = batch.unwrap();
            let values: Vec<_> = arrays[0].values.as_primitive::<Int64Type>().iter().collect();
            let position = |row| arrays[0].positions.as_ref().map_or(row, |positions| positions[row] as usize);
            read.extend((0..count).map(|row| values[position(row)]));
            unpacked += usize::from(arrays[0].positions.is_some());
        }
        assert!(unpacked == 2 && read == cells[offset..][..length]);
    }
}
