//! Reads a matrix from a table, and matches its rows with its columns.

use foldhash::HashMap;
use mdp_core::Labels;

use super::{TransitionMatrix, compress_entries, count_decimals, totals};
use crate::{
    Dataset, IoError, Layout, Place, ReadOptions, Role, label, normalize_label, quoted,
    read::{Reader, RowBatch, parse_number},
    table::schema::matrix_shape::{MatrixShape, is_space_separated, list_columns},
};

pub(super) struct Row {
    /// `None` in a table without a column of labels.
    pub(super) label: Option<String>,
    pub(super) place: Option<Place>,
    /// The nonzero entries, by increasing column.
    pub(super) entries: Vec<(usize, f64)>,
    reward: f64,
}

/// A matrix as its table has it.
pub(super) struct Grid {
    pub(super) rows: Vec<Row>,
    pub(super) column_labels: Vec<String>,
    printed_decimals: usize,
}

impl Row {
    /// Parses the numbers of a line that is no row of a table.
    fn parse<'a>(cells: impl Iterator<Item = &'a str>, printed_decimals: &mut usize) -> Option<Self> {
        let mut entries = Vec::new();
        for (column, cell) in cells.enumerate() {
            *printed_decimals = count_decimals(cell.as_bytes()).max(*printed_decimals);
            entries.extend(Some((column, parse_number(cell)?)).filter(|entry| entry.1 != 0.0));
        }
        Some(Self { label: None, place: None, entries, reward: 0.0 })
    }
}

pub(in crate::load) fn read(reader: Reader, shape: MatrixShape, options: &ReadOptions) -> Result<Dataset, IoError> {
    let schema = reader.schema.clone();
    let mut columns = list_columns(&schema);
    columns.retain(|&column| Some(column) != shape.label_column);
    let is_reward = |column: &mut usize| {
        schema.headers[*column].trim().eq_ignore_ascii_case("reward")
            || (schema.is_given(Role::Reward) && schema.column(Role::Reward) == Some(*column))
    };
    let reward_column = columns.extract_if(.., is_reward).last();
    let mut grid = read_grid(reader, &columns, shape.label_column, reward_column)?;
    if shape.label_column.is_none() {
        restore_first_row(&mut grid);
    }
    totals::remove(&mut grid, options.layout == Some(Layout::Matrix))?;
    let (row_labels, column_labels) =
        match_labels(&grid, options).map_err(|error| match schema.require(Role::State) {
            Err(missing) if shape.label_column.is_none() && options.layout.is_none() => {
                IoError::content(format!("{error}; if it is no matrix: {missing}"))
            }
            _ => error,
        })?;
    for labels in [&row_labels, &column_labels] {
        if let Some(label) = label::find_invalid_label(labels) {
            return Err(IoError::content(format!("the label {} of the matrix is empty or comes twice", quoted(label))));
        }
    }

    let mut labels: Vec<&str> = column_labels.iter().collect();
    labels.sort_by(|left, right| label::compare(left, right));
    let states: HashMap<&str, u32> = labels.iter().copied().zip(0..).collect();
    let column_states: Vec<u32> = column_labels.iter().map(|label| states[label]).collect();
    let mut entries = Vec::new();
    let mut rewards = vec![0.0; labels.len()];
    let mut places = vec![None; labels.len()];
    for (row, label) in grid.rows.iter().zip(row_labels.iter()) {
        let state = states[label];
        entries.extend(row.entries.iter().map(|&(column, value)| (state, column_states[column], value)));
        rewards[state as usize] = row.reward;
        places[state as usize] = row.place;
    }
    let rows = compress_entries(labels.len(), entries);
    let matrix = TransitionMatrix {
        labels: labels.into_iter().collect(),
        rows,
        printed_decimals: grid.printed_decimals,
        places,
    };
    let mut dataset = matrix.into_dataset(|state, _| rewards[state], options)?;
    if let Some(state) = (0..rewards.len()).find(|&state| dataset.mdp.is_terminal(state) && rewards[state] != 0.0) {
        return Err(IoError::content(format!(
            "state {} has a reward but no transition; give it a self-loop, or a transition to a terminal state",
            quoted(dataset.states.get(state))
        )));
    }
    dataset.has_rewards = reward_column.is_some();
    let roles = [(Role::State, shape.label_column), (Role::Reward, reward_column)];
    let headers =
        roles.into_iter().filter_map(|(role, column)| Some((role, schema.headers[column?].trim().to_owned())));
    dataset.schema.get_or_insert(schema.summarize(Layout::Matrix)).columns =
        headers.filter(|column| !column.1.is_empty()).collect();
    Ok(dataset)
}

