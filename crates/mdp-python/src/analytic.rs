//! emdp's five functions. They are native, with no Python in between, because on 20 states a call takes microseconds.

#![allow(non_snake_case, reason = "the arguments keep emdp's names")]

use mdp_analytic::{Auto, Chain, Dense, Options, Successor, values_from_successor};
use mdp_core::{DenseMdp, Discount, Monitor};
use mdp_toolkit::Error;
use numpy::{IntoPyArray, PyArray1, PyArray2, PyArrayMethods, PyUntypedArrayMethods};
use pyo3::prelude::*;

use crate::{
    arguments::{Numbers, check_shape, entries, extract_argument, states_and_actions},
    errors::raise,
    threads::released,
};

/// Work of fewer states and entries than this stays on one thread, and is over before another could wake.
const BRIEF: (usize, usize) = (180, 200_000);

fn compute<'py>(
    python: Python<'py>,
    (states, entries): (usize, usize),
    job: impl FnOnce(Options) -> Result<Vec<f64>, Error> + Send,
) -> PyResult<Bound<'py, PyArray1<f64>>> {
    let job = |monitor: Monitor| job(Options { monitor, ..Options::default() });
    let found = if states < BRIEF.0 && entries < BRIEF.1 {
        job(Monitor::default()).map_err(raise)
    } else {
        released(python, job)
    };
    Ok(found?.into_pyarray(python))
}

fn side(name: &str, matrix: &Numbers) -> PyResult<usize> {
    let side = matrix.shape().first().copied().unwrap_or(0);
    check_shape(name, matrix, &[&[side, side]]).map(|()| side)
}

/// The S×S transition matrix of the S×A policy `pi` in the S×A×S model `P`.
#[pyfunction(name = "calculate_P_pi")]
pub(crate) fn calculate_p_pi<'py>(python: Python<'py>, P: Numbers, pi: Numbers) -> PyResult<Bound<'py, PyArray2<f64>>> {
    let (states, actions) = states_and_actions(&P)?;
    check_shape("pi", &pi, &[&[states, actions]])?;
    let (transitions, policy, rewards) = (entries(&P), entries(&pi), vec![0.0; states * actions]);
    let job = |_| {
        Ok(Chain::from_dense(&DenseMdp::new(states, actions, &transitions, &rewards), &policy)?.dense_transitions())
    };
    compute(python, (states, transitions.len()), job)?.reshape([states, states])
}

/// The expected reward of each state under `pi`, from the S×A rewards `R`.
#[pyfunction(name = "calculate_R_pi")]
pub(crate) fn calculate_r_pi<'py>(python: Python<'py>, R: Numbers, pi: Numbers) -> PyResult<Bound<'py, PyArray1<f64>>> {
    let [states, actions] = [0, 1].map(|axis| R.shape().get(axis).copied().unwrap_or(1));
    check_shape("R", &R, &[&[states, actions]])?;
    check_shape("pi", &pi, &[&[states, actions]])?;
    let (rewards, policy) = (entries(&R), entries(&pi));
    if let Some(index) =
        (0..policy.len()).find(|&index| policy[index] != 0.0 && (rewards[index] * policy[index]).is_nan())
    {
        let (state, action) = (index / actions, index % actions);
        return Err(raise(Error::Model(format!("R or pi is NaN in state {state}, action {action}"))));
    }
    // An action that is never taken may have the reward −∞.
    let sum_row = |state: usize| {
        let taken = (state * actions..(state + 1) * actions).filter(|&index| policy[index] != 0.0);
        taken.fold(0.0, |sum, index| sum + rewards[index] * policy[index])
    };
    Ok(PyArray1::from_iter(python, (0..states).map(sum_row)))
}

/// The successor representation, the inverse of I - gamma * P_pi. `Mdp.successor` also proves its error.
#[pyfunction]
pub(crate) fn calculate_successor_representation<'py>(
    python: Python<'py>,
    P_pi: Numbers,
    #[pyo3(from_py_with = extract_argument)] gamma: f64,
) -> PyResult<Bound<'py, PyArray2<f64>>> {
    let (states, transitions) = (side("P_pi", &P_pi)?, entries(&P_pi));
    let job = |options| {
        let chain = Chain::borrowing_dense_transitions(states, &transitions)?;
        Ok(Successor::new(&chain, Discount::new(gamma)?, &Dense, &options).unproven_matrix()?)
    };
    compute(python, (states, 0), job)?.reshape([states, states])
}

/// The values `Phi @ R_pi`.
#[pyfunction(name = "calculate_V_pi_from_successor_representation")]
pub(crate) fn calculate_v_pi_from_successor_representation<'py>(
    python: Python<'py>,
    Phi: Numbers,
    R_pi: Numbers,
) -> PyResult<Bound<'py, PyArray1<f64>>> {
    let states = side("Phi", &Phi)?;
    check_shape("R_pi", &R_pi, &[&[states]])?;
    let (successor, rewards) = (entries(&Phi), entries(&R_pi));
    compute(python, (states, 0), |_| Ok(values_from_successor(&successor, 0.0, &rewards)?.values))
}

/// The values of `pi`, proven to within 1e-9 of the largest, without forming the successor representation.
#[pyfunction(name = "calculate_V_pi")]
pub(crate) fn calculate_v_pi<'py>(
    python: Python<'py>,
    P: Numbers,
    R: Numbers,
    pi: Numbers,
    #[pyo3(from_py_with = extract_argument)] gamma: f64,
) -> PyResult<Bound<'py, PyArray1<f64>>> {
    let (states, actions) = states_and_actions(&P)?;
    check_shape("R", &R, &[&[states, actions], &[states, actions, states]])?;
    check_shape("pi", &pi, &[&[states, actions]])?;
    let (transitions, rewards, policy) = (entries(&P), entries(&R), entries(&pi));
    compute(python, (states, transitions.len()), |options| {
        let chain = Chain::from_dense(&DenseMdp::new(states, actions, &transitions, &rewards), &policy)?;
        Ok(Successor::new(&chain, Discount::new(gamma)?, &Auto, &options).values()?.values)
    })
}
