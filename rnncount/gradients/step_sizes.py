"""The error of plain finite differences against their step: the picture of why no one step will do."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from rnncount.core.arrays import Array, Params, generator


@dataclass(frozen=True)
class StepSizeErrors:
    steps: Array
    forward: Array  # relative error of (L(θ + h) − L(θ)) / h
    central: Array  # and of (L(θ + h) − L(θ − h)) / 2h


def errors_by_step(loss_fn: Callable[[Params], Any], params: Params, grads: Params) -> StepSizeErrors:
    """How well differences of each step size h match the gradient: the median over some random directions."""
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
    return StepSizeErrors(steps, *np.median(errors, axis=0))
