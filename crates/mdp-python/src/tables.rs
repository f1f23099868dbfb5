//! From the tables that `_inputs.py` prepares to Arrow, so that labels and missing values follow the rules of Parquet.

use std::{path::PathBuf, sync::Arc};

use arrow_array::{
    ArrayRef, ArrowPrimitiveType, BooleanArray, DictionaryArray, LargeStringArray, PrimitiveArray, RecordBatch,
    new_empty_array, types::*,
};
use mdp_toolkit::{
    Error, Input,
    io::{self, IoError, Problem, quoted},
};
use numpy::{Element, PyReadonlyArray1};
use pyo3::{
    prelude::*,
    types::{PyDict, PyList, PyTuple},
};
use pyo3_arrow::{PyArray, PyChunkedArray, PyTable};

use crate::{
    arguments::{entries, extract_argument},
    cells::format_cell,
    errors::raise,
    model::Model,
    options::Keywords,
    threads::released,
};

fn raise_data_error(message: impl ToString) -> PyErr {
    raise(IoError::from(Problem::Content(message.to_string())))
}

/// The numpy arrays of one column. The mask is true where a value is missing.
#[derive(FromPyObject)]
struct TypedColumn<'py> {
    dtype: String,
    values: Bound<'py, PyAny>,
    mask: Option<PyReadonlyArray1<'py, bool>>,
    /// The column that `values` are indices into.
    categories: Option<Bound<'py, PyAny>>,
}

impl TypedColumn<'_> {
    fn copy_values<T: Element + Clone>(&self) -> PyResult<Vec<T>> {
        Ok(entries(&self.values.extract::<PyReadonlyArray1<T>>()?).into_owned())
    }

    fn build_primitive<T: ArrowPrimitiveType<Native: Element>>(&self) -> PyResult<PrimitiveArray<T>> {
        let validity = self.mask.as_ref().map(|mask| entries(mask).iter().map(|is_missing| !is_missing).collect());
        PrimitiveArray::try_new(self.copy_values()?.into(), validity).map_err(raise_data_error)
    }

    fn build_array(&self) -> PyResult<ArrayRef> {
        if let Some(categories) = &self.categories {
            let dictionary =
                DictionaryArray::try_new(self.build_primitive::<Int32Type>()?, convert_column(categories)?);
            return Ok(Arc::new(dictionary.map_err(raise_data_error)?));
        }
        Ok(match &*self.dtype {
            "bool" => {
                let validity =
                    self.mask.as_ref().map(|mask| entries(mask).iter().map(|is_missing| !is_missing).collect());
                Arc::new(BooleanArray::new(self.copy_values::<bool>()?.into(), validity))
            }
            "int64" => Arc::new(self.build_primitive::<Int64Type>()?),
            "uint64" => Arc::new(self.build_primitive::<UInt64Type>()?),
            "float32" => Arc::new(self.build_primitive::<Float32Type>()?),
            "float64" => Arc::new(self.build_primitive::<Float64Type>()?),
            "datetime64[D]" => Arc::new(self.build_primitive::<Date32Type>()?),
            "datetime64[us]" => Arc::new(self.build_primitive::<TimestampMicrosecondType>()?),
            "datetime64[ns]" => Arc::new(self.build_primitive::<TimestampNanosecondType>()?),
            "timedelta64[us]" => Arc::new(self.build_primitive::<DurationMicrosecondType>()?),
            "timedelta64[ns]" => Arc::new(self.build_primitive::<DurationNanosecondType>()?),
            other => return Err(raise_data_error(format!("the type {other} is not supported"))),
        })
    }
}

/// Converts a list of objects, a `TypedColumn`, or an Arrow array or stream.
fn convert_column(source: &Bound<PyAny>) -> PyResult<ArrayRef> {
    if let Ok(cells) = source.cast::<PyList>() {
        let texts = cells.iter().map(|cell| format_cell(&cell).map(Some));
        Ok(Arc::new(texts.collect::<PyResult<LargeStringArray>>()?))
    } else if source.is_instance_of::<PyTuple>() {
        source.extract::<TypedColumn>()?.build_array()
    } else if source.hasattr("__arrow_c_array__")? {
        Ok(source.extract::<PyArray>()?.into_inner().0)
    } else {
        let (chunks, field) = source.extract::<PyChunkedArray>()?.into_inner();
        if chunks.is_empty() {
            return Ok(new_empty_array(field.data_type()));
        }
        arrow_select::concat::concat(&chunks.iter().map(AsRef::as_ref).collect::<Vec<_>>()).map_err(raise_data_error)
    }
}

fn build_batch(columns: &Bound<PyDict>) -> PyResult<RecordBatch> {
    let mut arrays = Vec::new();
    for (header, column) in columns {
        let header: String = header.extract()?;
        let name_column = |error| raise_data_error(format!("the column {} cannot be read: {error}", quoted(&header)));
        arrays.push((header.clone(), convert_column(&column).map_err(name_column)?));
    }
    RecordBatch::try_from_iter(arrays).map_err(raise_data_error)
}

/// A path, a model, columns by header, or a list of Arrow streams that make one table.
pub(crate) fn input(source: &Bound<PyAny>) -> PyResult<Input> {
    let name = "the table".to_owned();
    if let Ok(model) = source.cast::<Model>() {
        Ok(Input::Model("the model".to_owned(), model.get().0.clone()))
    } else if let Ok(columns) = source.cast::<PyDict>() {
        Ok(Input::Batches(name, if columns.is_empty() { Vec::new() } else { vec![build_batch(columns)?] }))
    } else if source.is_instance_of::<PyList>() {
        let parts: Vec<PyTable> = extract_argument(source)?;
        Ok(Input::Batches(name, parts.into_iter().flat_map(|part| part.into_inner().0).collect()))
    } else {
        Ok(Input::Path(extract_argument(source)?))
    }
}

type Selection = (String, Vec<(String, String)>, Vec<usize>);

/// Returns the layout, the header of each role and the indices of the columns to read, from a table's first rows.
#[pyfunction]
pub(crate) fn select_columns(head: Bound<PyAny>, keywords: Bound<PyDict>) -> PyResult<Selection> {
    let (input, options) = (input(&head)?, Keywords(keywords).read_options()?);
    let selection = released(head.py(), |_| Ok::<_, Error>(io::select_columns(&input, &options)?))?;
    let roles = selection.schema.columns.into_iter().map(|(role, header)| (role.to_string(), header));
    Ok((selection.schema.layout.to_string(), roles.collect(), selection.columns))
}

/// The files of a directory of shards, or the file itself.
#[pyfunction]
pub(crate) fn list_shards(path: PathBuf) -> PyResult<Vec<String>> {
    Ok(Input::expand(&[Input::Path(path)]).map_err(raise)?.iter().map(Input::name).collect())
}
