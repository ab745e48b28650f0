"""Training by stages and epochs, on whatever task it is handed."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from rnncount.core.arrays import Array, Params, named_views, stream
from rnncount.core.errors import DivergenceError
from rnncount.rnn.gradient import choose_method, gradient_with_penalties
from rnncount.rnn.network import Network
from rnncount.rnn.optimiser import Optimiser
from rnncount.rnn.sampler import Sampler
from rnncount.rnn.scoring import Score, score_trials
from rnncount.rnn.settings import EngineSettings
from rnncount.rnn.storage import describe
from rnncount.rnn.task import Task

_NO_SCORE = float(np.finfo(np.float64).max)  # a checkpoint holds only finite numbers


@dataclass(frozen=True)
class Epoch:
    """What a callback is told after each epoch."""

    stage: int  # from 1
    epoch: int  # within the stage, from 1
    loss: float
    validation: Score | None
    network: Network  # a copy of the weights as they are now


@dataclass(frozen=True)
class TrainingResult:
    """If a callback stopped the run, the histories end there; the rest of an unfinished later stage is NaN."""

    network: Network  # the weights that `Settings.keep` chose
    last: Network  # the weights after the last epoch
    losses: Array  # (stages, epochs): the mean loss of each epoch
    kept_epoch: int  # of the last stage, from 1
    validation_losses: Array | None = None  # (stages, epochs)
    validation_accuracies: Array | None = None  # (stages, epochs); NaN if the task defines none
    stopped: bool = False  # by the callback


@dataclass(frozen=True)
class Plan:
    """All that a run needs, already checked."""

    settings: EngineSettings
    start: Network
    bounds: tuple[Params, Params]
    sampler: Sampler  # at the time step of the gradients
    whole_trials: Task  # training trials at the network's own time step, to choose the weights by
    validation: Task | None = None
    callback: Callable[[Epoch], object] | None = None
    optimiser: Callable[..., Optimiser] = Optimiser


class Trainer:
    """One round is one epoch."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.settings = settings = plan.settings
        self.stages = plan.sampler.stages
        self.rounds = len(self.stages) * settings.epochs
        self.method = choose_method(settings.method, settings.window or None)

        self.optimiser = plan.optimiser(plan.start.params, *plan.bounds, settings)
        self.net = plan.start.replace(**self.optimiser.weights)
        dt_ms = settings.train_dt_ms or settings.dt_ms
        self.learner = self.net.replace(dt_ms=dt_ms, noise_std=settings.noise_at(dt_ms))  # shares the weights

        names = ["losses"] if plan.validation is None else ["losses", "validation_losses", "validation_accuracies"]
        self.history = {name: np.zeros((len(self.stages), settings.epochs)) for name in names}
        self.best_theta = self.optimiser.theta.copy()
        self.best_score = _NO_SCORE
        self.best_epoch = 0

    def advance(self, round_index: int) -> str:
        settings = self.settings
        stage, epoch = divmod(round_index, settings.epochs)
        where = f"stage {stage + 1}/{len(self.stages)}, epoch {epoch + 1}/{settings.epochs}"
        last_stage = stage == len(self.stages) - 1
        if epoch == 0 and not settings.carry_adam:
            self.optimiser.adam.reset()
        learning_rate = settings.learning_rate
        if last_stage and settings.cosine_decay:
            learning_rate *= (1 + math.cos(math.pi * epoch / settings.epochs)) / 2

        try:
            loss = self._epoch(stage, learning_rate, stream(settings.seed, "epoch", round_index))
        except DivergenceError:
            raise DivergenceError(f"training diverged in {where}") from None
        self.history["losses"][stage, epoch] = loss
        validation = self._validate(stage, epoch)

        if self.plan.callback:
            report = Epoch(stage + 1, epoch + 1, loss, validation, self._copy(self.optimiser.theta))
            if self.plan.callback(report):
                self.rounds = round_index + 1
        due = round_index + 1 == self.rounds or (epoch + 1) % settings.check_every == 0
        if last_stage and due and settings.keep != "last":
            self._keep_if_best(epoch + 1)
        return f"{where}  loss {loss:.4f}{_validation_note(validation)}"

    def _epoch(self, stage: int, learning_rate: float, rng: np.random.Generator) -> float:
        total = 0.0
        n_trials = 0
        for batch in self.plan.sampler.batches(self.learner, stage, rng):
            loss, grads = gradient_with_penalties(
                self.method, self.learner, batch, self.settings.weight_l1, self.settings.weight_l2
            )
            self.optimiser.step(grads, learning_rate)
            total += loss * batch.u.shape[1]
            n_trials += batch.u.shape[1]
        return total / n_trials

    def _validate(self, stage: int, epoch: int) -> Score | None:
        if self.plan.validation is None:
            return None
        score = score_trials(self.net, self.plan.validation, stream(self.settings.seed, "validation noise"))
        for name, value in (("validation_losses", score.loss), ("validation_accuracies", score.accuracy)):
            self.history[name][stage, epoch] = value if math.isfinite(value) else _NO_SCORE
        return score

    def _keep_if_best(self, epoch: int) -> None:
        score = self._score()
        if score < self.best_score:
            self.best_theta[...] = self.optimiser.theta
            self.best_score = score
            self.best_epoch = epoch

    def _score(self) -> float:
        """How badly the weights do on whole training trials. No held-out or validation trial is ever seen here."""
        score = score_trials(self.net, self.plan.whole_trials, stream(self.settings.seed, "score"))
        return score.loss if self.settings.keep == "loss" else score.final_error

    def _copy(self, theta: Array, **provenance: Any) -> Network:
        weights = named_views(theta.copy(), self.net.params)
        return self.net.replace(**weights, provenance={**self.net.provenance, **provenance})

    def work_done(self, rounds: int) -> float:
        epochs = self.settings.epochs
        return sum(n_steps * min(max(rounds - k * epochs, 0), epochs) for k, n_steps in enumerate(self.stages))

    def meta(self) -> dict[str, Any]:
        return describe(self.net)

    def state(self) -> Params:
        best = {"theta": self.best_theta, "score": self.best_score, "epoch": self.best_epoch}
        return {
            **self.net.params,
            **self.optimiser.adam.state(),
            **{f"best/{name}": np.asarray(value) for name, value in best.items()},
            **{f"history/{name}": values for name, values in self.history.items()},
        }

    def restore(self, state: Params) -> None:
        for name, array in self.net.params.items():
            array[...] = state[name]
        for name, values in self.history.items():
            values[...] = state[f"history/{name}"]
        self.optimiser.adam.restore(state)
        self.best_theta[...] = state["best/theta"]
        self.best_score = float(state["best/score"])
        self.best_epoch = int(state["best/epoch"])

    def result(self) -> TrainingResult:
        history = {name: self._as_run(values) for name, values in self.history.items()}
        losses = [[float(f"{loss:.4g}") for loss in stage] for stage in history["losses"]]
        last_epoch = (self.rounds - 1) % self.settings.epochs + 1
        last = self._copy(self.optimiser.theta, kept_epoch=last_epoch, losses=losses)
        kept = self._copy(self.best_theta, kept_epoch=self.best_epoch, losses=losses) if self.best_epoch else last
        stopped = self.rounds < self.history["losses"].size
        return TrainingResult(kept, last, **history, kept_epoch=self.best_epoch or last_epoch, stopped=stopped)

    def _as_run(self, values: Array) -> Array:
        """A history without the epochs that were never run."""
        values = np.where(values == _NO_SCORE, np.nan, values)
        values.flat[self.rounds :] = np.nan
        return values[: math.ceil(self.rounds / self.settings.epochs), : self.rounds]


def _validation_note(score: Score | None) -> str:
    if score is None:
        return ""
    accuracy = "" if math.isnan(score.accuracy) else f", {score.accuracy:.1%} right"
    return f"  validation {score.loss:.4f}{accuracy}"
