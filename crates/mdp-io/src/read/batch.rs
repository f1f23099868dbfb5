//! Some rows of a table, read a column at a time.

use std::{borrow::Cow, cell::LazyCell};

use super::{
    cell::Cell,
    cells::{Cells, Converter},
    codes::{Dictionary, holds_missing},
    decimals::Decimals,
    words,
};
use crate::{
    Column, IoError, MISSING, Place, Role, label,
    table::{
        schema::{ColumnKind, Schema, matrix_shape::is_zero_placeholder},
        time::{INVALID_INSTANT, Instant, NO_INSTANT, TimeFormat},
    },
};

/// Where the rows of a batch are in their file.
#[derive(Clone, Debug)]
pub(crate) enum Lines {
    /// One after another, from here.
    Consecutive(Place),
    Listed(Vec<u64>),
}

impl Lines {
    pub(crate) fn place(&self, row: usize) -> Place {
        match self {
            Self::Consecutive(Place::Line(first)) => Place::Line(first + row as u64),
            Self::Consecutive(Place::Row(first)) => Place::Row(first + row as u64),
            Self::Listed(lines) => Place::Line(lines[row]),
        }
    }
}

pub(crate) struct RowBatch<'a> {
    cells: Cells<'a>,
    pub(crate) schema: &'a Schema,
    pub(crate) lines: Lines,
    pub(super) decimals: Decimals,
}

impl<'a> RowBatch<'a> {
    pub(super) fn new(cells: Cells<'a>, schema: &'a Schema, decimals: Decimals) -> Self {
        let lines = match &cells {
            Cells::Text(text) => text.lines.clone(),
            Cells::Typed { first_row, .. } => Lines::Consecutive(Place::Row(first_row + 1)),
        };
        Self { cells, schema, lines, decimals }
    }

    pub(crate) fn len(&self) -> usize {
        self.cells.len()
    }

    /// Converts a column, or returns the first row that does not convert.
    fn convert_column<C: Converter>(&self, column: usize, converter: &mut C) -> Result<Vec<C::Value>, usize> {
        let generated = match (&self.schema.kinds[column], &self.cells) {
            (ColumnKind::Constant(label), _) => Column::Labels(vec![0; self.len()], label.clone()),
            (&ColumnKind::Range { start, step }, &Cells::Typed { first_row, .. }) => {
                let rows = (first_row as i64..).take(self.len());
                Column::Integers(rows.map(|row| start.wrapping_add(row.wrapping_mul(step))).collect())
            }
            _ => return self.cells.map(column, converter),
        };
        Cells::Typed { columns: vec![Some((&generated, None))], rows: 0..self.len(), first_row: 0 }.map(0, converter)
    }

    /// Converts a column with a function that accepts every cell.
    fn map_cells<T: Copy + Default>(&self, column: usize, mut convert: impl FnMut(Cell) -> T) -> Vec<T> {
        self.convert_column(column, &mut |cell: Cell, _| Some(convert(cell))).expect("every cell converts")
    }

    pub(crate) fn find_empty_cells(&self, role: Role) -> Option<Vec<bool>> {
        Some(self.map_cells(self.schema.column(role)?, |cell| cell.is_empty()))
    }

    /// Times, with [`NO_INSTANT`] for an empty cell and [`INVALID_INSTANT`] for one that `format` rejects.
    pub(crate) fn read_times(&self, column: usize, format: &TimeFormat) -> Vec<Instant> {
        self.map_cells(column, |cell| {
            let time = match cell {
                Cell::Integer(integer) => format.convert_integer(integer),
                Cell::Number(number) if *format == TimeFormat::Number => TimeFormat::convert_number(number),
                _ => format.parse_text(cell.text().trim()),
            };
            time.unwrap_or_else(|| if cell.is_empty() { NO_INSTANT } else { INVALID_INSTANT })
        })
    }

    pub(crate) fn read_optional_keys(&self, column: usize) -> Vec<Option<u64>> {
        self.map_cells(column, |cell| cell.key())
    }

    /// Flags with `false` for an empty cell, or `None` if a cell is no flag.
    pub(crate) fn try_read_flags(&self, column: usize) -> Option<Vec<bool>> {
        self.convert_column(column, &mut Flags { accepts_empty: true }).ok()
    }

    pub(crate) fn read_flags_or_false(&self, role: Role) -> Result<Option<Vec<bool>>, IoError> {
        self.read(self.schema.column(role), "true or false", &mut Flags { accepts_empty: true })
    }

