//! Scans one log into the pool.

use mdp_sampled::Batch;

use super::{Pool, sink::LogKind};
use crate::{
    IoError, Problem, Role,
    load::{
        episodes::{Scope, resolve_incomplete_row},
        time_order::TimeOrder,
    },
    quoted,
    read::{Reader, RowBatch},
    table::{
        rows::{RowParser, Rows},
        schema::{
            Schema,
            ambiguity::{Cells, plan_checks, report_disorder},
        },
        time::TimeFormat,
    },
};

/// What is done about the order of a log's rows.
#[derive(Clone, Copy, PartialEq)]
enum Ordering {
    /// There is no time column.
    Untimed,
    /// The times are numbers in a column that only its header suggests, so a descent is ambiguous.
    MustAscend,
    /// A descent restarts the run with sorting.
    Streamed,
    Sorted,
}

/// How a log continues the inputs before it.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Continuation {
    kind: LogKind,
    ordering: Ordering,
    /// Whether an episode may go on in the next input, in order of time.
    spans_inputs: bool,
}

struct ParsedBatch {
    samples: Option<Batch>,
    /// Absent where nothing but the samples is needed.
    rows: Option<Rows>,
    checked_cells: Option<Vec<Cells>>,
}

/// Partitioning a trajectory by one of its own columns scatters consecutive rows over files.
fn find_scattering_partition(schema: &Schema) -> Option<usize> {
    let roles = [Role::State, Role::Action, Role::Reward, Role::Terminated, Role::Truncated, Role::Done];
    roles.iter().filter_map(|&role| schema.column(role)).find(|&column| schema.is_partition(column))
}

/// Whether the options or the headers say that an episode label holds across files.
fn has_global_labels(schema: &Schema) -> bool {
    schema.is_inferred(Role::Episode)
        || schema.is_given(Role::Episode)
        || schema.is_given(Role::Time)
        || find_scattering_partition(schema).is_some()
}

