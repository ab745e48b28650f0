"""Every setting of a run, the recipes, and the router that hands each setting to its owner.

Users see one flat list of names. Each name has one owner: the network, its cell, the counting task or the trainer. This
file needs no NumPy, so that the command line can list the settings at once.
"""

import math
from collections.abc import Iterable, Mapping
from dataclasses import Field, dataclass
from types import SimpleNamespace
from typing import Any

from rnncount.core.errors import require
from rnncount.core.settings import BaseSettings, S, checked_value, require_known, setting, unless

MAX_NEURONS = 4096
MAX_STEPS = 1_000_000
MAX_OPERAND = 1000

ACTIVATION_NAMES = ("relu", "tanh", "softplus", "sigmoid", "linear")
LOSS_NAMES = ("squared", "cross_entropy", "binary_cross_entropy", "poisson")
METHOD_NAMES = ("bptt", "readable", "truncated", "checkpointed", "rtrl", "local")
CELL_NAMES = ("rate", "elman", "gru", "lstm", "current", "custom")
_LINE_CODES = ("tuning", "thermometer")  # these have an input line for each number


@dataclass(frozen=True)
class NetworkSettings(BaseSettings):
    """These only declare the settings. `rnn/initial.py` hands them to a network and to its cell."""

    cell: str = setting("rate", "the kind of neuron; rate is the paper's, custom one from Python", choices=CELL_NAMES)
    n_neurons: int = setting(100, "number of neurons in a layer", 1, MAX_NEURONS)
    layers: int = setting(1, "number of layers; the rate network has one", 1, 16)
    dt_ms: float = setting(1.0, "the time that one step stands for", positive=True)
    dtype: str = setting("float32", "precision of the arithmetic", choices=("float32", "float64"))
    output_bias: bool = setting(False, "add a trained constant b_out to the readout")
    learn_start: bool = setting(False, "train the state from which each trial starts")
    standardise: bool = setting(False, "scale inputs and targets by their mean and spread in the training trials")

    activation: str = setting("relu", "the neurons' activation; elman's default is tanh", choices=ACTIVATION_NAMES)
    tau_ms: float = setting(100.0, "time constant of a neuron, which may not be below dt_ms", positive=True)
    tau_max_ms: float = setting(0.0, "above 0, each neuron draws a time constant between tau_ms and this")
    noise_std: float = setting(1e-3, "standard deviation of the neurons' noise")
    noise_scaling: str = setting(
        "step", "step uses noise_std as it is, and song multiplies it by sqrt(2 tau / dt)", choices=("step", "song")
    )
    dale: bool = setting(True, "keep Dale's law: each neuron only excites or only inhibits")
    excitatory_fraction: float = setting(0.8, "share of the neurons that are excitatory", high=1)
    feedback: bool = setting(True, "feed the readout back to the neurons; it is off by default if W has a mask")
    self_connections: bool = setting(True, "let each neuron connect to itself")
    excitatory_readout: bool = setting(False, "read out from excitatory neurons only")
    rank: int = setting(0, "the rank of W in the cell current; 0 means full rank", high=MAX_NEURONS)
    singular_value: float = setting(1.0, "largest singular value of the initial matrices", positive=True)
    balance: bool = setting(True, "scale each row's excitatory weights so that the initial row sums to zero")
    spectral_radius: float = setting(0.0, "spectral radius of the initial W; with 0, W is drawn as in the paper")
    tonic_std: float = setting(0.0, "above 0, neurons get a trained constant input b, drawn with this spread")


