"""Results as tables."""

import os
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core


def label_array(labels: NDArray[np.int64] | list[str]) -> NDArray[Any]:
    return np.array(labels, dtype=object) if isinstance(labels, list) else labels


class Table(Mapping[str, NDArray[Any]]):
    """Named numpy columns, as the command would print them. An empty label is `None`."""

    def __init__(self, report: _core.Report) -> None:
        self._report = report
        #: The p-value of the test of the Markov property, if it was run.
        self.markov_p_value: float | None = report.get_figures()["markov_p_value"]
        self._positions = {name: position for position, name in enumerate(report.column_names())}

    def __getitem__(self, name: str) -> NDArray[Any]:
        column = self._report.column(self._positions[name])
        if not isinstance(column, tuple):
            return np.asarray(column)
        positions, labels = column[0], label_array(column[1])
        return np.asarray(
            (np.array([*labels.tolist(), None], dtype=object) if (positions < 0).any() else labels)[positions]
        )

    def __iter__(self) -> Iterator[str]:
        return iter(self._positions)

    def __len__(self) -> int:
        return len(self._positions)

    def __repr__(self) -> str:
        columns = dict(self)
        count = len(next(iter(columns.values()), ()))
        cells = [[name, *map(_shown, column[:20].tolist())] for name, column in columns.items()]
        padded = [[cell.ljust(max(map(len, column))) for cell in column] for column in cells]
        lines = ["  ".join(row).rstrip() for row in zip(*padded, strict=True)]
        return "\n".join(lines + [f"… and {count - 20} more rows"] * (count > 20))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes .csv, .tsv (either also .gz or .zst), .parquet or .npz, whole or not at all."""
        self._report.save(path)

    def to_pandas(self) -> Any:
        """A pandas data frame."""
        import pandas

        return pandas.DataFrame(dict(self))

    def to_polars(self) -> Any:
        """A polars data frame."""
        import polars

        return polars.DataFrame(
            {name: column.tolist() if column.dtype == object else column for name, column in self.items()}
        )

    def to_arrow(self) -> Any:
        """A pyarrow table."""
        import pyarrow

        return pyarrow.table(dict(self))


def _shown(cell: object) -> str:
    if isinstance(cell, float):
        return f"{cell:.7g}"
    text = "" if cell is None else str(cell)
    return text if text.isprintable() else repr(text)
