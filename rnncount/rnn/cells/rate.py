"""The rate neurons of Strock, Tan and Menon. `bptt.py` writes their network out in full; the kernel is its twin."""

import copy
import math
from typing import Any

import numpy as np

from rnncount.core.arrays import Array, Params, finite_array
from rnncount.core.errors import non_negative, require
from rnncount.core.settings import require_known
from rnncount.rnn.activations import ACTIVATIONS
from rnncount.rnn.cells.cell import (
    USUAL_DT_MS,
    Bounds,
    Cell,
    Step,
    affine,
    check_time_step,
    checked_neurons,
    dale_bounds,
)
from rnncount.rnn.cells.noise import choose_noise, noise_values

MATRICES = ("W", "W_in", "W_fb", "W_out")
_GAMMA_SHAPE = 0.5  # many weak weights and a few strong ones
_FEEDBACK_SHARE = 0.1  # of the paper's size
_READOUT_SHARE = 0.3


class Rate(Cell):
    """The counting paper's neurons, and the cell of every `Network`. Their state and output is the rate r, (B, N).

        y = W_out·r + b_out          h = W·r + W_in·u + W_fb·y + b + ξ          r ← (1 − α)·r + α·f(h)

    α is dt/τ, and `tau_ms` is one number or one for each neuron. The first `n_excitatory` neurons are excitatory, by
    default four fifths. The other arguments are the settings of the same names. Only a network has a readout, so in a
    `Stack` nothing is fed back.

    >>> list(Rate(5, tonic_std=0.1).init(np.random.default_rng(0), n_inputs=2))
    ['W', 'W_in', 'b']
    """

    def __init__(
        self,
        n_neurons: int,
        *,
        tau_ms: Any = 100.0,
        dt_ms: float | None = None,
        activation: str = "relu",
        noise_std: float = 1e-3,
        noise_scaling: str = "step",
        n_excitatory: int | None = None,
        dale: bool = True,
        feedback: bool = True,
        self_connections: bool = True,
        excitatory_readout: bool = False,
        singular_value: float = 1.0,
        balance: bool = True,
        spectral_radius: float = 0.0,
        tonic_std: float = 0.0,
    ) -> None:
        self.n_neurons = self.n_state = self.n_out = self.n_noise = N = checked_neurons(n_neurons)
        tau = finite_array("tau_ms", tau_ms, np.float64)
        require(tau.shape in ((), (N,)), f"tau_ms has shape {tau.shape}, but it must be one number or ({N},)")
        self.tau_ms: Any = tau.copy() if tau.ndim else float(tau)
        self.dt_ms = None if dt_ms is None else non_negative("dt_ms", dt_ms)
        check_time_step(tau.min() if self.dt_ms is None else self.dt_ms, tau.min())

        require_known("activation", activation, ACTIVATIONS)
        require_known("noise_scaling", noise_scaling, ("step", "song"))
        self.activation = activation
        self.noise_std = non_negative("noise_std", noise_std)
        self.noise_scaling = noise_scaling

        E = round(0.8 * N) if n_excitatory is None else non_negative("n_excitatory", n_excitatory)
        require(E in range(N + 1), f"n_excitatory must be a whole number from 0 to the {N} neurons, not {E:g}")
        self.n_excitatory = int(E)
        self.dale = bool(dale)
        self.feedback = bool(feedback)
        self.self_connections = bool(self_connections)
        self.excitatory_readout = bool(excitatory_readout)

        self.singular_value = non_negative("singular_value", singular_value)
        self.balance = bool(balance)
        self.spectral_radius = non_negative("spectral_radius", spectral_radius)
        self.tonic_std = non_negative("tonic_std", tonic_std)

    def step(self, p: Params, state: Array, u: Array, xi: Array) -> Step:
        activation = ACTIVATIONS[self.activation]
        alpha = self.alpha(state.dtype)
        from_u, back_to_u = affine(p, "W_in", "b", u)
        h = state @ p["W"].T + from_u + xi
        if "W_fb" in p:
            y, back_from_y = affine(p, "W_out", "b_out", state)
            h = h + y @ p["W_fb"].T
        r = (1 - alpha) * state + alpha * activation.f(h)

        def back(d_state: Array, d_out: Array, grads: Params) -> tuple[Array, Array]:
            d_r = d_state + d_out
            d_h = alpha * d_r * activation.slope(h)
            grads["W"] += d_h.T @ state
            d_before = (1 - alpha) * d_r + d_h @ p["W"]
            if "W_fb" in p:
                grads["W_fb"] += d_h.T @ y
                d_before = d_before + back_from_y(d_h @ p["W_fb"], grads)
            return d_before, back_to_u(d_h, grads)

        return r, r, back

    def alpha(self, dtype: Any) -> Any:
        alpha = (self.dt_ms or USUAL_DT_MS) / self.tau_ms
        return alpha if isinstance(alpha, float) else alpha.astype(dtype)

    def at_time_step(self, dt_ms: float | None) -> "Rate":
        changed = copy.copy(self)
        changed.dt_ms = float(dt_ms or self.dt_ms or USUAL_DT_MS)
        check_time_step(changed.dt_ms, np.min(self.tau_ms))
        if self.noise_scaling == "song" and self.dt_ms:
            changed.noise_std *= math.sqrt(self.dt_ms / changed.dt_ms)
        return changed

    def draw_noise(self, rng: np.random.Generator, n_steps: int, n_trials: int) -> Array:
        """ξ itself, and not standard normal numbers."""
        if not self.noise_std:
            return np.zeros((n_steps, n_trials, self.n_neurons), np.float32)
        return noise_values(self.noise_std)[choose_noise(rng, n_steps, n_trials, self.n_neurons)]

    def pulsed(self, state: Array, xi: Array, pulse: Array, n_steps: float) -> tuple[Array, Array]:
        """The noise is added to the pre-activation, so a pulse can ride on it."""
        return state, xi + pulse

    def cut_off(self, p: Params, neurons: Array) -> Params:
        alive = ~neurons
        kept = {"W": alive * alive[:, None], "W_in": alive[:, None], "W_fb": alive[:, None], "W_out": alive, "b": alive}
        return {name: p[name] * mask for name, mask in kept.items() if name in p}

    def bounds(self, p: Params) -> Bounds:
        return dale_bounds(p, self.n_excitatory) if self.dale else {}

    def connections(self, p: Params) -> Params:
        N = self.n_neurons
        read = np.arange(N) < (self.n_excitatory if self.excitatory_readout else N)
        exist: dict[str, Any] = {
            "W": ~np.eye(N, dtype=bool) | self.self_connections,
            "W_fb": self.feedback,
            "W_out": read,
        }
        return {name: np.broadcast_to(exist[name], p[name].shape) for name in exist if name in p}

    def shapes(self, n_inputs: int, n_outputs: int) -> dict[str, tuple[int, ...]]:
        N = self.n_neurons
        return {"W": (N, N), "W_in": (N, n_inputs), "W_fb": (N, n_outputs), "W_out": (n_outputs, N), "b": (N,)}

    def init(self, rng: np.random.Generator, n_inputs: int) -> Params:
        weights = self.first_weights(rng, n_inputs, 1, {})
        return {name: array for name, array in weights.items() if name not in ("W_fb", "W_out")}

    def first_weights(self, rng: np.random.Generator, n_inputs: int, n_outputs: int, allowed: Params) -> Params:
        """The paper's start: uniform with their neuron's sign, scaled to a singular value, then balanced row by row."""
        shapes = self.shapes(n_inputs, n_outputs)
        E = self.n_excitatory
        signs = np.where(np.arange(self.n_neurons) < E, 1.0, -1.0)
        p = {name: rng.random(shapes[name]) for name in MATRICES}
        allowed = {**dict.fromkeys(shapes, np.array(True)), **self.connections(p), **allowed}
        W, W_in, W_fb, W_out = (np.multiply(p[name], allowed[name], out=p[name]) for name in MATRICES)
        W *= signs
        W_out *= signs
        for group in ([W], [W_in, W_fb], [W_out]):
            largest = np.linalg.norm(np.hstack(group), 2)
            for matrix in group:
                matrix *= self.singular_value / (largest or 1)
        if self.balance:
            _balance(W[:, :E], W[:, E:])

        if self.spectral_radius:
            p["W"], p["W_in"] = self._weights_of_radius(rng, n_inputs, signs, allowed)
            W_fb *= _FEEDBACK_SHARE
            W_out *= _READOUT_SHARE
        if self.tonic_std:
            p["b"] = rng.normal(0, self.tonic_std, self.n_neurons)
        return p

    def _weights_of_radius(
        self, rng: np.random.Generator, n_inputs: int, signs: Array, allowed: Params
    ) -> tuple[Array, Array]:
        """A start for tasks that need a nonlinear memory, which the paper's W, of radius below 0.4, cannot find."""
        N = self.n_neurons
        if self.dale:
            W = rng.gamma(_GAMMA_SHAPE, size=(N, N)) * allowed["W"] * signs
            W_in = rng.gamma(_GAMMA_SHAPE, size=(N, n_inputs))
            if self.balance:
                _balance(W[:, self.n_excitatory :], W[:, : self.n_excitatory])
        else:
            W = rng.normal(size=(N, N)) * allowed["W"]
            W_in = rng.normal(size=(N, n_inputs))
        radius = np.abs(np.linalg.eigvals(W)).max()
        require(radius > 1e-6, "the connections allowed in W form no loop, so it cannot be given a spectral_radius")
        return W * self.spectral_radius / radius, W_in


def _balance(scaled: Array, fixed: Array) -> None:
    """Scale each row of the first block in place, so that it cancels the same row of the second."""
    have = np.abs(scaled.sum(axis=1))
    wanted = np.abs(fixed.sum(axis=1))
    both = (have > 0) & (wanted > 0)
    scaled[both] *= (wanted[both] / have[both])[:, None]
