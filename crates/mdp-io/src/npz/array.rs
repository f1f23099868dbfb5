//! Reads the arrays of an archive. Memory is taken as data arrives, never on the word of a header.

use std::io::{self, Read, Seek};

use mdp_core::Labels;
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar, TypeStr};
use zip::ZipArchive;

use crate::{Column, IoError, label::find_invalid_label, limits, quoted};

const HEADER_BYTES: usize = 1024;
const BLOCK: usize = 1 << 13;

pub(super) struct Archive<R>(ZipArchive<R>);

fn damaged(error: impl std::fmt::Display) -> IoError {
    IoError::content(format!("it is not a whole, readable .npz or .npy file ({error})"))
}

impl<R: Read + Seek> Archive<R> {
    pub(super) fn new(source: R) -> Result<Self, IoError> {
        ZipArchive::new(source).map(Self).map_err(damaged)
    }

    pub(super) fn names(&self) -> Vec<String> {
        self.0.file_names().filter_map(|name| Some(name.ok()?.strip_suffix(".npy")?.to_owned())).collect()
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.0.index_for_name(&format!("{name}.npy")).is_some()
    }

    pub(super) fn optional(&mut self, name: &str) -> Result<Option<Array<'_>>, IoError> {
        if self.has(name) { self.array(name).map(Some) } else { Ok(None) }
    }

    pub(super) fn array(&mut self, name: &str) -> Result<Array<'_>, IoError> {
        let file = self.0.by_name(&format!("{name}.npy")).map_err(|error| damaged(format!("array {name}: {error}")))?;
        Array::new(name, file.size(), file)
    }
}

pub(super) struct Array<'a> {
    name: String,
    pub(super) shape: Vec<usize>,
    kind: TypeStr,
    width: usize,
    is_fortran: bool,
    /// The entries not yet read.
    pub(super) left: usize,
    bytes: Box<dyn Read + 'a>,
    block: Vec<u8>,
}

impl<'a> Array<'a> {
    /// Reads the header of an `.npy` stream of `size` bytes.
    pub(super) fn new(name: &str, size: u64, mut file: impl Read + 'a) -> Result<Self, IoError> {
        let reject = |cause: &str| IoError::content(format!("the array {} {cause}", quoted(name)));
        let mut top = Vec::new();
        file.by_ref().take(HEADER_BYTES as u64).read_to_end(&mut top).map_err(damaged)?;
        // The header's length takes two bytes in version 1 and four later. It is a Python literal, and its parser recurses.
        let (prefix, text) = top.split_at(top.len().min(if top.get(6) == Some(&1) { 10 } else { 12 }));
        let length = prefix.iter().skip(8).rfold(0, |length, &byte| length << 8 | usize::from(byte));
        if length > HEADER_BYTES || text.iter().take(length).filter(|byte| b"([{".contains(byte)).count() > 2 {
            return Err(reject("has records or an oversized header; save plain arrays"));
        }
        let mut rest = io::Cursor::new(top);
        let header = NpyHeader::from_reader(&mut rest).map_err(damaged)?;
        let kind = match header.dtype() {
            _ if header.uses_pickled_array() => {
                return Err(reject("holds pickled objects, which are never loaded; save numbers or strings"));
            }
            DType::Plain(kind) => kind,
            _ => return Err(reject("has records; save plain arrays")),
        };
        let shape: Vec<usize> = header.shape().iter().map(|&length| length as usize).collect();
        let width = kind.num_bytes().unwrap_or(0);
        let left = shape.iter().fold(1_usize, |count, &length| count.saturating_mul(length));
        if left.max(shape.iter().copied().max().unwrap_or(0)) > limits::BRANCHES {
            return Err(IoError::limit(format!("the declared size {shape:?} of {}", quoted(name)), limits::BRANCHES));
        } else if width > 4 * limits::LABEL_BYTES || (width == 0 && left > 0) {
            return Err(reject("has entries of an unusable size"));
        } else if left as u64 * width as u64 + rest.position() != size {
            return Err(damaged(format!(
                "the array {} declares the shape {shape:?}, but its size differs",
                quoted(name)
            )));
        }
        let (name, is_fortran, bytes) = (name.to_owned(), header.order() == Order::Fortran, Box::new(rest.chain(file)));
        Ok(Array { name, shape, kind, width, is_fortran, left, bytes, block: Vec::new() })
    }

    /// Reads the next entries into `block`, least significant byte first.
    fn next_block(&mut self, unit: usize) -> Result<(), IoError> {
        let count = self.left.min((8 * BLOCK / self.width).max(1));
        self.block.resize(count * self.width, 0);
        self.bytes.read_exact(&mut self.block).map_err(damaged)?;
        self.left -= count;
        if self.left == 0 {
            // The checksum is tested at the end of the stream.
            self.bytes.read_to_end(&mut Vec::new()).map_err(damaged)?;
        }
        if self.kind.endianness() == Endianness::Big {
            self.block.chunks_mut(unit).for_each(<[u8]>::reverse);
        }
        Ok(())
    }

