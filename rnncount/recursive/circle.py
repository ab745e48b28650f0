"""Whether the digit embeddings lie in order round a circle, as section 5.3 of the paper says of two of its models."""

from dataclasses import dataclass

import numpy as np

from rnncount.core.arrays import Array, stream

SHUFFLES = 10_000
SIGNIFICANCE = 0.01


@dataclass(frozen=True)
class CircleTest:
    tour: float  # the length of 0 → 1 → … → 9 → 0, over its mean length with the digits shuffled
    p_value: float  # the share of shuffles whose tour is as short
    closing: float  # the distance from 9 to 0, over the mean distance between digits that are not neighbours
    verdict: str  # "circle", "open curve" or "no order found"


def circle_test(points: Array) -> CircleTest:
    """Judge `points`, (10, features), one for each digit.

    They are in order if their tour is shorter than all but 1% of shuffled ones. A line is in order too, so a circle
    must also close: 9 must be nearer to 0 than digits that are not neighbours are to each other, on average.

    >>> angles = np.arange(10) * np.pi / 5
    >>> circle_test(np.c_[np.cos(angles), np.sin(angles)]).verdict, circle_test(angles[:, None]).verdict
    ('circle', 'open curve')
    """
    digits = np.arange(10)
    distance = np.linalg.norm(points[:, None] - points, axis=-1).astype(np.float64)
    if not distance.any():
        return CircleTest(1.0, 1.0, 1.0, "no order found")

    def tour_length(order: Array) -> Array:
        return distance[order, np.roll(order, -1, axis=-1)].sum(axis=-1)

    own = tour_length(digits)
    shuffled = tour_length(stream(0, "shuffled digits").permuted(np.tile(digits, (SHUFFLES, 1)), axis=1))
    p_value = (1 + np.sum(shuffled <= own * (1 + 1e-9))) / (1 + SHUFFLES)
    apart = np.abs(digits[:, None] - digits)
    closing = distance[9, 0] / distance[(apart > 1) & (apart < 9)].mean()
    if p_value >= SIGNIFICANCE:
        verdict = "no order found"
    elif closing >= 1:
        verdict = "open curve"
    else:
        verdict = "circle"
    return CircleTest(float(own / shuffled.mean()), float(p_value), float(closing), verdict)
