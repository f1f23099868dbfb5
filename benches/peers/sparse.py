"""Sparse V_π with scipy."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import scipy.sparse
from scipy.sparse.linalg import bicgstab, splu

from .model import Model
from .timing import Contender, Workload


def contenders(workload: Workload) -> Iterator[Contender]:
    model = Model(workload.input)
    policy = model.uniform_policy()
    identity = scipy.sparse.identity(model.state_count, format="csr")

    def system() -> tuple[Any, Any]:
        return identity - (workload.discount * policy) @ model.transitions, policy @ model.rewards

    def iterate(tolerance: float) -> Any:
        return bicgstab(*system(), rtol=tolerance)[0]

    def factor(order: str) -> Any:
        matrix, rewards = system()
        return splu(matrix.T, permc_spec=order, diag_pivot_thresh=0).solve(rewards, "T")

    agrees = workload.checker()
    yield Contender("scipy bicgstab", lambda: [partial(iterate, 10.0**-digits) for digits in range(4, 13)], agrees)
    for order in ("COLAMD", "NATURAL", "MMD_AT_PLUS_A"):
        yield Contender("scipy splu", partial(list, [partial(factor, order)]), agrees)
