"""How well a network does on a task, beside the task's ideal observer."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from rnncount import tasks
from rnncount.core.arrays import Array, Seed, generator
from rnncount.core.errors import require, whole_number
from rnncount.rnn.analysis.behaviour import Psychometric
from rnncount.rnn.checks import explain_overflow, require_network
from rnncount.rnn.network import Network
from rnncount.rnn.sampler import require_task_fits
from rnncount.rnn.scoring import score_readout
from rnncount.rnn.simulation import readout
from rnncount.rnn.task import Task, draw_trials
from rnncount.tasks.standard import ChoiceTrials, StandardTask

TEST_TRIALS = 4000  # an accuracy is then known to within about a point


@dataclass(frozen=True, repr=False)
class TaskScore:
    trials: Task
    y: Array  # (T, B, O)
    loss: float
    accuracy: float  # NaN if the task defines none
    ideal_accuracy: float  # on the same trials; NaN if the task has no ideal observer
    curves: dict[str, Psychometric]
    ideal_curves: dict[str, Psychometric]

    def figures(self) -> dict[str, float]:
        names = ("loss", "accuracy", "ideal_accuracy")
        return {"trials": self.trials.n_trials, **{name: getattr(self, name) for name in names}}

    def __repr__(self) -> str:
        text = f"On {self.trials.n_trials:,} trials the loss is {self.loss:.4g}"
        if math.isfinite(self.accuracy):
            text += f", and {self.accuracy:.1%} are right"
        if math.isfinite(self.ideal_accuracy):
            text += f"; the ideal observer gets {self.ideal_accuracy:.1%}"
        return text + "."


def score(net: Network, task: Any = None, n_trials: int | None = None, rng: Seed = 0) -> TaskScore:
    """Run `net`, with noise, on a fixed task or on `n_trials` fresh trials (4,000 unless given).

    `task` is anything that `train` takes; by default, the one that the network's file names. The result has `loss`,
    `accuracy`, `ideal_accuracy`, the psychometric `curves` by name, and the `trials` with their readout `y`, (T, B, O).

    >>> import rnncount as rc
    >>> net = rc.train(rc.recipe("general", epochs=1, n_neurons=20), "perceptual-decision").network
    >>> found = rc.score(net, n_trials=500)
    >>> found.y.shape, 0.85 < found.ideal_accuracy < 0.93
    ((65, 500, 2), True)
    """
    task = task_for(net, task)
    require(n_trials is None or not isinstance(task, Task), "a number of trials has no effect on a fixed task")
    rng = generator(rng)
    trials = draw_trials(task, rng, TEST_TRIALS if n_trials is None else whole_number("n_trials", n_trials))
    require_task_fits(trials, net, "cross_entropy" if trials.targets.ndim == 2 else "squared")
    y = readout(net, trials.inputs, trials.n_steps, rng)
    if not np.isfinite(y).all():
        explain_overflow(net)
    found = score_readout(y, trials)
    if not (isinstance(task, StandardTask) and isinstance(trials, ChoiceTrials)):
        return TaskScore(trials, y, found.loss, found.accuracy, math.nan, {}, {})
    curves = task.curves(trials, trials.choices(y))
    ideal_curves = task.curves(trials, trials.ideal)
    return TaskScore(trials, y, found.loss, found.accuracy, trials.ideal_accuracy, curves, ideal_curves)


def task_for(net: Network, task: Any) -> Any:
    require_network(net)
    task = tasks.of_network(net) if task is None else tasks.at_time_step(task, net.dt_ms)
    require(task is not None, "this network's file does not hold its task, so pass one")
    return task


def figures(net: Network, task: Any) -> dict[str, float]:
    """A network's row in a sweep."""
    return score(net, task).figures()
