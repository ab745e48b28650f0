"""Slips in the last part of a backward pass, where each step's share is added to a gradient.

Each array is tried alone, with the right adjoints, so a slip is recognised in whichever of the four lines it stands.
"""

from collections.abc import Iterator

import numpy as np

from rnncount.core.arrays import Array
from rnncount.teaching.attempt import Attempt, agree

_ADD_UP = "Every step uses the same weights, so add each share with += where = would overwrite the one before."
_WHOLE_LOOP = "The loop must visit every t from T - 1 down to 0."


def slips_in_sums(attempt: Attempt) -> dict[str, str]:
    """A sentence for each wrong array that a slip explains."""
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

    limit = np.abs(attempt.theirs[name]).max()
    clipped = f"is clipped at {limit:g}. Return the gradient as it is: clipping belongs to the training loop."
    yield clipped, attempt.right[name].clip(-limit, limit)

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
