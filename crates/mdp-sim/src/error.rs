use mdp_core::ModelError;

/// Why a domain could not be built, or a step taken.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[allow(missing_docs, reason = "each message names its fields")]
pub enum SimError {
    #[error("{name} must be {rule}")]
    Parameter { name: &'static str, rule: &'static str },
    #[error("the cell in row {row}, column {column} is off the grid")]
    OffGrid { row: usize, column: usize },
    #[error("line {line}, column {column}: {character:?} has no meaning in a map; use #, s, g or a space")]
    Map { line: usize, column: usize, character: char },
    #[error("the episode is over; reset the environment")]
    EpisodeOver,
    #[error(transparent)]
    Model(#[from] ModelError),
}

impl SimError {
    pub(crate) fn require(holds: bool, name: &'static str, rule: &'static str) -> Result<(), Self> {
        if holds { Ok(()) } else { Err(Self::Parameter { name, rule }) }
    }
}
