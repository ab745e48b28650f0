"""Training by stages: the kernel's gradient, an Adam step, then the projection onto the allowed signs."""

import hashlib
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from rnncount.core import runs
from rnncount.core.adam import Adam, clip_norm
from rnncount.core.arrays import Array, Params, flatten, named_views, stream
from rnncount.core.errors import DivergenceError, require
from rnncount.core.files import PathLike
from rnncount.counting.settings import COUNTING_ONLY, Settings, check_size
from rnncount.counting.task import Task, counting_task
from rnncount.rnn.bptt import squared_error
from rnncount.rnn.fast import relu as kernel
from rnncount.rnn.initial import connections, initial_network, project, weight_bounds
from rnncount.rnn.network import Network, describe, save_network

_NO_SCORE = float(np.finfo(np.float64).max)


@dataclass(frozen=True)
class TrainingResult:
    network: Network  # the weights that `Settings.keep` chose
    last: Network  # the weights after the last epoch
    losses: Array  # (stages, epochs): the mean loss of each epoch
    kept_epoch: int  # of the last stage, from 1


def train(
    settings: Settings | None = None,
    task: Task | None = None,
    *,
    masks: Mapping[str, Any] | None = None,
    out: PathLike | None = None,
    resume: bool = False,
    overwrite: bool = False,
    progress: bool = False,
) -> TrainingResult:
    """Train a new network on the counting task, or on `task`.

    `masks` maps names such as "W" to arrays of 0 and 1; a weight marked 0 stays exactly zero. With `out`, checkpoints
    and model.npz go to that folder, and `resume` continues from its checkpoint to the same bits as an unbroken run.

    >>> result = train(Settings(dt_ms=20, stages=(1, 2), epochs=10))
    >>> result.losses.shape, bool(result.losses[0, -1] < result.losses[0, 0])
    ((2, 10), True)
    """
    settings = settings or Settings()
    checked_tasks(settings, task)
    folder = None if out is None else runs.open_run(out, resume, overwrite)
    trainer = CountingTrainer(settings, task, masks)
    runs.run(trainer, folder, resume, progress)
    result = trainer.result()
    if folder:
        save_network(result.network, folder / runs.MODEL)
    return result


def checked_tasks(settings: Settings, task: Task | None = None) -> tuple[Task, Task]:
    """The task at the network's time step, and at that of the gradients. Cheap, whatever the network's size."""
    require(isinstance(settings, Settings), f"settings must be an rnncount.Settings, not {type(settings).__name__}")
    require(task is None or isinstance(task, Task), f"task must be an rnncount.Task, not {type(task).__name__}")
    if task is not None:
        settings.refuse_unused(COUNTING_ONLY, "on a task of your own")
    lessons = task or counting_task(settings, settings.train_dt_ms)
    check_size(max(lessons.stages), min(settings.batch_size, lessons.targets.shape[1]), settings.n_neurons)
    return task or counting_task(settings), lessons


