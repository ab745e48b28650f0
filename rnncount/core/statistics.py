"""Small statistics. Each gives NaN, without a warning, where it is undefined.

scipy.stats is slow to import, so only the functions that need it do so.
"""

import functools
import math

import numpy as np

from rnncount.core.arrays import Array


def mean(values: Array) -> float:
    return float(np.mean(values)) if np.size(values) else math.nan


def pearson(x: Array, y: Array) -> float:
    if len(x) < 3 or not (np.isfinite(x).all() and np.isfinite(y).all() and np.ptp(x) and np.ptp(y)):
        return math.nan
    return float(np.corrcoef(x, y)[0, 1])


def spearman(x: Array, y: Array) -> float:
    from scipy.stats import rankdata

    return pearson(rankdata(x), rankdata(y))


def slope(x: Array, y: Array) -> float:
    return float(np.cov(x, y)[0, 1] / np.var(x, ddof=1)) if len(x) > 1 and np.ptp(x) else math.nan


def median(values: Array) -> float:
    """The median of the values that are defined."""
    defined = values[~np.isnan(values)]
    return float(np.median(defined)) if defined.size else math.nan


def share_explained(x: Array, points: Array) -> float:
    """The share of the variance of `points`, (n, dimensions), that a straight line in x, (n,), explains.

    >>> share_explained(np.array([0, 0, 1, 1]), np.array([[0, 0], [0, 1], [1, 0], [1, 1]]))
    0.5
    """
    x = x - x.mean()
    points = points - points.mean(axis=0, dtype=np.float64)
    total = (x @ x) * np.sum(points**2)
    return float(np.sum((x @ points) ** 2) / total) if total else math.nan


@functools.cache  # a large sweep asks for the same few counts again and again
def wilson_interval(successes: int, trials: int) -> tuple[float, float]:
    """Wilson's 95% interval for a proportion.

    >>> [round(x, 3) for x in wilson_interval(8, 10)]
    [0.49, 0.943]
    """
    from scipy.stats import binomtest

    if not trials:
        return 0.0, 1.0
    low, high = binomtest(int(successes), int(trials)).proportion_ci(method="wilson")
    return float(low), float(high)
