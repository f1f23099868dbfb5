//! Arguments from Python, with the package's own errors for wrong types and shapes.

use std::borrow::Cow;

use mdp_toolkit::Error;
use numpy::{
    AllowTypeChange, Element, PyArrayLikeDyn, PyArrayMethods, PyReadonlyArray, PyUntypedArray, PyUntypedArrayMethods,
    ndarray::Dimension,
};
use pyo3::prelude::*;

use crate::errors::raise;

/// Extracts an argument, or raises `UsageError`.
pub(crate) fn extract_argument<'py, T: FromPyObjectOwned<'py>>(value: &Bound<'py, PyAny>) -> PyResult<T> {
    value.extract().map_err(|error: T::Error| raise(Error::Usage(error.into().value(value.py()).to_string())))
}

/// Anything that numpy can make an array of floats from, in any layout. A masked entry is NaN.
pub(crate) struct Numbers<'py>(PyArrayLikeDyn<'py, f64, AllowTypeChange>);

impl<'py> FromPyObject<'_, 'py> for Numbers<'py> {
    type Error = PyErr;

    fn extract(value: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        if !value.is_exact_instance_of::<PyUntypedArray>() && value.hasattr("filled")? {
            let floats = value.call_method1("astype", ("float64",))?;
            return extract_argument(&floats.call_method1("filled", (f64::NAN,))?).map(Self);
        }
        extract_argument(&value).map(Self)
    }
}

impl<'py> std::ops::Deref for Numbers<'py> {
    type Target = numpy::PyReadonlyArrayDyn<'py, f64>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

/// The entries in row-major order, copied only if they do not lie so. An array that came over a network may be unaligned.
pub(crate) fn entries<'a, T: Element + Clone, D: Dimension>(array: &'a PyReadonlyArray<T, D>) -> Cow<'a, [T]> {
    match array.as_slice() {
        Ok(entries) if array.is_c_contiguous() => entries.into(),
        _ => {
            let copy = array.cast_array::<T>(false).expect("numpy copies an array to its own type");
            copy.to_vec().expect("a copy is contiguous").into()
        }
    }
}

pub(crate) fn check_shape(name: &str, array: &Numbers, allowed: &[&[usize]]) -> PyResult<()> {
    if allowed.contains(&array.shape()) {
        return Ok(());
    }
    Err(raise(Error::Model(format!("{name} has shape {:?}, but must have {:?}", array.shape(), allowed[0]))))
}

/// S and A, from a P of shape S×A×S.
pub(crate) fn states_and_actions(transitions: &Numbers) -> PyResult<(usize, usize)> {
    let hint = match *transitions.shape() {
        [states, actions, next] if states == next => return Ok((states, actions)),
        [_, states, next] if states == next => "; it looks like A×S×S, so pass P.transpose(1, 0, 2)",
        _ => "",
    };
    Err(raise(Error::Model(format!("P has shape {:?}, but must be S×A×S{hint}", transitions.shape()))))
}
