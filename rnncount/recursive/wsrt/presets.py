"""Named settings of the WSRT."""

from rnncount.recursive.settings import WsrtSettings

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
