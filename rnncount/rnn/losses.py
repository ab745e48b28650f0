"""Losses and penalties. Each returns its value, and its derivative with respect to what it reads directly."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from rnncount.core.arrays import Array, Params
from rnncount.core.errors import require
from rnncount.core.settings import require_known

Loss = Callable[[Array, Array, Array | None], tuple[float, Array]]


def squared_error(y: Array, target: Array, mask: Array | None = None) -> tuple[float, Array]:
    """The mean of mask·(y − target)² over steps, trials and outputs, and dL/dy."""
    error = y - target
    weighted = error if mask is None else mask * error
    return float(np.mean(weighted * error)), 2 * weighted / error.size


def cross_entropy(y: Array, labels: Array, mask: Array | None = None) -> tuple[float, Array]:
    """The mean of −mask·ln p[label] over steps and trials, where p = softmax(y), and dL/dy.

    y is (T, B, O), labels is (T, B), and mask is (T, B, 1).
    """
    shifted = y - y.max(axis=-1, keepdims=True)  # p is the same, and exp cannot overflow
    log_p = shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))
    is_label = labels[..., None] == np.arange(y.shape[-1])
    weight = (1 if mask is None else mask) / labels.size
    return -float(np.sum(weight * log_p, where=is_label)), weight * (np.exp(log_p) - is_label)


def poisson(y: Array, counts: Array, mask: Array | None = None) -> tuple[float, Array]:
    """The mean of mask·(eʸ − counts·y), and dL/dy. y is the logarithm of the expected count.

    This is minus the log-likelihood, without the term ln(counts!), which no weight can change.
    """
    weight = (1 if mask is None else mask) / y.size
    expected = np.exp(y)
    return float(np.sum(weight * (expected - counts * y))), weight * (expected - counts)


LOSSES: dict[str, Loss] = {"squared": squared_error, "cross_entropy": cross_entropy, "poisson": poisson}


@dataclass(frozen=True)
class OwnLoss:
    """A caller's function, whose results are checked each time. It may join steps, so it must see a whole trial."""

    function: Callable[..., Any]

    @property
    def name(self) -> str:
        return getattr(self.function, "__name__", type(self.function).__name__)

    def __call__(self, y: Array, target: Array, mask: Array | None) -> tuple[float, Array]:
        result = self.function(*(None if array is None else read_only(array) for array in (y, target, mask)))
        pair = isinstance(result, tuple | list) and len(result) == 2 and np.size(result[0]) == 1
        require(pair, f"the loss {self.name} must return (value, dL_dy), with one number as its value")
        dL_dy = np.asarray(result[1], y.dtype)
        require(dL_dy.shape == y.shape, f"the loss {self.name} gives a dL_dy of {dL_dy.shape}, but y is {y.shape}")
        return float(np.asarray(result[0]).item()), dL_dy


def read_only(array: Array) -> Array:
    view = array.view()
    view.flags.writeable = False
    return view


def checked_loss(loss: Any) -> Loss:
    """The function for a loss's name, or the caller's own."""
    if callable(loss):
        return loss if isinstance(loss, OwnLoss) or loss in LOSSES.values() else OwnLoss(loss)
    require_known("loss", loss, LOSSES)
    return LOSSES[loss]


def live_steps(mask: Array | None) -> Array | None:
    """(T, B, 1): a trial ends at its last step with any weight, and what follows is padding. None if there is none."""
    if mask is None or mask[-1].any(axis=-1).all():
        return None
    counted = np.asarray(mask.any(axis=-1, keepdims=True))
    return np.logical_or.accumulate(counted[::-1])[::-1]


def rate_penalty(r: Array, strength: float, live: Array | None = None) -> tuple[float, Array]:
    """strength · the mean of live·r² over steps, trials and neurons, and dL/dr."""
    if not strength:
        return 0.0, np.broadcast_to(r.dtype.type(0), r.shape)  # takes no memory
    counted = r if live is None else live * r
    return strength * float(np.mean(counted * r)), 2 * strength / r.size * counted


def weight_penalty(matrices: Params, l1: float, l2: float) -> tuple[float, Params]:
    """l1·Σ|w| + l2·Σw² over every weight, and dL/dw. At w = 0 the slope of |w| is taken as 0."""
    penalty = sum(l1 * float(np.abs(w).sum()) + l2 * float((w * w).sum()) for w in matrices.values())
    return penalty, {name: l1 * np.sign(w) + 2 * l2 * w for name, w in matrices.items()}
