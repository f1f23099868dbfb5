//! Recognizes episodes that were cut off at a common length, in logs that have no end flags.

use std::collections::BTreeMap;

use mdp_core::Next;

use crate::{
    Dataset, EpisodeEnds,
    load::{episodes::End, time_limit::MIN_CUT_OFF_EPISODES},
};

/// The relative difference that adding the same weights in another order can make.
const WEIGHT_TOLERANCE: f64 = 1e-12;

impl EpisodeEnds {
    /// Adds episodes of one length.
    fn add(&mut self, length: f64, count: f64, arrivals: &[(u32, f64)]) {
        if length > self.max_length {
            self.max_length = length;
            self.max_length_count = 0.0;
            self.max_length_arrivals.clear();
        }
        if length == self.max_length {
            self.max_length_count += count;
            self.max_length_arrivals.extend(arrivals);
        }
    }

    pub(super) fn add_end(&mut self, end: &End, weights_are_counts: bool) {
        self.add(end.length, if weights_are_counts { end.weight } else { 1.0 }, &[(end.state, end.weight)]);
    }

    pub(super) fn merge(&mut self, other: &Self) {
        self.unresolved_states.extend(&other.unresolved_states);
        self.add(other.max_length, other.max_length_count, &other.max_length_arrivals);
    }

    /// Returns a copy with renumbered states, each listed once and in order.
    pub(super) fn map_states(&self, renumber: impl Fn(u32) -> u32) -> Self {
        let mut unresolved_states: Vec<u32> = self.unresolved_states.iter().map(|&state| renumber(state)).collect();
        unresolved_states.sort_unstable();
        unresolved_states.dedup();
        let mut arrivals = BTreeMap::new();
        for &(state, weight) in &self.max_length_arrivals {
            *arrivals.entry(renumber(state)).or_default() += weight;
        }
        Self { unresolved_states, max_length_arrivals: arrivals.into_iter().collect(), ..*self }
    }
}

/// Returns the states without samples that are reached only at the greatest length, if recording stopped there: enough
/// episodes have that length, and some of them end in a state that has samples.
pub(super) fn find_cut_off_states(dataset: &Dataset) -> Vec<u32> {
    let mdp = &dataset.mdp;
    let ends = &dataset.episode_ends;
    let (terminal, sampled): (Vec<&(u32, f64)>, Vec<_>) =
        ends.max_length_arrivals.iter().partition(|arrival| mdp.is_terminal(arrival.0 as usize));
    let Some(weights) = dataset.weights.as_ref().filter(|_| !terminal.is_empty() && !sampled.is_empty()) else {
        return Vec::new();
    };
    if ends.max_length_count < MIN_CUT_OFF_EPISODES {
        return Vec::new();
    }
    let mut arrival_weights = vec![0.0; mdp.state_count()];
    for (next, weight) in mdp.map_branches(|branch| branch.next).into_iter().zip(weights) {
        if let Next::State(next) = next {
            arrival_weights[next as usize] += weight;
        }
    }
    let is_reached_only_there =
        |&&(state, weight): &&(u32, f64)| arrival_weights[state as usize] <= weight * (1.0 + WEIGHT_TOLERANCE);
    terminal.into_iter().filter(is_reached_only_there).map(|arrival| arrival.0).collect()
}
