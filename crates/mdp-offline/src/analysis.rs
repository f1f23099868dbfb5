//! A log with the parameters of its analysis.

use mdp_analytic::{SolveError, Tolerance};

use crate::{Evidence, Question, log::Log, model::Model};

pub(crate) const MISSING_INITIAL: SolveError =
    SolveError::Parameter { name: "the initial distribution", rule: "given, or the log needs episodes" };

/// How far ahead rewards count.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Horizon {
    /// Their discounted sum.
    #[default]
    Infinite,
    /// The same over this many steps.
    Steps(usize),
    /// Their long-run mean. The discount is ignored.
    Average,
}

/// The estimator of a return and its interval.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Estimator {
    /// The value in the estimated model. It assumes the Markov property.
    Model,
    /// That value, corrected along each trajectory by importance-weighted errors. It assumes only
    /// that the probabilities of the logged actions are right.
    DoublyRobust,
}

/// The options of an [`Analysis`].
#[derive(Clone, Copy, Debug, Default)]
pub struct AnalysisOptions<'a> {
    /// The probability with which the logging policy took each sample's action. If empty, the frequencies stand in.
    pub propensities: &'a [f64],
    /// How far ahead rewards count.
    pub horizon: Horizon,
    /// By default the model, unless the Markov test rejects it or the propensities vary within a pair.
    pub estimator: Option<Estimator>,
    /// Skip the Markov test.
    pub assumes_markov: bool,
    /// Rewards are costs.
    pub minimizes: bool,
}

/// Statistical inference from one log.
pub struct Analysis<'a> {
    pub(crate) log: Log<'a>,
    /// Of all rows.
    pub(crate) model: Model,
    /// Its tolerance is in units of the log's scale.
    pub(crate) question: Question<'a>,
    pub(crate) horizon: Horizon,
    pub(crate) estimator: Option<Estimator>,
    pub(crate) assumes_markov: bool,
    /// −1 for costs, and otherwise 1.
    pub(crate) sign: f64,
}

impl<'a> Analysis<'a> {
    /// Indexes the log.
    ///
    /// # Errors
    /// If the samples do not fit the model, or a parameter is out of range.
    pub fn new(evidence: &Evidence<'a>, question: &Question<'a>, options: AnalysisOptions) -> Result<Self, SolveError> {
        evidence.check(question)?;
        if options.horizon == Horizon::Steps(0) {
            return Err(SolveError::Parameter { name: "the horizon", rule: "at least 1" });
        }
        let log = Log::new(evidence, options.propensities)?;
        let mut question = question.clone();
        if let Tolerance::Absolute(bound) = &mut question.options.tolerance {
            *bound /= log.scale;
        }
        Ok(Self {
            model: Model::fit(&log, |_, row| row.weight, &[])?,
            log,
            question,
            horizon: options.horizon,
            estimator: options.estimator,
            assumes_markov: options.assumes_markov,
            sign: if options.minimizes { -1.0 } else { 1.0 },
        })
    }

    /// The given initial distribution, or else that of the episodes of `fold`.
    pub(crate) fn get_initial(&self, fold: Option<u8>) -> Option<Vec<f64>> {
        self.question.initial.map(<[f64]>::to_vec).or_else(|| self.log.estimate_initial(fold, |_| 1.0))
    }

    pub(crate) fn require_initial(&self) -> Result<Vec<f64>, SolveError> {
        self.get_initial(None).ok_or(MISSING_INITIAL)
    }

    pub(crate) fn is_initial_sampled(&self) -> bool {
        self.question.initial.is_none()
    }
}
