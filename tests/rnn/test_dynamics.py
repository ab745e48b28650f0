"""Jacobians, Lyapunov exponents and limit cycles, on systems whose answers are known, and their pictures."""

import warnings

import numpy as np
import pytest
from helpers import random_network

import rnncount as rc


class Map(rc.Cell):
    """Any function of the state. It has no backward pass, so the analyses must take differences."""

    exact_gradient = False

    def __init__(self, n_state, function):
        self.n_state = self.n_out = n_state
        self.function = function

    def step(self, p, state, u, xi):
        new_state = self.function(state)
        return new_state, new_state, None


class Logistic(rc.Cell):
    """x ← u·x·(1 − x)"""

    n_state = n_out = 1

    def step(self, p, x, u, xi):
        def back(d_state, d_out, grads):
            return (d_state + d_out) * u * (1 - 2 * x), (d_state + d_out) * x * (1 - x)

        return u * x * (1 - x), u * x * (1 - x), back


def lorenz(state, dt=0.025):
    def velocity(state):
        x, y, z = state.T
        return np.array([10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z]).T

    k1 = velocity(state)
    k2 = velocity(state + dt / 2 * k1)
    k3 = velocity(state + dt / 2 * k2)
    return state + dt / 6 * (k1 + 2 * k2 + 2 * k3 + velocity(state + dt * k3))


def rotation(period, gain):
    """Turns the plane once in `period` steps, and scales it by `gain` of the squared radius."""
    c, s = np.cos(2 * np.pi / period), np.sin(2 * np.pi / period)
    turn = Map(2, lambda state: gain(np.sum(state**2, axis=1, keepdims=True)) * state @ [[c, s], [-s, c]])
    return rc.CellNetwork(turn, {})


LOGISTIC = rc.CellNetwork(Logistic(), {})
LORENZ = rc.CellNetwork(Map(3, lorenz), {}, dt_ms=25)
RING = rc.Network([[1.5, -2], [2, 1.5]], np.ones((2, 1)), np.zeros((2, 1)), [[1, 0]], activation="tanh", dt_ms=10)


def networks():
    rng = np.random.default_rng(0)
    yield random_network(rng, tonic=True, activation="tanh", dt_ms=20, tau_ms=rng.uniform(50, 200, 6), noise_std=0)
    for cell in (rc.cells.LSTM(3), rc.cells.Stack(rc.cells.GRU(2), rc.cells.Current(3))):
        yield rc.CellNetwork(cell, cell.init(rng, 2))


@pytest.mark.parametrize("net", list(networks()), ids=repr)
def test_the_jacobians_predict_a_simulated_step(net):
    rng = np.random.default_rng(0)
    states, nudges = rng.normal(size=(2, 4, net.n_state))
    u, push = rng.normal(size=(2, 2))
    by_state, by_input = rc.jacobians(net, u, states)
    above, below = (rc.simulate(net, [u + h * push] * 4, 1, r0=states + h * nudges).state[0] for h in (1e-6, -1e-6))
    expected = np.einsum("bij,bj->bi", by_state, nudges) + by_input @ push
    np.testing.assert_allclose((above - below) / 2e-6, expected, atol=1e-7)
    np.testing.assert_array_equal(rc.jacobians(net, 1, states).state, rc.jacobians(net, [0, 1], states).state)


@pytest.mark.parametrize("net", list(networks()), ids=repr)
def test_a_points_modes_are_those_of_its_jacobian_and_give_its_lyapunov_exponents(net):
    point = rc.fixed_points(net, [0.3, -0.2], np.ones((1, net.n_state)))[0]
    J = rc.jacobians(net, [0.3, -0.2], point.state[0]).state
    multipliers, right, left = point.multipliers[0], point.eigenvectors[0], point.left_eigenvectors[0]
    np.testing.assert_allclose(J @ right, right * multipliers, atol=1e-9)
    np.testing.assert_allclose(J.T @ left, left * multipliers, atol=1e-9)
    lasting = np.abs(multipliers) > 1e-3
    np.testing.assert_allclose((left.T @ right)[lasting][:, lasting], np.eye(lasting.sum()), atol=1e-7)

    per_step = rc.lyapunov(net, [0.3, -0.2], point.state, 400, k=2) * (net.dt_ms or 1000) / 1000
    np.testing.assert_allclose(np.exp(per_step), np.sort(np.abs(multipliers))[::-1][:2], atol=0.01)


