use std::{path::Path, sync::Arc};

use mdp_core::{Labels, Mdp, Next, Outcomes, Policy, Sample};

use crate::{Column, Format, IoError, MISSING, Table, TableSchema, npz, quoted, save_table};

/// Where episodes begin.
#[derive(Clone, Debug, PartialEq)]
pub struct Initial {
    /// The probability of each state.
    pub probabilities: Vec<f64>,
    /// The number of episodes that it was counted from, if it was.
    pub episodes: Option<u64>,
}

/// The rows of a log, numbered as the model's states and actions are.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Log {
    /// The samples, in order of episode and step where the log has those.
    pub samples: Vec<Sample>,
    /// The episode of each sample. Empty unless every input has episodes.
    pub episodes: Vec<u32>,
    /// The first state of each episode.
    pub starts: Vec<u32>,
    /// The probability with which each sample's action was taken. Empty unless every input has that column.
    pub propensities: Vec<f64>,
    /// Whether weights are numbers of repeats.
    pub weights_are_counts: bool,
}

/// How the episodes of logs without end flags ended. They may have been cut off, and only the pooled model can tell.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct EpisodeEnds {
    /// The states in the last rows of trajectories, where nothing says what follows; in order.
    pub unresolved_states: Vec<u32>,
    /// The number of steps in the longest episode of a log with `next_state`.
    pub max_length: f64,
    /// The number of episodes of that length.
    pub max_length_count: f64,
    /// The states in which those episodes end, in order, each with the weight of the rows that end there.
    pub max_length_arrivals: Vec<(u32, f64)>,
}

/// A model with its labels and what is known of where it came from. Equality ignores the schema.
#[derive(Clone, Debug)]
pub struct Dataset {
    /// The model. With outcomes, it is their mean.
    pub mdp: Mdp,
    /// The label of each state.
    pub states: Arc<Labels>,
    /// The label of each action.
    pub actions: Arc<Labels>,
    /// Whether the input gave rewards. If not, the model's are 0.
    pub has_rewards: bool,
    /// Σw of each branch, at the positions that [`Mdp::branch_range`] gives.
    pub weights: Option<Vec<f64>>,
    /// The number of observations of each branch, at the same positions.
    pub counts: Option<Vec<u32>>,
    /// The initial distribution, if every input has episodes or stores one.
    pub initial: Option<Initial>,
    /// The states where recording merely stopped, in order. The model makes them terminal, but their value is unknown.
    pub dead_ends: Vec<u32>,
    /// The separate outcomes of each pair, if the input had an `outcome` column, and their labels.
    pub outcomes: Option<(Outcomes, Arc<Labels>)>,
    /// The rows, if the inputs are logs and [`keep_rows`](crate::ReadOptions::keep_rows) was set.
    pub log: Option<Log>,
    /// How episodes without end flags ended.
    pub episode_ends: EpisodeEnds,
    /// How the first table among the inputs was read.
    pub schema: Option<TableSchema>,
    /// What a user should know about how the input was read.
    pub notes: Vec<String>,
}

impl PartialEq for Dataset {
    fn eq(&self, other: &Self) -> bool {
        let Self {
            mdp,
            states,
            actions,
            has_rewards,
            weights,
            counts,
            initial,
            dead_ends,
            outcomes,
            log,
            episode_ends,
            schema: _,
            notes,
        } = self;
        (mdp, states, actions, has_rewards) == (&other.mdp, &other.states, &other.actions, &other.has_rewards)
            && (weights, counts, initial, dead_ends)
                == (&other.weights, &other.counts, &other.initial, &other.dead_ends)
            && (outcomes, log, episode_ends, notes) == (&other.outcomes, &other.log, &other.episode_ends, &other.notes)
    }
}

impl From<Mdp> for Dataset {
    /// Labels the states and actions by their numbers.
    fn from(mdp: Mdp) -> Self {
        let (states, actions) = (Labels::numbered(mdp.state_count()), Labels::numbered(mdp.action_count()));
        Self::labelled(mdp, states, actions)
    }
}

impl Dataset {
    /// A model with labels and no evidence.
    pub fn labelled(mdp: Mdp, states: impl Into<Arc<Labels>>, actions: impl Into<Arc<Labels>>) -> Self {
        Self {
            mdp,
            states: states.into(),
            actions: actions.into(),
            has_rewards: true,
            weights: None,
            counts: None,
            initial: None,
            dead_ends: Vec::new(),
            outcomes: None,
            log: None,
            episode_ends: EpisodeEnds::default(),
            schema: None,
            notes: Vec::new(),
        }
    }

    /// Takes the weights as numbers of observations.
    pub(crate) fn count_by_weights(&mut self) {
        self.counts = self.weights.as_ref().map(|weights| weights.iter().map(|weight| weight.ceil() as u32).collect());
    }

