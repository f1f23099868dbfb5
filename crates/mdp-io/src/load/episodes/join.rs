//! Joins the spans of each episode, once all rows are in.

use mdp_core::{Next, Sample};
use rayon::prelude::*;

use super::{
    End, Episodes, Joined, Span, is_final_observation, is_flagged,
    trajectory::{can_follow, create_sample, inherit_end, is_terminal_observation},
};
use crate::{IoError, LastRow, MISSING, load::time_order::LocatedError};

impl Joined {
    /// Adds span `index` to the latest episode, or to a new one.
    fn add_span(&mut self, index: u32, span: &Span, is_new_episode: bool) {
        match self.starts.last_mut() {
            Some(start) if !is_new_episode && start.state == MISSING => *start = span.start,
            Some(_) if !is_new_episode => {}
            _ => self.starts.push(span.start),
        }
        self.episodes[index as usize] = self.starts.len() as u32 - 1;
    }
}

impl Episodes {
    fn get_span(&self, index: u32) -> &Span {
        &self.spans[index as usize]
    }

    fn reject(&self, span: u32, message: &str) -> LocatedError {
        LocatedError(IoError::content(message), self.tails[span as usize].location)
    }

    /// The spans by episode label, then by step.
    fn sort_spans(&self) -> Vec<u32> {
        let mut order: Vec<u32> = (0..self.spans.len() as u32).collect();
        order.par_sort_unstable_by(|&left, &right| {
            let [a, b] = [left, right].map(|index| self.get_span(index));
            a.key.cmp(&b.key).then(a.first_step.total_cmp(&b.first_step)).then(left.cmp(&right))
        });
        order
    }

    fn have_same_key(&self, left: u32, right: u32) -> bool {
        self.get_span(left).key == self.get_span(right).key
    }

    /// Rejects an episode that begins after `first_step`.
    pub(in crate::load) fn check_first_steps(&self, first_step: f64) -> Result<(), LocatedError> {
        let order = self.sort_spans();
        let mut first_spans = order.chunk_by(|&left, &right| self.have_same_key(left, right)).map(|spans| spans[0]);
        let Some(index) = first_spans.find(|&index| self.get_span(index).first_step > first_step) else {
            return Ok(());
        };
        let message = format!(
            "an episode begins at step {}, so its start may lie in another shard; pass the shards as one Dask data frame, \
             or say with --first-step where episodes begin",
            self.get_span(index).first_step
        );
        Err(self.reject(index, &message))
    }

    /// For logs with `next_state`. A span that starts at a later step than another file's continues that episode,
    /// unless it had ended.
    pub(in crate::load) fn join_logs(self) -> Result<Joined, LocatedError> {
        if let Some(row) = self.incomplete_rows.iter().find(|&&(span, step, _)| step < self.get_span(span).last_step) {
            return Err(LocatedError(IoError::content(NO_NEXT_STATE), row.2));
        }
        let mut joined = Joined { episodes: vec![0; self.spans.len()], ..Joined::default() };
        for spans in self.sort_spans().chunk_by(|&left, &right| self.have_same_key(left, right)) {
            let first_step = self.get_span(spans[0]).first_step;
            let mut end_step = f64::NEG_INFINITY;
            let mut episode_first_step = first_step;
            let mut latest_end = None;
            for &index in spans {
                let span = self.get_span(index);
                let is_new_episode = span.first_step == first_step || span.first_step > end_step;
                if is_new_episode {
                    episode_first_step = span.first_step;
                    joined.ends.extend(latest_end.take());
                }
                joined.add_span(index, span, is_new_episode);
                end_step = if span.has_ended { end_step.max(span.last_step) } else { f64::INFINITY };
                let scope = self.scopes[usize::from(span.scope)];
                let last = self.tails[index as usize].sample;
                latest_end = match last.next {
                    Next::State(state)
                        if state != MISSING && !scope.has_flags && scope.last_row != Some(LastRow::Terminated) =>
                    {
                        Some(End { length: span.last_step - episode_first_step + 1.0, state, weight: last.weight })
                    }
                    _ => None,
                };
            }
            joined.ends.extend(latest_end);
        }
        Ok(joined)
    }

    /// For trajectory logs.
    pub(in crate::load) fn join_trajectories(mut self) -> Result<Joined, LocatedError> {
        let mut joined = Joined { episodes: vec![0; self.spans.len()], ..Joined::default() };
        let mut first_gap = None;
        let find_overlap = |spans: &[u32]| {
            let overlaps =
                |[left, right]: &&[u32; 2]| self.get_span(*right).first_step <= self.get_span(*left).last_step;
            spans.array_windows().find(overlaps).map(|pair| pair[1])
        };
        for spans in self.sort_spans().chunk_by_mut(|&left, &right| self.have_same_key(left, right)) {
            if find_overlap(spans).is_none() {
                self.join_episode(spans, &mut joined, &mut first_gap)?;
                continue;
            }
            // The same steps come twice, so each file has an episode of its own by this label.
            let first_step = self.get_span(spans[0]).first_step;
            spans.sort_by_key(|&index| self.get_span(index).scope);
            for spans in spans.chunk_by(|&left, &right| self.get_span(left).scope == self.get_span(right).scope) {
                if let Some(index) = find_overlap(spans) {
                    let has_subjects = self.scopes[usize::from(self.get_span(index).scope)].has_subjects;
                    return Err(self.reject(index, if has_subjects { REPEATED_SUBJECT_STEP } else { REPEATED_STEP }));
                } else if self.get_span(spans[0]).first_step > first_step {
                    return Err(self.reject(spans[0], RESUMES));
                }
                self.join_episode(spans, &mut joined, &mut first_gap)?;
            }
        }
        let link_count = self.spans.iter().map(|span| span.last_step - span.first_step).sum::<f64>();
        if let Some(span) = first_gap.filter(|_| joined.gap_count as f64 > link_count + joined.samples.len() as f64) {
            return Err(self.reject(span, MOSTLY_GAPS));
        }
        joined.gap_count += self.states_before_gaps.len();
        joined.stopped.append(&mut self.states_before_gaps);
        Ok(joined)
    }

