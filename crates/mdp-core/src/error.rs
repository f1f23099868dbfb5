use crate::MAX_STATES;

/// Why a model, a policy or a discount was refused.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[allow(missing_docs, reason = "each message names its fields")]
pub enum ModelError {
    #[error("the discount must be from 0 to 1, not {value}")]
    Discount { value: f64 },
    #[error("state {state}, action {action}: a probability must be finite and not negative, not {value}")]
    Probability { state: usize, action: usize, value: f64 },
    #[error("state {state}, action {action}: a reward must be finite, not {value}")]
    Reward { state: usize, action: usize, value: f64 },
    #[error("state {state}, action {action}: the probabilities sum to {sum}, not 1")]
    Sum { state: usize, action: usize, sum: f64 },
    #[error("state {state}, action {action}: pairs and successors must be in range, in increasing order, once each")]
    Order { state: usize, action: usize },
    #[error("{count} states or actions are more than the limit of {MAX_STATES}")]
    TooLarge { count: usize },
    #[error("{name} has {found} entries where {expected} are needed")]
    Shape { name: &'static str, expected: usize, found: usize },
    #[error("the policy takes action {action} in state {state}, where it is not valid")]
    InvalidAction { state: usize, action: usize },
    #[error("every action of state {state} has reward -inf, which marks an invalid action; at least one must be valid")]
    NoValidAction { state: usize },
    #[error("the policy gives no action for state {state}, which has a choice")]
    MissingState { state: usize },
    #[error("the policy's probabilities in state {state} sum to {sum}, not 1")]
    PolicySum { state: usize, sum: f64 },
}

impl ModelError {
    /// Checks that the array called `name` has the length that the model needs.
    ///
    /// # Errors
    /// [`ModelError::Shape`] if it has not.
    pub fn check_length(name: &'static str, expected: usize, found: usize) -> Result<(), Self> {
        if expected == found { Ok(()) } else { Err(Self::Shape { name, expected, found }) }
    }

    /// Checks one probability of a state and action.
    ///
    /// # Errors
    /// [`ModelError::Probability`] if it is negative or not finite.
    #[inline]
    pub fn check_probability(state: usize, action: usize, value: f64) -> Result<(), Self> {
        if (0.0..f64::INFINITY).contains(&value) { Ok(()) } else { Err(Self::Probability { state, action, value }) }
    }
}
