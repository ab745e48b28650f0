"""Settings and presets of the recursive transformers. The defaults are those of the shipped `frt` and `wsrt`."""

from dataclasses import dataclass
from typing import Any, ClassVar

from rnncount.core.errors import require
from rnncount.core.settings import BaseSettings, setting, unless

MAX_TRAINED_DIGITS = 30


@dataclass(frozen=True)
class TransformerSettings(BaseSettings):
    kind: ClassVar[str]  # as the model's file names it
    seed: int = setting(0, "fixes the initial weights, the data and the dropout", high=2**32)

    width: int = setting(64, "features of a token", 2, 512)
    heads: int = setting(4, "attention heads; they must divide the width", 1, 64)
    feed_forward: int = setting(256, "hidden units of a feed-forward layer", 1, 2048)
    encoder_layers: int = setting(3, "layers of the encoder", 1, 12)
    decoder_layers: int = setting(2, "layers of the decoder", 1, 12)
    norm: str = setting("pre", "layer norm before each sub-layer, or after its sum", choices=("pre", "post"))
    dropout: float = setting(0.0, "share of activations dropped in training", high=0.9)
    positions: str = setting("relative", "how tokens are located", choices=("relative", "sinusoidal"))
    window: int = setting(0, "above 0, attention reaches only this many non-digit tokens away", high=1000)
    reverse_digits: bool = setting(True, "write numbers units first")

    steps: int = setting(28_000, "optimiser steps", 1, 10_000_000)
    batch_size: int = setting(24, "examples in a step", 1, 1024)
    learning_rate: float = setting(2.5e-3, "AdamW's peak step size", positive=True)
    warmup_steps: int = setting(300, "steps over which the step size rises from zero")
    decay_share: float = setting(0.6, "last share of the steps, over which the step size falls to zero", high=1)
    beta1: float = setting(0.9, "Adam's decay of the mean gradient", high=0.999999)
    beta2: float = setting(0.98, "Adam's decay of the squared gradient", high=0.999999)
    weight_decay: float = setting(0.01, "decoupled weight decay")
    clip_norm: float = setting(1.0, "above 0, the largest length of a gradient")

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.width % self.heads == 0, f"heads = {self.heads} does not divide width = {self.width}")
        require(
            self.positions == "relative" or not self.window,
            f"window = {self.window} needs relative positions; set it to 0",
        )


@dataclass(frozen=True)
class FrtSettings(TransformerSettings):
    kind = "frt"
    window: int = setting(4, "above 0, attention reaches only this many non-digit tokens away", high=1000)
    marks: str = setting(
        "kept",
        "no marking pass; or marks that the reduction drops, or keeps round its result",
        choices=("none", "dropped", "kept"),
    )
    data: str = setting(
        "mixed",
        "the teacher's steps in one mixture, or in the paper's two phases; answers alone; or wrong answers (a control)",
        choices=("mixed", "paper", "answers", "shuffled"),
    )
    max_operators: int = setting(6, "most operators in a training problem", 1, 50)
    max_digits: int = setting(22, "most digits in an operand of a single sum", 1, MAX_TRAINED_DIGITS)
    pretrain_share: float = setting(0.0, "first share of the steps, on single sums alone; not for mixed data", high=1)
    long_share: float = setting(0.0, "paper data: share of fine-tuning problems with extra-long numbers", high=1)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.is_self_taught:
            require(self.marks != "dropped", "learning from answers needs marks = kept, or none for one pass")
            require(self.max_operators >= 2, "learning from answers needs max_operators of 2 or more")

    @staticmethod
    def idle(values: Any) -> dict[str, str]:
        return {
            **unless(values.data != "mixed", "with data = mixed", "pretrain_share"),
            **unless(values.data == "paper", "unless data = paper", "long_share"),
        }

    @property
    def trained_digits(self) -> int:
        return MAX_TRAINED_DIGITS if self.long_share else self.max_digits

    @property
    def is_self_taught(self) -> bool:
        return self.data in ("answers", "shuffled")

    def is_pretraining(self, step: int) -> bool:
        return step < self.pretrain_share * self.steps


