//! From inputs to a [`Dataset`].

pub(crate) mod arrays;
mod episodes;
mod history;
pub(crate) mod matrix;
mod model_table;
mod pool;
pub(crate) mod side_tables;
mod time_limit;
mod time_order;

use std::sync::Arc;

use crate::{
    Dataset, Input, IoError, Layout, ReadOptions, Role, TableSchema, npz, quoted,
    read::{Reader, report_blank_input},
    table::schema::{
        ambiguity::plan_checks,
        inference::{TableKind, infer_layout, infer_roles},
    },
};
pub(crate) use model_table::convert_model_error;
use pool::Pool;

/// An input whose kind is known.
pub(crate) enum Opened<'a> {
    Table(Box<Reader<'a>>, TableKind),
    Model(Arc<Dataset>),
    /// An input without rows, and the error if it is the only one.
    Empty(IoError),
}

impl<'a> Opened<'a> {
    pub(crate) fn new(input: &Input, options: &'a ReadOptions) -> Result<Self, IoError> {
        match input {
            Input::Model(_, model) => return Ok(Self::Model(model.clone())),
            Input::Path(path) if path.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.len() == 0) => {
                return Ok(Self::Empty(report_blank_input()));
            }
            _ => {}
        }
        if let Some(dataset) = npz::read_model(input, options)? {
            return Ok(Self::Model(dataset.into()));
        }
        let mut reader = Reader::open(input, options)?;
        if reader.schema.headers.is_empty() {
            return Ok(Self::Empty(report_blank_input()));
        } else if reader.is_empty() {
            return Ok(Self::Empty(IoError::content("there is a header but no rows")));
        }
        let kind = reader.with_preview(|schema, preview| infer_layout(schema, preview, options))?;
        Ok(Self::Table(Box::new(reader), kind))
    }
}

/// Whether a file holds a model as `estimate` writes it, judging by its header.
pub fn is_model_file(path: &std::path::Path) -> bool {
    let options = ReadOptions::default();
    let is_model_table = || {
        Reader::open(&Input::Path(path.to_owned()), &options).is_ok_and(|reader| {
            [Role::State, Role::NextState, Role::Probability].iter().all(|&role| reader.schema.has(role))
        })
    };
    path.is_file() && (npz::holds_model(path) || is_model_table())
}

/// What [`load`] needs of a table.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ColumnSelection {
    /// The layout and the roles.
    pub schema: TableSchema,
    /// The indices of the columns whose cells it reads.
    pub columns: Vec<usize>,
}

/// Runs the schema step on the first rows of a table, so that a caller can prepare only the columns that are needed.
///
/// # Errors
/// If the input is no table with rows, or its first rows are ambiguous.
pub fn select_columns(input: &Input, options: &ReadOptions) -> Result<ColumnSelection, IoError> {
    let select = || match Opened::new(input, options)? {
        Opened::Table(mut reader, kind) => reader.with_preview(|schema, preview| {
            let layout = match kind {
                TableKind::Matrix(_) => Layout::Matrix,
                TableKind::Log => Layout::Log,
                TableKind::Model | TableKind::Distribution => Layout::Model,
            };
            if layout != Layout::Matrix {
                infer_roles(schema, kind, preview, options)?;
            }
            if layout == Layout::Log {
                plan_checks(schema, preview)?;
            }
            let is_needed = |&column: &usize| layout == Layout::Matrix || schema.is_read(column);
            let columns = (0..schema.headers.len()).filter(is_needed).collect();
            Ok(ColumnSelection {
                schema: schema.summarize(if layout == Layout::Log { schema.get_log_layout() } else { layout }),
                columns,
            })
        }),
        Opened::Empty(error) => Err(error),
        Opened::Model(_) => Err(IoError::content("it is a model in arrays, not a table")),
    };
    select().map_err(|error| error.in_file(&input.name()))
}

