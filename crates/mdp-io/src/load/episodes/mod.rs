//! Episodes: where they start and end and, in a trajectory log, which row follows which.
//!
//! Rows are gathered into *spans* as they stream by. In a log with `next_state`, a span is all rows of one episode in
//! one scope. In a trajectory log, it is a run of consecutive steps, so rows in order need one span for each episode.
//! At the end the spans of each episode are joined.

mod join;
mod log;
mod trajectory;

use hashbrown::HashTable;
pub(super) use join::REWARD_AT_THE_END;
pub(super) use log::resolve_incomplete_row;
use mdp_core::Sample;

use crate::{
    LastRow, MISSING,
    table::rows::{Location, Rows},
};

#[derive(Clone, Copy)]
struct Span {
    key: u64,
    first_step: f64,
    last_step: f64,
    first_state: u32,
    /// The first state that is not missing, and the weight of its row.
    start: Start,
    scope: u16,
    /// Whether its last row ends the episode.
    has_ended: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Start {
    pub(super) state: u32,
    pub(super) weight: f64,
}

/// The last row of a span.
#[derive(Clone, Copy)]
struct Tail {
    sample: Sample,
    propensity: Option<f64>,
    location: Location,
}

/// The inputs within which an episode label means one episode: one file, or consecutive files that times order.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Scope {
    pub(super) has_flags: bool,
    pub(super) has_steps: bool,
    /// Whether the labels are those of subjects, whose rows may go on after an episode's end.
    pub(super) has_subjects: bool,
    /// What a last row means; `None` if there are flags.
    pub(super) last_row: Option<LastRow>,
}

/// The episodes of all logs of one layout.
#[derive(Default)]
pub(super) struct Episodes {
    spans: Vec<Span>,
    /// One for each span.
    tails: Vec<Tail>,
    /// The latest span of each episode of the current scope.
    open: HashTable<u32>,
    latest: usize,
    scopes: Vec<Scope>,
    /// Numbers the episodes of files that do not label them.
    run: u64,
    /// The states of the rows that have no successor although their episode goes on.
    states_before_gaps: Vec<u32>,
    /// The span, step and location of each row of a log with `next_state` that must be the last of its episode.
    incomplete_rows: Vec<(u32, f64, Location)>,
}

/// The span, the step and any propensity of each sample, for a log whose rows are kept.
#[derive(Default)]
pub(super) struct Positions {
    pub(super) spans: Vec<u32>,
    pub(super) steps: Vec<f64>,
    pub(super) propensities: Vec<f64>,
}

/// How an episode of a log with `next_state` and no flags ended.
pub(super) struct End {
    pub(super) length: f64,
    pub(super) state: u32,
    pub(super) weight: f64,
}

/// The result of joining the spans.
#[derive(Default)]
pub(super) struct Joined {
    /// The first state of each episode; [`MISSING`] if it has no state at all.
    pub(super) starts: Vec<Start>,
    /// The episode of each span.
    pub(super) episodes: Vec<u32>,
    /// The samples that only the end of the input determines.
    pub(super) samples: Vec<Sample>,
    pub(super) positions: Positions,
    /// The states of the rows that have no successor.
    pub(super) stopped: Vec<u32>,
    /// Those among them that end an episode, where neither a flag nor an option says what follows.
    pub(super) unresolved: Vec<u32>,
    pub(super) ends: Vec<End>,
    pub(super) gap_count: usize,
}

fn scatter(key: u64) -> u64 {
    (key ^ key >> 29).wrapping_mul(0x9E37_79B9_7F4A_7C15).rotate_left(23)
}

fn is_flagged(sample: &Sample) -> bool {
    sample.truncated || sample.next.is_terminated()
}

fn is_final_observation(sample: &Sample) -> bool {
    sample.action == MISSING
}

impl Tail {
    #[inline]
    fn new(rows: &Rows, row: usize) -> Self {
        Self { sample: rows.sample(row), propensity: rows.get_propensity(row), location: rows.locate(row) }
    }
}

impl Positions {
    fn push(&mut self, span: usize, step: f64) {
        self.spans.push(span as u32);
        self.steps.push(step);
    }
}

impl Episodes {
    pub(super) fn begin_scope(&mut self, scope: Scope) {
        self.scopes.push(scope);
        self.open = HashTable::new();
    }

    fn get_scope_index(&self) -> u16 {
        self.scopes.len() as u16 - 1
    }

    fn get_key(&mut self, rows: &Rows, row: usize) -> u64 {
        let step = rows.steps.as_ref().map(|steps| steps[row]);
        match &rows.episodes {
            Some(labels) if step.is_some() => labels[row],
            // Without steps, nothing can show that an episode resumes in another scope.
            Some(labels) => labels[row] ^ scatter(self.scopes.len() as u64),
            None => self.get_run_key(step, is_final_observation(&rows.sample(row))),
        }
    }

    /// Without episode labels, an episode goes on while its step rises; into the next file, if by exactly 1.
    fn get_run_key(&mut self, step: Option<f64>, is_final: bool) -> u64 {
        let continues = self.spans.last().zip(self.tails.last()).is_some_and(|(span, tail)| {
            let is_same_scope = span.scope == self.get_scope_index();
            let is_later = step
                .map_or(is_same_scope, |step| step == span.last_step + 1.0 || (is_same_scope && step > span.last_step));
            is_later && (!is_flagged(&tail.sample) || (is_final && !is_final_observation(&tail.sample)))
        });
        self.run += u64::from(!continues);
        !scatter(self.run)
    }

    #[inline]
    fn find_span(&mut self, key: u64) -> Option<usize> {
        if self.spans.get(self.latest).is_none_or(|span| span.key != key || span.scope != self.get_scope_index()) {
            self.latest = *self.open.find(scatter(key), |&span| self.spans[span as usize].key == key)? as usize;
        }
        Some(self.latest)
    }

    fn begin_span(&mut self, key: u64, step: f64, tail: Tail) -> usize {
        self.latest = self.spans.len();
        let sample = tail.sample;
        self.spans.push(Span {
            key,
            first_step: step,
            last_step: step,
            first_state: sample.state,
            start: Start { state: sample.state, weight: sample.weight },
            scope: self.get_scope_index(),
            has_ended: is_flagged(&sample) || is_final_observation(&sample),
        });
        self.tails.push(tail);
        let get_key = |&span: &u32| self.spans[span as usize].key;
        self.open
            .entry(scatter(key), |span| get_key(span) == key, |span| scatter(get_key(span)))
            .insert(self.latest as u32);
        self.latest
    }
}