@dataclass(frozen=True)
class WsrtSettings(TransformerSettings):
    kind = "wsrt"
    steps: int = setting(8000, "optimiser steps", 1, 10_000_000)
    batch_size: int = setting(32, "examples in a step", 1, 1024)
    max_operators: int = setting(1, "most operators in a training problem", 1, 12)
    max_digits: int = setting(9, "most digits in an operand", 1, MAX_TRAINED_DIGITS)
    negative_share: float = setting(0.3, "share of operands that are negative", high=1)
    passes: str = setting(
        "range",
        "for N operators: N to 2N passes at random, exactly N, or one (the control)",
        choices=("range", "exact", "one"),
    )
    mixed_share: float = setting(0.4, "share of batches that mix operator counts", high=1)
    soft_length: int = setting(12, "tokens that an intermediate pass writes", 2, 64)
    temperature: float = setting(1.0, "softmax temperature of the intermediate tokens", positive=True)
    soft_mask: bool = setting(True, "add log P(not yet ended) to attention on intermediate tokens")
    padding_weight: float = setting(0.02, "weight of padding in the loss", high=1)
    copy_share: float = setting(0.1, "share of problems that are a finished number, to be copied", high=0.9)
    curriculum_share: float = setting(0.0, "first share of the steps, in which operators are added one by one", high=1)
    one_pass_share: float = setting(0.0, "first share of the steps, in which every problem gets one pass", high=1)

    @staticmethod
    def idle(values: Any) -> dict[str, str]:
        return {
            **unless(values.max_operators > 1, "with a single operator", "mixed_share", "curriculum_share"),
            **unless(values.passes != "one", "with one pass", "temperature", "soft_mask", "one_pass_share"),
        }

    @property
    def trained_digits(self) -> int:
        return self.max_digits


# The paper's model: post-norm, sinusoidal positions, digits as written, about one pass over its data in each phase.
_PAPER = FrtSettings(
    encoder_layers=6,
    decoder_layers=6,
    norm="post",
    dropout=0.1,
    positions="sinusoidal",
    window=0,
    reverse_digits=False,
    marks="none",
    data="paper",
    max_digits=9,
    pretrain_share=0.45,
    steps=70_000,
    batch_size=64,
    learning_rate=5e-4,
    decay_share=0.0,
    beta2=0.999,
)
_SMALL = _PAPER.replace(width=32, heads=4, feed_forward=64)
_REGULAR = _PAPER.replace(width=128, heads=8, feed_forward=256)
# The same model at our size and on our schedule. Its examples are shorter, so in the time of `frt` it takes more steps.
_BUDGET = _PAPER.replace(
    encoder_layers=3,
    decoder_layers=2,
    dropout=0.0,
    pretrain_share=0.3,
    steps=46_000,
    batch_size=24,
    learning_rate=1.5e-3,
    decay_share=0.6,
    beta2=0.98,
)

_SELF_TAUGHT = FrtSettings(data="answers", max_digits=8, pretrain_share=0.15, steps=18_000)

FRT_PRESETS = {
    "frt": FrtSettings(),
    "baseline": _SMALL.replace(heads=8, learning_rate=1e-4, pretrain_share=1.0, steps=31_000),
    "small": _SMALL,
    "small-marked": _SMALL.replace(marks="dropped"),
    "regular": _REGULAR,
    "regular-marked": _REGULAR.replace(marks="dropped"),
    "large": _PAPER.replace(width=256, heads=16, feed_forward=512, learning_rate=1e-4, marks="dropped"),
    "gold-marked": _REGULAR.replace(marks="dropped", long_share=0.04),
    "budget-unmarked": _BUDGET,
    "budget-marked": _BUDGET.replace(marks="dropped"),
    "budget-long": _BUDGET.replace(marks="dropped", long_share=0.04),
    "self-taught": _SELF_TAUGHT,
    "self-taught-one-pass": _SELF_TAUGHT.replace(marks="none"),
    "self-taught-shuffled": _SELF_TAUGHT.replace(data="shuffled"),
}

_MULTI = WsrtSettings(
    max_operators=3,
    max_digits=2,
    passes="exact",
    soft_length=6,
    copy_share=0.05,
    curriculum_share=0.15,
    steps=12_000,
    batch_size=64,
)

WSRT_PRESETS = {
    "wsrt": WsrtSettings(),
    "wsrt-multi": _MULTI.replace(one_pass_share=0.5),
    "multi-one-pass": _MULTI.replace(passes="one"),
    "multi-exact": _MULTI.replace(curriculum_share=0.4, steps=9000, batch_size=48),
    "multi-paper": _MULTI.replace(
        passes="range", soft_mask=False, copy_share=0.0, curriculum_share=0.0, steps=2000, batch_size=48
    ),
}
