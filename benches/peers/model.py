"""A model in mdp's native format, as the arrays that the peers take."""

from typing import Any

import numpy as np
import scipy.sparse


class Model:
    """One row of `transitions` for each valid pair, in order of state."""

    def __init__(self, path: str) -> None:
        with np.load(path) as arrays:
            self.state_count = len(arrays["state_labels"])
            self.states = arrays["pair_state"]
            self.actions = arrays["pair_action"]
            self.rewards = arrays["pair_reward"]
            rows = (arrays["probability"], arrays["next_state"], arrays["indptr"].astype(np.int32))
        self.transitions = scipy.sparse.csr_matrix(rows, shape=(len(self.states), self.state_count))
        self.first_pairs = np.searchsorted(self.states, np.arange(self.state_count + 1))

    def uniform_policy(self) -> Any:
        """States by pairs, so that its product with `transitions` is P_π."""
        shares = 1.0 / np.diff(self.first_pairs)[self.states]
        return scipy.sparse.csr_matrix((shares, np.arange(len(self.states)), self.first_pairs))

    def dense(self) -> tuple[Any, Any, Any]:
        """P, R and the uniform policy, of a model in which every action is valid."""
        rewards = self.rewards.reshape(self.state_count, -1)
        transitions = self.transitions.toarray().reshape(*rewards.shape, self.state_count)
        return transitions, rewards, np.full(rewards.shape, 1 / rewards.shape[1])
