"""What is wrong with the gradient of one array, in plain sentences, from its values alone."""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rnncount.core.arrays import Array

_LISTED = 6  # entries or rows named in one sentence
_SHIFTS = (1, -1, 2, -2, 3, -3)
_NEARLY_WHOLE = 0.05  # a factor that was measured coarsely is not rounded further than this
_NEARLY_ALL = 0.9  # with more of the entries wrong than this, the few right ones are no pattern
_ROUND = 1e-5  # PyTorch divides by norm + 1e-6, so a clipped norm is a hair under its limit


@dataclass(frozen=True)
class Fault:
    words: str  # what follows "The gradient of W"
    factor: float | None = None  # if it is a multiple of the true one
    shapeless: bool = False  # many entries are wrong, in no pattern


@dataclass(frozen=True)
class _Truth:
    values: Array  # NaN where unknown
    margin: Array  # a gradient within this of the values is right

    def differs(self, gradient: Array) -> Array:
        return ~np.isnan(self.values) & ~(np.abs(gradient - self.values) <= self.margin)

    @property
    def nonzero(self) -> Array:
        return np.abs(self.values) > self.margin

    def fits(self, gradient: Array, where: Any = True, witnesses: int = 2) -> bool:
        """Zeros fit nearly any story, and so does a single number: several others must bear it out."""
        if gradient.shape != self.values.shape:
            return False
        return not (self.differs(gradient) & where).any() and np.sum(self.nonzero & where) >= witnesses


def find_faults(claimed: Mapping, trusted: Mapping, margins: Mapping, lengths: Mapping[int, str]) -> dict[Any, Fault]:
    """`trusted` holds NaN where nothing was measured. `lengths` names numbers that may turn up as factors."""
    truths = {name: _Truth(trusted[name], margins[name]) for name in trusted}
    faults = {}
    for name, truth in truths.items():
        g = claimed[name]
        if not np.isfinite(g).all():
            faults[name] = Fault(f"is NaN or infinite at {listed_entries(~np.isfinite(g))}")
        elif truth.differs(g).any():
            fault = (
                (not g.any() and "is all zeros, but the loss depends on it")
                or _swapped(name, claimed, truths)
                or _factor(g, truth, {**_axis_lengths(name, truths), **lengths})
                or _clipped(g, truth)
                or _transposed(g, truth)
                or _missing(g, truth)
                or _shifted(g, truth)
                or _right_at_the_end(g, truth)
                or _some_entries(g, truth)
            )
            faults[name] = fault if isinstance(fault, Fault) else Fault(fault)
    return faults


def is_round(number: float) -> bool:
    """Whether a person may have chosen it as a limit, such as 5 or 0.25."""
    return math.isclose(number, float(f"{number:.2g}"), rel_tol=_ROUND)


def _swapped(name: Any, gradients: Mapping, truths: dict[Any, _Truth]) -> str | None:
    for other, truth in truths.items():
        if other == name or not truth.fits(gradients[name], witnesses=1):
            continue
        if truths[name].fits(gradients[other], witnesses=1):
            return f"is swapped with that of {other}"
        if truth.fits(gradients[name]) and np.ptp(gradients[name]) > 0:
            return f"is a copy of the true gradient of {other}"
    return None


def _axis_lengths(name: Any, truths: dict[Any, _Truth]) -> dict[int, str]:
    """What each length is the length of. The array's own axes come last, and so take precedence."""
    lengths = {truths[owner].values.size: f"the number of entries of {owner}" for owner in [*truths, name]}
    for owner in [*truths, name]:
        for axis, length in reversed(list(enumerate(truths[owner].values.shape))):
            lengths[length] = f"the length of axis {axis} of {owner}"
    return lengths


def _factor(g: Array, truth: _Truth, lengths: dict[int, str]) -> Fault | None:
    if not truth.nonzero.any():
        return None
    surest = np.argmin(np.where(truth.nonzero, truth.margin / np.abs(truth.values), np.inf))
    factor = g.flat[surest] / truth.values.flat[surest]
    doubt = abs(truth.margin.flat[surest] / truth.values.flat[surest])
    widened = _Truth(truth.values, truth.margin + doubt * np.abs(truth.values))
    if factor == 0 or abs(factor - 1) <= 2 * doubt or not widened.fits(g / factor, witnesses=min(2, g.size)):
        return None
    return Fault(_factor_in_words(factor, doubt, lengths), factor)


def _factor_in_words(factor: float, doubt: float, lengths: dict[int, str]) -> str:
    sign = "-" if factor < 0 else ""
    larger = abs(factor) > 1
    ratio = abs(factor) if larger else 1 / abs(factor)
    whole = np.rint(ratio)
    if not abs(ratio - whole) <= min(2 * doubt * ratio, _NEARLY_WHOLE) or doubt * ratio > 1 / 2:
        return f"is {factor:.6g} times the true one"
    n = int(whole)
    if n == 1 and sign:
        return "has the wrong sign (a factor of -1)"
    fault = f"is {sign}{n} times the true one"
    if not larger:
        fault = f"is {sign}1/{n} of the true one (a factor of {factor:.3g})"
    if n > 1 and n in lengths:
        fault += f"; {n} is {lengths[n]}, so a sum and a mean may be mixed up"
    return fault


