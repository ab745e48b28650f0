import pickle
import tracemalloc

import numpy as np
import pytest
from helpers import random_network

import rnncount as rc
from rnncount.counting.analysis.behaviour import behaviour_of, jumpiness, make_grid, reach
from rnncount.counting.analysis.fixed_points import fixed_points, readout_with_gates_held, regimes
from rnncount.counting.analysis.verdicts import untrained
from rnncount.counting.task import counting_targets

UNTRAINED = untrained(rc.Settings(n_neurons=10, dt_ms=10))
GRID = make_grid(UNTRAINED)


def ideal(shape):
    return behaviour_of(GRID, counting_targets(GRID.u, GRID.n_steps, 10, rc.Settings(target_shape=shape))[..., 0])


def test_a_perfect_counter():
    stairs = ideal("stairs")
    assert stairs.correct.all()
    assert np.array_equal(stairs.reaction_ms, 100 * GRID.u[:, 1] + 10)
    assert np.nanmean(jumpiness(stairs)) == 1
    assert np.nanmean(jumpiness(ideal("ramp"))) < 0.25


def test_working_in_blocks_gives_what_one_whole_simulation_does():
    net = rc.load("paper").replace(noise_std=0.1)
    study = rc.analyze(net, [1, 5, 9], trial_ms=150, rng=3)
    whole = rc.simulate(net, study.behaviour.grid.u, 150, rng=3)
    np.testing.assert_allclose(study.r, whole.r, atol=1e-4)  # far below the noise; an old BLAS rounds by the shape
    np.testing.assert_allclose(study.behaviour.y, whole.y[..., 0], atol=1e-4)
    assert np.array_equal(study.regimes.active, whole.gate[-1])
    np.testing.assert_allclose(study.number_lines.components.scores, rc.pca(study.r, 2).scores, atol=1e-8)
    assert np.ptp(study.number_lines.right.decoded[99]) < 1e-9  # the offset of L is removed at 100 ms


def test_the_rates_are_those_that_were_analysed_whatever_happens_later():
    net = UNTRAINED.astype(np.float64)
    rng = np.random.default_rng(0)
    study = rc.analyze(net, rng=rng)
    W_out = net.W_out.copy()
    net.W[...] = 0
    rng.random()
    study = pickle.loads(pickle.dumps(study))
    np.testing.assert_allclose(study.r @ W_out[0], study.behaviour.y)


def test_an_analysis_holds_little_beside_the_rates():
    net = rc.load("robust").astype(np.float64).replace(dt_ms=5)
    rc.analyze(UNTRAINED)  # so that no import is counted
    tracemalloc.start()
    study = rc.analyze(net, range(1, 16), range(1, 11))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.4 * study.r.nbytes


def test_an_analysis_that_cannot_fit_is_refused_at_once(monkeypatch):
    monkeypatch.setattr("rnncount.core.memory._machine_limits", lambda: [10**9])
    with pytest.raises(rc.InputError, match="analysing 10,000 problems of 2,000 steps needs about 10.6 GB"):
        rc.analyze(rc.load("paper"), range(1000), range(10))


def test_the_dominant_regime_comes_from_training_problems_alone():
    active = np.array([[1, 1, 0], [1, 0, 0], [1, 0, 0], [0, 1, 1], [0, 1, 1], [0, 1, 1]], bool)
    found = regimes(active, np.arange(6) < 3)
    assert found.label.tolist() == [1, 0, 0, 2, 2, 2]
    assert found.distance.tolist() == [1, 0, 0, 3, 3, 3]
    assert found.seen_in_training.tolist() == [True] * 3 + [False] * 3


@pytest.mark.parametrize(
    ("w", "drive", "r", "consistent", "stable"),
    [(0.5, 1, 2, True, True), (2, -1, 1, True, False), (2, 1, None, False, False), (1, 1, None, False, False)],
)
def test_fixed_points_of_one_neuron(w, drive, r, consistent, stable):
    net = rc.Network([[w]], [[1.0]], [[0.0]], [[1.0]])
    found = fixed_points(net, np.array([[drive]]), np.array([[True]]))
    assert (found.consistent[0], found.stable[0]) == (consistent, stable)
    assert r is None or (found.r[0, 0], found.eigenvalues[0, 0]) == pytest.approx((r, 10 * (w - 1)))


def test_held_gates_ignore_the_sign_of_the_drive_and_need_a_stable_regime():
    net = rc.Network([[0.5]], [[1.0]], [[0.0]], [[1.0]])
    u = np.array([[3.0], [-3.0]])
    assert readout_with_gates_held(net, u, np.array([True])).tolist() == [6, -6]
    assert readout_with_gates_held(net, u, np.array([False])).tolist() == [0, 0]
    assert np.isnan(readout_with_gates_held(net.replace(W=[[2.0]]), u, np.array([True]))).all()


def every_option():
    rng = np.random.default_rng(1)
    return random_network(rng, tonic=True, b_out=[2.0], tau_ms=rng.uniform(50, 150, 6), silenced=(1,))


@pytest.mark.parametrize("make", [lambda: rc.load("paper"), every_option])
def test_solved_fixed_points_are_where_long_trials_end(make):
    net = make().astype(float).replace(noise_std=0, dt_ms=5)
    points = rc.analyze(net).fixed_points
    assert points.stable.sum() > 70
    assert not points.active.all(axis=1).any()
    late = rc.evaluate(net, trial_ms=10_000).y[-1]
    np.testing.assert_allclose(points.readout[points.stable], late[points.stable], atol=1e-3)


def test_the_shipped_robust_and_counter_networks_reach_far():
    robust = reach(rc.load("robust").replace(dt_ms=10))
    assert robust.right_up_to == 50
    assert robust.on_pace_up_to < 9
    assert reach(rc.load("counter").replace(dt_ms=10)).on_pace_up_to >= 20
