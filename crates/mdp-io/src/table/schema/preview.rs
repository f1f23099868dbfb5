//! The first rows of a table, as labels. A column is converted when it is first requested.

use std::cell::OnceCell;

use foldhash::{HashMap, HashSet};
use mdp_core::Labels;

use super::{ColumnKind, Schema};
use crate::{Role, read::parse_number, table::time::TimeFormat};

/// The maximum number of rows in a preview.
pub const PREVIEW_ROWS: usize = 4096;

pub(crate) struct Preview<'a> {
    /// Gives no rows for a column that cannot be read. The scan then reports the cause.
    load_column: Box<dyn Fn(usize) -> Labels + 'a>,
    columns: Vec<OnceCell<Labels>>,
}

impl<'a> Preview<'a> {
    pub(crate) fn new(column_count: usize, load_column: impl Fn(usize) -> Labels + 'a) -> Self {
        Self { load_column: Box::new(load_column), columns: vec![OnceCell::new(); column_count] }
    }

    pub(crate) fn get_column(&self, column: usize) -> &Labels {
        self.columns[column].get_or_init(|| (self.load_column)(column))
    }

    /// The cells that are not empty.
    pub(super) fn iterate_values(&self, column: usize) -> impl Iterator<Item = &str> + Clone {
        self.get_column(column).iter().filter(|cell| !cell.is_empty())
    }

    pub(super) fn collect_distinct(&self, column: usize) -> HashSet<&str> {
        self.iterate_values(column).collect()
    }

    /// Whether the column has values, and `is_accepted` holds for all.
    pub(super) fn holds_only(&self, column: usize, is_accepted: impl FnMut(&str) -> bool) -> bool {
        let mut values = self.iterate_values(column).peekable();
        values.peek().is_some() && values.all(is_accepted)
    }

    pub(crate) fn holds_non_negative_numbers(&self, schema: &Schema, column: usize) -> bool {
        schema.kinds[column] == ColumnKind::Plain
            && self.holds_only(column, |cell| parse_number(cell).is_some_and(|number| number >= 0.0))
    }

    /// The formats in which all values of the column are times.
    pub(super) fn detect_time_formats(&self, schema: &Schema, column: usize) -> Vec<TimeFormat> {
        match schema.kinds[column] {
            ColumnKind::Temporal { nanoseconds_per_tick } => vec![TimeFormat::Ticks { nanoseconds_per_tick }],
            _ => TimeFormat::detect(self.iterate_values(column)),
        }
    }

    /// Whether two rows agree in all of `columns`.
    pub(super) fn has_duplicates(&self, columns: &[usize]) -> bool {
        let columns: Vec<&Labels> = columns.iter().map(|&column| self.get_column(column)).collect();
        let row_count = columns.iter().map(|cells| cells.len()).min().unwrap_or(0);
        let mut seen = HashSet::default();
        (0..row_count).any(|row| !seen.insert(columns.iter().map(|cells| cells.get(row)).collect::<Vec<_>>()))
    }

    /// The pairs of rows in which the second follows the first within an episode: by step, or else in file order.
    pub(super) fn find_consecutive_rows(&self, schema: &Schema) -> Vec<[usize; 2]> {
        let get_cell = |role: Role, row: usize| {
            let cells = self.get_column(schema.column(role)?);
            (row < cells.len()).then(|| cells.get(row))
        };
        let is_flagged = |row| {
            let is_set = |&role: &Role| get_cell(role, row).and_then(crate::read::parse_flag) == Some(true);
            super::END_FLAG_ROLES.iter().any(is_set)
        };
        let row_count = schema.column(Role::State).map_or(0, |column| self.get_column(column).len());
        let get_step = |row| get_cell(Role::Step, row).and_then(parse_number);
        let mut episodes: HashMap<Option<&str>, Vec<usize>> = HashMap::default();
        (0..row_count).for_each(|row| episodes.entry(get_cell(Role::Episode, row)).or_default().push(row));
        let mut pairs = Vec::new();
        for mut rows in episodes.into_values() {
            if schema.has(Role::Episode) {
                rows.sort_by(|&left, &right| get_step(left).unwrap_or(0.0).total_cmp(&get_step(right).unwrap_or(0.0)));
            }
            let is_linked =
                |&[row, next]: &[usize; 2]| !is_flagged(row) && get_step(row).map(|step| step + 1.0) == get_step(next);
            pairs.extend(rows.array_windows().copied().filter(is_linked));
        }
        pairs
    }

    /// Whether `later_column` in each of the `pairs` of rows repeats `earlier_column` of the row before.
    pub(super) fn is_shifted(&self, pairs: &[[usize; 2]], earlier_column: usize, later_column: usize) -> bool {
        let earlier = self.get_column(earlier_column);
        let later = self.get_column(later_column);
        pairs
            .iter()
            .all(|&[row, next]| row < earlier.len() && next < later.len() && earlier.get(row) == later.get(next))
    }
}
