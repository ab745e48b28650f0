"""The problems on which a student's backward pass is tried: random ones, and ever larger ones to work with a pencil.

The small cases have two neurons and round numbers. Each brings in one thing that those before it lack, so the first
that fails says which term to look at.
"""

import copy
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from rnncount.core.arrays import Array, Params, real_array, stream
from rnncount.core.errors import require
from rnncount.rnn import bptt
from rnncount.rnn.cells.rate import MATRICES, Rate
from rnncount.rnn.losses import squared_error
from rnncount.rnn.network import Network
from rnncount.teaching.course.checking import same
from rnncount.teaching.course.notebooks import solution

Backward = Callable[..., Any]


@dataclass(frozen=True)
class FrozenProblem:
    """A batch with its noise fixed, so that the loss is a function of the weights alone."""

    net: Network
    u: Array
    target: Array
    noise: Array

    def loss(self, params: Params) -> float:
        return squared_error(bptt.forward(self.net.replace(**params), self.u, self.noise).y, self.target)[0]

    @cached_property
    def trace(self) -> bptt.Trace:
        return bptt.forward(self.net, self.u, self.noise)

    @cached_property
    def right(self) -> Params:
        return self.answer(solution(2, "backward"))

    def answer(self, backward: Backward, **changes: Any) -> Params:
        """The gradients that `backward` gives. It gets copies, and `changes` are made to its network alone."""
        arguments = (self.net.replace(**changes), self.u, self.trace, self.target)
        return _checked_gradients(backward(*copy.deepcopy(arguments)), self.net.params)

    def wrong_in(self, grads: Params) -> list[str]:
        return [name for name in self.right if not same(grads[name], self.right[name])]

    def scaled(self, factor: float) -> "FrozenProblem":
        """A ReLU network has no scale of its own: here every value is `factor` times as large, and no gate changes."""
        return replace(self, u=factor * self.u, target=factor * self.target, noise=factor * self.noise)

    def __str__(self) -> str:
        T, B, I = self.u.shape
        return (
            f"T = {T}, B = {B}, N = {self.net.n_neurons}, I = {I}, O = {self.net.n_outputs}, alpha = {self.net.alpha:g}"
        )


def _checked_gradients(result: Any, params: Params) -> Params:
    """`result` as a dict with an array for each of `params`, or else a message that says what to return."""
    require(isinstance(result, Mapping), f"the backward pass must return a dict of arrays, not {type(result).__name__}")
    require(set(result) == set(params), f"the gradients must have the keys {list(params)}, not {list(result)}")
    grads = {name: real_array(f"the gradient of {name}", result[name]) for name in params}
    for name, weights in params.items():
        shape = grads[name].shape
        problem = f"the gradient of {name} has shape {shape}, but {name} has shape {weights.shape}"
        require(
            shape == weights.shape or shape != weights.T.shape,
            f"{problem}: it is transposed. Its rows belong to what {name} feeds, and its columns to what it reads",
        )
        require(shape == weights.shape, f"{problem}. Sum it over the steps and the trials")
    return grads


def random_problem(rng: np.random.Generator, T: int, B: int, N: int, I: int, O: int, **constants: Any) -> FrozenProblem:
    weights: dict[str, Any] = {name: rng.normal(0, 0.5, Rate(N).shapes(I, O)[name]) for name in MATRICES}
    net = Network(**weights, noise_std=0.1, **constants)
    return FrozenProblem(net, rng.normal(size=(T, B, I)), rng.normal(size=(T, B, O)), net.draw_noise(T, B, rng))


def graded_problems(seed: int = 0) -> list[FrozenProblem]:
    """No size, time step or time constant is the same in two of them, so none can be written into a backward pass."""
    return [
        # Here every size differs and the gates switch often, so that each mistake gives a gradient of its own.
        random_problem(stream(seed, "tiny problem"), T=11, B=3, N=7, I=4, O=2, dt_ms=30.0),
        random_problem(stream(seed, "graded", 1), T=6, B=5, N=4, I=2, O=3, dt_ms=26.0, tau_ms=40.0),
        random_problem(stream(seed, "graded", 2), T=24, B=2, N=3, I=5, O=1, dt_ms=20.0, tau_ms=250.0),
    ]


_TAU_MS = 80.0
_W = np.array([[0.2, -0.3], [0.5, 0.1]])
_W_IN = np.array([[1.0], [0.5]])
_W_FB = np.array([[0.3, -0.1], [0.1, 0.2]])
_W_OUT = np.array([[0.6, 0.8], [-0.4, 0.2]])
_INPUTS = np.array([[2.0, 1.0], [1.0, 3.0], [3.0, 0.5]])  # by step and trial
_TARGETS = np.array([[1.5, 3.0], [3.0, 1.0], [2.5, 4.0]])


