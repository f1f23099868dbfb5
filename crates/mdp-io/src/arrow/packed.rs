//! Parquet columns of numbers that are packed as positions in a dictionary, which is how most writers store a log.
//!
//! The library finds, checks and decompresses the pages, but gives no numeric column as positions. With those, the
//! reader converts each entry of the dictionary once, where it would convert every cell.

use std::sync::Arc;

use arrow_array::{
    ArrayRef, ArrowPrimitiveType, PrimitiveArray,
    types::{Float32Type, Float64Type, Int32Type, Int64Type},
};
use arrow_schema::DataType;
use bytemuck::Pod;
use bytes::{Buf, Bytes};
use parquet::{
    basic::{Encoding, Type},
    column::page::{Page, PageReader},
    errors::Result,
    file::{metadata::ColumnChunkMetaData, serialized_reader::SerializedPageReader},
};

use super::{
    Stored,
    runs::{Runs, damaged, take},
    shared_file::SharedFile,
};
use crate::read::{BATCH_ROWS, codes::highest};

/// Gives the next so many rows of a column.
pub(super) type Unpacker = Box<dyn FnMut(usize) -> Result<Stored<ArrayRef>>>;

/// Starts after the `skipped` rows. `None` for any other kind of column, and for one that may have empty cells.
pub(super) fn open(
    file: &SharedFile,
    chunk: &ColumnChunkMetaData,
    kind: &DataType,
    skipped: usize,
) -> Option<Result<Unpacker>> {
    use Encoding::{BYTE_STREAM_SPLIT, DELTA_BINARY_PACKED, PLAIN_DICTIONARY, RLE_DICTIONARY};
    let is_optional = chunk.column_descr().max_def_level() > 0;
    let suits = cfg!(target_endian = "little")
        && chunk.encodings().any(|encoding| matches!(encoding, PLAIN_DICTIONARY | RLE_DICTIONARY))
        && !chunk.encodings().any(|encoding| matches!(encoding, DELTA_BINARY_PACKED | BYTE_STREAM_SPLIT))
        && (!is_optional || chunk.statistics().and_then(|statistics| statistics.null_count_opt()) == Some(0));
    let unpacker = match (chunk.column_type(), kind) {
        (Type::INT64, DataType::Int64) => unpacker::<Int64Type>,
        (Type::INT32, DataType::Int32) => unpacker::<Int32Type>,
        (Type::DOUBLE, DataType::Float64) => unpacker::<Float64Type>,
        (Type::FLOAT, DataType::Float32) => unpacker::<Float32Type>,
        _ => return None,
    };
    let pages = || SerializedPageReader::new(Arc::new(file.clone()), chunk, chunk.num_values() as usize, None);
    suits.then(|| unpacker(pages()?, is_optional, skipped))
}

fn unpacker<T: ArrowPrimitiveType<Native: Pod>>(
    pages: SerializedPageReader<SharedFile>,
    is_optional: bool,
    skipped: usize,
) -> Result<Unpacker> {
    let dictionary = PrimitiveArray::<T>::new_null(0);
    let mut column = Packed { pages, is_optional, dictionary, page: Values::Plain(Bytes::new()), left: 0 };
    column.skip(skipped)?;
    Ok(Box::new(move |count| column.read(count)))
}

struct Packed<T: ArrowPrimitiveType> {
    pages: SerializedPageReader<SharedFile>,
    is_optional: bool,
    dictionary: PrimitiveArray<T>,
    page: Values,
    /// The rows of the page that have not been read.
    left: usize,
}

enum Values {
    /// A writer goes over to these when the dictionary is full.
    Plain(Bytes),
    Positions(Runs),
}

fn plain<T: Pod>(bytes: &[u8]) -> impl Iterator<Item = T> {
    bytes.chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned)
}

impl<T: ArrowPrimitiveType<Native: Pod>> Packed<T> {
    fn read(&mut self, count: usize) -> Result<Stored<ArrayRef>> {
        // The rows so far are the `values`, and then those at the first `held` positions.
        let (mut values, mut positions, mut held) = (Vec::new(), vec![0; count], 0);
        while values.len() + held < count {
            while self.left == 0 {
                self.turn_page()?;
            }
            let length = self.left.min(count - values.len() - held);
            self.left -= length;
            match &mut self.page {
                Values::Plain(bytes) => {
                    let bytes = take(bytes, length * size_of::<T::Native>())?;
                    values.reserve(count - values.len());
                    values.extend(self.entries(&positions[..std::mem::take(&mut held)]));
                    values.extend(plain::<T::Native>(&bytes));
                }
                Values::Positions(runs) => {
                    runs.read(&mut positions[held..held + length])?;
                    self.check(&positions[held..held + length])?;
                    held += length;
                }
            }
        }
        if held == count && 2 * self.dictionary.len() <= count {
            return Ok(Stored { values: Arc::new(self.dictionary.clone()), positions: Some(positions) });
        }
        values.extend(self.entries(&positions[..held]));
        Ok(Stored { values: Arc::new(PrimitiveArray::<T>::new(values.into(), None)), positions: None })
    }

