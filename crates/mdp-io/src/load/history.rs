//! A higher-order model, whose state is the last few states of an episode.

use std::sync::Arc;

use indexmap::IndexSet;
use mdp_core::{Labels, Next, Sample};
use mdp_sampled::{Renumbering, SampledMdp};

use crate::{Dataset, EpisodeEnds, Initial, IoError, Log, ReadOptions, label, limits, quoted};

/// The distinct histories, numbered in order of appearance.
#[derive(Default)]
struct Histories(IndexSet<Box<[u32]>, foldhash::fast::RandomState>);

impl Histories {
    fn intern(&mut self, history: &[u32]) -> u32 {
        self.0.get_index_of(history).unwrap_or_else(|| self.0.insert_full(history.into()).0) as u32
    }

    fn get_last_state(&self, history: usize) -> usize {
        self.0[history].last().map_or(0, |&state| state as usize)
    }

    /// Returns the labels in order, and the index among them of each history.
    fn create_labels(&self, states: &Labels) -> Result<(Labels, Vec<u32>), IoError> {
        let join =
            |history: &[u32]| history.iter().map(|&state| states.get(state as usize)).collect::<Vec<_>>().join(">");
        let mut entries: Vec<(String, usize)> = self.0.iter().map(|history| join(history)).zip(0..).collect();
        entries.sort_by(|left, right| label::compare(&left.0, &right.0));
        let mut indices = vec![0; entries.len()];
        (0..).zip(&entries).for_each(|(index, entry)| indices[entry.1] = index);
        let labels: Labels = entries.iter().map(|entry| &entry.0).collect();
        if let Some(label) = label::find_invalid_label(&labels) {
            return Err(IoError::content(format!(
                "two histories have the label {}; remove \">\" from the states",
                quoted(label)
            )));
        } else if labels.iter().any(|label| label.len() > limits::LABEL_BYTES) {
            return Err(IoError::limit("the length of a history's label in bytes", limits::LABEL_BYTES));
        }
        Ok((labels, indices))
    }
}

/// Replaces each state by its history, which starts again after a gap. Returns the histories in which trajectories stop.
fn relabel(log: &mut Log, histories: &mut Histories, order: usize) -> Vec<u32> {
    let (mut history, mut last_histories) = (Vec::new(), Vec::new());
    for index in 0..log.samples.len() {
        let sample = log.samples[index];
        if history.is_empty() {
            history.push(sample.state);
        }
        let state = histories.intern(&history);
        history.extend(sample.next.state());
        history.drain(..history.len().saturating_sub(order));
        let next_history = sample.next.state().map(|_| histories.intern(&history));
        let next = sample.next.map(|_| next_history.unwrap_or(state));
        log.samples[index] = Sample { state, next, ..sample };
        let is_next_step = |later: &Sample| {
            sample.next == Next::State(later.state) && log.episodes.get(index) == log.episodes.get(index + 1)
        };
        if !log.samples.get(index + 1).is_some_and(is_next_step) {
            history.clear();
            last_histories.extend(next_history.filter(|_| !next.is_terminated()));
        }
    }
    log.starts.iter_mut().for_each(|state| *state = histories.intern(&[*state]));
    last_histories
}

/// `base` is the first-order estimate, with its rows.
pub(super) fn extend_states(mut base: Dataset, order: usize, options: &ReadOptions) -> Result<Dataset, IoError> {
    let mut log =
        base.log.take().ok_or_else(|| IoError::content("--order needs the rows of a log, and a model holds none"))?;
    let mut histories = Histories::default();
    let mut last_histories = relabel(&mut log, &mut histories, order);
    if log.episodes.is_empty() && 2 * last_histories.len() > log.samples.len().max(2) {
        return Err(IoError::content(
            "--order needs consecutive steps, but most rows do not continue the one before; add an episode column",
        ));
    }
    let (labels, indices) = histories.create_labels(&base.states)?;
    let get_index = |history: u32| indices[history as usize];
    log.samples.iter_mut().for_each(|sample| {
        *sample = Sample { state: get_index(sample.state), next: sample.next.map(get_index), ..*sample }
    });
    log.starts.iter_mut().chain(&mut last_histories).for_each(|state| *state = get_index(*state));

    let mut sums = SampledMdp::new();
    sums.add_samples(&log.samples.clone().into()).map_err(IoError::content)?;
    let renumbering = Renumbering {
        state_count: labels.len(),
        action_count: base.actions.len(),
        state: |state| state,
        action: |action| action,
    };
    let estimate = sums.into_estimate(renumbering).map_err(IoError::content)?;
    let mut last_states = vec![0; labels.len()];
    let mut initial_probabilities = vec![0.0; labels.len()];
    for (history, &index) in indices.iter().enumerate() {
        last_states[index as usize] = histories.get_last_state(history);
        if let (Some(initial), [state]) = (&base.initial, &*histories.0[history]) {
            initial_probabilities[index as usize] = initial.probabilities[*state as usize];
        }
    }
    last_histories.extend(&log.starts);
    last_histories.sort_unstable();
    last_histories.dedup();
    let select = |is_selected: &dyn Fn(usize, usize) -> bool| {
        last_histories
            .iter()
            .copied()
            .filter(|&history| is_selected(history as usize, last_states[history as usize]))
            .collect()
    };
    // A history without samples is terminal only if its last state is.
    let dead_ends = select(&|history, state| {
        estimate.mdp.is_terminal(history) && (!base.mdp.is_terminal(state) || base.is_dead_end(state))
    });
    let unresolved_states =
        select(&|_, state| base.episode_ends.unresolved_states.binary_search(&(state as u32)).is_ok());
    let mut dataset = Dataset {
        mdp: estimate.mdp,
        states: Arc::new(labels),
        weights: Some(estimate.weights),
        counts: Some(estimate.counts),
        initial: base
            .initial
            .as_ref()
            .map(|initial| Initial { probabilities: initial_probabilities, episodes: initial.episodes }),
        dead_ends,
        episode_ends: EpisodeEnds { unresolved_states, ..EpisodeEnds::default() },
        log: options.keep_rows.then_some(log),
        ..base
    };
    if options.weights_are_counts {
        dataset.count_by_weights();
    }
    Ok(dataset)
}