class CountingTrainer:
    """One round is one epoch."""

    def __init__(self, settings: Settings, task: Task | None = None, masks: Mapping[str, Any] | None = None) -> None:
        self.settings = settings
        self.task, self.lessons = checked_tasks(settings, task)
        self.stages, self.n_trials = self.lessons.stages, self.task.targets.shape[1]

        allowed = connections(settings, self.task.inputs.shape[-1], self.task.targets.shape[-1], masks)
        start = initial_network(settings, allowed)
        provenance: dict[str, Any] = {"seed": settings.seed, "settings": settings.as_dict()}
        provenance["task"] = "counting" if task is None else "custom"
        if task is not None or masks:
            provenance["data"] = _fingerprint(self.task, allowed)
        self.theta = flatten(start.params)
        self.net = start.replace(**named_views(self.theta, start.params), provenance=provenance)
        self.lower, self.upper = map(flatten, weight_bounds(start, settings, allowed))
        self.free = self.lower < self.upper
        self.adam = Adam(self.theta, settings.beta1, settings.beta2, settings.epsilon, settings.weight_decay)

        dt = settings.train_dt_ms or settings.dt_ms
        self.learner = self.net.replace(dt_ms=dt, noise_std=settings.noise_at(dt))  # shares the weights
        self.rounds = len(self.stages) * settings.epochs
        self.losses = np.zeros((len(self.stages), settings.epochs))
        self.best_theta, self.best_score, self.best_epoch = self.theta.copy(), _NO_SCORE, 0

    def advance(self, round_index: int) -> str:
        settings = self.settings
        index, epoch = divmod(round_index, settings.epochs)
        where = f"stage {index + 1}/{len(self.stages)}, epoch {epoch + 1}/{settings.epochs}"
        last_stage = index == len(self.stages) - 1
        if epoch == 0 and not settings.carry_adam:
            self.adam.reset()
        rate = settings.learning_rate
        if last_stage and settings.cosine_decay:
            rate *= (1 + math.cos(math.pi * epoch / settings.epochs)) / 2

        try:
            self.losses[index, epoch] = self._epoch(
                self.stages[index], rate, stream(settings.seed, "epoch", round_index)
            )
        except DivergenceError:
            raise DivergenceError(f"training diverged in {where}") from None

        finished = epoch + 1 == settings.epochs
        if last_stage and settings.keep != "last" and (finished or (epoch + 1) % settings.check_every == 0):
            score = self._score()
            if score < self.best_score:
                self.best_theta[...], self.best_score, self.best_epoch = self.theta, score, epoch + 1
        return f"{where}  loss {self.losses[index, epoch]:.4f}"

    def _epoch(self, n_steps: int, learning_rate: float, rng: np.random.Generator) -> float:
        order, size, total = rng.permutation(self.n_trials), self.settings.batch_size, 0.0
        for start in range(0, self.n_trials, size):
            trials = order[start : start + size]
            u, target, mask = self.lessons.batch(trials, n_steps)
            loss, grads = kernel.loss_and_gradients(self.learner, u, target, rng=rng, mask=mask)
            g = flatten(grads)
            g *= self.free
            clip_norm(g, self.settings.clip_norm)
            self.adam.step(g, learning_rate)
            project(self.theta, self.lower, self.upper)
            if not self.adam.is_finite():
                raise DivergenceError
            total += loss * len(trials)
        return total / self.n_trials

    def _score(self) -> float:
        """How badly the weights do on whole training trials. No held-out problem is ever seen here."""
        task = self.task
        y = kernel.readout(self.net, task.inputs, len(task.targets), stream(self.settings.seed, "score"))
        if self.settings.keep == "loss":
            return squared_error(y, task.targets, task.mask)[0]
        counted = np.ones(y.shape, bool) if task.mask is None else task.mask > 0
        last_counted = counted & (np.cumsum(counted[::-1], axis=0)[::-1] == 1)
        return float(np.abs(y - task.targets)[last_counted].mean())

    def work_done(self, rounds: int) -> float:
        epochs = self.settings.epochs
        return sum(n_steps * min(max(rounds - k * epochs, 0), epochs) for k, n_steps in enumerate(self.stages))

    def meta(self) -> dict[str, Any]:
        return describe(self.net)

    def state(self) -> Params:
        best = {"best/theta": self.best_theta, "best/score": self.best_score, "best/epoch": self.best_epoch}
        extras = {name: np.asarray(value) for name, value in best.items()}
        return {**self.net.params, **self.adam.state(), **extras, "history/losses": self.losses}

    def restore(self, state: Params) -> None:
        for name, array in self.net.params.items():
            array[...] = state[name]
        self.adam.restore(state)
        self.best_theta[...], self.losses[...] = state["best/theta"], state["history/losses"]
        self.best_score, self.best_epoch = float(state["best/score"]), int(state["best/epoch"])

    def result(self) -> TrainingResult:
        def snapshot(theta: Array, epoch: int) -> Network:
            history = {"kept_epoch": epoch, "losses": [[float(f"{x:.4g}") for x in row] for row in self.losses]}
            weights = named_views(theta.copy(), self.net.params)
            return self.net.replace(**weights, provenance={**self.net.provenance, **history})

        last = snapshot(self.theta, self.settings.epochs)
        kept = snapshot(self.best_theta, self.best_epoch) if self.best_epoch else last
        return TrainingResult(kept, last, self.losses.copy(), self.best_epoch or self.settings.epochs)


def _fingerprint(task: Task, allowed: Params) -> str:
    """Lets a checkpoint notice that it is resumed on other data."""
    digest = hashlib.sha256(repr(task.stages).encode())
    for array in (task.inputs, task.targets, task.mask, *allowed.values()):
        if array is not None:
            digest.update(repr(array.shape).encode() + np.ascontiguousarray(array, np.float64).tobytes())
    return digest.hexdigest()
