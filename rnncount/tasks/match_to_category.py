"""Delayed match to category, after Freedman and Assad (2006)."""

from dataclasses import dataclass

import numpy as np

from rnncount.core.arrays import Array
from rnncount.core.errors import require
from rnncount.core.settings import setting
from rnncount.rnn.analysis.behaviour import Psychometric, psychometric
from rnncount.tasks.standard import BASELINE, ChoiceTrials, choice_trials
from rnncount.tasks.two_stimuli import TwoStimuli, likelier_answer, log_likelihoods

_DIRECTIONS = np.arange(15, 360, 30)  # degrees; the boundary runs through 0 and 180
_CATEGORY = _DIRECTIONS // 180
_PREFERRED = np.arange(0, 360, 45)
_TUNING = np.exp(2 * (np.cos(np.radians(_DIRECTIONS[:, None] - _PREFERRED)) - 1))  # (directions, inputs)


@dataclass(frozen=True)
class MatchToCategory(TwoStimuli):
    """Two of twelve directions come one after the other. Say whether they lie on the same side of a boundary.

    The choice is read in the last part of the second direction, while it is still shown.

    >>> MatchToCategory()(0, 100).inputs.shape
    (95, 100, 8)
    """

    name = "match-to-category"
    input_names = tuple(f"prefers {angle}°" for angle in _PREFERRED)
    output_names = ("match", "no match")

    min_delay_ms: float = setting(100.0, "shortest time between the two")

    def __post_init__(self) -> None:
        super().__post_init__()
        require(
            self.decision_ms <= self.stimulus_ms, "decision_ms is above stimulus_ms, during which the choice is read"
        )

    @property
    def steps_to_choice(self) -> int:
        return self.steps(self.stimulus_ms) - self.steps(self.decision_ms)

    def draw(self, rng: np.random.Generator, n_trials: int) -> ChoiceTrials:
        sample, test = rng.integers(len(_DIRECTIONS), size=(2, n_trials))
        answer = _CATEGORY[sample] ^ _CATEGORY[test]
        waiting, first, second, deciding = self.periods(rng, n_trials)
        signal = first[..., None] * _TUNING[sample] + second[..., None] * _TUNING[test]
        inputs = self.noisy(BASELINE + signal, self.input_noise, rng)

        def likelier_category(shown: Array) -> Array:
            noise = self.noise_per_step(self.input_noise)
            return likelier_answer(log_likelihoods(inputs, BASELINE + _TUNING, shown, noise), _CATEGORY)

        ideal = likelier_category(first) ^ likelier_category(second)
        directions = {"sample": _DIRECTIONS[sample], "test": _DIRECTIONS[test]}
        return choice_trials(inputs, answer, ideal, waiting, deciding, **directions)

    def curves(self, trials: ChoiceTrials, choices: Array) -> dict[str, Psychometric]:
        """A choice, with the test's category, implies the category that the network gave the sample."""
        sample = trials.conditions["sample"]
        from_boundary = np.degrees(np.arcsin(np.sin(np.radians(sample)))).round()
        taken_for_first = choices == trials.conditions["test"] // 180
        curve = psychometric(from_boundary, taken_for_first, "sample's angle from the boundary (°)", "first category")
        return {"all trials": curve}
