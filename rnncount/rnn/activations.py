"""The activations f, each with its derivative f′ beneath it. Both are functions of the pre-activation h."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rnncount.core.arrays import Array


def relu(h: Array) -> Array:
    return np.maximum(h, 0)


def relu_slope(h: Array) -> Array:
    return h > 0  # at 0 there is no derivative, and we take 0


def tanh(h: Array) -> Array:
    return np.tanh(h)


def tanh_slope(h: Array) -> Array:
    return 1 - np.tanh(h) ** 2


def softplus(h: Array) -> Array:
    """ln(1 + eʰ), in a form that cannot overflow."""
    return np.maximum(h, 0) + np.log1p(np.exp(-np.abs(h)))


def softplus_slope(h: Array) -> Array:
    return sigmoid(h)


def sigmoid(h: Array) -> Array:
    """1 / (1 + e⁻ʰ), in a form that cannot overflow."""
    return np.exp(np.minimum(h, 0)) / (1 + np.exp(-np.abs(h)))


def sigmoid_slope(h: Array) -> Array:
    return sigmoid(h) * sigmoid(-h)


def linear(h: Array) -> Array:
    return h


def linear_slope(h: Array) -> Array:
    return np.ones_like(h)


@dataclass(frozen=True)
class Activation:
    f: Callable[[Array], Array]
    slope: Callable[[Array], Array]


ACTIVATIONS = {
    "relu": Activation(relu, relu_slope),
    "tanh": Activation(tanh, tanh_slope),
    "softplus": Activation(softplus, softplus_slope),
    "sigmoid": Activation(sigmoid, sigmoid_slope),
    "linear": Activation(linear, linear_slope),
}
