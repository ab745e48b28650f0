"""The batches of an epoch, from a fixed task or from a function that makes fresh trials."""

from collections.abc import Iterator

import numpy as np

from rnncount.core.arrays import Array, finite_array, stream
from rnncount.core.errors import require
from rnncount.rnn.batch import Batch
from rnncount.rnn.checks import GRADIENT_ARRAYS, at_every_step, check_states, checked_start, require_loss_fits
from rnncount.rnn.kinds import AnyNetwork
from rnncount.rnn.losses import Loss, live_steps
from rnncount.rnn.settings import EngineSettings
from rnncount.rnn.task import Task, TaskFunction, draw_trials, kept_trials
from rnncount.rnn.tokens import OneHot

SAMPLE_TRIALS = 256  # asked of a function once, to learn its sizes or to be scored on
_FRESH_BATCHES = 10


class Sampler:
    """`sample` is the fixed task itself, or one draw from the function. It gives the sizes and the stages."""

    def __init__(self, task: Task | TaskFunction, settings: EngineSettings, loss: Loss) -> None:
        self.task = task
        self.settings = settings
        self.loss = loss
        self.sample = kept_trials(task, stream(settings.seed, "sample"), SAMPLE_TRIALS)
        self.stages = self.sample.stages
        one_pass = task.n_trials if isinstance(task, Task) else _FRESH_BATCHES * settings.batch_size
        self.n_trials = settings.trials_per_epoch or one_pass
        self.batch_size = min(settings.batch_size, self.n_trials)
        if settings.method in GRADIENT_ARRAYS:
            n_steps = min(max(self.stages), settings.update_every or max(self.stages))
            bytes_each = GRADIENT_ARRAYS[settings.method] * np.dtype(settings.dtype).itemsize
            check_states(n_steps, self.batch_size, settings.n_neurons, bytes_each)

    def batches(self, net: AnyNetwork, stage: int, rng: np.random.Generator) -> Iterator[Batch]:
        starts = range(0, self.n_trials, self.batch_size)
        if isinstance(self.task, Task):
            n_passes = -(-self.n_trials // self.task.n_trials)
            order = np.concatenate([rng.permutation(self.task.n_trials) for _ in range(n_passes)])[: self.n_trials]
            for start in starts:
                yield self._batch(net, self.task, order[start : start + self.batch_size], stage, rng)
            return
        for start in starts:
            fresh = draw_trials(self.task, rng, min(self.batch_size, self.n_trials - start))
            require_task_fits(fresh, net, self.loss)
            require(len(fresh.stages) == len(self.stages), "the task's function must always give as many stages")
            yield self._batch(net, fresh, np.arange(fresh.n_trials), stage, rng)

    def _batch(self, net: AnyNetwork, task: Task, trials: Array, stage: int, rng: np.random.Generator) -> Batch:
        n_steps = task.stages[stage]
        u, target, mask = task.batch(trials, n_steps)
        if isinstance(u, OneHot):
            u = OneHot(u.tokens, net.n_inputs, net.dtype)  # these trials may lack the last tokens
        live = live_steps(task.mask[:, trials]) if self.settings.rate_penalty and task.mask is not None else None
        return Batch(
            u=at_every_step(u.astype(net.dtype), n_steps),
            target=target.astype(net.dtype) if target.ndim == 3 else target,
            mask=None if mask is None else mask.astype(net.dtype),
            r0=None if task.r0 is None else checked_start(net, len(trials), task.r0[trials]),
            rng=rng,
            loss=self.loss,
            rate_penalty=self.settings.rate_penalty,
            any_noise=True,
            live=None if live is None else live[:n_steps],
        )


def require_task_fits(task: Task, net: AnyNetwork, loss: Loss | None) -> None:
    if isinstance(task.inputs, OneHot):
        require(task.n_inputs <= net.n_inputs, f"the task has {task.n_inputs} tokens, but the network {net.n_inputs}")
    else:
        require(
            task.n_inputs == net.n_inputs, f"the task has {task.n_inputs} inputs, but the network has {net.n_inputs}"
        )
        finite_array("inputs", task.inputs, net.dtype)
    if loss is not None:
        require_loss_fits(loss, task.targets, task.mask, net.n_outputs)
    finite_array("targets", task.targets, net.dtype)
    checked_start(net, task.n_trials, task.r0)
