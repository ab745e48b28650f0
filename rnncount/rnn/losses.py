"""Losses and penalties. Each returns its value, and its derivative with respect to what it reads directly.

A loss is a weighted mean, Σ mask·error / Σ mask, so a step with a weight of 0 changes nothing.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from rnncount.core.arrays import Array, Params
from rnncount.core.errors import InputError, require
from rnncount.core.settings import require_known
from rnncount.rnn.activations import sigmoid, softplus

Loss = Callable[[Array, Array, Array | None], tuple[float, Array]]


def shares(mask: Array | None, n_terms: int) -> Any:
    """Each term's weight in the mean. If nothing counts, they are all 0."""
    return 1 / n_terms if mask is None else mask / (float(mask.sum(dtype=np.float64)) or 1)


def squared_error(y: Array, target: Array, mask: Array | None = None) -> tuple[float, Array]:
    """The mean of (y − target)² over steps, trials and outputs, and dL/dy."""
    error = y - target
    weighted = error if mask is None else mask * error
    total_weight = error.size if mask is None else float(mask.sum(dtype=np.float64)) or 1
    return float(np.sum(weighted * error)) / total_weight, 2 * weighted / total_weight


def cross_entropy(y: Array, labels: Array, mask: Array | None = None) -> tuple[float, Array]:
    """The mean of −ln p[label] over steps and trials, where p = softmax(y), and dL/dy.

    y is (T, B, O), labels is (T, B), and mask is (T, B, 1). A large vocabulary makes y large, so one copy is reused.
    """
    weight = shares(mask, labels.size)
    label = labels.clip(0, y.shape[-1] - 1)[..., None]  # one without weight may be anything
    p = y - y.max(axis=-1, keepdims=True)  # the softmax is the same, and exp cannot overflow
    logit_of_label = np.take_along_axis(p, label, axis=-1)
    np.exp(p, out=p)
    total = p.sum(axis=-1, keepdims=True)
    value = float(np.sum(weight * (np.log(total) - logit_of_label)))

    dL_dy = np.multiply(p, weight / total, out=p)  # weight·(softmax − 1 at the label)
    np.put_along_axis(dL_dy, label, np.take_along_axis(dL_dy, label, axis=-1) - weight, axis=-1)
    return value, dL_dy


def binary_cross_entropy(y: Array, target: Array, mask: Array | None = None) -> tuple[float, Array]:
    """The mean of −target·ln p − (1 − target)·ln(1 − p), where p = σ(y), and dL/dy. Each output is a yes or no."""
    target = target.reshape(y.shape).astype(y.dtype, copy=False)  # labels have no axis for their one output
    weight = shares(mask, y.size)
    return float(np.sum(weight * (softplus(y) - target * y))), weight * (sigmoid(y) - target)


def poisson(y: Array, counts: Array, mask: Array | None = None) -> tuple[float, Array]:
    """The mean of eʸ − counts·y, and dL/dy. y is the logarithm of the expected count.

    This is minus the log-likelihood, without the term ln(counts!), which no weight can change.
    """
    weight = shares(mask, y.size)
    expected = np.exp(y)
    return float(np.sum(weight * (expected - counts * y))), weight * (expected - counts)


LOSSES: dict[str, Loss] = {
    "squared": squared_error,
    "cross_entropy": cross_entropy,
    "binary_cross_entropy": binary_cross_entropy,
    "poisson": poisson,
}
ANSWERS = {"cross_entropy": "softmax", "binary_cross_entropy": "sigmoid", "poisson": "exp"}  # what each makes of y


def loss_of(answer: str, labelled: bool) -> str:
    """The name of the loss for a network that gives this kind of answer, or else the usual one for these targets."""
    if answer == "sigmoid":
        return "binary_cross_entropy"
    if labelled:
        return "cross_entropy"
    require(
        answer != "softmax",
        "the network ends in a softmax, so its targets must be integer labels. For one-hot rows, pass "
        'targets.argmax(axis=-1); to fit values to its logits, state loss="squared"',
    )
    return "poisson" if answer == "exp" else "squared"


@dataclass(frozen=True)
class OwnLoss:
    """A caller's function, whose results are checked each time. It may join steps, so it must see a whole trial.

    Its mask is scaled to a mean of 1. The plain mean of mask·error is then the weighted mean, as in our own losses.
    """

    function: Callable[..., Any]

    def __post_init__(self) -> None:
        try:
            inspect.signature(self.function).bind("y", "target", "mask")
        except TypeError:
            raise InputError(f"the loss {self.name} must take three arguments: y, target and mask") from None

    @property
    def name(self) -> str:
        return getattr(self.function, "__name__", type(self.function).__name__)

    def __call__(self, y: Array, target: Array, mask: Array | None) -> tuple[float, Array]:
        mask = None if mask is None else mask.size * shares(mask, y.size)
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
    require(isinstance(loss, str), f"loss must be a function or a name, not {type(loss).__name__}")
    require_known("loss", loss, LOSSES)
    return LOSSES[loss]


def live_steps(mask: Array | None) -> Array | None:
    """(T, B, 1): a trial ends at its last step with any weight, and what follows is padding. None if there is none."""
    if mask is None or mask[-1].any(axis=-1).all():
        return None
    counted = np.asarray(mask.any(axis=-1, keepdims=True))
    return np.logical_or.accumulate(counted[::-1])[::-1]


def rate_penalty(r: Array, strength: float, live: Array | None = None) -> tuple[float, Array]:
    """strength · the mean of r² over the neurons and the live steps, and dL/dr."""
    if not strength:
        return 0.0, np.broadcast_to(r.dtype.type(0), r.shape)  # takes no memory
    counted = r if live is None else live * r
    n_terms = r.size if live is None else int(live.sum()) * r.shape[-1] or 1
    return strength * float(np.sum(counted * r)) / n_terms, 2 * strength / n_terms * counted


def weight_penalty(matrices: Params, l1: float, l2: float) -> tuple[float, Params]:
    """l1·Σ|w| + l2·Σw² over every weight, and dL/dw. At w = 0 the slope of |w| is taken as 0."""
    penalty = sum(l1 * float(np.abs(w).sum()) + l2 * float((w * w).sum()) for w in matrices.values())
    return penalty, {name: l1 * np.sign(w) + 2 * l2 * w for name, w in matrices.items()}
