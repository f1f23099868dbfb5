//! The rows of one batch of a log or a model, by role.

use std::convert::identity;

use mdp_core::{Next, Sample};
use mdp_sampled::{Batch, Batcher, SampleError};

use super::time::{INVALID_INSTANT, Instant, NO_INSTANT};
use crate::{
    IoError, MISSING, Place, ReadOptions, Role, normalize_label, quoted,
    read::{
        Lines, RowBatch,
        codes::{Dictionary, holds_missing},
    },
};

/// The dictionaries of a run's labels.
#[derive(Default)]
pub(crate) struct Dictionaries {
    pub(crate) states: Dictionary,
    pub(crate) actions: Dictionary,
}

/// Where a row is: the index of its input, and its line or row there.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Location {
    pub(crate) input: u16,
    pub(crate) place: Place,
}

enum Locations {
    Contiguous { input: u16, lines: Lines },
    Scattered(Vec<Location>),
}

struct EndFlags {
    terminated: Vec<bool>,
    truncated: Vec<bool>,
}

/// The columns of a batch. One that the table lacks holds its default, or is `None`.
///
/// A missing state or next state is [`MISSING`]. So is the action of a *final observation*, a row with only a state.
pub(crate) struct Rows {
    pub(crate) states: Vec<u32>,
    actions: Vec<u32>,
    pub(crate) next_states: Vec<u32>,
    rewards: Vec<f64>,
    weights: Option<Vec<f64>>,
    propensities: Option<Vec<f64>>,
    flags: Option<EndFlags>,
    pub(crate) episodes: Option<Vec<u64>>,
    pub(crate) steps: Option<Vec<f64>>,
    /// The times under each of the schema's time formats.
    pub(crate) times: Vec<Vec<Instant>>,
    /// Whether each row is to be left out, if any is.
    pub(crate) is_excluded: Option<Vec<bool>>,
    locations: Locations,
}

/// Converts batches to [`Rows`].
pub(crate) struct RowParser<'a> {
    dictionaries: &'a Dictionaries,
    /// The codes of the labels that stand for a missing state.
    missing_codes: Vec<u32>,
    weights_are_counts: bool,
    keeps_rows: bool,
    input: u16,
}

/// The columns that a final observation leaves empty.
struct Outcome {
    actions: Vec<u32>,
    rewards: Vec<f64>,
    flags: Option<EndFlags>,
}

impl<'a> RowParser<'a> {
    pub(crate) fn new(dictionaries: &'a Dictionaries, options: &ReadOptions, input: u16) -> Result<Self, IoError> {
        let markers = options.missing.iter().map(|marker| normalize_label(marker)).filter(|marker| !marker.is_empty());
        let missing_codes = dictionaries.states.codes(&markers.collect())?;
        Ok(Self {
            dictionaries,
            missing_codes,
            weights_are_counts: options.weights_are_counts,
            keeps_rows: options.keep_rows,
            input,
        })
    }

    /// Parses the rows of a model, in which only a terminated row may lack a cell: its next state.
    pub(crate) fn parse_model(&self, batch: &mut RowBatch) -> Result<Rows, IoError> {
        let rows = self.parse_log(batch)?;
        for (row, sample) in rows.samples().enumerate() {
            if sample.state == MISSING {
                return Err(batch.reject(Role::State, row, "is empty"));
            } else if sample.next == Next::State(MISSING) || sample.action == MISSING {
                return Err(batch.reject(Role::NextState, row, EMPTY_NEXT_STATE));
            }
        }
        Ok(rows)
    }

