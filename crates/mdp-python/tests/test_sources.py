import zipfile
from decimal import Decimal

import gymnasium
import mdp_rs
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from gymnasium.utils.env_checker import check_env


@pytest.mark.parametrize(
    "form",
    [
        lambda frame: frame,
        lambda frame: frame.astype({"state": "category", "step": "Int32", "terminated": "boolean", "action": object}),
        lambda frame: frame.set_index("episode").assign(notes=[{}] * len(frame)),
        lambda frame: {name: frame[name].tolist() for name in frame},
        pl.from_pandas,
        lambda frame: pl.from_pandas(frame).cast({"next_state": pl.Categorical}),
        pa.Table.from_pandas,
    ],
)
def test_every_table_gives_the_model_of_the_file(log, form, tmp_path, assert_same_model):
    log.to_csv(tmp_path / "log.csv")
    assert_same_model(mdp_rs.estimate(form(log)), mdp_rs.estimate(tmp_path / "log.csv"))


def test_a_polars_frame_is_read_in_its_chunks_without_a_copy(assert_same_model):
    rows = np.arange(60_000)
    whole = pl.DataFrame({"state": rows % 97, "next_state": rows * rows % 89, "reward": np.sin(rows)})
    whole = whole.with_columns(action=pl.Series(["b", "a", "c"])[rows // 20_000].cast(pl.Categorical))
    cut = zip(whole, [9_000, 25_000, 9_000, 41_000], strict=True)
    frame = pl.DataFrame([pl.concat([column[:row], column[row:]], rechunk=False) for column, row in cut])
    assert frame.n_chunks("all") == [2] * 4
    assert_same_model(mdp_rs.estimate(frame), mdp_rs.estimate(whole))
    assert frame.n_chunks("all") == [2] * 4
    with pytest.raises(mdp_rs.DataError, match="row 60001"):
        mdp_rs.estimate(pl.concat([frame, whole.with_columns(reward=float("inf"))], rechunk=False))


def test_batches_and_merging_give_the_model_of_the_whole(log, assert_same_model):
    first, second = mdp_rs.SampledMdp(), mdp_rs.SampledMdp()
    for number, batch in log.groupby(log.episode // 100):
        (first if number % 3 else second).add_samples(batch)
    with pytest.raises(mdp_rs.DataError):
        first.add_samples(log.assign(weight=-1))
    first.merge(second)
    assert_same_model(first.mdp(), mdp_rs.estimate(log))


def test_saved_files_open_in_numpy_pandas_and_polars(log, tmp_path):
    model = mdp_rs.estimate(log)
    model.save(tmp_path / "model.npz")
    model.save(tmp_path / "model.parquet")
    mdp_rs.convert(log, tmp_path / "log.parquet")
    assert np.load(tmp_path / "model.npz")["state_labels"].tolist() == model.states.tolist()
    assert pd.read_parquet(tmp_path / "model.parquet").weight.sum() == pl.read_parquet(tmp_path / "log.parquet").height


@pytest.mark.parametrize(("name", "expected"), [("FrozenLake-v1", 14 / 17), ("CliffWalking-v1", -13)])
def test_toy_text_environments_have_their_known_optimum(name, expected):
    assert mdp_rs.Mdp.from_gymnasium(gymnasium.make(name)).solve(1).expected_return == pytest.approx(expected)


@pytest.mark.parametrize("one_hot", [False, True])
@pytest.mark.parametrize("name", ["four-rooms", "two-state", "shop", "garnet", None])
def test_any_model_passes_gymnasiums_checks(name, one_hot):
    model = mdp_rs.generate(name) if name else mdp_rs.estimate({"state": ["a", "b"], "action": ["x", "y"]})
    check_env(model.to_gymnasium(one_hot=one_hot), skip_render_check=True)


def test_an_environment_earns_the_value():
    model = mdp_rs.generate("shop")
    best, env, total = model.solve(1), model.to_gymnasium(), 0.0
    choices = best.choices
    for seed in range(4000):
        (state, _), is_over = env.reset(seed=seed), False
        while not is_over:
            state, reward, is_over, _, _ = env.step(choices[state])
            total += reward
    assert total / 4000 == pytest.approx(best.expected_return, abs=0.8)


def test_unaligned_arrays_are_read():
    def unaligned(array):
        return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)

    columns = {"state": np.array([0, 0]), "next_state": np.array([0, 0]), "reward": np.array([1.0, 3.0])}
    from_log = mdp_rs.estimate({name: unaligned(column) for name, column in columns.items()})
    from_arrays = mdp_rs.Mdp.from_arrays(unaligned(np.ones((1, 1, 1))), unaligned(np.full((1, 1), 2.0)))
    for model in from_log, from_arrays:
        assert model.evaluate(0.5).values == pytest.approx([4])


LOOP = {"state": ["a", "a", "b"], "next_state": ["a", "b", "b"], "reward": [1.5, 2.5, 4.0]}


def assert_is_the_loop(source, states):
    found = mdp_rs.estimate(source).evaluate(0.5)
    assert found.states.tolist() == states
    np.testing.assert_allclose(found.values, [16 / 3, 8])


def test_a_label_is_the_same_in_any_numeric_type(tmp_path):
    narrow = LOOP | {"state": np.array([0.1, 0.1, 0.2], np.float32), "next_state": [0.1, 0.2, 0.2]}
    np.savez(tmp_path / "log.npz", **narrow)
    for source in (narrow, pa.table(narrow), tmp_path / "log.npz"):
        assert_is_the_loop(source, ["0.1", "0.2"])
    padded = LOOP | {"state": [Decimal("1.00"), Decimal("1.00"), Decimal("20.00")], "next_state": [1, 20, 20]}
    assert_is_the_loop(pa.table(padded), [1, 20])


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_every_version_of_npy_opens(version, tmp_path):
    with zipfile.ZipFile(tmp_path / "log.npz", "w") as archive:
        for name, column in LOOP.items():
            with archive.open(f"{name}.npy", "w") as file:
                np.lib.format.write_array(file, np.array(column), version)
    assert_is_the_loop(tmp_path / "log.npz", ["a", "b"])


def test_a_parquet_page_that_fails_its_checksum_is_refused(tmp_path):
    path = tmp_path / "log.parquet"
    pq.write_table(pa.table(LOOP), path, compression="none", write_page_checksum=True)
    assert_is_the_loop(path, ["a", "b"])
    path.write_bytes(path.read_bytes().replace(np.float64(2.5).tobytes(), np.float64(3.5).tobytes()))
    with pytest.raises(mdp_rs.DataError, match="checksum"):
        mdp_rs.estimate(path)


def numeric_log(rows):
    random = np.random.default_rng(0)
    state = random.integers(0, 300, rows)
    return {
        "state": state * 10**7,
        "action": random.integers(-1, 2, rows).astype(np.int32),
        "next_state": (state + random.integers(0, 3, rows)) * 1e7,
        "reward": np.where(np.arange(rows) < rows // 2, 0.1, random.random(rows)),
    }


@pytest.mark.parametrize(
    "write",
    [
        pq.write_table,
        lambda table, path: pq.write_table(table, path, row_group_size=len(table), compression="zstd"),
        lambda table, path: pq.write_table(table, path, data_page_version="2.0", row_group_size=70_001),
        lambda table, path: pq.write_table(table, path, version="1.0", max_rows_per_page=10**6),
        lambda table, path: pl.from_arrow(table).write_parquet(path),
    ],
)
def test_parquet_with_dictionaries_of_numbers_gives_the_same_digits(write, tmp_path):
    log = numeric_log(1_100_000)
    write(pa.table(log), tmp_path / "log.parquet")
    mdp_rs.estimate(tmp_path / "log.parquet").save(tmp_path / "found.csv")
    mdp_rs.estimate(log).save(tmp_path / "wanted.csv")
    assert (tmp_path / "found.csv").read_bytes() == (tmp_path / "wanted.csv").read_bytes()


def test_a_bad_entry_of_a_parquet_dictionary_is_reported_at_its_row(tmp_path):
    log = numeric_log(100_000) | {"reward": np.where(np.arange(100_000) == 77_776, np.inf, 1.0)}
    pq.write_table(pa.table(log), tmp_path / "log.parquet")
    with pytest.raises(mdp_rs.DataError, match=r"row 77,?777\b.*reward must be a finite number"):
        mdp_rs.estimate(tmp_path / "log.parquet")


def test_an_empty_shard_is_passed_over_unless_all_are(tmp_path):
    for name in "01":
        pq.write_table(pa.table(LOOP).slice(0, 0), tmp_path / f"{name}.parquet")
    with pytest.raises(mdp_rs.DataError, match="no rows"):
        mdp_rs.estimate(tmp_path)
    pq.write_table(pa.table(LOOP), tmp_path / "2.parquet")
    assert_is_the_loop(tmp_path, ["a", "b"])
    assert "2 of the inputs had no rows" in repr(mdp_rs.estimate(tmp_path))
