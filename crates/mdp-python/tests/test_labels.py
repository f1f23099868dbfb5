"""Labels, missing values and layouts are the same for every kind of table."""

import datetime
import pickle

import gymnasium
import mdp_rs
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy import sparse

LARGE = 2**53 + 1
MODEL = {
    "state": ["x", "x", "y", "y"],
    "action": ["stay", "go", "stay", "go"],
    "next_state": ["x", "y", "y", "x"],
    "probability": [1, 1, 1, 1],
    "reward": [1, 0, 5, 0],
}


def list_transitions(model):
    table = model.table()
    return list(zip(table["state"].tolist(), table["next_state"].tolist(), strict=True))


@pytest.mark.parametrize(
    "column",
    [
        [1, 2, None, 3, 4],
        [1, 2, float("nan"), 3, 4],
        ["1", "2", float("nan"), "3", "4"],
        ["1", "2", pd.NA, "3", "4"],
        [1, 2, pd.NaT, 3, 4],
        [np.float32(1), 2, np.float32("nan"), 3, 4],
        np.ma.array([1, 2, 9, 3, 4], mask=[0, 0, 1, 0, 0]),
        np.ma.array(list("12934"), mask=[0, 0, 1, 0, 0]),
        pd.Series([1, 2, None, 3, 4], dtype="Int64"),
        pd.Series([1, 2, None, 3, 4], dtype="int8[pyarrow]"),
        pd.Series([1, 2, None, 3, 4], dtype="category"),
        pl.Series([1, 2, None, 3, 4]),
        pa.array([1, 2, None, 3, 4]),
    ],
)
def test_missing_value_is_a_gap(column):
    assert list_transitions(mdp_rs.estimate({"state": column})) == [(1, 2), (3, 4)]


@pytest.mark.parametrize(
    ("label", "columns"),
    [
        ("True", [[True, True], [True, True, None], pa.array([True, True, None]), pd.array([True, True, None])]),
        ("0.00001", [[1e-5, 1e-5], [1e-5, 1e-5, None], ["1e-05", "0.00001"], pd.Categorical([1e-5, 1e-5])]),
        ("(0, 1)", [[(0, 1), (np.int64(0), 1)], pd.Series([(np.int64(0), 1), (0, 1)])]),
        (
            "0.1",
            [
                np.float32([0.1, 0.1]),
                pa.array([0.1, 0.1], pa.float32()).dictionary_encode(),
                pd.Categorical(np.float32([0.1, 0.1])),
                [np.float32(0.1), 0.1],
            ],
        ),
        (
            LARGE,
            [[LARGE, LARGE, float("nan")], pd.array([LARGE, LARGE, None]), pl.Series([LARGE, LARGE, None])],
        ),
    ],
)
def test_one_value_has_one_label(label, columns):
    model = mdp_rs.estimate([{"state": column} for column in columns])
    assert model.states.tolist() == [label]
    first = columns[0][0]
    assert model.successor(0.5, start=first).values.tolist() == [2]


def test_masked_numbers_are_not_data():
    with pytest.raises(mdp_rs.DataError, match="reward"):
        mdp_rs.estimate({"state": [0, 0], "next_state": [0, 0], "reward": np.ma.array([1, 9], mask=[0, 1])})
    with pytest.raises(mdp_rs.ModelError):
        mdp_rs.Mdp.from_arrays(np.ones((1, 1, 1)), np.ma.array([[9.0]], mask=True))


def test_series_is_read_by_its_index():
    model = mdp_rs.estimate(MODEL)
    policy, initial = pd.Series({"y": "stay", "x": "go"}), pd.Series({"y": 0.75, "x": 0.25})
    result = model.evaluate(0.5, policy, initial=initial)
    assert result.values == pytest.approx([5, 10])
    assert result.expected_return == pytest.approx(8.75)
    stochastic = pd.Series({("y", "stay"): 1.0, ("x", "go"): 1.0})
    assert model.evaluate(0.5, stochastic).values == pytest.approx([5, 10])
    assert mdp_rs.Mdp.from_arrays(np.eye(2), None, pd.Series({1: 0.75, 0: 0.25})).initial.tolist() == [0.25, 0.75]


def test_q_needs_its_keyword():
    model = mdp_rs.Mdp.from_arrays(np.eye(2), [1, 2])
    with pytest.raises(AttributeError, match="q=True"):
        _ = model.solve(0.5).q
    assert model.solve(0.5, q=True).q.ravel() == pytest.approx([2, 4])


def test_frames_of_matrices_are_chains():
    expected = [("x", "x"), ("x", "y"), ("y", "y")]
    matrix = pd.DataFrame([[0, 1], [0.5, 0.5]], index=["y", "x"], columns=["x", "y"])
    assert list_transitions(mdp_rs.estimate(matrix)) == expected
    assert list_transitions(mdp_rs.estimate(matrix.T, transpose=True)) == expected
    assert list_transitions(mdp_rs.estimate(pd.crosstab(pd.Series(list("xxy")), pd.Series(list("xyy"))))) == expected


def test_ambiguity_names_the_keyword():
    log = {"who": [7, 7, 8, 8], "state": list("xyxy")}
    with pytest.raises(mdp_rs.DataError, match=r'columns=\{"episode": "who"\}'):
        mdp_rs.estimate(log)
    model = mdp_rs.estimate(log, columns={"episode": "who"})
    assert 'episode="who"' in repr(model)
    assert list_transitions(model) == [("x", "y")]


