"""Looking inside a transformer: its gradients, its attention, and whether its digits lie in order round a circle."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from rnncount.core.arrays import Array, Params, flatten, stream
from rnncount.gradients.check import GradientReport, inner_check
from rnncount.recursive.model.decoding import SPARE_TOKENS, as_question, greedy, run_loop
from rnncount.recursive.model.layers import Rng
from rnncount.recursive.model.transformer import Transformer
from rnncount.recursive.settings import FrtSettings, WsrtSettings
from rnncount.recursive.teacher import steps_of_reduction
from rnncount.recursive.tokens import decode, shift_right
from rnncount.recursive.trainer import make_batch, step_loss
from rnncount.recursive.wsrt import Group, group_loss, make_group

SHUFFLES = 10_000
SIGNIFICANCE = 0.01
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


def loss_and_gradients(original: Transformer) -> tuple[Callable[[Params], float], Params, Params]:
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
    return loss_fn, _by_block(parameters.values), _by_block(parameters.grads)


def check_transformer(model: Transformer, **options: Any) -> GradientReport:
    return inner_check(*loss_and_gradients(model), **{"max_entries": 4, "directions": 2, **options})


@dataclass(frozen=True)
class AttentionMap:
    name: str
    queries: str
    keys: str
    weights: Array  # (queries, keys), the mean over heads


def attention_in_first_step(model: Transformer, expression: str) -> dict[str, list[AttentionMap]]:
    sources = [source for source, _ in steps_of_reduction(expression, model.settings.marks)]
    if model.settings.is_self_taught and len(sources) == 2:
        sources[1:] = run_loop(model, [expression], limits=[1])[0].steps  # its own marks, not the teacher's
    names = ("marking", "reducing") if len(sources) == 2 else ("only pass",)
    return {name: attention_maps(model, source) for name, source in zip(names, sources)}


def attention_maps(model: Transformer, text: str) -> list[AttentionMap]:
    """Each encoder layer's self-attention, then each decoder layer's cross-attention, in one pass over `text`."""
    source = as_question(model, [text])
    memory = model.encode(source)[0]
    output = greedy(model, memory, len(text) + SPARE_TOKENS)
    model.decode(memory, shift_right(output), model.new_cache())  # all positions at once, to keep every row
    read = decode(source.ids)[0]
    written = decode(output)[0]
    return [
        AttentionMap(f"{name} {layer}", queries, read, store.weights[0].mean(axis=0))
        for name, queries, stores in (("encoder", read, memory.encoder_stores), ("cross", written, memory.stores))
        for layer, store in enumerate(stores, start=1)
    ]


@dataclass(frozen=True)
class CircleTest:
    tour: float  # the length of 0 → 1 → … → 9 → 0, over its mean length with the digits shuffled
    p_value: float  # the share of shuffles whose tour is as short
    closing: float  # the distance from 9 to 0, over the mean distance between digits that are not neighbours
    verdict: str  # "circle", "open curve" or "no order found"


def circle_test(points: Array) -> CircleTest:
    """Judge `points`, (10, features), one for each digit, against section 5.3 of the paper.

    They are in order if their tour is shorter than all but 1% of shuffled ones. A line is in order too, so a circle
    must also close: 9 must be nearer to 0 than digits that are not neighbours are to each other, on average.

    >>> angles = np.arange(10) * np.pi / 5
    >>> circle_test(np.c_[np.cos(angles), np.sin(angles)]).verdict, circle_test(angles[:, None]).verdict
    ('circle', 'open curve')
    """
    digits = np.arange(10)
    distance = np.linalg.norm(points[:, None] - points, axis=-1).astype(np.float64)
    if not distance.any():
        return CircleTest(1.0, 1.0, 1.0, "no order found")

    def tour_length(order: Array) -> Array:
        return distance[order, np.roll(order, -1, axis=-1)].sum(axis=-1)

    own = tour_length(digits)
    shuffled = tour_length(stream(0, "shuffled digits").permuted(np.tile(digits, (SHUFFLES, 1)), axis=1))
    p_value = (1 + np.sum(shuffled <= own * (1 + 1e-9))) / (1 + SHUFFLES)
    apart = np.abs(digits[:, None] - digits)
    closing = distance[9, 0] / distance[(apart > 1) & (apart < 9)].mean()
    if p_value >= SIGNIFICANCE:
        verdict = "no order found"
    elif closing >= 1:
        verdict = "open curve"
    else:
        verdict = "circle"
    return CircleTest(float(own / shuffled.mean()), float(p_value), float(closing), verdict)
