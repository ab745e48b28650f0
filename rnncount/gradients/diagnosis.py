"""What is wrong with a gradient, in plain sentences, from its values alone."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from rnncount.core.arrays import Array

_LISTED = 6  # entries or rows named in one sentence
_SHIFTS = (1, -1, 2, -2, 3, -3)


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


def diagnose(
    claimed: Mapping[Any, Any],
    trusted: Mapping[Any, Any],
    *,
    tolerance: float = 1e-6,
    errors: Mapping[Any, Any] | None = None,
    lengths: Mapping[int, str] | None = None,
) -> dict[Any, str]:
    """One sentence for each array of `claimed` that differs from the array of the same name in `trusted`.

    `trusted` may hold NaN for entries that are not known, and `errors` how far each entry may be off (by default,
    rounding beside the array's largest). `lengths` names numbers that may turn up as factors: {32: "the batch size"}.

    >>> W = np.array([[1.0, 2.0], [3.0, 4.0]])
    >>> diagnose({"W": W.T, "b": -W[0], "c": W[1]}, {"W": W, "b": W[0], "c": W[1]})
    {'W': 'The gradient of W is transposed.', 'b': 'The gradient of b has the wrong sign (a factor of -1).'}
    """
    gradients = {name: np.asarray(claimed[name], float) for name in trusted}
    truths = {}
    for name in trusted:
        values = np.asarray(trusted[name], float)
        rounding = 1e-13 * np.abs(values[np.isfinite(values)]).max(initial=0.0)
        truths[name] = _Truth(values, tolerance * np.abs(values) + (rounding if errors is None else errors[name]))

    sentences = {}
    with np.errstate(all="ignore"):
        for name, truth in truths.items():
            g = gradients[name]
            if g.shape != truth.values.shape:
                fault = wrong_shape(g.shape, truth.values.shape)
            elif truth.differs(g).any() or not np.isfinite(g).all():
                fault = (
                    _not_finite(g)
                    or _all_zeros(g)
                    or _swapped(name, gradients, truths)
                    or _factor(g, truth, {**_axis_lengths(name, truths), **(lengths or {})})
                    or _transposed(g, truth)
                    or _missing(g, truth)
                    or _shifted(g, truth)
                    or _some_entries(g, truth)
                )
            else:
                continue
            sentences[name] = f"The gradient of {name} {fault}."
    return sentences


def wrong_shape(claimed: tuple[int, ...], wanted: tuple[int, ...]) -> str:
    hint = ": it looks transposed" if claimed == wanted[::-1] else ""
    return f"has shape {claimed}, but the parameter has shape {wanted}{hint}"


def _not_finite(g: Array) -> str | None:
    bad = ~np.isfinite(g)
    return f"is NaN or infinite at {_entries(bad)}" if bad.any() else None


def _all_zeros(g: Array) -> str | None:
    return None if g.any() else "is all zeros, but the loss depends on it"


def _swapped(name: Any, gradients: dict[Any, Array], truths: dict[Any, _Truth]) -> str | None:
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
    lengths = {}
    for owner in [*truths, name]:
        values = truths[owner].values
        lengths[values.size] = f"the number of entries of {owner}"
    for owner in [*truths, name]:
        for axis, length in reversed(list(enumerate(truths[owner].values.shape))):
            lengths[length] = f"the length of axis {axis} of {owner}"
    return lengths


def _factor(g: Array, truth: _Truth, lengths: dict[int, str]) -> str | None:
    if not truth.nonzero.any():
        return None
    surest = np.argmin(np.where(truth.nonzero, truth.margin / np.abs(truth.values), np.inf))
    factor = g.flat[surest] / truth.values.flat[surest]
    if factor == 0:
        return None
    doubt = abs(truth.margin.flat[surest] / truth.values.flat[surest])
    widened = _Truth(truth.values, truth.margin + doubt * np.abs(truth.values))
    if not widened.fits(g / factor, witnesses=min(2, g.size)) or abs(factor - 1) <= 2 * doubt:
        return None

    sign = "-" if factor < 0 else ""
    larger = abs(factor) > 1
    ratio = abs(factor) if larger else 1 / abs(factor)
    whole = np.rint(ratio)
    if not abs(ratio - whole) <= min(2 * doubt * ratio, 0.05) or whole > 1e6:
        return f"is {factor:.6g} times the true one"
    n = int(whole)
    if n == 1 and sign:
        return "has the wrong sign (a factor of -1)"
    fault = (
        f"is {sign}{n} times the true one" if larger else f"is {sign}1/{n} of the true one (a factor of {factor:.3g})"
    )
    if n > 1 and n in lengths:
        fault += f"; {n} is {lengths[n]}, so a sum and a mean may be mixed up"
    return fault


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
            return f"is missing {_slices(at_fault, axis, g.ndim)}, where it holds only zeros"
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


def _some_entries(g: Array, truth: _Truth) -> str:
    wrong = truth.differs(g)
    n_wrong = int(wrong.sum())
    n_known = int(np.sum(~np.isnan(truth.values)))
    if n_wrong == n_known > 1 or n_wrong > max(_LISTED, 0.9 * n_known):
        return f"is wrong in {n_wrong} of the {n_known} entries compared, and no simple pattern fits"
    for axis in range(g.ndim):
        at_fault = _slices_with(wrong, axis)
        known_there = np.sum(~np.isnan(np.take(truth.values, at_fault, axis)))
        if n_wrong == known_there and n_wrong >= 2 * len(at_fault) and len(at_fault) <= _LISTED:
            return f"is wrong only in {_slices(at_fault, axis, g.ndim)}"
    fault = f"is wrong in {n_wrong} of the {n_known} entries compared, at {_entries(wrong)}"
    if not g[wrong].any():
        return f"{fault}, where it is zero"
    if not truth.nonzero[wrong].any():
        return f"{fault}, where it should be zero"
    return fault


def _slices_with(flags: Array, axis: int) -> Array:
    return np.unique(np.nonzero(flags)[axis])


def _slices(indices: Array, axis: int, ndim: int) -> str:
    plural = "s" if len(indices) > 1 else ""
    listed = _listed([str(index) for index in indices[:_LISTED]], len(indices))
    if ndim == 2:
        return f"{('row', 'column')[axis]}{plural} {listed}"
    return f"slice{plural} {listed} along axis {axis}"


def _entries(flags: Array) -> str:
    indices = np.argwhere(flags)
    return _listed([str(tuple(index.tolist())) for index in indices[:_LISTED]], len(indices))


def _listed(first: list[str], total: int) -> str:
    return ", ".join(first) + (f" and {total - len(first)} more" if total > len(first) else "")
