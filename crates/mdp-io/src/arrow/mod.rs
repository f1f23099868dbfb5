//! Arrow record batches and Parquet files as sources of rows.

mod column_kinds;
mod columns;
mod export;
#[cfg(feature = "parquet")]
mod packed;
#[cfg(feature = "parquet")]
pub(crate) mod parquet;
#[cfg(feature = "parquet")]
mod runs;
#[cfg(feature = "parquet")]
mod shared_file;

use std::{collections::VecDeque, ops::Range};

use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::DataType;

use crate::{
    Column, IoError, Role, quoted,
    read::BATCH_ROWS,
    table::schema::{ColumnKind, Schema},
};
use columns::{Converter, Usage};

/// Where columns take little work to read, it matters that a batch stays in a core's cache.
const CACHED_ROWS: usize = 1 << 14;

/// Some cells of a column: the `values` themselves, or those of them at some `positions`.
#[derive(Clone)]
pub(crate) struct Stored<T> {
    pub(crate) values: T,
    pub(crate) positions: Option<Vec<u32>>,
}

impl<T> Stored<T> {
    fn plain(values: T) -> Self {
        Self { values, positions: None }
    }
}

/// The wanted columns of some rows, and the number of those rows.
type Arrays = (Vec<Stored<ArrayRef>>, usize);

pub(crate) trait Parse: FnMut(&[Option<Stored<Column>>], Range<usize>, u64) -> Result<(), IoError> {}
impl<F: FnMut(&[Option<Stored<Column>>], Range<usize>, u64) -> Result<(), IoError>> Parse for F {}

pub(crate) struct ArrowSource {
    pub(crate) columns: Vec<(String, ColumnKind)>,
    pub(crate) tasks: VecDeque<ArrowTask>,
}

pub(crate) struct ArrowTask {
    /// The rows of the whole source that it covers.
    rows: Range<u64>,
    batches: Batches,
}

enum Batches {
    /// With a converter for each column, which the slices of one batch share.
    Held(RecordBatch, Vec<Converter>),
    #[cfg(feature = "parquet")]
    Stored(parquet::Slice),
}

fn create_converters(column_count: usize) -> Vec<Converter> {
    std::iter::repeat_with(Converter::default).take(column_count).collect()
}

impl ArrowSource {
    pub(crate) fn of_batches(batches: &[RecordBatch]) -> Self {
        let list_columns = |batch: &RecordBatch| {
            let schema = batch.schema_ref();
            column_kinds::list_columns(schema, schema.metadata().get(column_kinds::PANDAS_KEY).map(|text| &**text))
        };
        let mut source =
            Self { columns: batches.first().map(list_columns).unwrap_or_default(), tasks: VecDeque::new() };
        for batch in batches {
            let converters = create_converters(batch.num_columns());
            for start in (0..batch.num_rows()).step_by(4 * BATCH_ROWS) {
                let length = (4 * BATCH_ROWS).min(batch.num_rows() - start);
                source.push(length, Batches::Held(batch.slice(start, length), converters.clone()));
            }
        }
        source
    }

    fn push(&mut self, length: usize, batches: Batches) {
        let start = self.tasks.back().map_or(0, |task| task.rows.end);
        self.tasks.push_back(ArrowTask { rows: start..start + length as u64, batches });
    }

    /// Tasks of about this many rows in all.
    pub(crate) fn next_round(&mut self, rows: usize) -> Vec<ArrowTask> {
        let end = self.tasks.front().map_or(0, |task| task.rows.start + rows as u64);
        self.tasks.drain(..self.tasks.partition_point(|task| task.rows.start < end)).collect()
    }
}

impl ArrowTask {
    /// Calls `parse` with the stored ones among `columns` of each batch, its rows, and the number of rows before it.
    pub(crate) fn for_each_batch(&self, schema: &Schema, columns: &[usize], parse: impl Parse) -> Result<(), IoError> {
        let is_stored =
            |&column: &usize| !matches!(schema.kinds[column], ColumnKind::Constant(_) | ColumnKind::Range { .. });
        let wanted: Vec<usize> = columns.iter().copied().filter(is_stored).collect();
        match &self.batches {
            Batches::Held(batch, converters) => {
                let batch = batch.project(&wanted).map_err(IoError::content)?;
                let has_text = batch
                    .columns()
                    .iter()
                    .any(|array| !array.data_type().is_numeric() && *array.data_type() != DataType::Boolean);
                let step = if has_text { batch.num_rows() } else { CACHED_ROWS };
                let parts = (0..batch.num_rows()).step_by(step).map(|start| {
                    let (_, arrays, length) = batch.slice(start, step.min(batch.num_rows() - start)).into_parts();
                    Ok((arrays.into_iter().map(Stored::plain).collect(), length))
                });
                let converters = wanted.iter().map(|&column| converters[column].clone()).collect();
                self.parse_each(parts, (schema, &wanted), converters, parse)
            }
            #[cfg(feature = "parquet")]
            Batches::Stored(slice) => {
                self.parse_each(slice.read(&wanted)?, (schema, &wanted), create_converters(wanted.len()), parse)
            }
        }
    }

    fn parse_each(
        &self,
        mut batches: impl Iterator<Item = Result<Arrays, IoError>>,
        (schema, wanted): (&Schema, &[usize]),
        converters: Vec<Converter>,
        mut parse: impl Parse,
    ) -> Result<(), IoError> {
        let mut first_row = self.rows.start;
        let parse_batch = |batch: Result<Arrays, IoError>| {
            let (arrays, length) = batch?;
            let mut columns = vec![None; schema.headers.len()];
            for ((&column, Stored { values: array, positions }), converter) in
                wanted.iter().zip(arrays).zip(&converters)
            {
                let reject = |error| {
                    IoError::content(format!("the column {} cannot be read: {error}", quoted(&schema.headers[column])))
                };
                let holds_labels = schema.role_of(column).is_some_and(Role::holds_labels);
                let is_checked_only = schema.role_of(column).is_none() && !schema.keeps_all;
                let usage = Usage { holds_labels, needs_text: holds_labels || schema.keeps_all };
                let values = match converter.convert(array, usage) {
                    // A column without a role may be of any type.
                    Err(_) if is_checked_only => Column::Numbers(vec![f64::NAN; length]),
                    result => result.map_err(reject)?,
                };
                columns[column] = Some(Stored { values, positions });
            }
            first_row += length as u64;
            parse(&columns, 0..length, first_row - length as u64)
        };
        batches.try_for_each(parse_batch)
    }
}
