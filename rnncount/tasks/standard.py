"""What the standard tasks share: their settings, their timing, and trials that end in a choice."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from rnncount.core.arrays import Array, Seed, generator
from rnncount.core.errors import require, whole_number
from rnncount.core.settings import BaseSettings, setting
from rnncount.rnn.analysis.behaviour import Psychometric
from rnncount.rnn.checks import check_size
from rnncount.rnn.task import Task

BASELINE = 0.2  # of a sensory input, so that noise seldom makes it negative
_NOISE_MS = 20.0


@dataclass(frozen=True, eq=False, kw_only=True)
class ChoiceTrials(Task):
    """Trials with two outputs. The network's choice is the output with the larger mean over the decision period."""

    answer: Array  # (B,) the right output
    ideal: Array  # (B,) the choice of an observer who knows the task and sees the same noisy inputs
    deciding: Array  # (T, B) the decision period
    conditions: dict[str, Array] = field(default_factory=dict)  # each (B,)

    def choices(self, y: Array) -> Array:
        return (y * self.deciding[..., None]).sum(axis=0).argmax(axis=-1)

    def accuracy(self, y: Array) -> float:
        """A trial is right if the right output has the larger mean over the period in which the choice is read."""
        answered = np.isfinite(y).all(axis=(0, 2))
        return float(np.mean(answered & (self.choices(y) == self.answer)))

    @property
    def ideal_accuracy(self) -> float:
        return float(np.mean(self.ideal == self.answer))


def choice_trials(
    inputs: Array, answer: Array, ideal: Array, waiting: Array, deciding: Array, **conditions: Array
) -> ChoiceTrials:
    """Both outputs are 0 while `waiting`, and the right one is 1 while `deciding`. No other step counts."""
    waiting, deciding = (np.broadcast_to(period, inputs.shape[:2]) for period in (waiting, deciding))
    targets = deciding[..., None] * np.eye(2)[answer]
    return ChoiceTrials(
        inputs, targets, waiting | deciding, answer=answer, ideal=ideal, deciding=deciding, conditions=conditions
    )


@dataclass(frozen=True)
class StandardTask(BaseSettings, ABC):
    """Call one with a generator and a number of trials to get fresh trials. Times are rounded to whole steps."""

    name: ClassVar[str]
    input_names: ClassVar[tuple[str, ...]]
    output_names: ClassVar[tuple[str, ...]]

    dt_ms: float = setting(20.0, "time step", positive=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        times = {name: value for name, value in self.as_dict().items() if name.endswith("_ms")}
        for name, ms in times.items():
            require(not 0 < ms < self.dt_ms, f"{name} = {ms:g} of {self.name} is shorter than dt_ms = {self.dt_ms:g}")

    def __call__(self, rng: Seed, n_trials: int) -> Task:
        n_trials = whole_number("n_trials", n_trials)
        check_size(self.n_steps, n_trials, 4 * len(self.input_names), "values")  # making the inputs takes copies
        return self.draw(generator(rng), n_trials)

    @property
    @abstractmethod
    def n_steps(self) -> int:
        """The length of a trial."""

    @abstractmethod
    def draw(self, rng: np.random.Generator, n_trials: int) -> Task: ...

    @abstractmethod
    def resting_inputs(self) -> dict[str, Array]:
        """Named constant inputs, each (I,), under which the fixed points show how the task is solved."""

    def curves(self, trials: ChoiceTrials, choices: Array) -> dict[str, Psychometric]:
        """Named psychometric curves of the `choices`, (B,)."""
        return {}

    def steps(self, *durations_ms: float) -> int:
        """The steps in some periods, one after another."""
        return sum(round(duration_ms / self.dt_ms) for duration_ms in durations_ms)

    def period(self, start: int | Array, duration_ms: float) -> Array:
        """Which steps lie in a period: (T, 1), or (T, B) if each trial has its own first step."""
        step = np.arange(self.n_steps)[:, None]
        return (start <= step) & (step < start + self.steps(duration_ms))

    def noisy(self, inputs: Array, std: float, rng: np.random.Generator) -> Array:
        """Add white noise whose mean over 20 ms has this spread, so that the task is as hard at any time step."""
        return inputs + self.noise_per_step(std) * rng.standard_normal(inputs.shape, np.float32)

    def noise_per_step(self, std: float) -> float:
        return std * math.sqrt(_NOISE_MS / self.dt_ms)
