"""The general analyses, on networks and data whose answers are known exactly."""

from collections import Counter
from itertools import product

import numpy as np
import pytest
from helpers import random_network
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import brentq

import rnncount as rc
from rnncount.counting.analysis import fixed_points as counting
from rnncount.rnn.activations import ACTIVATIONS

RNG = np.random.default_rng(0)


def network(W, **constants):
    N = len(W)
    return rc.Network(W, np.eye(N), np.zeros((N, N)), np.eye(N), noise_std=0, **constants)


def test_three_bistable_neurons_have_27_points():
    net = network(2 * np.eye(3), activation="tanh", tau_ms=[50, 100, 200])
    points = rc.fixed_points(net, np.zeros(3), RNG.uniform(-1, 1, (600, 3)))
    x = brentq(lambda r: np.tanh(2 * r) - r, 0.5, 1)
    assert sorted(map(tuple, points.r.round(8))) == sorted(product([-round(x, 8), 0, round(x, 8)], repeat=3))
    assert np.bincount(points.n_unstable).tolist() == [8, 12, 6, 1] and points.stable.sum() == 8
    origin = points[points.n_unstable == 3]
    np.testing.assert_allclose(origin.eigenvalues, [[20, 10, 5]])
    np.testing.assert_allclose(origin.multipliers, [[1.02, 1.01, 1.005]])
    np.testing.assert_allclose(np.abs(origin.eigenvectors[0]), np.eye(3), atol=1e-9)


@pytest.mark.parametrize("size", [1e-6, 1, 1e6])
def test_two_rival_relus_have_two_winners_and_a_saddle_at_any_scale(size):
    points = rc.fixed_points(network([[0, -2.0], [-2, 0]]), [size, size], size * RNG.random((50, 2)))
    assert sorted((points.y / size).round(6).tolist()) == [[0, 1], [0.333333, 0.333333], [1, 0]]
    assert points.n_unstable.sum() == 1 and points.stable.sum() == 2


def test_an_exact_line_attractor_is_a_row_of_neutral_points():
    starts = np.linspace(0.1, 0.9, 200)[:, None] * [1, -1] + [0, 1] + RNG.normal(0, 0.02, (200, 2))
    points = rc.fixed_points(network([[0, -1.0], [-1, 0]]), [1, 1], starts)
    np.testing.assert_allclose(points.r.sum(axis=1), 1, atol=1e-3)
    assert 20 < len(points) < 60 and np.ptp(points.r[:, 0]) > 0.7 and not points.stable.any()
    np.testing.assert_allclose(points.eigenvalues, np.tile([0, -20], (len(points), 1)), atol=1e-9)


@pytest.mark.parametrize("memory", [0.998, 0.999999])
def test_a_leaky_line_is_slow_but_a_fast_decay_is_not(memory):
    starts = RNG.uniform(-1, 1, (100, 2))
    slow = rc.fixed_points(network(np.diag([memory, 0]), activation="linear"), [0, 0], starts)
    assert slow.fixed.sum() == 1 and len(slow) > 20 and np.abs(slow.r[:, 1]).max() < 1e-3
    assert len(rc.fixed_points(network(np.diag([0.8, 0]), activation="linear"), [0, 0], starts)) == 1


def test_a_network_that_never_stops_has_no_points():
    points = rc.fixed_points(network([[2.0]]), [1], RNG.random((20, 1)))
    assert len(points) == 0 and points.eigenvectors.shape == (0, 1, 1)


def test_fixed_points_that_lie_close_together_are_kept_apart():
    points = rc.fixed_points(network([[2.0]], activation="tanh"), [0], np.append(np.linspace(-1, 1, 21), 900)[:, None])
    assert points.fixed.sum() == 3


