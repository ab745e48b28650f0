"""Batches with their noise frozen, on which a gradient of the counting network can be checked."""

from typing import Any

import numpy as np

from rnncount.core.arrays import Array, Params, stream
from rnncount.counting.settings import Settings
from rnncount.counting.task import counting_targets
from rnncount.gradients.check import GradientReport, gradcheck
from rnncount.rnn import bptt
from rnncount.rnn.losses import squared_error
from rnncount.rnn.network import MATRICES, Network, shapes_of
from rnncount.rnn.noise import draw_noise

IMPLEMENTATIONS = {"readable": "readable", "kernel": "bptt"}  # the method of each
_FULL_SIZE_STEPS = 600


class FrozenProblem:
    """A batch with its noise fixed, in float64, so that the loss is a function of the weights alone."""

    def __init__(self, net: Network, u: Array, target: Array, rng: np.random.Generator) -> None:
        self.net = net.astype(np.float64)
        self.u = u
        self.target = target
        self.noise = draw_noise(self.net, len(u), u.shape[1], rng)
        self._latest: tuple[bytes, bptt.Trace] | None = None

    def trace(self, params: Params) -> bptt.Trace:
        key = b"".join(array.tobytes() for array in params.values())
        if self._latest is None or self._latest[0] != key:  # the loss and the gates are asked for in turn
            self._latest = key, bptt.forward(self.net.replace(**params), self.u, self.noise)
        return self._latest[1]

    def loss(self, params: Params) -> float:
        return squared_error(self.trace(params).y, self.target)[0]

    def gradients(self, implementation: str) -> Params:
        from rnncount.rnn.gradient import loss_and_gradients  # it loads SciPy, which grading a file need not wait for

        method = IMPLEMENTATIONS[implementation]
        return loss_and_gradients(self.net, self.u, self.target, noise=self.noise, method=method)[1]

    def check(self, grads: Params, **options: Any) -> GradientReport:
        return gradcheck(self.loss, self.net.params, grads, gates_fn=lambda p: self.trace(p).gate, **options)

    def __str__(self) -> str:
        T, B, I = self.u.shape
        return (
            f"T = {T}, B = {B}, N = {self.net.n_neurons}, I = {I}, O = {self.net.n_outputs}, alpha = {self.net.alpha:g}"
        )


def random_problem(
    rng: np.random.Generator, T: int, B: int, N: int, I: int, O: int, tonic: bool = False, **constants: Any
) -> FrozenProblem:
    shapes = shapes_of(N, I, O)
    names = (*MATRICES, "b") if tonic else MATRICES
    weights: dict[str, Any] = {name: rng.normal(0, 0.5, shapes[name]) for name in names}
    net = Network(**weights, noise_std=0.1, **constants)
    return FrozenProblem(net, rng.normal(size=(T, B, I)), rng.normal(size=(T, B, O)), rng)


def tiny_problem(seed: int = 0, tonic: bool = False) -> FrozenProblem:
    """Every size differs and the gates switch often, so that each mistake gives a gradient of its own."""
    return random_problem(stream(seed, "tiny problem"), T=11, B=3, N=7, I=4, O=2, tonic=tonic, dt_ms=30.0)


def graded_problems(seed: int = 0) -> list[FrozenProblem]:
    """No size, time step or time constant is the same in two of them, so none can be written into a backward pass."""
    return [
        tiny_problem(seed),
        random_problem(stream(seed, "graded", 1), T=6, B=5, N=4, I=2, O=3, dt_ms=26.0, tau_ms=40.0),
        random_problem(stream(seed, "graded", 2), T=24, B=2, N=3, I=5, O=1, dt_ms=20.0, tau_ms=250.0),
    ]


def problem_for(net: Network, seed: int = 0) -> FrozenProblem:
    """Three trials of 600 steps: additions if the network takes them, else random arrays."""
    T = _FULL_SIZE_STEPS
    rng = stream(seed, "full-size problem")
    if (net.n_inputs, net.n_outputs) != (2, 1):
        return FrozenProblem(net, rng.random((T, 3, net.n_inputs)), rng.random((T, 3, net.n_outputs)), rng)
    u = rng.integers(1, (10, 6), (3, 2)).astype(float)
    return FrozenProblem(net, np.broadcast_to(u, (T, 3, 2)), counting_targets(u, T, 1.0, Settings()), rng)
