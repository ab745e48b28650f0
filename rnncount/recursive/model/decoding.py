"""Greedy decoding, and feeding a model its own output until it halts. Nothing here does arithmetic."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from os.path import commonprefix

import numpy as np

from rnncount.core.arrays import Array
from rnncount.recursive import tokens
from rnncount.recursive.expressions import NUMBER, count_operators, is_well_formed
from rnncount.recursive.model.transformer import Memory, Source, Transformer
from rnncount.recursive.tokens import CLOSE_MARK, CONTINUE, END, ID, OPEN_MARK, PAD, START, STOP, strip_marks

_BATCH_TOKENS = 10_000
_BATCH_PAIRS = 1_500_000
_LONGEST_IN_A_BATCH = 100  # tokens; from a sum of 50 digits on, guessing one text at a time is faster
_GUESSED_TOKENS = 64
SPARE_TOKENS = 8  # a right output is at most four tokens longer than its source
_SPARE_PASSES = 4
ENDLESS = "it wrote on without an end token"
Listener = Callable[[str], None]  # hears what each pass wrote


@dataclass
class Outcome:
    """What a recursive model made of one expression."""

    listener: Listener | None = None
    steps: tuple[str, ...] = ()  # the output of each pass
    answer: int | None = None  # as the network wrote it, right or wrong
    failure: str | None = None  # why there is no answer

    def add(self, text: str) -> None:
        self.steps += (text,)
        if self.listener:
            self.listener(text)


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
        logits, _ = model.decode(memory, tokens.encode([START + written + guess]), cache)
        predicted = tokens.decode(logits.argmax(axis=-1))[0]
        standing = len(commonprefix([guess, predicted])) + 1
        written += predicted[:standing]
        draft = predicted[standing:]
        n_guessed = min(8 * standing, _GUESSED_TOKENS)  # a model that has lost its way follows no guess
        for store in cache:
            store.length = len(written)  # forget the wrong guesses
    return tokens.encode([written])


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


def batches_by_length(texts: Iterable[str]) -> Iterator[list[str]]:
    """Texts of like length, few enough to bound the memory of their attention."""
    batch: list[str] = []
    for text in sorted(texts, key=len):
        length = len(text) + 2
        if batch and (len(batch) + 1) * length > min(_BATCH_TOKENS, _BATCH_PAIRS / length):
            yield batch
            batch = []
        batch.append(text)
    if batch:
        yield batch


def in_model_order(model: Transformer, texts: Sequence[str]) -> list[str]:
    """Text with its digits in the order that the model uses; or, from that order, back again."""
    return [tokens.reverse_digits(text) for text in texts] if model.settings.reverse_digits else list(texts)


def as_question(model: Transformer, texts: Sequence[str]) -> Source:
    return Source(tokens.encode_sources(in_model_order(model, texts)))


def write(model: Transformer, source: Source, texts: Sequence[str]) -> list[str | None]:
    """What the model writes for each row of `source`, or None if that runs on far past the length of the row's text."""
    limits = [len(text) + SPARE_TOKENS for text in texts]
    memory = model.encode(source)[0]
    if len(texts) == 1:
        ids = greedy_by_guessing(model, memory, limits[0], in_model_order(model, texts)[0])
    else:
        ids = greedy(model, memory, max(limits))
    written = in_model_order(model, tokens.decode(ids))
    return [text[: text.index(END)] if END in text[:limit] else None for text, limit in zip(written, limits)]


def rewrite(model: Transformer, texts: Sequence[str]) -> list[str | None]:
    """One free-running pass of the model over each text."""
    outputs: dict[str, str | None] = dict.fromkeys(texts)
    batches = list(batches_by_length(text for text in outputs if len(text) <= _LONGEST_IN_A_BATCH))
    batches += [[text] for text in outputs if len(text) > _LONGEST_IN_A_BATCH]
    for batch in batches:
        outputs.update(zip(batch, write(model, as_question(model, batch), batch)))
    return [outputs[text] for text in texts]


def run_loop(
    model: Transformer,
    expressions: Sequence[str],
    limits: Sequence[int] | None = None,
    listener: Listener | None = None,
    report: Callable[[float], None] = lambda done: None,
) -> list[Outcome]:
    """Run each expression until the model writes the stop flag, for at most its limit of passes.

    `report` hears how many expressions' worth of work is done, which goes with the square of the text that is left.
    """
    limits = limits or [2 * (count_operators(text) + text.count("(")) + _SPARE_PASSES for text in expressions]
    outcomes = [Outcome(listener) for _ in expressions]
    pending = dict(enumerate(expressions))
    work = sum(len(text) ** 2 for text in expressions)
    while pending:
        for index, output in zip(list(pending), rewrite(model, list(pending.values()))):
            source = pending.pop(index)
            outcome = outcomes[index]
            if _goes_on(outcome, output, limits[index]):
                pending[index] = strip_marks(outcome.steps[-1]) if OPEN_MARK in source else outcome.steps[-1]
        report(len(expressions) * (1 - sum(len(text) ** 2 for text in pending.values()) / work))
    return outcomes


def _goes_on(outcome: Outcome, output: str | None, limit: int) -> bool:
    """Add a pass to the outcome, and its answer or failure if the run ends there."""
    if output is None:
        outcome.failure = ENDLESS
        return False
    flag = output[-1] if output.endswith((CONTINUE, STOP)) else ""
    text = output.removesuffix(flag)
    outcome.add(text)
    plain = strip_marks(text)
    if not flag or not is_well_formed(plain):
        outcome.failure = "it wrote nonsense"
    elif flag == STOP and re.fullmatch(NUMBER, plain):
        outcome.answer = int(plain)
    elif flag == STOP:
        outcome.failure = "it halted before it reached a number"
    elif outcome.steps.count(text) > 1 or len(outcome.steps) >= limit:
        outcome.failure = "it looped without halting"
    return flag == CONTINUE and not outcome.failure
