"""Trials to learn from: arrays of inputs and targets."""

import copy
import math
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from rnncount.core.arrays import Array, finite_array
from rnncount.core.errors import InputError, require, whole_number
from rnncount.rnn.checks import checked_targets, counted_labels
from rnncount.rnn.tokens import OneHot, one_hot


@dataclass(frozen=True, eq=False)
class Task:
    """Training trials: `inputs` (B, I) or (T, B, I), `targets` (T, B, O), and optional loss weights `mask`.

    For the cross-entropy, `targets` holds integer labels, (T, B). `mask` is (T,), (T, B) or (T, B, O); what a
    `numpy.ma` array of targets hides gets a weight of 0. `stages` is a curriculum: stage k trains on the first
    `stages[k]` steps. By default one stage takes whole trials. `r0`, (B, S), gives each trial a starting state.

    Integer `inputs` of (T, B) are tokens, from 0 to below `n_tokens`, which is by default one more than the largest.
    With as many steps as trials they could also be a constant input, so they are tokens only if `n_tokens` is given.

    >>> Task(inputs=np.ones((8, 1)), targets=np.ones((50, 8, 1))).stages
    (50,)
    """

    inputs: Array
    targets: Array
    mask: Array | None = None
    stages: tuple[int, ...] = ()
    r0: Array | None = field(default=None, kw_only=True)
    n_tokens: int | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        for name in ("inputs", "targets"):
            _refuse_unequal_lengths(name, getattr(self, name))
        targets, mask = checked_targets("targets", self.targets, self.mask)
        T, B = targets.shape[:2]
        inputs = _checked_inputs(self.inputs, T, B, self.n_tokens)
        require(
            all(inputs.shape) and inputs.shape[:-1] in ((B,), (T, B)),
            f"inputs has shape {inputs.shape}, but the targets need ({B}, inputs) or ({T}, {B}, inputs)",
        )
        stages = tuple(self.stages) or (T,)
        require(all(n in range(1, T + 1) for n in stages), f"stages must be step counts from 1 to {T}, not {stages}")
        stages = tuple(int(n) for n in stages)
        if mask is not None:
            require(mask.any(), "mask is zero everywhere, so there is nothing to learn")
            require(
                mask[: min(stages)].any(),
                f"the loss's mask is zero throughout the stage of {min(stages)} steps, so it has nothing to learn",
            )
        r0 = None if self.r0 is None else finite_array("r0", self.r0)
        if r0 is not None:
            require(r0.ndim and r0.shape[:-1] in ((), (B,)), f"r0 has shape {r0.shape}, not ({B}, numbers of state)")
            r0 = np.broadcast_to(r0, (B, r0.shape[-1]))
        for name, value in {"inputs": inputs, "targets": targets, "mask": mask, "stages": stages, "r0": r0}.items():
            object.__setattr__(self, name, value)

    @classmethod
    def from_trials(
        cls, inputs: Sequence[Any], targets: Sequence[Any], mask: Sequence[Any] | None = None, **others: Any
    ) -> "Task":
        """A task from lists with one array for each trial, of any lengths. Short trials are padded and masked.

        Trial k has inputs of (Tₖ, I) or tokens of (Tₖ,), targets of (Tₖ, O) or labels of (Tₖ,), and perhaps a mask of
        (Tₖ,) or (Tₖ, O). Any other arguments, such as `r0`, go to the class.

        >>> task = Task.from_trials([np.ones((3, 2)), np.ones((5, 2))], [np.ones((3, 1)), np.ones((5, 1))])
        >>> task.inputs.shape, task.mask[:, 0, 0].tolist()
        ((5, 2, 2), [1.0, 1.0, 1.0, 0.0, 0.0])
        """
        masks = [None] * len(inputs) if mask is None else mask
        counts = (len(inputs), len(targets), len(masks))
        require(min(counts) == max(counts) > 0, f"inputs, targets and mask must list the same trials, not {counts}")
        checked = []
        for k, trial in enumerate(zip(inputs, targets, masks)):
            try:
                checked.append(_one_trial(*trial))
            except InputError as error:
                raise InputError(f"trial {k}: {error}") from None
        inputs, targets, mask = zip(*checked)
        joined = _side_by_side("inputs", inputs)
        if joined.ndim == 2:
            others.setdefault("n_tokens", int(joined.max()) + 1)
        return cls(joined, _side_by_side("targets", targets), _side_by_side("mask", mask), **others)

    @classmethod
    def from_stream(cls, inputs: Any, targets: Any, n_trials: int, **others: Any) -> "Task":
        """One long series, cut into `n_trials` pieces that run side by side. Train on it with `update_every`.

        `inputs` is (L, I) or tokens of (L,), and `targets` is (L, O) or labels of (L,).

        >>> text = np.arange(1001) % 7
        >>> Task.from_stream(text[:-1], text[1:], n_trials=10).inputs.shape
        (100, 10, 7)
        """
        inputs, targets = np.asanyarray(inputs), np.asanyarray(targets)
        same = inputs.ndim and inputs.shape[:1] == targets.shape[:1]
        require(same, f"inputs of {inputs.shape} and targets of {targets.shape} must have as many steps")
        require(whole_number("n_trials", n_trials) <= len(inputs), f"{len(inputs)} steps cannot fill {n_trials} trials")
        return cls.from_trials(np.array_split(inputs, n_trials), np.array_split(targets, n_trials), **others)

    @property
    def n_steps(self) -> int:
        return self.targets.shape[0]

    @property
    def n_trials(self) -> int:
        return self.targets.shape[1]

    @property
    def n_inputs(self) -> int:
        return self.inputs.shape[-1]

    @property
    def n_outputs(self) -> int:
        """For labels, one for each class up to the largest that has any weight."""
        if self.targets.ndim == 3:
            return self.targets.shape[2]
        return int(counted_labels(self.targets, self.mask).max()) + 1

    def batch(self, trials: Array, n_steps: int) -> tuple[Array, Array, Array | None]:
        """The inputs, targets and mask of some trials, cut to `n_steps`."""
        inputs = self.inputs[trials] if self.inputs.ndim == 2 else self.inputs[:n_steps, trials]
        mask = None if self.mask is None else self.mask[:n_steps, trials]
        return inputs, self.targets[:n_steps, trials], mask

    def accuracy(self, y: Array) -> float:
        """The share of steps, weighted by the mask, at which the largest of y, (T, B, O), is the label.

        It is NaN if the targets are not labels. Override it to score trials in your own way.
        """
        if self.targets.ndim == 3:
            return math.nan
        right = y.argmax(axis=-1) == self.targets
        return float(np.average(right, weights=None if self.mask is None else self.mask[..., 0]))


