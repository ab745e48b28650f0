"""Running a network forward."""

from typing import Any

import numpy as np

from rnncount.core.arrays import Array, Seed
from rnncount.rnn.batch import Batch, Trace
from rnncount.rnn.checks import checked_input, checked_noise, checked_start, explain_overflow
from rnncount.rnn.kinds import AnyNetwork, kind_of


def simulate(net: AnyNetwork, u: Any, n_steps: int, *, rng: Seed = None, noise: Any = None, r0: Any = None) -> Trace:
    """Run `n_steps` steps on the input u: (B, I) if constant, (T, B, I), or integer tokens of (T, B) or (T, B, 1).

    `rng` is a generator or a seed. `noise` in its place gives ξ itself, (T, B, N), or a cell's standard normal numbers.
    The state starts from `r0`, (S,) or (B, S), or else from the network's own start, which is zero unless it was
    learned. So `r0=trace.state[-1]` continues a run.

    >>> import rnncount as rc
    >>> trace = rc.simulate(rc.load("paper"), [[3, 4]], 2000, rng=0)
    >>> trace.r.shape, round(trace.y[-1].item())
    ((2000, 1, 100), 7)
    """
    kind = kind_of(net)
    u = checked_input(net, u, n_steps)
    batch = Batch(u, r0=checked_start(net, u.shape[1], r0), noise=checked_noise(net, u, rng, noise), rng=rng)
    with np.errstate(over="ignore", invalid="ignore"):
        trace = kind.simulate(net, batch)
    if not np.isfinite(trace.y[-1]).all():
        explain_overflow(net)
    return trace


def readout(net: AnyNetwork, u: Any, n_steps: int, rng: Seed = None, any_noise: bool = False, r0: Any = None) -> Array:
    """y alone, (T, B, O), without holding the rates. A trial that overflows ends in infinity or NaN.

    With `any_noise` the noise has the right distribution, but not the values that `simulate` draws from `rng`.
    """
    kind = kind_of(net)
    u = checked_input(net, u, n_steps, stored=0)
    with np.errstate(over="ignore", invalid="ignore"):
        return kind.readout(net, Batch(u, r0=checked_start(net, u.shape[1], r0), rng=rng, any_noise=any_noise))
