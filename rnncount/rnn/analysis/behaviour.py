"""Psychometric curves: how often a choice is made at each level of a stimulus."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from rnncount.core.arrays import Array, finite_array
from rnncount.core.errors import require
from rnncount.core.statistics import wilson_interval

_MOST_LEVELS = 20


@dataclass(frozen=True)
class Psychometric:
    levels: Array  # (K,)
    n_trials: Array  # (K,)
    share: Array  # (K,) of trials with the choice
    low: Array  # (K,) Wilson's 95% interval
    high: Array
    bias: float  # the level at which the fitted curve is one half
    width: float  # its standard deviation; negative if it falls
    stimulus_name: str
    choice_name: str

    def fitted(self, stimulus: Array) -> Array:
        from scipy.special import ndtr

        return ndtr((stimulus - self.bias) / self.width)


def psychometric(
    stimulus: Any, chose: Any, stimulus_name: str = "stimulus", choice_name: str = "choice"
) -> Psychometric:
    """The share of trials with a choice at each level, and the likeliest cumulative Gaussian through them.

    `stimulus` is (B,), and `chose` is (B,) booleans. More than 20 distinct levels are put into 20 bins of equal count.
    `bias` and `width` are NaN where no curve is likeliest, as when the stimulus separates the choices perfectly.

    >>> rng = np.random.default_rng(0)
    >>> stimulus = rng.choice([-2, -1, 0, 1, 2], 5000)
    >>> curve = psychometric(stimulus, stimulus + rng.normal(size=5000) > 0.5)
    >>> round(curve.bias, 1), round(curve.width, 1), curve.share.shape
    (0.5, 1.0, (5,))
    """
    stimulus = finite_array("stimulus", stimulus, float)
    chose = finite_array("chose", chose)
    require(
        stimulus.ndim == 1 and stimulus.size and chose.shape == stimulus.shape,
        f"stimulus and chose must both be (trials,), not {stimulus.shape} and {chose.shape}",
    )
    require(np.isin(chose, (0, 1)).all(), "chose must hold only True and False, as in choices == 0")
    chose = chose.astype(bool)

    levels, group = np.unique(stimulus, return_inverse=True)
    if len(levels) > _MOST_LEVELS:
        edges = np.quantile(stimulus, np.arange(1, _MOST_LEVELS) / _MOST_LEVELS)
        group = np.unique(np.searchsorted(edges, stimulus), return_inverse=True)[1]
        levels = np.bincount(group, stimulus) / np.bincount(group)
    n_trials = np.bincount(group)
    n_chosen = np.bincount(group, chose)
    low, high = np.transpose([wilson_interval(k, n) for k, n in zip(n_chosen, n_trials)])
    bias, width = _fit(stimulus, chose)
    return Psychometric(levels, n_trials, n_chosen / n_trials, low, high, bias, width, stimulus_name, choice_name)


def _fit(stimulus: Array, chose: Array) -> tuple[float, float]:
    from scipy.optimize import minimize  # slow to import, and training does not need it
    from scipy.special import log_ndtr

    yes = stimulus[chose]
    no = stimulus[~chose]
    if not (yes.size and no.size and yes.min() < no.max() and no.min() < yes.max()):
        return math.nan, math.nan
    standardised = (stimulus - stimulus.mean()) / stimulus.std()
    sign = np.where(chose, 1, -1)

    def surprise(line: Array) -> float:
        return -log_ndtr(sign * (line[0] + line[1] * standardised)).mean()

    intercept, slope = minimize(surprise, np.zeros(2)).x
    if not slope:
        return math.nan, math.nan
    width = stimulus.std() / slope
    return float(stimulus.mean() - intercept * width), float(width)
