"""A perceptual decision, after Song, Yang and Wang (2016)."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from rnncount.core.arrays import Array
from rnncount.core.errors import require
from rnncount.core.settings import setting
from rnncount.rnn.analysis.behaviour import Psychometric, psychometric
from rnncount.tasks.standard import BASELINE, ChoiceTrials, StandardTask, choice_trials, evidence, favoured


@dataclass(frozen=True)
class PerceptualDecision(StandardTask):
    """Two noisy inputs differ by a coherence. Once they go off, raise the output of the larger one.

    >>> trials = PerceptualDecision()(0, 100)
    >>> trials.inputs.shape, trials.targets.shape
    ((65, 100, 2), (65, 100, 2))
    """

    name = "perceptual-decision"
    input_names: ClassVar[tuple[str, ...]] = ("evidence for 1", "evidence for 2")
    output_names = ("choice 1", "choice 2")

    fixation_ms: float = setting(200.0, "time before the stimulus")
    stimulus_ms: float = setting(800.0, "time of the stimulus", positive=True)
    decision_ms: float = setting(300.0, "time in which the choice is read", positive=True)
    coherences: tuple[float, ...] = setting((0.016, 0.032, 0.064, 0.128, 0.256, 0.512), "sizes", positive=True)
    input_noise: float = setting(0.2, "spread of an input's mean over 20 ms")

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.coherences, "coherences must list at least one")

    @property
    def n_steps(self) -> int:
        return self.steps(self.fixation_ms, self.stimulus_ms, self.decision_ms)

    def draw(self, rng: np.random.Generator, n_trials: int) -> ChoiceTrials:
        answer = rng.integers(2, size=n_trials)
        coherence = rng.choice(self.coherences, n_trials) * np.where(answer == 0, 1, -1)
        waiting = self.period(0, self.fixation_ms)
        shown = self.period(self.steps(self.fixation_ms), self.stimulus_ms)
        deciding = self.period(self.steps(self.fixation_ms, self.stimulus_ms), self.decision_ms)
        inputs = self.noisy(BASELINE + shown[..., None] * evidence(coherence), self.input_noise, rng)
        return choice_trials(inputs, answer, favoured(inputs, shown), waiting, deciding, coherence=coherence)

    def resting_inputs(self) -> dict[str, Array]:
        return {"equal evidence": np.full(2, BASELINE + 0.5), "no stimulus": np.full(2, BASELINE)}

    def curves(self, trials: ChoiceTrials, choices: Array) -> dict[str, Psychometric]:
        return {"all trials": psychometric(trials.conditions["coherence"], choices == 0, "coherence", "choice 1")}
