use mdp_core::{ModelError, relative_error};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::SolveError;

/// Numbers with a proof of how far they can be from the exact ones.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bounded {
    /// The numbers. Those that diverge at discount 1 are infinite, which text formats store as `"inf"` and `"-inf"`.
    #[serde(serialize_with = "serialize_values", deserialize_with = "deserialize_values")]
    pub values: Vec<f64>,
    /// No finite number is further than this from the exact one, rounding included.
    #[serde(with = "PortableFloat")]
    pub error_bound: f64,
}

/// An `f64` that human-readable formats store as a string if it is not finite, because JSON has no such numbers.
#[derive(Serialize, Deserialize)]
#[serde(transparent)]
struct StoredFloat(#[serde(with = "PortableFloat")] f64);

#[derive(Deserialize)]
#[serde(untagged)]
enum NumberOrText {
    Number(f64),
    Text(String),
}

struct PortableFloat;

impl PortableFloat {
    fn serialize<S: Serializer>(number: &f64, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() && !number.is_finite() {
            serializer.collect_str(number)
        } else {
            serializer.serialize_f64(*number)
        }
    }

    fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
        if !deserializer.is_human_readable() {
            return f64::deserialize(deserializer);
        }
        match NumberOrText::deserialize(deserializer)? {
            NumberOrText::Number(number) => Ok(number),
            NumberOrText::Text(text) => text.parse().map_err(serde::de::Error::custom),
        }
    }
}

fn serialize_values<S: Serializer>(values: &[f64], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(values.iter().copied().map(StoredFloat))
}

fn deserialize_values<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<f64>, D::Error> {
    Ok(Vec::<StoredFloat>::deserialize(deserializer)?.into_iter().map(|stored| stored.0).collect())
}

impl Bounded {
    /// The largest absolute value among the finite ones.
    pub fn largest(&self) -> f64 {
        self.values.iter().filter(|value| value.is_finite()).fold(0.0, |largest, value| largest.max(value.abs()))
    }

    /// The return from an initial distribution, and its error bound.
    ///
    /// # Errors
    /// If the lengths differ, or the distribution starts at both +∞ and −∞.
    /// ```
    /// let values = mdp_analytic::Bounded { values: vec![2.0, 6.0, f64::INFINITY], error_bound: 0.0 };
    /// assert_eq!(values.expected_return(&[0.5, 0.5, 0.0])?.0, 4.0);
    /// # Ok::<(), mdp_analytic::SolveError>(())
    /// ```
    pub fn expected_return(&self, initial: &[f64]) -> Result<(f64, f64), SolveError> {
        ModelError::check_length("the initial distribution", self.values.len(), initial.len())?;
        let (mut sum, mut magnitude, mut mass, mut terms) = (0.0, 0.0, 0.0, 0);
        for (state, (&share, &value)) in initial.iter().zip(&self.values).enumerate() {
            if share != 0.0 {
                sum += share * value;
                magnitude += if value.is_finite() { (share * value).abs() } else { 0.0 };
                mass += share.abs();
                terms += 1;
                if sum.is_nan() {
                    return Err(SolveError::BothInfinities { state });
                }
            }
        }
        Ok((sum, self.error_bound * mass + relative_error(2 * terms) * (magnitude + self.error_bound * mass)))
    }
}