/// Reads a model, or estimates one from logs. Several inputs are pooled by weight, so a model among them needs weights.
///
/// # Errors
/// For anything wrong or ambiguous, with the file, the line, the cause and what to do.
pub fn load(inputs: &[Input], options: &ReadOptions) -> Result<Dataset, IoError> {
    options.validate()?;
    if let Some(order @ 2..) = options.order {
        return history::extend_states(
            load(inputs, &ReadOptions { order: None, keep_rows: true, max_kept_rows: None, ..options.clone() })?,
            order,
            options,
        );
    }
    let mut files = Vec::new();
    for (index, input) in inputs.iter().enumerate() {
        files.extend(Input::expand(std::slice::from_ref(input))?.into_iter().map(|file| (index, file)));
    }
    if files.len() > crate::limits::FILES {
        return Err(IoError::limit("the number of files", crate::limits::FILES));
    }
    let open = |(argument, input): &(usize, Input)| {
        let opened = Opened::new(input, options).map_err(|error| error.in_file(&input.name()))?;
        Ok(Shard { name: input.name(), argument: *argument, opened })
    };
    // Rows are assumed to be in order of time until one is not. That takes a second pass, which a pipe does not allow.
    let is_repeatable = |input: &Input| match input {
        Input::Stdin => false,
        Input::Path(path) => path.is_file(),
        _ => true,
    };
    let mut pool = Pool::new(options, !files.iter().all(|file| is_repeatable(&file.1)));
    let mut result = add_shards(&mut pool, files.iter().map(open), options);
    if pool.needs_sorting() {
        pool = Pool::new(options, true);
        result = add_shards(&mut pool, files.iter().map(open), options);
    }
    result?.map_or_else(|| pool.finish(), Ok)
}

/// As [`load`], for one input that is already open.
pub(crate) fn load_opened(name: String, opened: Opened, options: &ReadOptions) -> Result<Dataset, IoError> {
    let mut pool = Pool::new(options, true);
    add_shards(&mut pool, [Ok(Shard { name, argument: 0, opened })].into_iter(), options)?
        .map_or_else(|| pool.finish(), Ok)
}

struct Shard<'a> {
    name: String,
    /// The index of the input that it came from, which the files of a directory share.
    argument: usize,
    opened: Opened<'a>,
}

/// Adds every shard to the pool, unless the only one is a model, which is then returned.
fn add_shards<'a>(
    pool: &mut Pool,
    shards: impl ExactSizeIterator<Item = Result<Shard<'a>, IoError>>,
    options: &ReadOptions,
) -> Result<Option<Dataset>, IoError> {
    let is_alone = shards.len() == 1;
    let mut unused_columns: Vec<_> = options.columns.iter().filter(|given| !given.1.is_empty()).collect();
    let mut directory = DirectoryCheck::default();
    let mut only_model = None;
    for shard in shards {
        let Shard { name, argument, opened } = shard?;
        let add_shard = || {
            let model = match opened {
                Opened::Empty(error) if is_alone => return Err(error),
                // Dask and warehouses write a file for each partition, even an empty one.
                Opened::Empty(_) => {
                    pool.add_empty(&name);
                    return Ok(());
                }
                Opened::Model(dataset) => dataset,
                Opened::Table(mut reader, kind) => {
                    unused_columns.retain(|given| !reader.schema.is_given(given.0));
                    for (role, header) in unused_columns.iter().filter(|_| is_alone) {
                        reader.schema.require_given(*role, header)?;
                    }
                    if let TableKind::Matrix(shape) = kind {
                        matrix::read(*reader, shape, options)?.into()
                    } else {
                        reader.with_preview(|schema, preview| infer_roles(schema, kind, preview, options))?;
                        if kind == TableKind::Log {
                            directory.check(argument, &name, reader.schema.get_log_layout())?;
                            reader.may_be_empty = !is_alone;
                            return pool.add_log(&name, *reader);
                        }
                        model_table::read(*reader, options)?.into()
                    }
                }
            };
            directory.check(argument, &name, Layout::Model)?;
            if options.needs_rewards && !model.has_rewards {
                return Err(IoError::content("the model has no rewards (the array R, or a reward column)"));
            } else if is_alone {
                only_model = Some(model);
                return Ok(());
            }
            pool.add_model(&name, &model)
        };
        add_shard().map_err(|error| error.in_file(&name))?;
    }
    match unused_columns.first() {
        Some((role, name)) => Err(IoError::content(format!("--column {role}: no input has a column {}", quoted(name)))),
        None => Ok(only_model.map(Arc::unwrap_or_clone)),
    }
}

/// The shards of one directory share a layout. A file of another layout is most likely a result that was saved there.
#[derive(Default)]
struct DirectoryCheck {
    /// The index of the current input, and the name and layout of its first shard.
    first: Option<(usize, String, Layout)>,
}

impl DirectoryCheck {
    fn check(&mut self, argument: usize, name: &str, layout: Layout) -> Result<(), IoError> {
        self.first.take_if(|first| first.0 != argument);
        let (_, first_name, first_layout) = self.first.get_or_insert_with(|| (argument, name.to_owned(), layout));
        if layout == *first_layout {
            return Ok(());
        }
        Err(IoError::content(format!(
            "this is a {layout}, but {first_name} in the same directory is a {first_layout}; move any saved result out of \
             the directory, or list the files one by one to pool them"
        )))
    }
}
