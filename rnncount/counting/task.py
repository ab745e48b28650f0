"""The counting task: its problems, their inputs and their targets."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from rnncount.core.arrays import Array
from rnncount.core.errors import require
from rnncount.counting.codes import encode
from rnncount.counting.settings import Settings
from rnncount.rnn.checks import check_size
from rnncount.rnn.settings import steps_in
from rnncount.rnn.task import Task

TOLERANCE = 0.5  # an answer this close rounds to the right one


def problems(lefts: Iterable[float], rights: Iterable[float]) -> Array:
    """Every pair u = [L, R], as (B, 2), with R changing fastest."""
    return np.stack(np.meshgrid(list(lefts), list(rights), indexing="ij"), axis=-1).reshape(-1, 2).astype(float)


def trained_rights(settings: Settings) -> Array:
    """The right operands of training, in rising order. They end on `max_right`, whatever their spacing."""
    return np.arange(settings.max_right, settings.right_step / 2, -settings.right_step)[::-1]


def is_trained(u: Array, settings: Settings) -> Array:
    """Which problems lie inside the training range."""
    L, R = u.T
    return (settings.min_left <= L) & (settings.max_left >= L) & (settings.right_step <= R) & (settings.max_right >= R)


def counting_inputs(u: Array, n_steps: int, dt_ms: float, settings: Settings) -> Array:
    """What the network is given for the pairs u: (B, I) if the operands stay, and (T, B, I) if they are removed.

    >>> counting_inputs(np.array([[3, 2]]), 3, 50.0, Settings(show_ms=100))[:, 0].tolist()
    [[3, 2], [3, 2], [0, 0]]
    """
    lines = encode(u, settings)
    if not settings.show_ms:
        return lines
    shown = np.arange(n_steps) < steps_in("show_ms", settings.show_ms, dt_ms)
    return shown[:, None, None] * lines


def start_of(u: Array, settings: Settings) -> Array:
    """(B,): the operand that each count starts from."""
    return u.max(axis=1) if settings.strategy == "larger" else u[:, 0]


def counts_of(u: Array, settings: Settings) -> Array:
    """(B,): how many counts each problem takes."""
    return u.min(axis=1) if settings.strategy == "larger" else u[:, 1]


def answer_of(u: Array, settings: Settings) -> Array:
    """(B,): L + R, or L − R for a network that counts down. A count down goes on below zero."""
    return start_of(u, settings) + _direction(settings) * counts_of(u, settings)


def _direction(settings: Settings) -> int:
    return -1 if settings.strategy == "down" else 1


def counting_targets(u: Array, n_steps: int, dt_ms: float, settings: Settings) -> Array:
    """(T, B, 1): start on one operand and move by one each count, as many times as the other says.

    >>> counting_targets(np.array([[3, 2]]), 8, 50.0, Settings()).ravel()
    array([3., 3., 4., 4., 5., 5., 5., 5.])
    """
    per_count = steps_in("count_ms", settings.count_ms, dt_ms)
    delay = steps_in("count_delay_ms", settings.count_delay_ms, dt_ms)
    elapsed = np.maximum(np.arange(n_steps) - delay, 0) / per_count
    if settings.target_shape == "stairs":
        elapsed = np.floor(elapsed)
    elif settings.target_shape == "answer":
        elapsed = np.full(n_steps, np.inf)
    counted = np.minimum(elapsed[:, None], counts_of(u, settings))
    target = start_of(u, settings) + _direction(settings) * counted
    return target[..., None]


@dataclass(frozen=True, eq=False)
class CountingTrials(Task):
    def accuracy(self, y: Array) -> float:
        """The share of problems whose last readout rounds to the last target."""
        return float(np.mean(np.abs(y[-1] - self.targets[-1]) < TOLERANCE))


def counting_task(settings: Settings, dt_ms: float | None = None) -> Task:
    """The training problems of `settings`: by default the 45 with L in 1–9 and R in 1–5."""
    dt_ms = dt_ms or settings.dt_ms
    per_count = steps_in("count_ms", settings.count_ms, dt_ms)
    n_steps = steps_in("trial_ms", settings.trial_ms, dt_ms)
    require(
        max(settings.stages) * per_count <= n_steps,
        f"a stage of {max(settings.stages)} counts is longer than trial_ms = {settings.trial_ms:g}",
    )
    lefts = range(settings.min_left, settings.max_left + 1)
    rights = trained_rights(settings)
    check_size(n_steps, len(lefts) * len(rights), 1, "outputs")
    u = problems(lefts, rights)
    grace = steps_in("grace_ms", settings.grace_ms, dt_ms)
    mask = np.arange(n_steps) >= grace if grace else None
    inputs = counting_inputs(u, n_steps, dt_ms, settings)
    targets = counting_targets(u, n_steps, dt_ms, settings)
    return CountingTrials(inputs, targets, mask, tuple(k * per_count for k in settings.stages))
