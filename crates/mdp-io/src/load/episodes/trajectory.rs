//! Links each row of a trajectory log to the next row of its episode.

use mdp_core::{Next, Sample};

use super::{Episodes, Positions, Scope, Start, Tail, is_final_observation, is_flagged};
use crate::{LastRow, MISSING, table::rows::Rows};

/// Whether `next` can continue an episode whose latest row is `row`. Only a final observation follows a flagged row.
pub(super) fn can_follow(row: &Sample, next: &Sample) -> bool {
    !is_final_observation(row) && (!is_flagged(row) || is_final_observation(next))
}

/// Returns `next` with the end that `row` or the options give it, if it is a final observation.
pub(super) fn inherit_end(row: &Sample, next: Sample, scope: Scope) -> Sample {
    if !is_final_observation(&next) {
        next
    } else if row.next.is_terminated() || scope.last_row == Some(LastRow::Terminated) {
        Sample { next: Next::Terminated(None), ..next }
    } else {
        Sample { truncated: row.truncated || next.truncated, ..next }
    }
}

/// Returns the sample of `row`, unless a state is missing. It is no evidence that `next_state` is terminal.
pub(super) fn create_sample(row: Sample, next_state: u32, is_terminated: bool) -> Option<Sample> {
    let next = if is_terminated { Next::Terminated(Some(next_state)) } else { Next::State(next_state) };
    (row.state != MISSING && next_state != MISSING).then_some(Sample { next, truncated: !is_terminated, ..row })
}

pub(super) fn is_terminal_observation(sample: &Sample) -> bool {
    is_final_observation(sample) && sample.next.is_terminated()
}

impl Episodes {
    /// Returns the samples that the rows complete, and appends the position of each to `positions`.
    pub(in crate::load) fn link(&mut self, rows: &Rows, mut positions: Option<&mut Positions>) -> Vec<Sample> {
        let scope = self.scopes[usize::from(self.get_scope_index())];
        let mut samples = Vec::with_capacity(rows.len());
        for row in 0..rows.len() {
            let key = self.get_key(rows, row);
            let open = self.find_span(key);
            let expected_step = open.map(|span| self.spans[span].last_step + 1.0);
            let step = rows.steps.as_ref().map(|steps| steps[row]).or(expected_step).unwrap_or(0.0);
            let mut tail = Tail::new(rows, row);
            let is_continued =
                |&span: &usize| expected_step == Some(step) && can_follow(&self.tails[span].sample, &tail.sample);
            let Some(index) = open.filter(is_continued) else {
                self.begin_span(key, step, tail);
                continue;
            };
            let Tail { sample: previous, propensity, .. } = self.tails[index];
            tail.sample = inherit_end(&previous, tail.sample, scope);
            self.tails[index] = tail;
            let next = tail.sample;
            let span = &mut self.spans[index];
            span.last_step = step;
            span.has_ended = is_flagged(&next) || is_final_observation(&next);
            if span.start.state == MISSING {
                span.start = Start { state: next.state, weight: next.weight };
            }
            match create_sample(previous, next.state, is_terminal_observation(&next)) {
                Some(sample) => {
                    samples.push(sample);
                    if let Some(positions) = &mut positions {
                        positions.push(index, step - 1.0);
                        positions.propensities.extend(propensity);
                    }
                }
                None => self.states_before_gaps.extend(Some(previous.state).filter(|&state| state != MISSING)),
            }
        }
        samples
    }
}
