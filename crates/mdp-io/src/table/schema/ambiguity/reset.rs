//! The reset rows of Gymnasium's vector environments.
//!
//! In the default autoreset mode, the step after an episode's end ignores its action, has reward 0, and leads from the
//! final observation to the first state of a new episode. It is no transition of the process.

use std::ops::ControlFlow;

use foldhash::HashSet;

use super::{CellType, Check, Observation, Plan};
use crate::{
    IoError, Place, Role,
    table::{rows::Rows, schema::Schema},
};

/// The largest number of interleaved environments that is considered.
const MAX_STRIDE: usize = 4096;
/// The number of rows on which each stride is tested.
const STRIDE_SAMPLE_SIZE: usize = 1000;
/// The rows at the boundary between two environments are discontinuous, but no more than one in this many is.
const MIN_ROWS_PER_MISMATCH: usize = 10;
/// Fewer rows could match by chance.
const MIN_RESET_COUNT: usize = 3;
/// The number of mismatches after which they can refute the suspicion.
const MIN_DECISIVE_COUNT: usize = 100;

pub(super) fn plan(plan: &mut Plan, schema: &Schema) {
    if !schema.has_end_flags() || !schema.is_open(Role::Reset) {
        return;
    }
    if schema.has(Role::NextState) {
        let check = LogCheck { has_subjects: schema.is_inferred(Role::Episode), ..LogCheck::default() };
        plan.add(Role::Reset, None, CellType::Unread, check);
    } else {
        plan.add(Role::Reset, None, CellType::Unread, TrajectoryCheck::default());
    }
}

#[derive(Default)]
struct Resets {
    count: usize,
    first_place: Option<Place>,
}

impl Resets {
    fn add(&mut self, rows: &Rows, row: usize) {
        self.count += 1;
        self.first_place.get_or_insert_with(|| rows.locate(row).place);
    }

    fn report(&self) -> Option<IoError> {
        let error = IoError::content(format!(
            "this row and {} others follow the end of an episode, start at its final observation and have reward 0, as \
             the reset rows of a Gymnasium vector environment do; delete them, or mark them in a column and pass \
             --column reset=NAME, or pass --column reset= if they are real transitions",
            self.count.saturating_sub(1)
        ));
        self.first_place.filter(|_| self.count >= MIN_RESET_COUNT).map(|place| error.at(place))
    }
}

fn could_be_reset(rows: &Rows, row: usize) -> bool {
    rows.sample(row).reward == 0.0 && !rows.is_flagged(row)
}

#[derive(Default)]
struct LogCheck {
    has_subjects: bool,
    /// The number of interleaved environments.
    stride: Option<usize>,
    /// The first state of every environment, if they agree.
    fixed_start: Option<u32>,
    resets: Resets,
    mismatch_count: usize,
    /// The suspected rows that start at `fixed_start`.
    from_start_count: usize,
}

/// Returns the distance at which a row's next state is most often a row's state, if it nearly always is.
fn find_stride(rows: &Rows) -> Option<usize> {
    let mut best = None;
    for stride in 1..=MAX_STRIDE.min(rows.len() / 2) {
        let sample_size = STRIDE_SAMPLE_SIZE.min(rows.len() - stride);
        let max_mismatches = best.map_or(sample_size / MIN_ROWS_PER_MISMATCH + 1, |(_, count)| count);
        let is_mismatch = |&row: &usize| rows.next_states[row] != rows.states[row + stride] && !rows.is_flagged(row);
        match (0..sample_size).filter(is_mismatch).take(max_mismatches).count() {
            0 => return Some(stride),
            count if count < max_mismatches => best = Some((stride, count)),
            _ => {}
        }
    }
    best.map(|(stride, _)| stride)
}

impl Check for LogCheck {
    fn observe(&mut self, observation: &Observation) -> ControlFlow<()> {
        let rows = observation.rows;
        if observation.first_row == 0 {
            self.stride = find_stride(rows);
            let starts = &rows.states[..self.stride.unwrap_or(0)];
            self.fixed_start = starts.first().copied().filter(|first| starts.iter().all(|start| start == first));
        }
        let Some(stride) = self.stride else { return ControlFlow::Break(()) };
        for end in (0..rows.len().saturating_sub(stride)).filter(|&row| rows.is_flagged(row)) {
            let row = end + stride;
            if self.has_subjects && observation.episodes[end] != observation.episodes[row] {
                continue;
            } else if rows.states[row] == rows.next_states[end] && could_be_reset(rows, row) {
                self.resets.add(rows, row);
                self.from_start_count += usize::from(Some(rows.states[row]) == self.fixed_start);
            } else {
                self.mismatch_count += 1;
            }
        }
        let is_refuted = self.mismatch_count >= MIN_DECISIVE_COUNT.max(self.resets.count);
        if is_refuted { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    fn report(&self, _: &Schema) -> Option<IoError> {
        // An environment that resets within the last step reports the start state as that step's next state.
        let are_first_steps = self.from_start_count == self.resets.count;
        self.resets
            .report()
            .filter(|_| !are_first_steps && self.mismatch_count * MIN_ROWS_PER_MISMATCH <= self.resets.count)
    }
}

/// In a trajectory, the rows after a termination are resets if their states occur nowhere else, and the log's first
/// state follows one of them.
#[derive(Default)]
struct TrajectoryCheck {
    final_states: HashSet<u32>,
    other_states: HashSet<u32>,
    first_state: Option<u32>,
    leads_to_first_state: bool,
    follows_termination: bool,
    follows_reset: bool,
    resets: Resets,
}

impl Check for TrajectoryCheck {
    fn observe(&mut self, observation: &Observation) -> ControlFlow<()> {
        let rows = observation.rows;
        for (row, sample) in rows.samples().enumerate() {
            let first_state = *self.first_state.get_or_insert(sample.state);
            self.leads_to_first_state |= self.follows_reset && sample.state == first_state;
            self.follows_reset = std::mem::replace(&mut self.follows_termination, sample.next.is_terminated());
            let is_refuted = if self.follows_reset {
                self.resets.add(rows, row);
                self.final_states.insert(sample.state);
                sample.action == crate::MISSING
                    || !could_be_reset(rows, row)
                    || self.other_states.contains(&sample.state)
            } else {
                self.other_states.insert(sample.state) && self.final_states.contains(&sample.state)
            };
            if is_refuted {
                return ControlFlow::Break(());
            }
        }
        ControlFlow::Continue(())
    }

    fn report(&self, _: &Schema) -> Option<IoError> {
        self.resets.report().filter(|_| self.leads_to_first_state)
    }
}
