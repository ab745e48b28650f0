"""Greedy decoding in batches, with the key-value cache."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from os.path import commonprefix

import numpy as np

from rnncount.core.arrays import Array
from rnncount.recursive.model.transformer import Memory, Source, Transformer
from rnncount.recursive.tokens import (
    CLOSE_MARK,
    END,
    ID,
    OPEN_MARK,
    PAD,
    START,
    decode,
    encode,
    encode_sources,
    reverse_digits,
    strip_marks,
)

_BATCH_TOKENS = 10_000
_BATCH_PAIRS = 1_500_000
_LONGEST_IN_A_BATCH = 100  # tokens; from a sum of 50 digits on, guessing one text at a time is faster
_GUESSED_TOKENS = 64
SPARE_TOKENS = 8  # a right output is at most four tokens longer than its source


@dataclass(frozen=True)
class Outcome:
    """What a recursive model made of one expression."""

    answer: int | None  # as the network wrote it, right or wrong
    steps: tuple[str, ...]  # the output of each pass
    failure: str | None = None  # why there is no answer


def greedy(model: Transformer, memory: Memory, limit: int) -> Array:
    """The likeliest token at each step, (B, at most `limit`), with padding after each row's end token."""
    n_rows = len(memory.where.position)
    ids = np.full((n_rows, limit + 1), ID[PAD])
    ids[:, 0] = ID[START]
    cache = model.new_cache(limit)
    running = np.ones(n_rows, bool)
    for t in range(1, limit + 1):
        logits, _ = model.decode(memory, ids[:, :t], cache)
        ids[running, t] = logits[running, -1].argmax(axis=-1)
        running &= ids[:, t] != ID[END]
        if not running.any():
            break
    return ids[:, 1 : t + 1]


def greedy_by_guessing(model: Transformer, memory: Memory, limit: int, source: str) -> Array:
    """`greedy` for one text, in far fewer calls of the decoder.

    Each call is given a guess at the next tokens, and predicts the token after each. A prediction stands only if
    every guess before it was what the model itself predicted, so a bad guess costs time and changes nothing.
    """
    cache = model.new_cache(limit)
    written = ""
    draft = ""  # the predictions that did not stand
    n_guessed = _GUESSED_TOKENS
    while END not in written and len(written) < limit:
        # A result is no copy, but its digits depend so little on those before them that a draft soon comes right.
        in_result = OPEN_MARK in source and OPEN_MARK in written and CLOSE_MARK not in written
        guess = draft.ljust(n_guessed, "0") if in_result else _guess(source, written)
        guess = guess[: min(n_guessed, limit - len(written) - 1)]
        logits, _ = model.decode(memory, encode([START + written + guess]), cache)
        predicted = decode(logits.argmax(axis=-1))[0]
        standing = len(commonprefix([guess, predicted])) + 1
        written += predicted[:standing]
        draft = predicted[standing:]
        n_guessed = min(8 * standing, _GUESSED_TOKENS)  # a model that has lost its way follows no guess
        for store in cache:
            store.length = len(written)  # forget the wrong guesses
    return encode([written])


def _guess(source: str, written: str) -> str:
    """What follows in `source` after the latest tokens of `written`. A pass drops tokens, but adds only marks.

    >>> _guess("1+2+3", "$1+2#"), _guess("$1+2#+3", "$3#")
    ('+3', '+3')
    """
    if OPEN_MARK not in source:
        written = strip_marks(written)
    for n_latest in (8, 4, 2, 1):
        latest = written[-n_latest:]
        found = source.find(latest, len(written) - len(latest))
        if found >= 0:
            return source[found + len(latest) :]
    return ""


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
    sources = in_model_order(model, texts)
    short = [source for source in sources if len(source) <= _LONGEST_IN_A_BATCH]
    batches = [[short[i] for i in batch] for batch in batches_by_length(short)]
    batches += [[source] for source in sources if len(source) > _LONGEST_IN_A_BATCH]
    outputs: dict[str, str | None] = {}
    for batch in batches:
        limits = [len(source) + SPARE_TOKENS for source in batch]
        memory = model.encode(Source(encode_sources(batch)))[0]
        if len(batch) == 1:
            ids = greedy_by_guessing(model, memory, limits[0], batch[0])
        else:
            ids = greedy(model, memory, max(limits))
        outputs.update(zip(batch, written_text(model, ids, limits)))
    return [outputs[source] for source in sources]
