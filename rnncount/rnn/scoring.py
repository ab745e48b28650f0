"""How well a network does on a task's trials."""

from dataclasses import dataclass

import numpy as np

from rnncount.core.arrays import Array, Seed
from rnncount.rnn.losses import cross_entropy, squared_error
from rnncount.rnn.network import Network
from rnncount.rnn.simulation import readout
from rnncount.rnn.task import Task


@dataclass(frozen=True)
class Score:
    loss: float  # without penalties
    accuracy: float  # NaN if the task defines none
    final_error: float  # mean |y − target| at each trial's last counted step; for labels, the share that are wrong


def score_trials(net: Network, trials: Task, rng: Seed) -> Score:
    return score_readout(readout(net, trials.inputs, trials.n_steps, rng, any_noise=True), trials)


def score_readout(y: Array, trials: Task) -> Score:
    loss = cross_entropy if trials.targets.ndim == 2 else squared_error
    with np.errstate(over="ignore", invalid="ignore"):
        return Score(loss(y, trials.targets, trials.mask)[0], trials.accuracy(y), _final_error(y, trials))


def _final_error(y: Array, trials: Task) -> float:
    labelled = trials.targets.ndim == 2
    error = (y.argmax(axis=-1) != trials.targets)[..., None] if labelled else np.abs(y - trials.targets)
    counted = np.ones(error.shape, bool) if trials.mask is None else trials.mask > 0
    last_counted = counted & (np.cumsum(counted[::-1], axis=0)[::-1] == 1)
    return float(error[last_counted].mean())
