"""Prepares users' tables for the engine, without importing the libraries that made them."""

import os
from collections import Counter
from collections.abc import Mapping
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np

from . import _core
from ._columns import count_rows, is_from, unwrap_column, unwrap_head
from .errors import DataError, UsageError

#: A path, a pandas, polars or pyarrow table, or a mapping from names to columns.
Source = Any
#: The keywords of `estimate` that say how tables are read.
ReadOptions = dict[str, Any]
#: Shorter chunks are faster to join than to read apart.
MIN_CHUNK_ROWS = 4096


class Selection(NamedTuple):
    """The result of the schema step: the layout, the header of each role, and the headers that are read."""

    layout: str
    roles: dict[str, str]
    headers: list[str]


def is_table(value: object) -> bool:
    return isinstance(value, str | os.PathLike | Mapping) or hasattr(value, "columns")


def is_series(value: object) -> bool:
    return is_from(value, "pandas") and hasattr(value, "index") and not hasattr(value, "columns")


def reset_named_index(frame: Any) -> Any:
    """Returns a pandas frame with the named levels of its index as columns."""
    names = [name for name in frame.index.names if name is not None and name not in frame.columns]
    return frame.reset_index(level=names) if names else frame


def _split_chunks(frame: Any) -> list[Any]:
    """A polars frame in contiguous slices. To hand over the whole, polars would copy it."""
    frame = frame.drop([column.name for column in frame if column.dtype.is_object()])
    cuts = sorted({0}.union(*(accumulate(column.chunk_lengths()) for column in frame)))
    if len(frame) < MIN_CHUNK_ROWS * len(cuts):
        return [frame]
    return [frame[start:end] for start, end in pairwise(cuts)]


def list_columns(table: Any, *, with_row_labels: bool = False) -> dict[str, Any]:
    """The columns of a pandas frame or a mapping. `with_row_labels` adds an unnamed index, which a matrix needs."""
    columns: dict[str, Any] = {}
    if not isinstance(table, Mapping):
        frame, table = table, reset_named_index(table)
        index = frame.index
        is_positional = type(index).__name__ == "RangeIndex" and frame.columns.dtype.kind not in "iu"
        if with_row_labels and list(index.names) == [None] and not is_positional and "" not in frame.columns:
            columns[""] = index
    for name, column in table.items():
        if str(name) in columns:
            raise DataError(f"two columns are named {name!r}")
        columns[str(name)] = column
    return columns


def select_columns(columns: dict[str, Any], options: ReadOptions) -> Selection | None:
    """Runs the schema step on the first rows. Returns `None` if there are none."""
    lengths = Counter(length for column in columns.values() if (length := count_rows(column)) is not None)
    row_count = min(lengths.most_common(1)[0][0], _core.PREVIEW_ROWS) if lengths else 0
    if row_count == 0:
        return None
    head = {header: unwrap_head(header, column, row_count) for header, column in columns.items()}
    filled = {header: [None] * row_count if cells is None else cells for header, cells in head.items()}
    layout, roles, indices = _core.select_columns(filled, options)
    assigned = {header for _, header in roles}
    headers = map(list(columns).__getitem__, indices)
    needed = [
        header for header in headers if head[header] is not None or header.strip() in assigned or layout == "matrix"
    ]
    return Selection(layout, dict(roles), needed)


def prepare_table(source: Source, options: ReadOptions | None = None) -> object:
    """A table as the engine takes it. With `options`, it has only the columns that a model is read from."""
    if isinstance(source, str | os.PathLike | _core.Model):
        return source
    if is_from(source, "polars") and hasattr(source, "get_columns"):
        return _split_chunks(source)
    if not isinstance(source, Mapping) and not (is_from(source, "pandas") and hasattr(source, "columns")):
        if hasattr(source, "__arrow_c_stream__"):
            return [source]
        raise UsageError(f"a {type(source).__name__} is neither a path nor a table")
    columns = list_columns(source, with_row_labels=options is not None)
    if options is not None and (selection := select_columns(columns, options)):
        columns = {header: columns[header] for header in selection.headers}
    table = {header: unwrap_column(header, column) for header, column in columns.items()}
    lengths = {len(column) for column in columns.values()}
    if len(lengths) > 1:
        raise DataError(f"the columns differ in length: {sorted(lengths)}")
    return table


def convert_array(name: str, value: Any, dtype: Any = None) -> Any:
    """Returns a numpy array, which keeps a mask."""
    try:
        return np.asanyarray(value, dtype)
    except (TypeError, ValueError) as error:
        raise UsageError(f"{name} must be an array of numbers or a table: {error}") from None


def prepare_by_state(name: str, header: str, value: Any) -> object:
    """Prepares one number for each state: an array, a table, or a Series whose values become the column `header`."""
    if is_series(value):
        value = {"state": value.index.to_flat_index(), header: value}
    if value is None or is_table(value):
        return value if value is None else prepare_table(value)
    return convert_array(name, value, np.float64)


def prepare_policy_table(policy: Any) -> object:
    """Prepares a table, `{state: action}`, a Series of actions, or one of probabilities by state and action."""
    if is_series(policy):
        index = policy.index
        if index.nlevels == 2 and policy.dtype.kind == "f":
            levels = (1, 0) if list(index.names) == ["action", "state"] else (0, 1)
            states, actions = map(index.get_level_values, levels)
            policy = {"state": states, "action": actions, "probability": policy}
        else:
            policy = {"state": index.to_flat_index(), "action": policy}
    elif isinstance(policy, Mapping) and (
        all(count_rows(action) is None for action in policy.values())
        or ("state" not in policy and all(isinstance(action, tuple) for action in policy.values()))
    ):
        policy = {"state": list(policy), "action": list(policy.values())}
    return prepare_table(policy)