    /// Joins spans that are in order of step. `first_gap` receives the first span that follows a gap.
    fn join_episode(
        &self,
        spans: &[u32],
        joined: &mut Joined,
        first_gap: &mut Option<u32>,
    ) -> Result<(), LocatedError> {
        let mut is_new_episode = true;
        let mut linked_row: Option<Sample> = None;
        for (position, &index) in spans.iter().enumerate() {
            let span = self.get_span(index);
            let scope = self.scopes[usize::from(span.scope)];
            if is_new_episode && position > 0 && !scope.has_steps && !scope.has_subjects {
                return Err(self.reject(index, AFTER_THE_END));
            }
            joined.add_span(index, span, is_new_episode);
            let mut row = self.tails[index as usize].sample;
            if let Some(previous) = linked_row.take().filter(|_| span.first_step == span.last_step) {
                row = inherit_end(&previous, row, scope);
            }
            let later = spans.get(position + 1).copied();
            if later.is_some() && is_final_observation(&row) && !is_flagged(&row) {
                return Err(self.reject(index, NOT_FINAL));
            }
            // The first row of the later span matters only if it is a final observation, and then it is the only row.
            let get_first_row = |later: u32| match self.get_span(later) {
                span if span.first_step == span.last_step => {
                    inherit_end(&row, self.tails[later as usize].sample, scope)
                }
                span => Sample::new(span.first_state, 0, MISSING, 0.0),
            };
            let is_adjacent = |later: u32| self.get_span(later).first_step == span.last_step + 1.0;
            let later = later
                .filter(|&later| !span.has_ended || (is_adjacent(later) && can_follow(&row, &get_first_row(later))));
            is_new_episode = later.is_none();
            let sample = match later {
                Some(later) if is_adjacent(later) => {
                    let next = get_first_row(later);
                    linked_row = Some(row);
                    create_sample(row, next.state, is_terminal_observation(&next))
                }
                Some(later) if self.get_span(later).scope != span.scope => return Err(self.reject(later, RESUMES)),
                Some(later) => {
                    joined.gap_count += 1;
                    first_gap.get_or_insert(later);
                    None
                }
                None if row.state == MISSING || is_terminal_observation(&row) => continue,
                None if row.next.is_terminated() => Some(row),
                None if scope.last_row == Some(LastRow::Terminated) && !is_final_observation(&row) => {
                    Some(Sample { next: Next::Terminated(None), ..row })
                }
                None if scope.has_flags || scope.last_row.is_some() => None,
                None if row.reward != 0.0 => return Err(self.reject(index, REWARD_AT_THE_END)),
                None => {
                    joined.unresolved.push(row.state);
                    None
                }
            };
            match sample {
                Some(sample) => {
                    joined.samples.push(sample);
                    joined.positions.push(index as usize, span.last_step);
                    joined.positions.propensities.extend(self.tails[index as usize].propensity);
                }
                None => joined.stopped.extend(Some(row.state).filter(|&state| state != MISSING)),
            }
        }
        Ok(())
    }
}

const RESUMES: &str = "this row's episode begins at a later step than in another file, but does not plainly continue it; \
    put each episode in one file, or give different episodes different labels";
const REPEATED_STEP: &str = "this row's episode has the same step twice; give each episode its own label";
const REPEATED_SUBJECT_STEP: &str = "this row's subject has the same step twice; name a column that labels each episode \
    with --column episode=NAME, or pass --column episode= if every restart of the step begins an episode";
const AFTER_THE_END: &str = "this row comes after the end of its episode; put each episode's rows in order of time, or \
    add a step column, or give different episodes different labels";
const NOT_FINAL: &str = "the action or the reward is empty, but this is not the last row of its episode; fill it in";
const NO_NEXT_STATE: &str = "next_state is empty, but this is not the last row of its episode; fill it in, or pass \
    --missing '' to skip such rows";
const MOSTLY_GAPS: &str = "step rises by more than 1 here, as it does for most rows, so they would be no samples; if it \
    is a time, pass --column time=NAME with its header";
pub(in crate::load) const REWARD_AT_THE_END: &str = "this is an episode's last row and it has a reward, but nothing says \
    what follows; pass --last-row terminated if episodes end there, or --last-row truncated if recording stopped";
