"""The settings of the network and of its training, whatever the task."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, field, fields
from typing import TYPE_CHECKING, Any, TypeVar

from rnncount.core.errors import require
from rnncount.core.settings import BaseSettings, NoEffect, setting

MAX_NEURONS = 4096
MAX_STEPS = 1_000_000
S = TypeVar("S", bound="NetworkSettings")

# The names are spelt out so that the command line can list them without importing NumPy.
ACTIVATION_NAMES = ("relu", "tanh", "softplus", "sigmoid", "linear")
LOSS_NAMES = ("squared", "cross_entropy", "poisson")
METHOD_NAMES = ("bptt", "readable", "truncated", "checkpointed", "rtrl", "local")
CELL_NAMES = ("rate", "elman", "gru", "lstm", "current", "custom")

# These only say how first weights are drawn, and with the others of MAKE_UP, what the network is.
FIRST_WEIGHTS = ("singular_value", "balance", "spectral_radius", "tonic_std")
ONLY_FOR_CELLS = ("layers", "rank", "learn_start")
MAKE_UP = (
    "cell", "layers", "rank", "n_neurons", "excitatory_fraction", "tau_ms", "tau_max_ms", "activation", "noise_std",
    "noise_scaling", "dale", "feedback", "self_connections", "excitatory_readout", *FIRST_WEIGHTS,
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


@dataclass(frozen=True)
class NetworkSettings(BaseSettings):
    """`stated` names the settings that the user gave. Those must be honoured or refused; the others may give way."""

    __slots__ = ("stated",)  # no field, so it is neither compared nor saved
    if TYPE_CHECKING:
        stated: frozenset[str] = field(init=False)

    seed: int = setting(0, "fixes the initial weights, the shuffling and the noise", high=2**32)

    n_neurons: int = setting(100, "number of neurons", 1, MAX_NEURONS)
    excitatory_fraction: float = setting(0.8, "share of the neurons that are excitatory", high=1)
    tau_ms: float = setting(100.0, "time constant of a neuron", positive=True)
    dt_ms: float = setting(1.0, "Euler step; at most tau_ms", positive=True)
    noise_std: float = setting(1e-3, "standard deviation of the noise inside the activation")
    noise_scaling: str = setting(
        "step",
        "step: noise_std at any dt; song: times sqrt(2 tau / dt); ReLU rectifies either, unlike current's noise",
        choices=("step", "song"),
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
        (),
        "arrays that keep their initial values; a cell's have other names",
        choices=("W", "W_in", "W_fb", "W_out", "b", "b_out"),
        any_word=True,
    )

    _: KW_ONLY  # the positions of the settings above are part of the interface
    activation: str = setting("relu", "the function from pre-activation to rate", choices=ACTIVATION_NAMES)
    output_bias: bool = setting(False, "add a trained constant b_out to the readout")
    tau_max_ms: float = setting(0.0, "above 0, each neuron draws a time constant between tau_ms and this")
    spectral_radius: float = setting(0.0, "above 0, the spectral radius of the initial W; 0 is the paper's start")
    cell: str = setting("rate", "the kind of neuron; rate is the paper's, and custom is passed in", choices=CELL_NAMES)
    layers: int = setting(1, "layers of a cell", 1, 16)
    rank: int = setting(0, "above 0, the rank of the current-based cell's W", high=MAX_NEURONS)
    learn_start: bool = setting(False, "train a cell's starting state")

    def __new__(cls: type[S], *values: Any, **named: Any) -> S:
        self = super().__new__(cls)
        by_position = dict(zip((entry.name for entry in fields(cls) if not entry.kw_only), values))
        object.__setattr__(self, "stated", _stated_in(cls, {**by_position, **named}))
        return self

    def __reduce__(self) -> tuple:
        return _remade, (type(self), vars(self), self.stated)

    def __post_init__(self) -> None:
        require(
            not isinstance(self.frozen, Mapping),
            "the setting frozen lists whole arrays; to freeze part of one, pass train(..., frozen={name: mask})",
        )
        super().__post_init__()
        require(
            not self.tau_max_ms or self.tau_max_ms > self.tau_ms,
            f"tau_max_ms = {self.tau_max_ms:g} must be above tau_ms = {self.tau_ms:g}, or else 0",
        )
        if self.cell in ("rate", "current"):
            check_time_step("dt_ms", self.dt_ms, self.tau_ms)
        if self.spectral_radius and not self.dale:
            self.refuse_unused(["balance"], "when W starts with random signs")

    def replace(self: S, **changes: Any) -> S:
        """A copy with some settings changed. An unknown name is refused, with the nearest real one."""
        return self.with_defaults(**changes).stating(self.stated | _stated_in(type(self), changes))

    def with_defaults(self: S, **changes: Any) -> S:
        """`replace` for values that the user did not choose: a recipe's, a file's, or those of an existing network."""
        return BaseSettings.replace(self, **changes).stating(self.stated - changes.keys())

    def stating(self: S, names: Iterable[str]) -> S:
        return _remade(type(self), vars(self), names)

    def giving_way(self: S, facts: Mapping[str, Any], names: Iterable[str], subject: str) -> S:
        """Take on the `facts` of a network that is already made. Each of `names` that was stated must be one."""
        for name in (name for name in names if name in self.stated):
            value = getattr(self, name)
            if name not in facts:
                raise NoEffect(f"{name} = {value} has no effect on {subject}", name)
            if value != facts[name]:
                raise NoEffect(f"{name} = {value}, but {subject} has {facts[name]}", name, contradicted=True)
        return self.with_defaults(**facts)

    @property
    def n_excitatory(self) -> int:
        return round(self.excitatory_fraction * self.n_neurons)

    def noise_at(self, dt_ms: float) -> float:
        return self.noise_std * (math.sqrt(2 * self.tau_ms / dt_ms) if self.noise_scaling == "song" else 1.0)


def _stated_in(kind: type, given: Mapping[str, Any]) -> frozenset[str]:
    """Giving every setting makes a copy, as `dataclasses.replace` does. Only its unusual values can be the user's."""
    defaults = {entry.name: entry.default for entry in fields(kind)}
    if not defaults.keys() <= given.keys():
        return frozenset(given)
    return frozenset(
        name for name in defaults if repr(given[name]) not in (repr(defaults[name]), repr(GENERAL.get(name)))
    )


