//! Old logs set `done` at a time limit too. It shows as many episodes that end at the same greatest length.

use foldhash::HashMap;

use crate::{IoError, quoted, table::rows::Rows};

/// Fewer episodes of the greatest length do not indicate a time limit.
pub(super) const MIN_CUT_OFF_EPISODES: f64 = 5.0;

#[derive(Default)]
pub(super) struct TimeLimit {
    /// The rows so far of each episode that is not done.
    open: HashMap<u64, u32>,
    /// The greatest length and how many episodes have it: by counting rows, and by the step of the last.
    longest: [(f64, f64); 2],
    /// The file and the header of the first `done` column.
    pub(super) source: Option<(String, String)>,
}

impl TimeLimit {
    pub(super) fn begin_scope(&mut self, name: &str, header: &str) {
        self.open.clear();
        self.source.get_or_insert_with(|| (name.to_owned(), header.trim().to_owned()));
    }

    pub(super) fn observe(&mut self, rows: &Rows, weights_are_counts: bool) {
        let mut start = 0;
        while start < rows.len() {
            let label = |row: usize| rows.episodes.as_ref().map_or(0, |labels| labels[row]);
            let is_last = |&row: &usize| rows.sample(row).next.is_terminated() || label(row + 1) != label(start);
            let last = (start..rows.len() - 1).find(is_last).unwrap_or(rows.len() - 1);
            let length = self.open.remove(&label(start)).unwrap_or(0).saturating_add((last + 1 - start) as u32);
            if rows.sample(last).next.is_terminated() {
                let lengths = [Some(f64::from(length)), rows.steps.as_ref().map(|steps| steps[last])];
                let count = if weights_are_counts { rows.sample(last).weight } else { 1.0 };
                for (longest, length) in self.longest.iter_mut().zip(lengths) {
                    match length {
                        Some(length) if length > longest.0 => *longest = (length, count),
                        Some(length) if length == longest.0 => longest.1 += count,
                        _ => {}
                    }
                }
            } else {
                self.open.insert(label(start), length);
            }
            start = last + 1;
        }
    }

    pub(super) fn check(&self) -> Result<(), IoError> {
        match (self.longest.iter().find(|longest| longest.0 > 1.0 && longest.1 >= MIN_CUT_OFF_EPISODES), &self.source) {
            (Some((_, count)), Some((file, header))) => Err(IoError::content(format!(
                "{count} episodes end at the same greatest length, so {} may mark a time limit; pass --column terminated={header} \
                 if they truly end there, or --column truncated={header} if they were cut off, or add a truncated column",
                quoted(header)
            ))
            .in_file(file)),
            _ => Ok(()),
        }
    }
}
