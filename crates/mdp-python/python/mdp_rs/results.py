"""What the verbs return. Arrays are in the order of the model's `states` and `actions`."""

import os
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from . import _core
from .table import Table

if TYPE_CHECKING:
    from .model import Mdp

Floats = NDArray[np.float64]


class Result:
    """Numbers with a proven bound on the solver's error. It says nothing of sampling error."""

    def __init__(self, model: "Mdp", report: _core.Report, values: Floats) -> None:
        self._model = model
        self._report = report
        self.values = values
        figures = report.get_figures()
        self.error_bound: float = figures["error_bound"]
        self.markov_p_value: float | None = figures["markov_p_value"]

    @property
    def states(self) -> NDArray[Any]:
        """The label of each state."""
        return self._model.states

    @property
    def intervals(self) -> Floats | None:
        """The lower and upper end of each value's confidence interval on a last axis, if they were asked for."""
        table = self.table()
        return (
            np.stack([self._arrange(table["lower"]), self._arrange(table["upper"])], -1) if "lower" in table else None
        )

    def _arrange(self, column: Floats) -> Floats:
        """A column of the table, in the shape of the numbers that it shows."""
        return column.reshape(*self.values.shape[:-1], -1)

    def table(self) -> Table:
        """The rows that the command would print."""
        return Table(self._report)

    def __repr__(self) -> str:
        values = np.array2string(self.values, precision=6, threshold=20)
        return f"{type(self).__name__} {values}\n{self._report.summary()}".rstrip()


class Values(Result):
    """A policy and what it is worth.

    Attributes:
        values: One for each state; a row of them for each step of a horizon; or the gains.
        bias: Under the average criterion, the bias of each state.
        expected_return: The value from the initial distribution, if that is known.
        interval: The confidence interval of that return, if there is one.
        logged_return: From `improve`, the logged policy's return.
        gain, gain_interval: The return minus the baseline's; from `improve`, the held-out gain.
        policy_changed: From `improve`, whether the policy differs from the logged one.
        effective_sample_size: Of a doubly robust estimate.
    """

    def __init__(self, model: "Mdp", report: _core.Report, *, has_steps: bool = False, has_q: bool = False) -> None:
        arrays = [report.take_steps().reshape(-1, model.state_count)] if has_steps else report.take_values()
        super().__init__(model, report, arrays[0])
        self.bias = arrays[1] if len(arrays) == 2 else None
        self._has_q = has_q
        figures = report.get_figures()
        self.expected_return: float | None = figures["expected_return"]
        self.interval: tuple[float, float] | None = figures["interval"]
        self.logged_return: float | None = figures["logged_return"]
        self.gain: float | None = figures["gain"]
        self.gain_interval: tuple[float, float] | None = figures["gain_interval"]
        self.policy_changed: bool | None = figures["policy_changed"]
        self.effective_sample_size: float | None = figures["effective_sample_size"]

    @property
    def actions(self) -> NDArray[Any]:
        """The label of each action."""
        return self._model.actions

    @cached_property
    def policy(self) -> Floats:
        """The probability of each action in each state, S×A; one such for each step, if it changes."""
        steps = self._report.policies().reshape(-1, self._model.state_count, self._model.action_count)
        return steps if len(steps) > 1 else steps.reshape(steps.shape[1:])

    @property
    def choices(self) -> NDArray[np.int64]:
        """The position of each state's likeliest action; -1 in a terminal state."""
        return np.where(self.policy.any(axis=-1), self.policy.argmax(axis=-1), -1)

    @property
    def q(self) -> Floats:
        """The value of each state and action, NaN where invalid. It needs `q=True`."""
        if not self._has_q:
            raise AttributeError("pass q=True to get action values")
        return self._arrange(self.table()["value"])

    def _arrange(self, column: Floats) -> Floats:
        rows = super()._arrange(column)
        return self._model.by_pair(rows, np.nan) if self._has_q else rows

    @property
    def chosen_model(self) -> "Mdp | None":
        """The model that nature picked, if `Robust` had `keep_model=True`."""
        chosen = self._report.chosen_model()
        return None if chosen is None else type(self._model)(chosen)


@dataclass(frozen=True)
class Gradients:
    """How the return changes with each number, the others held fixed.

    Attributes:
        policy: S×A, by the probability of each action.
        rewards: S×A, by each expected reward.
        transitions: By the probability of each row of the model's `table()`.
    """

    expected_return: float
    policy: Floats
    rewards: Floats
    transitions: Floats
    error_bound: float


@dataclass(frozen=True)
class Spectrum:
    """Leading eigenvalues of the successor representation, and a right eigenvector in each column; real if all are."""

    eigenvalues: NDArray[Any]
    eigenvectors: NDArray[Any]


class Picture:
    """A plot. A notebook shows it."""

    def __init__(self, picture: _core.Picture) -> None:
        self._picture = picture

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes an .svg or a .png file."""
        self._picture.save(path)

    def _repr_svg_(self) -> str:
        return self._picture.svg()

    def _repr_png_(self) -> bytes:
        return self._picture.png()
