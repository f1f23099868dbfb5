use std::{
    ops::ControlFlow,
    time::{Duration, Instant},
};

use mdp_analytic::{Auto, Backend, Options, SolveError, Tolerance};
use mdp_core::{Mdp, ModelError, Monitor, Progress};

/// How to search for the optimum at a discount below 1. All stop on the same certificate.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Method {
    /// Evaluates each policy only as far as pays, and adds Gauss-Seidel sweeps where value spreads slowly.
    #[default]
    Adaptive,
    /// v ← Tv.
    ValueIteration,
    /// Evaluates each policy in full.
    PolicyIteration,
    /// Evaluates each policy by 20 Jacobi steps.
    ModifiedPolicyIteration,
}

/// What a search can be told.
#[derive(Clone)]
pub struct ControlOptions<'a> {
    /// How small the error bound must be.
    pub tolerance: Tolerance,
    /// The linear algebra that evaluates policies.
    pub backend: &'a dyn Backend,
    /// The search. Criteria other than the discounted have one of their own.
    pub method: Method,
    /// Values to start from, such as those of a similar model. Any that is not finite counts as 0.
    pub start: Option<&'a [f64]>,
    /// When this has passed, the search fails with the bound that it reached.
    pub time_limit: Option<Duration>,
    /// Hears of progress, and may cancel.
    pub monitor: Monitor,
}

impl Default for ControlOptions<'_> {
    fn default() -> Self {
        Options::default().into()
    }
}

impl From<Options> for ControlOptions<'_> {
    fn from(Options { tolerance, monitor }: Options) -> Self {
        Self { tolerance, backend: &Auto, method: Method::default(), start: None, time_limit: None, monitor }
    }
}

impl ControlOptions<'_> {
    /// Checks the options, and starts the clock.
    pub(crate) fn started(&self, mdp: &Mdp) -> Result<Self, SolveError> {
        self.tolerance.validate()?;
        if let Some(start) = self.start {
            ModelError::check_length("the warm start", mdp.state_count(), start.len())?;
        }
        let Some(limit) = self.time_limit else { return Ok(self.clone()) };
        let (started, inner) = (Instant::now(), self.monitor.clone());
        let monitor = Monitor::new(move |progress| {
            if inner.report(progress).is_err() || started.elapsed() > limit {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        });
        Ok(Self { monitor, time_limit: None, ..self.clone() })
    }

    pub(crate) fn start_values(&self, mdp: &Mdp) -> Vec<f64> {
        let finite = |value: &f64| if value.is_finite() { *value } else { 0.0 };
        // Where nothing pays, only exact zeros meet a relative tolerance.
        let start = self.start.filter(|_| mdp.rewards().iter().any(|&reward| reward != 0.0));
        start.map_or_else(|| vec![0.0; mdp.state_count()], |start| start.iter().map(finite).collect())
    }

    /// For a linear solve within the search, whose own bounds are not the search's.
    pub(crate) fn inner(&self, tolerance: Tolerance) -> Options {
        let outer = self.monitor.clone();
        let monitor = Monitor::new(move |_| {
            outer.report(Progress::Working).map_or(ControlFlow::Break(()), ControlFlow::Continue)
        });
        Options { tolerance, monitor }
    }

    /// For a discounted search whose result is only a start for this one.
    pub(crate) fn rough(&self, share: f64) -> Self {
        let Options { tolerance, monitor } = self.inner(Tolerance::Relative(share));
        Self { tolerance, method: Method::Adaptive, monitor, ..self.clone() }
    }

    pub(crate) fn report(&self, bound: f64) -> Result<(), SolveError> {
        self.monitor.report(Progress::Bound(bound)).map_err(|_| SolveError::Stopped { reached: bound })
    }
}

/// Gives a stop within an inner solve the bound that the search had reached.
pub(crate) fn stopped_at(reached: f64) -> impl Fn(SolveError) -> SolveError {
    move |error| if matches!(error, SolveError::Stopped { .. }) { SolveError::Stopped { reached } } else { error }
}
