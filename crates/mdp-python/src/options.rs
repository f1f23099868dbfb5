//! Keyword arguments, as the toolkit's options. A keyword that is missing counts as `None`.

use mdp_core::Policy;
use mdp_toolkit::{
    Criterion, Dataset, Discount, Error, InitialSource, Input, PolicyChoice, PolicySource, ReadOptions, Robust,
    Settings, Tolerance,
    words::{self, Words},
};
use numpy::{PyUntypedArray, PyUntypedArrayMethods};
use pyo3::{prelude::*, types::PyDict};

use crate::{
    arguments::{Numbers, check_shape, entries},
    cells::format_cell,
    errors::raise,
    tables::input,
};

pub(crate) struct Keywords<'py>(pub(crate) Bound<'py, PyDict>);

/// Numbers given as an array, or else an input to read them from.
pub(crate) enum Given {
    Numbers(Vec<f64>),
    Input(Input),
}

impl<'py> Keywords<'py> {
    fn object(&self, name: &str) -> PyResult<Option<Bound<'py, PyAny>>> {
        Ok(self.0.get_item(name)?.filter(|value| !value.is_none()))
    }

    pub(crate) fn get<T: FromPyObjectOwned<'py>>(&self, name: &str) -> PyResult<Option<T>> {
        let refuse = |error: PyErr| raise(Error::Usage(format!("{name}: {error}")));
        self.object(name)?.map(|value| value.extract().map_err(|error: T::Error| refuse(error.into()))).transpose()
    }

    pub(crate) fn flag(&self, name: &str) -> PyResult<bool> {
        Ok(self.get(name)?.unwrap_or(false))
    }

    pub(crate) fn word<T: Copy>(&self, name: &str, words: Words<T>) -> PyResult<Option<T>> {
        let meaning = |word: String| words.iter().find(|known| known.0 == word.replace('_', "-")).map(|known| known.1);
        let unknown = || {
            raise(Error::Usage(format!(
                "{name} must be one of {:?}",
                words.iter().map(|known| known.0).collect::<Vec<_>>()
            )))
        };
        self.get(name)?.map(|word| meaning(word).ok_or_else(unknown)).transpose()
    }

    pub(crate) fn get_label(&self, name: &str) -> PyResult<Option<String>> {
        self.object(name)?.as_ref().map(format_cell).transpose()
    }

    pub(crate) fn input(&self, name: &str) -> PyResult<Option<Input>> {
        self.object(name)?.as_ref().map(input).transpose()
    }

    pub(crate) fn given(&self, name: &str) -> PyResult<Option<Given>> {
        let convert = |value: Bound<PyAny>| match value.is_instance_of::<PyUntypedArray>() {
            true => Ok(Given::Numbers(entries(&*value.extract::<Numbers>()?).into_owned())),
            false => input(&value).map(Given::Input),
        };
        self.object(name)?.map(convert).transpose()
    }

    pub(crate) fn criterion(&self) -> PyResult<Criterion> {
        Criterion::new(self.get("discount")?, self.get("horizon")?, self.flag("average")?).map_err(raise)
    }

    pub(crate) fn discount(&self) -> PyResult<Discount> {
        Discount::new(self.get("discount")?.unwrap_or(f64::NAN)).map_err(raise)
    }

    pub(crate) fn read_options(&self) -> PyResult<ReadOptions> {
        let columns: Vec<(String, String)> = self.get("columns")?.unwrap_or_default();
        let parse_role = |(role, header): (String, String)| Ok((role.parse().map_err(Error::Usage)?, header));
        let missing: Vec<Bound<PyAny>> = self.get("missing")?.unwrap_or_default();
        Ok(ReadOptions {
            columns: columns.into_iter().map(parse_role).collect::<Result<_, Error>>().map_err(raise)?,
            layout: self.word("layout", words::LAYOUTS)?,
            transpose: self.flag("transpose")?,
            axis_order: self.word("axes", words::AXIS_ORDERS)?,
            missing: missing.iter().map(format_cell).collect::<PyResult<_>>()?,
            order: self.get("order")?,
            time_format: self.get("time_format")?,
            normalize: self.flag("normalize")?,
            last_row: self.word("last_row", words::LAST_ROWS)?,
            decimal_mark: self.word("decimal", words::DECIMAL_MARKS)?,
            weights_are_counts: self.word("weights", words::WEIGHTS)?.unwrap_or(false),
            first_step: self.get("first_step")?,
            keep_rows: self.flag("keep_rows")?,
            ..ReadOptions::default()
        })
    }

    pub(crate) fn settings(&self) -> PyResult<Settings> {
        Ok(Settings {
            read: ReadOptions::default(),
            backend: self.word("backend", words::BACKENDS)?.unwrap_or_default(),
            tolerance: self.get("tolerance")?.map_or_else(Tolerance::default, Tolerance::Absolute),
            initial: match self.given("initial")? {
                None => InitialSource::Data,
                Some(Given::Numbers(initial)) => InitialSource::Given(initial),
                Some(Given::Input(input)) => InitialSource::File(input),
            },
            dead_ends: self.get("dead_ends")?,
            minimize: self.flag("minimize")?,
            assume_markov: self.flag("assume_markov")?,
            estimator: self.word("estimator", words::ESTIMATORS)?,
        })
    }

    /// An array is S×A, or has one of those for each step.
    pub(crate) fn policy(&self, name: &str, dataset: &Dataset) -> PyResult<PolicyChoice> {
        let source = match self.object(name)? {
            None => PolicySource::Default,
            Some(array) if array.is_instance_of::<PyUntypedArray>() => {
                let (array, states, actions) =
                    (array.extract::<Numbers>()?, dataset.states.len(), dataset.actions.len());
                check_shape(
                    "the policy",
                    &array,
                    &[&[states, actions], &[array.shape().first().map_or(1, |&steps| steps.max(1)), states, actions]],
                )?;
                let policies = entries(&array)
                    .chunks((states * actions).max(1))
                    .map(|step| Policy::from_dense(actions, step))
                    .collect::<Result<_, _>>();
                PolicySource::Given(policies.map_err(raise)?)
            }
            Some(other) => match other.extract::<String>().as_deref() {
                Ok("uniform") => PolicySource::Uniform,
                Ok("logged") => PolicySource::Logged,
                _ => PolicySource::File(input(&other)?),
            },
        };
        Ok(PolicyChoice { source, restrict: self.flag("restrict_policy")? })
    }

    pub(crate) fn robust(&self) -> PyResult<Option<Robust>> {
        let Some(keywords) = self.get::<Bound<PyDict>>("robust")?.map(Self) else { return Ok(None) };
        let Some(set) = keywords.word("kind", words::ROBUST_SETS)? else { return Ok(None) };
        let (budgets, weights, optimistic) =
            (keywords.input("budgets")?, keywords.input("weights")?, keywords.flag("optimistic")?);
        Ok(Some(Robust {
            set,
            budget: keywords.get("budget")?,
            budgets,
            weights,
            optimistic,
            keeps_model: keywords.flag("keep_model")?,
        }))
    }
}
