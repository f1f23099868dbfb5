//! Adds logs and weighted models up into one estimate.

mod episode_ends;
mod finish;
mod incomplete_rows;
mod kept_rows;
mod log;
mod sink;

use std::collections::BTreeMap;

use incomplete_rows::IncompleteRows;
use mdp_core::{Next, SUM_TOLERANCE, Sample};
use sink::Sink;

use super::time_order::{LocatedError, TimeOrder};
use crate::{
    Dataset, EpisodeEnds, Initial, IoError, ReadOptions, Role, TableSchema,
    read::BATCH_ROWS,
    table::{rows::Dictionaries, schema::ambiguity::Verdicts},
};

/// What stored models add besides their samples. States and actions are codes.
#[derive(Default)]
struct StoredModels {
    /// The episodes that began in each state.
    starts: BTreeMap<u32, f64>,
    /// These may have no samples.
    states: Vec<u32>,
    actions: Vec<u32>,
    dead_ends: Vec<u32>,
    /// The observations beyond the one that each branch is added as.
    extra_counts: Vec<(u32, u32, Next, u32)>,
    /// Whether some model does not know its observations.
    lacks_counts: bool,
    episode_ends: EpisodeEnds,
}

pub(super) struct Pool<'a> {
    options: &'a ReadOptions,
    dictionaries: Dictionaries,
    sink: Sink<'a>,
    /// The name of each log, by the index in its rows' locations.
    log_names: Vec<String>,
    continuation: Option<log::Continuation>,
    time_order: TimeOrder,
    /// Whether rows with times are held and sorted, instead of assumed to be in order.
    sorts_rows: bool,
    needs_sorting: bool,
    incomplete_rows: IncompleteRows,
    verdicts: Verdicts,
    stored: StoredModels,
    lacks_starts: bool,
    /// The first input with and the first without rewards; the same for actions.
    with_and_without: [[Option<String>; 2]; 2],
    empty_inputs: Vec<String>,
    schema: Option<TableSchema>,
    notes: Vec<String>,
}

impl<'a> Pool<'a> {
    pub(super) fn new(options: &'a ReadOptions, sorts_rows: bool) -> Self {
        Self {
            options,
            dictionaries: Dictionaries::default(),
            sink: Sink::new(options),
            log_names: Vec::new(),
            continuation: None,
            time_order: TimeOrder::default(),
            sorts_rows,
            needs_sorting: false,
            incomplete_rows: IncompleteRows::default(),
            verdicts: Verdicts::default(),
            stored: StoredModels::default(),
            lacks_starts: false,
            with_and_without: Default::default(),
            empty_inputs: Vec::new(),
            schema: None,
            notes: Vec::new(),
        }
    }

    /// Whether a scan was cancelled because its rows were not in order of time.
    pub(super) fn needs_sorting(&self) -> bool {
        self.needs_sorting
    }

    fn locate(&self, LocatedError(error, location): LocatedError) -> IoError {
        error.at(location.place).in_file(&self.log_names[usize::from(location.input)])
    }

    /// Inputs must agree on having rewards and actions, or a missing one would count as 0.
    fn check_agreement(&mut self, name: &str, role: Role, has: bool) -> Result<(), IoError> {
        let seen = &mut self.with_and_without[usize::from(role == Role::Action)];
        seen[usize::from(!has)].get_or_insert_with(|| name.to_owned());
        match seen {
            [Some(with), Some(without)] => {
                Err(IoError::content(format!("there is no {role} column, but {with} has one")).in_file(without))
            }
            _ => Ok(()),
        }
    }

    fn add_notes(&mut self, notes: impl IntoIterator<Item = String>) {
        let new: Vec<_> = notes.into_iter().filter(|note| !self.notes.contains(note)).collect();
        self.notes.extend(new);
    }

    pub(super) fn add_empty(&mut self, name: &str) {
        self.empty_inputs.push(name.to_owned());
    }

    pub(super) fn add_model(&mut self, name: &str, model: &Dataset) -> Result<(), IoError> {
        let (Some(weights), None) = (&model.weights, &model.outcomes) else {
            return Err(IoError::content(
                "a model can be pooled with other inputs only if it has a weight column, and no outcomes",
            ));
        };
        self.check_agreement(name, Role::Reward, model.has_rewards)?;
        let (states, actions) =
            (self.dictionaries.states.codes(&model.states)?, self.dictionaries.actions.codes(&model.actions)?);
        if !weights.iter().all(|weight| (0.0..f64::INFINITY).contains(weight)) {
            return Err(IoError::content("the weights of a model must be finite and not negative"));
        }
        let mut samples = Vec::new();
        for (state, pair) in model.mdp.all_pairs() {
            let (action, weights) = (model.mdp.actions()[pair] as usize, &weights[model.mdp.branch_range(pair)]);
            let total: f64 = weights.iter().sum();
            for (branch, &weight) in model.mdp.branches(pair).zip(weights) {
                if (weight - branch.probability * total).abs() > 2.0 * SUM_TOLERANCE * total || total == 0.0 {
                    let pair = model.describe_pair(state, action);
                    return Err(IoError::content(format!(
                        "{pair}: the weights contradict the probabilities, so the model cannot be pooled"
                    )));
                }
                let (next, truncated) =
                    (branch.next.map(|next| states[next as usize]), model.reaches_dead_end(branch.next));
                samples.push(Sample {
                    state: states[state],
                    action: actions[action],
                    next,
                    truncated,
                    reward: branch.reward,
                    weight,
                });
            }
            if let Some(counts) = &model.counts {
                let added = samples[samples.len() - weights.len()..].iter().zip(&counts[model.mdp.branch_range(pair)]);
                self.stored.extra_counts.extend(
                    added
                        .filter(|added| *added.1 > 1 && added.0.weight > 0.0)
                        .map(|(sample, count)| (sample.state, sample.action, sample.next, count - 1)),
                );
            }
            if samples.len() >= 1 << 20 || pair + 1 == model.mdp.pair_count() {
                self.sink.add_samples(&samples.chunks(BATCH_ROWS).collect::<Vec<_>>());
                samples.clear();
            }
        }
        match &model.initial {
            Some(Initial { probabilities, episodes: Some(episodes) }) => {
                for (&code, probability) in states.iter().zip(probabilities).filter(|start| *start.1 > 0.0) {
                    *self.stored.starts.entry(code).or_default() += (probability * *episodes as f64).round();
                }
            }
            _ => self.lacks_starts = true,
        }
        self.stored.dead_ends.extend(model.dead_ends.iter().map(|&state| states[state as usize]));
        self.stored.episode_ends.merge(&model.episode_ends.map_states(|state| states[state as usize]));
        self.stored.states.extend(states);
        self.stored.actions.extend(actions);
        self.stored.lacks_counts |= model.counts.is_none();
        self.add_notes(model.notes.iter().cloned());
        Ok(())
    }
}
