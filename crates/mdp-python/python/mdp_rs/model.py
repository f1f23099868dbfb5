"""A model, and the verbs on it."""

import os
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core
from ._arrays import load_arrays
from ._inputs import (
    Source,
    convert_array,
    is_series,
    is_table,
    prepare_by_state,
    prepare_policy_table,
)
from ._toy_text import load_environment
from .errors import MdpError, ModelError, UsageError
from .results import Floats, Gradients, Picture, Result, Spectrum, Values
from .robust import Robust, robust_keywords
from .table import Table, label_array

if TYPE_CHECKING:
    from .environment import MdpEnv

#: "uniform", "logged", an S×A array, each state's action index, {state: action}, a Series, a result, a table or a file.
PolicyLike = Any
Backend = Literal["auto", "dense", "sparse"]


class Mdp:
    """A model with its labels. Get one from `from_arrays`, `from_gymnasium`, `estimate`, `load` or `generate`.

    The verbs share these arguments:
        discount: From 0 to 1; 1 is total reward. `horizon=N` or `average=True` may stand in its place.
        policy: By default the logged policy, or the only one.
        tolerance: The absolute error bound to prove; by default 1e-9 of the largest value.
        initial: A probability for each state, or a table; by default the model's own.
        dead_ends: What a state is worth where recording merely stopped.
        minimize: Read rewards as costs.
        assume_markov: Skip the test of the Markov property, which intervals and `improve` otherwise run.
    """

    def __init__(self, model: _core.Model, read_rows: Callable[[], _core.Model] | None = None) -> None:
        self._model = model
        self._read_rows = read_rows
        self.state_count, self.action_count = model.shape()

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the model, and not the rows of its log."""
        return type(self), (self._model,)

    def __repr__(self) -> str:
        return f"Mdp\n{self._model.summary()}".rstrip()

    @classmethod
    def from_arrays(
        cls,
        P: Any,
        R: ArrayLike | None = None,
        initial: Source = None,
        *,
        axes: Literal["state-first", "action-first"] | None = None,
        transpose: bool = False,
        normalize: bool = False,
    ) -> "Mdp":
        """From transition probabilities and rewards.

        Args:
            P: S×A×S; S×S for a chain; scipy sparse (S·A)×S; or a list with a sparse S×S matrix for each action.
            R: S, S×A, or the shape of a dense P. A row of zeros in P or a reward of -inf marks an invalid action.
            axes: "action-first" reads P as A×S×S. If it is not given and S equals A, a warning names the order.
            transpose: The columns of a chain's matrix are its source states.
        """
        start = prepare_by_state("initial", "probability", initial)
        model = load_arrays(P, R, {"initial": start, "axes": axes, "transpose": transpose, "normalize": normalize})
        for note in model.get_notes():
            warnings.warn(note, stacklevel=2)
        return cls(model)

    @classmethod
    def from_gymnasium(cls, env: Any) -> "Mdp":
        """From a toy-text environment's table `P`, with its initial distribution. A time limit is not part of it.

        A wrapper or an option that `P` does not describe raises `UsageError`.
        """
        return cls(load_environment(env))

    @cached_property
    def states(self) -> NDArray[Any]:
        """The label of each state: integers if all are whole numbers, and else strings."""
        return label_array(self._model.labels(False))

    @cached_property
    def actions(self) -> NDArray[Any]:
        """The label of each action."""
        return label_array(self._model.labels(True))

    @property
    def pair_count(self) -> int:
        """The number of valid pairs of a state and an action."""
        return len(self._model.pairs())

    @property
    def initial(self) -> Floats | None:
        """The initial distribution, if it is known."""
        return self._model.initial()

    @property
    def state_action_weights(self) -> Floats | None:
        """The weight of each state and action in the log, S×A, with 0 where unsampled."""
        weights = self._model.pair_weights()
        return None if weights is None else self.by_pair(weights, 0.0)

    def by_pair(self, numbers: Floats, blank: float) -> Floats:
        """Spreads a number for each valid pair, on the last axis, over S×A."""
        spread = np.full((*numbers.shape[:-1], self.state_count * self.action_count), blank)
        spread[..., self._model.pairs()] = numbers
        return spread.reshape(*numbers.shape[:-1], self.state_count, self.action_count)

    def to_arrays(self) -> tuple[Floats, Floats]:
        """P (S×A×S) and the expected rewards R (S×A). A row of P lacks the chance that the episode ends."""
        transitions, rewards, _ = self._model.dense()
        shape = (self.state_count, self.action_count)
        return transitions.reshape(*shape, self.state_count), rewards.reshape(shape)

    def table(self, *, confidence: float | None = None, assume_markov: bool = False) -> Table:
        """A row for each transition; with `confidence`, also the interval of its probability."""
        keywords = self._keywords(locals())
        return Table((self._model if confidence is None else self._with_rows()).run("estimate", keywords))

    def save(self, path: str | os.PathLike[str], *, dense: bool = False) -> None:
        """Writes the format that the extension names. An .npz keeps everything, unless it is `dense`."""
        self._model.save(path, dense)

    def to_gymnasium(self, *, one_hot: bool = False) -> "MdpEnv":
        """The model as a Gymnasium environment."""
        from .environment import MdpEnv

        return MdpEnv(self, one_hot=one_hot)

    def _with_rows(self) -> _core.Model:
        if self._read_rows is not None and not self._model.has_rows():
            again = self._read_rows()
            if not again.is_same(self._model):
                raise UsageError(
                    "the log has changed since it was estimated; estimate it again, or pass keep_rows=True"
                )
            self._model = again
        return self._model

    def _policy(self, policy: PolicyLike) -> object:
        if isinstance(policy, Values):
            policy = (
                policy.policy
                if policy._model is self
                else {name: column for name, column in policy.table().items() if name != "value"}
            )
        if is_table(policy) or is_series(policy):
            return prepare_policy_table(policy)
        array = convert_array("policy", policy)
        is_whole = array.dtype.kind in "iu"
        is_by_step = is_whole and array.ndim == 2 and array.shape[1] == self.state_count != self.action_count
        if array.ndim != 1 and not is_by_step:
            return array
        array = array.filled(-1) if is_whole and hasattr(array, "filled") else array
        if not is_whole or array.max(initial=0) >= self.action_count or array.min(initial=0) < -1:
            raise ModelError(
                "a policy with one entry for each state must hold the positions of actions: "
                f"integers from 0 to {self.action_count - 1}, or -1 in a terminal state"
            )
        return array[..., None] == np.arange(self.action_count)

    def _keywords(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """A verb's own arguments, as the engine takes them."""
        keywords = {name: value for name, value in arguments.items() if value is not None}
        for name, convert in _CONVERSIONS.items():
            if name in keywords:
                keywords[name] = convert(keywords[name])
        for name in {"policy", "baseline"} & keywords.keys():
            keywords[name] = self._policy(keywords[name])
        return keywords

    def inspect(
        self,
        discount: float | None = None,
        policy: PolicyLike = None,
        *,
        initial: Source = None,
        dead_ends: float | None = None,
        restrict_policy: bool = False,
        assume_markov: bool = False,
    ) -> Table:
        """The size of the data, how thin it is, and where the model has gaps. A log gets a `markov_p_value`.

        With a discount, the pairs are ranked by their part of the variance of the policy's return.
        """
        keywords = self._keywords(locals())
        if discount is not None:
            self._with_rows()
        elif not assume_markov and self._model.can_inspect_rows():
            # The measures need no rows, so a log that has since changed or moved only loses its test.
            with suppress(MdpError, OSError):
                self._with_rows()
        return Table(self._model.run("inspect", keywords))

    def evaluate(
        self,
        discount: float | None = None,
        policy: PolicyLike = None,
        tolerance: float | None = None,
        *,
        horizon: int | None = None,
        average: bool = False,
        q: bool = False,
        confidence: float | None = None,
        baseline: PolicyLike = None,
        estimator: Literal["model", "doubly-robust"] | None = None,
        assume_markov: bool = False,
        robust: Robust | None = None,
        initial: Source = None,
        dead_ends: float | None = None,
        minimize: bool = False,
        restrict_policy: bool = False,
        backend: Backend = "auto",
    ) -> Values:
        """What a policy is worth.

        Args:
            q: Also find the value of each state and action.
            confidence: On a log, add intervals for sampling error at this level, such as 0.95.
            baseline: Also find the gain over this policy; on a log, with an interval.
            estimator: Of the return on a log. By default it is the model, unless that is in doubt.
            robust: Give the policy's worst case.
            restrict_policy: Move the policy's probability from actions that the model lacks to the others.
        """
        keywords = self._keywords(locals())
        needs_rows = confidence is not None or baseline is not None or estimator not in (None, "model")
        report = (self._with_rows() if needs_rows else self._model).run("evaluate", keywords)
        return Values(self, report, has_steps=horizon is not None, has_q=q)

    def solve(
        self,
        discount: float | None = None,
        tolerance: float | None = None,
        *,
        horizon: int | None = None,
        average: bool = False,
        q: bool = False,
        robust: Robust | None = None,
        initial: Source = None,
        dead_ends: float | None = None,
        minimize: bool = False,
        method: str = "adaptive",
        warm_start: Source = None,
        fix: Source = None,
        time_limit: float | None = None,
        backend: Backend = "auto",
    ) -> Values:
        """The best policy of the model. On a log it also exploits the noise in the estimate; see `improve`.

        Args:
            method: Or "value-iteration", "policy-iteration" or "modified-policy-iteration".
            warm_start: Values to start from.
            fix: A table with a policy for some states, which is kept.
            time_limit: Raise `StoppedError` after this many seconds.
        """
        return Values(self, self._model.run("solve", self._keywords(locals())), has_steps=horizon is not None, has_q=q)

    def improve(
        self,
        discount: float,
        *,
        confidence: float = 0.95,
        uncertified: bool = False,
        assume_markov: bool = False,
        initial: Source = None,
        dead_ends: float | None = None,
        minimize: bool = False,
        tolerance: float | None = None,
        backend: Backend = "auto",
    ) -> Values:
        """A better policy, with values from held-out episodes; or the logged one, if none shows a gain.

        `uncertified` gives the candidate even then.
        """
        keywords = self._keywords(locals())
        return Values(self, self._with_rows().run("improve", keywords))

    def successor(
        self,
        discount: float,
        policy: PolicyLike = None,
        tolerance: float | None = None,
        *,
        start: object = None,
        end: object = None,
        backend: Backend = "auto",
    ) -> Result:
        """The successor representation, S×S; or its row for the state labelled `start`, or its column for `end`."""
        report = self._model.run("successor", self._keywords(locals()))
        shape = [self.state_count for only in (start, end) if only is None]
        return Result(self, report, report.take_values()[0].reshape(shape))

    def successor_features(
        self,
        discount: float,
        features: Source,
        policy: PolicyLike = None,
        tolerance: float | None = None,
        *,
        backend: Backend = "auto",
    ) -> Result:
        """The successor representation times an S×K array, or times the columns of a table with a state column."""
        is_vector = is_series(features)
        if not is_table(features) and not is_vector:
            features = convert_array("features", features, np.float64).T
            if features.ndim not in (1, 2) or features.shape[-1] != self.state_count or features.size == 0:
                raise ModelError(
                    f"the features have shape {features.T.shape}, but need a row for each of {self.state_count} states"
                )
            is_vector = features.ndim == 1
        report = self._model.run("features", self._keywords(locals()))
        products = np.stack([report.column(index) for index in range(1, len(report.column_names()))], axis=1)
        return Result(self, report, products[:, 0] if is_vector else products)

    def eigen(self, discount: float, count: int, policy: PolicyLike = None, *, backend: Backend = "auto") -> Spectrum:
        """The `count` leading eigenvalues and eigenvectors of the successor representation, without forming it."""
        table = Table(self._model.run("eigen", self._keywords(locals())))
        values, vectors = (
            (table[name] + 1j * table[f"{name}_imaginary"]).reshape(count, -1) for name in ("eigenvalue", "entry")
        )
        return Spectrum(np.real_if_close(values[:, 0]), np.real_if_close(vectors.T))

    def occupancy(
        self,
        discount: float | None = None,
        policy: PolicyLike = None,
        tolerance: float | None = None,
        *,
        average: bool = False,
        confidence: float | None = None,
        assume_markov: bool = False,
        initial: Source = None,
        backend: Backend = "auto",
    ) -> Result:
        """The discounted visits to each state; or with `average`, its share of time in the long run."""
        keywords = self._keywords(locals())
        report = (self._model if confidence is None else self._with_rows()).run("occupancy", keywords)
        return Result(self, report, Table(report)["visits"])

    def gradients(
        self, discount: float, policy: PolicyLike = None, *, initial: Source = None, backend: Backend = "auto"
    ) -> Gradients:
        """The exact gradients of the return."""
        report = self._model.run("gradients", self._keywords(locals()))
        (by_policy, by_rewards, by_transitions), figures = report.take_values(), report.get_figures()
        by_policy, by_rewards = self.by_pair(by_policy, 0.0), self.by_pair(by_rewards, 0.0)
        return Gradients(figures["expected_return"], by_policy, by_rewards, by_transitions, figures["error_bound"])

    def simulate(
        self,
        policy: PolicyLike = None,
        *,
        episodes: int = 100,
        steps: int = 1000,
        seed: int = 0,
        initial: Source = None,
    ) -> Table:
        """A log of episodes of at most `steps` steps, from the initial distribution or else from uniform starts."""
        return Table(self._model.run("simulate", self._keywords(locals())))

    def plot(
        self,
        discount: float | None = None,
        policy: PolicyLike = None,
        *,
        kind: str | None = None,
        optimal: bool = False,
        start: object = None,
        grid_columns: int | None = None,
        dead_ends: float | None = None,
        minimize: bool = False,
        assume_markov: bool = False,
    ) -> Picture:
        """A picture of the kind "values", "graph", "successor", "visits", "trajectories" or "coverage"."""
        keywords = self._keywords(locals())
        return Picture(self._with_rows().plot(keywords))


_CONVERSIONS: dict[str, Callable[[Any], object]] = {
    "initial": partial(prepare_by_state, "initial", "probability"),
    "warm_start": partial(prepare_by_state, "warm_start", "value"),
    "features": partial(prepare_by_state, "features", "feature"),
    "fix": prepare_policy_table,
    "robust": robust_keywords,
}