    fn entries(&self, positions: &[u32]) -> impl Iterator<Item = T::Native> {
        let dictionary = &self.dictionary.values()[..];
        positions.iter().map(move |&position| dictionary[position as usize])
    }

    fn check(&self, positions: &[u32]) -> Result<()> {
        if (highest(positions) as usize) < self.dictionary.len() { Ok(()) } else { Err(damaged()) }
    }

    /// Passes over the first rows of the column.
    fn skip(&mut self, mut count: usize) -> Result<()> {
        while count > 0 && self.left == 0 {
            let page = self.pages.peek_next_page()?.ok_or_else(damaged)?;
            match page.num_levels.filter(|&rows| !page.is_dict && rows <= count) {
                Some(rows) => {
                    self.pages.skip_next_page()?;
                    count -= rows;
                }
                None => self.turn_page()?,
            }
        }
        (0..count).step_by(BATCH_ROWS).try_for_each(|done| self.read(BATCH_ROWS.min(count - done)).map(drop))
    }

    fn turn_page(&mut self) -> Result<()> {
        let page = self.pages.get_next_page()?.ok_or_else(damaged)?;
        let (mut bytes, count) = (page.buffer().clone(), page.num_values() as usize);
        // How many bytes tell which cells are present.
        let level_bytes = match page {
            Page::DictionaryPage { encoding: Encoding::PLAIN | Encoding::PLAIN_DICTIONARY, .. }
                if self.dictionary.is_empty() =>
            {
                let bytes = take(&mut bytes, count.saturating_mul(size_of::<T::Native>()))?;
                self.dictionary = PrimitiveArray::from_iter_values(plain(&bytes));
                return Ok(());
            }
            Page::DataPage { .. } if !self.is_optional => 0,
            Page::DataPage { def_level_encoding: Encoding::RLE, .. } => {
                bytes.try_get_u32_le().map_err(|_| damaged())?
            }
            Page::DataPageV2 { num_nulls: 0, rep_levels_byte_len: 0, def_levels_byte_len, .. } => def_levels_byte_len,
            _ => return Err(damaged()),
        };
        let levels = Runs::new(take(&mut bytes, level_bytes as usize)?, 1)?;
        if self.is_optional && !levels.are_ones(count)? {
            return Err(damaged());
        }
        self.left = count;
        self.page = match page.encoding() {
            _ if count == 0 => return Ok(()),
            Encoding::PLAIN => Values::Plain(bytes),
            Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY => {
                let width = take(&mut bytes, 1)?[0];
                Values::Positions(Runs::new(bytes, width.into())?)
            }
            _ => return Err(damaged()),
        };
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::{
        fs::File,
        io::{Seek, SeekFrom, Write},
    };

    use arrow_array::{Float64Array, Int64Array, RecordBatch, cast::AsArray};
    use arrow_cast::cast;
    use parquet::{
        arrow::{ArrowWriter, arrow_reader::ParquetRecordBatchReader},
        file::{
            metadata::ParquetMetaDataReader,
            properties::{WriterProperties, WriterVersion},
            reader::ChunkReader,
        },
    };
    use rstest::rstest;

    use super::*;

    /// Scattered numbers below `distinct`, and runs of one of them.
    fn numbers(count: i64, distinct: i64) -> Vec<f64> {
        (0..count).map(|row| (if row % 700 < 90 { row / 700 } else { row * 7919 } % distinct - 3) as f64).collect()
    }

    fn file_of(array: ArrayRef, is_optional: bool, properties: WriterProperties) -> (File, ColumnChunkMetaData) {
        let batch = RecordBatch::try_from_iter_with_nullable([("x", array, is_optional)]).unwrap();
        let file = tempfile::tempfile().unwrap();
        let mut writer = ArrowWriter::try_new(&file, batch.schema(), Some(properties)).unwrap();
        writer.write(&batch).unwrap();
        writer.close().unwrap();
        let chunk = ParquetMetaDataReader::new().parse_and_finish(&file).unwrap().row_group(0).column(0).clone();
        (file, chunk)
    }

    fn open(file: &File, chunk: &ColumnChunkMetaData, kind: &DataType, skipped: usize) -> Option<Result<Unpacker>> {
        super::open(&SharedFile::new(file.try_clone().unwrap()).unwrap(), chunk, kind, skipped)
    }

    fn read(mut unpack: Unpacker, count: usize, batch: usize) -> Result<Vec<f64>> {
        let mut all = Vec::new();
        while all.len() < count {
            let Stored { values, positions } = unpack(batch.min(count - all.len()))?;
            let values = cast(&values, &DataType::Float64)?.as_primitive::<Float64Type>().values().clone();
            let positions = positions.unwrap_or_else(|| (0..values.len() as u32).collect());
            all.extend(positions.iter().map(|&position| values[position as usize]));
        }
        Ok(all)
    }

    #[rstest]
    fn gives_what_was_written(
        #[values(DataType::Int32, DataType::Int64, DataType::Float32, DataType::Float64)] kind: DataType,
        #[values(WriterVersion::PARQUET_1_0, WriterVersion::PARQUET_2_0)] version: WriterVersion,
    ) {
        for bits in 0..=17 {
            let written = numbers(3_000 + (2 << bits), 1 << bits);
            let properties = WriterProperties::builder()
                .set_writer_version(version)
                .set_dictionary_page_size_limit(1 << 22)
                .set_write_batch_size(333)
                .set_data_page_row_count_limit(999);
            let array = cast(&Float64Array::from(written.clone()), &kind).unwrap();
            let (file, chunk) = file_of(array, bits % 2 == 0, properties.build());
            for (skipped, batch) in [(0, BATCH_ROWS), (999, 101), (2_003, 4_001)] {
                let unpack = open(&file, &chunk, &kind, skipped).unwrap().unwrap();
                assert!(read(unpack, written.len() - skipped, batch).unwrap() == written[skipped..], "{bits} bits");
            }
        }
    }

    #[test]
    fn goes_on_where_the_dictionary_is_full() {
        let written = numbers(9_000, 5_000);
        let properties = WriterProperties::builder().set_dictionary_page_size_limit(9_000).set_write_batch_size(100);
        let (file, chunk) = file_of(Arc::new(Float64Array::from(written.clone())), true, properties.build());
        assert!(chunk.page_encoding_stats_mask().unwrap().is_set(Encoding::PLAIN));
        for batch in [77, 9_000] {
            assert!(
                read(open(&file, &chunk, &DataType::Float64, 0).unwrap().unwrap(), 9_000, batch).unwrap() == written
            );
        }
    }

    #[test]
    fn an_empty_cell_is_never_passed_over() {
        let cells = |empty| Arc::new(Int64Array::from_iter((0..600).map(|row| (row != empty).then_some(row % 5))));
        let (file, chunk) = file_of(cells(500), true, Default::default());
        assert!(open(&file, &chunk, &DataType::Int64, 0).is_none());
        let untrue = file_of(cells(-1), true, Default::default()).1.statistics().unwrap().clone();
        let chunk = chunk.into_builder().set_statistics(untrue).build().unwrap();
        assert!(read(open(&file, &chunk, &DataType::Int64, 0).unwrap().unwrap(), 600, 100).is_err());
    }

    #[rstest]
    fn a_damaged_byte_is_refused_or_read_as_the_library_reads_it(
        #[values(WriterVersion::PARQUET_1_0, WriterVersion::PARQUET_2_0)] version: WriterVersion,
    ) {
        let properties = WriterProperties::builder().set_writer_version(version).build();
        let (file, chunk) = file_of(Arc::new(Float64Array::from(numbers(900, 21))), true, properties);
        let by_library = || -> Option<Vec<f64>> {
            let mut batches = ParquetRecordBatchReader::try_new(file.try_clone().unwrap(), 900).ok()?;
            batches.next()?.ok()?.column(0).as_primitive::<Float64Type>().iter().collect()
        };
        let ((start, length), mut refused) = (chunk.byte_range(), 0);
        let whole = file.get_bytes(start, length as usize).unwrap();
        for (place, byte) in (0..whole.len()).flat_map(|place| [0, 0x1A, 0xFF].map(|byte| (place, byte))) {
            let mut bytes = whole.to_vec();
            bytes[place] = byte;
            (&file).seek(SeekFrom::Start(start)).and_then(|_| (&file).write_all(&bytes)).unwrap();
            let bits = |values: Vec<f64>| values.into_iter().map(f64::to_bits).collect::<Vec<_>>();
            match open(&file, &chunk, &DataType::Float64, 0).unwrap().and_then(|unpack| read(unpack, 900, 300)) {
                Ok(values) => assert!(Some(bits(values)) == by_library().map(bits), "{byte} at {place}"),
                Err(_) => refused += 1,
            }
        }
        assert!(refused > 100);
    }
}
