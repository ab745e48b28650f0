"""The number lines: the paper's decoders in the plane of two components, and measures that need no components.

What they need of a simulation is gathered a few steps at a time, so that the rates are never all held.
"""

import copy
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from rnncount.core.arrays import Array
from rnncount.core.memory import require_memory
from rnncount.core.pca import PrincipalComponents, principal_axes
from rnncount.core.progress import Progress
from rnncount.core.statistics import pearson, share_explained
from rnncount.counting.analysis.behaviour import Behaviour, Grid
from rnncount.rnn import bptt
from rnncount.rnn.batch import Trace
from rnncount.rnn.checks import checked_input, explain_overflow
from rnncount.rnn.network import Network

_BLOCK_VALUES = 80_000  # steps × trials × neurons that are simulated at once
Block = tuple[slice, Trace]  # some steps, and what happened in them


@dataclass(frozen=True)
class Recording:
    y: Array  # (T, B)
    components: PrincipalComponents  # the first two, over all steps and problems
    retrieved: Array  # (B, N) the rates at the end of the first count
    final: Array  # (B, N) and at the end of the trial
    active: Array  # (B, N) the neurons whose drive is positive at the end
    effect: Array  # (T, 2) how far one more of L, and one more of R, moves the rates


class Replay:
    """The trials of a grid as blocks of steps. Each pass over it simulates them again, with the same noise."""

    def __init__(self, net: Network, grid: Grid, rng: np.random.Generator) -> None:
        self.net = net.astype(net.dtype)  # a copy: the caller may change the weights before a later pass
        self.grid = grid
        self.rng = copy.deepcopy(rng)

    def __iter__(self) -> Iterator[Block]:
        net = self.net
        u = checked_input(net, self.grid.inputs, self.grid.n_steps)
        T, B, _ = u.shape
        rng = copy.deepcopy(self.rng)
        length = -(-_BLOCK_VALUES // (B * net.n_neurons))
        r = None
        for start in range(0, T, length):
            stop = min(start + length, T)
            xi = net.draw_noise(stop - start, B, rng)
            with np.errstate(over="ignore", invalid="ignore"):
                trace = bptt.forward(net, u[start:stop], xi, r)
            if not np.isfinite(trace.y[-1]).all():
                explain_overflow(net)
            r = trace.r[-1]
            yield slice(start, stop), trace

    def rates(self) -> Array:
        """(T, B, N), all at once."""
        require_memory(rates_bytes(self.net, self.grid), "holding every rate of every problem")
        r = np.empty((self.grid.n_steps, len(self.grid.u), self.net.n_neurons), self.net.dtype)
        for steps, trace in self:
            r[steps] = trace.r
        return r


def rates_bytes(net: Network, grid: Grid) -> int:
    return grid.n_steps * len(grid.u) * net.n_neurons * net.dtype.itemsize


def record(blocks: Iterable[Block], grid: Grid, progress: bool = False) -> Recording:
    """Two passes over `blocks`: the first finds the principal components, and the second projects onto them."""
    T, B = grid.n_steps, len(grid.u)
    first_count = grid.steps_per_count - 1
    to_slopes = np.linalg.pinv(grid.u - grid.u.mean(axis=0))  # (2, B): least squares on L and R
    y = []
    effect = np.empty((T, 2))
    scores = np.empty((T, B, 2))

    with Progress("analysing", 2 * T, show=progress) as bar:
        mean, axes, explained = _components(blocks, T * B, bar.update)
        for steps, trace in blocks:
            y.append(trace.y[..., 0])
            scores[steps] = (trace.r - mean) @ axes.T
            effect[steps] = np.linalg.norm(to_slopes @ trace.r, axis=2)
            if steps.start <= first_count < steps.stop:
                retrieved = trace.r[first_count - steps.start]
            bar.update(T + steps.stop)
    components = PrincipalComponents(axes, explained, scores, mean)
    return Recording(
        np.concatenate(y), components, retrieved, trace.r[-1], (trace.h[-1] > 0) & (trace.gate[-1] != 0), effect
    )


def _components(blocks: Iterable[Block], n_states: int, report: Callable[[int], None]) -> tuple[Array, Array, Array]:
    """The mean state, the first two axes, and their shares of the variance."""
    total = products = np.zeros(())
    for steps, trace in blocks:
        states = trace.r.reshape(-1, trace.r.shape[-1]).astype(np.float64)
        total = total + states.sum(axis=0)
        products = products + states.T @ states
        report(steps.stop)
    mean = total / n_states
    axes, explained = principal_axes(products - n_states * np.outer(mean, mean), 2)
    return mean, axes, explained


@dataclass(frozen=True)
class DecodedAxis:
    decoded: Array  # (T, B) the estimate of a least-squares decoder in the plane of the components
    correlation: float  # across problems with the true value: after the first count for L, else at the end


@dataclass(frozen=True)
class NumberLines:
    components: PrincipalComponents  # scores are (T, B, 2)
    left: DecodedAxis
    right: DecodedAxis
    total: DecodedAxis
    spread: Array  # (2,) of the components; dividing by it gives the whitened plane
    directions: Array  # (3, 2) in that plane, the ways that the states move as L, R and the answer rise
    left_share: float  # of the variance of the rates after the first count, the share that L explains
    right_share: float  # of the variance of their movement from then to the end, the share that R explains
    whitened_degrees: float  # between those two lines, in the plane with both components scaled to unit variance
    left_half_ms: float  # when the effect of L on the rates first reaches half of its final size
    right_half_ms: float  # and that of R


def number_lines(recording: Recording, behaviour: Behaviour) -> NumberLines:
    """L is fitted on the first count (100 ms), R from then until the reaction time, and the answer after that.

    For R, each trial's position at the end of the first count is subtracted first, which removes the offset of L.

    Two constant inputs can be decoded from any leaky network. What only a counter does is to take them in turn, and
    the shares and half-times measure that: a network that treats L and R alike has shares of 1/2, and equal times.
    """
    grid = behaviour.grid
    L, R = grid.u.T
    plane = recording.components.scores
    first = grid.steps_per_count
    retrieving = np.broadcast_to(np.arange(grid.n_steps)[:, None] < first, plane.shape[:2])
    settled = grid.time_ms[:, None] >= behaviour.reaction_ms
    counting = ~retrieving & ~settled

    left = _decode(plane, L, retrieving, first - 1)
    right = _decode(plane - plane[first - 1], R, counting, -1)

    spread = plane.std(axis=(0, 1))
    spread = np.where(spread > 0, spread, 1)
    retrieved, final = plane[[first - 1, -1]] / spread
    left_line = (L - L.mean()) @ retrieved
    right_line = (R - R.mean()) @ (final - retrieved)

    return NumberLines(
        components=recording.components,
        left=left,
        right=right,
        total=_decode(plane, grid.answers, settled, -1),
        spread=spread,
        directions=np.array([left_line, right_line, (grid.answers - grid.answers.mean()) @ final]),
        left_share=share_explained(L, recording.retrieved),
        right_share=share_explained(R, recording.final - recording.retrieved),
        whitened_degrees=_degrees_between(left_line, right_line),
        left_half_ms=_half_time(recording.effect[:, 0], grid.time_ms),
        right_half_ms=_half_time(recording.effect[:, 1], grid.time_ms),
    )


def _decode(plane: Array, values: Array, window: Array, read_at: int) -> DecodedAxis:
    if not window.any():
        return DecodedAxis(np.full(window.shape, np.nan), math.nan)
    design = np.column_stack([plane[window], np.ones(window.sum())])
    wanted = np.broadcast_to(values, window.shape)[window]
    fit = np.linalg.lstsq(design, wanted, rcond=None)[0]
    decoded = plane @ fit[:2] + fit[2]
    return DecodedAxis(decoded, pearson(decoded[read_at], values))


def _degrees_between(a: Array, b: Array) -> float:
    lengths = math.hypot(*a) * math.hypot(*b)
    return math.degrees(math.acos(min(abs(float(a @ b)) / lengths, 1))) if lengths else math.nan


def _half_time(effect: Array, time_ms: Array) -> float:
    return float(time_ms[np.argmax(effect >= effect[-1] / 2)]) if effect[-1] > 0 else math.nan
