//! Recognizes a table that holds a transition matrix.

use foldhash::HashSet;

use super::{
    Preview, Schema,
    role::{Hint, simplified},
};
use crate::{Role, normalize_label, read::parse_number};

/// The number of columns whose cells are examined.
const SAMPLED_COLUMNS: usize = 8;

/// Where the labels of a matrix are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct MatrixShape {
    /// The column of row labels.
    pub(crate) label_column: Option<usize>,
}

/// Whether `label` names a row or column of totals whatever its entries.
pub(crate) fn is_total(label: &str) -> bool {
    let names = ["total", "totals", "grandtotal", "rowtotal", "rowtotals", "rowsum", "rowsums", "columntotal"];
    names.contains(&&*simplified(label))
}

/// Whether `label` names a row or column of totals if its entries are sums.
pub(crate) fn may_be_total(label: &str) -> bool {
    is_total(label) || ["sum", "all", "σ"].contains(&&*simplified(label))
}

/// Published tables leave zeros empty, or print a dash.
pub(crate) fn is_zero_placeholder(cell: &str) -> bool {
    matches!(cell, "" | "-" | "–" | "—")
}

/// The columns that are stored in the table or its index.
pub(crate) fn list_columns(schema: &Schema) -> Vec<usize> {
    (0..schema.headers.len()).filter(|&column| !schema.is_partition(column)).collect()
}

fn has_numeric_entries(schema: &Schema, preview: &Preview, label_column: Option<usize>) -> bool {
    are_numeric(schema, preview, list_columns(schema).into_iter().filter(|&column| Some(column) != label_column))
}

fn are_numeric(schema: &Schema, preview: &Preview, columns: impl Iterator<Item = usize>) -> bool {
    let is_entry = |cell| is_zero_placeholder(cell) || parse_number(cell).is_some();
    columns.take(SAMPLED_COLUMNS).all(|column| {
        schema.kinds[column] == super::ColumnKind::Plain && preview.get_column(column).iter().all(is_entry)
    })
}

/// The columns that could hold row labels. pandas stores an index after the other columns.
fn list_label_columns(schema: &Schema) -> Vec<usize> {
    let columns = list_columns(schema);
    let ends = [columns.first(), columns.last()].into_iter().flatten().copied();
    ends.filter(|&column| columns.len() > 1 && parse_number(&schema.headers[column]).is_none()).collect()
}

/// Returns how many of the labels in `label_column` are headers, and how many are not; `None` if a label repeats.
fn match_labels(schema: &Schema, preview: &Preview, label_column: usize) -> Option<(usize, usize)> {
    let labels = preview.collect_distinct(label_column);
    (labels.len() == preview.get_column(label_column).len()).then_some(())?;
    let other_headers = schema.headers.iter().enumerate().filter(|header| header.0 != label_column);
    let headers: HashSet<_> = other_headers.map(|header| normalize_label(header.1)).collect();
    let matched_count = labels.iter().filter(|&&label| headers.contains(label)).count();
    Some((matched_count, labels.iter().filter(|&&label| !headers.contains(label) && !may_be_total(label)).count()))
}

/// Whether the headers are plainly those of an edge list, so that no cell needs to be examined.
fn names_edge_list(schema: &Schema) -> bool {
    [Role::State, Role::NextState].iter().all(|&role| schema.has(role))
        && schema.headers.iter().any(|header| simplified(header) == "nextstate")
}

impl MatrixShape {
    /// Returns the shape of a table whose row labels are among its headers, or of one that has only numbers and no role.
    pub(super) fn detect(schema: &Schema, preview: &Preview, has_given_columns: bool) -> Option<Self> {
        if names_edge_list(schema) {
            return None;
        }
        let is_label_column = |&column: &usize| {
            let labels = preview.collect_distinct(column);
            let has_row =
                |&other: &usize| other != column && labels.contains(&*normalize_label(&schema.headers[other]));
            match match_labels(schema, preview, column) {
                Some((1, 0)) => are_numeric(schema, preview, list_columns(schema).into_iter().filter(has_row)),
                counts => matches!(counts, Some((2.., 0))),
            }
        };
        if let Some(column) = list_label_columns(schema).into_iter().find(is_label_column) {
            return Some(Self { label_column: Some(column) });
        }
        let columns = list_columns(schema);
        let names_role =
            |&column: &usize| Role::of_header(&schema.headers[column]).is_some() || schema.get_hint(column).is_some();
        let is_square = !has_given_columns
            && !columns.iter().any(names_role)
            && match columns[..] {
                [] => false,
                [only] => is_space_separated(&schema.headers[only]),
                [first, ..] => {
                    (1..=columns.len()).contains(&preview.get_column(first).len())
                        && has_numeric_entries(schema, preview, None)
                }
            };
        is_square.then_some(Self { label_column: None })
    }

    /// Returns the shape of a table that is declared to be a matrix.
    pub(super) fn assume(schema: &Schema, preview: &Preview) -> Self {
        Self::detect(schema, preview, false).unwrap_or_else(|| {
            let label_columns = list_label_columns(schema);
            let holds_text = |&column: &usize| !preview.holds_only(column, |cell| parse_number(cell).is_some());
            let is_index = |&column: &usize| schema.get_hint(column) == Some(Hint::Index);
            let has_extra_column = |&column: &usize| preview.get_column(column).len() != list_columns(schema).len();
            let label_column = label_columns.iter().copied().find(|column| holds_text(column) || is_index(column));
            Self { label_column: label_column.or(label_columns.first().copied().filter(has_extra_column)) }
        })
    }
}

/// Whether `line` is several numbers with spaces between them, as `numpy.savetxt` writes a row.
pub(crate) fn is_space_separated(line: &str) -> bool {
    line.split_whitespace().count() > 1 && line.split_whitespace().all(|cell| parse_number(cell).is_some())
}

/// Whether the table could be a matrix whose row labels differ from its headers.
pub(super) fn resembles_matrix(schema: &Schema, preview: &Preview) -> bool {
    let columns = list_columns(schema);
    let has_long_role_name = |&column: &usize| {
        schema.role_of(column).is_some_and(|role| role != Role::State) && simplified(&schema.headers[column]).len() > 2
    };
    if columns.len() < 2 || columns.iter().any(has_long_role_name) {
        return false;
    }
    let is_label_column = |column: usize| {
        let row_count = preview.get_column(column).len();
        let is_nearly_square = row_count >= 2 && (columns.len().saturating_sub(2)..=columns.len()).contains(&row_count);
        let has_distinct_labels = match_labels(schema, preview, column)
            .is_some_and(|(matched_count, _)| matched_count > 0 || (is_nearly_square && columns.len() > 2));
        has_distinct_labels && has_numeric_entries(schema, preview, Some(column))
    };
    list_label_columns(schema).into_iter().any(is_label_column)
        || (!schema.has(Role::State)
            && preview.get_column(columns[0]).len() == columns.len()
            && has_numeric_entries(schema, preview, None))
}
