"""The number lines: the paper's decoders in the plane of two components, and measures that need no components."""

import math
from dataclasses import dataclass

import numpy as np

from rnncount.core.arrays import Array
from rnncount.core.pca import PrincipalComponents, principal_components
from rnncount.core.statistics import pearson, share_explained
from rnncount.counting.analysis.behaviour import Behaviour, Grid
from rnncount.counting.task import start_of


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

    @property
    def whitened_degrees(self) -> float:
        """The angle between the lines of L and R in the whitened plane."""
        left, right, _ = self.directions
        lengths = math.hypot(*left) * math.hypot(*right)
        return math.degrees(math.acos(min(abs(float(left @ right)) / lengths, 1))) if lengths else math.nan


def number_lines(r: Array, behaviour: Behaviour) -> NumberLines:
    """L is fitted on the first count (100 ms), R from then until the reaction time, and the answer after that.

    For R, each trial's position at the end of the first count is subtracted first, which removes the offset of L.
    """
    grid = behaviour.grid
    L, R = grid.u.T
    components = principal_components(r, 2)
    plane = components.scores
    first = grid.steps_per_count
    retrieving = np.broadcast_to(np.arange(grid.n_steps)[:, None] < first, plane.shape[:2])
    settled = grid.time_ms[:, None] >= behaviour.reaction_ms
    counting = ~retrieving & ~settled

    left = _decode(plane, L, retrieving, first - 1)
    right = _decode(plane - plane[first - 1], R, counting, -1)
    total = _decode(plane, grid.answers, settled, -1)

    spread = plane.std(axis=(0, 1))
    spread = np.where(spread > 0, spread, 1)
    retrieved, final = plane[[first - 1, -1]] / spread
    moves = ((L, retrieved), (R, final - retrieved), (grid.answers, final))
    directions = np.array([(values - values.mean()) @ places for values, places in moves])
    return NumberLines(components, left, right, total, spread, directions)


def _decode(plane: Array, values: Array, window: Array, read_at: int) -> DecodedAxis:
    if not window.any():
        return DecodedAxis(np.full(window.shape, np.nan), math.nan)
    design = np.column_stack([plane[window], np.ones(window.sum())])
    wanted = np.broadcast_to(values, window.shape)[window]
    fit = np.linalg.lstsq(design, wanted, rcond=None)[0]
    decoded = plane @ fit[:2] + fit[2]
    return DecodedAxis(decoded, pearson(decoded[read_at], values))


def representation_measures(r: Array, lines: NumberLines, grid: Grid) -> dict[str, float]:
    """Two constant inputs can be decoded from any leaky network. What only a counter does is to take them in turn.

    The shares and half-times measure that: a network that treats L and R alike has shares of 1/2, and equal times.
    """
    L, R = grid.u.T
    retrieved = r[grid.steps_per_count - 1]
    early_total = lines.total.decoded[grid.steps_per_count - 1]
    to_slopes = np.linalg.pinv(grid.u - grid.u.mean(axis=0))  # (2, B): least squares on L and R
    effect = np.array([np.linalg.norm(to_slopes @ rates, axis=1) for rates in r])  # how far one more of each moves r
    return {
        "variance_explained": float(lines.components.explained.sum()),
        "sum_r": lines.total.correlation,
        "left_share": share_explained(L, retrieved),
        "right_share": share_explained(R, r[-1] - retrieved),
        "whitened_degrees": lines.whitened_degrees,
        "left_half_ms": _half_time(effect[:, 0], grid.time_ms),
        "right_half_ms": _half_time(effect[:, 1], grid.time_ms),
        "early_start_r": pearson(early_total, start_of(grid.u, grid.settings)),
        "early_sum_r": pearson(early_total, grid.answers),
    }


def _half_time(effect: Array, time_ms: Array) -> float:
    """When the effect first reaches half of its final size."""
    return float(time_ms[np.argmax(effect >= effect[-1] / 2)]) if effect[-1] > 0 else math.nan
