"""Unwraps a column into plain arrays or objects. The engine decides what is missing and how a value is spelled."""

from collections.abc import Sized
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .errors import DataError

#: The integers that a float holds exactly are below this.
_EXACT_LIMIT = 2**53


class TypedColumn(NamedTuple):
    """`mask` is true where a value is missing. With `categories`, the values are indices into that column."""

    dtype: str
    values: NDArray[Any]
    mask: NDArray[np.bool_] | None = None
    categories: object = None


def is_from(value: object, library: str) -> bool:
    return any(kind.__module__.partition(".")[0] == library for kind in type(value).__mro__)


def _unwrap_array(array: NDArray[Any], mask: NDArray[np.bool_] | None = None) -> object:
    kind = array.dtype.kind
    if kind in "Mm":
        mask = np.isnat(array) if mask is None else mask | np.isnat(array)
        unit = np.datetime_data(array.dtype)[0]
        is_date = kind == "M" and unit == "D"
        array = array.astype(f"{kind}8[{unit if is_date or unit == 'ns' else 'us'}]", copy=False)
        values = array.view(np.int64).astype(np.int32 if is_date else np.int64, copy=False)
    elif kind in "biuf":
        is_supported = array.dtype in (np.bool_, np.uint64, np.float32)
        values = array = array if is_supported else array.astype(np.float64 if kind == "f" else np.int64, copy=False)
    else:
        return array.tolist() if mask is None else np.where(mask, np.array(None), array.astype(object)).tolist()
    return TypedColumn(array.dtype.name, values, mask if mask is not None and mask.any() else None)


def _unwrap_pandas(column: Any) -> object:
    dtype = column.dtype
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return _unwrap_array(column.to_numpy())
    if dtype.kind in "biuf" and hasattr(dtype, "numpy_dtype"):
        values = column.to_numpy(dtype=dtype.numpy_dtype, na_value=dtype.numpy_dtype.type(0))
        return _unwrap_array(values, np.asarray(column.isna()))
    if hasattr(dtype, "tz"):
        return _unwrap_array(column.to_numpy(dtype=f"M8[{dtype.unit}]"))
    try:
        indices, categories = column.factorize()
    except (TypeError, NotImplementedError):
        return list(column)
    mask = indices < 0
    labels = _unwrap_array(np.asarray(categories))
    return TypedColumn("int32", indices.astype(np.int32), mask if mask.any() else None, labels)


def _unwrap_sequence(cells: Any) -> object:
    """numpy would coerce mixed cells to one type: NaN to "nan", or a large integer to a float."""
    types = set(map(type, cells))
    if types <= {int, float} or (len(types) == 1 and issubclass(types.copy().pop(), bool | np.number | np.bool_)):
        array = np.asarray(cells)
        if int not in types or array.dtype.kind != "f" or not (np.abs(array) >= _EXACT_LIMIT).any():
            return _unwrap_array(array)
    return list(cells)


def unwrap_column(header: str, column: Any) -> object:
    """Returns a `TypedColumn`, a list of objects, or an Arrow stream."""
    if hasattr(column, "factorize"):
        return _unwrap_pandas(column)
    if isinstance(column, list | tuple):
        return _unwrap_sequence(column)
    if hasattr(column, "__arrow_c_stream__") or hasattr(column, "__arrow_c_array__"):
        return column
    array = np.asarray(column)
    if array.ndim != 1:
        raise DataError(
            f"the column {header!r} has the shape {array.shape}, but must have one dimension; "
            'a mapping is read as a table, such as {"state": [...], "action": [...]}'
        )
    return _unwrap_array(array, np.ma.getmaskarray(column) if hasattr(column, "filled") else None)


def count_rows(column: Any) -> int | None:
    """Returns `None` for a scalar."""
    is_sequence = isinstance(column, Sized) and not isinstance(column, str | bytes | dict | set)
    return len(column) if is_sequence and getattr(column, "ndim", 1) > 0 else None


def unwrap_head(header: str, column: Any, row_count: int) -> object:
    """The first `row_count` cells. Returns `None` if the column has fewer, or holds containers such as images."""
    if (count_rows(column) or 0) >= row_count > 0 and getattr(column, "ndim", 1) == 1:
        head = getattr(column, "iloc", column)[:row_count]
        if not isinstance(next(iter(head)), list | dict | np.ndarray):
            return unwrap_column(header, head)
    return None
