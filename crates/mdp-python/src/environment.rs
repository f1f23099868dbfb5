use std::{borrow::Borrow, sync::Arc};

use mdp_core::Mdp;
use mdp_toolkit::Dataset;
use pyo3::prelude::*;

use crate::{errors::raise, model::Model};

struct Shared(Arc<Dataset>);

impl Borrow<Mdp> for Shared {
    fn borrow(&self) -> &Mdp {
        &self.0.mdp
    }
}

/// A model to step through.
#[pyclass(module = "mdp_rs._core")]
pub(crate) struct Environment {
    inner: mdp_sim::Environment<Shared>,
    dataset: Arc<Dataset>,
}

#[pymethods]
impl Environment {
    #[new]
    fn new(model: &Model) -> PyResult<Self> {
        let initial = model.0.initial.as_ref().map(|initial| &initial.probabilities[..]);
        Ok(Self {
            inner: mdp_sim::Environment::new(Shared(model.0.clone()), initial, 0).map_err(raise)?,
            dataset: model.0.clone(),
        })
    }

    fn reset(&mut self, seed: u64, state: Option<usize>) -> PyResult<usize> {
        self.inner.seed(seed);
        let state = state.unwrap_or_else(|| self.inner.reset());
        self.inner.set_state(state).map(|()| state).map_err(raise)
    }

    /// The next state, the reward, and whether the episode is over.
    fn step(&mut self, action: usize) -> PyResult<(usize, f64, bool)> {
        self.inner.step(action).map(|step| (step.state, step.reward, step.terminated)).map_err(raise)
    }

    fn valid_actions(&self, state: usize) -> Vec<u32> {
        self.dataset.mdp.actions()[self.dataset.mdp.pairs(state)].to_vec()
    }

    fn is_dead_end(&self, state: usize) -> bool {
        self.dataset.is_dead_end(state)
    }
}
