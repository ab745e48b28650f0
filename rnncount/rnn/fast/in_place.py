"""The functions of `activations.py`, written into memory that is handed to them. `zero` is zeros in the shape of h.

tanh and the sigmoid leave their value in h too, since their slopes follow from it. These are exact to a rounding of 1.
"""

from collections.abc import Callable

import numpy as np

from rnncount.core.arrays import Array

_SOFTPLUS_IS_LINEAR = 40.0  # from here on, ln(1 + eʰ) rounds to h


def relu_slope(h: Array, out: Array) -> None:
    np.greater(h, 0, out=out)


def tanh(h: Array, zero: Array, out: Array) -> None:
    out[...] = np.tanh(h, h)


def tanh_slope(value: Array, out: Array) -> None:
    np.multiply(value, value, out)
    np.subtract(1, out, out)


def softplus(h: Array, zero: Array, out: Array) -> None:
    np.minimum(h, _SOFTPLUS_IS_LINEAR, out=out)
    np.exp(out, out)
    out += 1
    np.log(out, out)  # without AVX-512, log1p takes ten times as long
    np.maximum(out, h, out=out)


def softplus_slope(h: Array, out: Array) -> None:
    np.negative(h, out)
    np.exp(out, out)  # where this overflows, the result is rightly 0
    out += 1
    np.reciprocal(out, out)


def sigmoid(h: Array, zero: Array, out: Array) -> None:
    softplus_slope(h, h)
    out[...] = h


def sigmoid_slope(value: Array, out: Array) -> None:
    np.subtract(1, value, out)
    out *= value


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
