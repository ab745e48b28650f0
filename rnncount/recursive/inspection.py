"""What a trained transformer attends to, and whether its digit embeddings lie in order round a circle."""

from dataclasses import dataclass

import numpy as np

from rnncount.core.arrays import Array, stream
from rnncount.recursive.model.decoding import SPARE_TOKENS, greedy, in_model_order
from rnncount.recursive.model.transformer import Source, Transformer
from rnncount.recursive.tokens import decode, encode_sources, shift_right

SHUFFLES = 10_000
SIGNIFICANCE = 0.01


@dataclass(frozen=True)
class AttentionMap:
    name: str
    queries: str
    keys: str
    weights: Array  # (queries, keys), the mean over heads


def attention_maps(model: Transformer, text: str) -> list[AttentionMap]:
    """Each encoder layer's self-attention, then each decoder layer's cross-attention, in one pass over `text`."""
    ids = encode_sources(in_model_order(model, [text]))
    memory = model.encode(Source(ids))[0]
    output = greedy(model, memory, len(text) + SPARE_TOKENS)
    model.decode(memory, shift_right(output), model.new_cache())  # all positions at once, to keep every row
    read = decode(ids)[0]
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
