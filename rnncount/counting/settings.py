"""Every constant of the counting RNN. The defaults are the `paper` recipe."""

import math
from dataclasses import dataclass

from rnncount.core.errors import require
from rnncount.core.settings import BaseSettings, setting

MAX_NEURONS = 4096
MAX_STEPS = 1_000_000
MAX_STATES = 500_000_000  # steps × trials × neurons held in memory at once
MAX_OPERAND = 1000
COUNTING_ONLY = (
    "count_ms", "count_delay_ms", "trial_ms", "min_left", "max_left", "max_right", "right_step", "strategy",
    "target_shape", "grace_ms", "stages", "train_dt_ms",
)  # fmt: skip


def check_time_step(name: str, dt_ms: float, tau_ms: float) -> None:
    require(dt_ms > 0, f"{name} must be above 0, not {dt_ms:g}")
    require(dt_ms <= tau_ms, f"{name} = {dt_ms:g} is above tau_ms = {tau_ms:g}, so Euler steps would overshoot")


def steps_in(name: str, duration_ms: float, dt_ms: float) -> int:
    """The number of Euler steps in a duration, which must be whole."""
    steps = duration_ms / dt_ms
    require(steps >= 0, f"{name} must be a time of 0 ms or more, not {duration_ms:g}")
    require(steps <= MAX_STEPS, f"{name} = {duration_ms:g} ms takes {steps:,.0f} steps, and the limit is {MAX_STEPS:,}")
    require(
        math.isclose(steps, round(steps), rel_tol=1e-9),
        f"a time step of {dt_ms:g} ms does not divide {name} = {duration_ms:g} ms",
    )
    return round(steps)


def check_size(n_steps: int, n_trials: int, n_neurons: int) -> None:
    require(n_steps <= MAX_STEPS, f"{n_steps:,} steps were asked for, and the limit is {MAX_STEPS:,}")
    require(
        n_steps * n_trials * n_neurons <= MAX_STATES,
        f"{n_steps:,} steps x {n_trials:,} trials x {n_neurons:,} neurons is above the limit of {MAX_STATES:,} states",
    )


@dataclass(frozen=True)
class Settings(BaseSettings):
    """The network, the task and the training.

    >>> Settings().replace(batch_size=5, stages="1, 2, 3").stages
    (1, 2, 3)
    """

    seed: int = setting(0, "fixes the initial weights, the shuffling and the noise", high=2**32)

    n_neurons: int = setting(100, "number of neurons", 1, MAX_NEURONS)
    excitatory_fraction: float = setting(0.8, "share of the neurons that are excitatory", high=1)
    tau_ms: float = setting(100.0, "time constant of a neuron", positive=True)
    dt_ms: float = setting(1.0, "Euler step; at most tau_ms, and it must divide count_ms", positive=True)
    noise_std: float = setting(1e-3, "standard deviation of the noise inside the ReLU")
    noise_scaling: str = setting(
        "step", "step: noise_std at any dt; song: times sqrt(2 tau / dt)", choices=("step", "song")
    )
    dtype: str = setting("float32", "precision of the arithmetic", choices=("float32", "float64"))

    singular_value: float = setting(1.0, "largest singular value of the initial matrices", positive=True)
    balance: bool = setting(True, "scale each row's excitatory weights so that the initial row sums to zero")
    tonic_std: float = setting(0.0, "above 0, adds a trained tonic input b with this initial spread")
    dale: bool = setting(True, "clip weights of the wrong sign to zero after every step")
    feedback: bool = setting(True, "feed the readout back; off holds W_fb at zero")
    self_connections: bool = setting(True, "allow a diagonal in W")
    excitatory_readout: bool = setting(False, "read out from excitatory neurons only")
    frozen: tuple[str, ...] = setting(
        (), "arrays that keep their initial values", choices=("W", "W_in", "W_fb", "W_out", "b")
    )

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
    epochs: int = setting(500, "epochs in each stage", 1, 1_000_000)
    batch_size: int = setting(9, "trials in a batch", 1)
    train_dt_ms: float = setting(0.0, "above 0, a coarser Euler step for the gradients; the network keeps dt_ms")
    learning_rate: float = setting(1e-3, "Adam's step size", positive=True)
    cosine_decay: bool = setting(False, "lower the step size to zero over the last stage")
    beta1: float = setting(0.9, "Adam's decay of the mean gradient", high=0.999999)
    beta2: float = setting(0.999, "Adam's decay of the squared gradient", high=0.999999)
    epsilon: float = setting(1e-8, "Adam's guard against division by zero", positive=True)
    weight_decay: float = setting(0.0, "decoupled weight decay")
    clip_norm: float = setting(0.0, "above 0, the largest length of a gradient")
    carry_adam: bool = setting(True, "keep Adam's state from stage to stage")
    keep: str = setting(
        "final_error",
        "weights to keep from the last stage: lowest final error or loss on whole training trials, or the last",
        choices=("final_error", "loss", "last"),
    )
    check_every: int = setting(5, "epochs between checks for the weights to keep", 1)

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.stages, "stages must list at least one stage")
        require(self.min_left <= self.max_left, f"min_left = {self.min_left} is above max_left = {self.max_left}")
        require(self.tonic_std or "b" not in self.frozen, "b cannot be frozen: with tonic_std = 0 there is none")
        check_time_step("dt_ms", self.dt_ms, self.tau_ms)
        if self.train_dt_ms:
            check_time_step("train_dt_ms", self.train_dt_ms, self.tau_ms)
        if len(self.stages) == 1:
            self.refuse_unused(["carry_adam"], "with a single stage")
        if self.keep == "last":
            self.refuse_unused(["check_every"], "when the last weights are kept")

    @property
    def n_excitatory(self) -> int:
        return round(self.excitatory_fraction * self.n_neurons)

    def noise_at(self, dt_ms: float) -> float:
        return self.noise_std * (math.sqrt(2 * self.tau_ms / dt_ms) if self.noise_scaling == "song" else 1.0)
