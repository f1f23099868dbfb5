"""On a real cluster of worker processes, on loopback."""

import os
import signal

import dask.dataframe as dd
import mdp_rs
import pytest
from distributed import Client, LocalCluster


@pytest.fixture(scope="module")
def client():
    settings = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            processes=True,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
            **settings,
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.mark.parametrize("dropped", [[], ["step"], ["next_state"], ["next_state", "step"], ["episode"]])
def test_episodes_that_span_partitions_give_the_single_machine_model(client, log, dropped, assert_same_model):
    frame = log.sort_values("step", kind="stable", ignore_index=True).drop(columns=dropped)
    assert_same_model(mdp_rs.estimate(dd.from_pandas(frame, npartitions=11)), mdp_rs.estimate(frame))


def test_a_killed_worker_changes_nothing(client, log, tmp_path, assert_same_model):
    def die_once(part, marker, partition_info=None):
        if partition_info and partition_info["number"] == 6 and not os.path.exists(marker):
            with open(marker, "w"):
                os.kill(os.getpid(), signal.SIGKILL)
        return part

    log = log.drop(columns="episode")
    frame = dd.from_pandas(log, npartitions=12)
    found = mdp_rs.estimate(frame.map_partitions(die_once, str(tmp_path / "killed"), meta=frame._meta), client=client)
    assert (tmp_path / "killed").exists()
    assert_same_model(found, mdp_rs.estimate(log))


def test_shards_with_whole_episodes_are_pooled_and_others_refused(client, log, tmp_path, assert_same_model):
    for number, shard in log.groupby(log.episode % 10):
        shard.to_parquet(tmp_path / f"{number}.parquet")
    log[:0].to_parquet(tmp_path / "empty.parquet")
    assert_same_model(mdp_rs.estimate(tmp_path, client=client), mdp_rs.estimate(log))
    log[log.step > 0].to_csv(tmp_path / "late.csv")
    with pytest.raises(mdp_rs.DataError, match="another shard"):
        mdp_rs.estimate(tmp_path, client=client)
    with pytest.raises(mdp_rs.DataError, match="span partitions"):
        mdp_rs.estimate(dd.from_pandas(log[["state", "action"]], npartitions=2))


def test_the_given_episode_column_decides_the_shuffle(log, assert_same_model):
    frame = log.sort_values("step", kind="stable", ignore_index=True).drop(columns=["next_state", "step"])
    frame = frame.rename(columns={"episode": "visit"}).assign(run=frame.index)
    options = {"columns": {"episode": "visit"}}
    actual = mdp_rs.estimate(dd.from_pandas(frame, npartitions=5), **options)
    assert_same_model(actual, mdp_rs.estimate(frame, **options))


def test_a_list_of_frames_with_a_multi_index_is_pooled(log, assert_same_model):
    frame = log.sort_values("step", kind="stable").drop(columns="next_state").set_index(["episode", "step"])
    parts = dd.from_map(lambda start: frame[start::3], range(3), meta=frame[:0])
    assert_same_model(mdp_rs.estimate([parts, parts, frame]), mdp_rs.estimate([frame] * 3))
