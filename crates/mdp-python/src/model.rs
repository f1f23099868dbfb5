use std::{path::PathBuf, sync::Arc};

use mdp_toolkit::{
    Dataset, Error, Generate, ReadOptions, describe,
    io::{
        DenseArray, Initial, IoError, Problem, SparseArray, TransitionArray, limits, load_arrays, read_initial,
        rescale_initial, save_dense,
    },
    load,
};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1, PyUntypedArrayMethods};
use pyo3::{
    prelude::*,
    types::{PyBytes, PyDict},
};

use crate::{
    arguments::{Numbers, entries, extract_argument},
    errors::{in_keywords, raise},
    options::{Given, Keywords},
    report::{Report, label_array},
    tables::input,
    threads::released,
    verbs,
};

type Vector<'py> = Bound<'py, PyArray1<f64>>;

/// A dataset.
#[pyclass(frozen, module = "mdp_rs._core")]
pub(crate) struct Model(pub(crate) Arc<Dataset>);

impl From<Dataset> for Model {
    fn from(dataset: Dataset) -> Self {
        Self(Arc::new(dataset))
    }
}

/// The row offsets, the columns and the values of a canonical CSR matrix.
type CsrArrays<'py> = (PyReadonlyArray1<'py, usize>, PyReadonlyArray1<'py, u32>, PyReadonlyArray1<'py, f64>);

impl Model {
    /// Runs `build`, and sets the initial distribution if the keywords give one.
    fn build(keywords: &Keywords, build: impl FnOnce(&ReadOptions) -> Result<Dataset, Error> + Send) -> PyResult<Self> {
        let (options, initial) = (keywords.read_options()?, keywords.given("initial")?);
        released(keywords.0.py(), |monitor| {
            let mut dataset = build(&ReadOptions { monitor, ..options })?;
            let mut probabilities = match initial {
                None => return Ok(dataset.into()),
                Some(Given::Numbers(probabilities)) => probabilities,
                Some(Given::Input(input)) => read_initial(&input, &dataset, &ReadOptions::default())?,
            };
            mdp_core::ModelError::check_length("the initial distribution", dataset.states.len(), probabilities.len())?;
            rescale_initial(&mut probabilities, false)?;
            dataset.initial = Some(Initial { probabilities, episodes: None });
            Ok(dataset.into())
        })
    }

    fn from_arrays(transitions: TransitionArray, rewards: Option<Numbers>, keywords: Bound<PyDict>) -> PyResult<Self> {
        let rewards = rewards.as_ref().map(|rewards| (rewards.shape(), entries(rewards)));
        let rewards = rewards.as_ref().map(|(shape, entries)| DenseArray { shape, entries });
        let convert_error = |error: IoError| match error.problem {
            Problem::Content(message) => Error::Model(message),
            _ => error.into(),
        };
        Self::build(&Keywords(keywords), |options| load_arrays(transitions, rewards, options).map_err(convert_error))
    }
}

#[pymethods]
impl Model {
    /// From the native format.
    #[new]
    fn from_bytes(python: Python, bytes: &[u8]) -> PyResult<Self> {
        released(python, |_| Ok(Dataset::from_bytes(bytes)?.into()))
    }

