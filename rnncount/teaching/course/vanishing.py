"""The checks of notebook 3, and the gated network that it trains."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass

import numpy as np

from rnncount.core.adam import Adam, clip_norm
from rnncount.core.arrays import Array, Params, Seed, flatten, generator, named_views
from rnncount.rnn import bptt
from rnncount.rnn.losses import squared_error
from rnncount.rnn.network import Network
from rnncount.teaching.course import slips
from rnncount.teaching.course.checking import (
    Passed,
    copies,
    expect,
    expect_arrays,
    expect_close,
    expect_results,
    naming_slips,
)
from rnncount.teaching.course.plain_rnn import random_weights

_NEURONS = 16
_TRIALS = 32
_LEARNING_RATE = 0.02


def check_with_radius(with_radius: Callable) -> Passed:
    # The first has complex eigenvalues, 3 ± 4i; the second has 1, −4 and 2, and a larger singular value.
    matrices = {5: np.array([[3.0, -8.0], [2.0, 3.0]]), 4: np.array([[1.0, 9, 0], [0, -4, 0], [0, 0, 2]])}
    with naming_slips(with_radius, "with_radius", slips.WITH_RADIUS, [(W, 1.5) for W in matrices.values()]):
        for own_radius, W in matrices.items():
            found = with_radius(W.copy(), 1.5)
            advice = f"W is {W.tolist()}, whose spectral radius is {own_radius}."
            expect_close("For a radius of 1.5, the matrix", found, W * 1.5 / own_radius, advice)
    return Passed("the matrices have the spectral radius that was asked for")


def check_sizes_by_lag(sizes_by_lag: Callable) -> Passed:
    calls = []
    sizes = []
    for T, N in ((6, 4), (3, 5)):
        params = random_weights(N, 2, 1, rng=T)
        net = Network(params["W"], params["W_in"], np.zeros((N, 1)), params["W_out"], dt_ms=100.0, activation="tanh")
        trace = bptt.forward(net, generator(0).normal(size=(T, 1, 2)), np.zeros((T, 1, N)))
        last_only = np.zeros((T, 1, 1))
        last_only[-1] = 1
        dL_dr = bptt.backward(net, trace, last_only).dL_dr[:, 0]
        calls.append((net.W, trace.gate[:, 0], dL_dr[-1]))
        sizes.append(np.linalg.norm(dL_dr[::-1], axis=1))

    advice = "Lag 0 is dL_dr_last itself. From step t to t - 1, the adjoint meets slopes[t], and then W.T."
    with naming_slips(sizes_by_lag, "sizes_by_lag", slips.SIZES_BY_LAG, calls):
        for arguments, expected in zip(calls, sizes):
            expect_close("The size", sizes_by_lag(*deepcopy(arguments)), expected, advice)
    return Passed("the sizes are those of the adjoints of BPTT")


def check_clip(clip: Callable) -> Passed:
    grads = {"a": np.array([3.0, -4.0]), "b": np.array([[4.0, 8.0], [0.0, -8.0]])}  # of length 13
    halved = {name: grad / 2 for name, grad in grads.items()}
    zeros = {"a": np.zeros(2)}
    with naming_slips(clip, "clip", slips.CLIP, [(grads, 6.5), (grads, 20.0)]):
        expect_arrays("With a limit of 6.5, {}", clip(copies(grads), 6.5), halved, "This gradient's length is 13.")
        expect_arrays("With a limit of 20, {}", clip(copies(grads), 20.0), grads, "A shorter gradient stays as it is.")
        found = clip(copies(zeros), 1.0)["a"]
        expect(np.array_equal(found, zeros["a"]), "A gradient of zero should stay zero. Do not divide by its length.")
    return Passed("a long gradient is shortened, and keeps its direction")


def _sigmoid(a: Array) -> Array:
    return (1 + np.tanh(a / 2)) / 2  # cannot overflow


def _gated_step(W: Array, r: Array, into_h: Array, a: Array) -> tuple[Array, Array, Array]:
    """The new rates, the gate z and the candidate c."""
    z = _sigmoid(a)
    c = np.tanh(r @ W.T + into_h)
    return z * r + (1 - z) * c, z, c


def check_step_back(step_back: Callable) -> Passed:
    """Against central differences, so that the answer is written nowhere in the package's code."""
    rng = generator(0)
    W = rng.normal(0, 0.5, (4, 4))
    point = rng.normal(size=(3, 2, 4))  # the rates before, the input to h, and a
    dL_dr = rng.normal(size=(2, 4))

    def loss_at(at: Array) -> float:
        return float(np.sum(dL_dr * _gated_step(W, *at)[0]))

    moves = 1e-6 * np.eye(point.size).reshape(-1, *point.shape)
    slopes = np.reshape([(loss_at(point + move) - loss_at(point - move)) / 2e-6 for move in moves], point.shape)
    _, z, c = _gated_step(W, *point)
    arguments = (W, point[0], z, c, dL_dr)
    with naming_slips(step_back, "step_back", slips.STEP_BACK, [arguments]):
        dL_dr_before, dL_dh, dL_da = expect_results(step_back(*deepcopy(arguments)), "dL_dr_before", "dL_dh", "dL_da")
        expect_close("dL_dh", dL_dh, slopes[1], "Follow the way from h to c, and from c to r.")
        expect_close("dL_da", dL_da, slopes[2], "dL_dh is right. Follow the way from a to z, and from z to r.")
        expect_close("dL_dr_before", dL_dr_before, slopes[0], "The other two are right. What do the old rates feed?")
    return Passed("all three adjoints agree with finite differences")


