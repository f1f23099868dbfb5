use std::borrow::Cow;

use mdp_analytic::{Auto, Backend, Bounded, Dense, Options, Sparse, Tolerance};
use mdp_control::ControlOptions;
use mdp_core::{Discount, ModelError};
use mdp_io::{Dataset, Input, ReadOptions, read_initial, rescale_initial};

use crate::{Error, Estimator};

/// What a policy is worth.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Criterion {
    /// The discounted sum of rewards; at discount 1, the total.
    Discounted(Discount),
    /// The same over this many steps.
    Horizon(usize, Discount),
    /// The reward per step in the long run.
    Average,
}

impl Criterion {
    /// The discounted sum.
    ///
    /// # Errors
    /// Unless the discount is from 0 to 1.
    pub fn discounted(discount: f64) -> Result<Self, Error> {
        Self::new(Some(discount), None, false)
    }

    /// The criterion that a user's options name.
    ///
    /// # Errors
    /// If they name none, or contradict each other.
    pub fn new(discount: Option<f64>, horizon: Option<usize>, average: bool) -> Result<Self, Error> {
        let refuse = |message: &str| Err(Error::Usage(message.to_owned()));
        match (discount.map(Discount::new).transpose()?, horizon, average) {
            (_, Some(0), false) => refuse("--horizon must be at least 1"),
            (discount, Some(steps), false) => Ok(Self::Horizon(steps, discount.unwrap_or(Discount::ONE))),
            (Some(discount), None, false) => Ok(Self::Discounted(discount)),
            (None, None, true) => Ok(Self::Average),
            (None, None, false) => refuse("say what a policy is worth, with --discount, --horizon or --average"),
            (_, _, true) => refuse("--average takes the place of --discount and --horizon"),
        }
    }

    /// Whether what follows the first step counts at all.
    pub(crate) fn looks_ahead(self) -> bool {
        match self {
            Self::Discounted(discount) => discount.get() > 0.0,
            Self::Horizon(steps, discount) => steps > 1 && discount.get() > 0.0,
            Self::Average => true,
        }
    }
}

/// The linear algebra to use. All give the same result within the bound.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum BackendChoice {
    /// By the model's size and shape.
    #[default]
    Auto,
    /// Dense factorisation.
    Dense,
    /// Sparse iteration.
    Sparse,
}

/// Where the initial distribution comes from.
#[derive(Clone, Debug, Default)]
pub enum InitialSource {
    /// The episodes' first states, or the distribution stored with the model; there may be none.
    #[default]
    Data,
    /// A table of states, or `p0` in an `.npz`.
    File(Input),
    /// The probability of each state.
    Given(Vec<f64>),
}

/// What every verb can be told.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// How files are read. Its monitor also watches the solvers.
    pub read: ReadOptions,
    /// The linear algebra to use.
    pub backend: BackendChoice,
    /// How small the error bound must be.
    pub tolerance: Tolerance,
    /// Where episodes begin.
    pub initial: InitialSource,
    /// What a dead end is worth.
    pub dead_ends: Option<f64>,
    /// Rewards are costs.
    pub minimize: bool,
    /// Skip the test of the Markov property.
    pub assume_markov: bool,
    /// The estimator of a return on a log. By default it is the model, unless that is in doubt.
    pub estimator: Option<Estimator>,
}

impl Settings {
    pub(crate) fn backend(&self) -> &'static dyn Backend {
        match self.backend {
            BackendChoice::Auto => &Auto,
            BackendChoice::Dense => &Dense,
            BackendChoice::Sparse => &Sparse,
        }
    }

    pub(crate) fn options(&self) -> Result<Options, Error> {
        if !(f64::MIN_POSITIVE..f64::INFINITY).contains(&self.tolerance.goal(1.0)) {
            return Err(Error::Usage("--tolerance must be a positive number".to_owned()));
        }
        Ok(Options { tolerance: self.tolerance, monitor: self.read.monitor.clone() })
    }

    /// Turns the values of negated costs back into costs.
    pub(crate) fn restore_costs(&self, values: &mut [Bounded]) {
        values
            .iter_mut()
            .filter(|_| self.minimize)
            .flat_map(|values| &mut values.values)
            .for_each(|value| *value = 0.0 - *value);
    }

    pub(crate) fn control_options(&self) -> Result<ControlOptions<'static>, Error> {
        Ok(ControlOptions { backend: self.backend(), ..self.options()?.into() })
    }

    pub(crate) fn initial<'a>(&self, dataset: &'a Dataset) -> Result<Option<Cow<'a, [f64]>>, Error> {
        Ok(match &self.initial {
            InitialSource::Data => dataset.initial.as_ref().map(|initial| Cow::from(&initial.probabilities)),
            InitialSource::File(input) => Some(read_initial(input, dataset, &self.read)?.into()),
            InitialSource::Given(given) => {
                ModelError::check_length("the initial distribution", dataset.states.len(), given.len())?;
                let mut initial = given.clone();
                rescale_initial(&mut initial, self.read.normalize)?;
                Some(initial.into())
            }
        })
    }

    pub(crate) fn required_initial<'a>(&self, dataset: &'a Dataset) -> Result<Cow<'a, [f64]>, Error> {
        let message =
            "the initial distribution is unknown; give it with --initial, or give every log an episode column";
        self.initial(dataset)?.ok_or_else(|| Error::Undefined(message.to_owned()))
    }
}