@pytest.mark.parametrize(("u", "expected"), [(4.0, np.log(2)), (2.5, -np.log(2)), (3.2, np.log(0.16) / 2)])
def test_the_logistic_map_has_its_exact_exponents(u, expected):
    assert rc.lyapunov(LOGISTIC, [u], [0.3], 1000).item() == pytest.approx(expected, abs=0.005)


def test_lorenzs_system_has_its_published_exponents():
    found = rc.lyapunov(LORENZ, [0], [-5, -7, 20], 5000, k=3)
    assert found == pytest.approx([0.906, 0, -14.572], abs=0.08)
    assert found.sum() == pytest.approx(-(10 + 1 + 8 / 3), abs=0.02)


def test_exponents_follow_an_input_that_varies_and_tokens():
    u = np.repeat([2.5, 2.8], 500)[:, None]
    assert rc.lyapunov(LOGISTIC, u, [0.3], 1000).item() == pytest.approx(np.log(0.5 * 0.8) / 2, abs=0.005)
    net = list(networks())[1]
    tokens = np.arange(30) % 2
    assert rc.lyapunov(net, tokens, np.zeros(6), 30) == pytest.approx(rc.lyapunov(net, np.eye(2)[tokens], [0] * 6, 30))


@pytest.mark.parametrize("seed", range(3))
def test_a_step_that_erases_directions_gives_minus_infinity_whatever_k(seed):
    W = np.random.default_rng(seed).normal(0, 0.25, (8, 8))
    net = rc.Network(W, np.eye(8), np.zeros((8, 1)), np.ones((1, 8)), tau_ms=1000, dt_ms=1000)
    u = np.full((200, 8), 1.0) + 50 * (1 - W.sum(axis=1))  # every rate stays near 50
    assert np.isfinite(rc.lyapunov(net, u, np.full(8, 50), 200, k=8)).all()
    u[100, 2:] = -1e3  # two neurons are left
    whole = rc.lyapunov(net, u, np.full(8, 50), 200, k=8)
    assert np.isfinite(whole[:2]).all() and np.isneginf(whole[2:]).all()
    for k in (2, 3, 5):
        assert rc.lyapunov(net, u, np.full(8, 50), 200, k=k) == pytest.approx(whole[:k])


@pytest.mark.parametrize(("silent", "factors"), [([0], [0.5, 0.2, 0]), ([1], [0.9, 0.2, 0]), ([0, 1, 2], [0, 0, 0])])
def test_the_next_direction_takes_the_place_of_one_that_is_erased(silent, factors):
    net = rc.Network(np.diag([0.9, 0.5, 0.2]), np.eye(3), np.zeros((3, 1)), np.ones((1, 3)), tau_ms=1000, dt_ms=1000)
    u = np.ones((400, 3))
    u[100, silent] = -100
    for k in (1, 2, 3):
        assert np.exp(rc.lyapunov(net, u, np.ones(3), 400, k=k)) == pytest.approx(factors[:k])


@pytest.mark.parametrize("period", [6.4, 7.3, 50 / 3, 90.7])
def test_a_cycle_is_found_once_with_its_period(period):
    net = rotation(period, lambda square: 1.2 / (1 + 0.2 * square))
    (cycle,) = rc.limit_cycles(net, [0], [[0.1, 0], [0, 3], [0, 0]], n_steps=800)
    assert cycle.period_steps == pytest.approx(period, rel=1e-3) and cycle.period_ms is None and cycle.swings == 1
    np.testing.assert_allclose(np.linalg.norm(cycle.state, axis=1), 1)


@pytest.mark.parametrize(("u", "periods"), [(2.5, []), (3.2, [2]), (3.5, [4]), (3.83, [3]), (3.7, []), (4.0, [])])
def test_the_logistic_map_has_its_known_cycles(u, periods):
    cycles = rc.limit_cycles(LOGISTIC, [u], [[0.3], [0.61]], n_steps=600)
    assert [cycle.period_steps for cycle in cycles] == pytest.approx(periods)


