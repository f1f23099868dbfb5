//! JSON.

use std::{
    borrow::Cow,
    fmt::Write as _,
    io::{self, Write},
};

use super::text::{push_plain, rendered_labels};
use crate::{Column, MISSING, Table, label};

/// Writes the rows as an array of objects. Labels and infinities are strings, and an empty cell is null.
///
/// # Errors
/// If the sink does.
pub fn write_json_rows(table: &Table, sink: &mut (dyn Write + Send)) -> io::Result<()> {
    let labels = rendered_labels(table, string);
    let keys: Vec<String> = table.columns().iter().map(|column| format!("{}:", string(&column.0))).collect();
    sink.write_all(b"[")?;
    super::write_blocks(table.row_count(), sink, |rows, text| {
        for row in rows {
            text.extend_from_slice(if row == 0 { b"\n{" } else { b",\n{" });
            for (((_, column), labels), key) in table.columns().iter().zip(&labels).zip(&keys) {
                text.extend_from_slice(key.as_bytes());
                match column {
                    Column::Labels(codes, _) if codes[row] == MISSING => text.extend_from_slice(b"\"\""),
                    Column::Labels(codes, _) => text.extend_from_slice(labels.get(codes[row] as usize).as_bytes()),
                    Column::Numbers(numbers) if numbers[row].is_nan() => text.extend_from_slice(b"null"),
                    Column::Numbers(numbers) if numbers[row].is_infinite() => {
                        text.extend(format!("\"{}\"", numbers[row]).bytes())
                    }
                    _ => push_plain(column, row, text),
                }
                text.push(b',');
            }
            text.pop();
            text.push(b'}');
        }
    })?;
    sink.write_all(b"\n]")
}

/// Escapes more than JSON asks: every character that a terminal might obey.
fn string(text: &str) -> Cow<'_, str> {
    let mut json = String::from('"');
    for character in text.chars() {
        match character {
            '"' | '\\' => json.extend(['\\', character]),
            _ if label::is_active(character) => {
                write!(json, "\\u{:04x}", u32::from(character)).expect("a string takes any text")
            }
            _ => json.push(character),
        }
    }
    (json + "\"").into()
}
