//! numpy archives: the native format, dense models, and tables with an array for each column.

mod array;
mod dense;
mod native;
mod scipy;
mod writer;

use std::{
    fs::File,
    io::{Seek, Write},
    path::Path,
    sync::Arc,
};

use array::Archive;
pub use dense::save_dense;
use mdp_core::Labels;
pub(crate) use native::{read_native, write_native};
use writer::NpzWriter;

use crate::{
    Column, Dataset, Format, Input, IoError, ReadOptions, Role, Table, table::schema::role::Hint, write_atomically,
};

fn path_of(input: &Input) -> Option<&Path> {
    if let Input::Path(path) = input {
        Some(&**path).filter(|path| Format::of(path) == Some(Format::Npz))
    } else {
        None
    }
}

pub(crate) fn holds_model(path: &Path) -> bool {
    let archive = File::open(path).map_err(IoError::from).and_then(Archive::new);
    Format::of(path) == Some(Format::Npz)
        && archive.is_ok_and(|archive| archive.has(native::VERSION_ARRAY) || archive.has("P"))
}

/// The model in an input, if it is an `.npy`, or an `.npz` that holds one.
pub(crate) fn read_model(input: &Input, options: &ReadOptions) -> Result<Option<Dataset>, IoError> {
    let dataset = match (input, path_of(input)) {
        (Input::Path(path), _) if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("npy")) => {
            dense::read_npy(path, options)?
        }
        (_, Some(path)) => match Archive::new(File::open(path)?)? {
            archive if archive.has(native::VERSION_ARRAY) => {
                options.check_not_transposed()?;
                let mut dataset = read_native(&|| File::open(path))?;
                if options.weights_are_counts {
                    dataset.count_by_weights();
                }
                dataset
            }
            mut archive if archive.has("P") => dense::read(&mut archive, options)?,
            mut archive if scipy::is_sparse_matrix(&archive) => scipy::read(&mut archive, options)?,
            _ => return Ok(None),
        },
        _ => return Ok(None),
    };
    Ok(Some(dataset))
}

/// The one-dimensional arrays that are as long as that of the states, as a table.
pub(crate) fn read_table(path: &Path, given_columns: &[(Role, String)]) -> Result<Table, IoError> {
    let mut archive = Archive::new(File::open(path)?)?;
    let names = archive.names();
    let get_role = |name: &str| Role::of_header_among(name, given_columns);
    let states = names.iter().find(|name| get_role(name) == Some(Role::State));
    let Some(states) = states.or_else(|| names.iter().find(|name| Hint::from_header(name) == Some(Hint::Source)))
    else {
        let all = names.iter().take(20).map(|name| crate::quoted(name)).collect::<Vec<_>>().join(", ");
        return Err(IoError::content(format!(
            "the arrays {all} are neither a dense model (P and R), a policy (pi) nor columns (state, …)"
        )));
    };
    let length = archive.array(states)?.shape.first().copied().unwrap_or(0);
    let mut table = Table::default();
    for name in &names {
        let mut read_column = || {
            let array = archive.array(name)?;
            if array.shape != [length] && array.shape != [length, 1] {
                let shape = &array.shape;
                return Err(IoError::content(format!(
                    "the array {name} has shape {shape:?}, but a column needs [{length}]"
                )));
            }
            if get_role(name).is_none_or(Role::holds_labels) { array.into_label_column() } else { array.into_column() }
        };
        // An array without a role may be of any shape and type.
        table =
            table.with_optional(name, if get_role(name).is_some() { Some(read_column()?) } else { read_column().ok() });
    }
    Ok(table)
}

/// An array of probabilities in an `.npz`, if there is one by that name, as a table with a column for each axis.
pub(crate) fn array_as_table(input: &Input, name: &str, axes: &[&str]) -> Result<Option<Input>, IoError> {
    let Some(path) = path_of(input) else { return Ok(None) };
    let mut archive = Archive::new(File::open(path)?)?;
    if !archive.has(name) {
        return Ok(None);
    }
    let array = archive.array(name)?;
    let shape = array.shape.clone();
    if shape.len() != axes.len() {
        return Err(IoError::content(format!("{name} has shape {shape:?}, but needs the axes {}", axes.join(" × "))));
    }
    let probabilities = array.into_numbers()?;
    let mut table = Table::default();
    for (axis, &role) in axes.iter().enumerate() {
        let (stride, labels) =
            (shape[axis + 1..].iter().product::<usize>(), dense::labels(&mut archive, role, shape[axis])?);
        let codes = (0..probabilities.len()).map(|entry| (entry / stride % shape[axis]) as u32).collect();
        table = table.with(role, Column::Labels(codes, Arc::new(labels)));
    }
    Ok(Some(Input::Table(input.name(), Arc::new(table.with("probability", Column::Numbers(probabilities))))))
}

pub(crate) fn write_table(table: &Table, sink: impl Write + Seek) -> Result<(), IoError> {
    let mut writer = NpzWriter::new(sink);
    for (name, column) in table.columns() {
        match column {
            Column::Labels(codes, labels) => writer.labels(name, labels, codes.iter().copied())?,
            Column::Numbers(numbers) => writer.vector(name, numbers)?,
            Column::Integers(integers) => writer.vector(name, integers)?,
            Column::Flags(flags) => writer.vector(name, flags)?,
        }
    }
    writer.finish()
}

/// Saves a row-major matrix as `Phi` in an `.npz`, with the labels of its rows as `state` and of its columns as
/// `next_state`, and its `error_bound`.
///
/// # Errors
/// If the file cannot be written; an earlier one is then left whole.
pub fn save_matrix(
    entries: &[f64],
    [rows, columns]: [&Labels; 2],
    error_bound: f64,
    path: &Path,
) -> Result<(), IoError> {
    write_atomically(path, |file| {
        let mut writer = NpzWriter::new(file);
        writer.array("Phi", &[rows.len(), columns.len()], entries.iter().copied())?;
        writer.all_labels("state", rows)?;
        writer.all_labels("next_state", columns)?;
        writer.array("error_bound", &[], [error_bound])?;
        writer.finish()
    })
}
