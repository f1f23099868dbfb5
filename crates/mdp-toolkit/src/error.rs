use mdp_analytic::SolveError;
use mdp_core::ModelError;
use mdp_io::{Dataset, IoError, Problem, quoted};

/// Why a verb gave no report. Messages use the user's labels and say what to do.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A file could not be read or written.
    #[error(transparent)]
    Io(IoError),
    /// The options are wrong, whatever the data.
    #[error("{0}")]
    Usage(String),
    /// The model or the policy is wrong, or they do not fit.
    #[error("{0}")]
    Model(String),
    /// The data does not determine the answer.
    #[error("{0}")]
    Undefined(String),
    /// The solver could not prove the bound.
    #[error("{0}")]
    Unproven(String),
    /// The job is past a limit.
    #[error("{0}")]
    TooLarge(String),
    /// The monitor or the time limit stopped the job.
    #[error("{0}")]
    Stopped(String),
}

impl From<IoError> for Error {
    fn from(error: IoError) -> Self {
        if matches!(error.problem, Problem::Usage(_)) { Self::Usage(error.to_string()) } else { Self::Io(error) }
    }
}

impl From<ModelError> for Error {
    fn from(error: ModelError) -> Self {
        match error {
            ModelError::Discount { .. } => Self::Usage(error.to_string()),
            ModelError::TooLarge { .. } => Self::TooLarge(error.to_string()),
            _ => Self::Model(error.to_string()),
        }
    }
}

impl From<SolveError> for Error {
    fn from(error: SolveError) -> Self {
        let message = error.to_string();
        match error {
            SolveError::Model(error) => error.into(),
            SolveError::UnknownState { .. } | SolveError::Overflow => Self::Model(message),
            SolveError::Unproven { .. } => {
                Self::Unproven(message + "; allow more with --tolerance, or lower the discount")
            }
            SolveError::IllConditioned | SolveError::UndeterminedEigenvalue { .. } => Self::Unproven(message),
            SolveError::OutOfMemory { .. } => Self::TooLarge(message),
            SolveError::Stopped { .. } => Self::Stopped(message),
            SolveError::Parameter { .. } => Self::Usage(message),
            SolveError::Endless { .. } => Self::Undefined(message + "; use a discount below 1"),
            SolveError::NoLimit { .. } | SolveError::BothInfinities { .. } => {
                Self::Undefined(message + "; use a discount below 1, or --average")
            }
            SolveError::TooManySteps { .. } => Self::TooLarge(message + "; use --discount or --average instead"),
            SolveError::TooLarge { .. } => Self::TooLarge(message + "; use --backend sparse"),
        }
    }
}

/// Puts a solver's error in the user's labels.
pub(crate) trait Labelled<T> {
    fn labelled(self, dataset: &Dataset) -> Result<T, Error>;
}

impl<T> Labelled<T> for Result<T, SolveError> {
    fn labelled(self, dataset: &Dataset) -> Result<T, Error> {
        self.map_err(|error| match error {
            SolveError::NoLimit { state } | SolveError::BothInfinities { state } | SolveError::Endless { state } => {
                let label = format!("state {}", quoted(dataset.states.get(state)));
                Error::Undefined(Error::from(error).to_string().replacen(&format!("state {state}"), &label, 1))
            }
            other => other.into(),
        })
    }
}
