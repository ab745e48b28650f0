"""One batch of trials: what goes into a network, and the record of what it did."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from rnncount.core.arrays import Array, Params, Seed, generator
from rnncount.rnn.losses import Loss, squared_error
from rnncount.rnn.network import Network
from rnncount.rnn.noise import draw_noise


@dataclass(frozen=True)
class Batch:
    """The arrays have been checked, and are in the network's dtype. They may be the caller's, so none is written to."""

    u: Array  # (T, B, I); a constant input is a view that repeats one step, and tokens are a `OneHot`
    target: Array = None  # type: ignore[assignment]  # (T, B, O), or labels (T, B); a simulation has none
    mask: Array | None = None  # (T, B, O), or with labels (T, B, 1)
    r0: Array | None = None  # (B, S); None for the network's own start
    noise: Array | None = None  # (T, B, n_noise); None to draw it from rng
    rng: Seed = None
    loss: Loss = squared_error
    rate_penalty: float = 0.0
    any_noise: bool = False  # in training, the noise need only have the right distribution, not rng's usual values
    live: Array | None = None  # (T, B, 1): the steps within each trial, which the rate penalty counts; None for all

    def whole_noise(self, net: Network) -> Array:
        """ξ, (T, B, N). Call it once: a generator gives new values each time."""
        n_steps, n_trials, _ = self.u.shape
        return draw_noise(net, n_steps, n_trials, self.rng) if self.noise is None else self.noise

    def steps(self, start: int, stop: int) -> "Batch":
        over_time = {name: getattr(self, name) for name in ("u", "target", "mask", "noise", "live")}
        return replace(self, **{name: array[start:stop] for name, array in over_time.items() if array is not None})

    def stretches(self, length: int) -> Iterator["Batch"]:
        for start in range(0, len(self.u), length):
            yield self.steps(start, start + length)

    def with_generator(self) -> "Batch":
        """A seed would give every stretch the same noise. A generator moves on, and can be copied."""
        return replace(self, rng=generator(self.rng), any_noise=False)

    def again(self) -> "Batch":
        """After `with_generator`, a batch that will meet the same noise as this one."""
        return replace(self, rng=copy.deepcopy(self.rng))


class Gradient(NamedTuple):
    loss: float
    grads: Params
    last_state: Array | None = None  # (B, S), if the method came by it


@dataclass(frozen=True)
class Trace:
    """A simulation. Index t holds the values after Euler step t + 1.

    The rates `r` and the pre-activations `h` are (T, B, N), and the readout `y` is (T, B, O). `gate`, (T, B, N), is
    the slope f′(h); for ReLU it is the booleans h > 0. `r0`, (B, N), and `y0`, (B, O), come before the first step.

    `state`, (T, B, S), is all that the network remembers, which for a `Network` is `r`. For a `CellNetwork`, `r` is the
    cell's output, `r0` is the first state, and there is no `h`, `gate` or `y0`.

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
    state: Array = field(default=None, kw_only=True)  # type: ignore[arg-type]

    def __post_init__(self) -> None:
        if self.state is not None:
            return
        object.__setattr__(self, "state", self.r)
        if self.r0 is None:
            object.__setattr__(self, "r0", np.zeros_like(self.r[0]))
        if self.y0 is None:
            object.__setattr__(self, "y0", np.zeros_like(self.y[0]))
