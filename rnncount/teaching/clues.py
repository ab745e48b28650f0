"""What can be told about a wrong gradient: first the classic mistakes, and then anything else that shows in it."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from rnncount.core.arrays import Array, Params, flatten, generator
from rnncount.gradients.check import GradientReport
from rnncount.teaching import mistakes
from rnncount.teaching.attempt import Attempt, Backward, agree, scaled
from rnncount.teaching.mistakes import Mistake
from rnncount.teaching.problems import FrozenProblem

_ALPHA_WRITTEN_IN = Mistake("alpha written in", "alpha differs from network to network; read it from net.alpha", ())
NO_MATCH = "It matches none of the classic mistakes."
_PATTERN = re.compile("the true one|wrong sign|transposed|all zeros|NaN|swapped|copy of|is missing|shifted|reversed")
_TOO_SMALL_TO_CLIP = 2.0**-40  # it more than undoes the scale of the loud problem
_ADD_UP = "Every step uses the same weights, so add each share with += where = would overwrite the one before."
_WHOLE_LOOP = "The loop must visit every t from T - 1 down to 0."


def explain_failure(
    backward: Backward, attempt: Attempt, report: GradientReport, first: FrozenProblem
) -> tuple[tuple[Mistake, ...], tuple[str, ...]]:
    """The classic mistakes that give the wrong gradient, or else clues. `first` is the first problem that was tried."""
    problem = attempt.problem
    if problem is first:  # every classic mistake shows on it
        classic = mistakes.diagnose(problem.net, problem.u, attempt.trace, problem.target, attempt.theirs)
        if classic:
            return classic, ()
    if _differ(attempt.theirs, attempt.again(backward, problem.net)):
        return (), ("Two calls with the same arguments give different gradients. Start from zero in every call.",)
    if attempt.wrong and not Attempt(backward, scaled(problem, _TOO_SMALL_TO_CLIP)).wrong:
        return (), (f"{_how_clipped(attempt)} Return the gradient as it is: clipping belongs to the training loop.",)
    if problem is not first:
        other_alpha = first.net.replace(dt_ms=problem.net.dt_ms, tau_ms=problem.net.tau_ms)
        if Attempt(backward, FrozenProblem(other_alpha, first.u, first.target, generator(0))).wrong:
            return (_ALPHA_WRITTEN_IN,), ()
        advice = "Take every size from the arrays, and go back through all the steps, however many there are."
        return (), (f"It is right with {first}, but wrong with {problem}. {advice}",)

    clues = _merged({**patterns_in(report), **_slips_in_sums(attempt)}) + list(_unread(backward, attempt))
    return (), tuple(clues or [f"{NO_MATCH} {_where_to_look(attempt.wrong)}"])


def patterns_in(report: GradientReport) -> dict[str, str]:
    """What the gradient checker sees in each wrong array, without its guesses at the cause, which know no network."""
    findings = {name: re.split("[;:]", sentence)[0].removesuffix(".") for name, sentence in report.diagnosis.items()}
    return {name: f"{finding}." for name, finding in findings.items() if _PATTERN.search(finding)}


def _differ(grads: Params, others: Params) -> bool:
    return not all(np.allclose(grads[name], others[name], rtol=1e-9, atol=0, equal_nan=True) for name in grads)


def _how_clipped(attempt: Attempt) -> str:
    """For a gradient that is right while it is small."""
    theirs = flatten(attempt.theirs)
    right = flatten(attempt.right)
    limit = np.abs(theirs).max()
    if agree(theirs, right.clip(-limit, limit)):
        return f"The gradient is clipped at {limit:g}."
    length = np.linalg.norm(theirs)
    if agree(theirs, right * length / np.linalg.norm(right)):
        return f"The gradient is clipped to a length of {length:g}."
    return "The gradient is right while it is small, and wrong when it is large, so an array or an adjoint is clipped."


def _merged(sentences: dict[str, str]) -> list[str]:
    """Arrays of which the same is said share one sentence."""
    arrays_by_fault: dict[str, list[str]] = {}
    for name, sentence in sentences.items():
        arrays_by_fault.setdefault(sentence.removeprefix(f"The gradient of {name} "), []).append(name)
    return [f"The gradient of {_listed(names)} {fault}" for fault, names in arrays_by_fault.items()]


def _unread(backward: Backward, attempt: Attempt) -> Iterator[str]:
    """Names each part of the network that can change without changing the student's gradient."""
    if not all(np.isfinite(gradient).all() and gradient.any() for gradient in attempt.theirs.values()):
        return
    net = attempt.problem.net
    changes: dict[str, dict[str, Any]] = {
        "alpha": {"dt_ms": net.dt_ms / 2},
        "W": {"W": net.W / 2},
        "W_fb": {"W_fb": net.W_fb / 2},
        "W_out": {"W_out": net.W_out / 2},
    }
    for name, change in changes.items():
        if not _differ(attempt.theirs, attempt.again(backward, net.replace(**change))):
            yield f"Your gradient stays the same when net.{name} changes. Is it left out, or written in as a number?"


