"""Layers. Calling one returns its output and its backward pass.

A backward pass takes dL/d(output), adds to the `grad` of the layer's parameters, and returns dL/d(input).
It never changes its argument.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from rnncount.core.arrays import Array, Params, flatten, named_views

Backward = Callable[[Array], Array]
Rng = np.random.Generator | None  # draws the dropout masks; None outside training
NORM_EPSILON = 1e-5


@dataclass
class Parameter:
    value: Array
    grad: Array = field(init=False)


class Parameters:
    """Collects a model's parameters by name, then packs them into one vector for the optimiser."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.rng = rng
        self.by_name: dict[str, Parameter] = {}

    def add(self, name: str, value: Array) -> Parameter:
        self.by_name[name] = Parameter(value)
        return self.by_name[name]

    def pack(self, dtype: Any) -> None:
        initial = {name: parameter.value for name, parameter in self.by_name.items()}
        self.theta = flatten(initial).astype(dtype)
        self.gradient = np.zeros_like(self.theta)
        self.values: Params = named_views(self.theta, initial)
        self.grads: Params = named_views(self.gradient, initial)
        for name, parameter in self.by_name.items():
            parameter.value = self.values[name]
            parameter.grad = self.grads[name]


def as_rows(x: Array) -> Array:
    return x.reshape(-1, x.shape[-1])


class Linear:
    """y = x·W + b"""

    def __init__(self, parameters: Parameters, name: str, n_in: int, n_out: int) -> None:
        limit = 1 / math.sqrt(n_in)
        self.W = parameters.add(f"{name}.W", parameters.rng.uniform(-limit, limit, (n_in, n_out)))
        self.b = parameters.add(f"{name}.b", np.zeros(n_out))

    def __call__(self, x: Array) -> tuple[Array, Backward]:
        rows = as_rows(x)
        y = rows @ self.W.value
        y += self.b.value

        def backward(dy: Array) -> Array:
            dy = as_rows(dy)
            self.W.grad += rows.T @ dy
            self.b.grad += dy.sum(axis=0)
            return (dy @ self.W.value.T).reshape(x.shape)

        return y.reshape(*x.shape[:-1], -1), backward


class LayerNorm:
    """y = g·x̂ + b, where x̂ = (x − mean x) / σ over the features of each token.

    With d = g·dy:   dx = (d − mean d − x̂·mean(d·x̂)) / σ
    """

    def __init__(self, parameters: Parameters, name: str, width: int) -> None:
        self.g = parameters.add(f"{name}.g", np.ones(width))
        self.b = parameters.add(f"{name}.b", np.zeros(width))

    def __call__(self, x: Array) -> tuple[Array, Backward]:
        rows = as_rows(x)
        g = self.g.value
        width = x.shape[-1]
        x_hat = rows - rows @ np.full((width, 1), 1 / width, x.dtype)
        inverse_sigma = (1 / np.sqrt(np.einsum("ij,ij->i", x_hat, x_hat) / width + NORM_EPSILON))[:, None]
        x_hat *= inverse_sigma
        y = x_hat * g
        y += self.b.value

        def backward(dy: Array) -> Array:
            dy = as_rows(dy)
            product = dy * x_hat
            self.g.grad += product.sum(axis=0)
            self.b.grad += dy.sum(axis=0)
            mean_with_g = (g / width)[:, None]
            dx = dy * g
            dx -= dy @ mean_with_g
            dx -= np.multiply(x_hat, product @ mean_with_g, out=product)
            dx *= inverse_sigma
            return dx.reshape(x.shape)

        return y.reshape(x.shape), backward


