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


def normal_cdf(h: Array) -> Array:
    from scipy.special import ndtr  # which takes longer to import than most networks take to answer

    return ndtr(h)


@dataclass(frozen=True)
class Activation:
    f: Callable[[Array], Array]
    slope: Callable[[Array], Array]


def self_gated(gate: Callable[[Array], Array], gate_slope: Callable[[Array], Array]) -> Activation:
    return Activation(lambda h: h * gate(h), lambda h: gate(h) + h * gate_slope(h))


def leaky(leak: float) -> Activation:
    return Activation(lambda h: np.maximum(h, leak * h), lambda h: np.where(h > 0, np.ones_like(h), leak))


def hard_sigmoid(gain: float) -> Activation:
    return Activation(
        lambda h: np.clip(gain * h + 0.5, 0, 1), lambda h: np.where(np.abs(gain * h) < 0.5, gain, np.zeros_like(h))
    )


def elu(depth: float, gain: float) -> Activation:
    return Activation(
        lambda h: gain * np.where(h > 0, h, depth * np.expm1(np.minimum(h, 0))),
        lambda h: gain * np.where(h > 0, 1, depth * np.exp(np.minimum(h, 0))),
    )


ACTIVATIONS = {
    "relu": Activation(relu, relu_slope),
    "tanh": Activation(tanh, tanh_slope),
    "softplus": Activation(softplus, softplus_slope),
    "sigmoid": Activation(sigmoid, sigmoid_slope),
    "linear": Activation(linear, linear_slope),
}
LAYER_ACTIVATIONS = ACTIVATIONS | {  # other frameworks' layers also have these, which the rate network's kernel lacks
    "silu": self_gated(sigmoid, sigmoid_slope),
    "gelu": self_gated(normal_cdf, lambda h: np.exp(-(h**2) / 2) / (2 * np.pi) ** 0.5),
    "elu": elu(1, 1),
    "selu": elu(1.6732632423543772, 1.0507009873554805),
    "leaky_relu": leaky(0.01),
    "leaky_relu_keras": leaky(0.2),
    "hard_sigmoid": hard_sigmoid(1 / 6),
    "hard_sigmoid_keras2": hard_sigmoid(0.2),
}