@pytest.mark.parametrize("gain", [1, 0.99999, 0.99, 1.01, 30])
def test_a_ring_or_a_spiral_that_does_not_attract_is_no_cycle(gain):
    assert not rc.limit_cycles(rotation(20, lambda square: gain), [0], [[1, 0]], n_steps=600)


def test_chaos_is_no_cycle():
    assert not rc.limit_cycles(LORENZ, [0], [[-5, -7, 20]], n_steps=1500)


def test_an_oscillator_is_reported_as_one():
    task = rc.Task(np.zeros((4, 1)), np.zeros((300, 4, 1)))
    study = rc.analyze_task(RING, task, starts=20)
    (cycle,) = study.limit_cycles["median"]
    y = rc.simulate(RING.replace(noise_std=0), [[0]], 3000, r0=cycle.state[0]).y.ravel()
    rises = np.flatnonzero((y[:-1] < 0) & (y[1:] >= 0))
    assert cycle.period_ms == pytest.approx(10 * np.diff(rises).mean(), rel=1e-3)
    assert f"limit cycle with a period of {cycle.period_ms:.1f} ms" in study.findings()[-1]
    assert not rc.analyze_task(RING.replace(W=RING.W / 2), task, starts=20).limit_cycles["median"]

    (plane, readout) = rc.plots.limit_cycle(cycle, study.components).axes
    np.testing.assert_allclose(plane.lines[-1].get_xydata()[:-1], study.components.project(cycle.r)[:, :2])
    assert readout.lines[0].get_xdata()[-1] == pytest.approx(2 * cycle.period_ms, abs=10)


def test_the_pictures_show_the_numbers():
    point = rc.fixed_points(RING, [0], [[0.1, 0]])[0]
    found = rc.jacobians(RING, [0], point.state)
    np.testing.assert_allclose(rc.plots.jacobians(found).axes[0].images[0].get_array(), 0.1 * (RING.W - np.eye(2)))
    heights = [bar.get_height() for bar in rc.plots.eigenvectors(point).axes[1].patches]
    np.testing.assert_allclose(heights, point.left_eigenvectors[0, :, 0].real)
    (axes,) = rc.plots.lyapunov([0.5, -1, -np.inf]).axes
    assert axes.lines[-1].get_ydata().tolist() == [0.5, -1] and "1 at −∞" in axes.get_xlabel()


def test_rescaling_songs_noise_is_warned_of_unless_it_is_harmless_or_chosen():
    net = RING.replace(noise_scaling="song", activation="relu", noise_std=0.1)
    with pytest.warns(UserWarning, match="from 0.1 to 0.316.*Current"):
        fine = net.replace(dt_ms=1)
    silent = {"W": np.zeros((2, 2))}
    means = [rc.simulate(each.replace(**silent), [[0]] * 50, 600, rng=0).r[400:].mean() for each in (net, fine)]
    assert means[1] / means[0] == pytest.approx(np.sqrt(10), rel=0.1)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        net.replace(dt_ms=1, noise_std=0.1).astype(np.float32)
        net.replace(activation="linear").replace(dt_ms=1)
        RING.replace(dt_ms=1)
    plan = rc.recipe("general", n_neurons=3, epochs=1, trials_per_epoch=32, noise_scaling="song", train_dt_ms=100)
    with pytest.warns(UserWarning, match="shifts the mean rates"):
        rc.train(plan, "flip-flop")


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: rc.jacobians(RING, [0], np.ones(3)), r"states has shape \(3,\)"),
        (lambda: rc.lyapunov(RING, [0], np.ones((2, 2)), 10), "one state"),
        (lambda: rc.lyapunov(RING, [0], [1, 1], 10, k=3), "cannot have 3 exponents"),
        (lambda: rc.lyapunov(RING, np.ones((9, 1)), [1, 1], 10), r"or \(10, 1\)"),
        (lambda: rc.limit_cycles(RING, [0], [1, 1], n_steps=8), "at least 32"),
        (lambda: rc.plots.jacobians(rc.jacobians(RING, [0], np.ones((3, 2)))), "one state, not at 3"),
    ],
)
def test_bad_input_is_named(attempt, message):
    with pytest.raises(rc.InputError, match=message):
        attempt()
