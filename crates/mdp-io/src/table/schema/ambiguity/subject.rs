//! A trajectory without episodes, in which a column could identify the subject of each row.

use std::{hash::BuildHasher, ops::ControlFlow};

use foldhash::{HashMap, quality::FixedState};

use super::{CellType, Cells, Check, Observation, Plan};
use crate::{
    IoError, Role,
    read::parse_number,
    table::schema::{Preview, Schema, role::Hint},
};

/// The number of distinct values that are counted. Beyond it, they are sampled by hash.
const MAX_SAMPLE_SIZE: usize = 1 << 14;
/// A column in which a smaller fraction of the rows repeats a value identifies rows, not subjects.
const MIN_REPEAT_FRACTION: f64 = 0.05;

pub(super) fn plan(plan: &mut Plan, schema: &Schema, preview: &Preview) {
    if schema.has(Role::NextState) || schema.has_end_flags() || !schema.is_open(Role::Episode) {
        return;
    }
    for column in schema.list_unassigned() {
        let is_fraction = |cell: &str| parse_number(cell).is_some_and(|number| number.fract() != 0.0 || number < 0.0);
        let is_measurement = preview.holds_only(column, |cell| parse_number(cell).is_some())
            && preview.iterate_values(column).any(is_fraction);
        let is_time = preview.detect_time_formats(schema, column).iter().any(|format| format.is_calendar());
        let has_other_meaning =
            matches!(schema.get_hint(column), Some(Hint::Time | Hint::PreviousState | Hint::Target))
                || Role::of_header(&schema.headers[column]).is_some_and(|role| schema.is_given(role));
        if !is_measurement && !is_time && !has_other_meaning {
            let repeats_steps = schema.column(Role::Step).is_some_and(|step| preview.has_duplicates(&[column, step]));
            let check = SubjectCheck { column, repeats_steps, ..SubjectCheck::default() };
            plan.add(Role::Episode, Some(column), CellType::Key, check);
        }
    }
}

#[derive(Clone, Copy)]
struct Row {
    value: Option<u64>,
    episode: u64,
    step: Option<f64>,
}

#[derive(Default)]
struct SubjectCheck {
    column: usize,
    /// Whether some value has one step twice, so that it cannot label an episode.
    repeats_steps: bool,
    first_row: Option<Row>,
    previous_row: Option<Row>,
    has_change: bool,
    has_change_within_episode: bool,
    /// Whether a step neither rises by 1 nor restarts, as in interleaved or shuffled episodes.
    has_irregular_steps: bool,
    repeats: RepeatCounter,
}

impl Check for SubjectCheck {
    fn observe(&mut self, observation: &Observation) -> ControlFlow<()> {
        let Cells::Keys(values) = observation.cells else { return ControlFlow::Break(()) };
        for (index, (&value, &episode)) in values.iter().zip(observation.episodes).enumerate() {
            let row = Row { value, episode, step: observation.rows.steps.as_ref().map(|steps| steps[index]) };
            let first_row = *self.first_row.get_or_insert(row);
            // A spreadsheet may name a subject on its first row only. A column that starts empty holds occasional notes.
            if value.is_some() || first_row.value.is_some() {
                self.repeats.add(value);
            }
            if let Some(previous) = self.previous_row.replace(row) {
                self.has_change |= value != previous.value;
                self.has_change_within_episode |= value != previous.value && episode == previous.episode;
                self.has_irregular_steps |=
                    row.step != previous.step.map(|step| step + 1.0) && row.step != first_row.step;
            }
        }
        ControlFlow::Continue(())
    }

    fn report(&self, schema: &Schema) -> Option<IoError> {
        let would_regroup_rows =
            (self.has_change && self.has_irregular_steps) || (self.has_change_within_episode && !self.repeats_steps);
        let evidence = "could identify subjects, whose rows would otherwise be chained into one trajectory";
        (would_regroup_rows && self.repeats.has_repeats())
            .then(|| schema.report_ambiguity(self.column, Role::Episode, evidence))
    }
}

/// Decides in bounded memory whether values repeat, by counting those whose hash has enough trailing zeros.
#[derive(Default)]
struct RepeatCounter {
    counts: HashMap<u64, u64>,
    min_trailing_zeros: u32,
    has_repeated: bool,
}

impl RepeatCounter {
    fn add(&mut self, value: Option<u64>) {
        let hash = FixedState::default().hash_one(value);
        if self.has_repeated || hash.trailing_zeros() < self.min_trailing_zeros {
            return;
        }
        *self.counts.entry(hash).or_default() += 1;
        if self.counts.len() > MAX_SAMPLE_SIZE {
            self.has_repeated = self.has_repeats();
            self.min_trailing_zeros += 1;
            self.counts.retain(|hash, _| hash.trailing_zeros() >= self.min_trailing_zeros);
        }
    }

    fn has_repeats(&self) -> bool {
        let row_count: u64 = self.counts.values().sum();
        let repeat_count = row_count - self.counts.len() as u64;
        self.has_repeated || repeat_count as f64 > MIN_REPEAT_FRACTION * row_count as f64
    }
}
