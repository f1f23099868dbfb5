//! From variances and extreme observations to confidence intervals.

use statrs::distribution::{ContinuousCDF, StudentsT};

/// How far an interval reaches below and above its estimate. Both are infinite if the log supports no interval.
pub type Margins = [f64; 2];

/// Beyond this, Student's quantile is the normal one.
const MAX_DEGREES_OF_FREEDOM: f64 = 1e4;

pub(crate) const UNBOUNDED: Margins = [f64::INFINITY; 2];

/// An estimate and its confidence interval.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    /// The point estimate.
    pub value: f64,
    /// The larger of the margins.
    pub half_width: f64,
    /// They differ where rewards are rare or skewed.
    pub margins: Margins,
}

impl Estimate {
    /// An estimate with these margins.
    pub fn new(value: f64, margins: Margins) -> Self {
        Self { value, half_width: margins[0].max(margins[1]), margins }
    }

    /// The lower and the upper end.
    pub fn interval(self) -> [f64; 2] {
        [self.value - self.margins[0], self.value + self.margins[1]]
    }

    pub(crate) fn multiply(self, factor: f64) -> Self {
        let [below, above] = self.margins.map(|margin| factor.abs() * margin);
        Self::new(factor * self.value + 0.0, if factor < 0.0 { [above, below] } else { [below, above] })
    }
}

/// A variance, with what gives its degrees of freedom.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Variance {
    pub(crate) total: f64,
    /// The sum of each term's square over its degrees of freedom (Satterthwaite, 1946).
    pub(crate) squares_per_freedom: f64,
}

impl Variance {
    pub(crate) fn new(total: f64, degrees_of_freedom: f64) -> Self {
        Self { total, squares_per_freedom: total * total / degrees_of_freedom }
    }

    /// Adds the variance of an independent term that is multiplied by `factor`.
    pub(crate) fn add(&mut self, factor: f64, other: Self) {
        self.total += factor.powi(2) * other.total;
        self.squares_per_freedom += factor.powi(4) * other.squares_per_freedom;
    }

    /// Takes a variance between clusters, if it is larger.
    pub(crate) fn widen(&mut self, total: f64, degrees_of_freedom: f64) {
        if total > self.total {
            let other = Self::new(total, degrees_of_freedom);
            *self = Self { total, squares_per_freedom: self.squares_per_freedom.max(other.squares_per_freedom) };
        }
    }

    fn compute_quantile(self, confidence: f64) -> f64 {
        let degrees_of_freedom = match self.squares_per_freedom {
            0.0 => MAX_DEGREES_OF_FREEDOM,
            squares => (self.total * self.total / squares).clamp(1.0, MAX_DEGREES_OF_FREEDOM),
        };
        StudentsT::new(0.0, 1.0, degrees_of_freedom)
            .map_or(f64::INFINITY, |student| student.inverse_cdf(0.5 + confidence / 2.0))
    }
}

/// The largest effects of one observation, downward and upward.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Tails {
    pub(crate) observed: [f64; 2],
    /// Of an observation that the log lacks.
    pub(crate) possible: [f64; 2],
}

impl Tails {
    #[inline]
    pub(crate) fn observe(&mut self, effect: f64) {
        self.observed = [self.observed[0].max(-effect), self.observed[1].max(effect)];
    }

    /// Includes the effects of `other` times `factor`.
    pub(crate) fn include(&mut self, factor: f64, other: Self) {
        for side in 0..2 {
            let other_side = if factor < 0.0 { 1 - side } else { side };
            self.observed[side] = self.observed[side].max(factor.abs() * other.observed[other_side]);
            self.possible[side] = self.possible[side].max(factor.abs() * other.possible[other_side]);
        }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Uncertainty {
    pub(crate) variance: Variance,
    /// The part of the variance that comes from one more sample for each mean.
    pub(crate) prior_variance: f64,
    pub(crate) tails: Tails,
}

impl Uncertainty {
    /// Adds an independent term that is multiplied by `factor`.
    pub(crate) fn add(&mut self, factor: f64, other: Self) {
        self.variance.add(factor, other.variance);
        self.prior_variance += factor * factor * other.prior_variance;
        self.tails.include(factor, other.tails);
    }

    /// Each margin allows for one more extreme observation on its side. That shifts the estimate by as much as the tail
    /// exceeds the opposite one, so symmetric data is not widened.
    pub(crate) fn compute_margins(self, confidence: f64) -> Margins {
        let Tails { observed, possible } = self.tails;
        if self.variance.total == 0.0 && observed == [0.0; 2] && possible == [0.0; 2] {
            return [0.0; 2];
        }
        let quantile = self.variance.compute_quantile(confidence);
        [0, 1].map(|side| {
            let extreme = observed[side].max(possible[side]);
            let variance = self.variance.total + (extreme * extreme - self.prior_variance).max(0.0);
            (extreme - observed[1 - side]).max(0.0) + quantile * variance.sqrt()
        })
    }
}
