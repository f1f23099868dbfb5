"""Where models come from."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from . import _core
from ._columns import is_from
from ._inputs import ReadOptions, Source, prepare_table
from .errors import UsageError
from .model import Mdp


def _build_options(
    *,
    columns: Mapping[str, str] | None = None,
    layout: str | None = None,
    transpose: bool = False,
    axes: str | None = None,
    missing: object = None,
    time_format: str | None = None,
    order: int | None = None,
    normalize: bool = False,
    last_row: str | None = None,
    decimal: str | None = None,
    weights: str = "relative",
    **unknown: object,
) -> ReadOptions:
    options = {name: value for name, value in locals().items() if name != "unknown"}
    if unknown:
        raise UsageError(f"there is no keyword {', '.join(unknown)}")
    if not isinstance(columns, Mapping | None):
        raise UsageError('columns must map roles to headers, such as {"state": "page"}')
    options["columns"] = [(role, "" if name is None else str(name)) for role, name in (columns or {}).items()]
    options["missing"] = list(missing) if isinstance(missing, list | tuple | set) else [missing] * (missing is not None)
    return options


def estimate(
    source: Source,
    *,
    columns: Mapping[str, str] | None = None,
    layout: Literal["log", "trajectory", "model", "matrix", "bandit"] | None = None,
    transpose: bool = False,
    axes: Literal["state-first", "action-first"] | None = None,
    missing: str | float | Sequence[str | float] | None = None,
    time_format: str | None = None,
    order: int | None = None,
    normalize: bool = False,
    last_row: Literal["terminated", "truncated"] | None = None,
    decimal: Literal["point", "comma"] | None = None,
    weights: Literal["relative", "counts"] = "relative",
    keep_rows: bool = False,
    client: Any = None,
    first_step: float = 0,
) -> Mdp:
    """Estimates a model from a log, or reads one.

    Args:
        source: A path or directory; a pandas, polars, pyarrow or Dask table; a mapping of columns; or a list of these
            and of earlier estimates, which are pooled.
        columns: The header of each role that has an unusual one, such as `{"state": "page"}`; "" declares it absent.
        layout: What the rows of a table are. By default it is detected.
        transpose: The columns of a matrix are its source states.
        axes: The order of the axes of P in an .npz: S×A×S or A×S×S.
        missing: Markers for a missing state, besides an empty cell.
        time_format: The strftime pattern of the time column, where the values do not show it.
        order: Make each state of a log the last this many states of its episode, joined as "a>b".
        normalize: Rescale a model's probabilities whatever their sum.
        last_row: What a trajectory's last row means, where no column says.
        decimal: The decimal mark of a text file whose numbers do not show it.
        weights: Whether a row is one observation whatever its weight, or its weight counts repeats.
        keep_rows: Hold the rows for `improve` and `confidence` now, instead of reading the source again for them.
        client: A Dask client, whose workers read the shards. They must all see the paths.
        first_step: With a client and paths, the step at which episodes begin. One that begins later is refused.
    """
    others = ("source", "keep_rows", "client", "first_step", "others")
    options = _build_options(**{name: value for name, value in locals().items() if name not in others})
    sources = list(source) if isinstance(source, list | tuple) else [source]
    if client is not None or any(is_from(part, "dask") or is_from(part, "dask_expr") for part in sources):
        from .cluster import estimate_on_cluster

        if keep_rows:
            raise UsageError("a log on a cluster never gathers in one place, so its rows cannot be kept")
        return estimate_on_cluster(sources, options, client, first_step)
    return Mdp(read(sources, options, keep_rows=keep_rows), lambda: read(sources, options, keep_rows=True))


def read(sources: list[Source], options: ReadOptions, **more: Any) -> _core.Model:
    """Pools the sources on this machine."""
    inputs = [source._model if isinstance(source, Mdp) else prepare_table(source, options) for source in sources]
    return _core.Model.load(inputs, options | more)


def load(path: str | os.PathLike[str], **options: Any) -> Mdp:
    """Reads a saved model. The keywords are those of `estimate`."""
    return estimate(path, **options)


def convert(source: Source, path: str | os.PathLike[str], **options: Any) -> None:
    """Saves a log, model or policy in the format that the extension names. An .npz holds a log's estimate.

    The keywords are those of `estimate` that say how a table is read.
    """
    _core.convert(prepare_table(source), path, _build_options(**options))


def generate(
    name: str,
    *,
    states: int | None = None,
    actions: int | None = None,
    successors: int | None = None,
    size: int | None = None,
    rows: int | None = None,
    columns: int | None = None,
    success: float | None = None,
    epsilon: float | None = None,
    discount: float | None = None,
    seed: int | None = None,
    map: str | None = None,
) -> Mdp:
    """A built-in domain, such as "four-rooms" or "garnet"; `mdp generate --help` lists them. `map` is a text."""
    return Mdp(_core.Model.generate(name, locals()))
