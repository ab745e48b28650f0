"""The bounds that hold Dale's law, absent connections and frozen weights, and the optimiser that keeps within them."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from rnncount.core.adam import Adam, clip_norm
from rnncount.core.arrays import Array, Params, finite_array, flatten, named_views
from rnncount.core.errors import DivergenceError, require
from rnncount.core.settings import require_known
from rnncount.rnn.network import Network, shapes_of
from rnncount.rnn.settings import NetworkSettings, OptimiserSettings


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


def no_bounds(params: Params) -> tuple[Params, Params]:
    lower = {name: np.full_like(array, -np.inf) for name, array in params.items()}
    return lower, {name: -bound for name, bound in lower.items()}


def frozen_weights(params: Params, whole: Iterable[str], parts: Params) -> Params:
    """Which weights keep their values: the `whole` arrays that the settings name, and the caller's `parts`."""
    spellings = {name.lower(): name for name in params}
    frozen = {name: parts.get(name, np.zeros(array.shape, bool)) for name, array in params.items()}
    for word in whole:
        name = word if word in params else spellings.get(word.lower())
        require(name, f"{word} cannot be frozen: the network's arrays are {', '.join(params)}")
        frozen[str(name)] = np.ones(params[str(name)].shape, bool)
    return frozen


def training_bounds(
    params: Params, bounds: tuple[Params, Params], allowed: Params, frozen: Params
) -> tuple[Params, Params]:
    """An absent weight is held between 0 and 0, and a frozen one at its value."""
    lower = {}
    upper = {}
    for name, array in params.items():
        lowest, highest = (np.where(allowed[name], side[name], 0).astype(array.dtype) for side in bounds)
        value = np.clip(array, lowest, highest)
        lower[name] = np.where(frozen[name], value, lowest)
        upper[name] = np.where(frozen[name], value, highest)
    return lower, upper


def project(theta: Array, lower: Array, upper: Array) -> None:
    """Move every weight to the nearest value within its bounds, in place."""
    np.maximum(theta, lower, out=theta)
    np.minimum(theta, upper, out=theta)


class Optimiser:
    """A step clips the gradient, lets Adam move the weights, and projects them onto their bounds.

    The weights are held as one vector, `theta`. The arrays of `weights` are views of it.
    """

    def __init__(self, start: Params, lower: Params, upper: Params, settings: OptimiserSettings) -> None:
        self.theta = flatten(start)
        self.weights = named_views(self.theta, start)
        self.lower = flatten(lower, start)
        self.upper = flatten(upper, start)
        self.free = self.lower < self.upper
        self.longest_gradient = settings.clip_norm
        self.adam = Adam(self.theta, settings.beta1, settings.beta2, settings.epsilon, settings.weight_decay)

    def step(self, grads: Params, learning_rate: float) -> None:
        g = flatten(grads, self.weights)
        g *= self.free
        clip_norm(g, self.longest_gradient)
        self.adam.step(g, learning_rate)
        project(self.theta, self.lower, self.upper)
        if not self.adam.is_finite():
            raise DivergenceError
