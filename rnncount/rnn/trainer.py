"""Training by stages and epochs, on whatever task it is handed."""

import json
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rnncount.core.arrays import Array, Params, named_views, stream
from rnncount.core.errors import DivergenceError
from rnncount.core.files import to_json
from rnncount.core.modelfile import ModelFile
from rnncount.rnn.batch import Batch
from rnncount.rnn.kinds import AnyNetwork
from rnncount.rnn.plan import Plan
from rnncount.rnn.scoring import Score, score_trials
from rnncount.rnn.storage import describe

_NO_SCORE = float(np.finfo(np.float64).max)  # a checkpoint holds only finite numbers
_VALIDATION = ("validation_losses", "validation_accuracies")


@dataclass(frozen=True)
class Epoch:
    """What a callback is told after each epoch."""

    stage: int  # from 1
    epoch: int  # within the stage, from 1
    loss: float
    validation: Score | None
    network: Any  # a copy of the weights as they are now


@dataclass(frozen=True)
class TrainingResult:
    """If a callback stopped the run, the histories end there; the rest of an unfinished later stage is NaN."""

    network: Any  # the weights that `Settings.keep` chose
    last: Any  # the weights after the last epoch
    losses: Array  # (stages, epochs): the mean loss of each epoch
    kept_epoch: int  # of the last stage, from 1
    validation_losses: Array | None = None  # (stages, epochs)
    validation_accuracies: Array | None = None  # (stages, epochs); NaN if the task defines none
    stopped: bool = False  # by the callback


@dataclass(frozen=True)
class _Best:
    theta: Array
    score: float
    epoch: int  # 0 until some weights have been scored


class Trainer:
    """One round is one epoch."""

    def __init__(self, plan: Plan, callback: Callable[[Epoch], object] | None = None) -> None:
        self.plan = plan
        self.callback = callback
        self.settings = settings = plan.settings
        self.stages = plan.sampler.stages
        self.rounds = len(self.stages) * settings.epochs

        self.optimiser = plan.optimiser(plan.network.params, *plan.bounds, settings)
        self.net = plan.network.replace(**self.optimiser.weights)
        self.learner = plan.learner.replace(**self.optimiser.weights)  # the two share their weights

        shape = (len(self.stages), settings.epochs)
        self.history = {"losses": np.zeros(shape)}
        if "validation" in self.net.provenance:
            self.history |= {name: np.full(shape, _NO_SCORE) for name in _VALIDATION}
        self.best = _Best(self.optimiser.theta.copy(), _NO_SCORE, 0)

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
        if last_stage and (epoch + 1) % settings.check_every == 0:
            self.best = self._best_so_far(epoch + 1)

        note = f"{where}  loss {loss:.4f}{_validation_note(validation)}"
        if self.callback:
            answer = self.callback(Epoch(stage + 1, epoch + 1, loss, validation, self._copy(self.optimiser.theta)))
            if answer is True or answer is np.True_:  # not any true value: writing a line to a file returns its length
                self.rounds = round_index + 1
                return f"{note}  stopped by the callback"
        return note

    def _epoch(self, stage: int, learning_rate: float, rng: np.random.Generator) -> float:
        total = 0.0
        n_trials = 0
        for batch in self.plan.sampler.batches(self.learner, stage, rng):
            total += self._learn_from(batch, learning_rate) * batch.u.shape[1]
            n_trials += batch.u.shape[1]
        return total / n_trials

    def _learn_from(self, batch: Batch, learning_rate: float) -> float:
        """One update, or with `update_every` one for each window, which starts where the last one ended."""
        n_steps = len(batch.u)
        length = self.settings.update_every or n_steps
        state = batch.r0
        mean = 0.0
        for window in batch.stretches(length):
            loss, grads, state = self.plan.rule.gradient(self.learner, replace(window, r0=state), length < n_steps)
            self.optimiser.step(grads, learning_rate)
            mean += loss * (len(window.u) / n_steps)
        return mean

    def _validate(self, stage: int, epoch: int) -> Score | None:
        if self.plan.validation is None:
            return None
        noise = stream(self.settings.seed, "validation noise")
        score = score_trials(self.net, self.plan.validation, self.plan.loss, noise)
        for name, value in zip(_VALIDATION, (score.loss, score.accuracy)):
            self.history[name][stage, epoch] = value if math.isfinite(value) else _NO_SCORE
        return score

    def _best_so_far(self, epoch: int) -> _Best:
        """The weights as they are now, if they beat the best. No held-out or validation trial is ever seen here."""
        if self.settings.keep == "last":
            return self.best
        found = score_trials(self.net, self.plan.whole_trials, self.plan.loss, stream(self.settings.seed, "score"))
        score = found.loss if self.settings.keep == "loss" else found.final_error
        return _Best(self.optimiser.theta.copy(), score, epoch) if score < self.best.score else self.best

    def _copy(self, theta: Array, **provenance: Any) -> AnyNetwork:
        weights = named_views(theta.copy(), self.net.params)
        return self.net.replace(**weights, provenance={**self.net.provenance, **provenance})

    def work_done(self, rounds: int) -> float:
        epochs = self.settings.epochs
        return sum(n_steps * min(max(rounds - k * epochs, 0), epochs) for k, n_steps in enumerate(self.stages))

    def meta(self) -> dict[str, Any]:
        return describe(self.net)

    def state(self) -> Params:
        return {
            **self.net.params,
            **self.optimiser.adam.state(),
            **{f"best/{name}": np.asarray(value) for name, value in vars(self.best).items()},
            **{f"history/{name}": values for name, values in self.history.items()},
        }

    def migrate(self, checkpoint: ModelFile) -> ModelFile:
        """A setting that the checkpoint lacks had its default, and validation may begin in the middle of a run."""
        settings = {**type(self.settings)().as_dict(), **checkpoint.section("settings")}
        meta = {
            "validation": self.meta().get("validation"),
            **checkpoint.meta,
            "settings": json.loads(to_json(settings)),
        }
        unscored = {f"history/{name}": self.history[name] for name in _VALIDATION if name in self.history}
        return replace(checkpoint, meta=meta, arrays={**unscored, **checkpoint.arrays})

    def restore(self, state: Params) -> None:
        for name, array in self.net.params.items():
            array[...] = state[name]
        for name, values in self.history.items():
            values[...] = state[f"history/{name}"]
        self.optimiser.adam.restore(state)
        theta = state["best/theta"].astype(self.net.dtype)
        self.best = _Best(theta, float(state["best/score"]), int(state["best/epoch"]))

    def result(self) -> TrainingResult:
        history = {name: self._as_run(values) for name, values in self.history.items()}
        losses = [[float(f"{loss:.4g}") for loss in stage] for stage in history["losses"]]
        stage, epoch = divmod(self.rounds - 1, self.settings.epochs)
        last_epoch = epoch + 1
        # The last weights always get their chance, but outside the checkpoint: a stopped run may yet be resumed.
        best = self._best_so_far(last_epoch) if stage == len(self.stages) - 1 else self.best
        last = self._copy(self.optimiser.theta, kept_epoch=last_epoch, losses=losses)
        kept = self._copy(best.theta, kept_epoch=best.epoch, losses=losses) if best.epoch else last
        stopped = self.rounds < self.history["losses"].size
        return TrainingResult(kept, last, **history, kept_epoch=best.epoch or last_epoch, stopped=stopped)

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
