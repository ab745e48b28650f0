"""The slope of a loss along one direction, by central differences that notice kinks and rounding."""

import math
from collections.abc import Callable
from dataclasses import dataclass

FIRST_STEP = 1e-5  # times the size of the entry: near the best balance of truncation and rounding in float64
LARGEST_STEP = 1e-2
_SHRINKS = 4
_GROWTH = 30.0

# The loss at a given distance along the direction, and whether any gate differs there from the centre's.
Line = Callable[[float], tuple[float, bool]]


@dataclass(frozen=True)
class Slope:
    value: float
    rounding: float  # how far rounding alone could have moved the value
    smooth: bool  # False if a kink, or a bend too sharp for the step, lies within the step


def measure_slope(line: Line, centre: float, noise: float, scale: float, expected: float, tolerance: float) -> Slope:
    """Shrink the step until it straddles no kink; or grow it until the slope stands clear of the loss's `noise`.

    `expected` only saves work: where the first difference already confirms it, no more are taken.
    """

    def at(step: float) -> Slope:
        (ahead, crossed_ahead), (behind, crossed_behind) = line(step), line(-step)
        central = (ahead - behind) / (2 * step)
        if crossed_ahead or crossed_behind or not math.isfinite(central):
            return Slope(central, 0.0, False)
        rounding, bend = 2 * max(noise, 2**-51 * abs(ahead), 2**-51 * abs(behind)) / step, ahead - 2 * centre + behind
        confirmed = abs(central - expected) <= tolerance * abs(central) + rounding
        if confirmed and abs(bend) / step <= 1e-3 * abs(central) + rounding:
            return Slope(central, rounding, True)

        # On a smooth stretch the two one-sided differences of second order agree, and so do two central ones.
        half_ahead, half_behind = line(step / 2)[0], line(-step / 2)[0]
        one_sided_gap = (4 * (half_ahead - 2 * centre + half_behind) - bend) / step
        central_gap = central - (half_ahead - half_behind) / step
        allowed = tolerance * abs(central) / 4 + 1.5 * rounding
        return Slope(central, 3 * rounding, abs(one_sided_gap) <= 3 * allowed and abs(central_gap) <= allowed)

    step = FIRST_STEP * scale
    slope = at(step)
    if not slope.smooth:
        for _ in range(_SHRINKS):
            step /= 10
            if (slope := at(step)).smooth:
                break
        return slope

    largest = LARGEST_STEP * max(scale, 1.0)
    while slope.rounding > tolerance * abs(slope.value) and step < largest and not slope.value == expected == 0:
        step = min(step * _GROWTH, largest)
        if not (wider := at(step)).smooth:
            break
        slope = wider
    return slope
