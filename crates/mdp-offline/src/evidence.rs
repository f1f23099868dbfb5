use mdp_analytic::{Auto, Backend, Options, SolveError};
use mdp_core::{Discount, Mdp, ModelError, Sample};

pub(crate) const MODEL_MISMATCH: SolveError =
    SolveError::Parameter { name: "the model", rule: "the estimate of these samples, and each episode needs a start" };

/// A log and the model estimated from it.
#[doc(alias = "Dataset")]
#[derive(Clone, Copy, Debug)]
pub struct Evidence<'a> {
    /// The estimate. A pair that has no samples, such as one that gives a dead end its value, counts as known.
    pub mdp: &'a Mdp,
    /// The rows, in order of time within each episode.
    pub samples: &'a [Sample],
    /// The episode of each sample, numbered from 0; or empty.
    pub episodes: &'a [u32],
    /// The first state of each episode.
    pub starts: &'a [u32],
    /// A row of weight 3 is three observations. Otherwise it is one, and rescaling all weights changes nothing.
    pub weights_are_counts: bool,
}

impl<'a> Evidence<'a> {
    /// A log without episodes.
    pub fn new(mdp: &'a Mdp, samples: &'a [Sample]) -> Self {
        Self { mdp, samples, episodes: &[], starts: &[], weights_are_counts: false }
    }

    pub(crate) fn check(&self, question: &Question) -> Result<(), SolveError> {
        let is_state = |state: u32| (state as usize) < self.mdp.state_count();
        if !self.episodes.is_empty() {
            ModelError::check_length("the list of episodes", self.samples.len(), self.episodes.len())?;
        }
        if let Some(initial) = question.initial {
            ModelError::check_length("the initial distribution", self.mdp.state_count(), initial.len())?;
        }
        let has_starts = self.episodes.iter().all(|&episode| (episode as usize) < self.starts.len());
        if !(has_starts && self.starts.iter().copied().all(is_state)) {
            Err(MODEL_MISMATCH)
        } else if !(question.confidence > 0.0 && question.confidence < 1.0) {
            Err(SolveError::Parameter { name: "the confidence", rule: "between 0 and 1, such as 0.95" })
        } else {
            Ok(())
        }
    }
}

/// What is asked of a log.
#[doc(alias = "Parameters")]
#[derive(Clone)]
pub struct Question<'a> {
    /// γ.
    pub discount: Discount,
    /// The fraction of logs for which an interval should hold the true value.
    pub confidence: f64,
    /// A known initial distribution. Without one the episodes' first states are used, and their noise counts too.
    pub initial: Option<&'a [f64]>,
    /// The linear algebra to use.
    pub backend: &'a dyn Backend,
    /// The solver's tolerance and monitor.
    pub options: Options,
}

impl Question<'_> {
    /// At 95% confidence, from the log's own starts.
    pub fn new(discount: Discount) -> Self {
        Self { discount, confidence: 0.95, initial: None, backend: &Auto, options: Options::default() }
    }
}
