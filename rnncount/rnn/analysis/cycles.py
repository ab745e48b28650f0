"""Limit cycles: paths that repeat for ever, and to which a nudged state comes back."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from rnncount.core.arrays import Array
from rnncount.core.errors import require, whole_number
from rnncount.core.progress import Progress
from rnncount.rnn.analysis.fixed_points import typical_length
from rnncount.rnn.analysis.linear import Flow, checked_states, flow_of, time_step_ms
from rnncount.rnn.checks import check_size
from rnncount.rnn.network import CellNetwork

MAX_STARTS = 10_000
_TIME_CONSTANTS = 400  # the default run: 40 s at τ = 100 ms, in which a cycle of 5 s can be told
_STEPS = (2000, 20_000)
_FEWEST_STEPS = 32
_AT_REST = 1e-9  # of the starts' typical length, in a step

# These are shares of a cycle's radius.
_TURN = 0.15  # straight lines between six steps a turn miss a circle by 0.13
_REPEAT = 0.02  # after many turns, some lag falls close to a whole step, and the miss is far smaller
_EXACT = 1e-5  # the logistic map's cycles repeat after whole steps
_NUDGE = 0.03
_RECOVERED = 0.01  # a linear network's ring, or a spiral that barely shrinks, keeps the whole nudge
_SAME = 0.1


@dataclass(frozen=True, repr=False)
class LimitCycle:
    """One turn of a cycle, in K steps. Its period need not be a whole number of them."""

    period_steps: float
    period_ms: float | None  # None if the network's data have no unit of time
    state: Array  # (K, S)
    r: Array  # (K, N)
    y: Array  # (K, O)

    @property
    def swings(self) -> int:
        """How often the readout's strongest rhythm goes up and down in one turn."""
        power = np.sum(np.abs(np.fft.rfft(self.y, axis=0)) ** 2, axis=1)
        return 1 + int(power[1:].argmax())

    def summary(self) -> str:
        text = f"a period of {self._duration(1)}"
        if self.swings > 1:
            text += f", in which the readout swings {self.swings} times, once in {self._duration(self.swings)}"
        return text

    def _duration(self, parts: int) -> str:
        if self.period_ms is None:
            return f"{self.period_steps / parts:.4g} steps"
        return f"{self.period_ms / parts:,.1f} ms ({1000 * parts / self.period_ms:.3g} Hz)"

    def __repr__(self) -> str:
        return f"LimitCycle({self.summary()})"


def limit_cycles(
    net: CellNetwork, u: Any, starts: Any, *, n_steps: int | None = None, progress: bool = False
) -> list[LimitCycle]:
    """The distinct cycles into which `starts`, (..., S), fall without noise under the input u, (I,).

    Each start runs for `n_steps`, by default 400 time constants but from 2,000 to 20,000 steps. The second half of its
    path must repeat, with a period of at most an eighth of the run, and must come back to its size after a nudge. So
    chaos, a dying spiral and an unstable cycle are not listed.

    Each result has `period_steps`, `period_ms`, and the `state`, `r` and `y` of each step of one turn. `swings`
    counts the readout's oscillations in a turn, since the state can take several of them to repeat.

    >>> import rnncount as rc
    >>> W = [[1.5, -2.0], [2.0, 1.5]]
    >>> ring = rc.Network(W, np.zeros((2, 1)), np.zeros((2, 1)), [[1.0, 0.0]], activation="tanh", dt_ms=10)
    >>> rc.limit_cycles(ring, [0.0], starts=[[0.1, 0.0], [0.0, -1.0]])
    [LimitCycle(a period of 520.6 ms (1.92 Hz))]
    """
    flow = flow_of(net, u)
    starts = checked_states(net, "starts", starts)
    require(len(starts) <= MAX_STARTS, f"there are {len(starts):,} starts, and the limit is {MAX_STARTS:,}")
    if n_steps is None:
        n_steps = int(np.clip(_TIME_CONSTANTS / (flow.leak(starts) * np.max(flow.alpha)), *_STEPS))
    require(whole_number("n_steps", n_steps) >= _FEWEST_STEPS, f"n_steps must be at least {_FEWEST_STEPS}")
    half = n_steps // 2
    check_size(half, 1, net.n_state, bytes_each=64)

    dt_ms = time_step_ms(net)
    cycles: list[LimitCycle] = []
    known: list[Array] = []
    with Progress("following", len(starts), show=progress) as bar, np.errstate(all="ignore"):
        ends = starts
        for _ in range(half):
            ends = flow.advance(ends)
        moving = np.linalg.norm(flow.advance(ends) - ends, axis=1) > _AT_REST * (typical_length(starts) or 1.0)
        for done, end in enumerate(ends, start=1):
            bar.update(done)
            if not moving[done - 1] or any(_lies_on(path, end) for path in known):
                continue
            path = _path(flow, end, half)
            period = _period(path) if np.isfinite(path).all() else None
            if period is None or any(_lies_on(other, path[-1]) for other in known) or not _attracts(flow, path, period):
                continue
            known.append(path)
            turn, r, _ = flow.step(path[-math.ceil(round(period, 3)) :])
            cycles.append(LimitCycle(period, dt_ms and period * dt_ms, turn, r, flow.net.read_out(r)))
    return cycles


