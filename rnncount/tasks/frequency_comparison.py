"""Comparing two vibrations across a delay, after Romo and colleagues (1999)."""

from dataclasses import dataclass

import numpy as np

from rnncount.core.arrays import Array
from rnncount.rnn.analysis.behaviour import Psychometric, psychometric
from rnncount.tasks.standard import BASELINE, ChoiceTrials, choice_trials
from rnncount.tasks.two_stimuli import TwoStimuli, likelier_answer, log_likelihoods

_LOWEST_HZ = 10
_HIGHEST_HZ = 34
_FREQUENCIES = np.arange(_LOWEST_HZ, _HIGHEST_HZ + 1, 4)
_PAIRS = np.array([(f1, f2) for f1 in _FREQUENCIES for f2 in _FREQUENCIES if abs(f1 - f2) in (4, 8)])
_ANSWERS = np.where(_PAIRS[:, 0] > _PAIRS[:, 1], 0, 1)


def _tuned(frequency: Array) -> Array:
    """(B, 2): one input rises with the frequency, and the other falls."""
    share = (frequency - _LOWEST_HZ) / (_HIGHEST_HZ - _LOWEST_HZ)
    return np.stack([share, 1 - share], axis=-1)


@dataclass(frozen=True)
class FrequencyComparison(TwoStimuli):
    """Two frequencies from 10 to 34 Hz come one after the other, 4 or 8 Hz apart. Say which was higher.

    >>> trials = FrequencyComparison()(0, 100)
    >>> bool(((trials.conditions["f1"] > trials.conditions["f2"]) == (trials.answer == 0)).all())
    True
    """

    name = "frequency-comparison"
    input_names = ("rises with frequency", "falls with frequency")
    output_names = ("f1 > f2", "f1 < f2")

    def draw(self, rng: np.random.Generator, n_trials: int) -> ChoiceTrials:
        pair = rng.integers(len(_PAIRS), size=n_trials)
        f1, f2 = _PAIRS[pair].T
        waiting, first, second, deciding = self.periods(rng, n_trials)
        signal = first[..., None] * _tuned(f1) + second[..., None] * _tuned(f2)
        inputs = self.noisy(BASELINE + signal, self.input_noise, rng)

        noise = self.noise_per_step(self.input_noise)
        log_p = log_likelihoods(inputs, BASELINE + _tuned(_PAIRS[:, 0]), first, noise)
        log_p = log_p + log_likelihoods(inputs, BASELINE + _tuned(_PAIRS[:, 1]), second, noise)
        ideal = likelier_answer(log_p, _ANSWERS)
        return choice_trials(inputs, _ANSWERS[pair], ideal, waiting, deciding, f1=f1, f2=f2)

    def curves(self, trials: ChoiceTrials, choices: Array) -> dict[str, Psychometric]:
        difference = trials.conditions["f1"] - trials.conditions["f2"]
        return {"all trials": psychometric(difference, choices == 0, "f1 - f2 (Hz)", "f1 > f2")}
