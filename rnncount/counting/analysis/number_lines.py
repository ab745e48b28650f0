"""The first two principal components, and the axes in their plane that decode L, R and the sum."""

import math
from dataclasses import dataclass

import numpy as np

from rnncount.core.arrays import Array
from rnncount.core.pca import PrincipalComponents, principal_components
from rnncount.core.statistics import mean, pearson
from rnncount.counting.analysis.behaviour import Behaviour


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
    angle_degrees: float  # between the axes of L and R, from 0 to 90
    retrieval_speed: float  # mean speed in the plane during the first count, per second
    counting_speed: float  # and from then until the reaction time


def number_lines(r: Array, behaviour: Behaviour) -> NumberLines:
    """L is fitted on the first count (100 ms), R from then until the reaction time, and the sum after that.

    For R, each trial's position at the end of the first count is subtracted first, which removes the offset of L.
    """
    grid, components = behaviour.grid, principal_components(r, 2)
    plane, first = components.scores, grid.steps_per_count
    retrieving = np.broadcast_to(np.arange(len(r))[:, None] < first, plane.shape[:2])
    settled = grid.time_ms[:, None] >= behaviour.reaction_ms
    counting = ~retrieving & ~settled

    L, R = grid.u.T
    left = _decode(plane, L, retrieving, first - 1)
    right = _decode(plane - plane[first - 1], R, counting, -1)
    lengths = math.hypot(*left.weights) * math.hypot(*right.weights)
    angle = math.degrees(math.acos(min(abs(float(left.weights @ right.weights)) / lengths, 1))) if lengths else math.nan
    speed = np.linalg.norm(np.diff(plane, axis=0), axis=2) * 1000 / grid.dt_ms
    total = _decode(plane, L + R, settled, -1)
    return NumberLines(components, left, right, total, angle, mean(speed[retrieving[1:]]), mean(speed[counting[1:]]))


def _decode(plane: Array, values: Array, window: Array, read_at: int) -> DecodedAxis:
    if not window.any():
        return DecodedAxis(np.zeros(2), np.full(window.shape, np.nan), math.nan)
    design = np.column_stack([plane[window], np.ones(window.sum())])
    fit = np.linalg.lstsq(design, np.broadcast_to(values, window.shape)[window], rcond=None)[0]
    decoded = plane @ fit[:2] + fit[2]
    return DecodedAxis(fit[:2], decoded, pearson(decoded[read_at], values))
