use mdp_core::Sample;
use serde::{Deserialize, Serialize};

/// Where a sample stands in its log.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    /// The number of its episode.
    pub episode: u32,
    /// Its step within the episode.
    pub step: u32,
}

/// A log of transitions between numbered states, with the states in which episodes began.
///
/// ```
/// use mdp_sampled::{DiscreteSamples, Position, Sample};
///
/// let mut log = DiscreteSamples::new();
/// log.add_episode([Sample::new(0, 0, 1, 1.0), Sample::new(1, 0, 2, 4.0)]);
/// assert_eq!(log.initial_states(), [0]);
/// assert_eq!(log.position(1), Some(Position { episode: 0, step: 1 }));
/// ```
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DiscreteSamples {
    samples: Vec<Sample>,
    /// Ends at the last sample that has a position.
    positions: Vec<Option<Position>>,
    initial_states: Vec<u32>,
}

impl DiscreteSamples {
    /// An empty log.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a sample that belongs to no known episode.
    pub fn add(&mut self, sample: Sample) {
        self.samples.push(sample);
    }

    /// Adds a sample with its episode and step.
    pub fn add_at(&mut self, sample: Sample, position: Position) {
        self.positions.resize(self.samples.len(), None);
        self.positions.push(Some(position));
        self.samples.push(sample);
    }

    /// Records that an episode began in `state`.
    pub fn add_initial(&mut self, state: u32) {
        self.initial_states.push(state);
    }

    /// Adds a whole episode and its initial state. Episodes are numbered as their initial states are.
    pub fn add_episode(&mut self, samples: impl IntoIterator<Item = Sample>) {
        let episode = self.initial_states.len() as u32;
        for (step, sample) in (0..).zip(samples) {
            if step == 0 {
                self.add_initial(sample.state);
            }
            self.add_at(sample, Position { episode, step });
        }
    }

    /// This log with another after it. Episodes keep their numbers.
    pub fn followed_by(mut self, mut other: Self) -> Self {
        if !other.positions.is_empty() {
            self.positions.resize(self.samples.len(), None);
        }
        self.positions.append(&mut other.positions);
        self.samples.append(&mut other.samples);
        self.initial_states.append(&mut other.initial_states);
        self
    }

    /// The samples, in the order of adding.
    pub fn samples(&self) -> &[Sample] {
        &self.samples
    }

    /// The episode and step of the sample at `index`, if it was given them.
    pub fn position(&self, index: usize) -> Option<Position> {
        self.positions.get(index).copied().flatten()
    }

    /// The first state of each episode.
    pub fn initial_states(&self) -> &[u32] {
        &self.initial_states
    }
}

impl From<Vec<Sample>> for DiscreteSamples {
    fn from(samples: Vec<Sample>) -> Self {
        Self { samples, ..Self::default() }
    }
}

impl FromIterator<Sample> for DiscreteSamples {
    fn from_iter<I: IntoIterator<Item = Sample>>(samples: I) -> Self {
        Vec::from_iter(samples).into()
    }
}
