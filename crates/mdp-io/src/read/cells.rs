//! The cells of a batch, converted a column at a time.

use std::{ops::Range, sync::Arc};

use mdp_core::Labels;

use super::{batch::Lines, cell::Cell, split::unquote};
use crate::{Column, MISSING, Table, label};

const BLOCK: usize = 64;

pub(super) struct TextCells<'a> {
    pub(super) padded: &'a [u8],
    /// Where each field starts; the next entry, less one, is where it ends.
    pub(super) starts: Vec<u32>,
    /// How far apart the rows are in `starts`.
    pub(super) stride: usize,
    pub(super) row_count: usize,
    /// The last column, if its fields may end in a carriage return.
    pub(super) returning: Option<usize>,
    pub(super) lines: Lines,
}

/// The cells themselves, or a dictionary of numbers and each cell's position in it.
type TypedColumn<'a> = (&'a Column, Option<&'a [u32]>);

pub(super) enum Cells<'a> {
    Text(TextCells<'a>),
    /// Columns that were not asked for are `None`.
    Typed {
        columns: Vec<Option<TypedColumn<'a>>>,
        rows: Range<usize>,
        first_row: u64,
    },
}

/// Turns cells into values. Only [`convert`](Self::convert) decides; the others are short cuts to what it would give.
pub(super) trait Converter {
    type Value: Copy + Default;

    /// `None` refuses the cell.
    fn convert(&mut self, cell: Cell, row: usize) -> Option<Self::Value>;

    /// The value of a text field from its first eight bytes and its length, and whether that is enough to tell.
    #[inline(always)]
    fn glance(&self, _word: u64, _length: u64) -> (Self::Value, bool) {
        (Default::default(), false)
    }

    /// The value of a text field that was met before, from its first 16 bytes and its length.
    #[inline(always)]
    fn recall(&self, _head: &[u8; 16], _length: usize) -> Option<Self::Value> {
        None
    }

    /// As [`glance`](Self::glance), for a cell that is stored as an integer.
    #[inline(always)]
    fn glance_integer(&self, _integer: i64) -> (Self::Value, bool) {
        (Default::default(), false)
    }

    /// The same for one that is stored as a float.
    #[inline(always)]
    fn glance_number(&self, _number: f64) -> (Self::Value, bool) {
        (Default::default(), false)
    }

    /// And as a flag.
    #[inline(always)]
    fn glance_flag(&self, _flag: bool) -> (Self::Value, bool) {
        (Default::default(), false)
    }

    /// The values found for a list of labels in an earlier batch, if [`keep_known`](Self::keep_known) kept them.
    fn take_known(&mut self, _labels: &Arc<Labels>) -> Vec<Option<Self::Value>> {
        Vec::new()
    }

    fn keep_known(&mut self, _labels: &Arc<Labels>, _known: Vec<Option<Self::Value>>) {}

    /// Converts a text field as it stands in the file.
    #[inline(always)]
    fn convert_field(&mut self, field: Field, row: usize) -> Option<Self::Value> {
        field.with_cell(|cell| self.convert(cell, row))
    }
}

impl<T: Copy + Default, F: FnMut(Cell, usize) -> Option<T>> Converter for F {
    type Value = T;

    #[inline(always)]
    fn convert(&mut self, cell: Cell, row: usize) -> Option<T> {
        self(cell, row)
    }
}

/// A field of a text file, perhaps with spaces and quotes.
#[derive(Clone, Copy)]
pub(super) struct Field<'a> {
    pub(super) bytes: &'a [u8],
    /// The 16 bytes from its start, whatever its length.
    pub(super) head: &'a [u8; 16],
}

impl Field<'_> {
    #[inline(always)]
    pub(super) fn with_cell<T>(self, convert: impl FnOnce(Cell) -> T) -> T {
        if self.head[0] > b'\'' {
            return convert(Cell::Text(self.bytes));
        }
        let mut scratch = Vec::new();
        let text = unquote(self.bytes, &mut scratch);
        let guarded = text.contains(&b'\'').then(|| label::unguard(String::from_utf8_lossy(text).trim())).flatten();
        convert(Cell::Text(guarded.as_ref().map_or(text, String::as_bytes)))
    }
}

