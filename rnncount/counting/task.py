"""Tasks: arrays of inputs and targets. The counting task is one of them."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from rnncount.core.arrays import Array, finite_array
from rnncount.core.errors import require
from rnncount.counting.settings import Settings, check_size, steps_in
from rnncount.rnn.trials import checked_mask


@dataclass(frozen=True, eq=False)
class Task:
    """Training trials: `inputs` (B, I) or (T, B, I), `targets` (T, B, O), and optional loss weights `mask`.

    `stages` is a curriculum: stage k trains on the first `stages[k]` steps. By default one stage takes whole trials.

    >>> Task(inputs=np.ones((8, 1)), targets=np.ones((50, 8, 1))).stages
    (50,)
    """

    inputs: Array
    targets: Array
    mask: Array | None = None
    stages: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        inputs, targets = finite_array("inputs", self.inputs), finite_array("targets", self.targets)
        require(targets.ndim == 3 and targets.size, f"targets has shape {targets.shape}, not (steps, trials, outputs)")
        T, B, _ = targets.shape
        require(
            inputs.size and inputs.shape[:-1] in ((B,), (T, B)),
            f"inputs has shape {inputs.shape}, but the targets need ({B}, inputs) or ({T}, {B}, inputs)",
        )
        mask = checked_mask(self.mask, targets.shape, np.float64)
        require(mask is None or mask.any(), "mask is zero everywhere, so there is nothing to learn")
        stages = tuple(self.stages) or (T,)
        require(all(n in range(1, T + 1) for n in stages), f"stages must be step counts from 1 to {T}, not {stages}")
        checked = {"inputs": inputs, "targets": targets, "mask": mask, "stages": tuple(int(n) for n in stages)}
        for name, value in checked.items():
            object.__setattr__(self, name, value)

    def batch(self, trials: Array, n_steps: int) -> tuple[Array, Array, Array | None]:
        inputs = self.inputs[trials] if self.inputs.ndim == 2 else self.inputs[:n_steps, trials]
        return inputs, self.targets[:n_steps, trials], None if self.mask is None else self.mask[:n_steps, trials]


def problems(lefts: Iterable[float], rights: Iterable[float]) -> Array:
    """Every pair u = [L, R], as (B, 2), with R changing fastest."""
    return np.stack(np.meshgrid(list(lefts), list(rights), indexing="ij"), axis=-1).reshape(-1, 2).astype(float)


def is_trained(u: Array, settings: Settings) -> Array:
    """Which problems lie inside the training range."""
    L, R = u.T
    return (settings.min_left <= L) & (settings.max_left >= L) & (settings.right_step <= R) & (settings.max_right >= R)


def counting_targets(u: Array, n_steps: int, dt_ms: float, settings: Settings) -> Array:
    """(T, B, 1): start on one operand and go up by one each count, as many times as the other says.

    >>> counting_targets(np.array([[3, 2]]), 8, 50.0, Settings()).ravel()
    array([3., 3., 4., 4., 5., 5., 5., 5.])
    """
    start, to_add = (u.max(axis=1), u.min(axis=1)) if settings.strategy == "larger" else u.T
    per_count = steps_in("count_ms", settings.count_ms, dt_ms)
    delay = steps_in("count_delay_ms", settings.count_delay_ms, dt_ms)
    counts = np.maximum(np.arange(n_steps) - delay, 0) / per_count
    if settings.target_shape == "stairs":
        counts = np.floor(counts)
    return (start + np.minimum(counts[:, None], to_add))[..., None]


def counting_task(settings: Settings, dt_ms: float | None = None) -> Task:
    """The training problems of `settings`: by default the 45 with L in 1–9 and R in 1–5."""
    dt_ms = dt_ms or settings.dt_ms
    rights = np.arange(settings.max_right, settings.right_step / 2, -settings.right_step)[::-1]
    per_count = steps_in("count_ms", settings.count_ms, dt_ms)
    n_steps = steps_in("trial_ms", settings.trial_ms, dt_ms)
    require(
        max(settings.stages) * per_count <= n_steps,
        f"a stage of {max(settings.stages)} counts is longer than trial_ms = {settings.trial_ms:g}",
    )
    check_size(n_steps, settings.max_left * len(rights), 1)
    u = problems(range(settings.min_left, settings.max_left + 1), rights)
    grace = steps_in("grace_ms", settings.grace_ms, dt_ms)
    mask = np.arange(n_steps) >= grace if grace else None
    return Task(u, counting_targets(u, n_steps, dt_ms, settings), mask, tuple(k * per_count for k in settings.stages))
