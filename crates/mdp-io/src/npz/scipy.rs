//! The archives of `scipy.sparse.save_npz`.

use std::io::{Read, Seek};

use super::array::Archive;
use crate::{Dataset, IoError, ReadOptions, SparseArray, TransitionArray, limits, load_arrays, quoted};

pub(super) fn is_sparse_matrix(archive: &Archive<impl Read + Seek>) -> bool {
    ["format", "shape", "data"].iter().all(|name| archive.has(name))
}

fn report_inconsistency() -> IoError {
    IoError::content("the index arrays of the sparse matrix do not fit its shape or its data")
}

/// Reads integers from 0 to `max`.
fn read_indices(archive: &mut Archive<impl Read + Seek>, name: &str, max: usize) -> Result<Vec<usize>, IoError> {
    let convert = |number: f64| Some(number as usize).filter(|&index| index as f64 == number && index <= max);
    archive
        .array(name)?
        .into_numbers()?
        .into_iter()
        .map(convert)
        .collect::<Option<_>>()
        .ok_or_else(report_inconsistency)
}

pub(super) fn read(archive: &mut Archive<impl Read + Seek>, options: &ReadOptions) -> Result<Dataset, IoError> {
    let format = archive.array("format")?.into_labels()?.iter().collect::<String>();
    let size = match read_indices(archive, "shape", usize::MAX)?[..] {
        [rows, _] if rows > limits::LABELS => return Err(IoError::limit("the number of states", limits::LABELS)),
        [rows, columns] if rows == columns && rows > 0 => rows,
        ref shape => {
            return Err(IoError::content(format!("the sparse matrix has shape {shape:?}, but must be square")));
        }
    };
    let data = archive.array("data")?.into_numbers()?;
    let (major_name, minor_name) = match &*format {
        "csr" | "csc" => ("indptr", "indices"),
        "coo" => ("row", "col"),
        _ => return Err(IoError::content(format!("the sparse format {} is not read; save tocsr()", quoted(&format)))),
    };
    let minor_indices = read_indices(archive, minor_name, size - 1)?;
    let major_indices = if format == "coo" {
        read_indices(archive, major_name, size - 1)?
    } else {
        let offsets = read_indices(archive, major_name, data.len())?;
        if offsets.len() != size + 1 || !offsets.is_sorted() {
            return Err(report_inconsistency());
        }
        let lines = offsets.array_windows().enumerate();
        lines.flat_map(|(index, [start, end])| std::iter::repeat_n(index, end - start)).collect()
    };
    if major_indices.len() != data.len() || minor_indices.len() != data.len() {
        return Err(report_inconsistency());
    }
    let (rows, columns) = if format == "csc" { (minor_indices, major_indices) } else { (major_indices, minor_indices) };
    let entries =
        rows.into_iter().zip(columns).zip(data).map(|((row, column), value)| (row as u32, column as u32, value));
    let matrix = crate::load::matrix::compress_entries(size, entries.collect());
    let (row_offsets, columns, values) = matrix.parts();
    load_arrays(
        TransitionArray::Sparse(SparseArray { column_count: size, row_offsets, columns, values }),
        None,
        options,
    )
}
