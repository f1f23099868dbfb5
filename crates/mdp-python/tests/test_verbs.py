import _thread
import doctest
import multiprocessing
import pickle
import shutil
import signal
import subprocess
import sys
import threading
from pathlib import Path

import mdp_rs
import numpy as np
import pytest
import scipy.sparse
from mdp_rs import Mdp, analytic


def successor(P, policy, discount=0.9):
    return np.linalg.inv(np.eye(len(P)) - discount * np.einsum("sa,sat->st", policy, P))


@pytest.mark.parametrize(
    "layout", [np.asarray, np.asfortranarray, np.ndarray.tolist, lambda array: array[::-1].copy()[::-1]]
)
def test_the_five_functions_agree_with_numpy(arrays, layout):
    P, R, policy = arrays
    Phi, rewards = successor(P, policy), (policy * R).sum(axis=1)
    chain = analytic.calculate_P_pi(layout(P), layout(policy))
    np.testing.assert_allclose(analytic.calculate_successor_representation(layout(chain), 0.9), Phi)
    np.testing.assert_allclose(analytic.calculate_R_pi(layout(R), layout(policy)), rewards)
    np.testing.assert_allclose(
        analytic.calculate_V_pi_from_successor_representation(layout(Phi), rewards), Phi @ rewards
    )
    np.testing.assert_allclose(
        analytic.calculate_V_pi(layout(P), layout(R), pi=layout(policy), gamma=0.9), Phi @ rewards
    )


@pytest.mark.parametrize("form", [np.asfortranarray, lambda P: scipy.sparse.coo_array(P.reshape(-1, len(P)))])
def test_verbs_agree_with_numpy(arrays, form):
    P, R, policy = arrays
    initial, Phi = np.full(7, 1 / 7), successor(P, policy)
    model, values = Mdp.from_arrays(form(P), R, initial), Phi @ (policy * R).sum(axis=1)
    found = model.evaluate(0.9, policy, q=True)
    assert np.abs(found.values - values).max() <= found.error_bound + 1e-14 < 1e-7
    np.testing.assert_allclose(found.q, R + 0.9 * P @ values)
    np.testing.assert_allclose(model.successor(0.9, policy).values, Phi)
    np.testing.assert_allclose(model.successor(0.9, policy, start=2).values, Phi[2])
    np.testing.assert_allclose(model.successor_features(0.9, R, policy).values, Phi @ R)
    np.testing.assert_allclose(model.occupancy(0.9, policy).values, initial @ Phi)
    np.testing.assert_allclose(model.gradients(0.9, policy).policy, (initial @ Phi)[:, None] * found.q)
    np.testing.assert_allclose(
        abs(model.eigen(0.9, 3, policy).eigenvalues), np.sort(abs(np.linalg.eigvals(Phi)))[:-4:-1]
    )
    best = model.solve(0.9, tolerance=1e-11)
    np.testing.assert_allclose(best.values, (R + 0.9 * P @ best.values).max(axis=1), atol=1e-10)
    for same in (best, best.policy, best.choices, best.table().to_pandas()):
        np.testing.assert_allclose(model.evaluate(0.9, same).values, best.values)
    plan = model.solve(horizon=3)
    np.testing.assert_allclose(model.evaluate(policy=plan, horizon=3).values, plan.values)
    assert model.solve(average=True).bias.shape == (7,)


def test_a_plans_table_holds_what_was_solved(arrays):
    plan = Mdp.from_arrays(*arrays[:2]).solve(horizon=3)
    values = plan.values.copy()
    plan.values[:] = 0
    table = plan.table()
    np.testing.assert_array_equal(table["value"], values.ravel())
    np.testing.assert_array_equal(table["action"], plan.choices.ravel())
    np.testing.assert_array_equal(table["step"], np.repeat(range(3), 7))


def test_natures_model_earns_the_robust_values(arrays):
    model = Mdp.from_arrays(*arrays[:2])
    found = model.solve(0.9, robust=mdp_rs.Robust("s-l1", 0.3, keep_model=True))
    assert (found.values < model.solve(0.9).values).all()
    np.testing.assert_allclose(found.chosen_model.evaluate(0.9, found.policy).values, found.values, atol=1e-6)


