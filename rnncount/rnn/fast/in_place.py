"""The functions of `activations.py`, written into memory that is handed to them. `zero` is zeros in the shape of h."""

from collections.abc import Callable

import numpy as np

from rnncount.core.arrays import Array

_SOFTPLUS_IS_LINEAR = 40.0  # from here on, ln(1 + eʰ) rounds to h


def relu_slope(h: Array, out: Array) -> None:
    np.greater(h, 0, out=out)


def tanh(h: Array, zero: Array, out: Array) -> None:
    np.tanh(h, out)


def tanh_slope(h: Array, out: Array) -> None:
    np.tanh(h, out)
    out *= out
    np.subtract(1, out, out)


def softplus(h: Array, zero: Array, out: Array) -> None:
    np.minimum(h, _SOFTPLUS_IS_LINEAR, out=out)
    np.exp(out, out)
    np.log1p(out, out)
    np.maximum(out, h, out=out)


def softplus_slope(h: Array, out: Array) -> None:
    sigmoid(h, h, out)


def sigmoid(h: Array, zero: Array, out: Array) -> None:
    np.negative(h, out)
    np.exp(out, out)  # where this overflows, the result is rightly 0
    out += 1
    np.reciprocal(out, out)


def sigmoid_slope(h: Array, out: Array) -> None:
    """σ(h)·σ(−h) = 1 / (2 + 2·cosh h)."""
    np.cosh(h, out)
    out += 1
    np.divide(0.5, out, out)


def linear(h: Array, zero: Array, out: Array) -> None:
    out[...] = h


def linear_slope(h: Array, out: Array) -> None:
    out[...] = 1


FUNCTIONS: dict[str, Callable] = {
    "relu": np.maximum,
    "tanh": tanh,
    "softplus": softplus,
    "sigmoid": sigmoid,
    "linear": linear,
}
SLOPES = {
    "relu": relu_slope,
    "tanh": tanh_slope,
    "softplus": softplus_slope,
    "sigmoid": sigmoid_slope,
    "linear": linear_slope,
}
