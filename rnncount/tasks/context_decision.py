"""A context-dependent decision, after Mante, Sussillo, Shenoy and Newsome (2013)."""

from dataclasses import dataclass

import numpy as np

from rnncount.core.arrays import Array
from rnncount.core.settings import setting
from rnncount.rnn.analysis.behaviour import Psychometric, psychometric
from rnncount.tasks.perceptual_decision import PerceptualDecision
from rnncount.tasks.standard import BASELINE, ChoiceTrials, choice_trials, evidence, favoured

FEATURES = ("motion", "colour")


@dataclass(frozen=True)
class ContextDecision(PerceptualDecision):
    """Noisy evidence comes about both motion and colour. A cue says which of the two decides the answer.

    >>> sorted(ContextDecision()(0, 100).conditions)
    ['colour', 'context', 'motion']
    """

    name = "context-decision"
    input_names = ("motion for 1", "motion for 2", "colour for 1", "colour for 2", "cue: motion", "cue: colour")

    coherences: tuple[float, ...] = setting((0.05, 0.15, 0.5), "sizes", positive=True)
    input_noise: float = setting(0.3, "spread of an input's mean over 20 ms")

    def draw(self, rng: np.random.Generator, n_trials: int) -> ChoiceTrials:
        context = rng.integers(2, size=n_trials)
        motion, colour = rng.choice(self.coherences, (2, n_trials)) * rng.choice([-1, 1], (2, n_trials))
        answer = np.where(np.where(context == 0, motion, colour) > 0, 0, 1)
        waiting = self.period(0, self.fixation_ms)
        shown = self.period(self.steps(self.fixation_ms), self.stimulus_ms)
        deciding = self.period(self.steps(self.fixation_ms, self.stimulus_ms), self.decision_ms)

        stimulus = np.hstack([evidence(motion), evidence(colour)])
        senses = self.noisy(BASELINE + shown[..., None] * stimulus, self.input_noise, rng)
        cue = np.broadcast_to(np.eye(2)[context], (self.n_steps, n_trials, 2))
        ideal = np.where(context == 0, favoured(senses[..., :2], shown), favoured(senses[..., 2:], shown))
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