@settings(max_examples=25)
@given(st.sampled_from(list(ACTIVATIONS)), st.integers(0, 1000))
def test_a_point_stays_put_in_a_simulation_and_its_eigenvectors_grow_as_stated(activation, seed):
    rng = np.random.default_rng(seed)
    options = {"b_out": rng.normal(size=2), "tau_ms": rng.uniform(20, 200, 6), "silenced": [5]}
    net = random_network(rng, O=2, tonic=True, activation=activation, noise_std=0, **options)
    u = rng.normal(size=2)
    point = rc.fixed_points(net, u, rng.random((3, 6)))[0]
    trace = rc.simulate(net, [u], 20, r0=point.r)
    np.testing.assert_allclose(trace.y[-1], point.y, atol=1e-9)
    vector = point.eigenvectors[0, :, 0]
    if abs(vector[5]) < 1e-9:  # a silenced neuron cannot be moved
        nudged = rc.simulate(net, [u], 1, r0=point.r + 1e-7 * vector.real).r[0]
        expected = (vector * (1 + point.eigenvalues[0, 0] * net.dt_ms / 1000)).real
        np.testing.assert_allclose((nudged - point.r)[0] / 1e-7, expected, atol=1e-6)


def test_a_step_that_overshoots_is_unstable_though_its_eigenvalue_is_negative():
    coarse, fine = (rc.fixed_points(network([[-12.0]], activation="linear", dt_ms=dt), [0], [[1]]) for dt in (20, 1))
    assert (coarse.eigenvalues.item(), coarse.multipliers.item()) == pytest.approx((-130, -1.6))
    assert coarse.kinds.tolist() == ["unstable"] and "stable in continuous time" in coarse.summary()
    assert fine.summary() == "1 stable, 0 unstable, 0 slow"


@pytest.mark.parametrize(
    ("w", "kind", "multiplier"), [(2, "unstable", 1.2), (0.5, "stable", 0.9), (-12, "undecided", -1.6)]
)
def test_a_point_on_a_kink_is_flagged_and_judged_by_its_worst_side(w, kind, multiplier):
    point = rc.fixed_points(network([[w]], dt_ms=20), [0], [[1], [-1]])
    assert (point.kinds.item(), point.on_kink.item()) == (kind, True) and "1 on a kink" in point.summary()
    assert point.multipliers.item() == pytest.approx(multiplier)
    assert not rc.fixed_points(network([[w]], dt_ms=20), [-1e-3], [[1], [-1]]).on_kink.any()


@pytest.mark.parametrize(("w", "drive", "stable"), [(-12, 1, False), (-2, 1, True), (2, 0, False), (0.5, 0, True)])
def test_a_counting_networks_points_are_judged_in_the_same_way(w, drive, stable):
    net, active = network([[w]], dt_ms=20), np.array([[drive > 0]])
    found = counting.fixed_points(net, np.array([[drive]], float), active)
    assert (found.consistent.item(), found.stable.item(), found.on_kink.item()) == (True, stable, drive == 0)
    assert not drive or np.isfinite(counting.readout_with_gates_held(net, np.array([[drive]]), active[0])) == stable


def a_random_network(rng):
    """Strong weights and long steps, and half of the time no constant input, which puts a ReLU's origin on a kink."""
    N = rng.integers(1, 5)
    gain, driven = rng.choice([0.4, 2, 6]), rng.integers(2)
    if rng.integers(2):
        activation = rng.choice(["relu", "relu", *ACTIVATIONS])
        net = network(gain * rng.normal(size=(N, N)), activation=activation, dt_ms=40, tau_ms=rng.uniform(40, 120, N))
        return net, driven * rng.normal(size=N)
    cells = rc.cells
    cell = rng.choice([cells.GRU(N), cells.LSTM(N), cells.Elman(N, "relu"), cells.Current(N, activation="relu")])
    arrays = {name: gain * rng.normal(size=a.shape) * (a.ndim == 2) for name, a in cell.init(rng, 1).items()}
    return rc.CellNetwork(cell, arrays, dt_ms=60), driven * rng.normal(size=1)


def test_every_label_is_what_happens_to_nudges_in_a_simulation():
    rng = np.random.default_rng(1)
    seen = Counter()
    for _ in range(80):
        net, u = a_random_network(rng)
        points = rc.fixed_points(net, u, rng.normal(size=(5, net.n_state)))
        for point in points[points.fixed]:
            if abs(np.abs(point.multipliers).max() - 1) < 0.05:  # too slow to tell in so short a run
                continue
            nudges = 1e-7 * rng.normal(size=(40, net.n_state))
            try:
                path = rc.simulate(net, np.tile(u, (40, 1)), 150, r0=point.state + nudges).state
                away = np.abs(path - point.state).max(axis=(1, 2))
            except rc.DivergenceError:
                away = np.array([np.inf])
            grew = away.max() > 1e-4
            assert grew == (point.kinds.item() == "unstable")
            assert not point.stable.item() or away[-1] < 1e-8
            seen[point.kinds.item(), "kink" if point.on_kink else "overshoot" if point.overshoots else "plain"] += 1
    cases = [*product(["stable", "unstable"], ["plain", "kink"]), ("unstable", "overshoot")]
    assert min(seen[case] for case in cases) >= 2, seen


