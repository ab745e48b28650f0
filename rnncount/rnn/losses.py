"""Losses and penalties. Each returns its value, and its derivative with respect to what it reads directly."""

from collections.abc import Callable

import numpy as np

from rnncount.core.arrays import Array, Params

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


LOSSES: dict[str, Loss] = {"squared": squared_error, "cross_entropy": cross_entropy}


def rate_penalty(r: Array, strength: float) -> tuple[float, Array]:
    """strength · the mean of r² over steps, trials and neurons, and dL/dr."""
    if not strength:
        return 0.0, np.broadcast_to(r.dtype.type(0), r.shape)  # takes no memory
    return strength * float(np.mean(r * r)), 2 * strength / r.size * r


def weight_penalty(matrices: Params, l1: float, l2: float) -> tuple[float, Params]:
    """l1·Σ|w| + l2·Σw² over every weight, and dL/dw. At w = 0 the slope of |w| is taken as 0."""
    penalty = sum(l1 * float(np.abs(w).sum()) + l2 * float((w * w).sum()) for w in matrices.values())
    return penalty, {name: l1 * np.sign(w) + 2 * l2 * w for name, w in matrices.items()}
