//! Rejects a log in which ignoring a column could be a misreading.
//!
//! The preview selects the columns to suspect. Each [`Check`] then follows the scan until the rows refute the suspicion,
//! which in an ordinary log the first batch does. From then on the column is no longer parsed.

mod end_flag;
mod order;
mod reset;
mod state_labels;
mod subject;
mod weight;

use std::{
    ops::ControlFlow,
    sync::atomic::{AtomicBool, Ordering},
};

use indexmap::IndexSet;
pub(crate) use order::{OrderTracker, report_disorder};

use super::{Preview, Schema};
use crate::{
    IoError, Problem, Role, quoted,
    read::RowBatch,
    table::{
        rows::Rows,
        time::{Instant, TimeFormat},
    },
};

/// A batch as a check sees it.
struct Observation<'a> {
    rows: &'a Rows,
    /// The episode of each row: its label, or else the number of its run between end flags and restarts of the step.
    episodes: &'a [u64],
    /// The index of the first row in its table.
    first_row: u64,
    cells: &'a Cells,
}

/// How a check reads its column.
enum CellType {
    Unread,
    Key,
    Flag,
    Time(TimeFormat),
}

/// The cells of a checked column. An empty cell is `None`.
pub(crate) enum Cells {
    /// The column was not read, or is not of the expected type.
    Unread,
    Keys(Vec<Option<u64>>),
    Flags(Vec<bool>),
    Times(Vec<Instant>),
}

trait Check: Send {
    /// Breaks once the rows refute the suspicion.
    fn observe(&mut self, observation: &Observation) -> ControlFlow<()>;

    /// The error, if the suspicion stands after the last row.
    fn report(&self, schema: &Schema) -> Option<IoError>;
}

/// The suspicion that `column` has `role`.
struct Suspicion {
    role: Role,
    column: Option<usize>,
    cell_type: CellType,
    is_refuted: AtomicBool,
}

/// The part of the checks that the parsing threads share.
#[derive(Default)]
pub(crate) struct Suspicions(Vec<Suspicion>);

/// The state of the checks of one table, in the order of its [`Suspicions`].
#[derive(Default)]
pub(crate) struct Checks {
    checks: Vec<Box<dyn Check>>,
    row_count: u64,
    run: u64,
    /// Whether the previous row was flagged, and its step.
    previous_row: Option<(bool, Option<f64>)>,
}

/// The outcome of the checks of all tables of a run.
#[derive(Default)]
pub(crate) struct Verdicts {
    /// By role and header. A small shard may be unable to refute what another shard of the same log does.
    refuted: Vec<(Role, String)>,
    standing: Vec<((Role, String), IoError)>,
}

#[derive(Default)]
struct Plan {
    suspicions: Suspicions,
    checks: Checks,
}

impl Plan {
    fn add(&mut self, role: Role, column: Option<usize>, cell_type: CellType, check: impl Check + 'static) {
        self.suspicions.0.push(Suspicion { role, column, cell_type, is_refuted: false.into() });
        self.checks.checks.push(Box::new(check));
    }
}

/// Selects the checks for a log, and adds their columns to those that a scan reads.
///
/// # Errors
/// If the preview already shows an ambiguity.
pub(crate) fn plan_checks(schema: &mut Schema, preview: &Preview) -> Result<(Suspicions, Checks), IoError> {
    let mut plan = Plan::default();
    subject::plan(&mut plan, schema, preview);
    state_labels::plan(&mut plan, schema, preview)?;
    order::plan(&mut plan, schema, preview);
    end_flag::plan(&mut plan, schema, preview);
    weight::plan(&mut plan, schema, preview);
    reset::plan(&mut plan, schema);
    schema.checked_columns = plan.suspicions.0.iter().filter_map(|suspicion| suspicion.column).collect();
    Ok((plan.suspicions, plan.checks))
}

impl Suspicions {
    /// Returns the cells for each check, or `None` if every suspicion is refuted.
    pub(crate) fn read_cells(&self, batch: &RowBatch) -> Option<Vec<Cells>> {
        let is_refuted = |suspicion: &Suspicion| suspicion.is_refuted.load(Ordering::Relaxed);
        let read =
            |suspicion: &Suspicion| match (suspicion.column.filter(|_| !is_refuted(suspicion)), &suspicion.cell_type) {
                (Some(column), CellType::Key) => Cells::Keys(batch.read_optional_keys(column)),
                (Some(column), CellType::Flag) => batch.try_read_flags(column).map_or(Cells::Unread, Cells::Flags),
                (Some(column), CellType::Time(format)) => Cells::Times(batch.read_times(column, format)),
                _ => Cells::Unread,
            };
        (!self.0.iter().all(is_refuted)).then(|| self.0.iter().map(read).collect())
    }
}

impl Checks {
    pub(crate) fn observe(&mut self, suspicions: &Suspicions, rows: &Rows, cells: &[Cells]) {
        let runs = if rows.episodes.is_none() { self.number_runs(rows) } else { Vec::new() };
        let episodes = rows.episodes.as_deref().unwrap_or(&runs);
        for ((check, suspicion), cells) in self.checks.iter_mut().zip(&suspicions.0).zip(cells) {
            let observation = Observation { rows, episodes, first_row: self.row_count, cells };
            if !suspicion.is_refuted.load(Ordering::Relaxed) && check.observe(&observation).is_break() {
                suspicion.is_refuted.store(true, Ordering::Relaxed);
            }
        }
        self.row_count += rows.len() as u64;
    }

    fn number_runs(&mut self, rows: &Rows) -> Vec<u64> {
        let number_row = |row: usize| {
            let step = rows.steps.as_ref().map(|steps| steps[row]);
            if let Some((is_flagged, previous_step)) = self.previous_row.replace((rows.is_flagged(row), step)) {
                self.run += u64::from(is_flagged || (step.is_some() && step <= previous_step));
            }
            self.run
        };
        (0..rows.len()).map(number_row).collect()
    }
}

impl Verdicts {
    /// Records the outcome for the table `name`, after its last row.
    pub(crate) fn add(&mut self, name: &str, schema: &Schema, suspicions: &Suspicions, checks: &Checks) {
        for (suspicion, check) in suspicions.0.iter().zip(&checks.checks) {
            let key = (suspicion.role, suspicion.column.map_or(String::new(), |column| schema.headers[column].clone()));
            if !suspicion.is_refuted.load(Ordering::Relaxed) {
                self.standing.extend(check.report(schema).map(|error| (key, error.in_file(name))));
            } else if matches!(suspicion.role, Role::Weight | Role::Terminated) && !self.refuted.contains(&key) {
                self.refuted.push(key);
            }
        }
    }

    /// Records an ambiguity of the time column.
    pub(crate) fn add_time_error(&mut self, error: IoError) {
        self.standing.push(((Role::Time, String::new()), error));
    }

    pub(crate) fn into_result(self) -> Result<(), IoError> {
        let mut standing = self.standing.into_iter().filter(|(key, _)| !self.refuted.contains(key));
        let Some(((role, header), mut error)) = standing.next() else { return Ok(()) };
        let rivals = standing.map(|entry| entry.0).filter(|key| key.0 == role && key.1 != header);
        let rivals: IndexSet<String> = rivals.map(|key| quoted(key.1.trim())).collect();
        if let Problem::Content(message) = &mut error.problem
            && !rivals.is_empty()
        {
            *message += &format!("; the other candidates for {role} are {}", Vec::from_iter(rivals).join(", "));
        }
        Err(error)
    }
}