    pub(crate) fn parse_log(&self, batch: &mut RowBatch) -> Result<Rows, IoError> {
        let states = self.parse_states(batch, Role::State)?;
        let next_states = self.parse_states(batch, Role::NextState)?;
        let outcome = match self.parse_outcome(batch) {
            Ok(outcome) => outcome,
            Err(_) => self.parse_outcome_with_empty_cells(batch, &states, &next_states)?,
        };
        let mut weights = batch.amounts(Role::Weight, holds_missing(&outcome.actions).then_some(f64::NAN))?;
        for (row, weight) in weights.iter_mut().flatten().enumerate().filter(|cell| cell.1.is_nan()) {
            if outcome.actions[row] != MISSING {
                return Err(batch.reject(Role::Weight, row, "is empty"));
            }
            *weight = 1.0;
        }
        let mut is_excluded = batch.flags(Role::Reset)?;
        if self.weights_are_counts && batch.schema.has(Role::NextState) && !batch.schema.has(Role::Probability) {
            // A row that is repeated 0 times names no state.
            for (row, _) in weights.iter().flatten().enumerate().filter(|cell| *cell.1 == 0.0) {
                is_excluded.get_or_insert_with(|| vec![false; states.len()])[row] = true;
            }
        }
        let propensities = if self.keeps_rows { batch.read_numbers_or(Role::Propensity, f64::NAN)? } else { None };
        for (row, &propensity) in propensities.iter().flatten().enumerate() {
            let is_sample = states[row] != MISSING
                && outcome.actions[row] != MISSING
                && is_excluded.as_ref().is_none_or(|is_excluded| !is_excluded[row]);
            if is_sample && !(propensity > 0.0 && propensity <= 1.0) {
                return Err(batch.reject(
                    Role::Propensity,
                    row,
                    "must be above 0 and at most 1; pass --column propensity= to ignore it",
                ));
            }
        }
        let create_bandit_flags =
            || EndFlags { terminated: vec![true; batch.len()], truncated: vec![false; batch.len()] };
        Ok(Rows {
            states,
            actions: outcome.actions,
            next_states,
            rewards: outcome.rewards,
            weights,
            propensities,
            flags: outcome.flags.or_else(|| batch.schema.is_bandit.then(create_bandit_flags)),
            episodes: batch.keys(Role::Episode)?,
            steps: batch.numbers(Role::Step)?,
            times: parse_times(batch)?,
            is_excluded,
            locations: Locations::Contiguous { input: self.input, lines: batch.lines.clone() },
        })
    }

    fn parse_states(&self, batch: &RowBatch, role: Role) -> Result<Vec<u32>, IoError> {
        let codes = batch.optional_labels(role, &self.dictionaries.states)?;
        let Some(mut codes) = codes else {
            return Ok(vec![if role == Role::State { 0 } else { MISSING }; batch.len()]);
        };
        for marker in &self.missing_codes {
            codes.iter_mut().filter(|code| *code == marker).for_each(|code| *code = MISSING);
        }
        Ok(codes)
    }

    fn parse_outcome(&self, batch: &mut RowBatch) -> Result<Outcome, IoError> {
        Ok(Outcome {
            flags: combine_flags(|role| batch.flags(role))?,
            actions: batch.labels(Role::Action, &self.dictionaries.actions)?.unwrap_or_else(|| vec![0; batch.len()]),
            rewards: batch.numbers(Role::Reward)?.unwrap_or_else(|| vec![0.0; batch.len()]),
        })
    }

    /// Accepts empty cells in a final observation and in a row without a state.
    fn parse_outcome_with_empty_cells(
        &self,
        batch: &mut RowBatch,
        states: &[u32],
        next_states: &[u32],
    ) -> Result<Outcome, IoError> {
        let actions = batch.optional_labels(Role::Action, &self.dictionaries.actions)?;
        let mut outcome = Outcome {
            flags: combine_flags(|role| batch.read_flags_or_false(role))?,
            actions: actions.unwrap_or_else(|| vec![0; batch.len()]),
            rewards: batch.read_numbers_or(Role::Reward, 0.0)?.unwrap_or_else(|| vec![0.0; batch.len()]),
        };
        let roles = [Role::Action, Role::Reward, Role::Terminated, Role::Truncated, Role::Done];
        let columns: Vec<_> = roles.iter().filter_map(|&role| Some((role, batch.find_empty_cells(role)?))).collect();
        for row in 0..batch.len() {
            let Some((empty_role, _)) = columns.iter().find(|column| column.1[row]) else { continue };
            let has_only_state = next_states[row] == MISSING
                && columns.iter().all(|(role, is_empty)| is_empty[row] || !matches!(role, Role::Action | Role::Reward));
            outcome.actions[row] = match (states[row], has_only_state) {
                (MISSING, _) => 0,
                (_, true) => MISSING,
                (_, false) => return Err(batch.reject(*empty_role, row, "is empty")),
            };
        }
        Ok(outcome)
    }
}

