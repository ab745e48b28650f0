"""One batch of trials: what goes into a network, and the record of what it did."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from rnncount.core.arrays import Array, Params, Seed, generator
from rnncount.rnn.losses import Loss, rate_penalty, squared_error

if TYPE_CHECKING:
    from rnncount.rnn.network import CellNetwork


@dataclass(frozen=True)
class Batch:
    """The arrays have been checked, and are in the network's dtype. They may be the caller's, so none is written to."""

    u: Array  # (T, B, I) as the cell takes it; a constant input is a view that repeats one step, and tokens a `OneHot`
    target: Array = None  # type: ignore[assignment]  # (T, B, O), or labels (T, B); a simulation has none
    mask: Array | None = None  # (T, B, O), or with labels (T, B, 1)
    r0: Array | None = None  # (B, S); None for the network's own start
    noise: Array | None = None  # (T, B, n_noise); None to draw it from rng
    rng: Seed = None
    loss: Loss = squared_error
    rate_penalty: float = 0.0
    any_noise: bool = False  # in training, the noise need only have the right distribution, not rng's usual values
    live: Array | None = None  # (T, B, 1): the steps within each trial; None for all
    share: float = 1.0  # of a stretch: its part of the whole batch's weight

    @property
    def weight(self) -> float:
        """Σ mask. The loss is a mean with this denominator."""
        return float(self.target.size if self.mask is None else self.mask.sum(dtype=np.float64))

    @property
    def n_live(self) -> int:
        return len(self.u) * self.u.shape[1] if self.live is None else int(self.live.sum())

    def first_state(self, net: "CellNetwork") -> Array:
        if self.r0 is not None:
            return self.r0
        start = net.params.get("start", 0) * ~net.silent_states
        return np.zeros((self.u.shape[1], net.n_state), net.dtype) + start.astype(net.dtype)

    def whole_noise(self, net: "CellNetwork") -> Array:
        """ξ, (T, B, n_noise). Call it once: a generator gives new values each time."""
        return net.draw_noise(len(self.u), self.u.shape[1], self.rng) if self.noise is None else self.noise

    def direct_terms(self, y: Array, r: Array) -> tuple[float, Array, Array]:
        """The loss, and its derivatives with respect to the y and the r that it reads directly."""
        loss, dL_dy_direct = self.loss(y, self.target, self.mask)
        penalty, dL_dr_direct = rate_penalty(r, self.rate_penalty, self.live)
        if self.share != 1:
            dL_dy_direct = self.share * dL_dy_direct
        return self.share * loss + penalty, dL_dy_direct, dL_dr_direct

    def steps(self, start: int, stop: int) -> "Batch":
        """Some of the steps, as a batch of their own."""
        over_time = {name: getattr(self, name) for name in ("u", "target", "mask", "noise", "live")}
        return replace(self, **{name: array[start:stop] for name, array in over_time.items() if array is not None})

    def stretches(self, length: int) -> Iterator["Batch"]:
        """Parts of `length` steps, whose losses add up to that of the whole. Call `with_generator` first."""
        scored = self.target is not None
        weight = scored and self.weight
        n_live = self.n_live
        for start in range(0, len(self.u), length):
            part = self.steps(start, start + length)
            penalty = self.rate_penalty and self.rate_penalty * part.n_live / (n_live or 1)
            yield replace(part, share=part.weight / (weight or 1), rate_penalty=penalty) if scored else part

    def with_generator(self) -> "Batch":
        """A seed would give every stretch the same noise. A generator moves on, and can be copied."""
        return replace(self, rng=generator(self.rng), any_noise=False)

    def again(self) -> "Batch":
        """After `with_generator`, a batch that will meet the same noise as this one."""
        return replace(self, rng=copy.deepcopy(self.rng))


class Gradient(NamedTuple):
    loss: float
    grads: Params
    last_state: Array  # (B, S)


@dataclass(frozen=True)
class Trace:
    """A simulation. Index t holds the values after Euler step t + 1.

    The rates `r` and the pre-activations `h` are (T, B, N), and the readout `y` is (T, B, O). `gate`, (T, B, N), is
    the slope f′(h); for ReLU it is the booleans h > 0. `r0`, (B, N), and `y0`, (B, O), come before the first step.

    `state`, (T, B, S), is all that the network remembers, which for a `Network` is `r`. For another cell, `r` is the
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
        if self.state is None:
            object.__setattr__(self, "state", self.r)
