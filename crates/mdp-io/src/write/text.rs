//! CSV and TSV.

use std::{
    borrow::Cow,
    io::{self, Write},
};

use mdp_core::Labels;
use rayon::prelude::*;

use crate::{Column, MISSING, Table, label};

/// Writes a header and the rows. Numbers read back exactly, and no label can act as a formula or a terminal escape.
///
/// # Errors
/// If the sink does.
pub fn write_text(table: &Table, separator: u8, sink: &mut (dyn Write + Send)) -> io::Result<()> {
    let names: Vec<_> = table.columns().iter().map(|column| field(&column.0, separator)).collect();
    writeln!(sink, "{}", names.join(char::from(separator).encode_utf8(&mut [0; 4])))?;
    write_rows(table, separator, sink)
}

/// Writes more rows below those of [`write_text`].
///
/// # Errors
/// If the sink does.
pub fn write_rows(table: &Table, separator: u8, sink: &mut (dyn Write + Send)) -> io::Result<()> {
    let fields = rendered_labels(table, |label| field(label, separator));
    // Preparing labels pays only for those that repeat.
    let short: Vec<Vec<_>> =
        fields.iter().map(|fields| fields.iter().take(table.row_count() / 4).map(short_field).collect()).collect();
    super::write_blocks(table.row_count(), sink, |rows, text| {
        for row in rows {
            for (((_, column), fields), short) in table.columns().iter().zip(&fields).zip(&short) {
                match column {
                    Column::Labels(codes, _)
                        if let Some(field @ [.., length @ 1..16]) = short.get(codes[row] as usize) =>
                    {
                        text.extend_from_slice(field);
                        text.truncate(text.len() - field.len() + usize::from(*length));
                    }
                    Column::Labels(codes, _) if codes[row] == MISSING => {}
                    Column::Labels(codes, _) => text.extend_from_slice(fields.get(codes[row] as usize).as_bytes()),
                    _ => push_plain(column, row, text),
                }
                text.push(separator);
            }
            text.pop();
            text.push(b'\n');
        }
    })
}

/// A field and, in the last byte, its length, which is copied without a call. All 0 if it does not fit.
fn short_field(field: &str) -> [u8; 16] {
    let mut short = [0; 16];
    if field.len() < short.len() {
        short[..field.len()].copy_from_slice(field.as_bytes());
        short[15] = field.len() as u8;
    }
    short
}

/// For each column, its labels as they are to be written.
pub(super) fn rendered_labels(table: &Table, render: impl Fn(&str) -> Cow<'_, str> + Sync) -> Vec<Labels> {
    let rendered = |column: &Column| {
        if let Column::Labels(_, labels) = column { labels.iter().map(&render).collect() } else { Labels::default() }
    };
    let one_thread_takes = if table.row_count() < 1 << 13 { usize::MAX } else { 1 };
    table.columns().par_iter().with_min_len(one_thread_takes).map(|column| rendered(&column.1)).collect()
}

fn field(label: &str, separator: u8) -> Cow<'_, str> {
    if label.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
        return label.into();
    }
    let guarded = label::guard(label);
    // Spreadsheets also split at semicolons or commas, where a formula could begin.
    let needs_quotes = guarded.bytes().any(|byte| byte == separator || b"\",;\t\n".contains(&byte));
    if needs_quotes { format!("\"{}\"", guarded.replace('"', "\"\"")).into() } else { guarded }
}

/// Appends a cell that is no label.
#[inline]
pub(crate) fn push_plain(column: &Column, row: usize, text: &mut Vec<u8>) {
    match column {
        Column::Numbers(numbers) => push_number(numbers[row], text),
        Column::Integers(integers) => text.extend_from_slice(itoa::Buffer::new().format(integers[row]).as_bytes()),
        Column::Flags(flags) => text.extend_from_slice(if flags[row] { b"true" } else { b"false" }),
        Column::Labels(..) => {}
    }
}

#[inline]
fn push_number(number: f64, text: &mut Vec<u8>) {
    if f64::from(number as i32) == number {
        text.extend_from_slice(itoa::Buffer::new().format(number as i32).as_bytes());
    } else if !number.is_nan() {
        text.extend_from_slice(zmij::Buffer::new().format(number).as_bytes());
    }
}
