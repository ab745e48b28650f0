"""Running a network forward."""

from typing import Any

import numpy as np

from rnncount.core.arrays import Array, Seed
from rnncount.rnn import bptt
from rnncount.rnn.batch import Trace
from rnncount.rnn.checks import checked_input, checked_noise, checked_start, explain_overflow
from rnncount.rnn.fast import kernel
from rnncount.rnn.network import Network
from rnncount.rnn.noise import draw_noise


def simulate(net: Network, u: Any, n_steps: int, *, rng: Seed = None, noise: Any = None, r0: Any = None) -> Trace:
    """Run `n_steps` Euler steps on the input u, (B, I) if constant or else (T, B, I).

    `rng` is a generator or a seed. `noise` in its place gives ξ itself, (T, B, N). The rates start from `r0`, (N,) or
    (B, N), or else from zero, so `r0=trace.r[-1]` continues a run.

    >>> import rnncount as rc
    >>> trace = rc.simulate(rc.load("paper"), [[3, 4]], 2000, rng=0)
    >>> trace.r.shape, round(trace.y[-1].item())
    ((2000, 1, 100), 7)
    """
    u = checked_input(net, u, n_steps)
    r0 = checked_start(net, u, r0)
    xi = checked_noise(net, u, rng, noise)
    if xi is None:
        xi = draw_noise(net, len(u), u.shape[1], rng)
    with np.errstate(over="ignore", invalid="ignore"):
        trace = bptt.forward(net, u, xi, r0)
    if not np.isfinite(trace.y[-1]).all():
        explain_overflow(net)
    return trace


def readout(net: Network, u: Any, n_steps: int, rng: Seed = None, any_noise: bool = False) -> Array:
    """y alone, (T, B, O), without holding the rates. A trial that overflows ends in infinity or NaN.

    With `any_noise` the noise has the right distribution, but not the values that `simulate` draws from `rng`.
    """
    u = checked_input(net, u, n_steps, stored=0)
    with np.errstate(over="ignore", invalid="ignore"):
        return kernel.readout(net, u, rng, any_noise)