def dropout(x: Array, rate: float, rng: Rng) -> tuple[Array, Backward]:
    """Zero each entry with probability `rate`, and scale the rest so that the mean is kept."""
    if rng is None or not rate:
        return x, lambda dy: dy
    draws = rng.bit_generator.random_raw((x.size + 3) // 4).view(np.uint16)[: x.size]
    keep = (draws >= round(rate * 2**16)).astype(x.dtype).reshape(x.shape)
    keep *= 1 / (1 - rate)
    return x * keep, lambda dy: dy * keep


class FeedForward:
    """y = relu(x·W₁ + b₁)·W₂ + b₂"""

    def __init__(self, parameters: Parameters, name: str, width: int, hidden: int, rate: float) -> None:
        self.expand = Linear(parameters, f"{name}.expand", width, hidden)
        self.contract = Linear(parameters, f"{name}.contract", hidden, width)
        self.rate = rate

    def __call__(self, x: Array, rng: Rng) -> tuple[Array, Backward]:
        h, back_expand = self.expand(x)
        h.clip(0, np.inf, out=h)
        dropped, back_dropout = dropout(h, self.rate, rng)
        y, back_contract = self.contract(dropped)

        def backward(dy: Array) -> Array:
            dh = back_dropout(back_contract(dy))
            dh *= h > 0
            return back_expand(dh)

        return y, backward


class Residual:
    """Pre-norm: y = x + f(norm(x)). Post-norm: y = norm(x + f(x)). Dropout falls on f's output."""

    def __init__(self, parameters: Parameters, name: str, width: int, pre_norm: bool, rate: float) -> None:
        self.norm = LayerNorm(parameters, f"{name}.norm", width)
        self.pre_norm = pre_norm
        self.rate = rate

    def __call__(self, x: Array, f: Callable[[Array], tuple[Array, Backward]], rng: Rng) -> tuple[Array, Backward]:
        if self.pre_norm:
            normed, back_norm = self.norm(x)
            branch, back_f = f(normed)
            branch, back_dropout = dropout(branch, self.rate, rng)
            return x + branch, lambda dy: dy + back_norm(back_f(back_dropout(dy)))

        branch, back_f = f(x)
        branch, back_dropout = dropout(branch, self.rate, rng)
        y, back_norm = self.norm(x + branch)

        def backward(dy: Array) -> Array:
            d_sum = back_norm(dy)
            return d_sum + back_f(back_dropout(d_sum))

        return y, backward


def chain(backwards: list[Backward]) -> Backward:
    """The backward pass of layers that were applied in this order."""

    def backward(dy: Array) -> Array:
        for back in reversed(backwards):
            dy = back(dy)
        return dy

    return backward


def one_hot(ids: Array, n: int, dtype: Any) -> Array:
    return np.eye(n, dtype=dtype)[ids]


def embed(table: Parameter, weights: Array) -> tuple[Array, Backward]:
    """x = weights·E. One-hot weights look a token up; probabilities give a soft token."""

    def backward(dx: Array) -> Array:
        table.grad += as_rows(weights).T @ as_rows(dx)
        return (as_rows(dx) @ table.value.T).reshape(weights.shape)

    return (as_rows(weights) @ table.value).reshape(*weights.shape[:-1], -1), backward


def softmax(logits: Array, temperature: float = 1.0) -> tuple[Array, Backward]:
    """p = softmax(z / T) over the last axis.   dz = p·(dp − Σ p·dp) / T"""
    p = np.exp((logits - logits.max(axis=-1, keepdims=True)) / temperature)
    p /= p.sum(axis=-1, keepdims=True)
    return p, lambda dp: p * (dp - (p * dp).sum(axis=-1, keepdims=True)) / temperature


def cross_entropy(logits: Array, targets: Array, weights: Array) -> tuple[float, Array]:
    """L = −Σ w·ln p[target], and dL/dz = w·(p − one_hot(target))."""
    shifted = logits - logits.max(axis=-1, keepdims=True)
    p = np.exp(shifted)
    total = p.sum(axis=-1, keepdims=True)
    log_p = np.take_along_axis(shifted, targets[..., None], axis=-1) - np.log(total)
    w = weights[..., None].astype(logits.dtype)
    return -float((w * log_p).sum()), w * (p / total - one_hot(targets, logits.shape[-1], logits.dtype))