@pytest.mark.parametrize("zone", [None, "Europe/Paris"])
def test_times_order_rows_and_unused_columns_have_any_type(zone, tmp_path):
    times = pd.to_datetime(["2026-01-03", "2026-01-01", "2026-01-02"]).tz_localize(zone)
    frame = pd.DataFrame({"timestamp": times, "state": list("zxy"), "image": [np.zeros(2)] * 3, "info": [{"k": 1}] * 3})
    frame.to_parquet(tmp_path / "log.parquet")
    dates = {"date": [datetime.date(2026, 1, day) for day in (3, 1, 2)], "state": list("zxy"), "obs2": np.eye(3)}
    for source in (frame, tmp_path / "log.parquet", pa.table(frame), dates):
        assert list_transitions(mdp_rs.estimate(source)) == [("x", "y"), ("y", "z")]


def test_parquet_keeps_a_range_index_and_categorical_booleans(tmp_path):
    frame = pd.DataFrame({"next_state": [1, 0], "done": pd.Categorical([False, True])}).rename_axis("state")
    frame.to_parquet(tmp_path / "0.parquet")
    pq.ParquetWriter(tmp_path / "1.parquet", pa.table(frame).schema).close()
    model = mdp_rs.estimate(tmp_path)
    assert list_transitions(model) == [(0, 1), (1, 0)]
    assert model.table()["terminated"].tolist() == [False, True]


def test_array_layouts_agree(arrays):
    transitions, rewards, _ = arrays
    expected = mdp_rs.Mdp.from_arrays(transitions, rewards).solve(0.9).values
    by_action = transitions.transpose(1, 0, 2)
    for model in (
        mdp_rs.Mdp.from_arrays(by_action, rewards, axes="action-first"),
        mdp_rs.Mdp.from_arrays([sparse.csr_matrix(matrix) for matrix in by_action], rewards),
    ):
        assert model.solve(0.9).values == pytest.approx(expected)
    chain = mdp_rs.Mdp.from_arrays(transitions[:, 0], rewards[:, 0])
    assert chain.evaluate(0.9).values == pytest.approx(np.linalg.solve(np.eye(7) - 0.9 * by_action[0], rewards[:, 0]))
    with pytest.warns(UserWarning, match="S×A×S"):
        mdp_rs.Mdp.from_arrays(np.full((2, 2, 2), 0.5))


def test_negative_infinity_marks_an_invalid_action():
    rewards = np.array([[1, -np.inf]])
    assert mdp_rs.Mdp.from_arrays(np.ones((1, 2, 1)), rewards).pair_count == 1
    assert mdp_rs.analytic.calculate_R_pi(rewards, [[1, 0]]).tolist() == [1]


@pytest.mark.parametrize(
    ("cause", "create"),
    [
        ("TransformReward", lambda: gymnasium.wrappers.TransformReward(gymnasium.make("FrozenLake-v1"), abs)),
        ("FlattenObservation", lambda: gymnasium.wrappers.FlattenObservation(gymnasium.make("FrozenLake-v1"))),
        ("StickyAction", lambda: gymnasium.wrappers.StickyAction(gymnasium.make("FrozenLake-v1"), 0.5)),
        ("fickle_passenger", lambda: gymnasium.envs.toy_text.TaxiEnv(fickle_passenger=True)),
    ],
)
def test_environment_that_its_table_does_not_describe_is_rejected(cause, create):
    with pytest.raises(mdp_rs.UsageError, match=cause):
        mdp_rs.Mdp.from_gymnasium(create())


@pytest.mark.parametrize(
    "call",
    [
        lambda model: model.save(3),
        lambda model: model.evaluate("high"),
        lambda model: model.evaluate(0.5, [[1, 0], [1]]),
        lambda model: model.evaluate(0.5, [["x", "y"], ["x", "y"]]),
        lambda model: model.solve(0.5, initial=["x", "y"]),
        lambda model: model.solve(0.5).table().save(None),
        lambda model: model.successor_features(0.5, [[1], [1, 2]], "uniform"),
        lambda _: mdp_rs.estimate(MODEL, columns=["state"]),
        lambda _: mdp_rs.estimate(MODEL, layout="wide"),
        lambda _: mdp_rs.Mdp.from_arrays("P", "R"),
        lambda _: mdp_rs.analytic.calculate_successor_representation(np.eye(2), "high"),
        lambda _: mdp_rs.generate(3),
        lambda _: mdp_rs.set_threads("two"),
    ],
)
def test_bad_argument_is_a_usage_error(call):
    with pytest.raises(mdp_rs.UsageError):
        call(mdp_rs.estimate(MODEL))


def test_results_pickle():
    model = mdp_rs.estimate(MODEL)
    robust = mdp_rs.Robust("sa-l1", 0.1, keep_model=True)
    for result in (model.solve(0.5, q=True), model.solve(horizon=3), model.solve(0.5, robust=robust)):
        copy = pickle.loads(pickle.dumps(result))
        assert (repr(copy), repr(copy.table())) == (repr(result), repr(result.table()))
        assert np.array_equal(copy.policy, result.policy)
        assert repr(copy.chosen_model) == repr(result.chosen_model)
    assert repr(pickle.loads(pickle.dumps(model.inspect()))) == repr(model.inspect())
