use mdp_core::ModelError;

/// Why samples were refused, or gave no model.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[allow(missing_docs, reason = "each message names its fields")]
pub enum SampleError {
    #[error("sample {index}: a weight must be finite and not negative, not {value}")]
    Weight { index: usize, value: f64 },
    #[error("sample {index}: a reward must be finite, not {value}")]
    Reward { index: usize, value: f64 },
    #[error("state {state}, action {action}: the sum of weights or of weighted rewards is out of range; rescale them")]
    Overflow { state: usize, action: usize },
    #[error(transparent)]
    Model(#[from] ModelError),
}