impl<'a> Cells<'a> {
    pub(super) fn from_table(table: &'a Table, rows: Range<usize>) -> Self {
        let columns = table.columns().iter().map(|column| Some((&column.1, None))).collect();
        Self::Typed { columns, first_row: rows.start as u64, rows }
    }

    #[cfg(feature = "arrow")]
    pub(super) fn from_stored(
        columns: &'a [Option<crate::arrow::Stored<Column>>],
        rows: Range<usize>,
        first_row: u64,
    ) -> Self {
        let columns =
            columns.iter().map(|column| column.as_ref().map(|column| (&column.values, column.positions.as_deref())));
        Self::Typed { columns: columns.collect(), rows, first_row }
    }

    pub(super) fn truncate(&mut self, max_rows: usize) {
        match self {
            Self::Text(text) => text.row_count = text.row_count.min(max_rows),
            Self::Typed { rows, .. } => rows.end = rows.end.min(rows.start + max_rows),
        }
    }

    pub(super) fn len(&self) -> usize {
        match self {
            Self::Text(text) => text.row_count,
            Self::Typed { rows, .. } => rows.len(),
        }
    }

    /// Converts a column, or tells the first row that does not convert.
    pub(super) fn map<C: Converter>(&self, column: usize, converter: &mut C) -> Result<Vec<C::Value>, usize> {
        let mut values = Vec::new();
        mdp_core::cpu::vectorized(
            #[inline(always)]
            || match self {
                Self::Text(text) => {
                    values.resize(self.len(), C::Value::default());
                    text.fill(column, converter, &mut values)
                }
                Self::Typed { columns, rows, .. } => match columns[column].expect("it was asked for") {
                    (column, None) => fill_typed(column, rows.clone(), converter, &mut values),
                    (dictionary, Some(positions)) => {
                        fill_indexed(dictionary, &positions[rows.clone()], converter, &mut values)
                    }
                },
            },
        )?;
        Ok(values)
    }
}

impl TextCells<'_> {
    #[inline(always)]
    fn fill<C: Converter>(&self, column: usize, converter: &mut C, values: &mut [C::Value]) -> Result<(), usize> {
        // A batch of blank lines has fewer fields than one row.
        let bounds = self.starts.get(column..).unwrap_or_default();
        let (padded, stride, mut field) = (self.padded, self.stride, 0);
        let (mut starts, mut lengths, mut words) = ([0; BLOCK], [0; BLOCK], [0; BLOCK]);
        let (mut glanced, mut is_told) = ([C::Value::default(); BLOCK], [false; BLOCK]);
        for (block, values) in values.chunks_mut(BLOCK).enumerate() {
            for index in 0..values.len().min(BLOCK) {
                let (next, start) = (bounds[field + 1] as usize, bounds[field] as usize);
                (starts[index], lengths[index], field) = (start, (next - start - 1) as u64, field + stride);
                words[index] = u64::from_le_bytes(padded[start..start + 8].try_into().expect("there are eight"));
            }
            if self.returning == Some(column) {
                for (&start, length) in starts.iter().zip(&mut lengths).take(values.len()) {
                    *length -= u64::from(*length > 0 && padded[start + *length as usize - 1] == b'\r');
                }
            }
            for index in 0..BLOCK {
                (glanced[index], is_told[index]) = converter.glance(words[index], lengths[index]);
            }
            if is_told != [true; BLOCK] {
                // In a short loop of their own, the cache misses of many lookups overlap.
                for index in 0..BLOCK {
                    let head = padded[starts[index]..].first_chunk().expect("the text is padded");
                    if let Some(value) = converter.recall(head, lengths[index] as usize) {
                        (glanced[index], is_told[index]) = (value, true);
                    }
                }
            }
            values.copy_from_slice(&glanced[..values.len()]);
            if is_told == [true; BLOCK] {
                continue;
            }
            for (index, value) in values.iter_mut().enumerate().take(BLOCK).filter(|cell| !is_told[cell.0]) {
                let (text, row) = (&padded[starts[index]..], block * BLOCK + index);
                let field = Field {
                    bytes: &text[..lengths[index] as usize],
                    head: text.first_chunk().expect("the text is padded"),
                };
                *value = converter.convert_field(field, row).ok_or(row)?;
            }
        }
        Ok(())
    }
}

