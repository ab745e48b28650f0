"""How well a network does on a task's trials, and how well one does without a network."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rnncount.core.arrays import Array, Seed, generator
from rnncount.rnn.checks import check_size, counted_labels
from rnncount.rnn.losses import LOSSES, Loss, OwnLoss, binary_cross_entropy, poisson, squared_error
from rnncount.rnn.network import CellNetwork
from rnncount.rnn.simulation import run_through
from rnncount.rnn.task import Task, batch_for, labels_of
from rnncount.rnn.tokens import OneHot

_NUDGE = 1e-4  # of y, as a share of its size
_STRETCH_VALUES = 4_000_000  # of y at a time; a large vocabulary has far too many to hold
Part = tuple[tuple[slice, slice], Array]  # some steps and trials, and their y


@dataclass(frozen=True)
class Score:
    loss: float  # without penalties
    accuracy: float  # NaN if the task defines none
    final_error: float  # mean |y − target| at each trial's last counted step; for labels, the share that are wrong
    rmse: float = math.nan  # the root of the mean squared error, if that is the loss


@dataclass(frozen=True)
class Baseline(Score):
    """The score of an answer that takes no learning."""

    name: str = ""


def score_trials(
    net: CellNetwork, trials: Task, loss: Loss | None, rng: Seed, any_noise: bool = False
) -> tuple[Score, Array | None]:
    """The score, and y unless that is too large to keep. Without a `loss`, that part of the score is NaN."""
    if is_scored_in_stretches(net, trials, loss):
        return _score(_readouts(net, trials, rng, any_noise), trials, loss), None
    y = whole_readout(net, trials, rng, any_noise)
    return score_readout(y, trials, loss), y


def is_scored_in_stretches(net: CellNetwork, trials: Task, loss: Loss | None) -> bool:
    """A user's own loss or accuracy must see all of y. If that would not fit in memory, it is refused."""
    large = trials.n_steps * trials.n_trials * net.n_outputs > _STRETCH_VALUES
    in_stretches = large and loss in (None, *LOSSES.values()) and type(trials).accuracy is Task.accuracy
    if not in_stretches:
        check_size(trials.n_steps, trials.n_trials, net.n_outputs, "outputs", 4 * net.dtype.itemsize)
    return in_stretches


def whole_readout(net: CellNetwork, trials: Task, rng: Seed, any_noise: bool = False) -> Array:
    """y, (T, B, O). A trial that overflows ends in infinity or NaN."""
    check_size(trials.n_steps, trials.n_trials, net.n_outputs, "outputs", net.dtype.itemsize)
    y = np.zeros((trials.n_steps, trials.n_trials, net.n_outputs), net.dtype)
    for where, part in _readouts(net, trials, rng, any_noise):
        y[where] = part
    return y


def _readouts(net: CellNetwork, trials: Task, rng: Seed, any_noise: bool) -> Iterator[Part]:
    """y, a stretch at a time. The pieces of a stream run one after another, each from where the last one ended."""
    groups = [(slice(None), trials.n_steps)]
    if trials.stream:
        groups = [(slice(k, k + 1), length) for k, length in enumerate(trials.stream.lengths)]
    rng = generator(rng)
    state = None
    for chosen, n_steps in groups:
        batch = batch_for(net, trials, chosen, n_steps, rng=rng, any_noise=any_noise)
        state = batch.r0 if state is None else state
        length = n_steps if net.cell.whole_trials else -(-_STRETCH_VALUES // (batch.u.shape[1] * net.n_outputs))
        for start in range(0, n_steps, length):
            with np.errstate(over="ignore", invalid="ignore"):
                y, state = run_through(net, replace(batch.steps(start, start + length), r0=state))
            yield (slice(start, start + len(y)), chosen), y


def score_readout(y: Array, trials: Task, loss: Loss | None) -> Score:
    score = _score([((slice(None), slice(None)), y)], trials, loss)
    if type(trials).accuracy is Task.accuracy:
        return score
    with np.errstate(over="ignore", invalid="ignore"):
        return replace(score, accuracy=trials.accuracy(y))


@np.errstate(over="ignore", invalid="ignore")
def _score(parts: Iterable[Part], trials: Task, loss: Loss | None) -> Score:
    """Each figure is a weighted mean, and so a sum over the parts."""
    labelled = trials.targets.ndim == 2
    weights = _weights(trials)
    counted = weights > 0
    last_counted = counted & (np.cumsum(counted[::-1], axis=0)[::-1] == 1)
    total_weight = float(weights.sum())
    value = accuracy = final_error = 0.0
    for where, y in parts:
        target = trials.targets[where]
        share = float(weights[where].sum()) / total_weight
        value += share * loss(y, target, None if trials.mask is None else weights[where])[0] if loss else math.nan
        if labelled:
            error = (labels_of(y) != target)[..., None]
        elif loss is binary_cross_entropy:
            error = (y > 0) != (target > 0.5)
        else:
            error = np.abs(y - target) if y.shape == target.shape else np.full(target.shape, math.nan)
        accuracy += float(np.sum(weights[where], where=~error)) / total_weight if error.dtype == bool else math.nan
        final_error += float(error[last_counted[where]].sum()) / last_counted.sum()
    return Score(value, accuracy, float(final_error), math.sqrt(value) if loss is squared_error else math.nan)


def _weights(trials: Task) -> Array:
    """(T, B, O), or for labels (T, B, 1)."""
    return np.broadcast_to(1.0, np.atleast_3d(trials.targets).shape) if trials.mask is None else trials.mask


@np.errstate(all="ignore")
def estimates_targets(trials: Task, loss: Loss | None) -> bool:
    """Whether y is in the targets' units, and no logit or logarithm. A user's loss says so by being least at them."""
    if trials.targets.ndim == 2 or not isinstance(loss, OwnLoss):
        return trials.targets.ndim == 3 and loss is squared_error
    target = trials.targets.astype(float)
    nudge = _NUDGE * (np.abs(target).mean() or 1)  # at the targets themselves, a root has no slope
    below, above = (loss(y, target, trials.mask)[1].sum() for y in (target - nudge, target + nudge))
    return bool(below <= 0 <= above)


def baseline_of(trials: Task, loss: Loss | None, n_outputs: int) -> Baseline | None:
    """The commonest label or the mean of these very trials, or the last value of a stream that forecasts its inputs."""
    weights = _weights(trials)
    if trials.targets.ndim == 2:
        frequency = np.bincount(counted_labels(trials.targets, weights), weights[weights > 0]) / weights.sum()
        seen = frequency[frequency > 0]
        entropy = float(-seen @ np.log(seen)) if loss in LOSSES.values() else math.nan
        return Baseline(entropy, float(frequency.max()), math.nan, name="the commonest label")
    estimates = n_outputs == trials.n_outputs and estimates_targets(trials, loss)
    if not (estimates or loss in LOSSES.values()):
        return None

    name = "the mean"
    y: Any = (weights * trials.targets).sum(axis=(0, 1)) / np.maximum(weights.sum(axis=(0, 1)), np.finfo(float).tiny)
    if estimates and trials.stream and trials.stream.forecasts:
        inputs = trials.inputs.tokens[..., None] if isinstance(trials.inputs, OneHot) else trials.inputs
        name, y = "the last value", inputs[..., trials.stream.forecasts].astype(float)
    elif loss is poisson:
        y = np.log(y.clip(1e-12))
    elif loss is binary_cross_entropy:
        y = np.log(y.clip(1e-12) / (1 - y).clip(1e-12))
    return Baseline(**vars(score_readout(np.broadcast_to(y, trials.targets.shape), trials, loss)), name=name)
