"""The Weakly Supervised Recursive Transformer: told only the question, the answer and the number of passes.

Every pass but the last runs free and writes soft tokens: probabilities, which are fed back as weighted sums of
embeddings, both to the decoder's next position and to the next pass. The gradient flows through all of them.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rnncount.core.arrays import Array
from rnncount.recursive.arithmetic.tokens import END, ID, PAD, START, VOCABULARY
from rnncount.recursive.model.attention import KeyBias
from rnncount.recursive.model.layers import Backward, Rng, one_hot, softmax
from rnncount.recursive.model.transformer import Source, Transformer
from rnncount.recursive.settings import WsrtSettings

_ENDINGS = [ID[END], ID[PAD]]
_ALIVE_FLOOR = 1e-4  # keeps the logarithm of "not ended" finite


@dataclass(frozen=True)
class Group:
    """Problems that get the same number of passes."""

    sources: Array
    answers: Array
    passes: int


def wsrt_settings(model: Transformer) -> WsrtSettings:
    assert isinstance(model.settings, WsrtSettings)
    return model.settings


def free_pass(model: Transformer, source: Source, rng: Rng = None) -> tuple[Array, Backward]:
    """Write `soft_length` soft tokens after the start token: (B, 1 + soft_length, vocabulary)."""
    settings = wsrt_settings(model)
    memory, back_encoder = model.encode(source, rng)
    ids = np.full((len(source.ids), 1 + settings.soft_length), ID[START])
    soft = one_hot(ids, len(VOCABULARY), model.dtype)
    cache = model.new_cache(settings.soft_length)
    backwards = []
    for t in range(settings.soft_length):
        logits, back_decoder = model.decode(memory, ids[:, : t + 1], cache, soft[:, t : t + 1], rng)
        p, back_softmax = softmax(logits, settings.temperature)
        soft[:, t + 1] = p[:, 0]
        ids[:, t + 1] = p[:, 0].argmax(axis=-1)
        backwards.append((back_decoder, back_softmax))

    def backward(d_soft: Array) -> Array:
        from_next_position = np.zeros_like(d_soft[:, :1])
        for t, (back_decoder, back_softmax) in reversed(list(enumerate(backwards))):
            from_next_position = back_decoder(back_softmax(d_soft[:, t + 1 : t + 2] + from_next_position))
        return back_encoder()

    return soft, backward


def as_source(model: Transformer, soft: Array) -> tuple[Source, Backward]:
    """Soft tokens as the next pass's source. Key k gets the bias Σ_{j<k} ln P(token j does not end the text)."""
    if not wsrt_settings(model).soft_mask:
        return Source(soft.argmax(axis=-1), soft), lambda d_soft: d_soft
    going_on = 1 + _ALIVE_FLOOR - soft[..., _ENDINGS].sum(axis=-1)
    log_going_on = np.log(going_on)
    bias = KeyBias(log_going_on.cumsum(axis=1) - log_going_on, np.zeros_like(going_on))

    def backward(d_soft: Array) -> Array:
        from_later_keys = bias.grad[:, ::-1].cumsum(axis=1)[:, ::-1] - bias.grad
        d_soft = d_soft.copy()
        d_soft[..., _ENDINGS] -= (from_later_keys / going_on)[..., None]
        return d_soft

    return Source(soft.argmax(axis=-1), soft, bias), backward


def group_loss(
    model: Transformer, group: Group, share: float = 1.0, rng: Rng = None
) -> tuple[float, Callable[[], None]]:
    """`share` times the weighted mean cross-entropy of the last pass, and the backward pass through all passes."""
    source = Source(group.sources)
    backwards = []
    for _ in range(group.passes - 1):
        soft, back_pass = free_pass(model, source, rng)
        source, back_source = as_source(model, soft)
        backwards += [back_pass, back_source]
    weights = np.where(group.answers == ID[PAD], wsrt_settings(model).padding_weight, 1.0)
    loss, back_last = model.teacher_forced(source, group.answers, weights * (share / weights.sum()), rng)

    def backward() -> None:
        gradient = back_last()
        for back in reversed(backwards):
            gradient = back(gradient)

    return loss, backward
