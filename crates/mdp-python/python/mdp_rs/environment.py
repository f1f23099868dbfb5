"""A model as a Gymnasium environment."""

from typing import Any

import gymnasium
import numpy as np

from . import _core
from .errors import ModelError
from .model import Mdp


class MdpEnv(gymnasium.Env[Any, Any]):
    """Observations and actions are positions in the model's `states` and `actions`.

    `info["action_mask"]` marks the valid actions. An invalid one is replaced by a random valid one, which is no free
    exit, and `info["action"]` tells which. A step from a dead end is truncated.
    `reset(options={"state": 3})` sets the start.
    """

    def __init__(self, model: Mdp, *, one_hot: bool = False) -> None:
        self.model = model
        self._engine = _core.Environment(model._model)
        self._one_hot = one_hot
        self._state: int | None = None
        self.action_space = gymnasium.spaces.Discrete(model.action_count)
        spaces = gymnasium.spaces
        self.observation_space = (
            spaces.Box(0, 1, (model.state_count,)) if one_hot else spaces.Discrete(model.state_count)
        )

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy awaits its own `reset`."""
        return _remade, (self.model, self._one_hot)

    def _observe(self, state: int) -> tuple[Any, dict[str, Any]]:
        mask = np.zeros(self.model.action_count, np.int8)
        mask[self._engine.valid_actions(state)] = 1
        observation = (np.arange(self.model.state_count) == state).astype(np.float32) if self._one_hot else state
        return observation, {"action_mask": mask}

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self._state = self._engine.reset(int(self.np_random.integers(2**63)), (options or {}).get("state"))
        return self._observe(self._state)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if self._state is None:
            raise gymnasium.error.ResetNeeded("the episode is over, or has not begun; call reset")
        if not self.action_space.contains(action):
            raise ModelError(f"{action!r} is not in {self.action_space}")
        state, reward, terminated = self._state, 0.0, False
        valid, truncated = self._engine.valid_actions(state), self._engine.is_dead_end(state)
        taken = int(action if action in valid or not valid else self.np_random.choice(valid))
        if not truncated:
            state, reward, terminated = self._engine.step(taken)
        # The model does not know what follows a dead end, so reaching one does not end the episode.
        terminated = terminated and not self._engine.is_dead_end(state)
        self._state = None if terminated or truncated else state
        observation, info = self._observe(state)
        return observation, reward, terminated, truncated, info | {"action": taken}


def _remade(model: Mdp, one_hot: bool) -> MdpEnv:
    return MdpEnv(model, one_hot=one_hot)
