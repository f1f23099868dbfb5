"""Optimal control with QuantEcon and mdpsolver."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import mdpsolver
import numpy as np
import scipy.sparse
from quantecon.markov import DiscreteDP, backward_induction

from .model import Model
from .timing import ACCURACY, Contender, Workload


def warm_up() -> None:
    """Compiles QuantEcon's kernels, for the index type that the models have."""
    indices = np.arange(2, dtype=np.int32)
    problem = DiscreteDP(np.ones(2), scipy.sparse.identity(2, format="csr"), 0.5, indices, 0 * indices)
    for method in ("mpi", "pi"):
        problem.solve(method)
    backward_induction(problem, 2)


def _quantecon(model: Model, discount: float) -> Any:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return DiscreteDP(model.rewards, model.transitions, discount, model.states, model.actions)


class _MdpSolver:
    """A solver keeps its last answer and would start from it, so each run gets a fresh one, outside the timing."""

    def __init__(self, model: Model, discount: float) -> None:
        def by_state(items: list[Any]) -> list[Any]:
            return _split(items, model.first_pairs)

        rows = model.transitions
        self.arguments = {
            "discount": discount,
            "rewards": by_state(model.rewards.tolist()),
            "tranMatProbs": by_state(_split(rows.data.tolist(), rows.indptr)),
            "tranMatColumns": by_state(_split(rows.indices.tolist(), rows.indptr)),
        }
        self.solver: Any = None

    def renew(self) -> None:
        self.solver = mdpsolver.model()
        self.solver.mdp(**self.arguments)

    def solve(self, **settings: Any) -> Any:
        self.solver.solve(postProcessing=True, makeFinalCheck=False, **settings)
        return self.solver


def _split(items: list[Any], bounds: Any) -> list[Any]:
    return [items[start:end] for start, end in zip(bounds[:-1].tolist(), bounds[1:].tolist(), strict=True)]


def _mdpsolver(
    model: Model, discount: float, scale: float, agrees: Callable[[Any], bool], **common: Any
) -> Iterator[Contender]:
    solver = _MdpSolver(model, discount)
    for steps in (10, 100):
        settings = {**common, "algorithm": "mpi", "parIterLim": steps}
        runs = [partial(solver.solve, tolerance=share * ACCURACY * scale, **settings) for share in (2, 1, 0.1, 0.001)]
        yield Contender(f"mdpsolver mpi, {steps} steps", partial(list, runs), agrees, solver.renew)


def quantecon_contenders(workload: Workload) -> Iterator[Contender]:
    model, agrees = Model(workload.input), workload.checker()
    problem, scale = _quantecon(model, workload.discount), np.abs(workload.reference()).max()

    def solve(method: str, **settings: Any) -> Any:
        return problem.solve(method, max_iter=10**6, **settings).v

    for steps in (20, 5, 100):
        runs = [partial(solve, "mpi", k=steps, epsilon=share * ACCURACY * scale) for share in (2, 0.2)]
        yield Contender(f"QuantEcon mpi, {steps} steps", partial(list, runs), agrees)
    yield Contender("QuantEcon pi", lambda: [partial(solve, "pi")], agrees)


def discounted_contenders(workload: Workload) -> Iterator[Contender]:
    yield from quantecon_contenders(workload)
    agrees, scale = workload.checker(), np.abs(workload.reference()).max()
    yield from _mdpsolver(
        Model(workload.input), workload.discount, scale, lambda solver: agrees(solver.getValueVector())
    )


def horizon_contenders(workload: Workload) -> Iterator[Contender]:
    problem = _quantecon(Model(workload.input), workload.discount)
    yield Contender(
        "QuantEcon", lambda: [lambda: backward_induction(problem, workload.horizon)[0][0]], workload.checker()
    )


def average_contenders(workload: Workload) -> Iterator[Contender]:
    model, agrees = Model(workload.input), workload.checker()

    def has_the_gain(solver: Any) -> bool:
        """It returns relative values, which one more backup turns into the gain."""
        bias = np.array(solver.getValueVector())
        return agrees(np.maximum.reduceat(model.rewards + model.transitions @ bias, model.first_pairs[:-1]) - bias)

    yield from _mdpsolver(model, 0.5, np.abs(workload.reference()).max(), has_the_gain, criterion="average")
