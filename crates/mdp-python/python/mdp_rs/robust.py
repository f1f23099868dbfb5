"""Sets of models from which nature picks."""

from dataclasses import dataclass
from typing import Any, Literal

from ._inputs import Source, prepare_table
from .errors import UsageError


@dataclass(frozen=True)
class Robust:
    """Nature picks the worst model within a set. Pass it as `robust=` to `solve` or `evaluate`.

    Attributes:
        kind: An L1 budget for each pair, or one for each state; or the worst of each pair's outcomes.
        budget: Moving a probability of p costs 2p.
        budgets: A table of state, budget and perhaps action. `budget` covers the rest.
        weights: A table of state, action, next_state and weight: what changing each probability costs.
        optimistic: Nature picks the best model instead.
        keep_model: Put nature's model in the result's `chosen_model`.
    """

    kind: Literal["sa-l1", "s-l1", "worst-outcome"]
    budget: float | None = None
    budgets: Source = None
    weights: Source = None
    optimistic: bool = False
    keep_model: bool = False


def robust_keywords(robust: Robust) -> dict[str, Any]:
    """As the engine takes it."""
    if not isinstance(robust, Robust):
        raise UsageError('robust must be a Robust, such as mdp_rs.Robust("sa-l1", budget=0.1)')
    tables = {"budgets": robust.budgets, "weights": robust.weights}
    return vars(robust) | {name: prepare_table(table) for name, table in tables.items() if table is not None}
