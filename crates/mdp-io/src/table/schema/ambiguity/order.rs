//! A log without steps, in which a column of times does not ascend within each episode.

use std::ops::ControlFlow;

use foldhash::HashMap;

use super::{CellType, Cells, Check, Observation, Plan};
use crate::{
    IoError, Place, Role, quoted,
    table::{
        schema::{Preview, Schema, role::Hint},
        time::{INVALID_INSTANT, Instant, NO_INSTANT},
    },
};

/// Remembers the latest entry of each episode.
pub(crate) struct OrderTracker<T> {
    entries: HashMap<u64, T>,
    /// The entry of the current episode, which is newer than the one in `entries`.
    current: Option<(u64, T)>,
}

impl<T> Default for OrderTracker<T> {
    fn default() -> Self {
        Self { entries: HashMap::default(), current: None }
    }
}

impl<T: Copy> OrderTracker<T> {
    /// Stores `entry`, and returns the previous one of its episode.
    #[inline]
    pub(crate) fn replace(&mut self, episode: u64, entry: T) -> Option<T> {
        let (previous_episode, previous_entry) = self.current.replace((episode, entry))?;
        if previous_episode == episode {
            return Some(previous_entry);
        }
        self.entries.insert(previous_episode, previous_entry);
        self.entries.get(&episode).copied()
    }
}

pub(crate) fn report_disorder(schema: &Schema, column: usize, place: Place) -> IoError {
    let header = quoted(schema.headers[column].trim());
    let sort_option = schema.format_option(Role::Time, column);
    let remedy = if schema.has(Role::Episode) || !schema.has_end_flags() {
        format!("pass {sort_option} to sort by it")
    } else {
        "put the rows in order of time".to_owned()
    };
    let cause = "does not ascend within this row's episode";
    IoError::content(format!(
        "the column {header} {cause}; {remedy}, or pass --column time= to keep the order of the file"
    ))
    .at(place)
}

pub(super) fn plan(plan: &mut Plan, schema: &Schema, preview: &Preview) {
    let is_trajectory = !schema.has(Role::NextState);
    if schema.has(Role::Step) || !schema.is_open(Role::Time) || !(is_trajectory || schema.has(Role::Episode)) {
        return;
    }
    for column in schema.list_unassigned() {
        let is_hinted = schema.get_hint(column) == Some(Hint::Time);
        for format in preview.detect_time_formats(schema, column) {
            if is_hinted || (is_trajectory && format.is_calendar()) {
                let check = OrderCheck { column, tracker: OrderTracker::default(), first_descent: None };
                plan.add(Role::Time, Some(column), CellType::Time(format), check);
            }
        }
    }
}

struct OrderCheck {
    column: usize,
    tracker: OrderTracker<Instant>,
    first_descent: Option<Place>,
}

impl Check for OrderCheck {
    fn observe(&mut self, observation: &Observation) -> ControlFlow<()> {
        let Cells::Times(times) = observation.cells else { return ControlFlow::Break(()) };
        for (row, (&time, &episode)) in times.iter().zip(observation.episodes).enumerate() {
            if time == INVALID_INSTANT {
                return ControlFlow::Break(());
            } else if time != NO_INSTANT
                && self.first_descent.is_none()
                && self.tracker.replace(episode, time) > Some(time)
            {
                self.first_descent = Some(observation.rows.locate(row).place);
            }
        }
        ControlFlow::Continue(())
    }

    fn report(&self, schema: &Schema) -> Option<IoError> {
        self.first_descent.map(|place| report_disorder(schema, self.column, place))
    }
}
