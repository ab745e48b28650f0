"""Batches with their noise frozen, on which a gradient can be checked."""

from typing import Any

import numpy as np

from rnncount.core.arrays import Array, Params, stream
from rnncount.counting.task import counting_targets
from rnncount.gradients.check import GradientReport, inner_check
from rnncount.rnn import bptt
from rnncount.rnn.cells import GRU, LSTM, Current, Elman, Embedding, Stack
from rnncount.rnn.cells.rate import MATRICES, Rate
from rnncount.rnn.checks import at_every_step
from rnncount.rnn.gradient import loss_and_gradients
from rnncount.rnn.losses import LOSSES, loss_of, squared_error
from rnncount.rnn.network import CellNetwork, Network
from rnncount.rnn.simulation import simulate
from rnncount.rnn.task import Task
from rnncount.settings import Counting

IMPLEMENTATIONS = {"readable": "readable", "kernel": "bptt"}  # the method of each
FULL_SIZE_TRIALS = 3
_ADDITION_STEPS = 600
_RANDOM_STEPS = 40  # random inputs can make a trained cell chaotic, and then no finite difference settles over hundreds


class FrozenProblem:
    """A batch with its noise fixed, in float64, so that the loss is a function of the weights alone."""

    def __init__(self, net: Network, u: Array, target: Array, rng: np.random.Generator) -> None:
        self.net = net.astype(np.float64)
        self.u = u
        self.target = target
        self.noise = self.net.draw_noise(len(u), u.shape[1], rng)

    def trace(self, params: Params) -> bptt.Trace:
        return bptt.forward(self.net.replace(**params), self.u, self.noise)

    def loss(self, params: Params) -> float:
        return squared_error(self.trace(params).y, self.target)[0]

    def check(self, grads: Params) -> GradientReport:
        return inner_check(self.loss, self.net.params, grads)

    def __str__(self) -> str:
        T, B, I = self.u.shape
        return (
            f"T = {T}, B = {B}, N = {self.net.n_neurons}, I = {I}, O = {self.net.n_outputs}, alpha = {self.net.alpha:g}"
        )


def random_problem(rng: np.random.Generator, T: int, B: int, N: int, I: int, O: int, **constants: Any) -> FrozenProblem:
    weights: dict[str, Any] = {name: rng.normal(0, 0.5, Rate(N).shapes(I, O)[name]) for name in MATRICES}
    net = Network(**weights, noise_std=0.1, **constants)
    return FrozenProblem(net, rng.normal(size=(T, B, I)), rng.normal(size=(T, B, O)), rng)


def graded_problems(seed: int = 0) -> list[FrozenProblem]:
    """No size, time step or time constant is the same in two of them, so none can be written into a backward pass."""
    return [
        # Here every size differs and the gates switch often, so that each mistake gives a gradient of its own.
        random_problem(stream(seed, "tiny problem"), T=11, B=3, N=7, I=4, O=2, dt_ms=30.0),
        random_problem(stream(seed, "graded", 1), T=6, B=5, N=4, I=2, O=3, dt_ms=26.0, tau_ms=40.0),
        random_problem(stream(seed, "graded", 2), T=24, B=2, N=3, I=5, O=1, dt_ms=20.0, tau_ms=250.0),
    ]


def problem_for(net: CellNetwork, seed: int = 0, task: Task | None = None) -> "TaskProblem":
    """Three trials of `task`. Without one: additions for a rate network that takes them, and else random arrays."""
    rng = stream(seed, "full-size problem")
    if task is None and isinstance(net, Network) and (net.n_inputs, net.n_outputs) == (2, 1):
        pairs = rng.integers(1, (10, 6), (FULL_SIZE_TRIALS, 2)).astype(float)
        task = Task(np.tile(pairs, (_ADDITION_STEPS, 1, 1)), counting_targets(pairs, _ADDITION_STEPS, 1.0, Counting()))
    return TaskProblem(net, _random_task(net, _RANDOM_STEPS, rng) if task is None else task, rng)


class TaskProblem:
    """As `FrozenProblem`, but for any network, on a few trials of a task with their mask and their loss."""

    def __init__(self, net: CellNetwork, task: Task, rng: np.random.Generator) -> None:
        self.net = net.astype(np.float64)
        counted = np.arange(task.n_trials) if task.mask is None else np.flatnonzero(task.mask.any(axis=(0, 2)))
        trials = rng.permutation(counted)[:FULL_SIZE_TRIALS]
        u, self.target, self.mask = task.batch(trials, task.n_steps)
        self.u = at_every_step(u, task.n_steps)
        self.r0 = None if task.r0 is None else task.r0[trials]
        self.loss_name = loss_of(net.meaning.answer, self.target.ndim == 2)
        self.noise_seed = int(rng.integers(2**32))

    def loss(self, params: Params) -> float:
        y = simulate(self.net.replace(**params), self.u, len(self.target), rng=self.noise_seed, r0=self.r0).y
        return LOSSES[self.loss_name](y, self.target, self.mask)[0]

    def gradients(self, implementation: str) -> Params:
        given: dict[str, Any] = {"rng": self.noise_seed, "mask": self.mask, "r0": self.r0, "loss": self.loss_name}
        return loss_and_gradients(self.net, self.u, self.target, method=IMPLEMENTATIONS[implementation], **given)[1]

    def check(self, grads: Params, **options: Any) -> GradientReport:
        return inner_check(self.loss, self.net.params, grads, **options)


def tiny_problems(seed: int = 0) -> dict[str, TaskProblem]:
    """The counting RNN with a tonic input, and every shipped cell with a readout and a learned start."""
    rng = stream(seed, "tiny cells")
    nets: dict[str, Any] = {"counting RNN": graded_problems(seed)[0].net.replace(b=rng.normal(0, 0.5, 7))}
    for cell in (GRU(4), LSTM(4), Current(4, noise_std=0.1), Stack(Embedding(6), Elman(4))):
        others = {"W_out": rng.normal(size=(7, 4)), "start": rng.normal(0, 0.5, cell.n_state)}
        nets[repr(cell)] = CellNetwork(cell, {**cell.init(rng, 2), **others})
    return {f"tiny {name}": TaskProblem(net, _random_task(net, 5, rng), rng) for name, net in nets.items()}


def _random_task(net: CellNetwork, T: int, rng: np.random.Generator) -> Task:
    """An embedding gets tokens: the sum of all its rows would saturate the layer above."""
    B = FULL_SIZE_TRIALS
    target = rng.random((T, B, net.n_outputs))
    if net.meaning.tokens:
        return Task(rng.integers(net.n_inputs, size=(T, B)), target, n_tokens=net.n_inputs)
    return Task(rng.random((T, B, net.n_inputs)), target)