def test_the_threshold_for_slow_points_follows_the_speeds_and_not_the_distance_from_zero():
    net = network(np.diag([0.98, 0]), activation="linear")
    starts = np.random.default_rng(0).uniform(-1, 1, (100, 2))
    near, far = (rc.fixed_points(net, [0, rest], starts + [0, rest]) for rest in (0, 5))
    assert np.ptp(near.r[:, 0]) > 1 and np.ptp(far.r[:, 0]) > 1
    assert len(rc.fixed_points(net, [0, 5], starts * [1, 0.01] + [0, 5])) < len(far) / 2  # no start is much faster
    assert len(rc.fixed_points(net, [0, 0], starts, max_speed=0)) == 1


@pytest.mark.parametrize("dt_ms", [0.5, 50])
def test_a_current_based_cell_has_the_points_of_its_equation_at_any_time_step(dt_ms):
    arrays = {"W": 2 * np.eye(2), "W_in": np.zeros((2, 1)), "b": np.zeros(2)}
    net = rc.CellNetwork(rc.cells.Current(2), arrays, dt_ms=dt_ms)
    points = rc.fixed_points(net, [0], np.random.default_rng(0).uniform(-2, 2, (80, 2)))
    x = brentq(lambda x: 2 * np.tanh(x) - x, 1, 3)
    assert points.summary() == "4 stable, 5 unstable, 0 slow"
    np.testing.assert_allclose(np.abs(points[points.stable].state), x)
    np.testing.assert_allclose(points.r, np.tanh(points.state), atol=1e-9)
    np.testing.assert_allclose(points[points.n_unstable == 2].eigenvalues, [[10, 10]])


def test_states_that_are_still_only_because_the_gates_are_shut_far_away_are_left_out():
    rng = np.random.default_rng(2)
    cell = rc.cells.GRU(4)
    arrays = {name: rng.normal(size=array.shape) for name, array in cell.init(rng, 1).items()}
    arrays["b_hh"][4:8] += 4
    points = rc.fixed_points(rc.CellNetwork(cell, arrays), [0], rng.uniform(-1, 1, (60, 4)))
    assert points.stable.any() and np.abs(points.state).max() < 15


def test_pca_finds_planted_axes_and_projects_other_points():
    axes = np.linalg.qr(RNG.normal(size=(8, 2)))[0].T
    r = 5 + (RNG.normal(size=(300, 40, 2)) * [3, 1]) @ axes
    found = rc.pca(r, 2)
    assert found.explained == pytest.approx([0.9, 0.1], abs=0.01)
    np.testing.assert_allclose(np.abs(found.axes @ axes.T), np.eye(2), atol=0.03)
    np.testing.assert_allclose(found.project(r[7]), found.scores[7], atol=1e-9)


def test_a_psychometric_curve_recovers_its_bias_and_width():
    stimulus = RNG.uniform(-3e-4, 3e-4, 20_000)
    curve = rc.psychometric(stimulus, stimulus + RNG.normal(0, 1e-4, 20_000) < 5e-5)
    assert (curve.bias, curve.width) == pytest.approx((5e-5, -1e-4), rel=0.06)
    assert curve.n_trials.tolist() == [1000] * 20 and np.abs(curve.fitted(curve.levels) - curve.share).max() < 0.05
    assert np.isnan(rc.psychometric(stimulus, stimulus > 0).width)


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: rc.fixed_points(network(np.eye(2)), np.ones((4, 2)), np.ones((4, 2))), "one constant input"),
        (lambda: rc.fixed_points(network(np.eye(2)), np.ones(2), np.ones((2, 4))), "starts has shape"),
        (lambda: rc.pca(np.ones((9, 2))), "cannot have 3 components"),
        (lambda: rc.psychometric([1, 2], [1, 2]), "only True and False"),
    ],
)
def test_bad_input_is_named(attempt, message):
    with pytest.raises(rc.InputError, match=message):
        attempt()
