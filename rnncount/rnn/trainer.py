"""Training by stages and epochs, on whatever task it is handed."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from rnncount.core.arrays import Array, Params, named_views, stream
from rnncount.core.errors import DivergenceError, require
from rnncount.core.migrations import migrated_checkpoint
from rnncount.core.modelfile import ModelFile
from rnncount.rnn.batch import Batch
from rnncount.rnn.network import CellNetwork
from rnncount.rnn.plan import Plan
from rnncount.rnn.scoring import Score, score_trials
from rnncount.rnn.storage import describe, same_probe
from rnncount.rnn.task import Task, batch_for, draw_trials, fitted
from rnncount.settings import Settings

_FRESH_BATCHES = 10  # in an epoch, unless the settings say how many trials it has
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


@dataclass
class _Place:
    """How far an epoch has come. With this in a checkpoint, a run resumes in the middle of a long one."""

    batch: int = 0
    step: int = 0  # of that batch, when it is trained in windows
    loss: float = 0.0  # Σ weight·loss so far
    weight: float = 0.0
    done: float = 0.0  # the share of the epoch
    rng_at_batch: Any = None  # where the generator stood before it drew the batch's trials,
    rng: Any = None  # and where it stands now
    state: Any = None  # which the last window ended in


class Trainer:
    """One round is one epoch, and it is done an update at a time."""

    def __init__(self, plan: Plan, callback: Callable[[Epoch], object] | None = None) -> None:
        self.plan = plan
        self.callback = callback
        self.settings = settings = plan.settings
        self.stages = plan.sample.stages
        self.rounds = len(self.stages) * settings.epochs

        self.optimiser = plan.optimiser(plan.network.params, *plan.bounds, settings)
        self.net = plan.network.replace(**self.optimiser.weights)
        self.learner = plan.learner.replace(**self.optimiser.weights)  # the two share their weights

        shape = (len(self.stages), settings.epochs)
        self.history = {"losses": np.zeros(shape)}
        if "validation" in self.net.provenance:
            self.history |= {name: np.full(shape, _NO_SCORE) for name in _VALIDATION}
        self.best = _Best(self.optimiser.theta.copy(), _NO_SCORE, 0)
        self.place = _Place()
        self.updates: Iterator[bool] | None = None  # of the epoch that is under way

    def advance(self, round_index: int) -> str | None:
        settings = self.settings
        stage, epoch = divmod(round_index, settings.epochs)
        where = f"stage {stage + 1}/{len(self.stages)}, epoch {epoch + 1}/{settings.epochs}"
        self.updates = self.updates or self._updates(stage, epoch, stream(settings.seed, "epoch", round_index))
        try:
            if next(self.updates, False):
                return None
        except DivergenceError:
            raise DivergenceError(f"training diverged in {where}") from None
        loss = self.place.loss / (self.place.weight or 1)
        self.place = _Place()
        self.updates = None

        self.history["losses"][stage, epoch] = loss
        validation = self._validate(stage, epoch)
        if stage == len(self.stages) - 1 and ((epoch + 1) % settings.check_every == 0 or settings.keep == "validation"):
            self.best = self._best_so_far(epoch + 1)

        note = f"{where}  loss {loss:.4f}{_validation_note(validation)}"
        if self.callback:
            answer = self.callback(Epoch(stage + 1, epoch + 1, loss, validation, self._copy(self.optimiser.theta)))
            if answer is True or answer is np.True_:  # not any true value: writing a line to a file returns its length
                self.rounds = round_index + 1
                return f"{note}  stopped by the callback"
        return note

    def _updates(self, stage: int, epoch: int, rng: np.random.Generator) -> Iterator[bool]:
        """One epoch. It yields between two updates, each on a batch, or on a window that goes on from the last."""
        settings = self.settings
        place = self.place
        if epoch == 0 and not settings.carry_adam and not place.done:
            self.optimiser.adam.reset()
        learning_rate = settings.learning_rate
        if stage == len(self.stages) - 1 and settings.cosine_decay:
            learning_rate *= (1 + math.cos(math.pi * epoch / settings.epochs)) / 2

        batches = self._trials_of_batches(rng)
        while place.batch < len(batches):
            place.rng_at_batch = _go_to(rng, place.rng_at_batch if place.step else place.rng)
            batch = self._batch(batches[place.batch], stage, rng)
            _go_to(rng, place.rng if place.step else None)
            n_steps = len(batch.u)
            length = settings.update_every or settings.stream_window or n_steps
            for start in range(place.step, n_steps, length):
                window = batch if length >= n_steps else batch.steps(start, start + length)
                self._learn_from(replace(window, r0=place.state) if start else window, learning_rate)
                place.step = start + length if start + length < n_steps else 0
                place.batch += not place.step
                place.done = (place.batch + place.step / n_steps) / len(batches)
                place.rng = _go_to(rng, None)
                if place.batch < len(batches):
                    yield True

    def _trials_of_batches(self, rng: np.random.Generator) -> list[Array]:
        """Which trials each batch has: a fixed task's in a fresh order, and of a function's only their number."""
        task = self.plan.task
        size = self.settings.batch_size
        if isinstance(task, Task):
            n_trials = self.settings.trials_per_epoch or task.n_trials
            passes = [rng.permutation(task.n_trials) for _ in range(-(-n_trials // task.n_trials))]
            order = np.concatenate(passes)[:n_trials]
        else:
            order = np.arange(self.settings.trials_per_epoch or _FRESH_BATCHES * size)
        return [order[start : start + size] for start in range(0, len(order), size)]

    def _batch(self, trials: Array, stage: int, rng: np.random.Generator) -> Batch:
        plan = self.plan
        task = plan.task
        if not isinstance(task, Task):
            task = fitted(draw_trials(task, rng, len(trials)), self.learner, plan.learner_loss)
            require(len(task.stages) == len(self.stages), "the task's function must always give as many stages")
            trials = np.arange(task.n_trials)
        how = {"rng": rng, "loss": plan.learner_loss, "rate_penalty": self.settings.rate_penalty, "any_noise": True}
        batch = batch_for(self.learner, task, trials, task.stages[stage], **how)
        if batch.live is None:
            return batch
        return batch.steps(0, max(int(batch.live.any(axis=1).sum()), 1))  # no step that is padding in every trial

    def _learn_from(self, batch: Batch, learning_rate: float) -> None:
        loss, grads, self.place.state = self.plan.rule.gradient(self.learner, batch)
        weight = batch.weight
        if weight:  # where nothing counts, Adam's momentum alone would move the weights
            self.optimiser.step(grads, learning_rate)
        self.place.loss += weight * loss
        self.place.weight += weight

    def _validate(self, stage: int, epoch: int) -> Score | None:
        if self.plan.validation is None:
            return None
        noise = stream(self.settings.seed, "validation noise")
        score, _ = score_trials(self.net, self.plan.validation, self.plan.loss, noise, any_noise=True)
        for name, value in zip(_VALIDATION, (score.loss, score.accuracy)):
            self.history[name][stage, epoch] = value if math.isfinite(value) else _NO_SCORE
        return score

    def _best_so_far(self, epoch: int) -> _Best:
        """The weights as they are now, if they beat the best. Only keep = validation looks past the training trials."""
        keep = self.settings.keep
        if keep == "last":
            return self.best
        if keep == "validation":
            score = self.history["validation_losses"][-1, epoch - 1]
        else:
            noise = stream(self.settings.seed, "score")
            found, _ = score_trials(self.net, self.plan.whole_trials, self.plan.loss, noise, any_noise=True)
            score = getattr(found, keep)
        return _Best(self.optimiser.theta.copy(), score, epoch) if score < self.best.score else self.best

    def _copy(self, theta: Array, **provenance: Any) -> CellNetwork:
        weights = named_views(theta.copy(), self.net.params)
        return self.net.replace(**weights, provenance={**self.net.provenance, **provenance})

    def work_done(self, rounds: int) -> float:
        epochs = self.settings.epochs
        done = rounds + self.place.done
        return sum(n_steps * min(max(done - k * epochs, 0), epochs) for k, n_steps in enumerate(self.stages))

    def meta(self) -> dict[str, Any]:
        return describe(self.net)

    def state(self) -> Params:
        return {
            **self.net.params,
            **self.optimiser.adam.state(),
            **{f"best/{name}": np.asarray(value) for name, value in vars(self.best).items()},
            **{f"history/{name}": values for name, values in self.history.items()},
            **{f"place/{name}": np.asarray(value) for name, value in vars(self.place).items() if self.place.done},
        }

    def migrate(self, checkpoint: ModelFile) -> ModelFile:
        """Refuse another cell or loss. Fill in what a checkpoint may lack: a setting, or validation that begins now."""
        saved = checkpoint.meta
        if "probe" in saved["network"]:  # it was taken with the checkpoint's weights
            now = describe(self.net.replace(**checkpoint.weights))["network"].get("probe", {})
            same = all(same_probe(numbers, now.get(part, [])) for part, numbers in saved["network"]["probe"].items())
            require(same, "its cell had another backward pass or other bounds")
        now = self.meta()
        require(
            same_probe(saved.get("loss_probe", now.get("loss_probe", [])), now.get("loss_probe", [])),
            "it had another loss",
        )
        meta = {
            "validation": now.get("validation"),
            **saved,
            "settings": {**Settings().as_dict(), **checkpoint.section("settings")},
        }
        unscored = {f"history/{name}": self.history[name] for name in _VALIDATION if name in self.history}
        arrays = {**unscored, **checkpoint.arrays}
        return migrated_checkpoint(replace(checkpoint, meta=meta, arrays=arrays), self.plan)

    def restore(self, state: Params) -> None:
        for name, array in self.net.params.items():
            array[...] = state[name]
        for name, values in self.history.items():
            values[...] = state[f"history/{name}"]
        self.optimiser.adam.restore(state)
        theta = state["best/theta"].astype(self.net.dtype)
        self.best = _Best(theta, float(state["best/score"]), int(state["best/epoch"]))
        if "place/done" in state:
            saved: list[Any] = [state[f"place/{field.name}"] for field in fields(_Place)]
            self.place = _Place(*(array if array.ndim else array.item() for array in saved))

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


def _go_to(rng: np.random.Generator, bookmark: Array | None) -> Array:
    """Where the generator stands, as four numbers. Given such a `bookmark`, it first goes back there."""
    state = rng.bit_generator.state
    if bookmark is None:
        return np.array([*divmod(state["state"]["state"], 2**64), state["has_uint32"], state["uinteger"]], np.uint64)
    high, low, has_half, half = bookmark.tolist()
    counter = {**state["state"], "state": high * 2**64 + low}
    rng.bit_generator.state = {**state, "state": counter, "has_uint32": has_half, "uinteger": half}
    return bookmark


def _validation_note(score: Score | None) -> str:
    if score is None:
        return ""
    accuracy = "" if math.isnan(score.accuracy) else f", {score.accuracy:.1%} right"
    return f"  validation {score.loss:.4f}{accuracy}"
