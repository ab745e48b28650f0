"""The settings of the network and of its training, whatever the task."""

import math
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass

from rnncount.core.errors import require
from rnncount.core.settings import BaseSettings, setting

MAX_NEURONS = 4096
MAX_STEPS = 1_000_000

# The names are spelt out so that the command line can list them without importing NumPy.
ACTIVATION_NAMES = ("relu", "tanh", "softplus", "sigmoid", "linear")
LOSS_NAMES = ("squared", "cross_entropy")
METHOD_NAMES = ("bptt", "readable", "truncated", "checkpointed", "rtrl", "local")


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


@dataclass(frozen=True)
class NetworkSettings(BaseSettings):
    seed: int = setting(0, "fixes the initial weights, the shuffling and the noise", high=2**32)

    n_neurons: int = setting(100, "number of neurons", 1, MAX_NEURONS)
    excitatory_fraction: float = setting(0.8, "share of the neurons that are excitatory", high=1)
    tau_ms: float = setting(100.0, "time constant of a neuron", positive=True)
    dt_ms: float = setting(1.0, "Euler step; at most tau_ms", positive=True)
    noise_std: float = setting(1e-3, "standard deviation of the noise inside the activation")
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
        (), "arrays that keep their initial values", choices=("W", "W_in", "W_fb", "W_out", "b", "b_out")
    )

    _: KW_ONLY  # the positions of the settings above are part of the interface
    activation: str = setting("relu", "the function from pre-activation to rate", choices=ACTIVATION_NAMES)
    output_bias: bool = setting(False, "add a trained constant b_out to the readout")
    tau_max_ms: float = setting(0.0, "above 0, each neuron draws a time constant between tau_ms and this")
    spectral_radius: float = setting(0.0, "above 0, the spectral radius of the initial W; 0 is the paper's start")

    def __post_init__(self) -> None:
        require(
            not isinstance(self.frozen, Mapping),
            "the setting frozen lists whole arrays; to freeze part of one, pass train(..., frozen={name: mask})",
        )
        super().__post_init__()
        require(self.tonic_std or "b" not in self.frozen, "b cannot be frozen: with tonic_std = 0 there is none")
        require(self.output_bias or "b_out" not in self.frozen, "b_out cannot be frozen: output_bias is off")
        require(
            not self.tau_max_ms or self.tau_max_ms > self.tau_ms,
            f"tau_max_ms = {self.tau_max_ms:g} must be above tau_ms = {self.tau_ms:g}, or else 0",
        )
        check_time_step("dt_ms", self.dt_ms, self.tau_ms)
        if self.spectral_radius and not self.dale:
            self.refuse_unused(["balance"], "when W starts with random signs")

    @property
    def n_excitatory(self) -> int:
        return round(self.excitatory_fraction * self.n_neurons)

    def noise_at(self, dt_ms: float) -> float:
        return self.noise_std * (math.sqrt(2 * self.tau_ms / dt_ms) if self.noise_scaling == "song" else 1.0)


@dataclass(frozen=True)
class OptimiserSettings(BaseSettings):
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

    _: KW_ONLY
    trials_per_epoch: int = setting(0, "0 is one pass over a fixed task, or ten batches of fresh trials", high=10**8)
    loss: str = setting("squared", "squared error, or cross-entropy on integer labels", choices=LOSS_NAMES)
    rate_penalty: float = setting(0.0, "adds this times the mean squared rate to the loss")
    weight_l1: float = setting(0.0, "adds this times the sum of the absolute weights to the loss")
    weight_l2: float = setting(0.0, "adds this times the sum of the squared weights to the loss")
    method: str = setting("bptt", "how the gradient is found", choices=METHOD_NAMES)
    window: int = setting(0, "steps in a window of the truncated method", high=MAX_STEPS)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.keep == "last":
            self.refuse_unused(["check_every"], "when the last weights are kept")
        if self.method == "truncated":
            require(self.window, "method = truncated needs a window of 1 step or more")
        else:
            self.refuse_unused(["window"], "unless method = truncated")


@dataclass(frozen=True)
class EngineSettings(OptimiserSettings, NetworkSettings):
    def __post_init__(self) -> None:
        super().__post_init__()
        if self.train_dt_ms:
            check_time_step("train_dt_ms", self.train_dt_ms, self.tau_ms)


# The recipe "general": one set of defaults for any task.
GENERAL = {
    "dt_ms": 20,
    "noise_std": 0.05,
    "spectral_radius": 1.2,
    "tonic_std": 0.1,
    "epochs": 60,
    "trials_per_epoch": 960,
    "batch_size": 32,
    "learning_rate": 2e-3,
    "cosine_decay": True,
    "clip_norm": 1,
    "keep": "last",
}