    /// Appends the next block of entries, of any numeric type.
    pub(super) fn append_numbers(&mut self, numbers: &mut Vec<f64>) -> Result<(), IoError> {
        self.next_block(self.width)?;
        macro_rules! append {
            ($from_bytes:expr) => {
                numbers.extend(self.block.as_chunks().0.iter().map(|&bytes| $from_bytes(bytes) as f64))
            };
        }
        match (self.kind.type_char(), self.width) {
            (TypeChar::Float, 8) => append!(f64::from_le_bytes),
            (TypeChar::Float, 4) => append!(f32::from_le_bytes),
            (TypeChar::Float, 2) => append!(|bytes| npyz::half::f16::from_le_bytes(bytes).to_f32()),
            (TypeChar::Int, 8) => append!(i64::from_le_bytes),
            (TypeChar::Int, 4) => append!(i32::from_le_bytes),
            (TypeChar::Int, 2) => append!(i16::from_le_bytes),
            (TypeChar::Int, 1) => append!(i8::from_le_bytes),
            (TypeChar::Uint, 8) => append!(u64::from_le_bytes),
            (TypeChar::Uint, 4) => append!(u32::from_le_bytes),
            (TypeChar::Uint, 2) => append!(u16::from_le_bytes),
            (TypeChar::Uint | TypeChar::Bool, 1) => append!(u8::from_le_bytes),
            _ => {
                let (name, kind) = (quoted(&self.name), &self.kind);
                return Err(IoError::content(format!(
                    "the array {name} has type {kind}; save it as float64, or as real numbers of fewer bits"
                )));
            }
        }
        Ok(())
    }

    fn check_held(&self) -> Result<(), IoError> {
        if self.left <= limits::DENSE_ENTRIES {
            return Ok(());
        }
        Err(IoError::limit(
            format!("the declared size {:?} of {}", self.shape, quoted(&self.name)),
            limits::DENSE_ENTRIES,
        ))
    }

    /// All entries, in row-major order.
    pub(super) fn into_numbers(mut self) -> Result<Vec<f64>, IoError> {
        self.check_held()?;
        let mut numbers = Vec::new();
        while self.left > 0 {
            self.append_numbers(&mut numbers)?;
        }
        if !self.is_fortran {
            return Ok(numbers);
        }
        let stored_at = |entry: usize| {
            self.shape
                .iter()
                .rev()
                .fold((0, entry), |(at, rest), &length| (at * length + rest % length, rest / length))
                .0
        };
        Ok((0..numbers.len()).map(|entry| numbers[stored_at(entry)]).collect())
    }

    /// All entries, with strings and 64-bit integers kept exactly.
    pub(super) fn into_column(mut self) -> Result<Column, IoError> {
        self.check_held()?;
        let (mut texts, mut integers) = (Labels::default(), Vec::new());
        let kind = (self.kind.type_char(), self.width);
        if !matches!(kind, (TypeChar::UnicodeStr | TypeChar::ByteStr, _) | (TypeChar::Int | TypeChar::Uint, 8)) {
            return self.into_numbers().map(Column::Numbers);
        }
        while self.left > 0 {
            self.next_block(match kind.0 {
                TypeChar::UnicodeStr => 4,
                TypeChar::ByteStr => 1,
                _ => 8,
            })?;
            if kind.0 == TypeChar::Int {
                integers.extend(self.block.as_chunks().0.iter().map(|&bytes| i64::from_le_bytes(bytes)));
                continue;
            }
            for entry in self.block.chunks(self.width) {
                let text = match kind.0 {
                    TypeChar::UnicodeStr => {
                        entry.as_chunks().0.iter().map(|&bytes| char::from_u32(u32::from_le_bytes(bytes))).collect()
                    }
                    TypeChar::ByteStr => String::from_utf8(entry.to_vec()).ok(),
                    _ => entry.first_chunk().map(|&bytes| u64::from_le_bytes(bytes).to_string()),
                };
                let not_unicode = || IoError::content(format!("the array {} is not Unicode text", quoted(&self.name)));
                texts.push(text.ok_or_else(not_unicode)?.trim_end_matches('\0'));
            }
        }
        Ok(if kind.0 == TypeChar::Int {
            Column::Integers(integers)
        } else {
            Column::Labels((0..texts.len() as u32).collect(), texts.into())
        })
    }

    /// As [`into_column`](Self::into_column), for a column that names states or actions.
    pub(super) fn into_label_column(self) -> Result<Column, IoError> {
        let is_single = self.kind.type_char() == TypeChar::Float && self.width == 4;
        self.into_column().map(|column| if is_single { column.with_single_floats_as_typed() } else { column })
    }

    /// All entries as labels, which must be distinct.
    pub(super) fn into_labels(self) -> Result<Labels, IoError> {
        if self.left > limits::LABELS {
            return Err(IoError::limit("the number of labels", limits::LABELS));
        }
        let (name, column) = (self.name.clone(), self.into_label_column()?);
        if let Column::Integers(integers) = &column
            && integers.is_sorted_by(|left, right| left < right)
        {
            let mut labels = Labels::default();
            integers.iter().for_each(|&integer| labels.push(itoa::Buffer::new().format(integer)));
            return Ok(labels);
        }
        let labels: Labels =
            (0..column.len()).map(|row| crate::normalize_label(&column.text(row)).into_owned()).collect();
        if find_invalid_label(&labels).is_none() {
            return Ok(labels);
        }
        // A stored model may tell apart labels that now have one normal form, such as 1 and 1.00.
        let labels: Labels = (0..column.len()).map(|row| column.text(row).trim().to_owned()).collect();
        match find_invalid_label(&labels) {
            Some(label) => {
                Err(IoError::content(format!("in {name}, the label {} is empty or comes twice", quoted(label))))
            }
            None => Ok(labels),
        }
    }
}