@dataclass(frozen=True)
class Case:
    title: str
    question: str  # for a student whose backward pass fails here, and on no case before
    steps: int = 1
    trials: int = 1
    outputs: int = 1
    alpha: float = 1.0
    recurrence: bool = False
    feedback: bool = False
    closed_at: int | None = None  # the step at which the input is negative, which closes the gates
    noise_std: float = 0.0

    def problem(self) -> FrozenProblem:
        net = Network(
            W=_W if self.recurrence else np.zeros((2, 2)),
            W_in=_W_IN,
            W_fb=_W_FB[:, : self.outputs] if self.feedback else np.zeros((2, self.outputs)),
            W_out=_W_OUT[: self.outputs],
            tau_ms=_TAU_MS,
            dt_ms=self.alpha * _TAU_MS,
            noise_std=self.noise_std,
        )
        u = _INPUTS[: self.steps, : self.trials, None].copy()
        if self.closed_at is not None:
            u[self.closed_at] *= -1
        target = _TARGETS[: self.steps, : self.trials, None] + np.arange(self.outputs)
        return FrozenProblem(net, u, target, net.draw_noise(self.steps, self.trials, 0))


_TWO_STEPS = partial(Case, steps=2)
_EVERY_PATH = partial(Case, alpha=0.25, recurrence=True, feedback=True)
CASES = (
    Case("one step, with alpha = 1", "Nothing travels through time here. How does the error reach y, r and h?"),
    Case("one step, with alpha = 0.25", "By what does r[t] multiply relu(h[t])?", alpha=0.25),
    Case("one step, with closed gates", "What is the slope of the ReLU where h < 0?", closed_at=0),
    Case("one step, with two trials", "Do you add up the trials, and divide once by their number?", trials=2),
    Case("one step, with two outputs", "Is your loss a mean over the outputs, and does each reach r?", outputs=2),
    _TWO_STEPS("two steps, with no leak, recurrence or feedback", "Are both shares added, with nothing between them?"),
    _TWO_STEPS("two steps, joined by the leak alone", "By what factor does r[0] feed r[1]?", alpha=0.25),
    _TWO_STEPS("two steps, joined by W alone", "Which adjoint comes back through W to r[0]?", recurrence=True),
    _TWO_STEPS("two steps, joined by the feedback alone", "What comes back through W_fb to y[0]?", feedback=True),
    _TWO_STEPS("two steps, with gates closed at step 1", "Does the leak go round the gate?", alpha=0.25, closed_at=1),
    _EVERY_PATH("two steps, with leak, recurrence and feedback", "Each path is right alone. Are they added?", steps=2),
    _EVERY_PATH("three steps, with gates closed at step 1", "Is the whole adjoint handed on?", steps=3, closed_at=1),
    _TWO_STEPS("two steps and two trials", "Does each trial keep its own adjoints?", trials=2, alpha=0.25),
    Case("one step, with noise", "h has noise. Do you take the gates from the trace?", closed_at=0, noise_std=30.0),
)


@dataclass(frozen=True)
class SmallestCase:
    """The first case that fails. `numbers` has the whole problem, then each wrong gradient beside the right one."""

    title: str
    question: str
    numbers: tuple[str, ...]

    def __str__(self) -> str:
        indented = [f"  {line}" for line in self.numbers]
        return "\n".join([f"Smallest case that fails: {self.title}.", *indented])


def smallest_failing_case(backward: Backward) -> SmallestCase | None:
    for case in CASES:
        problem = case.problem()
        try:
            theirs = problem.answer(backward)
        except Exception:  # code that cannot run with a size of 1 may still show its mistake on a later case
            continue
        if problem.wrong_in(theirs):
            return SmallestCase(case.title, case.question, tuple(_numbers(problem, theirs)))
    return None


def _numbers(problem: FrozenProblem, theirs: Params) -> Iterator[str]:
    trace = problem.trace
    yield f"alpha = {problem.net.alpha:g}, {_named(**problem.net.params)}"
    for t, b in np.ndindex(problem.u.shape[:2]):
        place = f"t = {t}, trial {b}" if problem.u.shape[1] > 1 else f"t = {t}"
        values = _named(u=problem.u[t, b], h=trace.h[t, b], r=trace.r[t, b], y=trace.y[t, b])
        yield f"{place}: {values}, {_named(target=problem.target[t, b])}"
    for name in problem.wrong_in(theirs):
        yield f"gradient of {name}: yours is {_text(theirs[name])}, expected {_text(problem.right[name])}"


def _named(**arrays: Array) -> str:
    return ", ".join(f"{name} = {_text(array)}" for name, array in arrays.items())


def _text(array: Array) -> str:
    if array.ndim == 0:
        return f"{array + 0.0:.6g}"  # adding zero turns −0 into 0
    return f"[{', '.join(map(_text, array))}]"
