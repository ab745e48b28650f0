"""How well a network does on a task, beside the task's ideal observer."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from rnncount.core.arrays import Array, Seed
from rnncount.core.errors import require, whole_number
from rnncount.rnn.analysis.behaviour import Psychometric
from rnncount.rnn.checks import explain_overflow
from rnncount.rnn.kinds import AnyNetwork
from rnncount.rnn.losses import Loss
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


def trials_to_score(task: Any, n_trials: int | None, rng: np.random.Generator) -> Task:
    require(n_trials is None or not isinstance(task, Task), "a number of trials has no effect on a fixed task")
    return draw_trials(task, rng, TEST_TRIALS if n_trials is None else whole_number("n_trials", n_trials))


def score_on(net: AnyNetwork, task: Any, trials: Task, loss: Loss | None, rng: Seed) -> TaskScore:
    require_task_fits(trials, net, loss)
    y = readout(net, trials.inputs, trials.n_steps, rng, r0=trials.r0)
    if not np.isfinite(y).all():
        explain_overflow(net)
    found = score_readout(y, trials, loss)
    if not (isinstance(task, StandardTask) and isinstance(trials, ChoiceTrials)):
        return TaskScore(trials, y, found.loss, found.accuracy, math.nan, {}, {})
    curves = task.curves(trials, trials.choices(y))
    ideal_curves = task.curves(trials, trials.ideal)
    return TaskScore(trials, y, found.loss, found.accuracy, trials.ideal_accuracy, curves, ideal_curves)
