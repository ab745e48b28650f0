"""The engine's settings, extended by those of the counting task. The defaults are the `paper` recipe."""

from dataclasses import dataclass, fields

from rnncount.core.errors import require
from rnncount.core.settings import setting
from rnncount.rnn.limits import MAX_STEPS
from rnncount.rnn.settings import EngineSettings, NetworkSettings

MAX_OPERAND = 1000


@dataclass(frozen=True)
class CountingSettings(NetworkSettings):
    """The task. These come between the network's settings and the optimiser's in the arguments of `Settings`."""

    count_ms: float = setting(100.0, "time of one count", positive=True)
    count_delay_ms: float = setting(0.0, "extra time that the target waits on the first operand")
    grace_ms: float = setting(0.0, "time at the start of a trial that the loss ignores")
    trial_ms: float = setting(2000.0, "length of a trial; the answer is read at its end", positive=True)
    min_left: int = setting(1, "smallest trained L", 0, MAX_OPERAND)
    max_left: int = setting(9, "largest trained L", 1, MAX_OPERAND)
    max_right: int = setting(5, "training uses R up to this; larger R is held out", 1, MAX_OPERAND)
    right_step: float = setting(1.0, "spacing of the trained R; below 1 adds fractions", 0.01, 1)
    strategy: str = setting("left", "count on from the left or the larger operand", choices=("left", "larger"))
    target_shape: str = setting("stairs", "the count jumps, or rises steadily", choices=("stairs", "ramp"))

    stages: tuple[int, ...] = setting((1, 2, 3, 4, 5, 6), "length of each stage's trials, in counts", 1, MAX_STEPS)

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.stages, "stages must list at least one stage")
        require(self.min_left <= self.max_left, f"min_left = {self.min_left} is above max_left = {self.max_left}")


@dataclass(frozen=True)
class Settings(EngineSettings, CountingSettings):
    """Every setting of the network, the counting task and the training. docs/settings.md lists them.

    >>> Settings().replace(batch_size=5, stages="1, 2, 3").stages
    (1, 2, 3)
    """

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.stages) == 1:
            self.refuse_unused(["carry_adam"], "with a single stage")

    def refuse_counting_settings(self) -> None:
        """On any other task they would be ignored."""
        engine = {field.name for field in fields(EngineSettings)}
        self.refuse_unused([field.name for field in fields(self) if field.name not in engine], "on another task")
