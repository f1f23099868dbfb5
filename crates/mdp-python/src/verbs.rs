//! Each verb's keywords, as its request.

use std::{path::PathBuf, sync::Arc, time::Duration};

use mdp_toolkit::{
    Dataset, Error, Evaluate, Improve, Input, Occupancy, Plot, PolicySource, ReadOptions, Settings, Simulate, Solve,
    SuccessorQuery, WarmStart, io, words,
};
use pyo3::{
    prelude::*,
    types::{PyBytes, PyDict},
};

use crate::{
    arguments::extract_argument,
    errors::raise,
    options::{Given, Keywords},
    report::Report,
    tables::input,
    threads::released,
};

type Job<'a> = Box<dyn FnOnce(&Settings) -> Result<mdp_toolkit::Report, Error> + Send + 'a>;

pub(crate) fn run(dataset: &Arc<Dataset>, verb: &str, keywords: &Keywords) -> PyResult<Report> {
    let (mut settings, policy) = (keywords.settings()?, keywords.policy("policy", dataset)?);
    let with_values = |values: Vec<Vec<f64>>, report| mdp_toolkit::Report { values, ..report };
    let confidence: Option<f64> = keywords.get("confidence")?;
    let job: Job = match verb {
        "estimate" if let Some(confidence) = confidence => {
            Box::new(move |settings| mdp_toolkit::estimate_intervals(dataset, settings, confidence))
        }
        "estimate" => Box::new(|_| Ok(mdp_toolkit::Report { table: dataset.to_table(), ..Default::default() })),
        "inspect" if keywords.get::<f64>("discount")?.is_some() => {
            let discount = keywords.discount()?;
            Box::new(move |settings| mdp_toolkit::inspect_variance(dataset, settings, (discount, &policy)))
        }
        "inspect" => Box::new(|settings| mdp_toolkit::inspect(dataset, settings)),
        "evaluate" => {
            let (criterion, action_values) = (keywords.criterion()?, keywords.flag("q")?);
            let request = Evaluate { criterion, policy, action_values, confidence, robust: keywords.robust()? };
            let baseline = keywords.policy("baseline", dataset)?;
            Box::new(move |settings| match baseline.source {
                PolicySource::Default => request.run(dataset, settings),
                _ => request.compare(&baseline, dataset, settings),
            })
        }
        "solve" => {
            let request = solve(keywords)?;
            Box::new(move |settings| request.run_without_plan_table(dataset, settings))
        }
        "improve" => {
            let request = Improve { discount: keywords.discount()?, confidence: confidence.unwrap_or(0.95) };
            let run = if keywords.flag("uncertified")? { Improve::run_uncertified } else { Improve::run };
            Box::new(move |settings| run(&request, dataset, settings))
        }
        "occupancy" => {
            let request = Occupancy { criterion: keywords.criterion()?, policy };
            Box::new(move |settings| match confidence {
                Some(confidence) => request.run_with_confidence(confidence, dataset, settings),
                None => request.run(dataset, settings),
            })
        }
        "successor" => {
            let query = SuccessorQuery {
                discount: keywords.discount()?,
                policy,
                from: keywords.get_label("start")?,
                to: keywords.get_label("end")?,
            };
            Box::new(move |settings| {
                query.run(dataset, settings).map(|mut visits| with_values(vec![visits.take_matrix()], visits.report))
            })
        }
        "features" => {
            let (discount, features) = (keywords.discount()?, keywords.given("features")?);
            Box::new(move |settings| {
                let features = match features {
                    Some(Given::Input(input)) => io::read_features(&input, dataset, &settings.read)?,
                    Some(Given::Numbers(all)) => all
                        .chunks(dataset.states.len().max(1))
                        .enumerate()
                        .map(|(index, one)| (index.to_string(), one.to_vec()))
                        .collect(),
                    None => Vec::new(),
                };
                mdp_toolkit::successor_features(dataset, settings, (discount, &policy), &features)
            })
        }
        "eigen" => {
            let (discount, count) = (keywords.discount()?, keywords.get("count")?.unwrap_or(0));
            Box::new(move |settings| mdp_toolkit::eigenpairs(dataset, settings, (discount, &policy), count))
        }
        "gradients" => {
            let discount = keywords.discount()?;
            Box::new(move |settings| {
                let found = mdp_toolkit::gradients(dataset, settings, (discount, &policy))?;
                let parts = [found.policy, found.rewards, found.transitions];
                let error_bound = parts.iter().map(|part| part.error_bound).reduce(f64::max);
                let report = mdp_toolkit::Report {
                    error_bound,
                    expected_return: Some(found.expected_return),
                    ..Default::default()
                };
                Ok(with_values(parts.map(|part| part.values).into(), report))
            })
        }
        "simulate" => {
            let [episodes, steps] = ["episodes", "steps"].map(|name| keywords.get(name).map(Option::unwrap_or_default));
            let request =
                Simulate { policy, episodes: episodes?, steps: steps?, seed: keywords.get("seed")?.unwrap_or(0) };
            Box::new(move |settings| request.run_in_memory(dataset, settings))
        }
        _ => return Err(raise(Error::Usage(format!("there is no verb {verb}")))),
    };
    let report = released(keywords.0.py(), |monitor| {
        settings.read.monitor = monitor;
        job(&settings)
    })?;
    let lacks_table = verb == "solve" && report.table.columns().is_empty();
    Ok(Report::new(report, dataset.clone(), lacks_table))
}

