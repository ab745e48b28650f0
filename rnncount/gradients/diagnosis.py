"""What is wrong with a gradient: first the pattern in each array, and then where in the backward pass to look."""

import itertools
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rnncount.core.arrays import Array
from rnncount.gradients.verdicts import COARSEST

# Other values for some arrays → how far off the wrong arrays' gradient is there: 0 if it is right, NaN if unknown.
Experiment = Callable[[dict[Any, Array]], float]

_LISTED = 6  # entries or rows named in one sentence
_SHIFTS = (1, -1, 2, -2, 3, -3)
_NEARLY_WHOLE = 0.05  # a factor that was measured coarsely is not rounded further than this
_NEARLY_ALL = 0.9  # with more of the entries wrong than this, the few right ones are no pattern
_ROUND = 1e-5  # PyTorch divides by norm + 1e-6, so a clipped norm is a hair under its limit
_GATES = (1, 2, 3, 4)  # square blocks in a recurrent matrix: a GRU has three, and an LSTM four
_WEAK, _WEAKER = 0.03, 0.003  # gains of W at which each step back in time counts far less than the one before
_SECOND_ORDER = 30  # between those two gains, an error in the first step back falls 10 times, and one in the second 100


@dataclass(frozen=True)
class Fault:
    finding: str  # what follows "The gradient of W"
    cause: str = ""  # a guess, which whoever knows the model may leave out
    factor: float | None = None  # if it is a multiple of the true one
    scattered: bool = False  # no pattern explains it, so the finding only says which entries are wrong
    shapeless: bool = False  # and those are most of them

    def __str__(self) -> str:
        return f"{self.finding}; {self.cause}" if self.cause else self.finding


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
            faults[name] = (
                (None if g.any() else Fault("is all zeros, but the loss depends on it"))
                or _swapped(name, claimed, truths)
                or _factor(g, truth, {**_axis_lengths(name, truths), **lengths})
                or _clipped(g, truth)
                or _transposed(g, truth)
                or _missing(g, truth)
                or _shifted(g, truth)
                or _some_entries(g, truth)
            )
    return faults


def pattern_in(found: Array, expected: Array, tolerance: float) -> str:
    """The finding on an array whose right values are known, or "" if its errors have no pattern."""
    margin = np.full(expected.shape, tolerance * np.abs(expected).max())
    fault = find_faults({0: found}, {0: expected}, {0: margin}, {}).get(0)
    return fault.finding if fault and not fault.scattered else ""


def _is_round(number: float) -> bool:
    """Whether a person may have chosen it as a limit, such as 5 or 0.25."""
    return math.isclose(number, float(f"{number:.2g}"), rel_tol=_ROUND)


def _swapped(name: Any, gradients: Mapping, truths: dict[Any, _Truth]) -> Fault | None:
    for other, truth in truths.items():
        if truth.fits(gradients[name], witnesses=1) and truths[name].fits(gradients[other], witnesses=1):
            return Fault(f"is swapped with that of {other}")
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
    sign = "-" if factor < 0 else ""
    ratio = max(abs(factor), 1 / abs(factor))
    if not abs(ratio - np.rint(ratio)) <= min(2 * doubt * ratio, _NEARLY_WHOLE) or doubt * ratio > 1 / 2:
        return Fault(f"is {factor:.6g} times the true one", factor=factor)
    n = round(ratio)
    if n == 1 and sign:
        return Fault("has the wrong sign (a factor of -1)", factor=factor)
    cause = f"{n} is {lengths[n]}, so a sum and a mean may be mixed up" if n in lengths else ""
    if abs(factor) > 1:
        return Fault(f"is {sign}{n} times the true one", cause, factor)
    return Fault(f"is {sign}1/{n} of the true one (a factor of {factor:.3g})", cause, factor)


def _clipped(g: Array, truth: _Truth) -> Fault | None:
    limit = float(np.abs(g).max())
    at_limit = np.abs(g) == limit
    if replace(truth, values=truth.values.clip(-limit, limit)).fits(g) and (at_limit.sum() > 1 or _is_round(limit)):
        return Fault(f"is clipped at ±{limit:.6g}, at {listed_entries(at_limit)}", "check it before it is clipped")
    return None


def _transposed(g: Array, truth: _Truth) -> Fault | None:
    for first, second in itertools.combinations(range(g.ndim), 2):
        if truth.fits(g.swapaxes(first, second)):
            return Fault("is transposed" if g.ndim == 2 else f"has axes {first} and {second} transposed")
    return None


def _missing(g: Array, truth: _Truth) -> Fault | None:
    for axis in range(g.ndim):
        at_fault = _slices_with(truth.differs(g), axis)
        if not np.take(g, at_fault, axis).any() and len(at_fault) < g.shape[axis] < g.size:
            is_the_start = at_fault[-1] == len(at_fault) - 1 > 0
            cause = "if that axis is time, the backward pass is truncated" if is_the_start else ""
            return Fault(f"is missing {_slices(at_fault, axis, g.ndim)}, where it holds only zeros", cause)
    return None


def _shifted(g: Array, truth: _Truth) -> Fault | None:
    for axis, shift in itertools.product(range(g.ndim), _SHIFTS):
        places: Array = np.indices(g.shape, sparse=True)[axis]
        kept = (places + shift >= 0) & (places + shift < g.shape[axis])  # the others may wrap round or be lost
        if (truth.differs(g) & kept).any() and truth.fits(np.roll(g, -shift, axis), kept):
            return Fault(f"is shifted by {shift:+d} along axis {axis}", f"what belongs at i stands at i{shift:+d}")
    return None


