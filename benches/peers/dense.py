"""Dense V_π and Φ with numpy."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from .model import Model
from .timing import Contender, Workload


def _system(transitions: Any, discount: float) -> Any:
    """I - γP, without making I."""
    system = transitions * -discount
    system.flat[:: len(system) + 1] += 1
    return system


def value_contenders(workload: Workload) -> Iterator[Contender]:
    transitions, rewards, policy = Model(workload.input).dense()

    def solve() -> Any:
        chain = (policy[:, None, :] @ transitions)[:, 0, :]
        return np.linalg.solve(_system(chain, workload.discount), np.vecdot(policy, rewards))

    yield Contender("numpy solve", lambda: [solve], workload.checker())


def successor_contenders(workload: Workload) -> Iterator[Contender]:
    chain = Model(workload.input).dense()[0].mean(axis=1)
    yield Contender("numpy inv", lambda: [lambda: np.linalg.inv(_system(chain, workload.discount))], workload.checker())
