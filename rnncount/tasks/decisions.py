"""Two decisions from noisy evidence, after Song, Yang and Wang (2016) and Mante et al. (2013)."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from rnncount.core.arrays import Array
from rnncount.core.errors import require
from rnncount.core.settings import setting
from rnncount.rnn.analysis.behaviour import Psychometric, psychometric
from rnncount.tasks.standard import BASELINE, ChoiceTrials, StandardTask, choice_trials

FEATURES = ("motion", "colour")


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
    coherences: tuple[float, ...] = setting((0.016, 0.032, 0.064, 0.128, 0.256, 0.512), "signal sizes", positive=True)
    input_noise: float = setting(0.2, "spread of an input's mean over 20 ms")

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.coherences, "coherences must list at least one")

    @property
    def n_steps(self) -> int:
        return self.steps(self.fixation_ms, self.stimulus_ms, self.decision_ms)

    def _periods(self) -> list[Array]:
        """Which steps, (T, 1), are those of waiting, of the stimulus and of deciding."""
        times = (self.fixation_ms, self.stimulus_ms, self.decision_ms)
        return [self.period(self.steps(*times[:k]), times[k]) for k in range(3)]

    def draw(self, rng: np.random.Generator, n_trials: int) -> ChoiceTrials:
        answer = rng.integers(2, size=n_trials)
        coherence = rng.choice(self.coherences, n_trials) * np.where(answer == 0, 1, -1)
        waiting, shown, deciding = self._periods()
        inputs = self.noisy(BASELINE + shown[..., None] * _evidence(coherence), self.input_noise, rng)
        return choice_trials(inputs, answer, _favoured(inputs, shown), waiting, deciding, coherence=coherence)

    def resting_inputs(self) -> dict[str, Array]:
        return {"equal evidence": np.full(2, BASELINE + 0.5), "no stimulus": np.full(2, BASELINE)}

    def curves(self, trials: ChoiceTrials, choices: Array) -> dict[str, Psychometric]:
        return {"all trials": psychometric(trials.conditions["coherence"], choices == 0, "coherence", "choice 1")}


@dataclass(frozen=True)
class ContextDecision(PerceptualDecision):
    """Noisy evidence comes about both motion and colour. A cue says which of the two decides the answer.

    >>> sorted(ContextDecision()(0, 100).conditions)
    ['colour', 'context', 'motion']
    """

    name = "context-decision"
    input_names = ("motion for 1", "motion for 2", "colour for 1", "colour for 2", "cue: motion", "cue: colour")

    coherences: tuple[float, ...] = setting((0.05, 0.15, 0.5), "signal sizes", positive=True)
    input_noise: float = setting(0.3, "spread of an input's mean over 20 ms")

    def draw(self, rng: np.random.Generator, n_trials: int) -> ChoiceTrials:
        context = rng.integers(2, size=n_trials)
        motion, colour = rng.choice(self.coherences, (2, n_trials)) * rng.choice([-1, 1], (2, n_trials))
        answer = np.where(np.where(context == 0, motion, colour) > 0, 0, 1)
        waiting, shown, deciding = self._periods()

        stimulus = np.hstack([_evidence(motion), _evidence(colour)])
        senses = self.noisy(BASELINE + shown[..., None] * stimulus, self.input_noise, rng)
        cue = np.broadcast_to(np.eye(2)[context], (self.n_steps, n_trials, 2))
        ideal = np.where(context == 0, _favoured(senses[..., :2], shown), _favoured(senses[..., 2:], shown))
        inputs = np.concatenate([senses, cue], axis=-1)
        return choice_trials(inputs, answer, ideal, waiting, deciding, context=context, motion=motion, colour=colour)

    def resting_inputs(self) -> dict[str, Array]:
        equal = np.full(4, BASELINE + 0.5)
        return {f"equal evidence, {name} cued": np.append(equal, cue) for name, cue in zip(FEATURES, np.eye(2))}

    def curves(self, trials: ChoiceTrials, choices: Array) -> dict[str, Psychometric]:
        curves = {}
        for feature in FEATURES:
            for context in np.unique(trials.conditions["context"]):
                chosen = trials.conditions["context"] == context
                coherence = trials.conditions[feature][chosen]
                curve = psychometric(coherence, choices[chosen] == 0, f"{feature} coherence", "choice 1")
                curves[f"{feature}, with {FEATURES[context]} cued"] = curve
        return curves


def _evidence(coherence: Array) -> Array:
    """Two inputs, (B, 2), that sum to 1 and differ by the coherence. A positive one favours the first."""
    return np.stack([1 + coherence, 1 - coherence], axis=-1) / 2


def _favoured(inputs: Array, shown: Array) -> Array:
    """Which of two inputs, (T, B, 2), has the larger sum while `shown`: the ideal choice under Gaussian noise."""
    return (inputs * shown[..., None]).sum(axis=0).argmax(axis=-1)
