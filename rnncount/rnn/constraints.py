"""The bounds on each weight that hold Dale's law, absent connections and frozen weights through training."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from rnncount.core.arrays import Array, Params, finite_array
from rnncount.core.errors import require
from rnncount.core.settings import require_known
from rnncount.rnn.network import Network, shapes_of
from rnncount.rnn.settings import NetworkSettings


def neuron_signs(n_neurons: int, n_excitatory: int) -> Array:
    return np.where(np.arange(n_neurons) < n_excitatory, 1.0, -1.0)


def connections(
    settings: NetworkSettings, n_inputs: int, n_outputs: int, masks: Mapping[str, Any] | None = None
) -> Params:
    """Which weights exist: those that both the settings and the caller's masks allow."""
    shapes = shapes_of(settings.n_neurons, n_inputs, n_outputs)
    allowed: Params = {name: np.ones(shape, bool) for name, shape in shapes.items()}
    if not settings.tonic_std:
        del allowed["b"]
    if not settings.output_bias:
        del allowed["b_out"]
    np.fill_diagonal(allowed["W"], settings.self_connections)
    allowed["W_fb"][...] = settings.feedback
    allowed["W_out"][:, settings.n_excitatory :] = not settings.excitatory_readout
    for name, mask in checked_masks("masks", masks, allowed).items():
        allowed[name] &= mask
    return allowed


def checked_masks(argument: str, masks: Mapping[str, Any] | None, like: Params) -> Params:
    """The caller's arrays of 0 and 1 as booleans, each with the shape of its namesake in `like`."""
    if masks is None:
        return {}
    require(isinstance(masks, Mapping), f"{argument} must map names such as 'W' to arrays of 0 and 1")
    checked = {}
    for name, given in masks.items():
        require_known("array", name, like)
        mask = finite_array(f"the mask of {name}", given)
        shape = like[name].shape
        require(mask.shape == shape, f"the mask of {name} has shape {mask.shape}, but {name} is {shape}")
        require(np.isin(mask, (0, 1)).all(), f"the mask of {name} must hold only 0 and 1")
        checked[name] = mask.astype(bool)
    return checked


def dale_bounds(net: Network) -> tuple[Params, Params]:
    """The lowest and highest value of each weight. Inputs and the readout count as excitatory; the biases are free."""
    signs = neuron_signs(net.n_neurons, net.n_excitatory)
    sign_of: dict[str, Any] = {"W": signs, "W_in": 1, "W_fb": 1, "W_out": signs, "b": 0, "b_out": 0}
    sign = {name: np.broadcast_to(sign_of[name], array.shape) for name, array in net.params.items()}
    lower = {name: np.where(sign[name] > 0, 0, -np.inf).astype(net.dtype) for name in sign}
    upper = {name: np.where(sign[name] < 0, 0, np.inf).astype(net.dtype) for name in sign}
    return lower, upper


def weight_bounds(net: Network, settings: NetworkSettings, allowed: Params, frozen: Params) -> tuple[Params, Params]:
    """Bounds for training. An absent weight is held between 0 and 0, and a frozen one at its value."""
    lower, upper = dale_bounds(net)
    for name, array in net.params.items():
        if not settings.dale:
            lower[name][...] = -np.inf
            upper[name][...] = np.inf
        absent = ~allowed[name]
        lower[name][absent] = upper[name][absent] = 0
        held = frozen.get(name, np.zeros(array.shape, bool)) | (name in settings.frozen)
        lower[name][held] = upper[name][held] = np.clip(array, lower[name], upper[name])[held]
    return lower, upper


def project(theta: Array, lower: Array, upper: Array) -> None:
    """Move every weight to the nearest value within its bounds, in place."""
    np.maximum(theta, lower, out=theta)
    np.minimum(theta, upper, out=theta)
