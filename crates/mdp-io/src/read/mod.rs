//! The one table reader. A source is cut into batches, batches are parsed in parallel, and results come back in order.

mod batch;
mod cell;
mod cells;
mod chunk;
pub(crate) mod codes;
mod decimals;
mod header;
mod partition;
mod pipeline;
mod split;
mod text;
mod words;

use std::{fs::File, io, ops::Range, sync::Arc};

pub(crate) use batch::{Lines, RowBatch};
pub(crate) use cell::{parse_flag, parse_number};
use mdp_core::{Labels, Progress};
use rayon::prelude::*;

use crate::{
    Compression, Format, Input, IoError, Problem, ReadOptions, Role, Table, limits, npz,
    table::schema::{ColumnKind, PREVIEW_ROWS, Preview, Schema},
};
use cells::Cells;
use chunk::Chunk;
use decimals::Decimals;
use pipeline::Results;
#[cfg(feature = "parquet")]
pub(crate) use pipeline::lock;
use text::TextSource;

/// The most rows in a batch of a table that is not text.
pub(crate) const BATCH_ROWS: usize = 1 << 15;

pub(crate) struct Reader<'a> {
    pub(crate) schema: Schema,
    /// Whether a table with no rows is no error.
    pub(crate) may_be_empty: bool,
    /// Whether results may be consumed in groups of any size, which differ from run to run. That takes less memory.
    pub(crate) is_eager: bool,
    options: &'a ReadOptions,
    source: Source,
}

enum Source {
    Text(TextSource),
    Table(Arc<Table>),
    #[cfg(feature = "arrow")]
    Arrow(crate::arrow::ArrowSource),
}

/// What a batch gave, its number of rows, and the decimal marks that it had.
type Parsed<T> = (T, usize, Decimals);

/// One thread's share of a round.
enum Task {
    Text(Chunk),
    Rows(Arc<Table>, Range<usize>),
    #[cfg(feature = "arrow")]
    Arrow(crate::arrow::ArrowTask),
}

impl<'a> Reader<'a> {
    /// Opens a log or a model. The partition directories around a file add columns to it.
    pub(crate) fn open(input: &Input, options: &'a ReadOptions) -> Result<Self, IoError> {
        let source = Source::open(input, &options.columns)?;
        let mut columns = source.list_columns()?;
        if let Input::Path(path) = input
            && !columns.is_empty()
        {
            let mut partitions = partition::list_columns(path);
            partitions.retain(|partition| columns.iter().all(|column| column.0 != partition.0));
            columns.extend(partitions);
        }
        Ok(Self {
            schema: Schema::new(columns, &options.columns),
            options,
            source,
            may_be_empty: false,
            is_eager: false,
        })
    }

    /// Opens a table that refers to a model's states, and keeps only `roles`. The headers in `options` are meant for the
    /// model, so they only supply a state or an action that the table does not name in the standard way.
    pub(crate) fn open_side_table(input: &Input, options: &'a ReadOptions, roles: &[Role]) -> Result<Self, IoError> {
        let mut given_columns = options.columns.clone();
        given_columns.retain(|(role, name)| role.holds_labels() && !name.is_empty());
        let source = Source::open(input, &given_columns)?;
        let columns = source.list_columns()?;
        given_columns.retain(|given| columns.iter().all(|column| Role::of_header(&column.0) != Some(given.0)));
        let mut schema = Schema::new(columns, &given_columns);
        if schema.headers.is_empty() {
            return Err(report_blank_input());
        } else if !schema.has(Role::State) {
            let headers = schema.format_headers(0..schema.headers.len());
            return Err(IoError::content(format!("there is no state column among {headers}; name it in the header")));
        }
        schema.restrict(roles)?;
        Ok(Self { schema, options, source, may_be_empty: false, is_eager: false })
    }

    /// Whether it is known without a scan that the table has no rows.
    pub(crate) fn is_empty(&self) -> bool {
        match &self.source {
            Source::Text(source) => source.first_chunk.is_none(),
            Source::Table(table) => table.row_count() == 0,
            #[cfg(feature = "arrow")]
            Source::Arrow(source) => source.tasks.is_empty(),
        }
    }