fn read_grid(
    mut reader: Reader,
    columns: &[usize],
    label_column: Option<usize>,
    reward_column: Option<usize>,
) -> Result<Grid, IoError> {
    let mut column_labels: Vec<String> = columns.iter().map(|&column| reader.schema.headers[column].clone()).collect();
    let line_column = match &column_labels[..] {
        [line] if is_space_separated(line) => {
            column_labels = line.split_whitespace().map(str::to_owned).collect();
            Some(columns[0])
        }
        _ => None,
    };
    let column_count = column_labels.len();
    reader.schema.restrict(&[])?;
    reader.schema.keeps_all = true;
    let parse = |batch: &mut RowBatch| {
        let mut printed_decimals = 0;
        let mut rows = match line_column {
            Some(column) => parse_lines(batch, column, column_count, &mut printed_decimals)?,
            None => parse_cells(batch, columns, &mut printed_decimals)?,
        };
        let labels = label_column.map(|column| batch.texts(column, true));
        let rewards = reward_column.map(|column| batch.numbers_at(column)).transpose()?;
        for (index, row) in rows.iter_mut().enumerate() {
            row.label = labels.as_ref().map(|labels| labels.text(index).into_owned());
            row.place = Some(batch.lines.place(index));
            row.reward = rewards.as_ref().map_or(0.0, |rewards| rewards[index]);
        }
        Ok((rows, printed_decimals))
    };
    let mut grid = Grid { rows: Vec::new(), column_labels, printed_decimals: 0 };
    reader.scan(parse, |batches| {
        for (rows, printed_decimals) in batches {
            grid.rows.extend(rows);
            grid.printed_decimals = grid.printed_decimals.max(printed_decimals);
        }
        // One more row may hold totals.
        if grid.rows.len() > column_count + 1 {
            return Err(IoError::content(format!(
                "a matrix of {column_count} columns cannot have more rows than that"
            )));
        }
        Ok(())
    })?;
    Ok(grid)
}

fn parse_cells(batch: &mut RowBatch, columns: &[usize], printed_decimals: &mut usize) -> Result<Vec<Row>, IoError> {
    let create_row = |_| Row { label: None, place: None, entries: Vec::new(), reward: 0.0 };
    let mut rows: Vec<Row> = (0..batch.len()).map(create_row).collect();
    for (index, &column) in columns.iter().enumerate() {
        let values =
            batch.read_entries(column, |text| *printed_decimals = count_decimals(text).max(*printed_decimals))?;
        for (row, value) in rows.iter_mut().zip(values).filter(|cell| cell.1 != 0.0) {
            row.entries.push((index, value));
        }
    }
    Ok(rows)
}

fn parse_lines(
    batch: &RowBatch,
    column: usize,
    column_count: usize,
    printed_decimals: &mut usize,
) -> Result<Vec<Row>, IoError> {
    let lines = batch.texts(column, false);
    let parse_line = |index: usize| {
        let line = lines.text(index);
        let row = Row::parse(line.split_whitespace(), printed_decimals);
        row.filter(|_| line.split_whitespace().count() == column_count).ok_or_else(|| {
            IoError::content(format!("this row must hold {column_count} numbers")).at(batch.lines.place(index))
        })
    };
    (0..batch.len()).map(parse_line).collect()
}

/// In a square table of numbers, what the reader took for the header is the first row.
fn restore_first_row(grid: &mut Grid) {
    let size = grid.column_labels.len();
    let is_counting_from =
        |first: usize| grid.column_labels.iter().zip(first..).all(|(label, number)| label.parse() == Ok(number));
    let has_fractions = grid.rows.iter().flat_map(|row| &row.entries).any(|entry| entry.1.fract() != 0.0);
    let is_header = has_fractions && ((size > 2 && is_counting_from(0)) || is_counting_from(1));
    if grid.rows.len() + 1 == size
        && !is_header
        && let Some(row) = Row::parse(grid.column_labels.iter().map(String::as_str), &mut grid.printed_decimals)
    {
        grid.rows.insert(0, row);
        grid.column_labels = (0..size).map(|number| number.to_string()).collect();
    }
}

/// Returns the state labels of the rows and of the columns. The former are among the latter.
fn match_labels(grid: &Grid, options: &ReadOptions) -> Result<(Labels, Labels), IoError> {
    let column_labels: Labels = grid.column_labels.iter().map(|label| normalize_label(label)).collect();
    let known: foldhash::HashSet<&str> = column_labels.iter().collect();
    let row_labels: Option<Labels> = grid.rows.iter().map(|row| row.label.as_deref()).collect();
    let find_unknown = |labels: &Labels| labels.iter().position(|label| !known.contains(label));
    let is_square = grid.rows.len() == column_labels.len();
    let is_fraction = |label| parse_number(label).is_some_and(|number| number.fract() != 0.0);
    match row_labels {
        Some(labels) => match find_unknown(&labels) {
            None => Ok((labels, column_labels.clone())),
            Some(_) if is_square && options.layout == Some(Layout::Matrix) => Ok((labels.clone(), labels)),
            Some(row) => {
                let remedy = if is_square { "pass --layout matrix to match by position" } else { "add its column" };
                let message = format!("the row label {} is not among the headers; {remedy}", quoted(labels.get(row)));
                Err(grid.rows[row].place.into_iter().fold(IoError::content(message), IoError::at))
            }
        },
        None if is_square && !column_labels.iter().any(is_fraction) => {
            Ok((column_labels.clone(), column_labels.clone()))
        }
        None => Err(IoError::content(format!(
            "a matrix without row labels must be square, but there are {} columns and {} rows below the first",
            column_labels.len(),
            grid.rows.len()
        ))),
    }
}
