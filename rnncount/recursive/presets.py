"""Named settings of the FRT, of the self-taught transformer, which has its model and its loop, and of the WSRT."""

from rnncount.recursive.settings import FrtSettings, WsrtSettings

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
