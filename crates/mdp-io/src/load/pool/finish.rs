//! Turns the pooled sums into a dataset, with its labels in order.

use mdp_sampled::{Renumbering, SampleError, SampledMdp};
use rayon::prelude::*;

use super::{Pool, episode_ends::find_cut_off_states, kept_rows};
use crate::{
    Dataset, Initial, IoError, Log, MISSING,
    dataset::describe_pair,
    load::episodes::Joined,
    printable, quoted,
    read::{BATCH_ROWS, codes::Numbering},
};

impl Pool<'_> {
    pub(crate) fn finish(mut self) -> Result<Dataset, IoError> {
        std::mem::take(&mut self.verdicts).into_result()?;
        let [logs, trajectories] = self.join_episodes()?;
        self.describe_skipped_rows(trajectories.gap_count);

        let [mut states, mut actions] = codes_in_use(&self.sink.sums);
        let stopped = || trajectories.stopped.iter().chain(&self.incomplete_rows.stopped).chain(&self.stored.dead_ends);
        let starts =
            logs.starts.iter().chain(&trajectories.starts).map(|start| &start.state).filter(|&&code| code != MISSING);
        let ends = logs.ends.iter().map(|end| &end.state);
        stopped().chain(starts).chain(ends).chain(&self.stored.states).for_each(|&code| states.mark(code));
        self.stored.actions.iter().for_each(|&code| actions.mark(code));
        let sums = std::mem::take(&mut self.sink.sums);
        let mut dataset = self.estimate(sums, &mut states, &mut actions)?;

        let mut episode_ends = self.stored.episode_ends.clone();
        episode_ends.unresolved_states.extend(trajectories.unresolved.iter().chain(&self.incomplete_rows.unresolved));
        logs.ends.iter().for_each(|end| episode_ends.add_end(end, self.options.weights_are_counts));
        dataset.episode_ends = episode_ends.map_states(|code| states.number(code));
        let cut_off_states = find_cut_off_states(&dataset);
        let unreached = find_unreached(&dataset, stopped().map(|&code| states.number(code)));
        let incomplete = self.incomplete_rows.stopped.iter().map(|&code| states.number(code));
        dataset.dead_ends.extend(incomplete.filter(|&state| dataset.mdp.is_terminal(state as usize)));
        dataset.dead_ends.extend(unreached.iter().chain(&cut_off_states));
        dataset.dead_ends.sort_unstable();
        dataset.dead_ends.dedup();
        self.add_notes(cut_off_states.first().map(|&state| {
            format!(
                "the longest episodes seem to be cut off, so states that only they reach, such as {}, are dead ends; pass \
                 --last-row terminated if they are terminal",
                quoted(dataset.states.get(state as usize))
            )
        }));

        dataset.has_rewards = self.with_and_without[0][1].is_none();
        dataset.initial = self.count_starts([&logs, &trajectories], &states, dataset.states.len());
        if self.sink.keeps_rows && self.stored.states.is_empty() {
            let mut log = Log { weights_are_counts: self.options.weights_are_counts, ..Log::default() };
            for (collection, joined) in [(self.sink.logs, logs), (self.sink.trajectories, trajectories)] {
                kept_rows::append_samples(&mut log, collection.samples, collection.positions, joined);
            }
            if self.lacks_starts {
                log.episodes = Vec::new();
                log.starts = Vec::new();
            }
            if !log.propensities.is_empty() && log.propensities.len() != log.samples.len() {
                let message = "only some logs have a propensity column; add it to all, or pass --column propensity=";
                return Err(IoError::content(message));
            }
            kept_rows::renumber(&mut log, &states, &actions);
            dataset.log = Some(log);
        }
        dataset.schema = self.schema;
        dataset.notes = self.notes;
        Ok(dataset)
    }

    /// Returns the episodes of logs with `next_state` and of trajectories, and completes the sums.
    fn join_episodes(&mut self) -> Result<[Joined; 2], IoError> {
        self.end_scope()?;
        self.sink.time_limit.check()?;
        let logs = std::mem::take(&mut self.sink.logs.episodes);
        let trajectories = std::mem::take(&mut self.sink.trajectories.episodes);
        let join = || {
            if let Some(first_step) = self.options.first_step {
                logs.check_first_steps(first_step)?;
                trajectories.check_first_steps(first_step)?;
            }
            Ok([logs.join_logs()?, trajectories.join_trajectories()?])
        };
        let joined = join().map_err(|error| self.locate(error))?;
        self.sink.add_samples(&joined[1].samples.chunks(BATCH_ROWS).collect::<Vec<_>>());
        self.sink.flush();
        Ok(joined)
    }

    fn describe_skipped_rows(&mut self, gap_count: usize) {
        let empty_count = self.empty_inputs.len();
        let skipped_count = self.incomplete_rows.skipped_count;
        let notes = [
            self.empty_inputs
                .first()
                .map(|name| format!("{empty_count} of the inputs had no rows, such as {}", printable(name))),
            (gap_count > 0)
                .then(|| format!("{gap_count} rows precede a gap in step or a missing state, and are no samples")),
            (skipped_count > 0)
                .then(|| format!("{skipped_count} rows lack a state or a next state, and are no samples")),
        ];
        self.add_notes(notes.into_iter().flatten());
    }

    /// Numbers the marked codes, and returns the model with its weights and counts.
    fn estimate(&self, sums: SampledMdp, states: &mut Numbering, actions: &mut Numbering) -> Result<Dataset, IoError> {
        let state_labels = states.finish(&self.dictionaries.states)?;
        let action_labels = actions.finish(&self.dictionaries.actions)?;
        let renumbering = Renumbering {
            state_count: state_labels.len(),
            action_count: action_labels.len(),
            state: |code| states.number(code),
            action: |code| actions.number(code),
        };
        let estimate = sums.into_estimate(renumbering).map_err(|error| match error {
            SampleError::Overflow { state, action } => {
                let pair = describe_pair(&state_labels, &action_labels, state, action);
                IoError::content(format!(
                    "{pair}: the sum of weights or of weighted rewards is out of range; rescale them"
                ))
            }
            other => IoError::content(other),
        })?;
        if estimate.mdp.pair_count() == 0 {
            let causes =
                "there are no rows, or every weight is 0, or no row is followed by the next step of its episode";
            return Err(IoError::content(format!("the input holds no transition: {causes}")));
        }
        let mut dataset = Dataset::labelled(estimate.mdp, state_labels, action_labels);
        dataset.dead_ends = estimate.dead_ends;
        dataset.weights = Some(estimate.weights);
        if self.options.weights_are_counts {
            dataset.count_by_weights();
        } else if !self.stored.lacks_counts {
            let mut counts = estimate.counts;
            for &(state, action, next, extra_count) in &self.stored.extra_counts {
                let pair = dataset.mdp.pair(states.number(state) as usize, actions.number(action) as usize);
                let next = next.map(|code| states.number(code));
                if let Some(index) = pair.and_then(|pair| dataset.mdp.branch_position(pair, next)) {
                    counts[index] = counts[index].saturating_add(extra_count);
                }
            }
            dataset.counts = Some(counts);
        }
        Ok(dataset)
    }

    fn count_starts(&self, joined: [&Joined; 2], states: &Numbering, state_count: usize) -> Option<Initial> {
        let mut counts = vec![0.0; state_count];
        for start in joined.iter().flat_map(|joined| &joined.starts).filter(|start| start.state != MISSING) {
            counts[states.number(start.state) as usize] +=
                if self.options.weights_are_counts { start.weight } else { 1.0 };
        }
        self.stored.starts.iter().for_each(|(&code, count)| counts[states.number(code) as usize] += count);
        let episodes: f64 = counts.iter().sum();
        (!self.lacks_starts && episodes > 0.0).then(|| Initial {
            probabilities: counts.iter().map(|count| count / episodes).collect(),
            episodes: Some(episodes.ceil() as u64),
        })
    }
}

