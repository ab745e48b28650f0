"""One batch of trials: what goes into a network, and the record of what it did."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rnncount.core.arrays import Array, Params, Seed
from rnncount.rnn.losses import Loss, squared_error
from rnncount.rnn.network import Network
from rnncount.rnn.noise import draw_noise


@dataclass(frozen=True)
class Batch:
    """The arrays have been checked, and are in the network's dtype. They may be the caller's, so none is written to."""

    u: Array  # (T, B, I); a constant input is a view that repeats one step
    target: Array  # (T, B, O), or labels (T, B)
    mask: Array | None = None  # (T, B, O), or with labels (T, B, 1)
    r0: Array | None = None  # (B, N); None for zeros
    noise: Array | None = None  # (T, B, N); None to draw it from rng
    rng: Seed = None
    loss: Loss = squared_error
    rate_penalty: float = 0.0
    any_noise: bool = False  # in training, the noise need only have the right distribution, not rng's usual values

    def whole_noise(self, net: Network) -> Array:
        """ξ, (T, B, N). Call it once: a generator gives new values each time."""
        n_steps, n_trials, _ = self.u.shape
        return draw_noise(net, n_steps, n_trials, self.rng) if self.noise is None else self.noise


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


Method = Callable[[Network, Batch], tuple[float, Params]]
