"""How much rounding moves the loss, which can be far more than ε·|loss|; and why a loss may not move at all."""

import itertools
import math

import numpy as np

from rnncount.core.arrays import Array
from rnncount.gradients.differences import EPSILON, SINGLE, Line, Rounding, Rung
from rnncount.gradients.problem import Problem
from rnncount.gradients.trees import Path

_TICKS = np.array([1, 4, 9, 11, 18, 23, 26, 32, 37, 43])  # uneven, and to one side of any kink at the centre
_REACHES = 301.0 ** np.arange(5)  # last bits to a tick: a float32 loss registers only the last of these
_MARGIN = 2.5  # the largest scatter among thousands of values, over that among ten
_NUDGE = 1e-3  # a move that float32 registers, and that stays inside most domains
_SHARP = 1e-7  # of its distance: a rise that is complete within this is a stair, and not a steep slope
_FAR_BITS = 4096  # far out, the last bits of x and of a larger loss make stairs that say nothing of the centre
_PUSH = 0.01  # a move by which the loss should change far more than by its rounding
_FAR = 30.0  # a hinge loss that is met by a wider margin than this counts as constant


def typical_size(x: Array, default: float = 1.0) -> float:
    """The lower median of the entries' sizes, zeros and masks left out."""
    sizes = np.sort(np.abs(x[np.isfinite(x) & (x != 0)]))
    return float(sizes[(sizes.size - 1) // 2]) if sizes.size else default


def sizes(x: Array) -> Array:
    """The scale of each entry: its own size, unless it is zero. Infinite entries cannot move."""
    return np.where(np.isinf(x), 0.0, np.where(x == 0, min(typical_size(x), 1.0), np.abs(x)))


def measure_rounding(problem: Problem, rng: np.random.Generator) -> Rounding:
    """Move all entries by whole last bits, just enough for the loss to register it, and see how it scatters."""
    bits = np.spacing(sizes(problem.x)) * rng.choice([-3, -2, -1, 1, 2, 3], problem.x.size)
    scatter = 0.0
    for reach in _REACHES:
        if problem.loss(problem.x + reach * _TICKS[-1] * bits) == problem.centre:
            continue
        losses = np.array([problem.loss(problem.x + reach * ticks * bits) for ticks in _TICKS])
        if not np.isfinite(losses).all():
            break
        scatter = _scatter(losses)
        if len(set(losses)) > len(_TICKS) // 2:
            break
    is_single = scatter > SINGLE * _NUDGE * abs(problem.centre) and _rounds_to_single(problem)
    precision = max(problem.loss_precision, SINGLE if is_single else EPSILON)
    size = max(_MARGIN * scatter, precision * abs(problem.centre))
    noise = size or EPSILON  # a loss of 0 is often a difference of numbers near 1
    return Rounding(noise, precision) if precision >= SINGLE else Rounding(noise, precision, _response(problem))


def _response(problem: Problem) -> float:
    """The larger change for two pushes, since the terms of one may cancel. Infinite outside the domain."""
    spans = np.maximum(sizes(problem.x), 1.0)
    uneven = np.cos(np.arange(spans.size))
    losses = np.array([problem.loss(problem.x + _PUSH * spans * push) for push in (uneven, 1.0)])
    return float(np.nan_to_num(np.abs(losses - problem.centre), nan=math.inf).max())


def _rounds_to_single(problem: Problem) -> bool:
    """Whether the loss ignores just those bits of x that float32 lacks, though it returns a float64."""
    x = problem.x.astype(np.float32).astype(float)
    inside = problem.loss(x * (1 + SINGLE / 8))
    outside = problem.loss(x * (1 + SINGLE * 8))
    return problem.loss(x) == problem.centre == inside != outside


def _scatter(values: Array) -> float:
    """The largest departure from a cubic of the values at the ticks."""
    changes = values - values[0]
    scale = float(np.abs(changes).max())
    if not 0 < scale < math.inf:
        return 0.0
    powers = np.vander(_TICKS / _TICKS[-1], 4)
    fit = powers @ np.linalg.lstsq(powers, changes / scale, rcond=None)[0]
    return scale * float(np.abs(changes / scale - fit).max())


def stair_within(line: Line, distance: float, near: Rung) -> float:
    """The height of a stair in the loss, which looks flat from the rung `near`. A kink or a bend gives 0.

    Close in on the roughest quarter of the interval: only a stair keeps its height as the interval shrinks.
    """

    def quarters(start: float, end: float) -> tuple[float, list[float], Array]:
        places = [line.exact(place) for place in np.linspace(start, end, 5).tolist()]
        slopes = np.diff([line.change(place) for place in places]) / np.diff(places)
        roughness = float(np.ptp(slopes) * abs(end - start) / 4)
        return (roughness if math.isfinite(roughness) else 0.0), places, slopes

    narrowest = max(min(_SHARP * abs(distance), near.step), math.ulp(line.origin + abs(distance)) / _NUDGE)
    before = 0.0
    height, places, slopes = quarters(0.0, distance)
    while height > near.noise and abs(places[-1] - places[0]) > narrowest:
        before = height
        extremes = [quarters(places[k], places[k + 1]) for k in (slopes.argmax(), slopes.argmin())]
        height, places, slopes = max(extremes, key=lambda found: found[0])
    last_bit = EPSILON * abs(line.change(places[0])) + abs(float(np.median(slopes))) * math.ulp(places[0])
    return height if height > max(before / 2, near.noise, _FAR_BITS * last_bit) else 0.0


def reads_the_original(problem: Problem, path: Path) -> bool:
    """Whether the loss ignores an array of its argument, and changes with the caller's own."""
    arguments = problem.arguments
    if arguments.in_place or path not in arguments.saved:
        return False
    x = problem.x[arguments.places[path]]
    uneven = 1 + np.cos(np.arange(x.size)) / 2  # a softmax would not notice an even shift
    moved = problem.moved(arguments.places[path], _NUDGE * uneven * np.maximum(sizes(x), _NUDGE))
    if problem.loss(moved.copy()) != problem.centre:
        return False
    return arguments.while_changed(moved, lambda: problem.loss(problem.x.copy())) != problem.centre


def steepness_beyond(problem: Problem, rng: np.random.Generator) -> float | None:
    """The slope past the edge of a true flat, such as a hinge that is met.

    0 if the flat ends in a stair, which may be rounding, and None if it has no end.
    """
    spans = np.maximum(sizes(problem.x), 1.0)
    for reach, at_random in itertools.product((1.0, -1.0, _FAR, -_FAR), (False, True)):
        direction = reach * spans * (rng.standard_normal(spans.size) if at_random else 1.0)
        change = abs(problem.loss(problem.x + direction) - problem.centre)
        if 0 < change < math.inf:
            return change / abs(reach) / float(spans.max()) if _ends_in_a_ramp(problem, direction) else 0.0
    return None


def _ends_in_a_ramp(problem: Problem, direction: Array) -> bool:
    inside = 0.0
    edge = 1.0
    while edge - inside > _SHARP:
        middle = (inside + edge) / 2
        is_flat = problem.loss(problem.x + middle * direction) == problem.centre
        inside, edge = (middle, edge) if is_flat else (inside, middle)
    return problem.loss(problem.x + edge * direction) != problem.loss(problem.x + (edge + _SHARP) * direction)