@dataclass(frozen=True, kw_only=True)
class Counting(BaseSettings):
    """The paper's task: given L and R, start at L and count on R times. Its arguments are also settings.

    >>> import rnncount as rc
    >>> down = rc.tasks.Counting(strategy="down", stages=(1, 2))
    >>> rc.train(rc.recipe("quick", epochs=1), down).network.provenance["settings"]["strategy"]
    'down'
    """

    count_ms: float = setting(100.0, "time of one count", positive=True)
    count_delay_ms: float = setting(0.0, "extra time for which the target stays at the first operand")
    grace_ms: float = setting(0.0, "time at the start of a trial that the loss ignores")
    trial_ms: float = setting(2000.0, "length of a trial; the answer is read at its end", positive=True)
    min_left: int = setting(1, "smallest left operand L in training", 0, MAX_OPERAND)
    max_left: int = setting(9, "largest left operand L in training", 1, MAX_OPERAND)
    max_right: int = setting(5, "largest right operand R in training; any larger is held out", 1, MAX_OPERAND)
    right_step: float = setting(1.0, "spacing of the values of R in training; below 1 they include fractions", 0.01, 1)
    strategy: str = setting(
        "left",
        "add by counting on from the left or the larger operand, or subtract by counting down",
        choices=("left", "larger", "down"),
    )
    target_shape: str = setting(
        "stairs",
        "whether the target jumps at each count, moves steadily, or is the answer throughout",
        choices=("stairs", "ramp", "answer"),
    )
    stages: tuple[int, ...] = setting((1, 2, 3, 4, 5, 6), "length of each stage's trials, in counts", 1, MAX_STEPS)
    operand_code: str = setting("scalar", "how an operand becomes input", choices=("scalar", "log", *_LINE_CODES))
    code_max: int = setting(9, "inputs for each operand in the tuning and thermometer codes", 9, MAX_OPERAND)
    tuning_width: float = setting(0.25, "standard deviation of a tuning curve, in log(1 + n)", positive=True)
    show_ms: float = setting(0.0, "above 0, the operands are removed after this time")
    practice_epochs: int = setting(0, "further epochs at the end, with only the answer as target", high=10_000)
    inhibitory_gain: float = setting(
        0.0, "above 0, each neuron's inhibitory weights are held at this times its excitatory ones", high=100
    )
    pause_ms: float = setting(0.0, "above 0, training has one more input, which pauses the count for up to this time")
    speed_weight: float = setting(0.0, "above 0, adds this times the squared error of the readout's speed to the loss")

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.stages, "stages must list at least one stage")
        require(self.min_left <= self.max_left, f"min_left = {self.min_left} is above max_left = {self.max_left}")
        for name in ("show_ms", "pause_ms"):
            ms = getattr(self, name)
            require(ms < self.trial_ms, f"{name} = {ms:g} must be below trial_ms = {self.trial_ms:g}")
        largest = max(self.max_left, self.max_right)
        require(largest <= self.largest_operand, f"training shows {largest}, so code_max must be at least that")

    @staticmethod
    def idle(values: Any) -> dict[str, str]:
        with_code = f"with the {values.operand_code} code"
        return {
            **unless(values.operand_code in _LINE_CODES, with_code, "code_max"),
            **unless(values.operand_code == "tuning", with_code, "tuning_width"),
            **unless(values.target_shape != "answer", "when the target is the answer throughout", "count_delay_ms"),
            **unless(values.target_shape == "ramp", "unless target_shape = ramp, which has a speed", "speed_weight"),
        }

    @property
    def largest_operand(self) -> float:
        """The largest number that the code can show."""
        return self.code_max if self.operand_code in _LINE_CODES else math.inf

    @property
    def n_inputs(self) -> int:
        """The input lines: those of L, those of R, and that of the pause if there is one."""
        each_operand = self.code_max if self.operand_code in _LINE_CODES else 1
        return 2 * each_operand + (self.pause_ms > 0)

    @property
    def operator(self) -> str:
        return "-" if self.strategy == "down" else "+"


@dataclass(frozen=True)
class TrainerSettings(BaseSettings):
    seed: int = setting(0, "fixes the initial weights, the shuffling and the noise", high=2**32)
    epochs: int = setting(500, "epochs in each stage", 1, 1_000_000)
    trials_per_epoch: int = setting(0, "trials in an epoch; 0 is all of a fixed task, or else ten batches", high=10**8)
    batch_size: int = setting(9, "trials in a batch", 1)
    train_dt_ms: float = setting(0.0, "above 0, training uses this coarser time step; the saved network keeps dt_ms")
    loss: str = setting("squared", "what training lowers; for labels the default is cross_entropy", choices=LOSS_NAMES)
    rate_penalty: float = setting(0.0, "adds this times the mean squared rate to the loss")
    weight_l1: float = setting(0.0, "adds this times the sum of the absolute weights to the loss")
    weight_l2: float = setting(0.0, "adds this times the sum of the squared weights to the loss")
    method: str = setting("bptt", "how the gradient is found", choices=METHOD_NAMES)
    window: int = setting(0, "steps in a window of the truncated method", high=MAX_STEPS)
    update_every: int = setting(0, "above 0, update after every so many steps, and carry the state on", high=MAX_STEPS)
    stream_window: int = setting(0, "as update_every, but only for a task that is a stream", high=MAX_STEPS)
    learning_rate: float = setting(1e-3, "Adam's step size", positive=True)
    cosine_decay: bool = setting(False, "lower the step size to zero over the last stage")
    beta1: float = setting(0.9, "Adam's decay of the mean gradient", high=0.999999)
    beta2: float = setting(0.999, "Adam's decay of the squared gradient", high=0.999999)
    epsilon: float = setting(1e-8, "Adam's guard against division by zero", positive=True)
    weight_decay: float = setting(0.0, "each update shrinks the weights by this times the step size")
    clip_norm: float = setting(0.0, "above 0, a gradient that is longer than this is shortened to it")
    carry_adam: bool = setting(True, "keep Adam's state from stage to stage")
    keep: str = setting(
        "final_error",
        "which weights to keep: the best by final error or by loss in training, the best on validation, or the last",
        choices=("final_error", "loss", "validation", "last"),
    )
    check_every: int = setting(5, "epochs between checks on the training trials for the weights to keep", 1)
    frozen: tuple[str, ...] = setting(
        (),
        "arrays that keep their initial values; other cells have other names",
        choices=("W", "W_in", "W_fb", "W_out", "b", "b_out"),
        any_word=True,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.window or self.method != "truncated", "method = truncated needs a window of 1 step or more")

    @staticmethod
    def idle(values: Any) -> dict[str, str]:
        return {
            **unless(values.keep in ("final_error", "loss"), f"with keep = {values.keep}", "check_every"),
            **unless(values.method == "truncated", "unless method = truncated", "window"),
            **unless(not values.update_every, "beside update_every", "stream_window"),
        }


