"""How well a network does on a task's trials."""

import math
from dataclasses import dataclass

import numpy as np

from rnncount.core.arrays import Array, Seed
from rnncount.rnn.kinds import AnyNetwork
from rnncount.rnn.losses import Loss, cross_entropy, squared_error
from rnncount.rnn.simulation import readout
from rnncount.rnn.task import Task

WITH_FINAL_ERROR = (squared_error, cross_entropy)  # under another loss, y need not be an estimate of the target


@dataclass(frozen=True)
class Score:
    loss: float  # without penalties
    accuracy: float  # NaN if the task defines none
    final_error: float  # mean |y − target| at each trial's last counted step; for labels, the share that are wrong


def score_trials(net: AnyNetwork, trials: Task, loss: Loss, rng: Seed) -> Score:
    y = readout(net, trials.inputs, trials.n_steps, rng, any_noise=True, r0=trials.r0)
    return score_readout(y, trials, loss)


def score_readout(y: Array, trials: Task, loss: Loss | None) -> Score:
    """Without a `loss`, that part of the score is NaN."""
    with np.errstate(over="ignore", invalid="ignore"):
        value = math.nan if loss is None else loss(y, trials.targets, trials.mask)[0]
        final_error = _final_error(y, trials) if loss in WITH_FINAL_ERROR else math.nan
        return Score(value, trials.accuracy(y), final_error)


def _final_error(y: Array, trials: Task) -> float:
    labelled = trials.targets.ndim == 2
    error = (y.argmax(axis=-1) != trials.targets)[..., None] if labelled else np.abs(y - trials.targets)
    counted = np.ones(error.shape, bool) if trials.mask is None else trials.mask > 0
    last_counted = counted & (np.cumsum(counted[::-1], axis=0)[::-1] == 1)
    return float(error[last_counted].mean())
