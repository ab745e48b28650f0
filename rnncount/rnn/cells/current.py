"""The current-based network of Sussillo and Abbott (2009), Song, Yang and Wang (2016) and PsychRNN."""

import copy
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from rnncount.core.arrays import Array, Params, finite_array
from rnncount.core.errors import non_negative, require, whole_number
from rnncount.core.settings import require_known
from rnncount.rnn.activations import ACTIVATIONS
from rnncount.rnn.cells.cell import (
    USUAL_DT_MS,
    Bounds,
    Cell,
    Step,
    Stretch,
    affine,
    check_time_step,
    checked_neurons,
    dale_bounds,
)
from rnncount.rnn.cells.noise import choose_noise, noise_values
from rnncount.rnn.fast.currents import run_currents
from rnncount.rnn.tokens import OneHot

_EXCITATORY_FRACTION = 0.8
_GAMMA_SHAPE = 0.5  # many weak weights and a few strong ones


class Current(Cell):
    """Neurons whose state is their input current x, (B, N). The output is their rate, f(x). With α = dt/τ:

        x ← (1 − α)·x + α·(W·f(x) + W_in·u + b) + √(2α)·σ·ξ

    The noise stands outside f, so it spreads x by about σ, `noise_std`, at any time step. Without `dt_ms`, the cell
    takes that of its network or its training, and failing those 20 ms.

    With `dale`, the first `excitatory_fraction` of the neurons only excite, the others only inhibit, and the inputs
    excite. With a `rank` above 0, W is m·nᵀ/N, and the arrays m and n, (N, rank), are trained in its place.
    `spectral_radius` is that of the first W.

    `connectivity` maps any of "W", "W_in" and "W_out" to an array of 0 and 1. Training holds a weight with 0 at zero.
    Unlike the `masks` of one run, it is saved with the network.

    >>> list(Current(50, rank=2).init(np.random.default_rng(0), n_inputs=3))
    ['m', 'n', 'W_in', 'b']
    """

    def __init__(
        self,
        n_neurons: int,
        *,
        tau_ms: float = 100.0,
        dt_ms: float | None = None,
        activation: str = "tanh",
        noise_std: float = 0.0,
        dale: bool = False,
        excitatory_fraction: float = _EXCITATORY_FRACTION,
        rank: int = 0,
        spectral_radius: float = 1.2,
        connectivity: Mapping[str, Any] | None = None,
    ) -> None:
        require_known("activation", activation, ACTIVATIONS)
        self.n_neurons = self.n_state = self.n_out = checked_neurons(n_neurons)
        self.tau_ms = non_negative("tau_ms", tau_ms)
        self.dt_ms = None if dt_ms is None else non_negative("dt_ms", dt_ms)
        self.activation = activation
        self.noise_std = non_negative("noise_std", noise_std)
        self.n_noise = self.n_neurons if noise_std else 0
        self.dale = bool(dale)
        self.excitatory_fraction = non_negative("excitatory_fraction", excitatory_fraction)
        self.rank = 0 if rank is None or rank == 0 else whole_number("rank", rank)
        self.spectral_radius = non_negative("spectral_radius", spectral_radius)
        named = isinstance(connectivity, Mapping | list | None)  # a file holds a list of pairs
        require(named, 'connectivity must map names to arrays of 0 and 1, as in {"W": mask}')
        self.connectivity = [(name, _as_digits(name, mask)) for name, mask in dict(connectivity or {}).items()]
        for name, _ in self.connectivity:
            require_known("matrix", name, ["W_in", "W_out"] if rank else ["W", "W_in", "W_out"])
        require(self.tau_ms, "tau_ms must be above 0")
        if self.dt_ms is not None:
            check_time_step(self.dt_ms, self.tau_ms)
        require(excitatory_fraction <= 1, f"excitatory_fraction must be at most 1, not {excitatory_fraction}")
        require(dale or excitatory_fraction == _EXCITATORY_FRACTION, "excitatory_fraction has no effect without dale")
        require(self.rank <= n_neurons, f"{n_neurons} neurons cannot have a rank of {rank}")
        require(
            not (dale and rank), "Dale's law cannot hold with a rank: it bounds W, and only W's factors are trained"
        )

    def step(self, p: Params, state: Array, u: Array, xi: Array) -> Step:
        activation = ACTIVATIONS[self.activation]
        alpha = self._alpha
        N = self.n_neurons
        r = activation.f(state)
        if self.rank:
            latent = r @ p["n"] / N
            recurrent = latent @ p["m"].T
        else:
            recurrent = r @ p["W"].T
        from_u, back_to_u = affine(p, "W_in", "b", u)
        x = (1 - alpha) * state + alpha * (recurrent + from_u)
        if self.n_noise:
            x = x + self._noise_scale * xi

        def back(d_state: Array, d_out: Array, grads: Params) -> tuple[Array, Array]:
            d_x = d_state + d_out * activation.slope(x)
            d_drive = alpha * d_x
            if self.rank:
                grads["m"] += d_drive.T @ latent
                d_latent = d_drive @ p["m"]
                grads["n"] += r.T @ d_latent / N
                d_r = d_latent @ p["n"].T / N
            else:
                grads["W"] += d_drive.T @ r
                d_r = d_drive @ p["W"]
            return (1 - alpha) * d_x + d_r * activation.slope(state), back_to_u(d_drive, grads)

        return x, activation.f(x), back

    def run(
        self, p: Params, state: Array, u: Array, xi: Array, with_d_u: bool = False, live: Array | None = None
    ) -> Stretch:
        if self.rank or isinstance(u, OneHot):
            return super().run(p, state, u, xi, with_d_u)
        noise = self._noise_scale * xi if self.n_noise else None
        return run_currents(p, state, u, noise, self._alpha, self.activation, with_d_u)

    def draw_noise(self, rng: np.random.Generator, n_steps: int, n_trials: int) -> Array:
        return noise_values(1.0)[choose_noise(rng, n_steps, n_trials, self.n_noise)]

    def init(self, rng: np.random.Generator, n_inputs: int) -> Params:
        N = self.n_neurons
        if self.rank:
            m, n = math.sqrt(self.spectral_radius) * rng.normal(size=(2, N, self.rank))
            return {"m": m, "n": n, "W_in": rng.normal(size=(N, n_inputs)), "b": np.zeros(N)}
        if self.dale:
            signs = np.where(np.arange(N) < self.n_excitatory, 1.0, -1.0)
            share = np.where(signs > 0, np.mean(signs > 0), np.mean(signs < 0))
            W = rng.gamma(_GAMMA_SHAPE, size=(N, N)) * signs / share  # the rarer kind is stronger, for balance
            W_in = rng.gamma(_GAMMA_SHAPE, size=(N, n_inputs))
        else:
            W = rng.normal(size=(N, N))
            W_in = rng.normal(size=(N, n_inputs))
        W *= self.spectral_radius / np.abs(np.linalg.eigvals(W)).max()
        return {"W": W, "W_in": W_in, "b": np.zeros(N)}

    def bounds(self, p: Params) -> Bounds:
        found = dale_bounds(p, self.n_excitatory) if self.dale else {}
        for name, rows in self.connectivity:
            if name in p:  # a lower layer of a Stack has no W_out
                exists = np.array([list(row) for row in rows]) == "1"
                shape = p[name].shape
                require(exists.shape == shape, f"the connectivity of {name} is {exists.shape}, but {name} is {shape}")
                lowest, highest = found.get(name, (-np.inf, np.inf))
                found[name] = (np.where(exists, lowest, 0), np.where(exists, highest, 0))
        return found

    def cut_off(self, p: Params, neurons: Array) -> Params:
        """A softplus or a sigmoid fires at x = 0, so the outgoing weights go too."""
        return {"n": p["n"] * ~neurons[:, None]} if self.rank else {"W": p["W"] * ~neurons}

    def at_time_step(self, dt_ms: float | None) -> "Current":
        changed = copy.copy(self)
        changed.dt_ms = float(dt_ms or self.dt_ms or USUAL_DT_MS)
        check_time_step(changed.dt_ms, self.tau_ms)
        return changed

    @property
    def _alpha(self) -> float:
        return (self.dt_ms or USUAL_DT_MS) / self.tau_ms

    @property
    def _noise_scale(self) -> float:
        return math.sqrt(2 * self._alpha) * self.noise_std

    @property
    def n_excitatory(self) -> int:
        return round(self.excitatory_fraction * self.n_neurons)


def _as_digits(name: str, mask: Any) -> list[str]:
    """Each row as text, such as "0110". That is how a model's file holds it, and so it is also taken in that form."""
    if isinstance(mask, list) and all(isinstance(row, str) for row in mask):
        mask = [list(map(int, row)) for row in mask]
    mask = finite_array(f"the connectivity of {name}", mask)
    require(mask.ndim == 2 and np.isin(mask, (0, 1)).all(), f"the connectivity of {name} must be a matrix of 0 and 1")
    return ["".join(row) for row in np.where(mask, "1", "0")]