/// The states and the actions that the samples name.
fn codes_in_use(sums: &SampledMdp) -> [Numbering; 2] {
    let parts: Vec<_> = sums.transitions_in_parts(rayon::current_num_threads().min(4)).collect();
    let marked = parts.into_par_iter().map(|transitions| {
        let [mut states, mut actions] = [(); 2].map(|()| Numbering::default());
        transitions.for_each(|(state, action, next)| {
            states.mark(state);
            actions.mark(action);
            next.into_iter().for_each(|next| states.mark(next));
        });
        [states, actions]
    });
    marked.reduce_with(|[states, actions], more| [states.with(&more[0]), actions.with(&more[1])]).unwrap_or_default()
}

/// Returns the `stopped` states that have no action and that nothing reaches, such as a one-row episode's.
fn find_unreached(dataset: &Dataset, stopped: impl Iterator<Item = u32>) -> Vec<u32> {
    let mut stopped: Vec<u32> = stopped.filter(|&state| dataset.mdp.is_terminal(state as usize)).collect();
    if !stopped.is_empty() {
        let mut is_reached = vec![false; dataset.states.len()];
        dataset.mdp.moves().parts().1.iter().for_each(|&next| is_reached[next as usize] = true);
        stopped.retain(|&state| !is_reached[state as usize]);
    }
    stopped
}
