"""Shortest paths with Storm, where it installs. Rewards are costs with a minus sign, and the goals cost nothing."""

import importlib.util
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from .model import Model
from .timing import Contender, Workload


def _prepare(model: Model, method: str) -> list[Callable[[], Any]]:
    import stormpy

    rows = model.transitions.tocoo()
    builder = stormpy.datastructures.SparseMatrixBuilder(has_custom_row_grouping=True, force_dimensions=False)
    builder.add_next_values(rows.row.tolist(), rows.col.tolist(), rows.data.tolist(), model.first_pairs[:-1].tolist())
    labels = stormpy.models.StateLabeling(model.state_count)
    for label, states in (("init", [0]), ("goal", model.states[model.rewards == 0].tolist())):
        labels.add_label(label)
        for state in states:
            labels.add_label_to_state(label, state)
    costs = {"cost": stormpy.models.SparseRewardModel(optional_state_action_reward_vector=(-model.rewards).tolist())}
    mdp = stormpy.models.SparseMdp(stormpy.models.SparseModelComponents(builder.build(), labels, costs))
    goal = stormpy.parse_properties('Rmin=? [F "goal"]')[0]

    def check(precision: float) -> Any:
        environment = stormpy.Environment()
        settings = environment.solver().min_max()
        settings.method, settings.precision = (
            getattr(stormpy.environments.MinMaxMethod, method),
            stormpy.Rational(precision),
        )
        return stormpy.model_checking(mdp, goal, environment=environment)

    return [partial(check, precision) for precision in (1e-6, 1e-7, 1e-9)]


def contenders(workload: Workload) -> Iterator[Contender]:
    if importlib.util.find_spec("stormpy") is None:
        return
    model, agrees = Model(workload.input), workload.checker()
    for method in ("VALUE_ITERATION", "POLICY_ITERATION"):
        name = f"Storm {method.replace('_', ' ').lower()}"
        yield Contender(
            name, partial(_prepare, model, method), lambda result: agrees(-np.array(result.get_finite_value_vector()))
        )
