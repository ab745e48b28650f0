"""Gradient checks of whole transformers."""

from collections.abc import Callable
from copy import deepcopy
from functools import partial
from typing import Any

import numpy as np

from rnncount.core.arrays import Params, flatten, stream
from rnncount.gradients.check import GradientReport, inner_check
from rnncount.recursive.model.layers import Rng
from rnncount.recursive.model.transformer import Transformer
from rnncount.recursive.settings import FrtSettings, WsrtSettings
from rnncount.recursive.trainer import make_batch, step_loss
from rnncount.recursive.wsrt import Group, group_loss, make_group

_TINY = {"width": 8, "heads": 2, "feed_forward": 8, "encoder_layers": 1, "decoder_layers": 1}
# Wrong on purpose: a trained model's gradient on right targets is too close to zero to measure.
_EXAMPLES = [("5-$(10+3)#+7", "5-$24#+7>"), ("12--3", "$12-3#!")]
WSRT_PASSES = 3


def tiny_models(seed: int = 0) -> dict[str, Transformer]:
    paper_like = {"norm": "post", "positions": "sinusoidal", "window": 0, "dropout": 0.1}
    settings = {
        "tiny FRT, pre-norm, relative positions": FrtSettings(seed).replace(**_TINY),
        "tiny FRT, post-norm, sinusoids, frozen dropout": FrtSettings(seed).replace(**_TINY, **paper_like),
        f"tiny WSRT, {WSRT_PASSES} passes": WsrtSettings(seed).replace(**_TINY, soft_length=3),
    }
    return {name: Transformer(entry, np.float64) for name, entry in settings.items()}


def _by_block(arrays: Params) -> Params:
    """Arrays joined by sub-layer, which keeps the table short. They lie side by side, so the order holds."""
    blocks: dict[str, Params] = {}
    for name, array in arrays.items():
        parts = name.split(".")
        block = ".".join(parts[:2]) if len(parts) > 2 else parts[0]
        blocks.setdefault(block, {})[name] = array
    return {block: flatten(members) for block, members in blocks.items()}


def loss_and_gradients(
    original: Transformer, by_block: bool = True
) -> tuple[Callable[[Params], float], Params, Params]:
    """(loss_fn, params, grads) for `gradcheck`, on a float64 copy of the model and a small fixed batch."""
    model = Transformer(original.settings, np.float64)
    parameters = model.parameters
    parameters.theta[...] = original.parameters.theta
    run: Callable[[Rng], tuple[float, Callable]]
    if isinstance(model.settings, WsrtSettings):
        right = make_group(model, ["15-(7+3)", "8--4"], WSRT_PASSES)
        run = partial(group_loss, model, Group(right.sources, right.answers[::-1], WSRT_PASSES), 1.0)
    else:
        run = partial(step_loss, model, make_batch(model, _EXAMPLES))

    def loss_fn(params: Params) -> float:
        parameters.theta[...] = flatten(params)
        return run(stream(0, "frozen dropout"))[0]

    run(stream(0, "frozen dropout"))[1]()
    arrange = _by_block if by_block else deepcopy
    return loss_fn, arrange(parameters.values), arrange(parameters.grads)


def check_transformer(model: Transformer, **options: Any) -> GradientReport:
    return inner_check(*loss_and_gradients(model), **{"max_entries": 4, "directions": 2, **options})