    fn __getnewargs__<'py>(&self, python: Python<'py>) -> PyResult<(Bound<'py, PyBytes>,)> {
        Ok((PyBytes::new(python, &released(python, |_| Ok(self.0.to_bytes()?))?),))
    }

    #[staticmethod]
    fn load(sources: Vec<Bound<PyAny>>, keywords: Bound<PyDict>) -> PyResult<Self> {
        let inputs = sources.iter().map(input).collect::<PyResult<Vec<_>>>()?;
        Self::build(&Keywords(keywords), |options| Ok(load(&inputs, options)?))
    }

    #[staticmethod]
    fn from_dense(transitions: Numbers, rewards: Option<Numbers>, keywords: Bound<PyDict>) -> PyResult<Self> {
        let array = DenseArray { shape: transitions.shape(), entries: &entries(&transitions) };
        Self::from_arrays(TransitionArray::Dense(array), rewards, keywords)
    }

    #[staticmethod]
    fn from_sparse(
        arrays: CsrArrays,
        column_count: usize,
        rewards: Option<Numbers>,
        keywords: Bound<PyDict>,
    ) -> PyResult<Self> {
        let (row_offsets, columns, values) = (&entries(&arrays.0), &entries(&arrays.1), &entries(&arrays.2));
        Self::from_arrays(
            TransitionArray::Sparse(SparseArray { column_count, row_offsets, columns, values }),
            rewards,
            keywords,
        )
    }

    #[staticmethod]
    fn generate(
        python: Python,
        #[pyo3(from_py_with = extract_argument)] name: String,
        keywords: Bound<PyDict>,
    ) -> PyResult<Self> {
        let keywords = Keywords(keywords);
        let [states, actions, successors, size, rows, columns] =
            ["states", "actions", "successors", "size", "rows", "columns"].map(|name| keywords.get(name));
        let [success, epsilon, discount] = ["success", "epsilon", "discount"].map(|name| keywords.get(name));
        let request = Generate {
            name,
            states: states?,
            actions: actions?,
            successors: successors?,
            size: size?,
            rows: rows?,
            columns: columns?,
            success: success?,
            epsilon: epsilon?,
            discount: discount?,
            seed: keywords.get("seed")?,
            map: keywords.get("map")?,
        };
        released(python, |_| request.run().map(Self::from))
    }

    fn run(&self, verb: &str, keywords: Bound<PyDict>) -> PyResult<Report> {
        verbs::run(&self.0, verb, &Keywords(keywords))
    }

    fn plot(&self, keywords: Bound<PyDict>) -> PyResult<verbs::Picture> {
        verbs::plot(&self.0, &Keywords(keywords))
    }

    fn save(
        &self,
        python: Python,
        #[pyo3(from_py_with = extract_argument)] path: PathBuf,
        #[pyo3(from_py_with = extract_argument)] dense: bool,
    ) -> PyResult<()> {
        released(python, |_| Ok(if dense { save_dense(&self.0, &path) } else { self.0.save(&path) }?))
    }

    /// P, R and the terminated mass, flat.
    fn dense<'py>(&self, python: Python<'py>) -> PyResult<[Vector<'py>; 3]> {
        let (states, actions) = self.shape();
        if states.saturating_mul(states).saturating_mul(actions) > limits::DENSE_ENTRIES {
            return Err(raise(Error::TooLarge(format!(
                "a dense P of {states}×{actions}×{states} is past the limit; use table()"
            ))));
        }
        let dense = released(python, |_| Ok(self.0.mdp.to_dense()))?;
        Ok([dense.probabilities, dense.rewards, dense.terminated].map(|array| array.into_owned().into_pyarray(python)))
    }

    fn shape(&self) -> (usize, usize) {
        (self.0.states.len(), self.0.actions.len())
    }

    fn labels<'py>(&self, python: Python<'py>, of_actions: bool) -> PyResult<Bound<'py, PyAny>> {
        label_array(python, if of_actions { &self.0.actions } else { &self.0.states })
    }

    /// The position of each pair in a flat S×A array.
    fn pairs<'py>(&self, python: Python<'py>) -> Bound<'py, PyArray1<i64>> {
        let mdp = &self.0.mdp;
        PyArray1::from_iter(
            python,
            mdp.all_pairs().map(|(state, pair)| (state * mdp.action_count()) as i64 + i64::from(mdp.actions()[pair])),
        )
    }

    fn pair_weights<'py>(&self, python: Python<'py>) -> Option<Vector<'py>> {
        self.0.pair_weights().map(|weights| weights.into_pyarray(python))
    }

    fn initial<'py>(&self, python: Python<'py>) -> Option<Vector<'py>> {
        self.0.initial.as_ref().map(|initial| PyArray1::from_slice(python, &initial.probabilities))
    }

    fn get_notes(&self) -> Vec<String> {
        self.0.notes.iter().map(|note| in_keywords(note)).collect()
    }

    fn can_inspect_rows(&self) -> bool {
        self.0.pair_counts().is_some_and(|counts| counts.iter().sum::<usize>() <= mdp_toolkit::MAX_INSPECTED_ROWS)
    }

    fn has_rows(&self) -> bool {
        self.0.log.is_some()
    }

    fn is_same(&self, other: &Self) -> bool {
        let (own, other) = (&self.0, &other.0);
        own.mdp == other.mdp
            && own.states == other.states
            && own.actions == other.actions
            && own.weights == other.weights
    }

    fn summary(&self) -> String {
        in_keywords(&mdp_toolkit::Report::default().summary(&describe(&self.0)))
    }
}
