"""How well a network does on a task, beside a baseline and the task's ideal observer."""

import copy
import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from rnncount.core.arrays import Array
from rnncount.core.errors import require, whole_number
from rnncount.rnn.analysis.behaviour import Psychometric
from rnncount.rnn.checks import explain_overflow
from rnncount.rnn.losses import Loss
from rnncount.rnn.network import CellNetwork
from rnncount.rnn.scoring import Baseline, baseline_of, score_trials, whole_readout
from rnncount.rnn.task import Task, draw_trials, fitted
from rnncount.tasks.standard import ChoiceTrials, StandardTask

TEST_TRIALS = 4000  # an accuracy is then known to within about a point


@dataclass(frozen=True, repr=False)
class TaskScore:
    trials: Task
    loss: float
    accuracy: float  # NaN if the task defines none
    rmse: float  # NaN unless the loss is the squared error
    baseline: Baseline | None  # None under a loss of the user's whose y is no estimate of the target
    readout: Callable[[], Array]
    ideal_accuracy: float = math.nan  # on the same trials, if the task has an ideal observer
    curves: dict[str, Psychometric] = field(default_factory=dict)
    ideal_curves: dict[str, Psychometric] = field(default_factory=dict)

    @cached_property
    def y(self) -> Array:
        """(T, B, O). If it was too large to keep while scoring, it is worked out again when first read."""
        return self.readout()

    def figures(self) -> dict[str, Any]:
        own = {name: getattr(self, name) for name in ("loss", "accuracy", "rmse", "ideal_accuracy")}
        names = ("name", "loss", "accuracy", "rmse") if self.baseline else ()
        baseline = {f"baseline_{name}": getattr(self.baseline, name) for name in names}
        return {"trials": self.trials.n_trials, **own, **baseline}

    def __repr__(self) -> str:
        stream = self.trials.stream
        on = f"a stream of {sum(stream.lengths):,} steps" if stream else f"{self.trials.n_trials:,} trials"
        text = f"On {on} {_in_words(self)}"
        if math.isfinite(self.ideal_accuracy):
            text += f"; the ideal observer gets {self.ideal_accuracy:.1%}"
        if self.baseline:
            text += f". Answering with {self.baseline.name}, {_in_words(self.baseline)}"
        return text + "."


def _in_words(score: TaskScore | Baseline) -> str:
    text = f"the loss is {score.loss:.4g}"
    if math.isfinite(score.rmse):
        text += f" (an RMSE of {score.rmse:.4g})"
    if math.isfinite(score.accuracy):
        text += f", and {score.accuracy:.1%} are right"
    return text


def trials_to_score(task: Any, n_trials: int | None, rng: np.random.Generator) -> Task:
    require(n_trials is None or not isinstance(task, Task), "a number of trials has no effect on a fixed task")
    return draw_trials(task, rng, TEST_TRIALS if n_trials is None else whole_number("n_trials", n_trials))


def score_on(net: CellNetwork, task: Any, trials: Task, loss: Loss | None, rng: np.random.Generator) -> TaskScore:
    trials = fitted(trials, net, loss)
    again = net.astype(net.dtype), trials, copy.deepcopy(rng)
    found, y = score_trials(net, trials, loss, rng)
    if not (np.isfinite(y).all() if y is not None else loss is None or math.isfinite(found.loss)):
        explain_overflow(net)
    readout = partial(whole_readout, *again) if y is None else partial(np.asarray, y)
    baseline = baseline_of(trials, loss, net.n_outputs)
    score = TaskScore(trials, found.loss, found.accuracy, found.rmse, baseline, readout)
    if not (isinstance(task, StandardTask) and isinstance(trials, ChoiceTrials)):
        return score
    return replace(
        score,
        ideal_accuracy=trials.ideal_accuracy,
        curves=task.curves(trials, trials.choices(score.y)),
        ideal_curves=task.curves(trials, trials.ideal),
    )