def test_a_log_is_read_again_for_its_rows(log):
    frame = log.copy()
    model, stale = mdp_rs.estimate(frame), mdp_rs.estimate(frame)
    better = model.improve(1)
    truth = mdp_rs.generate("shop").evaluate(1, better).expected_return
    assert better.logged_return < better.interval[0] < truth < better.interval[1]
    assert model.evaluate(1, confidence=0.95).intervals.shape == (7, 2)
    frame["reward"] += 1
    with pytest.raises(mdp_rs.UsageError, match="changed"):
        stale.improve(1)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda P, R: Mdp.from_arrays(P.transpose(1, 0, 2), R), mdp_rs.ModelError, "A×S×S"),
        (lambda P, R: Mdp.from_arrays(P, R.T), mdp_rs.ModelError, "R has shape"),
        (lambda P, R: Mdp.from_arrays(0.9 * P, R), mdp_rs.ModelError, "sum to"),
        (lambda P, R: Mdp.from_arrays(P, R).solve(2), mdp_rs.UsageError, "discount"),
        (lambda P, R: Mdp.from_arrays(P, R).solve(0.9, 1e-30), mdp_rs.NotProvenError, "reached"),
        (lambda P, R: Mdp.from_arrays(P, R).solve(0.9, time_limit=0), mdp_rs.StoppedError, "bound"),
        (lambda P, R: Mdp.from_arrays(P, R).solve(horizon=10**9), mdp_rs.LimitError, "limit"),
        (
            lambda P, R: mdp_rs.estimate({"state": [0, 1], "reward": [1, 0]}).solve(0.9),
            mdp_rs.UndefinedError,
            "dead_ends",
        ),
        (
            lambda P, R: mdp_rs.estimate({"state": [0], "next_state": [0], "reward": [np.nan]}),
            mdp_rs.DataError,
            "row 1",
        ),
        (lambda P, R: mdp_rs.Mdp.from_arrays(P, R).solve(0.5, robust="sa-l1"), mdp_rs.UsageError, "Robust"),
        (lambda P, R: mdp_rs.set_threads(-1), mdp_rs.UsageError, "negative"),
        (lambda P, R: mdp_rs.load("absent.csv"), FileNotFoundError, "absent.csv"),
    ],
)
def test_errors_can_be_told_apart(arrays, call, error, message):
    with pytest.raises(error, match=message):
        call(*arrays[:2])


def test_the_choices_for_each_step_are_a_policy():
    model = mdp_rs.generate("river-swim")
    best = model.solve(horizon=9)
    np.testing.assert_allclose(model.evaluate(horizon=9, policy=best.choices).values, best.values)


def test_ctrl_c_stops_a_long_call_which_lets_other_threads_run(request):
    # A shell starts a background job with the signal ignored.
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, earlier))
    model = mdp_rs.generate("ring", states=50_000)
    threading.Timer(0.2, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        model.solve(1 - 1e-9, method="value-iteration", time_limit=60)


def _solved(model):
    return model.solve(0.9).values


@pytest.mark.skipif(sys.platform != "linux", reason="it forks")
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_model_pickles_into_a_forked_child(log, assert_same_model):
    model = mdp_rs.estimate(log)
    assert_same_model(pickle.loads(pickle.dumps(model)), model)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        np.testing.assert_array_equal(pool.apply_async(_solved, [model]).get(60), _solved(model))


def test_a_picture_shows_and_saves(tmp_path):
    picture = mdp_rs.generate("four-rooms").plot(0.9, optimal=True)
    picture.save(tmp_path / "rooms.png")
    assert picture._repr_svg_().startswith("<svg") and (tmp_path / "rooms.png").read_bytes() == picture._repr_png_()


def test_the_command_is_installed():
    command = shutil.which("mdp", path=Path(sys.executable).parent)
    assert subprocess.run([command, "generate", "two-state"], capture_output=True, text=True).stdout.startswith(
        "state,"
    )
    assert subprocess.run([command, "solve"], capture_output=True).returncode == 2


@pytest.mark.parametrize("module", [mdp_rs, mdp_rs.sampled])
def test_docstrings(module):
    results = doctest.testmod(module)
    assert results.attempted and not results.failed


@pytest.mark.parametrize("page", ["python.md", "tutorials.md"])
def test_the_manual(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = (Path(__file__).parents[3] / "docs" / page).read_text().replace("```", "")
    results = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(
        doctest.DocTestParser().get_doctest(text, {}, page, page, 0)
    )
    assert results.attempted and not results.failed


def test_a_policy_may_map_labels_and_slips_are_named():
    model = mdp_rs.generate("two-state")
    np.testing.assert_allclose(model.evaluate(0.5, {0: 1, 1: 2}).values, [9, -2])
    with pytest.raises(FileNotFoundError, match='"uniform" or "logged"'):
        model.evaluate(0.5, "unifrom")
    with pytest.raises(mdp_rs.ModelError, match='NaN in state "1"'):
        model.successor_features(0.5, np.array([1, np.nan]), "uniform")


def test_inference_keywords_reach_the_engine(log):
    model = mdp_rs.estimate(log)
    best = model.improve(1, uncertified=True)
    assert best.policy_changed
    assert best.gain_interval[0] < best.gain < best.gain_interval[1]
    compared = model.evaluate(1, "uniform", baseline="logged", estimator="doubly-robust")
    assert compared.gain_interval[0] < 0 < compared.gain_interval[1]
    assert compared.effective_sample_size == pytest.approx(4000, rel=0.05)
    assert model.evaluate(1, confidence=0.95, assume_markov=True).markov_p_value is None
    assert 0 < model.inspect().markov_p_value <= 1
    assert "variance rank 1" in model.inspect(1)["measure"]
    by_pair = model.evaluate(horizon=2, q=True, confidence=0.95)
    assert by_pair.intervals.shape == (*by_pair.q.shape, 2)
    visits = model.occupancy(1, confidence=0.95)
    assert (visits.intervals[:, 0] <= visits.values).all()
    table = model.table(confidence=0.95)
    assert (table["lower"] < table["probability"]).all()
    assert any(">" in state for state in mdp_rs.estimate(log, order=2).states)
