"""The record of a simulation."""

from dataclasses import dataclass

import numpy as np

from rnncount.core.arrays import Array


@dataclass(frozen=True)
class Trace:
    """A simulation. Index t holds the values after Euler step t + 1.

    The rates `r` and the pre-activations `h` are (T, B, N), and the readout `y` is (T, B, O). `gate`, (T, B, N), is
    the slope f′(h); for ReLU it is the booleans h > 0. `r0`, (B, N), and `y0`, (B, O), come before the first step.

    >>> import rnncount as rc
    >>> trace = rc.simulate(rc.load("paper"), [[3, 4]], 10, rng=0)
    >>> trace.h.shape, bool((trace.gate == (trace.h > 0)).all())
    ((10, 1, 100), True)
    """

    r: Array
    y: Array
    gate: Array
    h: Array = None  # type: ignore[assignment]
    r0: Array = None  # type: ignore[assignment]
    y0: Array = None  # type: ignore[assignment]

    def __post_init__(self) -> None:
        if self.r0 is None:
            object.__setattr__(self, "r0", np.zeros_like(self.r[0]))
        if self.y0 is None:
            object.__setattr__(self, "y0", np.zeros_like(self.y[0]))
