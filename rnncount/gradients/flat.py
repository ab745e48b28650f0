"""A loss that does not move: is it truly flat, drowned in rounding, or blind to its argument?"""

import math
from collections.abc import Callable

import numpy as np

from rnncount.gradients.problem import Problem
from rnncount.gradients.rounding import edge_of_flat, sizes
from rnncount.gradients.trees import Path


def reads_the_original(problem: Problem, path: Path) -> bool:
    """Whether the loss ignores an array of its argument, and changes with the caller's own."""
    arguments = problem.arguments
    if arguments.in_place or path not in arguments.saved:
        return False
    x = problem.point[path]
    uneven = 1 + np.cos(np.arange(x.size)).reshape(x.shape) / 2  # a softmax would not notice an even shift
    with np.errstate(over="ignore"):
        moves = {path: x + 1e-3 * uneven * np.maximum(sizes(x), 1e-3)}
    if problem.loss(moves) != problem.centre:
        return False
    return arguments.while_changed(moves, lambda: problem.loss({})) != problem.centre


def steepness_beyond(problem: Problem, rng: np.random.Generator) -> float | None:
    """The slope past the edge of a true flat, such as a hinge that is met.

    0 if the flat ends in a stair, which may be rounding, and None if it has no end.
    """
    spans = {path: np.maximum(sizes(x), 1.0) for path, x in problem.point.items()}
    longest = max(float(span.max(initial=1.0)) for span in spans.values())
    for reach in (1.0, -1.0, 30.0, -30.0):
        for shares in (np.ones, rng.standard_normal):
            with np.errstate(over="ignore"):
                direction = {path: reach * span * shares(span.shape) for path, span in spans.items()}
            change = _change_along(problem, direction)
            if 0 < change(1.0) < math.inf:
                return change(1.0) / abs(reach) / longest if _ends_in_a_ramp(change) else 0.0
    return None


def _change_along(problem: Problem, direction: dict) -> Callable[[float], float]:
    def change(distance: float) -> float:
        with np.errstate(all="ignore"):
            moves = {path: x + distance * direction[path] for path, x in problem.point.items()}
        return abs(problem.loss(moves) - problem.centre)

    return change


def _ends_in_a_ramp(change: Callable[[float], float]) -> bool:
    edge = edge_of_flat(change, 1.0)
    return change(edge + 1e-5) != change(edge)
