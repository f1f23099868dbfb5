use mdp_core::{Cancelled, ModelError};

/// Why there is no proven answer.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[allow(missing_docs, reason = "each message names its fields")]
pub enum SolveError {
    #[error(transparent)]
    Model(#[from] ModelError),
    #[error("{name} must be {rule}")]
    Parameter { name: &'static str, rule: &'static str },
    #[error("state {state} is out of range")]
    UnknownState { state: usize },
    #[error("the error bound reached is {reached:.3e}, short of the {wanted:.3e} that was asked for")]
    Unproven { reached: f64, wanted: f64 },
    #[error("stopped with an error bound of {reached:.3e}")]
    Stopped { reached: f64 },
    #[error(
        "episodes or loops last too long (about 1e15 moves or more) to prove anything in 64-bit arithmetic; use a discount, or a lower one"
    )]
    IllConditioned,
    #[error("a number is not finite, or the values overflow 64-bit arithmetic; scale the rewards down")]
    Overflow,
    #[error("the total reward has no limit: state {state} lies on a loop whose rewards cancel without all being 0")]
    NoLimit { state: usize },
    #[error("the total reward is undefined: state {state} can reach both endless gain and endless loss")]
    BothInfinities { state: usize },
    #[error("the total reward from state {state} is infinite, or its visits are, and this needs them finite")]
    Endless { state: usize },
    #[error("{states} states are more than the {limit} that a dense matrix may have")]
    TooLarge { states: usize, limit: usize },
    #[error("cannot allocate {:.2} GB of memory for the result", *byte_count as f64 / 1e9)]
    OutOfMemory { byte_count: usize },
    #[error(
        "eigenvalue {rank} is ill-conditioned: its estimate of modulus {modulus:.6} may be off by {uncertainty:.1e}, so 64-bit arithmetic does not determine it"
    )]
    UndeterminedEigenvalue { rank: usize, modulus: f64, uncertainty: f64 },
    #[error("a horizon of {steps} steps is past the limit of {limit} for a model of this size")]
    TooManySteps { steps: usize, limit: usize },
}

impl SolveError {
    /// Checks that `byte_count` bytes can be allocated. A failed allocation in a collection would abort the process.
    ///
    /// # Errors
    /// [`SolveError::OutOfMemory`] if the allocator rejects the request.
    pub fn check_allocation(byte_count: usize) -> Result<(), Self> {
        let mut buffer = Vec::<u8>::new();
        buffer.try_reserve_exact(byte_count).map_err(|_| Self::OutOfMemory { byte_count })?;
        // The optimizer may otherwise remove the unused allocation.
        std::hint::black_box(&mut buffer);
        Ok(())
    }

    /// The same error about another numbering of the states.
    pub fn map_state(self, renumber: impl FnOnce(usize) -> usize) -> Self {
        match self {
            Self::NoLimit { state } => Self::NoLimit { state: renumber(state) },
            Self::BothInfinities { state } => Self::BothInfinities { state: renumber(state) },
            Self::Endless { state } => Self::Endless { state: renumber(state) },
            other => other,
        }
    }
}

impl From<Cancelled> for SolveError {
    fn from(_: Cancelled) -> Self {
        Self::Stopped { reached: f64::INFINITY }
    }
}
