//! The label of a Python object, and which objects are missing values.

use mdp_toolkit::io::{format_float, widen_as_printed};
use pyo3::{
    intern,
    prelude::*,
    types::{PyBytes, PyFloat, PyInt, PyList, PyString, PyTuple},
};

/// The types of `pandas.NA`, `pandas.NaT` and `numpy.ma.masked`.
const MISSING_TYPES: [&str; 3] = ["NAType", "NaTType", "MaskedConstant"];

/// Replaces numpy's scalars and arrays by built-in objects, also inside tuples and lists.
fn convert_to_builtin<'py>(cell: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    let python = cell.py();
    let convert_items = || cell.try_iter()?.map(|item| convert_to_builtin(&item?)).collect::<PyResult<Vec<_>>>();
    if cell.is_instance_of::<PyTuple>() {
        return Ok(PyTuple::new(python, convert_items()?)?.into_any());
    } else if cell.is_instance_of::<PyList>() {
        return Ok(PyList::new(python, convert_items()?)?.into_any());
    } else if cell.get_type().module()? != "numpy" {
        return Ok(cell.clone());
    }
    match cell.get_type().name()?.to_str()? {
        "float32" => Ok(PyFloat::new(python, widen_as_printed(cell.extract()?)).into_any()),
        // In nanoseconds, `tolist` returns an integer.
        "datetime64" if cell.getattr(intern!(python, "dtype"))?.eq("M8[ns]")? => {
            cell.call_method1(intern!(python, "astype"), ("M8[us]",))?.call_method0(intern!(python, "tolist"))
        }
        _ => cell.call_method0(intern!(python, "tolist")),
    }
}

/// Returns the text that a typed column gives for the same value; it is empty for a missing value.
pub(crate) fn format_cell(cell: &Bound<PyAny>) -> PyResult<String> {
    if cell.is_exact_instance_of::<PyString>() || cell.is_exact_instance_of::<PyInt>() {
        return cell.str()?.extract();
    }
    let cell = convert_to_builtin(cell)?;
    let isoformat = intern!(cell.py(), "isoformat");
    if let Ok(number) = cell.cast::<PyFloat>() {
        Ok(format_float(number.value()))
    } else if cell.is_none() || MISSING_TYPES.contains(&cell.get_type().name()?.to_str()?) {
        Ok(String::new())
    } else if let Ok(bytes) = cell.cast::<PyBytes>() {
        bytes.call_method0(intern!(cell.py(), "decode"))?.extract()
    } else if cell.hasattr(isoformat)? {
        cell.call_method0(isoformat)?.extract()
    } else if cell.ne(&cell)? {
        Ok(String::new())
    } else {
        cell.str()?.extract()
    }
}