fn solve(keywords: &Keywords) -> PyResult<Solve> {
    let limit = |seconds| {
        Duration::try_from_secs_f64(seconds)
            .map_err(|_| raise(Error::Usage("time_limit must be a number of seconds".to_owned())))
    };
    Ok(Solve {
        criterion: keywords.criterion()?,
        method: keywords.word("method", words::METHODS)?.unwrap_or_default(),
        start: keywords.given("warm_start")?.map(|start| match start {
            Given::Numbers(values) => WarmStart::Given(values),
            Given::Input(input) => WarmStart::File(input),
        }),
        fixed: keywords.input("fix")?,
        action_values: keywords.flag("q")?,
        time_limit: keywords.get("time_limit")?.map(limit).transpose()?,
        robust: keywords.robust()?,
    })
}

/// A drawn picture.
#[pyclass(frozen, module = "mdp_rs._core")]
pub(crate) struct Picture(mdp_toolkit::Picture);

#[pymethods]
impl Picture {
    fn svg(&self) -> &str {
        self.0.svg()
    }

    fn png<'py>(&self, python: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        Ok(PyBytes::new(python, &python.detach(|| self.0.png())?))
    }

    fn save(&self, python: Python, #[pyo3(from_py_with = extract_argument)] path: PathBuf) -> PyResult<()> {
        released(python, |_| mdp_toolkit::save_picture(&self.0, &path))
    }
}

pub(crate) fn plot(dataset: &Dataset, keywords: &Keywords) -> PyResult<Picture> {
    let mut settings = keywords.settings()?;
    let request = Plot {
        kind: keywords.word("kind", words::PLOT_KINDS)?,
        criterion: keywords.get::<f64>("discount")?.map(|_| keywords.criterion()).transpose()?,
        policy: keywords.policy("policy", dataset)?,
        optimal: keywords.flag("optimal")?,
        from: keywords.get_label("start")?,
        columns: keywords.get("grid_columns")?,
    };
    released(keywords.0.py(), |monitor| {
        settings.read.monitor = monitor;
        request.run(dataset, &settings).map(|found| Picture(found.0))
    })
}

/// Saves one input in another format.
#[pyfunction]
pub(crate) fn convert(
    python: Python,
    source: Bound<PyAny>,
    #[pyo3(from_py_with = extract_argument)] path: PathBuf,
    keywords: Bound<PyDict>,
) -> PyResult<()> {
    let (input, options) = (input(&source)?, Keywords(keywords).read_options()?);
    if let Input::Path(source) = &input
        && (io::resolve_path(source).is_some_and(|source| Some(source) == io::resolve_path(&path))
            || io::is_shard_of(&path, source))
    {
        return Err(raise(Error::Usage(
            "the copy would replace its source or add to it; name another file".to_owned(),
        )));
    }
    released(python, |monitor| Ok(io::convert(&input, &ReadOptions { monitor, ..options }, &path).map(drop)?))
}
