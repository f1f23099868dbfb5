//! The rows of a log with `next_state` that lack a state or a next state.

use mdp_core::Next;

use super::sink::LogKind;
use crate::{
    IoError, LastRow, MISSING, Place, ReadOptions, Role,
    load::episodes::REWARD_AT_THE_END,
    quoted,
    table::{
        rows::{EMPTY_NEXT_STATE, Rows},
        schema::Schema,
    },
};

#[derive(Default)]
pub(super) struct IncompleteRows {
    /// The number of rows that are no samples.
    pub(super) skipped_count: usize,
    /// The states at which recording stopped.
    pub(super) stopped: Vec<u32>,
    /// Those among them where neither a flag nor an option says what follows.
    pub(super) unresolved: Vec<u32>,
    /// A row of a log without episodes that must be the last of its file.
    pub(super) pending_last_row: Option<Place>,
}

impl IncompleteRows {
    /// For when another row arrives.
    pub(super) fn check_none_pending(&self) -> Result<(), IoError> {
        self.pending_last_row.map_or(Ok(()), |place| Err(IoError::content(NO_NEXT_STATE).at(place)))
    }

    pub(super) fn check(
        &mut self,
        rows: &Rows,
        schema: &Schema,
        kind: LogKind,
        options: &ReadOptions,
    ) -> Result<(), IoError> {
        if self.pending_last_row.is_none() && rows.is_complete() {
            return Ok(());
        }
        let scope = kind.scope;
        let allows_missing = !options.missing.is_empty();
        for row in rows.iterate_included() {
            self.check_none_pending()?;
            let sample = rows.sample(row);
            let place = rows.locate(row).place;
            let is_final_observation = sample.action == MISSING;
            if sample.state == MISSING {
                check_missing_state(schema, allows_missing).map_err(|error| error.at(place))?;
                self.skipped_count += 1;
                continue;
            } else if sample.next != Next::State(MISSING) || (is_final_observation && scope.has_flags) {
                continue;
            } else if !scope.has_flags && scope.last_row.is_none() && sample.reward != 0.0 {
                return Err(IoError::content(format!("next_state is empty, so {REWARD_AT_THE_END}")).at(place));
            } else if scope.has_flags && !sample.truncated && sample.reward != 0.0 && !allows_missing {
                return Err(IoError::content(format!("next_state {EMPTY_NEXT_STATE}")).at(place));
            }
            if !kind.has_episodes && !sample.truncated && !allows_missing {
                self.pending_last_row = Some(place);
            }
            if scope.last_row != Some(LastRow::Terminated) {
                self.skipped_count += 1;
                self.stopped.push(sample.state);
                self.unresolved.extend((!scope.has_flags && scope.last_row.is_none()).then_some(sample.state));
            }
        }
        Ok(())
    }
}

/// A column of previous states is empty in the first row of each episode.
fn check_missing_state(schema: &Schema, allows_missing: bool) -> Result<(), IoError> {
    let [Some(state), Some(next_state)] = [Role::State, Role::NextState].map(|role| schema.column(role)) else {
        return Ok(());
    };
    let is_previous_state = Role::of_header(&schema.headers[next_state]) == Some(Role::State);
    if is_previous_state && schema.is_inferred(Role::NextState) {
        let [previous_header, header] = [state, next_state].map(|column| quoted(schema.headers[column].trim()));
        Err(IoError::content(format!(
            "the column {previous_header} is empty, so a row could describe the step into {header} or the step out of it; \
             pass {} {} for the former, or --column next_state= for the latter",
            schema.format_option(Role::State, state),
            schema.format_option(Role::NextState, next_state)
        )))
    } else if is_previous_state || allows_missing {
        Ok(())
    } else {
        Err(IoError::content("state is empty; fill it in, or pass --missing '' to skip such rows"))
    }
}

const NO_NEXT_STATE: &str = "next_state is empty, but the row is neither terminated nor the last; fill it in, or name the \
    episodes with --column episode=NAME, or pass --missing '' to skip such rows";