def _some_entries(g: Array, truth: _Truth) -> Fault:
    wrong = truth.differs(g)
    count = f"is wrong in {wrong.sum()} of the {np.sum(~np.isnan(truth.values))} entries compared"
    n_telling = np.sum(wrong | truth.nonzero)  # the unused rows of an embedding are right whatever the fault
    if wrong.sum() > max(1, _NEARLY_ALL * n_telling) and truth.nonzero[wrong].any():
        return Fault(f"{count}, and no simple pattern fits", scattered=True, shapeless=True)
    is_most = wrong.sum() > max(_LISTED, n_telling / 2)
    return Fault(f"{count}, at {listed_entries(wrong)}", scattered=True, shapeless=is_most)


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


def is_silenced(gradients: list[Array]) -> bool:
    """Input weights of zero silence a network, and make any backward pass right. W = 0 silences only a first state."""
    silent = [g for g in gradients if not g.any()]
    n_live_matrices = len([g for g in gradients if g.ndim == 2 and g.any()])
    return bool(silent and (n_live_matrices < 2 or any(map(_is_square, silent))))


def _is_square(W: Array) -> bool:
    return W.ndim == 2 and 1 < len(W) == W.shape[1]


def about_factors(faults: dict[Any, Fault], right: list[Any], claimed: dict[Any, Array]) -> str:
    """Advice for the arrays whose gradient is a multiple of the true one."""
    factors = {name: fault.factor for name, fault in faults.items() if fault.factor}
    if not factors:
        return ""
    shared = np.ptp(list(factors.values())) <= COARSEST * max(map(abs, factors.values()))
    shrunk = all(0 < factor < 1 for factor in factors.values())
    norms = [float(np.linalg.norm(claimed[name])) for name in factors]
    limit = math.hypot(*norms) if shared else norms[0]  # of all arrays together, or of each alone
    if shrunk and _is_round(limit) and (shared or np.allclose(norms, limit)):
        return f"That leaves a norm of {limit:.2g}: is the norm clipped? Check the gradient before it is."
    if right or not shared:
        each = [f"{factor:.3g} for {name}" for name, factor in factors.items()] + ["1 for the rest"] * bool(right)
        return f"The factor differs between arrays ({listed(each)}), so look at their sums and their adjoints."
    return "They share the factor, so look at the derivative of the loss itself." if norms[1:] else ""


def about_the_rest(wrong: list[Any], right: list[Any], arrays: dict[Any, Array], experiment: Experiment | None) -> str:
    """Advice for the `wrong` arrays, whose errors have no pattern. With no `experiment`, the gradient is fixed."""
    symmetric = {name: (W + W.T) / 2 for name, W in arrays.items() if _is_square(W)}
    if experiment and symmetric and experiment(symmetric) == 0:
        W = listed([name for name in symmetric if experiment({name: symmetric[name]}) == 0] or [*symmetric])
        return f"The gradient is right when {W} is symmetric, so the backward pass has {W} for its transpose."
    if 1 < len(right) == len(arrays) - 1:
        return (
            f"The other arrays are right, so look at what only {wrong[0]} uses: the line that adds to its gradient. "
            "Does it read the right time step, and add with += rather than =?"
        )
    matrices = {name: arrays[name] for name in wrong if arrays[name].ndim == 2 and min(arrays[name].shape) > 1}
    recurrent = [name for name, W in matrices.items() if max(W.shape) / min(W.shape) in _GATES and W.any()]
    found, elsewhere = _in_the_recurrence(recurrent, matrices, experiment) if experiment else ("", False)
    if not right:
        return found or (
            "No array is right, so start with the loss's derivative and the first adjoint." if wrong[1:] else ""
        )
    place = f"Right: {listed(right)}. Wrong: {listed(wrong)}. Look at the adjoint that only the wrong ones use."
    if elsewhere:
        return (
            f"{place}\nIt is still wrong with {listed(recurrent)} at zero, so look at the activation's slope, and in "
            "an RNN at any adjoint that goes straight back in time, as through a leak, a gate or a cell state."
        )
    usual = (
        "Below the readout of an RNN, that is the activation's slope and the step back in time: an adjoint or a "
        "gate's share of it that is not carried back, truncation, or W for its transpose."
    )
    if recurrent and not experiment:
        usual += " Given the gradient as a function, in float64, a finished check can tell which."
    return f"{place}\n{found or usual}"


def _in_the_recurrence(candidates: list[Any], matrices: dict[Any, Array], experiment: Experiment) -> tuple[str, bool]:
    """What is wrong on the path through the recurrent weights W; and whether the fault is sure to lie elsewhere.

    An adjoint that goes k steps back passes through W k times, so an error there falls as the kth power of W.
    """

    def error_at(gain: float, names: list[Any]) -> float:
        gains = {name: np.linalg.norm(matrices[name]) / math.sqrt(max(matrices[name].shape)) for name in names}
        return experiment({name: gain / gains[name] * matrices[name] for name in names})

    at_zero = []
    for names in [[name] for name in candidates] + [candidates] * (len(candidates) > 1):
        if len(names) == len(matrices):  # an RNN has input weights too; in a lone tanh layer, any error fades with W
            continue
        at_zero.append(error_at(0.0, names))
        if at_zero[-1] == 0:
            weak, weaker = error_at(_WEAK, names), error_at(_WEAKER, names)
            step = f"From how the error fades as {listed(names)} shrinks, the first step back in time is"
            if weak >= _SECOND_ORDER * weaker:
                return f"{step} right, and a later one is not. Is the backward pass truncated?", False
            if weaker > 0 < weak:
                return f"{step} wrong already. Is the adjoint never carried back, or reset on the way?", False
    return "", bool(at_zero) and all(error > 0 for error in at_zero)
