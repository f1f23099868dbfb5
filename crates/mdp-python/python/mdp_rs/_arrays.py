"""Models from numpy and scipy arrays."""

from typing import Any

import numpy as np

from . import _core
from ._columns import is_from
from .errors import ModelError, UsageError


def load_arrays(transitions: Any, rewards: Any, keywords: dict[str, Any]) -> _core.Model:
    is_list = isinstance(transitions, list | tuple) or getattr(transitions, "dtype", None) == np.dtype(object)
    if is_list and any(is_from(matrix, "scipy") for matrix in transitions):
        if keywords["axes"] in ("state-first", "state_first"):
            raise UsageError('a list of sparse matrices has one for each action, so axes cannot be "state-first"')
        transitions, keywords = _stack_actions(list(transitions)), keywords | {"axes": "action-first"}
    if not is_from(transitions, "scipy"):
        return _core.Model.from_dense(transitions, rewards, keywords)
    if transitions.ndim != 2:
        raise ModelError(f"a sparse P has shape {transitions.shape}, but must be (S·A)×S")
    rows = transitions.tocsr()
    if not rows.has_canonical_format:
        rows = rows.copy()
        rows.sum_duplicates()
    arrays = (
        np.ascontiguousarray(rows.indptr, np.uintp),
        np.ascontiguousarray(rows.indices, np.int32).view(np.uint32),
        np.ascontiguousarray(rows.data, np.float64),
    )
    return _core.Model.from_sparse(arrays, rows.shape[1], rewards, keywords)


def _stack_actions(matrices: list[Any]) -> Any:
    from scipy import sparse

    shapes = sorted({np.shape(matrix) for matrix in matrices})
    if len(shapes) > 1 or shapes[0] != shapes[0][:1] * 2:
        raise ModelError(f"the matrices of the actions have the shapes {shapes}, but must all be S×S")
    return sparse.vstack([sparse.csr_array(matrix) for matrix in matrices], format="csr")