def _where_to_look(wrong: list[str]) -> str:
    """The gradient of W_out needs dL_dy and the other three need dL_dh, so which are wrong says where to look."""
    if not wrong:
        return "The largest entries are right, so the error is small: the table shows the worst entry."
    if "W_out" not in wrong and len(wrong) == 3:
        return "W_out is right, so dL_dy is right: look at the dL_dh that goes into the other three sums."
    if len(wrong) == 4:
        return "All four gradients are wrong, which points to the adjoints."
    return f"The other gradients are right, and so are the adjoints: look at what you add to {_listed(wrong)}."


def _listed(names: list[str]) -> str:
    return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else names[0]


def _slips_in_sums(attempt: Attempt) -> dict[str, str]:
    """A sentence for each wrong array that a slip explains, in the lines that add each step's share to a gradient.

    Each array is tried alone, with the right adjoints, so a slip is recognised in whichever of the lines it stands.
    """
    sentences = {}
    for name in attempt.wrong:
        for slip, gradient in _slips(attempt, name):
            if agree(attempt.theirs[name], gradient):
                sentences[name] = f"The gradient of {name} {slip}"
                break
    return sentences


def _slips(attempt: Attempt, name: str) -> Iterator[tuple[str, Array]]:
    """What each slip is, and the gradient that it gives."""
    problem = attempt.problem
    trace = attempt.trace
    adjoint = attempt.adjoints.dL_dy if name == "W_out" else attempt.adjoints.dL_dh
    symbol, values, lag = {
        "W": ("r", trace.r, 1),
        "W_in": ("u", problem.u, 0),
        "W_fb": ("y", trace.y, 1),
        "W_out": ("r", trace.r, 0),
    }[name]

    def shares_of(read: Array) -> Array:
        return np.einsum("tbi,tbj->tbij", adjoint, read)

    shares = shares_of(_delayed(values, lag))
    yield from _parts_left_out(shares)

    for size, axis in zip(shares.shape, ("steps", "trials")):
        once = f"{size} is the number of {axis}, and dL_dy holds the mean's division already."
        yield f"is divided by {size} once too often: {once}", attempt.right[name] / size

    if lag:
        wrapped = np.roll(values, 1, axis=0)
        wraps = (
            f"is wrong at t = 0 alone: there {symbol}[t-1] is {symbol}[-1], which wraps round to the last step. "
            f"Before the first step {symbol} is zero."
        )
        yield wraps, shares_of(wrapped).sum(axis=(0, 1))
        clamped = np.concatenate([values[:1], values[:-1]])
        yield (
            f"reads {symbol}[0] at t = 0, but before the first step {symbol} is zero.",
            shares_of(clamped).sum(axis=(0, 1)),
        )

    index = {-1: "t+1", 0: "t", 1: "t-1", 2: "t-2"}
    for used in (lag - 1, lag + 1):
        off = f"is off by one step: it reads {symbol}[{index[used]}], but {name} multiplies {symbol}[{index[lag]}]."
        for read in (_delayed(values, used), np.roll(values, used, axis=0)):
            by_step = shares_of(read).sum(axis=1)
            yield off, by_step.sum(axis=0)
            yield off, by_step[1:].sum(axis=0)  # under `if t > 0`


def _parts_left_out(shares: Array) -> Iterator[tuple[str, Array]]:
    """`shares` has the share of every step and trial: (T, B, rows, columns)."""
    zero = "is zero everywhere. Either nothing is added to it, or = in place of += keeps only step 0's share, a zero."
    if shares[0].any():
        zero = "is zero everywhere: nothing is added to it."
    yield zero, np.zeros_like(shares[0, 0])

    for step, t in (("step 0", 0), ("step 1", 1), ("the last step", -1)):
        yield f"holds the share of {step} alone. {_ADD_UP}", shares[t].sum(axis=0)
        yield f"holds the share of {step} in the last trial alone. {_ADD_UP}", shares[t, -1]
    for trial, b in (("first", 0), ("last", -1)):
        yield f"holds the shares of the {trial} trial alone. Add up all the trials.", shares[:, b].sum(axis=0)
    yield f"lacks the share of step 0. {_WHOLE_LOOP}", shares[1:].sum(axis=(0, 1))
    yield f"lacks the share of step 1. {_WHOLE_LOOP}", np.delete(shares, 1, axis=0).sum(axis=(0, 1))
    yield f"lacks the share of the last step. {_WHOLE_LOOP}", shares[:-1].sum(axis=(0, 1))


def _delayed(values: Array, lag: int) -> Array:
    """values[t − lag] at each t, and zero where there is no such step."""
    padded = np.pad(values, ((2, 2), (0, 0), (0, 0)))
    return padded[2 - lag :][: len(values)]
