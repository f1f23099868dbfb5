//! Removes the row and the column of totals from a matrix.

use super::{MAX_ROUNDING_ERROR, table::Grid};
use crate::{
    IoError, normalize_label, quoted,
    table::schema::matrix_shape::{is_total, may_be_total},
};

/// With fewer parts, a state could too easily equal their sum by chance.
const MIN_PART_COUNT: usize = 2;

fn remove_column(grid: &mut Grid, column: usize) {
    grid.column_labels.remove(column);
    for row in &mut grid.rows {
        row.entries.retain(|entry| entry.0 != column);
        row.entries.iter_mut().filter(|entry| entry.0 > column).for_each(|entry| entry.0 -= 1);
    }
}

/// `is_declared` tells whether the options declare the table to be a matrix.
pub(super) fn remove(grid: &mut Grid, is_declared: bool) -> Result<(), IoError> {
    grid.rows.retain(|row| !row.label.as_deref().is_some_and(is_total));
    while let Some(column) = grid.column_labels.iter().position(|label| is_total(label)) {
        remove_column(grid, column);
    }

    // Totals under any other name are recognized by their entries.
    let Some(last_column) = grid.column_labels.len().checked_sub(1) else { return Ok(()) };
    let is_integer = grid.rows.iter().flat_map(|row| &row.entries).all(|entry| entry.1.fract() == 0.0);
    let tolerance = if is_integer { 0.0 } else { MAX_ROUNDING_ERROR };
    let is_close = |sum: f64, total: f64| (sum - total).abs() <= tolerance * total;
    let mut column_parts = vec![0.0; grid.column_labels.len()];
    let mut column_totals = column_parts.clone();
    let mut has_total_column = last_column >= MIN_PART_COUNT;
    let mut has_only_distributions = true;
    for (index, row) in grid.rows.iter().enumerate() {
        let sums = if index + 1 == grid.rows.len() { &mut column_totals } else { &mut column_parts };
        row.entries.iter().for_each(|&(column, value)| sums[column] += value);
        let sum: f64 = row.entries.iter().map(|entry| entry.1).sum();
        let last = row.entries.last().filter(|entry| entry.0 == last_column).map_or(0.0, |entry| entry.1);
        has_total_column &= is_close(sum - last, last);
        has_only_distributions &= [0.0, 1.0, 100.0].iter().any(|&total| is_close(sum, total));
    }
    let has_total_row = grid.rows.len() > MIN_PART_COUNT
        && column_parts.iter().zip(&column_totals).all(|(&sum, &total)| is_close(sum, total));
    let is_header = |label: &str| grid.column_labels.iter().any(|header| normalize_label(header) == label);
    let is_row_label = |label: &str| grid.rows.iter().any(|row| row.label.as_deref() == Some(label));
    let column_label = normalize_label(&grid.column_labels[last_column]);
    let row_label = grid.rows.last().and_then(|row| row.label.as_deref());
    let are_labels_matched = grid.rows.iter().all(|row| row.label.as_deref().is_some_and(is_header));

    let removes_both = has_total_row && has_total_column && row_label.is_some();
    let removes_row = removes_both
        || (has_total_row && row_label.is_some_and(|label| !is_header(label)) && grid.rows.len() > last_column + 1);
    let is_extra_column = has_total_column && !is_row_label(&column_label) && grid.rows.len() <= last_column;
    let could_be_state = is_integer && are_labels_matched && !may_be_total(&column_label);
    if has_only_distributions {
        return Ok(());
    } else if is_extra_column && could_be_state && !removes_both && !is_declared {
        return Err(IoError::content(format!(
            "the column {} equals the sum of the others; name it Total if it holds totals, or pass --layout matrix if it \
             is a state",
            quoted(&column_label)
        )));
    }
    if removes_both || (is_extra_column && !could_be_state) {
        remove_column(grid, last_column);
    }
    if removes_row {
        grid.rows.pop();
    }
    Ok(())
}
