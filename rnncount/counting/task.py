"""The counting task: its problems, the codes that write them on the input lines, and their targets."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from rnncount.core.arrays import Array, stream
from rnncount.core.errors import require
from rnncount.rnn.checks import check_size, steps_in
from rnncount.rnn.task import Task
from rnncount.settings import Counting

TOLERANCE = 0.5  # an answer this close rounds to the right one
_LOG_SCALE = 9 / np.log(10)  # 0 and 9 stay where they are, so that only the spacing differs from the scalar code
PAUSE_INPUT = 5.0  # as large as a typical operand
_TRIALS_A_PROBLEM = 16  # when there are pauses
_PAUSED_TRIALS = 0.7
_PAUSED_FROM_THE_START = 1 / 6  # of those
_TARGET_BYTES = 42  # measured, with the readout and the copies that are held beside each number
_INPUT_BYTES = 12

# The ramp is made of straight lines. No network of leaky neurons can turn their corners sharply, and one that tries
# spends its neurons on that. So under the loss on speed, the speed is free near a corner, and the error counts little.
BEFORE_CORNER_MS = 60
AFTER_CORNER_MS = 120
CORNER_WEIGHT = 0.05
_ROUNDING = 1e-9  # in the change of slope along a straight stretch of the target


def problems(lefts: Iterable[float], rights: Iterable[float]) -> Array:
    """Every pair u = [L, R], as (B, 2), with R changing fastest."""
    return np.stack(np.meshgrid(list(lefts), list(rights), indexing="ij"), axis=-1).reshape(-1, 2).astype(float)


def trained_rights(settings: Counting) -> Array:
    """The right operands of training, in rising order. They end on `max_right`, whatever their spacing."""
    return np.arange(settings.max_right, settings.right_step / 2, -settings.right_step)[::-1]


def is_trained(u: Array, settings: Counting) -> Array:
    """Which problems lie inside the training range."""
    L, R = u.T
    return (settings.min_left <= L) & (settings.max_left >= L) & (settings.right_step <= R) & (settings.max_right >= R)


def scalar(n: Array, settings: Counting) -> Array:
    """One line, which carries the number itself."""
    return n


def logarithmic(n: Array, settings: Counting) -> Array:
    """One line, on which large numbers lie closer together."""
    return _LOG_SCALE * np.log1p(n)


def tuning(n: Array, settings: Counting) -> Array:
    """Line k prefers the number k, and its response falls off as a Gaussian on a logarithmic axis."""
    preferred = np.arange(1, settings.code_max + 1)
    distance = (np.log1p(n) - np.log1p(preferred)) / settings.tuning_width
    return np.exp(-(distance**2) / 2)


def thermometer(n: Array, settings: Counting) -> Array:
    """The first n lines are on. A fraction turns the next one partly on."""
    return np.clip(n - np.arange(settings.code_max), 0, 1)


CODES = {"scalar": scalar, "log": logarithmic, "tuning": tuning, "thermometer": thermometer}


def encode(u: Array, settings: Counting) -> Array:
    """Pairs [L, R], (B, 2), as inputs, (B, I): the lines of L, and then those of R.

    >>> encode(np.array([[3, 1]]), Counting(operand_code="thermometer")).tolist()
    [[1, 1, 1, 0, 0, 0, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0]]
    """
    code = settings.operand_code
    require(code == "scalar" or u.min() >= 0, f"the {code} code has no negative numbers, such as {u.min():g}")
    require(
        u.max() <= settings.largest_operand,
        f"this {code} code has lines for numbers up to code_max = {settings.code_max}, so it cannot show {u.max():g}",
    )
    return CODES[code](u[..., None], settings).reshape(len(u), -1)


def counting_inputs(u: Array, n_steps: int, dt_ms: float, settings: Counting, paused: Array | None = None) -> Array:
    """What the network is given for the pairs u: (B, I) if that never changes, and else (T, B, I).

    `paused`, (T, B), marks the steps at which the pause's line is on.

    >>> counting_inputs(np.array([[3, 2]]), 3, 50.0, Counting(show_ms=100))[:, 0].tolist()
    [[3, 2], [3, 2], [0, 0]]
    """
    lines = encode(u, settings)
    if settings.pause_ms:
        lines = np.column_stack([lines, np.zeros(len(u))])
    if not settings.show_ms and paused is None:
        return lines
    n_shown = steps_in("show_ms", settings.show_ms, dt_ms) or n_steps
    inputs = (np.arange(n_steps) < n_shown)[:, None, None] * lines
    if paused is not None:
        inputs[..., -1] = PAUSE_INPUT * paused
    return inputs


def start_of(u: Array, settings: Counting) -> Array:
    """(B,): the operand that each count starts from."""
    return u.max(axis=1) if settings.strategy == "larger" else u[:, 0]


def counts_of(u: Array, settings: Counting) -> Array:
    """(B,): how many counts each problem takes."""
    return u.min(axis=1) if settings.strategy == "larger" else u[:, 1]


def answer_of(u: Array, settings: Counting) -> Array:
    """(B,): L + R, or L − R for a network that counts down. A count down goes on below zero."""
    return start_of(u, settings) + _direction(settings) * counts_of(u, settings)


def _direction(settings: Counting) -> int:
    return -1 if settings.strategy == "down" else 1


def counting_targets(u: Array, n_steps: int, dt_ms: float, settings: Counting, paused: Array | None = None) -> Array:
    """(T, B, 1): start on one operand and move by one each count, as many times as the other says.

    Steps that are `paused`, (T, B), do not count. The target stops and goes on as late as it starts.

    >>> counting_targets(np.array([[3, 2]]), 8, 50.0, Counting()).ravel()
    array([3., 3., 4., 4., 5., 5., 5., 5.])
    """
    per_count = steps_in("count_ms", settings.count_ms, dt_ms)
    delay = steps_in("count_delay_ms", settings.count_delay_ms, dt_ms)
    running = np.ones((n_steps, 1), bool) if paused is None else ~paused
    steps_run = np.cumsum(running, axis=0) - running
    elapsed = steps_run[np.maximum(np.arange(n_steps) - delay, 0)] / per_count
    if settings.target_shape == "stairs":
        elapsed = np.floor(elapsed)
    elif settings.target_shape == "answer":
        elapsed = np.full(elapsed.shape, np.inf)
    counted = np.minimum(elapsed, counts_of(u, settings))
    target = start_of(u, settings) + _direction(settings) * counted
    return target[..., None]


@dataclass(frozen=True, eq=False)
class CountingTrials(Task):
    def accuracy(self, y: Array) -> float:
        """The share of problems whose last readout rounds to the last target."""
        return float(np.mean(np.abs(y[-1] - self.targets[-1]) < TOLERANCE))


def n_training_trials(settings: Counting) -> int:
    n_problems = (settings.max_left - settings.min_left + 1) * len(trained_rights(settings))
    return n_problems * (_TRIALS_A_PROBLEM if settings.pause_ms else 1)


def counting_task(settings: Counting, dt_ms: float, seed: int = 0) -> Task:
    """The training problems of `settings`: by default the 45 with L in 1–9 and R in 1–5.

    With pauses, each problem has several trials, which are interrupted at different times.
    """
    per_count = steps_in("count_ms", settings.count_ms, dt_ms)
    n_steps = steps_in("trial_ms", settings.trial_ms, dt_ms)
    require(
        max(settings.stages) * per_count <= n_steps,
        f"a stage of {max(settings.stages)} counts is longer than trial_ms = {settings.trial_ms:g}",
    )
    changing_lines = settings.n_inputs if settings.show_ms or settings.pause_ms else 0
    check_size(n_steps, n_training_trials(settings), 1, "targets", _TARGET_BYTES + _INPUT_BYTES * changing_lines)
    u = problems(range(settings.min_left, settings.max_left + 1), trained_rights(settings))
    paused = None
    if settings.pause_ms:
        u = np.repeat(u, _TRIALS_A_PROBLEM, axis=0)
        paused = _draw_pauses(counts_of(u, settings) * per_count, n_steps, dt_ms, settings, seed)
    inputs = counting_inputs(u, n_steps, dt_ms, settings, paused)
    targets = counting_targets(u, n_steps, dt_ms, settings, paused)

    grace = steps_in("grace_ms", settings.grace_ms, dt_ms)
    mask = np.arange(n_steps) >= grace if grace else None
    if settings.speed_weight:
        mask = corner_weights(targets, dt_ms)
        mask[:grace] = 0
    return CountingTrials(inputs, targets, mask, tuple(k * per_count for k in settings.stages))


def _draw_pauses(counting_steps: Array, n_steps: int, dt_ms: float, settings: Counting, seed: int) -> Array:
    """(T, B): most trials have one pause, which begins before their count ends. The seed fixes them, at any dt."""
    has_pause, waits, when, how_long = stream(seed, "pauses").random((4, len(counting_steps)))
    first = np.floor(when * counting_steps) * (waits >= _PAUSED_FROM_THE_START)
    length = np.ceil(how_long * steps_in("pause_ms", settings.pause_ms, dt_ms)) * (has_pause < _PAUSED_TRIALS)
    steps = np.arange(n_steps)[:, None]
    return (first <= steps) & (steps < first + length)


def corner_weights(target: Array, dt_ms: float) -> Array:
    """The mask for a target of (T, B, 1): `CORNER_WEIGHT` near a corner or the start of the trial, and else 1."""
    corner = np.zeros(target.shape, bool)
    corner[0] = True
    corner[1:-1] = np.abs(np.diff(target, 2, axis=0)) > _ROUNDING
    corners_before = np.cumsum(corner, axis=0) - corner
    steps = np.arange(len(target))
    first = np.maximum(steps - round(AFTER_CORNER_MS / dt_ms), 0)
    last = np.minimum(steps + round(BEFORE_CORNER_MS / dt_ms), len(target) - 1)
    near = corners_before[last] + corner[last] > corners_before[first]
    return np.where(near, CORNER_WEIGHT, 1.0)
