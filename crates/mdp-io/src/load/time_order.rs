//! Puts the rows of a log in order of time, within each episode.
//!
//! A log that is already in order streams. Any other is held until its last row, and then sorted.

use rayon::prelude::*;

use crate::{
    IoError, Place,
    read::BATCH_ROWS,
    table::{
        rows::{Location, Rows},
        schema::ambiguity::OrderTracker,
        time::{INVALID_INSTANT, Instant, NUMBER_SCALE, TimeFormat},
    },
};

/// A numeric time up to this is taken to count from the start of its episode, and not from an epoch.
const MAX_RELATIVE_TIME: Instant = 1_000_000 * NUMBER_SCALE;

/// The first anomalies in a batch.
#[derive(Default)]
pub(super) struct Anomalies {
    /// A row that is earlier than the one before it in its episode.
    pub(super) descent: Option<Place>,
    /// A row whose episode label also occurs in an earlier input.
    pub(super) shared_label: Option<Place>,
}

/// An error and the row that it is about.
pub(super) struct LocatedError(pub(super) IoError, pub(super) Location);

#[derive(Default)]
pub(super) struct TimeOrder {
    /// The latest time of each episode, and its input.
    tracker: OrderTracker<(Instant, u16)>,
    /// Each batch with the formats of its times.
    held: Vec<(Rows, Vec<TimeFormat>)>,
    /// The formats of the inputs whose dates allow only one.
    settled_formats: Vec<TimeFormat>,
    /// Whether the rows have no episode and their time column was inferred.
    pub(super) is_single_series: bool,
}

/// The sort key of a held row. Ties keep the order of the input.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct SortKey {
    episode: u64,
    /// The two halves of the time, which need no padding.
    time: (i64, u64),
    batch: u32,
    row: u32,
}

fn get_episode(rows: &Rows, row: usize) -> u64 {
    rows.episodes.as_ref().map_or(0, |episodes| episodes[row])
}

impl TimeOrder {
    /// Follows the times under their first format.
    pub(super) fn find_anomalies(&mut self, rows: &Rows) -> Anomalies {
        let mut anomalies = Anomalies::default();
        let Some(input) = (rows.len() > 0).then(|| rows.locate(0).input) else { return anomalies };
        for (row, &time) in rows.times[0].iter().enumerate() {
            let Some((previous_time, previous_input)) = self.tracker.replace(get_episode(rows, row), (time, input))
            else {
                continue;
            };
            if time < previous_time || (time == previous_time && input != previous_input) {
                anomalies.descent.get_or_insert_with(|| rows.locate(row).place);
            }
            if input != previous_input {
                anomalies.shared_label.get_or_insert_with(|| rows.locate(row).place);
            }
        }
        anomalies
    }

    pub(super) fn hold(&mut self, rows: Rows, formats: &[TimeFormat]) {
        if let [format] = formats
            && !self.settled_formats.contains(format)
        {
            self.settled_formats.push(format.clone());
        }
        self.held.push((rows, formats.to_vec()));
    }

    /// Returns the formats that remain possible for the batches that have several.
    fn settle_formats(&self) -> Result<Vec<TimeFormat>, LocatedError> {
        let mut candidates: Option<Vec<TimeFormat>> = None;
        for (rows, formats) in self.held.iter().filter(|(rows, formats)| formats.len() > 1 && rows.len() > 0) {
            let is_valid = |format: &TimeFormat| {
                let index = formats.iter().position(|other| other == format);
                index.is_some_and(|index| rows.times[index].iter().all(|&time| time > INVALID_INSTANT))
            };
            let candidates = candidates.get_or_insert_with(|| formats.clone());
            candidates.retain(is_valid);
            if candidates.is_empty() {
                let message =
                    "the dates from here on fit no single format together with the earlier ones; correct them";
                return Err(LocatedError(IoError::content(message), rows.locate(0)));
            }
        }
        let mut candidates = candidates.unwrap_or_default();
        if candidates.iter().any(|format| self.settled_formats.contains(format)) {
            candidates.retain(|format| self.settled_formats.contains(format));
        }
        Ok(candidates)
    }

