//! The episodes of a log with `next_state`.

use mdp_core::{Next, Sample};

use super::{Episodes, Positions, Scope, Start, Tail, is_final_observation, is_flagged};
use crate::{LastRow, MISSING, table::rows::Rows};

/// Returns the sample of a row, if it is one. A row without a next state is one only where it terminates its episode.
pub(in crate::load) fn resolve_incomplete_row(sample: Sample, scope: Scope) -> Option<Sample> {
    match sample.next {
        _ if sample.state == MISSING || is_final_observation(&sample) => None,
        Next::State(MISSING) if scope.last_row == Some(LastRow::Terminated) => {
            Some(Sample { next: Next::Terminated(None), ..sample })
        }
        Next::State(MISSING) => None,
        _ => Some(sample),
    }
}

impl Episodes {
    /// Records the rows, and appends the position of each of their samples to `positions`. If `requires_last`, a row
    /// without a next state must be the last of its episode.
    pub(in crate::load) fn observe(&mut self, rows: &Rows, requires_last: bool, mut positions: Option<&mut Positions>) {
        let scope = self.scopes[usize::from(self.get_scope_index())];
        let is_complete = rows.is_complete();
        // Rows in the middle of a run change nothing but the length of their episode.
        let can_skip = is_complete && !scope.has_subjects && positions.is_none();
        let mut row = 0;
        while row < rows.len() {
            let sample = rows.sample(row);
            let key = self.get_key(rows, row);
            let tail = Tail { sample, propensity: None, location: rows.locate(row) };
            let can_restart = scope.has_subjects && !scope.has_steps && !is_final_observation(&sample);
            let open = self.find_span(key).filter(|&span| !(can_restart && self.spans[span].has_ended));
            let step = match &rows.steps {
                Some(steps) => steps[row],
                None => open.map_or(0.0, |span| self.spans[span].last_step + 1.0),
            };
            let index = open.unwrap_or_else(|| self.begin_span(key, step, tail));
            let span = &mut self.spans[index];
            if sample.state != MISSING && (step < span.first_step || span.start.state == MISSING) {
                span.start = Start { state: sample.state, weight: sample.weight };
            }
            span.first_step = span.first_step.min(step);
            if step >= span.last_step {
                span.last_step = step;
                span.has_ended = is_flagged(&sample) || is_final_observation(&sample);
                self.tails[index] = tail;
            }
            if !is_complete
                && requires_last
                && sample.next == Next::State(MISSING)
                && !sample.truncated
                && !(scope.has_flags && is_final_observation(&sample))
            {
                self.incomplete_rows.push((index as u32, step, tail.location));
            }
            if let Some(positions) = positions.as_mut().filter(|_| resolve_incomplete_row(sample, scope).is_some()) {
                positions.push(index, step);
            }
            let skipped_count = if can_skip { count_inner_rows(rows, row) } else { 0 };
            if rows.steps.is_none() {
                span.last_step += skipped_count as f64;
            }
            row += 1 + skipped_count;
        }
    }
}

/// Counts the rows after `row` that lie strictly inside a run of its episode with ascending steps.
fn count_inner_rows(rows: &Rows, row: usize) -> usize {
    let Some(labels) = &rows.episodes else { return 0 };
    let ascends = |next: usize| rows.steps.as_ref().is_none_or(|steps| steps[next - 1] < steps[next]);
    (row + 1..labels.len()).take_while(|&next| labels[next] == labels[row] && ascends(next)).count().saturating_sub(1)
}
