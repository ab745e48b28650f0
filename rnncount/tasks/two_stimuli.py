"""What the two tasks with a delay share: their timing, and the reasoning of their ideal observers."""

from dataclasses import dataclass

import numpy as np

from rnncount.core.arrays import Array
from rnncount.core.errors import require
from rnncount.core.settings import setting
from rnncount.tasks.standard import BASELINE, StandardTask


@dataclass(frozen=True)
class TwoStimuli(StandardTask):
    """The timing of a task with two stimuli, and a delay between them that varies from trial to trial."""

    fixation_ms: float = setting(100.0, "time before the first stimulus")
    stimulus_ms: float = setting(400.0, "time of each stimulus", positive=True)
    min_delay_ms: float = setting(400.0, "shortest time between the two")
    max_delay_ms: float = setting(1000.0, "longest time between the two")
    decision_ms: float = setting(300.0, "time in which the choice is read", positive=True)
    input_noise: float = setting(0.1, "spread of an input's mean over 20 ms", positive=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.min_delay_ms <= self.max_delay_ms, "min_delay_ms is above max_delay_ms")

    @property
    def n_steps(self) -> int:
        return (
            self.steps(self.fixation_ms, self.stimulus_ms, self.max_delay_ms, self.decision_ms) + self.steps_to_choice
        )

    @property
    def steps_to_choice(self) -> int:
        """From the start of the second stimulus to that of the decision."""
        return self.steps(self.stimulus_ms)

    def periods(self, rng: np.random.Generator, n_trials: int) -> tuple[Array, Array, Array, Array]:
        """Waiting, the first stimulus, the second, and deciding."""
        delay = rng.integers(self.steps(self.min_delay_ms), self.steps(self.max_delay_ms) + 1, n_trials)
        second_starts = self.steps(self.fixation_ms, self.stimulus_ms) + delay
        return (
            self.period(0, self.fixation_ms),
            self.period(self.steps(self.fixation_ms), self.stimulus_ms),
            self.period(second_starts, self.stimulus_ms),
            self.period(second_starts + self.steps_to_choice, self.decision_ms),
        )

    def resting_inputs(self) -> dict[str, Array]:
        return {"the delay": np.full(len(self.input_names), BASELINE)}


def log_likelihoods(seen: Array, candidates: Array, shown: Array, noise_per_step: float) -> Array:
    """(B, K): how well each of K candidate inputs, (K, I), explains the inputs seen while `shown`."""
    n_steps = shown.sum(axis=0)[:, None]
    mean = (seen * shown[..., None]).sum(axis=0) / n_steps
    distance = ((mean[:, None] - candidates) ** 2).sum(axis=-1)
    return -distance * n_steps / (2 * noise_per_step**2)


def likelier_answer(log_p: Array, answers: Array) -> Array:
    """0 or 1 for each trial, from the log likelihoods, (B, K), of K equally common cases with these `answers`."""
    p = np.exp(log_p - log_p.max(axis=1, keepdims=True))
    return (p @ np.eye(2)[answers]).argmax(axis=1)
