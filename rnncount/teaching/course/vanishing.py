"""The checks of notebook 3, and the gated network that it trains."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rnncount.core.adam import Adam
from rnncount.core.arrays import Array, Params, Seed, generator
from rnncount.rnn.activations import sigmoid
from rnncount.rnn.losses import squared_error
from rnncount.teaching.course import slips
from rnncount.teaching.course.checking import Call, Exercise, Passed
from rnncount.teaching.course.plain_rnn import random_weights

_NEURONS = 16
_TRIALS = 32
_LEARNING_RATE = 0.02


def check_with_radius(with_radius: Callable) -> Passed:
    # The first has complex eigenvalues, 3 ± 4i; the second has 1, −4 and 2, and a larger singular value.
    matrices = {5: np.array([[3.0, -8.0], [2.0, 3.0]]), 4: np.array([[1.0, 9, 0], [0, -4, 0], [0, 0, 2]])}
    calls = [Call((W, 1.5), f"For W = {W.tolist()}, whose radius is {own}") for own, W in matrices.items()]
    Exercise(3, "with_radius", slips.WITH_RADIUS, ["the matrix with a radius of 1.5"]).check(with_radius, calls)
    return Passed("the matrices have the spectral radius that was asked for")


def check_sizes_by_lag(sizes_by_lag: Callable) -> Passed:
    rng = generator(0)
    advice = "Lag 0 is dL_dr_last itself. From step t to t - 1, the adjoint meets slopes[t], and then W.T."
    calls = [
        Call((rng.normal(size=(N, N)), rng.random((T, N)), rng.normal(size=N)), f"With T = {T}", advice)
        for T, N in ((6, 4), (3, 5))
    ]
    Exercise(3, "sizes_by_lag", slips.SIZES_BY_LAG, ["the size"]).check(sizes_by_lag, calls)
    return Passed("the sizes are those of the adjoints of BPTT")


def check_clip(clip: Callable) -> Passed:
    grads = {"a": np.array([3.0, -4.0]), "b": np.array([[4.0, 8.0], [0.0, -8.0]])}
    exercise = Exercise(3, "clip", slips.CLIP, ["{}"])
    exercise.check(clip, [Call((grads, limit), f"With a length of 13 and a limit of {limit}") for limit in (6.5, 20.0)])
    exercise.check(clip, [Call(({"a": np.zeros(2)}, 1.0), "For a gradient of zero", "Do not divide by its length.")])
    return Passed("a long gradient is shortened, and keeps its direction")


def check_step_back(step_back: Callable) -> Passed:
    rng = generator(0)
    r_before, c, dL_dr = rng.uniform(-1, 1, (3, 2, 4))
    call = Call((rng.normal(0, 0.5, (4, 4)), r_before, rng.random((2, 4)), c, dL_dr))
    results = ["dL_dr_before", "dL_dh", "dL_da"]
    Exercise(3, "step_back", slips.STEP_BACK, results, computed=results[::-1]).check(step_back, [call])
    return Passed("all three adjoints are right")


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
        z = sigmoid(u_now @ params["W_gate"].T + params["b_gate"])
        c = np.tanh(r @ params["W"].T + u_now @ params["W_in"].T)
        r = z * r + (1 - z) * c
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
    params = gated_weights(gate_bias, rng)
    adam = Adam(params)
    losses = []
    for _ in range(n_updates):
        result = gated_gradient(step_back, params, *cue_trials(n_steps, rng))
        adam.step(result.grads, _LEARNING_RATE, max_norm=1.0)
        losses.append(result.loss)
    return np.array(losses)
