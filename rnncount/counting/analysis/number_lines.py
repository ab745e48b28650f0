"""The number lines: the paper's decoders in the plane of two components, and measures that need no components."""

import math
from dataclasses import dataclass

import numpy as np

from rnncount.core.arrays import Array
from rnncount.core.pca import PrincipalComponents
from rnncount.core.statistics import mean, pearson, share_explained
from rnncount.counting.analysis.behaviour import Behaviour
from rnncount.counting.analysis.recording import Recording


@dataclass(frozen=True)
class DecodedAxis:
    weights: Array  # (2,) of the least-squares decoder, in the plane of the components
    decoded: Array  # (T, B) its estimate at every step
    correlation: float  # across problems with the true value: after the first count for L, else at the end


@dataclass(frozen=True)
class NumberLines:
    components: PrincipalComponents  # scores are (T, B, 2)
    left: DecodedAxis
    right: DecodedAxis
    total: DecodedAxis
    spread: Array  # (2,) of the components; dividing by it gives the whitened plane
    directions: Array  # (3, 2) in that plane, the ways that the states move as L, R and the answer rise
    angle_degrees: float  # between the decoders of L and R, from 0 to 90; it depends on the components' scales
    retrieval_speed: float  # mean speed in the plane during the first count, per second
    counting_speed: float  # and from then until the reaction time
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
    speed = np.linalg.norm(np.diff(plane, axis=0), axis=2) * 1000 / grid.dt_ms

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
        angle_degrees=_degrees_between(left.weights, right.weights),
        retrieval_speed=mean(speed[retrieving[1:]]),
        counting_speed=mean(speed[counting[1:]]),
        left_share=share_explained(L, recording.retrieved),
        right_share=share_explained(R, recording.final - recording.retrieved),
        whitened_degrees=_degrees_between(left_line, right_line),
        left_half_ms=_half_time(recording.effect[:, 0], grid.time_ms),
        right_half_ms=_half_time(recording.effect[:, 1], grid.time_ms),
    )


def _decode(plane: Array, values: Array, window: Array, read_at: int) -> DecodedAxis:
    if not window.any():
        return DecodedAxis(np.zeros(2), np.full(window.shape, np.nan), math.nan)
    design = np.column_stack([plane[window], np.ones(window.sum())])
    wanted = np.broadcast_to(values, window.shape)[window]
    fit = np.linalg.lstsq(design, wanted, rcond=None)[0]
    decoded = plane @ fit[:2] + fit[2]
    return DecodedAxis(fit[:2], decoded, pearson(decoded[read_at], values))


def _degrees_between(a: Array, b: Array) -> float:
    lengths = math.hypot(*a) * math.hypot(*b)
    return math.degrees(math.acos(min(abs(float(a @ b)) / lengths, 1))) if lengths else math.nan


def _half_time(effect: Array, time_ms: Array) -> float:
    return float(time_ms[np.argmax(effect >= effect[-1] / 2)]) if effect[-1] > 0 else math.nan