    /// Calls `job` with the schema and the first rows.
    pub(crate) fn with_preview<T>(&mut self, job: impl FnOnce(&mut Schema, &Preview) -> T) -> T {
        let schema = self.schema.clone();
        job(&mut self.schema, &Preview::new(schema.headers.len(), |column| self.source.preview(&schema, column)))
    }

    /// Parses every batch, and hands the results to `consume` in order, a round at a time unless eager. Returns the number of rows.
    ///
    /// Only the columns for which [`Schema::is_read`] holds can be read.
    pub(crate) fn scan<T: Send>(
        self,
        parse: impl Fn(&mut RowBatch) -> Result<T, IoError> + Sync,
        mut consume: impl FnMut(Vec<T>) -> Result<(), IoError> + Send,
    ) -> Result<u64, IoError> {
        let Self { schema, options, mut source, may_be_empty, is_eager } = self;
        let header = if let Source::Text(source) = &source { Some(source.header.clone()) } else { None };
        let fresh = Decimals::new(header.as_ref().map(|header| header.dialect.separator), options.decimal_mark);
        let run = |task: &Task, emit: &mut dyn FnMut(Parsed<T>) -> Result<(), IoError>| {
            let mut parse_cells = |cells: Cells| {
                let mut batch = RowBatch::new(cells, &schema, fresh);
                let mut parsed = parse(&mut batch)?;
                if let Some(settled) = batch.decimals.settled() {
                    batch.decimals = settled;
                    parsed = parse(&mut batch)?;
                }
                emit((parsed, batch.len(), batch.decimals))
            };
            match task {
                Task::Text(chunk) => parse_cells(Cells::Text(chunk.split(header.as_ref().expect("text has one"))?)),
                Task::Rows(table, rows) => parse_cells(Cells::from_table(table, rows.clone())),
                #[cfg(feature = "arrow")]
                Task::Arrow(task) => {
                    let columns: Vec<usize> =
                        (0..schema.headers.len()).filter(|&column| schema.is_read(column)).collect();
                    task.for_each_batch(&schema, &columns, |columns, rows, first_row| {
                        parse_cells(Cells::from_stored(columns, rows, first_row))
                    })
                }
            }
        };
        let (mut decimals, mut rows, mut taken) = (fresh, 0, 0);
        let mut first = Some(source.next_round(&mut taken, is_eager)?);
        // Enough rounds to give each thread a task, and one more to be consumed meanwhile.
        let window = 1 + rayon::current_num_threads().div_ceil(first.iter().flatten().count().max(1));
        let next = || {
            let round = first.take().map_or_else(|| source.next_round(&mut taken, is_eager), Ok)?;
            Ok(Some(round).filter(|round| !round.is_empty()))
        };
        let parse_round = |round: Vec<Task>, results: &mut Results<Parsed<T>>| match &round[..] {
            [task] if is_eager => run(task, &mut |parsed| {
                results.push(parsed);
                results.offer()
            }),
            _ => {
                let run_apart = |task: Task| {
                    let mut all = Vec::new();
                    let outcome = run(&task, &mut |parsed| {
                        all.push(parsed);
                        Ok(())
                    });
                    (all, outcome)
                };
                round.into_par_iter().map(run_apart).collect::<Vec<_>>().into_iter().try_for_each(|(all, outcome)| {
                    all.into_iter().for_each(|parsed| results.push(parsed));
                    outcome
                })
            }
        };
        pipeline::run(window, next, parse_round, |parsed| {
            let mut results = Vec::with_capacity(parsed.len());
            for (result, count, seen) in parsed {
                results.push(result);
                rows += count as u64;
                decimals.merge(seen);
            }
            consume(results)?;
            Ok(options.monitor.report(Progress::Rows(rows))?)
        })?;
        decimals.check()?;
        if rows == 0 && !may_be_empty { Err(IoError::content("there is a header but no rows")) } else { Ok(rows) }
    }
}