pub(crate) const EMPTY_NEXT_STATE: &str =
    "is empty, but the row is not terminated; fill it in, or mark the row in a terminated column";

/// `done` stands in for whichever of `terminated` and `truncated` the table lacks.
fn combine_flags(read: impl Fn(Role) -> Result<Option<Vec<bool>>, IoError>) -> Result<Option<EndFlags>, IoError> {
    let create_unset = |flags: &Vec<bool>| vec![false; flags.len()];
    Ok(match (read(Role::Terminated)?, read(Role::Truncated)?, read(Role::Done)?) {
        (Some(terminated), truncated, done) => {
            Some(EndFlags { truncated: truncated.or(done).unwrap_or_else(|| create_unset(&terminated)), terminated })
        }
        (None, Some(truncated), done) => {
            let mut terminated = done.unwrap_or_else(|| create_unset(&truncated));
            terminated.iter_mut().zip(&truncated).for_each(|(done, truncated)| *done &= !truncated);
            Some(EndFlags { terminated, truncated })
        }
        (None, None, done) => done.map(|terminated| EndFlags { truncated: create_unset(&terminated), terminated }),
    })
}

/// Every row must have a time in at least one of the formats.
fn parse_times(batch: &RowBatch) -> Result<Vec<Vec<Instant>>, IoError> {
    let Some(column) = batch.schema.column(Role::Time) else { return Ok(Vec::new()) };
    let times: Vec<_> = batch.schema.time_formats.iter().map(|format| batch.read_times(column, format)).collect();
    match (0..batch.len()).find(|&row| times.iter().all(|times| times[row] <= INVALID_INSTANT)) {
        None => Ok(times),
        Some(row) if times[0][row] == NO_INSTANT => Err(batch.reject(Role::Time, row, "is empty")),
        Some(row) => {
            let text = quoted(batch.texts(column, false).text(row).trim());
            let cause =
                format!("{text} is no time in the format of the first rows; give the format with --time-format");
            Err(batch.reject(Role::Time, row, &cause))
        }
    }
}

impl Rows {
    pub(crate) fn len(&self) -> usize {
        self.states.len()
    }

    pub(crate) fn locate(&self, row: usize) -> Location {
        match &self.locations {
            Locations::Contiguous { input, lines } => Location { input: *input, place: lines.place(row) },
            Locations::Scattered(locations) => locations[row],
        }
    }

    #[inline]
    pub(crate) fn get_propensity(&self, row: usize) -> Option<f64> {
        self.propensities.as_ref().map(|propensities| propensities[row])
    }

    /// Whether the row is terminated or truncated.
    #[inline]
    pub(crate) fn is_flagged(&self, row: usize) -> bool {
        self.flags.as_ref().is_some_and(|flags| flags.terminated[row] | flags.truncated[row])
    }

    /// Whether every row of a log with `next_state` is a sample.
    pub(crate) fn is_complete(&self) -> bool {
        let lacks_next_state = |sample: Sample| sample.next == Next::State(MISSING) || sample.action == MISSING;
        self.is_excluded.is_none()
            && !holds_missing(&self.states)
            && !(holds_missing(&self.next_states) && self.samples().any(lacks_next_state))
    }

