"""The last resort for a slope that rounding blurs: a polynomial through many values averages the rounding away."""

import math
from dataclasses import replace

import numpy as np
from numpy.polynomial import chebyshev

from rnncount.gradients.differences import Line
from rnncount.gradients.slopes import Slope

PRECISE = 1e-4  # a slope known to this share of itself is not refined
_DEGREE = 11
_FEW = 48
_MANY = 4096
_DEVIATIONS = 4.0


def refine(line: Line, slope: Slope, step: float, wanted: float) -> Slope:
    """Widen the fit from `step` while it improves; then add points, if that would bring the error down to `wanted`."""
    best = slope
    best_reach = 0.0
    reach = 2 * step
    while reach <= min(16 * step, 8 * line.span) and best.error > PRECISE * abs(best.value):
        fitted = _fit(line, slope, reach, _FEW)
        if fitted is None:
            break
        if fitted.error < best.error:
            best = fitted
            best_reach = reach
        reach *= 1.5
    if best_reach and wanted < best.error < 1.5 * wanted * math.sqrt(_MANY / _FEW):
        n_points = min(math.ceil(2 * _FEW * (best.error / wanted) ** 2), _MANY)
        return _fit(line, slope, best_reach, n_points) or best
    return best


def _fit(line: Line, rough: Slope, reach: float, n_points: int) -> Slope | None:
    """None if the loss is no polynomial over this reach, or if the fit contradicts the `rough` slope."""
    nodes = np.cos(np.pi * (np.arange(n_points) + 0.5) / n_points)
    distances = [line.exact(reach * node) for node in nodes.tolist()]
    changes = np.array([line.change(distance) for distance in distances])
    unit = line.noise.size
    if not (unit > 0 and np.all(np.abs(changes) < 1e14 * unit)):
        return None
    basis = chebyshev.chebvander(np.array(distances) / reach, _DEGREE)
    solve = np.linalg.pinv(basis)
    coefficients = solve @ (changes / unit)
    residuals = changes / unit - basis @ coefficients
    scatter = math.sqrt(residuals @ residuals / (n_points - _DEGREE - 1))
    if not 0.01 < scatter <= 1 or np.abs(coefficients[-2:]).max() > scatter:
        return None

    # Where the loss changes slowly, neighbours share their rounding, and more of them add little.
    shared = math.sqrt(np.mean([run.sum() ** 2 / run.size for run in np.array_split(residuals, _FEW // 2)]))
    slopes_at_centre = chebyshev.chebval(0.0, chebyshev.chebder(np.eye(_DEGREE + 1)))
    value = float(slopes_at_centre @ coefficients) * unit / reach
    error = (
        _DEVIATIONS
        * max(scatter, 1.4 * shared if n_points > _FEW else 0.0)
        * float(np.linalg.norm(slopes_at_centre @ solve))
        * unit
        / reach
    )
    if abs(value - rough.value) > rough.error + error:
        return None
    # The doubt stays as it was: averaging does nothing against a kink that is lower than the noise.
    return replace(rough, value=value, error=error, doubt=rough.doubt + abs(value - rough.value))