fn fill_indexed<C: Converter>(
    dictionary: &Column,
    positions: &[u32],
    converter: &mut C,
    values: &mut Vec<C::Value>,
) -> Result<(), usize> {
    let mut entries = Vec::new();
    if fill_typed(dictionary, 0..dictionary.len(), converter, &mut entries).is_ok() {
        *values = gather(&entries, positions);
        return Ok(());
    }
    // The entry that was refused may belong to another batch.
    for (row, &position) in positions.iter().enumerate() {
        entries.clear();
        fill_typed(dictionary, position as usize..position as usize + 1, converter, &mut entries).map_err(|_| row)?;
        values.push(entries[0]);
    }
    Ok(())
}

/// Four at a time is nearly twice as fast as one, or as the processor's own gather.
#[inline(never)]
fn gather<T: Copy>(entries: &[T], positions: &[u32]) -> Vec<T> {
    let ((fours, rest), entry) = (positions.as_chunks::<4>(), move |position: u32| entries[position as usize]);
    let mut values = Vec::with_capacity(fours.len() + 1);
    values.extend(fours.iter().map(move |four| four.map(entry)));
    let mut values = values.into_flattened();
    values.extend(rest.iter().copied().map(entry));
    values
}

#[inline(always)]
fn fill_typed<C: Converter>(
    column: &Column,
    rows: Range<usize>,
    converter: &mut C,
    values: &mut Vec<C::Value>,
) -> Result<(), usize> {
    macro_rules! fill {
        ($cells:expr, $cell:expr) => {
            for (row, &item) in $cells[rows.clone()].iter().enumerate() {
                values.push(converter.convert($cell(item), row).ok_or(row)?);
            }
        };
        ($cells:expr, $cell:expr, $glance:ident) => {{
            let (items, mut untold) = (&$cells[rows.clone()], 0_u64);
            for &item in items {
                untold |= u64::from(!converter.$glance(item).1);
            }
            if untold == 0 {
                values.extend(items.iter().map(|&item| converter.$glance(item).0));
            } else {
                fill!($cells, $cell)
            }
        }};
    }
    values.reserve(rows.len());
    match column {
        Column::Integers(integers) => fill!(integers, Cell::Integer, glance_integer),
        Column::Numbers(numbers) => fill!(numbers, Cell::Number, glance_number),
        Column::Flags(flags) => fill!(flags, Cell::Flag, glance_flag),
        Column::Labels(codes, labels) => {
            let cell = |code: u32| Cell::Text(if code == MISSING { b"" } else { labels.get(code as usize).as_bytes() });
            // A list that other batches share is worth remembering, unless it is far longer than a batch.
            if labels.len() >= rows.len() * if Arc::strong_count(labels) > 1 { 64 } else { 1 } {
                fill!(codes, cell);
                return Ok(());
            }
            // Every label in the list is converted at most once.
            let mut known = converter.take_known(labels);
            known.resize(labels.len() + 1, None);
            values.resize(rows.len(), C::Value::default());
            for (row, (value, &code)) in values.iter_mut().zip(&codes[rows]).enumerate() {
                *value = match &mut known[code.wrapping_add(1) as usize] {
                    Some(value) => *value,
                    slot => *slot.insert(converter.convert(cell(code), row).ok_or(row)?),
                };
            }
            converter.keep_known(labels, known);
        }
    }
    Ok(())
}