TaskFunction = Callable[[np.random.Generator, int], Task]


def draw_trials(task: Task | TaskFunction, rng: np.random.Generator, n_trials: int) -> Task:
    """A fixed task itself, or fresh trials from a function."""
    if isinstance(task, Task):
        return task
    trials = task(rng, n_trials)
    require(isinstance(trials, Task), f"the task's function must return an rnncount.Task, not {type(trials).__name__}")
    return trials


def kept_trials(task: Task | TaskFunction, rng: np.random.Generator, n_trials: int) -> Task:
    """Trials to hold for a whole run. A function may write its next ones over the same arrays, as neurogym does."""
    return task if isinstance(task, Task) else copy.deepcopy(draw_trials(task, rng, n_trials))


def _checked_inputs(inputs: Any, T: int, B: int, n_tokens: int | None) -> Array:
    if isinstance(inputs, OneHot):
        inputs, n_tokens = inputs.tokens, n_tokens or inputs.shape[-1]
    inputs = finite_array("inputs", inputs)
    may_be_tokens = inputs.dtype.kind in "iu" and inputs.shape == (T, B)
    if n_tokens is not None:
        require(
            may_be_tokens, f"with n_tokens, inputs must be integers of ({T}, {B}), not {inputs.dtype} of {inputs.shape}"
        )
        return one_hot("inputs", inputs, whole_number("n_tokens", n_tokens), np.float64)
    if may_be_tokens and T != B:
        return one_hot("inputs", inputs, int(inputs.max()) + 1, np.float64)
    if may_be_tokens and inputs.min() >= 0 and inputs.max() > 1:
        reading = f"inputs is read as a constant input of {B} lines for each trial"
        warnings.warn(f"{reading}; for tokens give n_tokens, and for a constant input pass floats", stacklevel=4)
    return inputs


def _refuse_unequal_lengths(name: str, value: Any) -> None:
    if isinstance(value, list | tuple):
        lengths = {len(entry) for entry in value if isinstance(entry, list | tuple) or np.ndim(entry)}
        require(len(lengths) <= 1, f"{name} lists arrays of unequal length; for a list of trials use Task.from_trials")


def _one_trial(inputs: Any, targets: Any, mask: Any) -> tuple[Array, Array, Array]:
    """The three arrays of one trial, checked, as a batch of one."""
    inputs = finite_array("inputs", inputs)
    tokens = inputs.ndim == 1 and inputs.dtype.kind in "iu"
    require(tokens or inputs.ndim == 2, f"inputs has shape {inputs.shape}, not (steps, inputs), nor is it tokens")
    require(np.shape(targets)[:1] == inputs.shape[:1], f"targets must have {len(inputs)} steps like inputs")
    mask = finite_array("mask", np.ones(len(inputs)) if mask is None else mask)
    require(mask.ndim, "mask must hold a weight for each step")
    targets, mask = checked_targets("targets", np.ma.asarray(targets)[:, None], mask[:, None])
    return inputs[:, None], targets, mask


def _side_by_side(name: str, trials: Sequence[Array]) -> Array:
    widths = {trial.shape[2:] for trial in trials}
    require(len(widths) == 1, f"the trials' {name} differ in width: {sorted(widths)}")
    n_steps = max(map(len, trials))
    joined = np.zeros((n_steps, len(trials), *widths.pop()), np.result_type(*{trial.dtype for trial in trials}))
    for k, trial in enumerate(trials):
        joined[: len(trial), k] = trial[:, 0]
    return joined