    /// z(s, a) of each pair.
    pub fn pair_weights(&self) -> Option<Vec<f64>> {
        let weights = self.weights.as_ref()?;
        Some((0..self.mdp.pair_count()).map(|pair| weights[self.mdp.branch_range(pair)].iter().sum()).collect())
    }

    /// The number of observations of each pair.
    pub fn pair_counts(&self) -> Option<Vec<usize>> {
        let counts = self.counts.as_ref()?;
        Some(
            (0..self.mdp.pair_count())
                .map(|pair| counts[self.mdp.branch_range(pair)].iter().map(|&count| count as usize).sum())
                .collect(),
        )
    }

    /// The policy that takes each action in proportion to its weight.
    pub fn logged_policy(&self) -> Option<Policy> {
        self.pair_weights().map(|weights| Policy::proportional(&self.mdp, |pair| weights[pair]))
    }

    /// Whether a state is a dead end.
    pub fn is_dead_end(&self, state: usize) -> bool {
        self.dead_ends.binary_search(&(state as u32)).is_ok()
    }

    /// Whether a step that leads to `next` reaches a dead end.
    pub fn reaches_dead_end(&self, next: Next) -> bool {
        matches!(next, Next::State(state) if self.is_dead_end(state as usize))
    }

    /// A pair by its labels, for a message.
    pub fn describe_pair(&self, state: usize, action: usize) -> String {
        describe_pair(&self.states, &self.actions, state, action)
    }

    /// The model as a table, with a row for each branch.
    pub fn to_table(&self) -> Table {
        let mdp = self.outcomes.as_ref().map_or(&self.mdp, |(outcomes, _)| outcomes.distributions());
        let per_pair = |of: &(dyn Fn(usize, usize) -> u32 + Sync)| {
            let mut codes = Vec::with_capacity(mdp.branch_count());
            mdp.all_pairs().for_each(|(state, pair)| codes.resize(mdp.branch_range(pair).end, of(state, pair)));
            codes
        };
        let name =
            |pair: usize| self.outcomes.as_ref().map_or((mdp.actions()[pair], 0), |(outcomes, _)| outcomes.name(pair));
        let (((states, actions), next_states), (probabilities, rewards)) = rayon::join(
            || {
                let next_states = mdp.map_branches(|branch| branch.next.state().unwrap_or(MISSING));
                ((per_pair(&|state, _| state as u32), per_pair(&|_, pair| name(pair).0)), next_states)
            },
            || (mdp.map_branches(|branch| branch.probability), mdp.map_branches(|branch| branch.reward)),
        );
        let outcomes =
            self.outcomes.as_ref().map(|(_, labels)| Column::Labels(per_pair(&|_, pair| name(pair).1), labels.clone()));
        let terminated = mdp.has_endings().then(|| mdp.map_branches(|branch| branch.next.is_terminated()));
        let truncated =
            (!self.dead_ends.is_empty()).then(|| mdp.map_branches(|branch| self.reaches_dead_end(branch.next)));
        Table::default()
            .with("state", Column::Labels(states, self.states.clone()))
            .with("action", Column::Labels(actions, self.actions.clone()))
            .with_optional("outcome", outcomes)
            .with("next_state", Column::Labels(next_states, self.states.clone()))
            .with("probability", Column::Numbers(probabilities))
            .with_optional("reward", self.has_rewards.then_some(Column::Numbers(rewards)))
            .with_optional("weight", self.weights.clone().map(Column::Numbers))
            .with_optional("terminated", terminated.map(Column::Flags))
            .with_optional("truncated", truncated.filter(|flags| flags.contains(&true)).map(Column::Flags))
    }

    /// Saves the model in the format that the extension names. `.npz` is the native format, which keeps everything.
    ///
    /// # Errors
    /// If the extension is unknown or the file cannot be written; an earlier file is then left whole.
    pub fn save(&self, path: &Path) -> Result<(), IoError> {
        if Format::of(path) == Some(Format::Npz) {
            crate::write_atomically(path, |file| npz::write_native(self, file))
        } else {
            save_table(&self.to_table(), path)
        }
    }

    /// The native format, in memory.
    ///
    /// # Errors
    /// If a label is too long to store.
    pub fn to_bytes(&self) -> Result<Vec<u8>, IoError> {
        let mut bytes = std::io::Cursor::new(Vec::new());
        npz::write_native(self, &mut bytes)?;
        Ok(bytes.into_inner())
    }

    /// Reads what [`to_bytes`](Self::to_bytes) gave.
    ///
    /// # Errors
    /// If the bytes are not a native `.npz`.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, IoError> {
        npz::read_native(&|| Ok(std::io::Cursor::new(bytes)))
    }
}

pub(crate) fn describe_pair(states: &Labels, actions: &Labels, state: usize, action: usize) -> String {
    let label = |labels: &Labels, index: usize| {
        if index < labels.len() { quoted(labels.get(index)) } else { index.to_string() }
    };
    format!("state {}, action {}", label(states, state), label(actions, action))
}
