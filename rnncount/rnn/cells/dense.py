"""Layers without a state, which act on each step by itself. They stand before, between and after recurrent ones."""

from typing import Any

import numpy as np

from rnncount.core.arrays import Array, Params, finite_array
from rnncount.core.errors import non_negative, require
from rnncount.core.settings import require_known
from rnncount.rnn.activations import LAYER_ACTIVATIONS
from rnncount.rnn.cells.cell import Cell, Step, affine, checked_neurons


class Dense(Cell):
    """out = f(W·u + b), as Keras's `Dense`, or PyTorch's `nn.Linear` and then an activation.

    >>> import rnncount as rc
    >>> rc.cells.Stack(rc.cells.GRU(8), Dense(4, "relu")).init(np.random.default_rng(0), n_inputs=2)["1.W"].shape
    (4, 8)
    """

    n_state = 0

    def __init__(self, n_neurons: int, activation: str = "linear", *, bias: bool = True) -> None:
        require_known("activation", activation, LAYER_ACTIVATIONS)
        self.n_neurons = self.n_out = checked_neurons(n_neurons)
        self.activation = activation
        self.bias = bool(bias)

    def init(self, rng: np.random.Generator, n_inputs: int) -> Params:
        W = rng.uniform(-1, 1, (self.n_out, n_inputs)) / np.sqrt(n_inputs)
        return {"W": W, "b": np.zeros(self.n_out)} if self.bias else {"W": W}

    def step(self, p: Params, state: Array, u: Array, xi: Array) -> Step:
        activation = LAYER_ACTIVATIONS[self.activation]
        drive, back_to_u = affine(p, "W", "b", u)

        def back(d_state: Array, d_out: Array, grads: Params) -> tuple[Array, Array]:
            return d_state, back_to_u(d_out * activation.slope(drive), grads)

        return state, activation.f(drive), back


class Pointwise(Cell):
    """out = f(u), after a layer of `width` neurons.

    >>> Pointwise(3, "relu")
    Pointwise(3)
    """

    n_state = 0

    def __init__(self, width: int, activation: str) -> None:
        require_known("activation", activation, LAYER_ACTIVATIONS)
        self.width = self.n_out = checked_neurons(width)
        self.activation = activation

    def step(self, p: Params, state: Array, u: Array, xi: Array) -> Step:
        activation = LAYER_ACTIVATIONS[self.activation]

        def back(d_state: Array, d_out: Array, grads: Params) -> tuple[Array, Array]:
            return d_state, d_out * activation.slope(u)

        return state, activation.f(u), back


class Norm(Cell):
    """out = gain·(u − mean)/√(variance + ε) + b, after a layer of `width` neurons.

    With a `mean` and a `variance` for each neuron, this is batch normalisation as at inference, and training leaves
    those two as they are. Without them it is layer normalisation: they are taken over the neurons, at each step.

    >>> list(Norm(2, mean=[0, 1], variance=[1, 4]).init(np.random.default_rng(0), n_inputs=2))
    ['gain', 'b']
    """

    n_state = 0

    def __init__(self, width: int, epsilon: float = 1e-5, mean: Any = None, variance: Any = None) -> None:
        self.width = self.n_out = checked_neurons(width)
        self.epsilon = non_negative("epsilon", epsilon)
        self.mean = self.variance = None
        if mean is not None or variance is not None:
            mean, variance = finite_array("mean", mean), finite_array("variance", variance)
            require(mean.shape == variance.shape == (width,), f"mean and variance must each be {width} numbers")
            require((variance + self.epsilon > 0).all(), "variance + epsilon must be above 0")
            self.mean, self.variance = mean.tolist(), variance.tolist()

    def init(self, rng: np.random.Generator, n_inputs: int) -> Params:
        return {"gain": np.ones(self.width), "b": np.zeros(self.width)}

    def step(self, p: Params, state: Array, u: Array, xi: Array) -> Step:
        of_layer = self.mean is None
        mean = u.mean(axis=1, keepdims=True) if of_layer else np.array(self.mean, u.dtype)
        variance = u.var(axis=1, keepdims=True) if of_layer else np.array(self.variance, u.dtype)
        spread = np.sqrt(variance + self.epsilon)
        z = (u - mean) / spread

        def back(d_state: Array, d_out: Array, grads: Params) -> tuple[Array, Array]:
            grads["gain"] += (d_out * z).sum(axis=0)
            grads["b"] += d_out.sum(axis=0)
            d_z = d_out * p["gain"]
            if of_layer:  # u also moved the mean and the variance
                d_z = d_z - d_z.mean(axis=1, keepdims=True) - z * (d_z * z).mean(axis=1, keepdims=True)
            return d_state, d_z / spread

        return state, p["gain"] * z + p["b"], back