FIELDS = {**NetworkSettings.fields(), **Counting.fields(), **TrainerSettings.fields()}


class Settings:
    """The settings of a run, by name. docs/settings.md lists them, and the defaults are the recipe `paper`.

    It remembers which values came from a `recipe`, and which you `stated`. If a run has no use for a setting, as a GRU
    has none for `tau_ms`, the recipe's value is left out. If you stated it, the run is refused, so nothing is ignored.

    >>> settings = Settings(batch_size=5).replace(stages="1, 2, 3")
    >>> settings.stages, settings.epochs, list(settings.stated)
    ((1, 2, 3), 500, ['batch_size', 'stages'])
    """

    recipe: Mapping[str, Any] = {}
    stated: Mapping[str, Any]

    def __init__(self, **stated: Any) -> None:
        vars(self)["stated"] = _checked(stated)

    def __getattr__(self, name: str) -> Any:
        if name not in FIELDS:
            raise AttributeError(f"there is no setting {name!r}")
        return self.stated.get(name, self.recipe.get(name, FIELDS[name].default))

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(f"settings do not change; make new ones with settings.replace({name}=...)")

    def replace(self, **changes: Any) -> "Settings":
        """A copy with some settings changed. An unknown name is refused, with the nearest real one."""
        return from_recipe(self.recipe, **{**self.stated, **changes})

    def as_dict(self) -> dict[str, Any]:
        """The value of every setting."""
        return {name: getattr(self, name) for name in FIELDS}

    @staticmethod
    def fields() -> dict[str, Field]:
        return FIELDS

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Settings) and (self.recipe, self.stated) == (other.recipe, other.stated)

    def __hash__(self) -> int:
        return hash(tuple(self.as_dict().values()))

    def __repr__(self) -> str:
        given = {**self.recipe, **self.stated}
        return f"Settings({', '.join(f'{name}={value!r}' for name, value in given.items())})"


def from_recipe(values: Mapping[str, Any], /, **stated: Any) -> Settings:
    """Settings in which `values` are not the user's own, such as a recipe's or those that a file recorded."""
    settings = Settings(**stated)
    vars(settings)["recipe"] = _checked(values)
    return settings


def _checked(values: Mapping[str, Any]) -> dict[str, Any]:
    require(
        not isinstance(values.get("frozen"), Mapping),
        "the setting frozen lists whole arrays; to freeze part of one, pass train(..., frozen={name: mask})",
    )
    for name in values:
        require_known("setting", name, FIELDS)
    return {name: checked_value(FIELDS[name], value) for name, value in values.items()}


# At 0 or false these ask for nothing, so a run that has no such thing does as it was asked.
_SWITCHES = {"dale", "feedback", "noise_std", "balance", *(name for name in FIELDS if not FIELDS[name].default)}


