"""Trying a student's backward pass: on any one problem, and on ever larger ones to find the smallest that it fails.

The small cases have two neurons and round numbers, so that a student can work one with a pencil. Each brings in one
thing that those before it lack, so the first that fails says which term to look at.
"""

import copy
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from rnncount.core.arrays import Array, Params, generator, real_array
from rnncount.core.errors import require
from rnncount.rnn.network import Network
from rnncount.teaching.course.checking import same
from rnncount.teaching.course.notebooks import solution
from rnncount.teaching.problems import FrozenProblem

Backward = Callable[..., Any]


class Attempt:
    """`theirs` and `right` are the gradients on `problem`, and `wrong` names the arrays in which they differ."""

    def __init__(self, backward: Backward, problem: FrozenProblem) -> None:
        self.problem = problem
        self.trace = problem.trace(problem.net.params)
        self.arguments = (problem.net, problem.u, self.trace, problem.target)
        self.theirs = self.again(backward, problem.net)
        self.right = solution(2, "backward")(*self.arguments)
        self.wrong = [name for name in self.right if not same(self.theirs[name], self.right[name])]

    def again(self, backward: Backward, net: Network) -> Params:
        """What `backward` gives for the same trace when it is handed `net`. It gets copies, which it may change."""
        result = backward(*copy.deepcopy((net, *self.arguments[1:])))
        return checked_gradients(result, net.params)


def scaled(problem: FrozenProblem, factor: float) -> FrozenProblem:
    """A ReLU network has no scale of its own: here every value is `factor` times as large, and no gate changes."""
    other = FrozenProblem(problem.net, factor * problem.u, factor * problem.target, generator(0))
    other.noise = factor * problem.noise
    return other


def checked_gradients(result: Any, params: Params) -> Params:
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
        return FrozenProblem(net, u, target, generator(0))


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
        try:
            attempt = Attempt(backward, case.problem())
        except Exception:  # code that cannot run with a size of 1 may still show its mistake on a later case
            continue
        if attempt.wrong:
            return SmallestCase(case.title, case.question, tuple(_numbers(attempt)))
    return None


def _numbers(attempt: Attempt) -> Iterator[str]:
    problem = attempt.problem
    trace = attempt.trace
    yield f"alpha = {problem.net.alpha:g}, {_named(**problem.net.params)}"
    for t, b in np.ndindex(problem.u.shape[:2]):
        place = f"t = {t}, trial {b}" if problem.u.shape[1] > 1 else f"t = {t}"
        values = _named(u=problem.u[t, b], h=trace.h[t, b], r=trace.r[t, b], y=trace.y[t, b])
        yield f"{place}: {values}, {_named(target=problem.target[t, b])}"
    for name in attempt.wrong:
        yield f"gradient of {name}: yours is {_text(attempt.theirs[name])}, expected {_text(attempt.right[name])}"


def _named(**arrays: Array) -> str:
    return ", ".join(f"{name} = {_text(array)}" for name, array in arrays.items())


def _text(array: Array) -> str:
    if array.ndim == 0:
        return f"{array + 0.0:.6g}"  # adding zero turns −0 into 0
    return f"[{', '.join(map(_text, array))}]"
