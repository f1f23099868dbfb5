use std::{
    path::PathBuf,
    sync::{Arc, OnceLock},
};

use mdp_core::{Labels, Policy};
use mdp_toolkit::{
    Dataset,
    io::{Column, MISSING, Table, save_table},
};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::{IntoPyObjectExt, prelude::*, types::PyDict};

use crate::{
    arguments::{entries, extract_argument},
    cells::format_cell,
    errors::{in_keywords, raise},
    model::Model,
    threads::released,
};

/// Integers if all labels are whole numbers, and else a list of strings.
pub(crate) fn label_array<'py>(python: Python<'py>, labels: &Labels) -> PyResult<Bound<'py, PyAny>> {
    match mdp_toolkit::io::whole_numbers(labels) {
        Some(wholes) => Ok(wholes.into_pyarray(python).into_any()),
        None => labels.iter().collect::<Vec<_>>().into_bound_py_any(python),
    }
}

/// What a verb found.
#[pyclass(module = "mdp_rs._core")]
pub(crate) struct Report {
    report: mdp_toolkit::Report,
    dataset: Arc<Dataset>,
    /// For a horizon's plan, whose table is laid out when it is first asked for.
    plan_table: Option<OnceLock<Table>>,
    /// The summary of a report that was unpickled.
    stored_summary: Option<String>,
}