class Router:
    """Hands settings to the owners that ask for them, and then knows which were never asked for.

    A run that is resumed passes what its checkpoint `recorded`. That stands in for every default that may have changed.
    """

    def __init__(self, settings: Settings, recorded: Mapping[str, Any] | None = None) -> None:
        require(isinstance(settings, Settings), f"settings must be an rnncount.Settings, not {type(settings).__name__}")
        self.settings = settings
        self.recorded = _checked(recorded or {})
        self.taken: dict[str, Any] = {}
        self.reasons: dict[str, str] = {}

    def take(self, name: str, default: Any = None) -> Any:
        """The user's value, or else the recipe's, or else the owner's own `default`."""
        fallback = FIELDS[name].default if default is None else self.recorded.get(name, default)
        return self.taken.setdefault(name, {**self.settings.recipe, **self.settings.stated}.get(name, fallback))

    def prefer(self, name: str, value: Any) -> Any:
        """The user's value, or else this one, which suits the run better than the recipe's. None is not taken."""
        value = self.settings.stated.get(name, self.recorded.get(name, value))
        return None if value is None else self.taken.setdefault(name, value)

    def fix(self, subject: str, **facts: Any) -> None:
        """Take note of what an object that is already made has. The user may not have stated anything else."""
        for name, fact in facts.items():
            value = self.settings.stated.get(name, fact)
            require(value == fact, f"{name} = {value}, but {subject} has {fact}")
            self.taken[name] = fact

    def pass_over(self, reasons: Mapping[str, str]) -> None:
        """Settings that have no effect, each with the reason."""
        self.reasons.update(reasons)
        for name in reasons:
            self.taken.pop(name, None)

    def explain(self, names: Iterable[str], reason: str) -> None:
        """Why those of `names` that nobody has taken have no effect."""
        self.reasons = {**dict.fromkeys(names, reason), **self.reasons}

    def make(self, owner: type[S], idle: Mapping[str, str]) -> S:
        """An owner with all its settings, but for those that the run, or its other settings, leave `idle`."""
        values = {name: self.take(name) for name in owner.fields()}
        idle = {**owner.idle(SimpleNamespace(**values)), **idle}
        self.pass_over(idle)
        return owner(**{name: value for name, value in values.items() if name not in idle})

    def unused(self) -> dict[str, str]:
        """A refusal for each setting that the user stated and that no owner took. A recipe's are simply dropped."""
        return {
            name: f"{name} = {value} has no effect {self.reasons.get(name, 'in this run')}"
            for name, value in self.settings.stated.items()
            if name not in self.taken and (value or name not in _SWITCHES)
        }


def counting_of(settings: Settings) -> Counting:
    return Router(settings).make(Counting, {})


_SLOWING_DOWN = {"cosine_decay": True, "keep": "last"}
_RAMP = {"tonic_std": 0.5, "target_shape": "ramp", "right_step": 0.5, "train_dt_ms": 10, **_SLOWING_DOWN}
_GENERAL = {
    "dt_ms": 20,
    "noise_std": 0.05,
    "spectral_radius": 1.2,
    "tonic_std": 0.1,
    "epochs": 60,
    "trials_per_epoch": 960,
    "batch_size": 32,
    "learning_rate": 2e-3,
    "clip_norm": 1,
    **_SLOWING_DOWN,
}
_RECIPE_VALUES: dict[str, dict[str, Any]] = {
    "paper": {},
    "paper-like": {"grace_ms": 10},
    "quick": {"dt_ms": 20, "epochs": 120, "batch_size": 5, "learning_rate": 2e-3},
    "robust": {
        "min_left": 0,
        "stages": (1, 2, 3, 4, 5, 6, 8, 12, 20),
        "epochs": 300,
        "batch_size": 15,
        "train_dt_ms": 10,
        **_SLOWING_DOWN,
    },
    "counter": {
        **_RAMP,
        "count_delay_ms": 50,
        "grace_ms": 50,
        "stages": (2, 4, 6, 8, 12),
        "epochs": 750,
        "batch_size": 15,
        "weight_decay": 0.2,
    },
    "steady": {
        **_RAMP,
        "n_neurons": 12,
        "count_delay_ms": 40,
        "trial_ms": 1200,
        "min_left": 0,
        "pause_ms": 600,
        "speed_weight": 40,
        "stages": (4, 12, 12, 12),
        "epochs": 150,
        "trials_per_epoch": 1600,
        "batch_size": 16,
        "learning_rate": 4e-3,
        "clip_norm": 1,
    },
    "adder": {"target_shape": "answer", "grace_ms": 500, "stages": (10,), "keep": "last"},
    "general": _GENERAL,
    "data": {
        **_GENERAL,
        "cell": "gru",
        "n_neurons": 64,
        "standardise": True,
        "output_bias": True,
        "epochs": 100,
        "trials_per_epoch": 0,
        "stream_window": 32,
        "learning_rate": 0.01,
        "keep": "validation",
    },
}
RECIPES = {name: from_recipe(values) for name, values in _RECIPE_VALUES.items()}


def recipe(name: str, **changes: object) -> Settings:
    """The settings of a recipe, with any changes. docs/settings.md lists the recipes.

    >>> recipe("robust", seed=3).stages[-1]
    20
    """
    require_known("recipe", name, RECIPES)
    return RECIPES[name].replace(**changes)
