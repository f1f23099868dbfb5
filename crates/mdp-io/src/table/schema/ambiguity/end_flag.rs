//! A log without end flags, in which a boolean column is true only on the last rows of episodes.

use std::ops::ControlFlow;

use foldhash::HashMap;

use super::{CellType, Cells, Check, Observation, Plan};
use crate::{
    IoError, Role, quoted,
    read::parse_flag,
    table::{
        schema::{END_FLAG_ROLES, Preview, Schema},
        time::{Instant, TimeFormat},
    },
};

/// The number of true rows after which the continuity of a log can refute the suspicion.
const MIN_DECISIVE_COUNT: u64 = 100;

pub(super) fn plan(plan: &mut Plan, schema: &Schema, preview: &Preview) {
    if !END_FLAG_ROLES.iter().all(|&role| schema.is_open(role)) {
        return;
    }
    let has_episodes = schema.has(Role::Episode) || schema.has(Role::Step) || !schema.has(Role::NextState);
    for column in schema.list_unassigned() {
        if !preview.holds_only(column, |cell| parse_flag(cell).is_some()) {
            continue;
        } else if has_episodes {
            let check = LastRowCheck { column, episodes: HashMap::default() };
            plan.add(Role::Terminated, Some(column), CellType::Flag, check);
        } else {
            plan.add(Role::Terminated, Some(column), CellType::Flag, ContinuityCheck { column, ..Default::default() });
        }
    }
}

fn report_end_flag(schema: &Schema, column: usize) -> IoError {
    IoError::content(format!(
        "the column {} is true only on the last rows of episodes; pass {} if they end there, or {} if recording stopped, \
         or --column terminated= to ignore it",
        quoted(schema.headers[column].trim()),
        schema.format_option(Role::Terminated, column),
        schema.format_option(Role::Truncated, column)
    ))
}

/// The position of a row in its episode: its step or time, and then its index in the table.
type Position = (Instant, u64);

struct LastRow {
    position: Position,
    is_set: bool,
}

/// For a log whose episodes are known.
struct LastRowCheck {
    column: usize,
    episodes: HashMap<u64, LastRow>,
}

impl Check for LastRowCheck {
    fn observe(&mut self, observation: &Observation) -> ControlFlow<()> {
        let Cells::Flags(flags) = observation.cells else { return ControlFlow::Break(()) };
        let rows = observation.rows;
        for (row, (&is_set, &episode)) in flags.iter().zip(observation.episodes).enumerate() {
            let step = rows.steps.as_ref().and_then(|steps| TimeFormat::convert_number(steps[row]));
            let time = step.or_else(|| rows.times.iter().map(|times| times[row]).max());
            let mut current = LastRow { position: (time.unwrap_or(0), observation.first_row + row as u64), is_set };
            let last = self.episodes.entry(episode).or_insert(LastRow { position: (Instant::MIN, 0), is_set: false });
            if current.position > last.position {
                std::mem::swap(&mut current, last);
            }
            if current.is_set {
                return ControlFlow::Break(());
            }
        }
        ControlFlow::Continue(())
    }

    fn report(&self, schema: &Schema) -> Option<IoError> {
        self.episodes.values().any(|last| last.is_set).then(|| report_end_flag(schema, self.column))
    }
}

#[derive(Default)]
struct RowCounts {
    continued: u64,
    /// The rows whose next state is not the state of the row below.
    discontinued: u64,
}

/// For a log with `next_state` and no episodes, which shows an episode's end only by a discontinuity.
#[derive(Default)]
struct ContinuityCheck {
    column: usize,
    /// The next state and the flag of the previous row.
    previous_row: Option<(u32, bool)>,
    set_rows: RowCounts,
    unset_rows: RowCounts,
}

impl ContinuityCheck {
    fn is_consistent_with_end_flag(&self) -> bool {
        let is_sequential = self.unset_rows.continued >= self.unset_rows.discontinued;
        let explains_all_breaks = self.unset_rows.discontinued == 0 && self.set_rows.discontinued > 0;
        is_sequential && (self.set_rows.continued == 0 || explains_all_breaks)
    }
}

impl Check for ContinuityCheck {
    fn observe(&mut self, observation: &Observation) -> ControlFlow<()> {
        let Cells::Flags(flags) = observation.cells else { return ControlFlow::Break(()) };
        let rows = observation.rows;
        for ((&state, &next_state), &is_set) in rows.states.iter().zip(&rows.next_states).zip(flags) {
            if let Some((expected_state, was_set)) = self.previous_row.replace((next_state, is_set)) {
                let counts = if was_set { &mut self.set_rows } else { &mut self.unset_rows };
                *(if state == expected_state { &mut counts.continued } else { &mut counts.discontinued }) += 1;
            }
        }
        let is_decisive = self.set_rows.continued + self.set_rows.discontinued >= MIN_DECISIVE_COUNT;
        if is_decisive && !self.is_consistent_with_end_flag() {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    }

    fn report(&self, schema: &Schema) -> Option<IoError> {
        let has_set_row = self.set_rows.discontinued > 0 || self.previous_row.is_some_and(|(_, is_set)| is_set);
        let has_unset_row = self.unset_rows.continued > 0;
        (has_set_row && has_unset_row && self.is_consistent_with_end_flag())
            .then(|| report_end_flag(schema, self.column))
    }
}
