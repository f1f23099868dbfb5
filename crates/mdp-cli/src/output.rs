//! Where a result goes, and in what form.

use std::{
    io::{self, IsTerminal, Write},
    path::{Path, PathBuf},
};

use comfy_table::{CellAlignment, presets};
use mdp_toolkit::{
    Error, Report,
    io::{
        Column, Format, IoError, Table, TableSchema, printable, save_table, save_tables, write_atomically,
        write_json_rows, write_rows, write_text,
    },
    rounded,
};
use serde_json::{Value, json};

use crate::options::{Output, Style};

/// The rows that a terminal gets unless a table was asked for.
const SCREEN_ROWS: usize = 100;

#[derive(Clone, Copy)]
pub(crate) struct Seconds {
    pub(crate) read: f64,
    pub(crate) solve: f64,
}

pub(crate) enum Destination {
    /// In the format that the extension names.
    Data(PathBuf),
    Styled(Option<PathBuf>, Style),
    Screen,
}

impl Destination {
    /// Checks the options before any work is done.
    pub(crate) fn new(output: &Output) -> Result<Self, Error> {
        let Some(path) = output.path.clone().filter(|path| path.as_os_str() != "-") else {
            return Ok(match output.format {
                None if io::stdout().is_terminal() => Self::Screen,
                style => Self::Styled(None, style.unwrap_or(Style::Csv)),
            });
        };
        let name = printable(&path.to_string_lossy()).into_owned();
        if path.parent().is_some_and(|folder| !folder.as_os_str().is_empty() && !folder.is_dir()) {
            return Err(Error::Io(IoError {
                file: Some(name),
                ..io::Error::new(io::ErrorKind::NotFound, "its folder does not exist").into()
            }));
        }
        let extension = path.extension().map(|extension| extension.to_ascii_lowercase());
        match (Format::of(&path), output.format) {
            (Some(_), None) | (Some(Format::Text { .. }), Some(Style::Csv)) => Ok(Self::Data(path)),
            (Some(_), Some(_)) => Err(Error::Usage(format!("--format contradicts the extension of {name}"))),
            (None, Some(style)) => Ok(Self::Styled(Some(path), style)),
            (None, None) if extension.is_none() => Ok(Self::Data(path)),
            (None, None) if extension.is_some_and(|extension| extension == "json") => {
                Ok(Self::Styled(Some(path), Style::Json))
            }
            (None, None) => Err(Error::Usage(format!(
                "the extension of {name} names no format; use .csv, .tsv, .parquet, .npz or .json, or --format"
            ))),
        }
    }

    pub(crate) fn is_file(&self) -> bool {
        matches!(self, Self::Data(_) | Self::Styled(Some(_), _))
    }

    pub(crate) fn npz(&self) -> Option<&Path> {
        if let Self::Data(path) = self {
            Some(&**path).filter(|path| Format::of(path) == Some(Format::Npz))
        } else {
            None
        }
    }

    /// Whether rows can be written as they come.
    pub(crate) fn can_stream(&self) -> bool {
        matches!(self, Self::Data(_) | Self::Styled(None, Style::Csv)) && self.npz().is_none()
    }

    /// Writes the tables that `produce` hands to its argument, which share their labels.
    pub(crate) fn stream(
        &self,
        produce: impl FnOnce(&mut (dyn FnMut(&Table) -> Result<(), IoError> + Send)) -> Result<(), Error>,
    ) -> Result<(), Error> {
        if let Self::Data(path) = self {
            return save_tables(path, true, produce);
        }
        let mut is_first = true;
        produce(&mut |table| {
            Ok(if std::mem::take(&mut is_first) { write_text } else { write_rows }(table, b',', &mut io::stdout())?)
        })
    }

    pub(crate) fn write(&self, report: &Report, schema: Option<&TableSchema>, seconds: Seconds) -> Result<(), IoError> {
        let styled = |style, sink: &mut (dyn Write + Send)| {
            match style {
                Style::Table => write_aligned(&report.table, usize::MAX, sink),
                Style::Csv => write_text(&report.table, b',', sink),
                Style::Json => write_json(report, schema, seconds, sink),
            }?;
            Ok(sink.flush()?)
        };
        match self {
            Self::Data(path) => save_table(&report.table, path),
            Self::Styled(Some(path), style) => write_atomically(path, |file| styled(*style, file)),
            Self::Styled(None, style) => styled(*style, &mut io::stdout()),
            Self::Screen => Ok(write_aligned(&report.table, SCREEN_ROWS, &mut io::stdout())?),
        }
    }
}

fn write_json(
    report: &Report,
    schema: Option<&TableSchema>,
    seconds: Seconds,
    sink: &mut (dyn Write + Send),
) -> io::Result<()> {
    let number = |number: f64| if number.is_infinite() { Value::from(number.to_string()) } else { number.into() };
    let columns = schema.iter().flat_map(|schema| &schema.columns);
    let fields = [
        ("columns", columns.map(|(role, header)| (role.to_string(), json!(header))).collect()),
        ("error_bound", json!(report.error_bound)),
        ("return", json!(report.expected_return.map(number))),
        ("interval", json!(report.interval.map(|interval| interval.map(number)))),
        ("logged_return", json!(report.logged_return)),
        ("gain", json!(report.gain.map(number))),
        ("gain_interval", json!(report.gain_interval)),
        ("policy_changed", json!(report.policy_changed)),
        ("markov_p_value", json!(report.markov_p_value)),
        ("effective_sample_size", json!(report.effective_sample_size)),
        ("seconds", json!({"read": seconds.read, "solve": seconds.solve})),
        ("notes", json!(report.notes)),
    ];
    sink.write_all(b"{")?;
    fields.iter().try_for_each(|(name, value)| write!(sink, "\"{name}\":{value},"))?;
    sink.write_all(b"\"rows\":")?;
    write_json_rows(&report.table, sink)?;
    sink.write_all(b"}\n")
}

fn write_aligned(table: &Table, most_rows: usize, sink: &mut dyn Write) -> io::Result<()> {
    let mut aligned = comfy_table::Table::new();
    aligned.load_style(presets::NOTHING).set_header(table.columns().iter().map(|column| printable(&column.0)));
    for row in 0..table.row_count().min(most_rows) {
        aligned.add_row(table.columns().iter().map(|(_, column)| match column {
            Column::Numbers(numbers) if !numbers[row].is_nan() => rounded(numbers[row], 7),
            _ => printable(&column.text(row)).into_owned(),
        }));
    }
    for (aligned, (_, column)) in aligned.column_iter_mut().zip(table.columns()) {
        aligned.set_padding((0, 2));
        if matches!(column, Column::Numbers(_) | Column::Integers(_)) {
            aligned.set_cell_alignment(CellAlignment::Right);
        }
    }
    writeln!(sink, "{}", aligned.trim_fmt())?;
    match table.row_count().saturating_sub(most_rows) {
        0 => Ok(()),
        more => writeln!(sink, "… and {more} more rows; see them all with -o FILE or --format table"),
    }
}
