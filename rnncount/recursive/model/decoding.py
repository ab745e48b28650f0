"""Greedy decoding in batches, with the key-value cache."""

from collections.abc import Iterator, Sequence

import numpy as np

from rnncount.core.arrays import Array
from rnncount.recursive.arithmetic.tokens import END, ID, PAD, START, decode, encode_sources, reverse_digits
from rnncount.recursive.model.transformer import Memory, Source, Transformer

_BATCH_TOKENS = 10_000
_BATCH_PAIRS = 1_500_000
SPARE_TOKENS = 8  # a right output is at most four tokens longer than its source


def greedy(model: Transformer, memory: Memory, limit: int) -> Array:
    """The likeliest token at each step, (B, at most `limit`), with padding after each row's end token."""
    n_rows = len(memory.where.position)
    ids = np.full((n_rows, limit + 1), ID[PAD])
    ids[:, 0] = ID[START]
    cache, running = model.new_cache(limit), np.ones(n_rows, bool)
    for t in range(1, limit + 1):
        logits, _ = model.decode(memory, ids[:, :t], cache)
        ids[running, t] = logits[running, -1].argmax(axis=-1)
        running &= ids[:, t] != ID[END]
        if not running.any():
            break
    return ids[:, 1 : t + 1]


def batches_by_length(texts: Sequence[str]) -> Iterator[list[int]]:
    """Indices of texts of like length, few enough to bound the memory of their attention."""
    batch: list[int] = []
    for index in sorted(range(len(texts)), key=lambda i: len(texts[i])):
        length = len(texts[index]) + 2
        if batch and (len(batch) + 1) * length > min(_BATCH_TOKENS, _BATCH_PAIRS / length):
            yield batch
            batch = []
        batch.append(index)
    if batch:
        yield batch


def in_model_order(model: Transformer, texts: Sequence[str]) -> list[str]:
    """Text with its digits in the order that the model uses; or, from that order, back again."""
    return [reverse_digits(text) for text in texts] if model.settings.reverse_digits else list(texts)


def written_text(model: Transformer, ids: Array, limits: Sequence[int]) -> list[str | None]:
    """What each row says before its end token, or None if that did not come within the row's own limit."""
    texts = in_model_order(model, decode(ids))
    return [text[: text.index(END)] if END in text[:limit] else None for text, limit in zip(texts, limits)]


def rewrite(model: Transformer, texts: Sequence[str]) -> list[str | None]:
    """One free-running pass of the model over each text."""
    results: list[str | None] = [None] * len(texts)
    for batch in batches_by_length(texts):
        sources = in_model_order(model, [texts[i] for i in batch])
        limits = [len(source) + SPARE_TOKENS for source in sources]
        memory = model.encode(Source(encode_sources(sources)))[0]
        for index, text in zip(batch, written_text(model, greedy(model, memory, max(limits)), limits)):
            results[index] = text
    return results
