"""Where in a backward pass to look: from the pattern across arrays, and from checks at other recurrent weights."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from rnncount.core.arrays import Array
from rnncount.gradients.diagnosis import Fault, is_round, listed
from rnncount.gradients.verdicts import COARSEST

# Other values for some arrays → how far off the wrong arrays' gradient is there: 0 if it is right, NaN if unknown.
Experiment = Callable[[dict[Any, Array]], float]

_GATES = (1, 2, 3, 4)  # square blocks in a recurrent matrix: a GRU has three, and an LSTM four
_WEAK, _WEAKER = 0.03, 0.003  # gains of W at which each step back in time counts far less than the one before
_SECOND_ORDER = 30  # between those two gains, an error in the first step back falls 10 times, and one in the second 100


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
    if shrunk and is_round(limit) and (shared or np.allclose(norms, limit)):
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
