"""Trying a student's backward pass: on any one problem, and on ever larger ones to find the smallest that it fails.

The small cases have two neurons and round numbers, so that a student can work one with a pencil. Each brings in one
thing that those before it lack, so the first that fails says which term to look at.
"""

import copy
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from rnncount.core.arrays import Array, Params, generator, real_array
from rnncount.core.errors import require
from rnncount.rnn import bptt
from rnncount.rnn.losses import squared_error
from rnncount.rnn.network import Network
from rnncount.teaching.problems import FrozenProblem

Backward = Callable[..., Any]


class Attempt:
    """`theirs` and `right` are the gradients on `problem`, and `wrong` names the arrays in which they differ."""

    def __init__(self, backward: Backward, problem: FrozenProblem) -> None:
        self.problem = problem
        self.trace = problem.trace(problem.net.params)
        self.theirs = self.again(backward, problem.net)
        self.adjoints = bptt.backward(problem.net, self.trace, squared_error(self.trace.y, problem.target)[1])
        self.right = bptt.gradients(problem.net, problem.u, self.trace, self.adjoints)
        self.wrong = [name for name in self.right if not agree(self.theirs[name], self.right[name])]

    def again(self, backward: Backward, net: Network) -> Params:
        """What `backward` gives for the same trace when it is handed `net`. It gets copies, which it may change."""
        result = backward(*copy.deepcopy((net, self.problem.u, self.trace, self.problem.target)))
        return checked_gradients(result, net.params)


def agree(found: Array, expected: Array, tolerance: float = 1e-6) -> bool:
    return bool(np.abs(found - expected).max() <= tolerance * np.abs(expected).max())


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


CASES = (
    Case(
        "one step, with alpha = 1",
        "Nothing travels through time here. Follow the error from the loss to y, r and h, and check what each weight "
        "reads: before the first step, r and y are zero.",
    ),
    Case("one step, with alpha = 0.25", "What is new is alpha. By what does r[t] multiply relu(h[t])?", alpha=0.25),
    Case("one step, with closed gates", "What is new is h < 0. What is the slope of the ReLU there?", closed_at=0),
    Case(
        "one step, with two trials",
        "What is new is a second trial. Do you add up the trials, and divide once by their number?",
        trials=2,
    ),
    Case(
        "one step, with two outputs",
        "What is new is a second output. Is the loss a mean over the outputs too, and does each reach r?",
        outputs=2,
    ),
    Case(
        "two steps, with no leak, recurrence or feedback",
        "Nothing should pass between the steps here: is your leak zero when alpha is 1? Then look at the sum over "
        "time: are both shares added, is the loss a mean over the steps, and does each weight read the right step?",
        steps=2,
    ),
    Case(
        "two steps, joined by the leak alone",
        "What is new is the leak. r[0] feeds r[1] directly: by what factor, and does that reach dL_dr of step 0?",
        steps=2,
        alpha=0.25,
    ),
    Case(
        "two steps, joined by W alone (no leak, no feedback)",
        "What is new is W. r[0] feeds h[1] through it: which adjoint comes back that way, and through W or W.T?",
        steps=2,
        recurrence=True,
    ),
    Case(
        "two steps, joined by the feedback alone (no leak, W = 0)",
        "What is new is the feedback. y[0] feeds h[1] through W_fb: does that reach dL_dy of step 0, and from there "
        "both W_out and r[0]?",
        steps=2,
        feedback=True,
    ),
    Case(
        "two steps, with a leak and the gates closed at step 1",
        "What is new is a gate that closes. It belongs to the h of its own step, and the leak goes round it.",
        steps=2,
        alpha=0.25,
        closed_at=1,
    ),
    Case(
        "two steps, with leak, recurrence and feedback",
        "Each path is right alone, but not all together. Are they added, and does alpha enter each as often as it "
        "does in the forward pass?",
        steps=2,
        alpha=0.25,
        recurrence=True,
        feedback=True,
    ),
    Case(
        "three steps, with every path, and the gates closed at step 1",
        "Credit goes back one step rightly, but not two. Do you hand on the whole adjoint of step t + 1, with all "
        "that it collected from later steps, and is each path gated where the forward pass is?",
        steps=3,
        alpha=0.25,
        recurrence=True,
        feedback=True,
        closed_at=1,
    ),
    Case(
        "two steps and two trials",
        "What is new is several trials of several steps. Does each trial start afresh, and keep its adjoints apart?",
        steps=2,
        trials=2,
        alpha=0.25,
    ),
    Case(
        "one step, with noise",
        "What is new is the noise in h. You are not handed it, so take h, the gates and the rates from the trace.",
        closed_at=0,
        noise_std=30.0,
    ),
)


@dataclass(frozen=True)
class SmallestCase:
    """The first case that fails. `numbers` has the whole problem, then each wrong gradient beside the right one."""

    title: str
    question: str
    numbers: tuple[str, ...]

    def __str__(self) -> str:
        indented = [f"  {line}" for line in self.numbers]
        return "\n".join([f"Smallest case that fails: {self.title}.", *indented, self.question])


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