impl Pool<'_> {
    fn classify(&self, schema: &Schema) -> Result<Continuation, IoError> {
        let is_trajectory = !schema.has(Role::NextState);
        let has_flags = schema.has_end_flags();
        let scope = Scope {
            has_flags,
            has_steps: schema.has(Role::Step),
            has_subjects: schema.is_inferred(Role::Episode),
            last_row: self.options.last_row.filter(|_| !has_flags),
        };
        let kind = LogKind {
            scope,
            is_trajectory,
            has_only_done: schema.has(Role::Done) && !schema.has(Role::Terminated) && !schema.has(Role::Truncated),
            has_episodes: is_trajectory || schema.has(Role::Episode) || (scope.has_steps && !has_flags),
            has_weights: schema.has(Role::Weight),
        };
        let ordering = match schema.time_formats[..] {
            [] => Ordering::Untimed,
            [TimeFormat::Number | TimeFormat::Clock] if !schema.is_given(Role::Time) => Ordering::MustAscend,
            [_] if !self.sorts_rows => Ordering::Streamed,
            _ => Ordering::Sorted,
        };
        let partition = find_scattering_partition(schema).filter(|_| is_trajectory);
        let is_timed = ordering != Ordering::Untimed;
        if let Some(column) = partition.filter(|_| !is_timed && !(scope.has_steps && schema.has(Role::Episode))) {
            return Err(IoError::content(format!(
                "the trajectory is partitioned by {}, which separates consecutive rows; export it with episode and step \
                 columns, or without that partition",
                quoted(&schema.headers[column])
            )));
        }
        let has_labels = schema.has(Role::Episode) || partition.is_some();
        Ok(Continuation {
            kind,
            ordering,
            spans_inputs: is_timed && has_labels && (has_global_labels(schema) || !has_flags),
        })
    }

    /// Passes the rows that wait to be sorted on to the sink.
    pub(super) fn end_scope(&mut self) -> Result<(), IoError> {
        let Some(Continuation { kind, .. }) = self.continuation.take() else { return Ok(()) };
        let time_order = std::mem::take(&mut self.time_order);
        time_order.flush(|batches| self.sink.add_rows(batches, kind)).map_err(|error| self.locate(error))
    }

    fn begin_input(&mut self, name: &str, schema: &Schema) -> Result<Continuation, IoError> {
        self.check_agreement(name, Role::Reward, schema.has(Role::Reward))?;
        self.check_agreement(name, Role::Action, schema.has(Role::Action))?;
        let continuation = self.classify(schema)?;
        if !continuation.spans_inputs || self.continuation != Some(continuation) {
            // Day and month may be settled in some files only, and then all are sorted together.
            let is_same_scope =
                |previous: Continuation| previous == Continuation { ordering: previous.ordering, ..continuation };
            if continuation.spans_inputs && !self.sorts_rows && self.continuation.is_some_and(is_same_scope) {
                self.needs_sorting = true;
                return Err(Problem::Cancelled.into());
            }
            self.end_scope()?;
            self.continuation = Some(continuation);
            self.sink.get_collection(continuation.kind).episodes.begin_scope(continuation.kind.scope);
            self.time_order = TimeOrder::default();
            self.time_order.is_single_series = !schema.has(Role::Episode) && !has_global_labels(schema);
            if let Some(column) = schema.column(Role::Done).filter(|_| continuation.kind.has_only_done) {
                self.sink.time_limit.begin_scope(name, &schema.headers[column]);
            }
        }
        self.log_names.push(name.to_owned());
        self.incomplete_rows.pending_last_row = None;
        Ok(continuation)
    }

    pub(in crate::load) fn add_log(&mut self, name: &str, mut reader: Reader) -> Result<(), IoError> {
        let (suspicions, mut checks) = reader.with_preview(plan_checks)?;
        let schema = reader.schema.clone();
        let Continuation { kind, ordering, spans_inputs } = self.begin_input(name, &schema)?;
        let options = self.options;
        let parser = RowParser::new(&self.dictionaries, options, self.log_names.len() as u16 - 1)?;
        let batcher = self.sink.sums.batcher();
        let needs_rows = kind.has_episodes || kind.has_only_done || options.keep_rows;
        let parse = |batch: &mut RowBatch| {
            let rows = parser.parse_log(batch)?;
            let is_complete = !kind.is_trajectory && rows.is_complete();
            let samples = if kind.is_trajectory {
                None
            } else if is_complete {
                Some(rows.batch(&batcher))
            } else {
                let samples =
                    rows.iterate_included().filter_map(|row| resolve_incomplete_row(rows.sample(row), kind.scope));
                let samples: Vec<_> = samples.collect();
                Some(batcher.batch(samples.len(), |index| samples[index]))
            };
            let checked_cells = suspicions.read_cells(batch);
            let rows = (needs_rows || !is_complete || checked_cells.is_some()).then_some(rows);
            Ok(ParsedBatch { samples: samples.transpose().map_err(IoError::content)?, rows, checked_cells })
        };
        let rejects_shared_labels = spans_inputs && !has_global_labels(&schema);
        let mut time_error = None;
        let consume = |batches: Vec<ParsedBatch>| {
            let mut ordered = Vec::new();
            let mut sample_batches = Vec::new();
            for ParsedBatch { samples, rows, checked_cells } in batches {
                let has_samples = samples.as_ref().is_some_and(|samples| samples.sample_count() > 0);
                sample_batches.extend(samples);
                let Some(rows) = rows else {
                    if has_samples {
                        self.incomplete_rows.check_none_pending()?;
                    }
                    continue;
                };
                checked_cells.iter().for_each(|cells| checks.observe(&suspicions, &rows, cells));
                if !kind.is_trajectory {
                    self.incomplete_rows.check(&rows, &schema, kind, options)?;
                }
                if let Some(column) = schema.column(Role::Time)
                    && (ordering != Ordering::Sorted || rejects_shared_labels)
                {
                    let anomalies = self.time_order.find_anomalies(&rows);
                    if let Some(place) = anomalies.shared_label.filter(|_| rejects_shared_labels) {
                        time_error.get_or_insert_with(|| report_shared_label(&schema, column).at(place));
                    } else if let Some(place) = anomalies.descent.filter(|_| ordering == Ordering::MustAscend) {
                        time_error.get_or_insert_with(|| report_disorder(&schema, column, place));
                    } else if anomalies.descent.is_some() && ordering == Ordering::Streamed {
                        self.needs_sorting = true;
                        return Err(Problem::Cancelled.into());
                    }
                }
                if ordering == Ordering::Sorted {
                    self.time_order.hold(rows, &schema.time_formats);
                } else if needs_rows {
                    ordered.push(rows);
                }
            }
            self.sink.add_batches(sample_batches);
            self.sink.add_rows(ordered, kind);
            Ok(())
        };
        // Trajectories become batches only when they are consumed, and that takes many batches to share out.
        reader.is_eager = !kind.is_trajectory;
        if reader.scan(parse, consume)? == 0 {
            self.add_empty(name);
            return Ok(());
        }
        self.verdicts.add(name, &schema, &suspicions, &checks);
        time_error.into_iter().for_each(|error| self.verdicts.add_time_error(error.in_file(name)));
        let has_markers = kind.scope.has_flags || kind.scope.has_steps;
        self.lacks_starts |= !schema.has(Role::Episode) && !(kind.is_trajectory && has_markers);
        self.schema.get_or_insert_with(|| schema.summarize(schema.get_log_layout()));
        self.add_notes(schema.describe_ignored());
        self.add_notes((kind.is_trajectory && !schema.is_bandit).then(|| LINKING_NOTE.to_owned()));
        Ok(())
    }
}

const LINKING_NOTE: &str = "there is no next_state column, so each row leads to the next of its episode";

fn report_shared_label(schema: &Schema, time_column: usize) -> IoError {
    IoError::content(format!(
        "this row's episode label is also in an earlier file; pass {} if the episode goes on here, or --column time= if \
         each file has episodes of its own, in order",
        schema.format_option(Role::Time, time_column)
    ))
}