    pub(crate) fn read_numbers_or(&mut self, role: Role, default: f64) -> Result<Option<Vec<f64>>, IoError> {
        self.read_numbers(self.schema.column(role), "a finite number", f64::NEG_INFINITY, Some(default))
    }

    /// The entries in a column of a matrix. Calls `inspect_text` with each entry that is stored as text.
    pub(crate) fn read_entries(
        &mut self,
        column: usize,
        mut inspect_text: impl FnMut(&[u8]),
    ) -> Result<Vec<f64>, IoError> {
        let mut decimals = self.decimals;
        let entries = self.read(Some(column), "a finite number", &mut |cell: Cell, row| {
            if let Cell::Text(text) = cell {
                inspect_text(text);
            }
            cell.number(&mut decimals, row).or_else(|| is_zero_placeholder(cell.text().trim()).then_some(0.0))
        })?;
        decimals.locate(&self.decimals, &self.lines);
        self.decimals = decimals;
        Ok(entries.unwrap_or_default())
    }

    /// An error about one cell; `complaint` follows the column's name.
    #[cold]
    pub(crate) fn reject(&self, role: Role, row: usize, complaint: &str) -> IoError {
        self.reject_at(self.schema.column(role).expect("the column was read"), row, complaint)
    }

    fn reject_at(&self, column: usize, row: usize, complaint: &str) -> IoError {
        let header = self.schema.headers[column].trim();
        let name = match self.schema.role_of(column) {
            Some(role) if header.eq_ignore_ascii_case(&role.to_string()) && !self.schema.is_inferred(role) => {
                role.to_string()
            }
            Some(role) => {
                format!("{role} (column {}; if it means something else, pass --column {role}=)", label::quoted(header))
            }
            None => label::quoted(header),
        };
        IoError::content(format!("{name} {complaint}")).at(self.lines.place(row))
    }

    /// Codes of labels, with [`MISSING`] for an empty cell. `None` here and below if there is no such column.
    pub(crate) fn optional_labels(&self, role: Role, dictionary: &Dictionary) -> Result<Option<Vec<u32>>, IoError> {
        self.read(
            self.schema.column(role),
            "a label of at most 4096 bytes, among at most 200 million",
            &mut dictionary.coder(),
        )
    }

    pub(crate) fn labels(&self, role: Role, dictionary: &Dictionary) -> Result<Option<Vec<u32>>, IoError> {
        let codes = self.optional_labels(role, dictionary)?;
        match codes.iter().filter(|codes| holds_missing(codes)).flatten().position(|&code| code == MISSING) {
            Some(row) => Err(self.reject(role, row, "is empty")),
            None => Ok(codes),
        }
    }

    pub(crate) fn numbers(&mut self, role: Role) -> Result<Option<Vec<f64>>, IoError> {
        self.read_numbers(self.schema.column(role), "a finite number", f64::NEG_INFINITY, None)
    }

    /// Numbers, with NaN for a cell that holds no finite one.
    pub(crate) fn guesses(&mut self, role: Role) -> Result<Option<Vec<f64>>, IoError> {
        let mut decimals = self.decimals;
        self.read(self.schema.column(role), "anything", &mut |cell: Cell, row| {
            cell.number(&mut decimals, row).or(Some(f64::NAN))
        })
    }

    /// Numbers that may not be negative. An empty cell is `default`, if there is one.
    pub(crate) fn amounts(&mut self, role: Role, default: Option<f64>) -> Result<Option<Vec<f64>>, IoError> {
        self.read_numbers(self.schema.column(role), "a finite number that is not negative", 0.0, default)
    }

    pub(crate) fn numbers_at(&mut self, column: usize) -> Result<Vec<f64>, IoError> {
        self.read_numbers(Some(column), "a finite number", f64::NEG_INFINITY, None).map(Option::unwrap_or_default)
    }

    fn read_numbers(
        &mut self,
        column: Option<usize>,
        wanted: &str,
        least: f64,
        default: Option<f64>,
    ) -> Result<Option<Vec<f64>>, IoError> {
        let mut converter = Numbers { decimals: self.decimals, least, default };
        let numbers = self.read(column, wanted, &mut converter)?;
        converter.decimals.locate(&self.decimals, &self.lines);
        self.decimals = converter.decimals;
        Ok(numbers)
    }