    /// Copies rows, each given as a batch and an index, from batches with the same columns. Times are not copied.
    pub(crate) fn gather<'a>(rows: impl Iterator<Item = (&'a Self, usize)> + Clone) -> Self {
        fn gather_optional<'a, T: Copy + 'a>(
            rows: impl Iterator<Item = (&'a Rows, usize)>,
            get_column: impl Fn(&'a Rows) -> Option<&'a Vec<T>>,
        ) -> Option<Vec<T>> {
            let cells: Option<Vec<T>> = rows.map(|(rows, row)| Some(get_column(rows)?[row])).collect();
            cells.filter(|cells| !cells.is_empty())
        }
        let terminated = gather_optional(rows.clone(), |rows| Some(&rows.flags.as_ref()?.terminated));
        let truncated = gather_optional(rows.clone(), |rows| Some(&rows.flags.as_ref()?.truncated));
        Self {
            states: rows.clone().map(|(rows, row)| rows.states[row]).collect(),
            actions: rows.clone().map(|(rows, row)| rows.actions[row]).collect(),
            next_states: rows.clone().map(|(rows, row)| rows.next_states[row]).collect(),
            rewards: rows.clone().map(|(rows, row)| rows.rewards[row]).collect(),
            weights: gather_optional(rows.clone(), |rows| rows.weights.as_ref()),
            propensities: gather_optional(rows.clone(), |rows| rows.propensities.as_ref()),
            flags: terminated.zip(truncated).map(|(terminated, truncated)| EndFlags { terminated, truncated }),
            episodes: gather_optional(rows.clone(), |rows| rows.episodes.as_ref()),
            steps: gather_optional(rows.clone(), |rows| rows.steps.as_ref()),
            times: Vec::new(),
            is_excluded: None,
            locations: Locations::Scattered(rows.map(|(rows, row)| rows.locate(row)).collect()),
        }
    }

    /// The indices of the rows that are not excluded.
    pub(crate) fn iterate_included(&self) -> impl Iterator<Item = usize> + Clone {
        (0..self.len()).filter(|&row| self.is_excluded.as_ref().is_none_or(|is_excluded| !is_excluded[row]))
    }

    /// The samples of rows that are [complete](Self::is_complete).
    pub(crate) fn batch(&self, batcher: &Batcher) -> Result<Batch, SampleError> {
        // With slices of one length and nothing else to decide, a loop over the samples is vectorised.
        let states = &self.states[..];
        let count = self.len();
        let actions = &self.actions[..count];
        let next_states = &self.next_states[..count];
        let rewards = &self.rewards[..count];
        let get_unflagged = identity(
            #[inline(always)]
            move |row: usize| Sample::new(states[row], actions[row], next_states[row], rewards[row]),
        );
        match (&self.weights, &self.flags) {
            (None, None) => batcher.batch(count, get_unflagged),
            (None, Some(flags)) => {
                let terminated = &flags.terminated[..count];
                let truncated = &flags.truncated[..count];
                batcher.batch(
                    count,
                    #[inline(always)]
                    move |row| apply_flags(get_unflagged(row), terminated[row], truncated[row]),
                )
            }
            (Some(_), _) => batcher.batch(
                count,
                #[inline(always)]
                |row| self.sample(row),
            ),
        }
    }

    /// In a trajectory log, `next` tells only whether the row is terminated.
    #[inline(always)]
    pub(crate) fn sample(&self, row: usize) -> Sample {
        let sample = Sample::new(self.states[row], self.actions[row], self.next_states[row], self.rewards[row]);
        let sample = sample.weighted(self.weights.as_ref().map_or(1.0, |weights| weights[row]));
        self.flags.as_ref().map_or(sample, |flags| apply_flags(sample, flags.terminated[row], flags.truncated[row]))
    }

    #[inline(always)]
    pub(crate) fn samples(&self) -> impl ExactSizeIterator<Item = Sample> {
        (0..self.len()).map(
            #[inline(always)]
            |row| self.sample(row),
        )
    }
}

#[inline(always)]
fn apply_flags(sample: Sample, is_terminated: bool, is_truncated: bool) -> Sample {
    let next =
        if is_terminated { Next::Terminated(sample.next.state().filter(|&next| next != MISSING)) } else { sample.next };
    Sample { next, truncated: !is_terminated & is_truncated, ..sample }
}
