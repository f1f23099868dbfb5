"""Times each contender in a process of its own, which is stopped once it cannot win."""

import multiprocessing
import resource
import sys
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Any

import numpy as np

ACCURACY = 1e-6
LONGEST_RUN_SECONDS = 20.0


@dataclass
class Workload:
    side: str
    job: str
    verb: str
    horizon: int
    budget: float
    discount: float
    input: str
    answer: str

    def reference(self) -> Any:
        return np.load(self.answer)["value"]

    def checker(self) -> Callable[[Any], bool]:
        """Tells whether values are within the accuracy of mdp's proven ones."""
        reference = self.reference()
        allowed = ACCURACY * np.abs(reference).max()
        return lambda values: bool(np.abs(np.ravel(values) - reference).max() <= allowed)


@dataclass
class Contender:
    """A tool in one setting. `prepare` is not timed; it gives runs from the loosest tolerance to the tightest."""

    name: str
    prepare: Callable[[], Iterable[Callable[[], Any]]]
    agrees: Callable[[Any], bool]
    before_each: Callable[[], object] = lambda: None
    #: What a first run may spend on loading and compiling.
    warm_up_seconds: float = 0.05


def _race(contender: Contender, to_beat: float, pipe: Connection) -> None:
    def timed(run: Callable[[], Any]) -> tuple[float, Any]:
        contender.before_each()
        pipe.send("start")
        start = time.perf_counter()
        result = run()
        seconds = time.perf_counter() - start
        pipe.send("stop")
        return seconds, result

    for run in contender.prepare():
        seconds, result = timed(run)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        if not contender.agrees(result):
            continue
        times = [seconds]
        if seconds > 1.5 * to_beat + contender.warm_up_seconds:
            return
        while len(times) < 1000 and sum(times) < (2.0 if len(times) < 3 else 0.25):
            pipe.send({"name": contender.name, "seconds": min(times), "peak_bytes": peak})
            times.append(_repeat(contender, run, 1 if min(times) > 1e-3 else 50))
        pipe.send({"name": contender.name, "seconds": min(times), "peak_bytes": peak})
        return
    pipe.send("disagrees")


def _repeat(contender: Contender, run: Callable[[], Any], count: int) -> float:
    """The best of some runs in a row, with nothing between them to cool the caches."""
    best = float("inf")
    for _ in range(count):
        contender.before_each()
        start = time.perf_counter()
        run()
        best = min(best, time.perf_counter() - start)
    return best


def fastest(contenders: Iterable[Contender]) -> dict[str, Any] | str | None:
    """The best timing; or a complaint if all that finished disagree; or None if none finished."""
    best: dict[str, Any] | None = None
    disagreeing = []
    for contender in contenders:
        to_beat = LONGEST_RUN_SECONDS if best is None else best["seconds"]
        ours, theirs = multiprocessing.Pipe()
        process = multiprocessing.get_context("fork").Process(target=_race, args=(contender, to_beat, theirs))
        process.start()
        theirs.close()
        limit = LONGEST_RUN_SECONDS if best is None else 2 * to_beat + contender.warm_up_seconds
        message = None
        try:
            while ours.poll(limit if message == "start" else None):
                message = ours.recv()
                if message == "disagrees":
                    disagreeing.append(contender.name)
                elif isinstance(message, dict) and (best is None or message["seconds"] < best["seconds"]):
                    best = message
        except EOFError:
            pass
        process.kill()
        process.join()
    if best is None and disagreeing:
        return f"no peer agrees with mdp: {', '.join(disagreeing)}"
    return best