    pub(crate) fn flags(&self, role: Role) -> Result<Option<Vec<bool>>, IoError> {
        self.read(self.schema.column(role), "true or false", &mut Flags { accepts_empty: false })
    }

    pub(crate) fn keys(&self, role: Role) -> Result<Option<Vec<u64>>, IoError> {
        self.read(self.schema.column(role), "a label", &mut Keys)
    }

    /// Any column as text, in the normal form of labels if `is_label`.
    pub(crate) fn texts(&self, column: usize, is_label: bool) -> Column {
        let mut texts = mdp_core::Labels::default();
        let codes = self.map_cells(column, |cell| {
            let (mut digits, spelled) = (itoa::Buffer::new(), LazyCell::new(|| cell.text()));
            let text = match cell {
                Cell::Integer(integer) => digits.format(integer).into(),
                _ if is_label => label::normalize_label(&spelled),
                _ => Cow::Borrowed(&**spelled),
            };
            texts.push(&text);
            if text.is_empty() { MISSING } else { texts.len() as u32 - 1 }
        });
        Column::Labels(codes, texts.into())
    }

    fn read<C: Converter>(
        &self,
        column: Option<usize>,
        wanted: &str,
        converter: &mut C,
    ) -> Result<Option<Vec<C::Value>>, IoError> {
        let Some(column) = column else { return Ok(None) };
        self.convert_column(column, converter).map(Some).map_err(|failed| {
            let complaint = match self.texts(column, false).text(failed).trim() {
                "" => format!("is empty, but must be {wanted}"),
                text => format!("must be {wanted}, not {}", label::quoted(text)),
            };
            self.reject_at(column, failed, &complaint)
        })
    }
}

/// Finite numbers from `least` up.
struct Numbers {
    decimals: Decimals,
    least: f64,
    /// What an empty cell is.
    default: Option<f64>,
}

impl Converter for Numbers {
    type Value = f64;

    #[inline(always)]
    fn convert(&mut self, cell: Cell, row: usize) -> Option<f64> {
        match cell.number(&mut self.decimals, row) {
            Some(number) => (number >= self.least).then_some(number),
            None => self.default.filter(|_| cell.is_empty()),
        }
    }

    #[inline(always)]
    fn glance(&self, word: u64, length: u64) -> (f64, bool) {
        let (number, is_number) = words::decimal(word, length, !self.decimals.is_watching);
        (number, is_number & (number >= self.least))
    }

    #[inline(always)]
    fn glance_number(&self, number: f64) -> (f64, bool) {
        (number, number.is_finite() & (number >= self.least))
    }

    #[inline(always)]
    fn glance_integer(&self, integer: i64) -> (f64, bool) {
        self.glance_number(integer as f64)
    }
}

struct Flags {
    /// Whether an empty cell is `false`.
    accepts_empty: bool,
}

impl Converter for Flags {
    type Value = bool;

    #[inline(always)]
    fn convert(&mut self, cell: Cell, _: usize) -> Option<bool> {
        cell.flag().or_else(|| (self.accepts_empty && cell.is_empty()).then_some(false))
    }

    #[inline(always)]
    fn glance(&self, word: u64, length: u64) -> (bool, bool) {
        const LOWER_CASE: u64 = 0x20_2020_2020;
        let is_word = |text: &[u8; 8], letters: u64| {
            (length == letters) & (((word | LOWER_CASE) ^ u64::from_le_bytes(*text)) << (64 - 8 * letters) == 0)
        };
        let is_digit = |digit: u8| (length == 1) & (word as u8 == digit);
        let is_true = is_word(b"true    ", 4) | is_digit(b'1');
        (is_true, is_true | is_word(b"false   ", 5) | is_digit(b'0'))
    }

    #[inline(always)]
    fn glance_integer(&self, integer: i64) -> (bool, bool) {
        (integer == 1, (0..=1).contains(&integer))
    }

    #[inline(always)]
    fn glance_flag(&self, flag: bool) -> (bool, bool) {
        (flag, true)
    }
}

struct Keys;

impl Converter for Keys {
    type Value = u64;

    #[inline(always)]
    fn convert(&mut self, cell: Cell, _: usize) -> Option<u64> {
        cell.key()
    }

    #[inline(always)]
    fn glance(&self, word: u64, length: u64) -> (u64, bool) {
        words::whole(word, length)
    }

    #[inline(always)]
    fn glance_integer(&self, integer: i64) -> (u64, bool) {
        (integer as u64, true)
    }
}
