"""mdp's own Python package, conversions included, and polars on a table in memory."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import mdp_rs

from .logs import polars_estimate, same_model, scan
from .model import Model
from .timing import ACCURACY, Contender, Workload


def _on_frame(name: str, workload: Workload, estimate: Callable[[Any], Any], table: Callable[[Any], Any]) -> Contender:
    def prepare() -> list[Callable[[], Any]]:
        frame = scan(workload.input).collect()
        return [lambda: estimate(frame)]

    return Contender(name, prepare, lambda found: same_model(scan(workload.answer).collect(), table(found)))


def polars_contenders(workload: Workload) -> Iterator[Contender]:
    for engine in ("streaming", "in-memory"):

        def estimate(frame: Any, engine: str = engine) -> Any:
            return polars_estimate(frame.lazy()).collect(engine=engine)

        yield _on_frame(f"polars, {engine}", workload, estimate, lambda found: found)


def _verb(workload: Workload) -> Contender:
    """From the input file to a result in memory. Nothing is compared, as there is no peer."""
    path, output = workload.input, Path(workload.answer).with_stem("python")
    calls: dict[str, Callable[[], object]] = {
        "inspect": lambda: mdp_rs.estimate(path).inspect(),
        "confidence": lambda: mdp_rs.estimate(path, keep_rows=True).evaluate(0.95, confidence=0.95, dead_ends=0),
        "improve": lambda: mdp_rs.estimate(path, keep_rows=True).improve(0.95),
        "convert": lambda: mdp_rs.convert(path, output.with_suffix(".parquet")),
        "occupancy": lambda: mdp_rs.load(path).occupancy(0.99, "uniform"),
        "successor-row": lambda: mdp_rs.load(path).successor(0.99, "uniform", start=0),
        "successor": lambda: mdp_rs.load(path).successor(0.99, "uniform"),
        "eigen": lambda: mdp_rs.load(path).eigen(0.99, 4, "uniform"),
        "plot": lambda: mdp_rs.load(path).plot(0.99, optimal=True).save(output.with_suffix(".png")),
        "generate": lambda: mdp_rs.generate("garnet", states=100_000),
    }
    return Contender("mdp_rs", lambda: [calls[workload.verb]], lambda _: True)


def ours(workload: Workload) -> Iterator[Contender]:
    if workload.job == "verb":
        yield _verb(workload)
        return
    if workload.job == "estimate":
        yield _on_frame("mdp_rs", workload, mdp_rs.estimate, lambda model: model.table().to_polars())
        return
    model, discount = Model(workload.input), workload.discount
    runs: dict[str, Callable[[], Any]] = {}
    if not workload.job.startswith("dense"):
        rewards, tolerance = model.rewards.reshape(model.state_count, -1), ACCURACY * abs(workload.reference()).max()
        build = partial(mdp_rs.Mdp.from_arrays, model.transitions, rewards)
        runs["value"] = lambda: build().evaluate(discount, "uniform", tolerance).values
        runs["control"] = runs["total"] = lambda: build().solve(discount, tolerance).values
        runs["horizon"] = lambda: build().solve(discount, tolerance, horizon=workload.horizon).values[0]
        runs["average"] = lambda: build().solve(tolerance=tolerance, average=True).values
        for job, nature in {
            "robust-pair": mdp_rs.Robust("sa-l1", workload.budget),
            "robust-state": mdp_rs.Robust("s-l1", workload.budget),
        }.items():
            runs[job] = partial(lambda nature: build().solve(discount, tolerance, robust=nature).values, nature)
    else:
        transitions, rewards, policy = model.dense()
        chain = transitions.mean(axis=1)
        runs["dense-value"] = lambda: mdp_rs.analytic.calculate_V_pi(transitions, rewards, policy, discount)
        runs["dense-successor"] = lambda: mdp_rs.analytic.calculate_successor_representation(chain, discount)
    yield Contender("mdp_rs", lambda: [runs[workload.job]], workload.checker())
