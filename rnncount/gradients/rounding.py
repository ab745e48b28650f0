"""How much rounding moves the loss. Cancellation inside a function can make that far more than ε·|loss|."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rnncount.core.arrays import Array
from rnncount.gradients.differences import EPSILON, Line, Noise
from rnncount.gradients.problem import Problem

SINGLE = 2.0**-23  # the precision of float32
HIGHEST_ROUNDING = 0.01  # higher stairs in a loss are meant, as those of floor(x)
_TICKS = np.array([1, 4, 9, 11, 18, 23, 26, 32, 37, 43])  # uneven, and to one side of any kink at the centre
_UNEVEN = np.cos(np.pi * np.sqrt([2, 3, 5, 6, 7, 10, 11, 13, 14, 15, 17, 19, 21, 22]))


@dataclass(frozen=True)
class Rounding:
    noise: Noise
    single: bool  # the loss is computed in float32, or worse


def typical_size(x: Array) -> float:
    """The lower median of the entries' sizes, zeros and masks left out."""
    sizes = np.sort(np.abs(x[np.isfinite(x) & (x != 0)]))
    return float(sizes[(sizes.size - 1) // 2]) if sizes.size else 1.0


def sizes(x: Array) -> Array:
    """The scale of each entry: its own size, unless it is zero. Infinite entries cannot move."""
    return np.where(np.isinf(x), 0.0, np.where(x == 0, min(typical_size(x), 1.0), np.abs(x)))


def measure_rounding(problem: Problem, rng: np.random.Generator) -> Rounding:
    """Move all entries by whole last bits, just enough for the loss to register it, and see how it scatters."""
    bits = {
        path: np.spacing(sizes(x)) * rng.choice([-3, -2, -1, 1, 2, 3], x.shape) for path, x in problem.point.items()
    }

    def loss_after(ticks: float) -> float:
        with np.errstate(over="ignore"):
            return problem.loss({path: x + ticks * bits[path] for path, x in problem.point.items()})

    losses = np.array([problem.centre])
    scatter = 0.0
    for power in range(5):
        reach = 301.0**power
        if loss_after(reach * _TICKS[-1]) == problem.centre:
            continue
        found = np.array([loss_after(reach * ticks) for ticks in _TICKS])
        if not np.isfinite(found).all():
            break
        losses = found
        scatter = _scatter(_TICKS, losses, degree=3)
        if _registers(losses):
            break

    single = problem.loss_precision >= SINGLE or _looks_single(problem, losses, scatter)
    precision = max(problem.loss_precision, SINGLE if single else EPSILON)
    size = max(2.5 * scatter, precision * abs(problem.centre))
    if _registers(losses):
        return Rounding(Noise(size, at_loss=float(np.abs(losses).max())), single)
    return Rounding(
        Noise(size or EPSILON), single
    )  # a loss that stays at 0 is most often a difference of numbers near 1


def _registers(losses: Array) -> bool:
    return len(set(losses)) > len(_TICKS) // 2


def _looks_single(problem: Problem, losses: Array, scatter: float) -> bool:
    """Whether the result was float32 before it became a float, or the arguments are rounded to float32."""
    if not scatter > 1e-10 * abs(problem.centre):
        return False

    def loss_times(factor: float, point: dict) -> float:
        return problem.loss({path: x + factor * sizes(x) for path, x in point.items()})

    with np.errstate(all="ignore"):
        if _fits_float32(losses):
            elsewhere = np.array([loss_times(1e-3 * share, problem.point) for share in _UNEVEN[:6]])
            uses_the_last_bits = np.any(np.frexp(elsewhere)[0] * 2**22 % 1)
            return _fits_float32(elsewhere) and bool(uses_the_last_bits)
        rounded = {path: x.astype(np.float32).astype(float) for path, x in problem.point.items()}
        return (
            scatter < 1e-5 * abs(problem.centre)
            and problem.loss(rounded) == problem.centre != loss_times(1e-6, rounded)
            and loss_times(1e-9, rounded) == problem.centre
        )


def _fits_float32(values: Array) -> bool:
    return np.array_equal(values, values.astype(np.float32))


def noise_within(line: Line, step: float) -> float:
    """The scatter of the loss on this very line, within a step of the centre."""
    distances = np.array([line.exact(step * share) for share in _UNEVEN.tolist()])
    changes = np.array([line.change(distance) for distance in distances.tolist()])
    return 2 * _scatter(distances, changes, degree=4) if np.isfinite(changes).all() else 0.0


def jump_within(line: Line, distance: float, narrowest: float, too_small: float) -> float:
    """The height of a stair in the loss, which looks flat from close by. A kink or a bend gives 0.

    Close in on the roughest quarter of the interval: only a jump keeps its height as the interval shrinks.
    """

    def quarters(start: float, end: float) -> tuple[float, list[float], Array]:
        places = [line.exact(place) for place in np.linspace(start, end, 5).tolist()]
        with np.errstate(all="ignore"):
            slopes = np.diff([line.change(place) for place in places]) / np.diff(places)
            roughness = float(np.ptp(slopes) * abs(end - start) / 4)
        return (roughness if math.isfinite(roughness) else 0.0), places, slopes

    before = 0.0
    height, places, slopes = quarters(0.0, distance)
    while height > too_small and abs(places[-1] - places[0]) > max(
        narrowest, 64 * math.ulp(line.origin + abs(places[-1]))
    ):
        before = height
        extremes = [quarters(places[k], places[k + 1]) for k in (slopes.argmax(), slopes.argmin())]
        height, places, slopes = max(extremes, key=lambda found: found[0])
    # Far from the centre the loss may be larger or steeper, and its ordinary rounding there says nothing about here.
    ordinary = 1e-12 * abs(line.change(places[0])) + 16 * abs(float(np.median(slopes))) * math.ulp(
        line.origin + abs(places[0])
    )
    return height if height > max(before / 2, too_small, ordinary) else 0.0


def edge_of_flat(change: Callable[[float], float], distance: float) -> float:
    """The first place, on the way to a `distance` where the loss has changed, at which it changes at all."""
    inside = 0.0
    outside = distance
    for _ in range(30):
        middle = (inside + outside) / 2
        if change(middle) == 0:
            inside = middle
        else:
            outside = middle
    return outside


def _scatter(places: Array, values: Array, degree: int) -> float:
    """The largest departure of the values from a polynomial."""
    changes = values - values[0]
    scale = float(np.abs(changes).max())
    if not 0 < scale < math.inf:
        return 0.0
    powers = np.vander(places / np.abs(places).max(), degree + 1)
    fit = powers @ np.linalg.lstsq(powers, changes / scale, rcond=None)[0]
    return scale * float(np.abs(changes / scale - fit).max())
