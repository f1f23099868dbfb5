//! A trajectory with a second column of states, which could make it a log with `next_state`.

use std::ops::ControlFlow;

use super::{CellType, Check, Observation, Plan};
use crate::{
    IoError, Role, quoted,
    read::parse_number,
    table::schema::{Preview, Schema},
};

/// Numbers can equal the neighbouring states by chance in fewer pairs of rows than this.
const MIN_NUMERIC_PAIRS: usize = 4;

/// An ambiguity that is reported only if the checks before it find none.
struct Fallback(String);

impl Check for Fallback {
    fn observe(&mut self, _: &Observation) -> ControlFlow<()> {
        ControlFlow::Continue(())
    }

    fn report(&self, _: &Schema) -> Option<IoError> {
        Some(IoError::content(&self.0))
    }
}

pub(super) fn plan(plan: &mut Plan, schema: &Schema, preview: &Preview) -> Result<(), IoError> {
    let columns = schema.list_unassigned();
    let Some(state) = schema.column(Role::State).filter(|_| schema.is_open(Role::NextState) && !columns.is_empty())
    else {
        return Ok(());
    };
    let states = preview.collect_distinct(state);
    let pairs = preview.find_consecutive_rows(schema);
    let is_delimited = schema.has(Role::Episode) || schema.has_end_flags();
    for column in columns {
        let values = preview.iterate_values(column);
        let overlap_count = values.clone().filter(|label| states.contains(label)).count();
        if overlap_count == 0 || preview.get_column(column) == preview.get_column(state) {
            continue;
        }
        let is_numeric = preview.holds_only(column, |cell| parse_number(cell).is_some());
        let is_constant = preview.collect_distinct(column).len() == 1;
        let has_enough_pairs =
            if is_numeric { pairs.len() >= MIN_NUMERIC_PAIRS && !is_constant } else { !pairs.is_empty() };
        let header = quoted(schema.headers[column].trim());
        let as_next_state = schema.format_option(Role::NextState, column);
        let as_previous_state =
            format!("{} {}", schema.format_option(Role::State, column), schema.format_option(Role::NextState, state));
        let is_state_like = !is_delimited && 2 * overlap_count >= values.clone().count();
        let message = if has_enough_pairs && preview.is_shifted(&pairs, column, state) {
            return Err(schema.report_ambiguity(column, Role::NextState, "holds the state of the next row"));
        } else if has_enough_pairs && preview.is_shifted(&pairs, state, column) {
            format!("holds the state of the previous row; pass {as_previous_state} to use it, or --column next_state=")
        } else if is_state_like && !is_numeric {
            format!(
                "holds state labels; pass {as_next_state} if it is the next state, or {as_previous_state} if it is the \
                 previous one, or --column next_state="
            )
        } else if is_state_like && !is_constant && !is_row_number(values) {
            let as_episode = schema.format_option(Role::Episode, column);
            let message = format!(
                "the column {header} holds numbers that are also states; pass {as_episode} if it identifies a subject, or \
                 {as_next_state} if it is the next state, or --column episode= --column next_state= to ignore it"
            );
            plan.add(Role::NextState, Some(column), CellType::Unread, Fallback(message));
            continue;
        } else {
            continue;
        };
        return Err(IoError::content(format!("the column {header} {message} to ignore it")));
    }
    Ok(())
}

fn is_row_number<'a>(cells: impl Iterator<Item = &'a str> + Clone) -> bool {
    let is_counting_from = |first: usize| cells.clone().zip(first..).all(|(cell, number)| cell.parse() == Ok(number));
    is_counting_from(0) || is_counting_from(1)
}
