"""Learning in batches."""

from typing import Any

from ._inputs import Source
from .errors import UsageError
from .model import Mdp
from .reading import estimate


class SampledMdp:
    """The sums of a log that arrives in batches. Memory follows the distinct transitions, not the rows.

    Each batch must hold whole episodes, if it has episodes. The keywords are those of `estimate`.

    >>> sampled = SampledMdp()
    >>> sampled.add_samples(state=[0, 0], next_state=[0, 1], reward=[1.0, 3.0])
    >>> sampled.add_samples({"state": [0], "next_state": [1], "reward": [5.0], "weight": [2.0]})
    >>> sampled.mdp().table()["probability"]
    array([0.25, 0.75])
    """

    def __init__(self, **reading: Any) -> None:
        self._reading = reading
        #: Partial sums. One is merged with the next once that is as large, so each sample is merged only a few times.
        self._parts: list[Mdp] = []

    def _pooled(self, parts: list[Mdp]) -> Mdp:
        return (
            parts[0]
            if len(parts) == 1
            else Mdp(estimate(parts, weights=self._reading.get("weights", "relative"))._model)
        )

    def _add(self, part: Mdp) -> None:
        if part.state_action_weights is None:
            raise UsageError("a model can be added only if it has weights")
        parts = [*self._parts, part]
        while len(parts) > 1 and 2 * parts[-1].pair_count >= parts[-2].pair_count:
            parts[-2:] = [self._pooled(parts[-2:])]
        self._parts = parts

    def add_samples(self, batch: Source = None, /, **columns: Any) -> None:
        """Adds a table or a file, or columns given by name. A batch that is refused adds nothing."""
        if (batch is None) == (not columns):
            raise UsageError("give either a table or columns by name")
        self._add(Mdp(estimate(columns or batch, **self._reading)._model))

    def merge(self, other: "SampledMdp") -> None:
        """Adds another's sums, matching states and actions by label."""
        for part in list(other._parts):
            self._add(part)

    def mdp(self) -> Mdp:
        """The model so far, with its `initial` distribution and `state_action_weights`."""
        if not self._parts:
            raise UsageError("no samples have been added")
        self._parts = [self._pooled(self._parts)]
        return self._parts[0]

    def __repr__(self) -> str:
        return f"Sampled{self.mdp()!r}" if self._parts else "SampledMdp with no samples"
