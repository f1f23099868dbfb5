//! Tables in memory, and the meaning of a table's columns.

pub(crate) mod rows;
pub(crate) mod schema;
pub(crate) mod time;

use std::{borrow::Cow, sync::Arc};

use mdp_core::Labels;

/// The code of an empty cell in a column of labels.
pub const MISSING: u32 = u32::MAX;

/// One column of a [`Table`].
#[derive(Clone, Debug, PartialEq)]
pub enum Column {
    /// Positions in a list of labels, or [`MISSING`].
    Labels(Vec<u32>, Arc<Labels>),
    /// Numbers; NaN is an empty cell.
    Numbers(Vec<f64>),
    /// Whole numbers.
    Integers(Vec<i64>),
    /// True or false.
    Flags(Vec<bool>),
}

impl Column {
    /// A column with a label of its own for each row.
    pub fn of_texts(texts: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let labels: Labels = texts.into_iter().collect();
        Self::Labels((0..labels.len() as u32).collect(), Arc::new(labels))
    }

    /// Numbers that were stored in 32 bits, as the decimals that they print as: 0.1 and not 0.10000000149.
    pub(crate) fn with_single_floats_as_typed(mut self) -> Self {
        if let Self::Numbers(numbers) = &mut self {
            numbers.iter_mut().for_each(|number| *number = crate::widen_as_printed(*number as f32));
        }
        self
    }

    pub(crate) fn len(&self) -> usize {
        match self {
            Self::Labels(codes, _) => codes.len(),
            Self::Numbers(numbers) => numbers.len(),
            Self::Integers(integers) => integers.len(),
            Self::Flags(flags) => flags.len(),
        }
    }

    /// A cell as text, with numbers in the fewest digits that read back exactly.
    pub fn text(&self, row: usize) -> Cow<'_, str> {
        match self {
            Self::Labels(codes, _) if codes[row] == MISSING => "".into(),
            Self::Labels(codes, labels) => labels.get(codes[row] as usize).into(),
            _ => {
                let mut text = Vec::new();
                crate::write::text::push_plain(self, row, &mut text);
                String::from_utf8_lossy(&text).into_owned().into()
            }
        }
    }
}

/// Named columns of equal length: a result to write, or an input held in memory.
///
/// ```
/// use mdp_io::{Column, Table, write_text};
///
/// let table = Table::default().with("state", Column::of_texts(["a, b"])).with("value", Column::Numbers(vec![0.1]));
/// let mut csv = Vec::new();
/// write_text(&table, b',', &mut csv)?;
/// assert_eq!(csv, b"state,value\n\"a, b\",0.1\n");
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Table {
    columns: Vec<(String, Column)>,
}

impl Table {
    /// Adds a column on the right.
    ///
    /// # Panics
    /// If its length differs from the others'.
    pub fn with(mut self, name: &str, column: Column) -> Self {
        assert!(self.columns.is_empty() || column.len() == self.row_count(), "column {name} has another length");
        self.columns.push((name.to_owned(), column));
        self
    }

    /// Adds a column if there is one.
    pub fn with_optional(self, name: &str, column: Option<Column>) -> Self {
        column.into_iter().fold(self, |table, column| table.with(name, column))
    }

    /// Tables with the same columns, one below another.
    ///
    /// # Panics
    /// If their columns differ in number or type.
    pub fn stack(tables: &[Self]) -> Self {
        let Some((first, others)) = tables.split_first() else { return Self::default() };
        let mut stacked = first.clone();
        for (index, (_, column)) in stacked.columns.iter_mut().enumerate() {
            for other in others {
                match (&mut *column, &other.columns[index].1) {
                    (Column::Numbers(all), Column::Numbers(more)) => all.extend(more),
                    (Column::Integers(all), Column::Integers(more)) => all.extend(more),
                    (Column::Flags(all), Column::Flags(more)) => all.extend(more),
                    (Column::Labels(all, labels), Column::Labels(more, own)) if Arc::ptr_eq(labels, own) => {
                        all.extend(more)
                    }
                    (Column::Labels(all, labels), Column::Labels(more, own)) => {
                        all.extend(more.iter().map(|code| code.saturating_add(labels.len() as u32)));
                        let labels = Arc::make_mut(labels);
                        own.iter().for_each(|label| labels.push(label));
                    }
                    _ => panic!("the tables' columns differ"),
                }
            }
        }
        stacked
    }

    /// The names and the columns, in order.
    pub fn columns(&self) -> &[(String, Column)] {
        &self.columns
    }

    /// The column of that name.
    pub fn column(&self, name: &str) -> Option<&Column> {
        self.columns.iter().find(|column| column.0 == name).map(|column| &column.1)
    }

    /// The number of rows.
    pub fn row_count(&self) -> usize {
        self.columns.first().map_or(0, |column| column.1.len())
    }
}
