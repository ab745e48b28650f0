"""The general analyses, on networks and data whose answers are known exactly."""

from itertools import product

import numpy as np
import pytest
from helpers import random_network
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import brentq

import rnncount as rc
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


def test_a_leaky_line_is_slow_but_a_fast_decay_is_not():
    starts = RNG.uniform(-1, 1, (100, 2))
    slow = rc.fixed_points(network(np.diag([0.998, 0]), activation="linear"), [0, 0], starts)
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
