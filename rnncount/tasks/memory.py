"""Three tasks of working memory.

They follow Sussillo and Barak (2013), Romo and colleagues (1999), and Freedman and Assad (2006), in that order.
"""

from dataclasses import dataclass

import numpy as np

from rnncount.core.arrays import Array
from rnncount.core.errors import require
from rnncount.core.settings import setting
from rnncount.rnn.analysis.behaviour import Psychometric, psychometric
from rnncount.rnn.task import Task
from rnncount.tasks.standard import BASELINE, ChoiceTrials, StandardTask, choice_trials

_BITS = 3
_LOWEST_HZ = 10
_HIGHEST_HZ = 34
_FREQUENCIES = np.arange(_LOWEST_HZ, _HIGHEST_HZ + 1, 4)
_PAIRS = np.array([(f1, f2) for f1 in _FREQUENCIES for f2 in _FREQUENCIES if abs(f1 - f2) in (4, 8)])
_ANSWERS = np.where(_PAIRS[:, 0] > _PAIRS[:, 1], 0, 1)
_DIRECTIONS = np.arange(15, 360, 30)  # degrees; the boundary runs through 0 and 180
_CATEGORY = _DIRECTIONS // 180
_PREFERRED = np.arange(0, 360, 45)
_TUNING = np.exp(2 * (np.cos(np.radians(_DIRECTIONS[:, None] - _PREFERRED)) - 1))  # (directions, inputs)


@dataclass(frozen=True, eq=False)
class FlipFlopTrials(Task):
    def accuracy(self, y: Array) -> float:
        """A trial is right if every output has the right sign at every step, except just after its own pulses."""
        right = (y * self.targets > 0) | (self.mask == 0)
        return float(right.all(axis=(0, 2)).mean())


@dataclass(frozen=True)
class FlipFlop(StandardTask):
    """Each of three outputs holds the sign of the latest pulse on its own input. A trial opens with three pulses.

    >>> trials = FlipFlop()(0, 100)
    >>> trials.inputs.shape, trials.accuracy(trials.targets)
    ((120, 100, 3), 1.0)
    """

    name = "flip-flop"
    input_names = ("pulses 1", "pulses 2", "pulses 3")
    output_names = ("bit 1", "bit 2", "bit 3")

    trial_ms: float = setting(2400.0, "length of a trial", positive=True)
    pulse_ms: float = setting(100.0, "length of a pulse", positive=True)
    switch_ms: float = setting(200.0, "time from the start of a pulse in which its output is free", positive=True)
    pulses_per_second: float = setting(0.7, "mean rate of pulses on each input")

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.pulse_ms <= self.switch_ms < self.trial_ms, "the times must be pulse_ms <= switch_ms < trial_ms")
        require(self.pulses_per_second * self.switch_ms < 1000, "at that rate of pulses, no output would ever count")

    @property
    def n_steps(self) -> int:
        return self.steps(self.trial_ms)

    def draw(self, rng: np.random.Generator, n_trials: int) -> FlipFlopTrials:
        # Time is cut into slots of switch_ms, and a pulse may start each slot.
        slot, within = np.divmod(np.arange(self.n_steps), self.steps(self.switch_ms))
        shape = (slot[-1] + 1, n_trials, _BITS)
        pulsed = rng.random(shape) < self.pulses_per_second * self.switch_ms / 1000
        pulsed[0] = True
        sign = rng.choice([-1.0, 1.0], shape)
        latest = np.maximum.accumulate(pulsed * np.arange(len(pulsed))[:, None, None])
        held = np.take_along_axis(sign, latest, axis=0)
        on = (within < self.steps(self.pulse_ms))[:, None, None]
        return FlipFlopTrials(on * (pulsed * sign)[slot], held[slot], ~pulsed[slot])

    def resting_inputs(self) -> dict[str, Array]:
        return {"no pulse": np.zeros(_BITS)}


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
        latest_second = self.steps(self.fixation_ms, self.stimulus_ms, self.max_delay_ms)
        return latest_second + self.steps_to_choice + self.steps(self.decision_ms)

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

    def log_likelihoods(self, seen: Array, signals: Array, shown: Array) -> Array:
        """(B, K): how well each of K possible signals, (K, I), explains the inputs seen while `shown`."""
        n_steps = shown.sum(axis=0)[:, None]
        mean = (seen * shown[..., None]).sum(axis=0) / n_steps
        distance = ((mean[:, None] - (BASELINE + signals)) ** 2).sum(axis=-1)
        return -distance * n_steps / (2 * self.noise_per_step(self.input_noise) ** 2)


def likelier_answer(log_p: Array, answers: Array) -> Array:
    """0 or 1 for each trial, from the log likelihoods, (B, K), of K equally common cases with these `answers`."""
    p = np.exp(log_p - log_p.max(axis=1, keepdims=True))
    return (p @ np.eye(2)[answers]).argmax(axis=1)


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

        log_p = self.log_likelihoods(inputs, _tuned(_PAIRS[:, 0]), first)
        log_p = log_p + self.log_likelihoods(inputs, _tuned(_PAIRS[:, 1]), second)
        ideal = likelier_answer(log_p, _ANSWERS)
        return choice_trials(inputs, _ANSWERS[pair], ideal, waiting, deciding, f1=f1, f2=f2)

    def curves(self, trials: ChoiceTrials, choices: Array) -> dict[str, Psychometric]:
        difference = trials.conditions["f1"] - trials.conditions["f2"]
        return {"all trials": psychometric(difference, choices == 0, "f1 - f2 (Hz)", "f1 > f2")}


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
        require(self.decision_ms <= self.stimulus_ms, "decision_ms is above stimulus_ms, in which the choice is read")

    @property
    def steps_to_choice(self) -> int:
        return self.steps(self.stimulus_ms) - self.steps(self.decision_ms)

    def draw(self, rng: np.random.Generator, n_trials: int) -> ChoiceTrials:
        sample, test = rng.integers(len(_DIRECTIONS), size=(2, n_trials))
        answer = _CATEGORY[sample] ^ _CATEGORY[test]
        waiting, first, second, deciding = self.periods(rng, n_trials)
        signal = first[..., None] * _TUNING[sample] + second[..., None] * _TUNING[test]
        inputs = self.noisy(BASELINE + signal, self.input_noise, rng)

        seen = [likelier_answer(self.log_likelihoods(inputs, _TUNING, shown), _CATEGORY) for shown in (first, second)]
        ideal = seen[0] ^ seen[1]
        directions = {"sample": _DIRECTIONS[sample], "test": _DIRECTIONS[test]}
        return choice_trials(inputs, answer, ideal, waiting, deciding, **directions)

    def curves(self, trials: ChoiceTrials, choices: Array) -> dict[str, Psychometric]:
        """A choice, with the test's category, implies the category that the network gave the sample."""
        sample = trials.conditions["sample"]
        from_boundary = np.degrees(np.arcsin(np.sin(np.radians(sample)))).round()
        taken_for_first = choices == trials.conditions["test"] // 180
        curve = psychometric(from_boundary, taken_for_first, "sample's angle from the boundary (°)", "first category")
        return {"all trials": curve}