/// A column as [`Report::column`] returns it.
#[derive(FromPyObject)]
enum StoredColumn<'py> {
    Numbers(PyReadonlyArray1<'py, f64>),
    Integers(PyReadonlyArray1<'py, i64>),
    Flags(PyReadonlyArray1<'py, bool>),
    Labels(PyReadonlyArray1<'py, i64>, Bound<'py, PyAny>),
}

impl StoredColumn<'_> {
    fn restore(&self) -> PyResult<Column> {
        Ok(match self {
            Self::Numbers(numbers) => Column::Numbers(entries(numbers).into_owned()),
            Self::Integers(integers) => Column::Integers(entries(integers).into_owned()),
            Self::Flags(flags) => Column::Flags(entries(flags).into_owned()),
            Self::Labels(indices, labels) => {
                let labels = labels.try_iter()?.map(|label| format_cell(&label?)).collect::<PyResult<Labels>>()?;
                Column::Labels(entries(indices).iter().map(|&index| index as u32).collect(), labels.into())
            }
        })
    }
}

/// The model, the columns, the policies, nature's model and the summary. A result keeps its own figures and values.
type Pickled<'py, Column, Policies> =
    (Bound<'py, Model>, Vec<(String, Column)>, Policies, Option<Bound<'py, Model>>, String);

impl Report {
    pub(crate) fn new(report: mdp_toolkit::Report, dataset: Arc<Dataset>, defers_table: bool) -> Self {
        Self { report, dataset, plan_table: defers_table.then(OnceLock::new), stored_summary: None }
    }

    fn table(&self) -> &Table {
        self.plan_table
            .as_ref()
            .map_or(&self.report.table, |table| table.get_or_init(|| self.report.plan_table(&self.dataset)))
    }
}

#[pymethods]
impl Report {
    #[new]
    fn unpickle<'py>(pickled: Pickled<'py, StoredColumn<'py>, PyReadonlyArray1<'py, f64>>) -> PyResult<Self> {
        let (model, columns, policies, chosen_model, summary) = pickled;
        let dataset = model.get().0.clone();
        let mut report = mdp_toolkit::Report::default();
        for (header, column) in columns {
            report.table = report.table.with(&header, column.restore()?);
        }
        let action_count = dataset.actions.len();
        for probabilities in entries(&policies).chunks((dataset.states.len() * action_count).max(1)) {
            report.policies.push(Policy::from_dense(action_count, probabilities).map_err(raise)?);
        }
        report.chosen_model = chosen_model.map(|model| Box::new((*model.get().0).clone()));
        Ok(Self { stored_summary: Some(summary), ..Self::new(report, dataset, false) })
    }

    fn __getnewargs__<'py>(
        &self,
        python: Python<'py>,
    ) -> PyResult<(Pickled<'py, Bound<'py, PyAny>, Bound<'py, PyAny>>,)> {
        let copy_column = |(index, header): (usize, &str)| Ok((header.to_owned(), self.column(python, index)?));
        let columns = self.column_names().into_iter().enumerate().map(copy_column).collect::<PyResult<_>>()?;
        let chosen_model = self.chosen_model().map(|model| Bound::new(python, model)).transpose()?;
        let model = Bound::new(python, Model(self.dataset.clone()))?;
        Ok(((model, columns, self.policies(python).into_any(), chosen_model, self.summary()),))
    }

    /// The scalar results, by the names of their attributes.
    fn get_figures<'py>(&self, python: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let (report, figures) = (&self.report, PyDict::new(python));
        figures.set_item("error_bound", report.error_bound.unwrap_or(0.0))?;
        figures.set_item("expected_return", report.expected_return)?;
        figures.set_item("interval", report.interval.map(<(f64, f64)>::from))?;
        figures.set_item("logged_return", report.logged_return)?;
        figures.set_item("gain", report.gain)?;
        figures.set_item("gain_interval", report.gain_interval.map(<(f64, f64)>::from))?;
        figures.set_item("policy_changed", report.policy_changed)?;
        figures.set_item("markov_p_value", report.markov_p_value)?;
        figures.set_item("effective_sample_size", report.effective_sample_size)?;
        Ok(figures)
    }

    /// Hands the arrays of values over, once.
    fn take_values<'py>(&mut self, python: Python<'py>) -> Vec<Bound<'py, PyArray1<f64>>> {
        std::mem::take(&mut self.report.values).into_iter().map(|values| values.into_pyarray(python)).collect()
    }

    /// Hands the values of all steps over, flat. A table that is yet to come keeps its own.
    fn take_steps<'py>(&mut self, python: Python<'py>) -> Bound<'py, PyArray1<f64>> {
        let all = self.report.values.concat();
        self.report.values.retain(|_| self.plan_table.is_some());
        all.into_pyarray(python)
    }

    /// The policy of each step as S×A probabilities, flat.
    fn policies<'py>(&self, python: Python<'py>) -> Bound<'py, PyArray1<f64>> {
        let (states, actions) = (self.dataset.states.len(), self.dataset.actions.len());
        let mut all = vec![0.0; self.report.policies.len() * states * actions];
        for (policy, all) in self.report.policies.iter().zip(all.chunks_mut((states * actions).max(1))) {
            (0..states).for_each(|state| {
                policy.choices(state).iter().for_each(|(action, share)| all[state * actions + action] = share)
            });
        }
        all.into_pyarray(python)
    }

    fn column_names(&self) -> Vec<&str> {
        self.table().columns().iter().map(|column| &*column.0).collect()
    }

    /// An array; or for labels, their positions, with −1 for none, and the labels.
    fn column<'py>(&self, python: Python<'py>, index: usize) -> PyResult<Bound<'py, PyAny>> {
        Ok(match &self.table().columns()[index].1 {
            Column::Numbers(numbers) => PyArray1::from_slice(python, numbers).into_any(),
            Column::Integers(integers) => PyArray1::from_slice(python, integers).into_any(),
            Column::Flags(flags) => PyArray1::from_slice(python, flags).into_any(),
            Column::Labels(codes, labels) => {
                let positions = PyArray1::from_iter(
                    python,
                    codes.iter().map(|&code| if code == MISSING { -1 } else { i64::from(code) }),
                );
                (positions, label_array(python, labels)?).into_bound_py_any(python)?
            }
        })
    }

    fn save(&self, python: Python, #[pyo3(from_py_with = extract_argument)] path: PathBuf) -> PyResult<()> {
        released(python, |_| Ok(save_table(self.table(), &path)?))
    }

    fn chosen_model(&self) -> Option<Model> {
        self.report.chosen_model.clone().map(|model| Model::from(*model))
    }

    fn summary(&self) -> String {
        self.stored_summary.clone().unwrap_or_else(|| in_keywords(&self.report.summary(&Default::default())))
    }
}
