"""From a log file to a model file with polars and DuckDB. Neither is asked to sort its rows, as mdp does."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .timing import Contender, Workload

KEYS = ["state", "action", "next_state"]


def scan(path: str | Path) -> Any:
    # polars starts threads, which must not happen before the fork.
    import polars as pl

    return pl.scan_parquet(path) if str(path).endswith(".parquet") else pl.scan_csv(path)


def polars_estimate(log: Any) -> Any:
    import polars as pl

    sums = log.group_by(KEYS).agg(pl.col("reward").mean(), weight=pl.len())
    return sums.with_columns(probability=pl.col("weight") / pl.col("weight").sum().over(KEYS[:2]))


def same_model(ours: Any, theirs: Any) -> bool:
    both = ours.join(theirs, on=KEYS)
    gaps = [(both[name] - both[f"{name}_right"]).abs().max() for name in ("probability", "reward", "weight")]
    return bool(len(both) == len(ours) == len(theirs) and max(gaps) < 1e-9)


def contenders(workload: Workload) -> Iterator[Contender]:
    output = Path(workload.answer).with_stem("peer")
    is_parquet = output.suffix == ".parquet"

    def polars() -> None:
        model = polars_estimate(scan(workload.input))
        if is_parquet:
            model.sink_parquet(output, compression="snappy", engine="streaming")
        else:
            model.sink_csv(output, engine="streaming")

    def duck() -> None:
        import duckdb

        settings = {"threads": os.environ["OMP_NUM_THREADS"], "preserve_insertion_order": "false"}
        duckdb.connect(config=dict(settings)).execute(f"""
            copy (
                select *, weight / sum(weight) over (partition by state, action) as probability from (
                    select state, action, next_state, avg(reward) as reward, count(*) as weight
                    from '{workload.input}' group by all
                )
            ) to '{output}'""")

    def agrees(_: None) -> bool:
        return same_model(scan(workload.answer).collect(), scan(output).collect())

    def clear() -> None:
        output.unlink(missing_ok=True)

    yield Contender("polars", lambda: [polars], agrees, clear)
    yield Contender("DuckDB", lambda: [duck], agrees, clear, warm_up_seconds=0.5)
