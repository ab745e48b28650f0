"""The three-bit flip-flop, after Sussillo and Barak (2013)."""

from dataclasses import dataclass

import numpy as np

from rnncount.core.arrays import Array
from rnncount.core.errors import require
from rnncount.core.settings import setting
from rnncount.rnn.task import Task
from rnncount.tasks.standard import StandardTask

_BITS = 3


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