def _clipped(g: Array, truth: _Truth) -> str | None:
    limit = float(np.abs(g).max())
    at_limit = np.abs(g) == limit
    if replace(truth, values=truth.values.clip(-limit, limit)).fits(g) and (at_limit.sum() > 1 or is_round(limit)):
        return f"is clipped at ±{limit:.6g}, at {listed_entries(at_limit)}; check it before it is clipped"
    return None


def _transposed(g: Array, truth: _Truth) -> str | None:
    for first, second in itertools.combinations(range(g.ndim), 2):
        if truth.fits(g.swapaxes(first, second)):
            return "is transposed" if g.ndim == 2 else f"has axes {first} and {second} transposed"
    if truth.fits(g.reshape(g.shape[::-1]).T):
        return "is transposed, and then reshaped to fit"
    return None


def _missing(g: Array, truth: _Truth) -> str | None:
    wrong = truth.differs(g)
    for axis in range(g.ndim):
        at_fault = _slices_with(wrong, axis)
        if not np.take(g, at_fault, axis).any() and len(at_fault) < g.shape[axis] < g.size:
            is_the_start = at_fault[-1] == len(at_fault) - 1 > 0
            hint = "; if that axis is time, the backward pass is truncated" if is_the_start else ""
            return f"is missing {_slices(at_fault, axis, g.ndim)}, where it holds only zeros{hint}"
    return None


def _shifted(g: Array, truth: _Truth) -> str | None:
    for axis, length in enumerate(g.shape):
        places: Array = np.indices(g.shape, sparse=True)[axis]
        for shift in _SHIFTS:
            # What a shift pushes over the edge may wrap round or be lost.
            kept = (places + shift >= 0) & (places + shift < length)
            moved_back = np.roll(g, -shift, axis)
            if (truth.differs(g) & kept).any() and truth.fits(moved_back, kept):
                return f"is shifted by {shift:+d} along axis {axis}: what belongs at i stands at i{shift:+d}"
        if truth.fits(np.flip(g, axis)):
            return f"is reversed along axis {axis}"
    return None


def _right_at_the_end(g: Array, truth: _Truth) -> str | None:
    """The gradient of a sequence of inputs needs no adjoint from a later step at its last step alone."""
    for axis, length in enumerate(g.shape):
        is_last = np.indices(g.shape, sparse=True)[axis] == length - 1
        if truth.fits(g, is_last) and len(_slices_with(truth.differs(g), axis)) == length - 1 > 1:
            hint = "if that is time, look at how the adjoint is carried back to the step before"
            return f"is right only at the end of axis {axis}; {hint}"
    return None


def _some_entries(g: Array, truth: _Truth) -> Fault:
    wrong = truth.differs(g)
    n_wrong = int(wrong.sum())
    words = f"is wrong in {n_wrong} of the {np.sum(~np.isnan(truth.values))} entries compared"
    n_telling = np.sum(wrong | truth.nonzero)  # the unused rows of an embedding are right whatever the fault
    if n_wrong > max(1, _NEARLY_ALL * n_telling) and truth.nonzero[wrong].any():
        return Fault(f"{words}, and no simple pattern fits", shapeless=True)
    is_most = n_wrong > max(_LISTED, n_telling / 2)
    for axis in range(g.ndim):
        at_fault = _slices_with(wrong, axis)
        known_there = np.sum(~np.isnan(np.take(truth.values, at_fault, axis)))
        if n_wrong == known_there and n_wrong >= 2 * len(at_fault) and len(at_fault) <= _LISTED:
            return Fault(f"is wrong only in {_slices(at_fault, axis, g.ndim)}", shapeless=is_most)
    words += f", at {listed_entries(wrong)}"
    if not g[wrong].any():
        return Fault(f"{words}, where it is zero")
    if not truth.nonzero[wrong].any():
        return Fault(f"{words}, where it should be zero")
    return Fault(words, shapeless=is_most)


def _slices_with(flags: Array, axis: int) -> Array:
    return np.unique(np.nonzero(flags)[axis])


def _slices(indices: Array, axis: int, ndim: int) -> str:
    which = ("s " if len(indices) > 1 else " ") + _first_few([str(index) for index in indices[:_LISTED]], len(indices))
    return ("row", "column")[axis] + which if ndim == 2 else f"slice{which} along axis {axis}"


def listed_entries(flags: Array) -> str:
    indices = np.argwhere(flags)
    return _first_few([str(tuple(index.tolist())) for index in indices[:_LISTED]], len(indices))


def _first_few(first: list[str], total: int) -> str:
    return ", ".join(first) + (f" and {total - len(first)} more" if total > len(first) else "")


def listed(names: list[Any]) -> str:
    return " and ".join(filter(None, [", ".join(map(str, names[:-1])), str(names[-1])]))