def _remade(kind: type[S], values: Mapping[str, Any], stated: Iterable[str]) -> S:
    settings = object.__new__(kind)
    vars(settings).update(values)  # they have been checked
    object.__setattr__(settings, "stated", frozenset(stated))
    return settings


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
    loss: str = setting(
        "squared", "squared error, cross-entropy on integer labels, or Poisson on counts", choices=LOSS_NAMES
    )
    rate_penalty: float = setting(0.0, "adds this times the mean squared rate to the loss")
    weight_l1: float = setting(0.0, "adds this times the sum of the absolute weights to the loss")
    weight_l2: float = setting(0.0, "adds this times the sum of the squared weights to the loss")
    method: str = setting("bptt", "how the gradient is found", choices=METHOD_NAMES)
    window: int = setting(0, "steps in a window of the truncated method", high=MAX_STEPS)
    update_every: int = setting(0, "above 0, update after every so many steps, and carry the state on", high=MAX_STEPS)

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
GENERAL: dict[str, Any] = {
    "dt_ms": 20.0,
    "noise_std": 0.05,
    "spectral_radius": 1.2,
    "tonic_std": 0.1,
    "epochs": 60,
    "trials_per_epoch": 960,
    "batch_size": 32,
    "learning_rate": 2e-3,
    "cosine_decay": True,
    "clip_norm": 1.0,
    "keep": "last",
}
