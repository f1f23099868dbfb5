"""Reads one workload a line, and answers each with the fastest peer that agrees with mdp."""

import json
import os
import sys
from collections.abc import Callable, Iterable

from . import control, dense, logs, python_calls, sparse, storm
from .timing import Contender, Workload, fastest

JOBS: dict[str, Callable[[Workload], Iterable[Contender]]] = {
    "estimate": logs.contenders,
    "dense-value": dense.value_contenders,
    "dense-successor": dense.successor_contenders,
    "value": sparse.contenders,
    "control": control.discounted_contenders,
    "horizon": control.horizon_contenders,
    "average": control.average_contenders,
    "total": storm.contenders,
}


def contenders(workload: Workload) -> Iterable[Contender]:
    if workload.side == "ours":
        return python_calls.ours(workload)
    if workload.side == "python peers" and workload.job == "estimate":
        return python_calls.polars_contenders(workload)
    if workload.side == "python peers" and workload.job == "control":
        return control.quantecon_contenders(workload)
    return JOBS[workload.job](workload)


def main() -> None:
    # Some peers print, so replies get the output to themselves.
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    control.warm_up()
    print("null", file=replies)
    for line in sys.stdin:
        workload = Workload(**json.loads(line))
        print(json.dumps(fastest(contenders(workload))), file=replies)


main()
