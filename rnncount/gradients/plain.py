"""Plain finite differences: the twin of `gradcheck` to read first, and the picture of why no one step will do."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from rnncount.core.arrays import Array, Params, generator


def numeric_gradient(loss_fn: Callable[[Params], Any], params: Params, h: float = 1e-5) -> Params:
    """∂L/∂θ ≈ (L(θ + h) − L(θ − h)) / 2h, for one entry at a time."""
    theta = {name: np.array(x, np.float64) for name, x in params.items()}
    slopes = {name: np.zeros_like(x) for name, x in theta.items()}
    for name, x in theta.items():
        for index in np.ndindex(x.shape):
            centre = x[index]
            x[index] = centre + h
            ahead = loss_fn(theta)
            x[index] = centre - h
            behind = loss_fn(theta)
            x[index] = centre
            slopes[name][index] = (ahead - behind) / (2 * h)
    return slopes


def plain_check(loss_fn: Callable[[Params], Any], params: Params, grads: Params, h: float = 1e-5) -> dict[str, float]:
    """The relative error of each array's gradient. On a smooth loss of ordinary size, a right one is below 1e-6."""
    errors = {}
    for name, numeric in numeric_gradient(loss_fn, params, h).items():
        gap = np.linalg.norm(grads[name] - numeric)
        size = max(np.linalg.norm(grads[name]), np.linalg.norm(numeric))
        errors[name] = float(gap / size) if size else 0.0
    return errors


def errors_by_step(loss_fn: Callable[[Params], Any], params: Params, grads: Params) -> tuple[Array, Array, Array]:
    """Steps h, and the relative errors of forward and of central differences: medians over some random directions."""
    steps = np.logspace(-13, -1, 25)
    rng = generator(0)
    centre = loss_fn(params)
    errors = np.empty((5, 2, len(steps)))
    for by_step in errors:
        direction = {name: rng.standard_normal(x.shape) for name, x in params.items()}
        length = math.sqrt(sum(float(np.sum(d * d)) for d in direction.values()))
        slope = sum(float(np.sum(grads[name] * d)) for name, d in direction.items()) / length
        for k, h in enumerate(steps):
            ahead = loss_fn({name: x + h / length * direction[name] for name, x in params.items()})
            behind = loss_fn({name: x - h / length * direction[name] for name, x in params.items()})
            by_step[:, k] = np.abs(np.array([(ahead - centre) / h, (ahead - behind) / (2 * h)]) - slope)
        by_step /= abs(slope) or 1.0
    forward, central = np.median(errors, axis=0)
    return steps, forward, central
