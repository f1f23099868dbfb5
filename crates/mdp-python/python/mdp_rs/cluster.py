"""Estimation on Dask. Workers reduce shards to sums, which merge in a tree; the log never gathers in one place."""

import os
from typing import Any

import dask
import numpy as np

from . import _core
from ._inputs import ReadOptions, Selection, Source, list_columns, reset_named_index, select_columns
from .errors import DataError
from .model import Mdp
from .reading import read

_FAN_IN = 8
_ORDER = "_mdp_order"


def estimate_on_cluster(sources: list[Source], options: ReadOptions, client: Any, first_step: float) -> Mdp:
    """Estimates on the client's cluster, or else on Dask's present scheduler."""
    parts = []
    for source in sources:
        if isinstance(source, str | os.PathLike):
            paths = _core.list_shards(os.path.abspath(source))
            parts += [dask.delayed(_reduce)(path, options, first_step) for path in paths]
        elif hasattr(source, "to_delayed"):
            parts += _plan_frame(source, options, client)
        else:
            parts.append(dask.delayed(read([source], options), traverse=False))
    while len(parts) > 1:
        parts = [
            dask.delayed(_merge)(parts[first : first + _FAN_IN], options["weights"])
            for first in range(0, len(parts), _FAN_IN)
        ]
    model = parts[0].compute(scheduler=client) if parts else None
    if model is None:
        raise DataError("the log has no rows")
    return Mdp(model)


def _reduce(shard: Source, options: ReadOptions, first_step: float | None) -> _core.Model | None:
    try:
        return read([shard], options, first_step=first_step)
    except DataError as error:
        if str(error).endswith("no rows"):
            return None
        raise


def _merge(parts: list[_core.Model | None], weights: str) -> _core.Model | None:
    models = [part for part in parts if part is not None]
    return _core.Model.load(models, {"weights": weights}) if models else None


def _plan_frame(frame: Any, options: ReadOptions, client: Any) -> list[Any]:
    """Returns a delayed model for each partition. The schema is resolved once, so that all partitions agree on it."""
    if frame.npartitions > 1:
        frame = frame.map_partitions(reset_named_index, meta=reset_named_index(frame._meta), clear_divisions=True)
        head = _fetch_head(frame, client)
        selection = select_columns(list_columns(head), options)
        if selection is None:
            return []
        names = {str(name): name for name in frame.columns}
        roles = {role: names[header] for role, header in selection.roles.items()}
        if (options["order"] or 1) > 1 and "episode" not in roles:
            raise DataError("a history may span partitions; order needs an episode column")
        frame = _gather_episodes(frame[[names[header] for header in selection.headers]], selection, roles, client)
        # An inferred time stays inferred, so that each worker checks its order.
        pinned = {role: header for role, header in selection.roles.items() if role != "time"}
        transition = [roles[role] for role in ("state", "action", "next_state") if role in roles]
        if head.duplicated(transition).any():
            pinned.setdefault("weight", "")
        options = options | {"columns": list((dict(options["columns"]) | pinned).items()), "layout": selection.layout}
    return [dask.delayed(_reduce)(part, options, None) for part in frame.to_delayed()]


def _fetch_head(frame: Any, client: Any) -> Any:
    """The first rows, from as few partitions as hold them."""
    partition_count = 1
    while True:
        heads = frame.partitions[:partition_count].map_partitions(_take_head, meta=frame._meta)
        head = heads.compute(scheduler=client)
        if len(head) >= _core.PREVIEW_ROWS or partition_count >= frame.npartitions:
            return _take_head(head)
        partition_count *= _FAN_IN


def _take_head(part: Any) -> Any:
    return part.head(_core.PREVIEW_ROWS)


def _gather_episodes(frame: Any, selection: Selection, roles: dict[str, Any], client: Any) -> Any:
    """The frame, with the rows of each episode in one partition and in their own order."""
    if selection.layout in ("model", "matrix"):
        raise DataError("a model's pairs may span partitions; a Dask data frame must hold a log")
    if "episode" not in roles:
        if selection.layout == "trajectory":
            raise DataError("a trajectory may span partitions; the log needs an episode or a next_state column")
        return frame
    episode = roles["episode"]
    labels = frame[episode].map_partitions(lambda part: part.drop_duplicates())
    if not labels.value_counts().max().compute(scheduler=client) > 1:
        return frame
    numbered = frame.map_partitions(_numbered, meta=_numbered(frame._meta))
    return numbered.shuffle(episode, shuffle_method="tasks").map_partitions(_in_order, meta=frame._meta)


def _numbered(part: Any, partition_info: dict[str, Any] | None = None) -> Any:
    first = (partition_info["number"] if partition_info else 0) << 40
    return part.assign(**{_ORDER: first + np.arange(len(part), dtype=np.int64)})


def _in_order(part: Any) -> Any:
    return part.sort_values(_ORDER).drop(columns=_ORDER)
