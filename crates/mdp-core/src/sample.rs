use serde::{Deserialize, Serialize};

use crate::Next;

/// One logged transition.
///
/// ```
/// use mdp_core::{Next, Sample};
/// let last = Sample::new(3, 0, 4, 1.0).weighted(0.5).terminated();
/// assert_eq!(last.next, Next::Terminated(Some(4)));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sample {
    /// Where the step began.
    pub state: u32,
    /// What was done.
    pub action: u32,
    /// What followed.
    pub next: Next,
    /// Recording stopped here, so the sample is no evidence that the next state is terminal.
    pub truncated: bool,
    /// What the step paid.
    pub reward: f64,
    /// How much the sample counts: finite and not negative.
    pub weight: f64,
}

impl Sample {
    /// An ordinary transition of weight 1.
    #[inline]
    pub fn new(state: u32, action: u32, next_state: u32, reward: f64) -> Self {
        Self { state, action, next: Next::State(next_state), truncated: false, reward, weight: 1.0 }
    }

    /// The same sample with another weight.
    #[inline]
    pub fn weighted(self, weight: f64) -> Self {
        Self { weight, ..self }
    }

    /// The same sample, with nothing after it.
    #[inline]
    pub fn terminated(self) -> Self {
        Self { next: Next::Terminated(self.next.state()), ..self }
    }

    /// The same sample, as the last that was recorded of an episode that went on.
    #[inline]
    pub fn truncated(self) -> Self {
        Self { truncated: true, ..self }
    }
}
