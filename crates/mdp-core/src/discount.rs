use serde::{Deserialize, Serialize};

use crate::ModelError;

/// A discount factor γ from 0 to 1. A discount of 1 means total reward.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize, Deserialize)]
#[serde(try_from = "f64", into = "f64")]
pub struct Discount(f64);

impl Discount {
    /// No discounting.
    pub const ONE: Self = Self(1.0);

    /// Checks a discount factor.
    ///
    /// # Errors
    /// [`ModelError::Discount`] unless 0 ≤ `value` ≤ 1.
    /// ```
    /// # use mdp_core::Discount;
    /// assert!(Discount::new(0.95).is_ok());
    /// assert!(Discount::new(95.0).is_err());
    /// ```
    pub fn new(value: f64) -> Result<Self, ModelError> {
        if (0.0..=1.0).contains(&value) { Ok(Self(value)) } else { Err(ModelError::Discount { value }) }
    }

    /// The factor as a number.
    #[inline]
    pub fn get(self) -> f64 {
        self.0
    }
}

impl TryFrom<f64> for Discount {
    type Error = ModelError;

    fn try_from(value: f64) -> Result<Self, ModelError> {
        Self::new(value)
    }
}

impl From<Discount> for f64 {
    fn from(discount: Discount) -> f64 {
        discount.0
    }
}
