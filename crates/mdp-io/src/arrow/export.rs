//! From columns to Arrow arrays.

use std::{ops::Range, sync::Arc};

use arrow_array::{
    ArrayRef, BooleanArray, DictionaryArray, Float64Array, Int32Array, Int64Array, RecordBatch, RecordBatchOptions,
    StringArray,
};
use arrow_schema::{ArrowError, Field, Schema};

use crate::{Column, Table, read::codes::holds_missing, whole_numbers};

impl Table {
    /// The table as Arrow. Labels are a dictionary of strings, or integers if `whole_as_integers` and all are whole.
    ///
    /// # Errors
    /// If Arrow refuses the arrays.
    pub fn to_batch(&self, whole_as_integers: bool) -> Result<RecordBatch, ArrowError> {
        Export::new(self, whole_as_integers).of_rows(0..self.row_count())
    }
}

/// A table that is turned into Arrow some rows at a time.
pub(super) struct Export<'a> {
    table: &'a Table,
    /// `None` for a column that holds no labels.
    labels: Vec<Option<Names>>,
}

enum Names {
    Wholes(Vec<i64>),
    Strings(ArrayRef),
}

impl<'a> Export<'a> {
    pub(super) fn new(table: &'a Table, whole_as_integers: bool) -> Self {
        let convert =
            |column: &Column| {
                let Column::Labels(_, labels) = column else { return None };
                let wholes = whole_as_integers.then(|| whole_numbers(labels)).flatten();
                Some(wholes.map_or_else(
                    || Names::Strings(Arc::new(StringArray::from_iter_values(labels.iter()))),
                    Names::Wholes,
                ))
            };
        Self { table, labels: table.columns().iter().map(|column| convert(&column.1)).collect() }
    }

    pub(super) fn array(&self, column: usize, rows: Range<usize>) -> Result<ArrayRef, ArrowError> {
        Ok(match &self.table.columns()[column].1 {
            Column::Numbers(numbers) if numbers[rows.clone()].iter().any(|number| number.is_nan()) => Arc::new(
                numbers[rows].iter().map(|&number| (!number.is_nan()).then_some(number)).collect::<Float64Array>(),
            ),
            Column::Numbers(numbers) => Arc::new(Float64Array::from(numbers[rows].to_vec())),
            Column::Integers(integers) => Arc::new(Int64Array::from(integers[rows].to_vec())),
            Column::Flags(flags) => Arc::new(BooleanArray::from(flags[rows].to_vec())),
            Column::Labels(codes, _) => {
                label_array(&codes[rows], self.labels[column].as_ref().expect("it has labels"))?
            }
        })
    }

    pub(super) fn of_rows(&self, rows: Range<usize>) -> Result<RecordBatch, ArrowError> {
        let arrays =
            (0..self.labels.len()).map(|column| self.array(column, rows.clone())).collect::<Result<Vec<_>, _>>()?;
        let fields = self
            .table
            .columns()
            .iter()
            .zip(&arrays)
            .map(|(column, array)| Field::new(&column.0, array.data_type().clone(), true));
        let options = RecordBatchOptions::new().with_row_count(Some(rows.len()));
        RecordBatch::try_new_with_options(Arc::new(Schema::new(fields.collect::<Vec<_>>())), arrays, &options)
    }
}

fn label_array(codes: &[u32], labels: &Names) -> Result<ArrayRef, ArrowError> {
    let is_full = !holds_missing(codes);
    Ok(match labels {
        Names::Wholes(wholes) if is_full => {
            Arc::new(Int64Array::from_iter_values(codes.iter().map(|&code| wholes[code as usize])))
        }
        Names::Wholes(wholes) => {
            Arc::new(codes.iter().map(|&code| wholes.get(code as usize).copied()).collect::<Int64Array>())
        }
        Names::Strings(strings) => {
            let keys = if is_full {
                Int32Array::from_iter_values(codes.iter().map(|&code| code as i32))
            } else {
                codes.iter().map(|&code| i32::try_from(code).ok()).collect()
            };
            Arc::new(DictionaryArray::try_new(keys, strings.clone())?)
        }
    })
}
