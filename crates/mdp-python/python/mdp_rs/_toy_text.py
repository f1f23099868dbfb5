"""Models from the table `P` of Gymnasium's toy-text environments."""

from typing import Any

from . import _core
from ._inputs import prepare_by_state, prepare_table
from .errors import UsageError

#: Gymnasium's wrappers that override `step` or `reset`, but change no reward, observation or action.
_TRANSPARENT_WRAPPERS = {
    "HumanRendering",
    "OrderEnforcing",
    "PassiveEnvChecker",
    "RecordEpisodeStatistics",
    "RecordVideo",
    "RenderCollection",
    "TimeLimit",
}


def _is_transparent(wrapper: Any) -> bool:
    def is_inherited(method: str) -> bool:
        owner = next(kind for kind in type(wrapper).__mro__ if method in vars(kind))
        return owner.__module__.startswith("gym") and owner.__name__ in {"Wrapper", *_TRANSPARENT_WRAPPERS}

    return is_inherited("step") and is_inherited("reset")


def load_environment(env: Any) -> _core.Model:
    base = getattr(env, "unwrapped", env)
    if not hasattr(base, "P"):
        raise UsageError("the environment has no table of transitions, P; log some episodes and call estimate")
    while env is not base:
        if not _is_transparent(env):
            raise UsageError(
                f"the table P does not describe the wrapper {type(env).__name__}; log some episodes and call estimate, "
                "or pass env.unwrapped for the model without it"
            )
        env = getattr(env, "env", base)
    if getattr(base, "fickle_passenger", False):
        raise UsageError("the table P does not describe fickle_passenger; log some episodes and call estimate")
    rows = [
        (state, action, *branch)
        for state, actions in base.P.items()
        for action, branches in actions.items()
        for branch in branches
    ]
    headers = ("state", "action", "probability", "next_state", "reward", "terminated")
    table = prepare_table(dict(zip(headers, zip(*rows, strict=True), strict=True)))
    initial = prepare_by_state("initial", "probability", getattr(base, "initial_state_distrib", None))
    return _core.Model.load([table], {"initial": initial})