impl Source {
    fn open(input: &Input, given_columns: &[(Role, String)]) -> Result<Self, IoError> {
        let text = |bytes, compression| TextSource::open(bytes, compression, given_columns).map(Source::Text);
        let source = match input {
            Input::Path(path) => match Format::of(path).unwrap_or(Format::CSV) {
                Format::Text { compression, .. } => text(Box::new(File::open(path)?), compression)?,
                Format::Npz => Source::Table(Arc::new(npz::read_table(path, given_columns)?)),
                #[cfg(feature = "parquet")]
                Format::Parquet => Source::Arrow(crate::arrow::ArrowSource::open_parquet(path)?),
                #[cfg(not(feature = "parquet"))]
                Format::Parquet => return Err(crate::write::no_parquet()),
            },
            Input::Stdin => text(Box::new(io::stdin()), Compression::None)?,
            Input::Text(_, bytes) => text(Box::new(io::Cursor::new(bytes.clone())), Compression::None)?,
            Input::Table(_, table) => Source::Table(table.clone()),
            Input::Model(_, model) => Source::Table(model.to_table().into()),
            #[cfg(feature = "arrow")]
            Input::Batches(_, batches) => Source::Arrow(crate::arrow::ArrowSource::of_batches(batches)),
        };
        Ok(source)
    }

    fn list_columns(&self) -> Result<Vec<(String, ColumnKind)>, IoError> {
        let create_plain = |header: &String| (header.clone(), ColumnKind::Plain);
        let columns: Vec<_> = match self {
            Self::Text(source) => source.header.names[..source.header.width].iter().map(create_plain).collect(),
            Self::Table(table) => table.columns().iter().map(|column| create_plain(&column.0)).collect(),
            #[cfg(feature = "arrow")]
            Self::Arrow(source) => source.columns.clone(),
        };
        if columns.len() > limits::COLUMNS {
            Err(IoError::limit("the number of columns", limits::COLUMNS))
        } else {
            Ok(columns)
        }
    }

    /// Returns the first cells of a column as labels.
    fn preview(&self, schema: &Schema, column: usize) -> Labels {
        let mut labels = Labels::default();
        let mut append = |mut cells: Cells| {
            cells.truncate(PREVIEW_ROWS - labels.len());
            let batch = RowBatch::new(cells, schema, Decimals::new(None, None));
            let texts = batch.texts(column, true);
            (0..batch.len()).for_each(|row| labels.push(&texts.text(row)));
            if labels.len() < PREVIEW_ROWS { Ok(()) } else { Err(IoError::from(Problem::Cancelled)) }
        };
        // An error ends the preview. The scan reports it.
        let _ = match self {
            Self::Text(source) => {
                source.first_chunk.iter().try_for_each(|chunk| append(Cells::Text(chunk.split(&source.header)?)))
            }
            Self::Table(table) => append(Cells::from_table(table, 0..table.row_count())),
            #[cfg(feature = "arrow")]
            Self::Arrow(source) => source.tasks.iter().try_for_each(|task| {
                task.for_each_batch(schema, &[column], |columns, rows, first_row| {
                    append(Cells::from_stored(columns, rows, first_row))
                })
            }),
        };
        labels
    }

    /// The next tasks, which run side by side; only one chunk, row group or batch if `is_eager`. `taken` counts the rows of a table in memory.
    fn next_round(&mut self, taken: &mut usize, is_eager: bool) -> Result<Vec<Task>, IoError> {
        let wanted = (4 * rayon::current_num_threads()).clamp(16, 64);
        match self {
            Self::Text(source) => {
                let chunks = std::iter::from_fn(|| source.next_chunk().transpose());
                chunks.take(if is_eager { 1 } else { wanted }).map(|chunk| chunk.map(Task::Text)).collect()
            }
            Self::Table(table) => {
                let end = table.row_count().min(*taken + wanted * BATCH_ROWS);
                let starts = (std::mem::replace(taken, end)..end).step_by(BATCH_ROWS);
                Ok(starts.map(|start| Task::Rows(table.clone(), start..end.min(start + BATCH_ROWS))).collect())
            }
            #[cfg(feature = "arrow")]
            Self::Arrow(source) => {
                let rows = if is_eager { 1 } else { wanted * BATCH_ROWS };
                Ok(source.next_round(rows).into_iter().map(Task::Arrow).collect())
            }
        }
    }
}

pub(crate) fn report_blank_input() -> IoError {
    IoError::content("it is empty: there is no header, and there are no rows")
}
