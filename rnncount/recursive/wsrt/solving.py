"""Running a trained WSRT, with the interventions that show what its intermediate passes contribute."""

import re
from collections.abc import Callable, Sequence

import numpy as np

from rnncount.core.arrays import Array
from rnncount.recursive.arithmetic.expressions import NUMBER, count_operators
from rnncount.recursive.arithmetic.tokens import END, decode, encode_sources
from rnncount.recursive.model.decoding import SPARE_TOKENS, batches_by_length, greedy, in_model_order, written_text
from rnncount.recursive.model.transformer import Source, Transformer
from rnncount.recursive.outcome import Outcome
from rnncount.recursive.wsrt.passes import as_source, free_pass, wsrt_settings

Tamper = Callable[[Array], Array]


def passes_for(model: Transformer, expression: str) -> int:
    return 1 if wsrt_settings(model).passes == "one" else max(count_operators(expression), 1)


def scrambler(seed: int) -> Tamper:
    """Shuffles the positions of each problem's soft tokens, after the start token."""
    rng = np.random.default_rng(seed)

    def scramble(soft: Array) -> Array:
        keys = rng.random(soft.shape[:2])
        keys[:, 0] = -1
        return np.take_along_axis(soft, keys.argsort(axis=1)[..., None], axis=1)

    return scramble


def intermediates(
    model: Transformer, expressions: Sequence[str], passes: int, tamper: Tamper | None = None
) -> tuple[list[Array], Source]:
    """The soft tokens of each free pass, and the source that the last pass reads."""
    source, written = Source(encode_sources(in_model_order(model, expressions))), []
    for _ in range(passes - 1):
        soft = free_pass(model, source)[0]
        written.append(tamper(soft) if tamper else soft)
        source = as_source(model, written[-1])[0]
    return written, source


def run_passes(
    model: Transformer, expressions: Sequence[str], passes: int | None = None, tamper: Tamper | None = None
) -> list[Outcome]:
    """Answer each expression in `passes` passes; by default, one for each operator."""
    counts = [passes or passes_for(model, expression) for expression in expressions]
    outcomes: dict[int, Outcome] = {}
    for count in set(counts):
        indices = [index for index, own in enumerate(counts) if own == count]
        for batch in batches_by_length([expressions[index] for index in indices]):
            chosen = [indices[k] for k in batch]
            outcomes.update(zip(chosen, _run_batch(model, [expressions[index] for index in chosen], count, tamper)))
    return [outcomes[index] for index in range(len(expressions))]


def _run_batch(model: Transformer, expressions: list[str], passes: int, tamper: Tamper | None) -> list[Outcome]:
    written, source = intermediates(model, expressions, passes, tamper)
    limits = [len(expression) + SPARE_TOKENS for expression in expressions]
    finals = written_text(model, greedy(model, model.encode(source)[0], max(limits)), limits)
    likeliest = [in_model_order(model, decode(soft[:, 1:].argmax(axis=-1))) for soft in written]
    outcomes = []
    for row, final in enumerate(finals):
        steps = tuple(texts[row].partition(END)[0] for texts in likeliest)
        if final is None:
            outcomes.append(Outcome(None, steps, "it wrote on without an end token"))
        elif re.fullmatch(NUMBER, final):
            outcomes.append(Outcome(int(final), (*steps, final)))
        else:
            outcomes.append(Outcome(None, (*steps, final), "it wrote nonsense"))
    return outcomes
