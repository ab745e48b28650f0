"""The engine's settings, extended by those of the counting task. The defaults are the `paper` recipe."""

import math
from dataclasses import KW_ONLY, dataclass, fields

from rnncount.core.errors import require
from rnncount.core.settings import setting
from rnncount.rnn.settings import MAX_STEPS, EngineSettings, NetworkSettings

MAX_OPERAND = 1000
_LINE_CODES = ("tuning", "thermometer")  # these have an input line for each number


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
    strategy: str = setting(
        "left",
        "add by counting on from the left or the larger operand, or subtract by counting down",
        choices=("left", "larger", "down"),
    )
    target_shape: str = setting(
        "stairs",
        "the count jumps, or moves steadily, or the target is the answer throughout",
        choices=("stairs", "ramp", "answer"),
    )

    stages: tuple[int, ...] = setting((1, 2, 3, 4, 5, 6), "length of each stage's trials, in counts", 1, MAX_STEPS)

    _: KW_ONLY  # the positions of the settings above are part of the interface
    operand_code: str = setting("scalar", "how an operand becomes input", choices=("scalar", "log", *_LINE_CODES))
    code_max: int = setting(9, "lines for each operand in the tuning and thermometer codes", 9, MAX_OPERAND)
    tuning_width: float = setting(0.25, "standard deviation of a tuning curve, in log(1 + n)", positive=True)
    show_ms: float = setting(0.0, "above 0, the operands are removed after this time")
    practice_epochs: int = setting(0, "epochs on the bare answer, after the last stage", high=10_000)
    inhibitory_gain: float = setting(
        0.0, "above 0, each neuron's inhibitory weights are held at this times its excitatory ones", high=100
    )
    pause_ms: float = setting(0.0, "above 0, one more input stops the count in training, for up to this time")
    speed_weight: float = setting(0.0, "above 0, adds this times the squared error of the readout's speed to the loss")

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.stages, "stages must list at least one stage")
        require(self.min_left <= self.max_left, f"min_left = {self.min_left} is above max_left = {self.max_left}")
        require(self.show_ms < self.trial_ms, f"show_ms = {self.show_ms:g} must be below trial_ms = {self.trial_ms:g}")
        require(
            self.pause_ms < self.trial_ms, f"pause_ms = {self.pause_ms:g} must be below trial_ms = {self.trial_ms:g}"
        )
        if self.operand_code not in _LINE_CODES:
            self.refuse_unused(["code_max"], f"with the {self.operand_code} code")
        if self.operand_code != "tuning":
            self.refuse_unused(["tuning_width"], f"with the {self.operand_code} code")
        largest = max(self.max_left, self.max_right)
        require(largest <= self.largest_operand, f"training shows {largest}, so code_max must be at least that")
        if self.target_shape == "answer":
            self.refuse_unused(["count_delay_ms"], "when the target is the answer throughout")
        ramp = self.target_shape == "ramp"
        require(ramp or not self.speed_weight, "speed_weight needs target_shape = ramp, the only target with a speed")
        if self.inhibitory_gain:
            require(self.dale, "inhibitory_gain needs Dale's law, which tells excitation from inhibition")
            require(0 < self.n_excitatory < self.n_neurons, "inhibitory_gain needs neurons of both kinds")
            require("W" not in self.frozen, "inhibitory_gain rescales W at every step, so W cannot be frozen")

    @property
    def largest_operand(self) -> float:
        """The largest number that the code can show."""
        return self.code_max if self.operand_code in _LINE_CODES else math.inf

    @property
    def n_inputs(self) -> int:
        """The input lines of the counting task: those of L, those of R, and that of the pause if there is one."""
        each_operand = self.code_max if self.operand_code in _LINE_CODES else 1
        return 2 * each_operand + (self.pause_ms > 0)

    @property
    def operator(self) -> str:
        return "-" if self.strategy == "down" else "+"

    @property
    def is_variant(self) -> bool:
        """Whether the input is other than a constant [L, R], or the answer other than L + R."""
        return self.operand_code != "scalar" or self.show_ms > 0 or self.strategy == "down"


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
        """Refuse any setting of the counting task that was changed, since another task would ignore it."""
        self.refuse_unused(ONLY_FOR_COUNTING, "on another task")


_ENGINE = {field.name for field in fields(EngineSettings)}
ONLY_FOR_COUNTING = tuple(field.name for field in fields(Settings) if field.name not in _ENGINE)
