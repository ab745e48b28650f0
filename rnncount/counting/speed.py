"""A loss on the readout's speed, which asks for the taught pace at every moment and not only on average.

The target is made of straight lines. No network of leaky neurons can turn their corners sharply, and one that tries
spends its neurons on that. So near a corner the speed is free, and the error counts for little.
"""

from dataclasses import dataclass

import numpy as np

from rnncount.core.arrays import Array
from rnncount.rnn.losses import squared_error

BEFORE_CORNER_MS = 60
AFTER_CORNER_MS = 120
CORNER_WEIGHT = 0.05
_ROUNDING = 1e-9  # in the change of slope along a straight stretch of the target


def corner_weights(target: Array, dt_ms: float) -> Array:
    """The mask for a target of (T, B, 1): `CORNER_WEIGHT` near a corner or the start of the trial, and else 1."""
    corner = np.zeros(target.shape, bool)
    corner[0] = True
    corner[1:-1] = np.abs(np.diff(target, 2, axis=0)) > _ROUNDING
    corners_before = np.cumsum(corner, axis=0) - corner
    steps = np.arange(len(target))
    first = np.maximum(steps - round(AFTER_CORNER_MS / dt_ms), 0)
    last = np.minimum(steps + round(BEFORE_CORNER_MS / dt_ms), len(target) - 1)
    near = corners_before[last] + corner[last] > corners_before[first]
    return np.where(near, CORNER_WEIGHT, 1.0)


@dataclass(frozen=True)
class SpeedLoss:
    """The squared error of y, plus `weight` times that of its speed between steps whose mask is 1.

    Speed is in counts per the time of one count, so the loss means the same at any time step.
    """

    weight: float
    steps_per_count: int

    def __call__(self, y: Array, target: Array, mask: Array | None) -> tuple[float, Array]:
        value, dL_dy = squared_error(y, target, mask)
        speed_error = self.steps_per_count * np.diff(y - target, axis=0)
        if mask is not None:
            speed_error *= (mask[1:] == 1) & (mask[:-1] == 1)
        value += self.weight * float(np.sum(speed_error**2)) / y.size

        # Each speed reads the y after it with a plus, and the y before it with a minus.
        dL_dchange = 2 * self.weight * self.steps_per_count / y.size * speed_error
        dL_dy[1:] += dL_dchange
        dL_dy[:-1] -= dL_dchange
        return value, dL_dy