@dataclass(frozen=True)
class GatedGradient:
    loss: float
    grads: Params
    sizes: Array  # (T,): the length of dL_dr by lag, as a share of that at lag 0


def gated_weights(gate_bias: float, rng: Seed = 0) -> Params:
    gate = {"W_gate": np.zeros((_NEURONS, 2)), "b_gate": np.full(_NEURONS, float(gate_bias))}
    return {**random_weights(_NEURONS, 2, 1, rng), **gate}


def cue_trials(n_steps: int, rng: Seed = 0) -> tuple[Array, Array]:
    """u, (T, B, 2), and the target, (B, 1). Input 0 is ±1 at every step, and input 1 marks the one to recall."""
    u = np.zeros((n_steps, _TRIALS, 2))
    u[:, :, 0] = generator(rng).choice([-1.0, 1.0], (n_steps, _TRIALS))
    u[0, :, 1] = 1
    return u, u[0, :, :1]


def gated_gradient(step_back: Callable, params: Params, u: Array, target: Array) -> GatedGradient:
    """BPTT through the gated network with a student's `step_back`. The loss reads the last readout alone."""
    r = np.zeros((u.shape[1], len(params["W"])))
    steps = []
    for u_now in u:
        r_before = r
        r, z, c = _gated_step(params["W"], r, u_now @ params["W_in"].T, u_now @ params["W_gate"].T + params["b_gate"])
        steps.append((u_now, r_before, z, c))
    loss, dL_dy = squared_error(r @ params["W_out"].T, target)

    grads = {name: np.zeros_like(array) for name, array in params.items()}
    grads["W_out"] = dL_dy.T @ r
    dL_dr = dL_dy @ params["W_out"]
    sizes = []
    for u_now, r_before, z, c in reversed(steps):
        sizes.append(np.linalg.norm(dL_dr))
        dL_dr, dL_dh, dL_da = step_back(params["W"], r_before, z, c, dL_dr)
        grads["W"] += dL_dh.T @ r_before
        grads["W_in"] += dL_dh.T @ u_now
        grads["W_gate"] += dL_da.T @ u_now
        grads["b_gate"] += dL_da.sum(axis=0)
    return GatedGradient(loss, grads, np.array(sizes) / sizes[0])


def train_gated(step_back: Callable, gate_bias: float, n_steps: int, n_updates: int, seed: int) -> Array:
    """The loss of each update by Adam, on fresh trials, with the gradient clipped to a length of 1."""
    rng = generator(seed)
    start = gated_weights(gate_bias, rng)
    theta = flatten(start)
    params = named_views(theta, start)
    adam = Adam(theta)
    losses = []
    for _ in range(n_updates):
        result = gated_gradient(step_back, params, *cue_trials(n_steps, rng))
        g = flatten(result.grads)
        clip_norm(g, 1.0)
        adam.step(g, _LEARNING_RATE)
        losses.append(result.loss)
    return np.array(losses)