def _path(flow: Flow, state: Array, n_steps: int) -> Array:
    path = np.tile(state, (n_steps, 1))
    for t in range(1, n_steps):
        path[t] = flow.advance(path[t - 1 : t])[0]
    return path


def _radius(path: Array) -> float:
    return typical_length(path - path.mean(axis=0))


def _lies_on(path: Array, state: Array) -> bool:
    return bool(np.linalg.norm(path - state, axis=1).min() < _SAME * _radius(path))


def _period(path: Array) -> float | None:
    """In steps. A long lag at which the path repeats, over the times that it has left and met itself by then."""
    apart = _mean_square_by_lag((path - path.mean(axis=0)) / _radius(path))

    # Between two whole lags, take the point on the straight line that comes nearest.
    here, after, step = apart[:-1], apart[1:], apart[1]
    toward = (here - after + step) / 2
    part = np.clip(toward / step, 0, 1)
    miss = here - 2 * part * toward + part**2 * step
    lags = np.arange(len(miss)) + part

    late = len(miss) // 2 + np.argmin(miss[len(miss) // 2 :])
    times_away = np.cumsum(here > 1)[: late + 1]
    turns = np.count_nonzero(np.unique(times_away[miss[: late + 1] < _TURN**2]))
    if not (turns and miss[late] < _REPEAT**2):
        return None
    whole = round(lags[late])
    return float((whole if apart[whole] < _EXACT**2 else lags[late]) / turns)


def _mean_square_by_lag(path: Array) -> Array:
    """The mean of |path[t + lag] − path[t]|² for each lag up to half the path. An FFT gives all the products."""
    T = len(path)
    lags = np.arange(T // 2 + 1)
    power = np.sum(np.abs(np.fft.rfft(path, 2 * T, axis=0)) ** 2, axis=1)
    products = np.fft.irfft(power)[lags]
    squares = np.append(0, np.cumsum(np.sum(path**2, axis=1)))
    return (squares[T - lags] + squares[T] - squares[lags] - 2 * products) / (T - lags)


def _attracts(flow: Flow, path: Array, period: float) -> bool:
    """Push the state toward the cycle's centre, and see whether the path regains its size."""
    nudged = path[-1] + _NUDGE * (path.mean(axis=0) - path[-1])
    length = round(period * max(len(path) // 2 // period, 1))
    regained = _radius(_path(flow, nudged, len(path))[-length:]) / _radius(path[-length:])
    return abs(regained - 1) < _RECOVERED