    fn get_time(&self, batch: usize, row: usize, format: Option<&TimeFormat>) -> Instant {
        let (rows, formats) = &self.held[batch];
        let index = if formats.len() > 1 { formats.iter().position(|other| Some(other) == format) } else { None };
        rows.times[index.unwrap_or(0)][row]
    }

    fn sort_rows(&self, format: Option<&TimeFormat>) -> Vec<SortKey> {
        let mut keys = Vec::with_capacity(self.held.iter().map(|held| held.0.len()).sum());
        for (batch, (rows, _)) in self.held.iter().enumerate() {
            keys.extend(rows.iterate_included().map(|row| {
                let time = self.get_time(batch, row, format);
                let time = ((time >> u64::BITS) as i64, time as u64);
                SortKey { episode: get_episode(rows, row), time, batch: batch as u32, row: row as u32 }
            }));
        }
        keys.par_sort_unstable();
        keys
    }

    fn locate(&self, key: &SortKey) -> Location {
        self.held[key.batch as usize].0.locate(key.row as usize)
    }

    /// Rejects times that do not determine the order, although they can be sorted.
    fn check_order(&self, keys: &[SortKey], formats: &[TimeFormat]) -> Result<(), LocatedError> {
        let reject = |message: &str, key| Err(LocatedError(IoError::content(message), self.locate(key)));
        let is_in_input_order = |[left, right]: &[SortKey; 2]| (left.batch, left.row) < (right.batch, right.row);
        for format in formats.iter().skip(1) {
            if let Some((key, _)) = keys
                .iter()
                .zip(self.sort_rows(Some(format)))
                .find(|(key, other)| (key.batch, key.row) != (other.batch, other.row))
            {
                return reject(AMBIGUOUS_DATES, key);
            }
        }
        if self.is_single_series
            && !keys.array_windows().all(is_in_input_order)
            && let Some([_, tied]) = keys.array_windows().find(|[left, right]| left.time == right.time)
        {
            return reject(REPEATED_TIMES, tied);
        }
        for episode in keys.chunk_by(|left, right| left.episode == right.episode) {
            if let [first, second, ..] = episode
                && first.time == second.time
                && self.locate(first).input != self.locate(second).input
                && self.held[first.batch as usize].1 == [TimeFormat::Number]
                && self.get_time(first.batch as usize, first.row as usize, None) <= MAX_RELATIVE_TIME
            {
                return reject(REUSED_LABEL, second);
            }
        }
        Ok(())
    }

    /// Passes the held rows to `consume`, by episode and time. Episodes come in the order of their earliest times.
    pub(super) fn flush(self, mut consume: impl FnMut(Vec<Rows>)) -> Result<(), LocatedError> {
        let formats = self.settle_formats()?;
        let keys = self.sort_rows(formats.first());
        self.check_order(&keys, &formats)?;
        let mut episodes: Vec<&[SortKey]> = keys.chunk_by(|left, right| left.episode == right.episode).collect();
        episodes.par_sort_unstable_by_key(|episode| (episode[0].time, episode[0].batch, episode[0].row));
        let mut indices =
            episodes.into_iter().flatten().map(|key| (&self.held[key.batch as usize].0, key.row as usize));
        loop {
            let round: Vec<_> = indices.by_ref().take(4 * rayon::current_num_threads() * BATCH_ROWS).collect();
            if round.is_empty() {
                return Ok(());
            }
            consume(round.par_chunks(BATCH_ROWS).map(|rows| Rows::gather(rows.iter().copied())).collect());
        }
    }
}

const AMBIGUOUS_DATES: &str = "the dates could have the day or the month first, and the order of the rows depends on it; \
    say which with --time-format, such as --time-format %d/%m/%Y";
const REPEATED_TIMES: &str = "this time repeats and the rows are not in order of time, so the table could hold several \
    series; add an episode column, or pass --column time=NAME to sort the rows as one series, or --column time= to keep \
    the order of the file";
const REUSED_LABEL: &str = "this row's episode begins at the same time in another file, so the label could stand for two \
    episodes; give different episodes different labels";
