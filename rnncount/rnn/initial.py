"""Initial weights, and the bounds that hold Dale's law, connectivity masks and frozen arrays through training."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.linalg import svdvals

from rnncount.core.arrays import Array, Params, finite_array, stream
from rnncount.core.errors import require
from rnncount.core.settings import require_known
from rnncount.counting.settings import Settings
from rnncount.rnn.network import Network


def neuron_signs(n_neurons: int, n_excitatory: int) -> Array:
    return np.where(np.arange(n_neurons) < n_excitatory, 1.0, -1.0)


def connections(settings: Settings, n_inputs: int, n_outputs: int, masks: Mapping[str, Any] | None = None) -> Params:
    """Which weights exist: those that both the settings and the caller's masks allow."""
    N = settings.n_neurons
    shapes = {"W": (N, N), "W_in": (N, n_inputs), "W_fb": (N, n_outputs), "W_out": (n_outputs, N)}
    allowed: Params = {name: np.ones(shape, bool) for name, shape in shapes.items()}
    if settings.tonic_std:
        allowed["b"] = np.ones(N, bool)
    np.fill_diagonal(allowed["W"], settings.self_connections)
    allowed["W_fb"][...] = settings.feedback
    allowed["W_out"][:, settings.n_excitatory :] = not settings.excitatory_readout
    for name, given in (masks or {}).items():
        require_known("mask", name, allowed)
        mask, shape = finite_array(f"the mask of {name}", given), allowed[name].shape
        require(mask.shape == shape, f"the mask of {name} has shape {mask.shape}, but {name} is {shape}")
        require(np.isin(mask, (0, 1)).all(), f"the mask of {name} must hold only 0 and 1")
        allowed[name] &= mask.astype(bool)
    return allowed


def initial_network(settings: Settings, allowed: Params | None = None) -> Network:
    """Uniform weights with their neuron's sign, scaled to the largest singular value, then balanced row by row.

    >>> net = initial_network(Settings())
    >>> bool(abs(net.W.sum(axis=1)).max() < 1e-6), bool((net.W[:, 80:] <= 0).all())
    (True, True)
    """
    allowed = allowed or connections(settings, n_inputs=2, n_outputs=1)
    rng, E = stream(settings.seed, "weights"), settings.n_excitatory
    signs = neuron_signs(settings.n_neurons, E)
    W, W_in, W_fb, W_out = (rng.random(allowed[name].shape) * allowed[name] for name in ("W", "W_in", "W_fb", "W_out"))
    W *= signs
    W_out *= signs

    for group in ([W], [W_in, W_fb], [W_out]):
        largest = svdvals(np.hstack(group))[0]
        for matrix in group:
            matrix *= settings.singular_value / (largest or 1)

    if settings.balance:
        excitation, inhibition = W[:, :E].sum(axis=1), -W[:, E:].sum(axis=1)
        both = (excitation > 0) & (inhibition > 0)
        W[both, :E] *= (inhibition[both] / excitation[both])[:, None]

    b = rng.normal(0, settings.tonic_std, settings.n_neurons) * allowed["b"] if settings.tonic_std else None
    net = Network(W, W_in, W_fb, W_out, b, E, settings.tau_ms, settings.dt_ms, settings.noise_at(settings.dt_ms))
    return net.astype(settings.dtype)


def dale_bounds(net: Network) -> tuple[Params, Params]:
    """The lowest and highest value of each weight. Inputs and the readout count as excitatory; b is free."""
    signs = neuron_signs(net.n_neurons, net.n_excitatory)
    sign_of: dict[str, Any] = {"W": signs, "W_in": 1, "W_fb": 1, "W_out": signs, "b": 0}
    sign = {name: np.broadcast_to(sign_of[name], array.shape) for name, array in net.params.items()}
    lower = {name: np.where(sign[name] > 0, 0, -np.inf).astype(net.dtype) for name in sign}
    upper = {name: np.where(sign[name] < 0, 0, np.inf).astype(net.dtype) for name in sign}
    return lower, upper


def weight_bounds(net: Network, settings: Settings, allowed: Params) -> tuple[Params, Params]:
    """Bounds for training. An absent weight is held between 0 and 0, and a frozen one at its value."""
    lower, upper = dale_bounds(net)
    for name, array in net.params.items():
        if not settings.dale:
            lower[name][...], upper[name][...] = -np.inf, np.inf
        lower[name][~allowed[name]] = upper[name][~allowed[name]] = 0
        if name in settings.frozen:
            lower[name] = upper[name] = np.clip(array, lower[name], upper[name])
    return lower, upper


def project(theta: Array, lower: Array, upper: Array) -> None:
    """Move every weight to the nearest value within its bounds, in place."""
    np.maximum(theta, lower, out=theta)
    np.minimum(theta, upper, out=theta)
