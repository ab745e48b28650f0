"""Running and scoring a trained WSRT, with the interventions that show what its intermediate passes contribute."""

import re
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from rnncount.core.arrays import Array
from rnncount.core.progress import Progress
from rnncount.recursive.arithmetic import problems
from rnncount.recursive.arithmetic.expressions import NUMBER, count_operators
from rnncount.recursive.arithmetic.teacher import value_of
from rnncount.recursive.arithmetic.tokens import END, decode, encode_sources
from rnncount.recursive.model.decoding import (
    SPARE_TOKENS,
    Outcome,
    batches_by_length,
    greedy,
    in_model_order,
    written_text,
)
from rnncount.recursive.model.transformer import Source, Transformer
from rnncount.recursive.scores import ExactMatches, size_of
from rnncount.recursive.wsrt.soft_passes import as_source, free_pass, wsrt_settings

Tamper = Callable[[Array], Array]
Listener = Callable[[str], None]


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
    model: Transformer,
    expressions: Sequence[str],
    passes: int,
    tamper: Tamper | None = None,
    on_pass: Listener | None = None,
) -> tuple[list[Array], Source]:
    """The soft tokens of each free pass, and the source that the last pass reads."""
    source = Source(encode_sources(in_model_order(model, expressions)))
    written = []
    for _ in range(passes - 1):
        soft = free_pass(model, source)[0]
        if tamper:
            soft = tamper(soft)
        written.append(soft)
        source = as_source(model, soft)[0]
        _tell(on_pass, _likeliest(model, soft))
    return written, source


def run_passes(
    model: Transformer,
    expressions: Sequence[str],
    passes: int | None = None,
    tamper: Tamper | None = None,
    on_pass: Listener | None = None,
) -> list[Outcome]:
    """Answer each expression in `passes` passes; by default, one for each operator. `on_pass` hears each pass."""
    counts = [passes or passes_for(model, expression) for expression in expressions]
    outcomes: dict[int, Outcome] = {}
    for count in set(counts):
        indices = [index for index, own in enumerate(counts) if own == count]
        for batch in batches_by_length([expressions[index] for index in indices]):
            chosen = [indices[k] for k in batch]
            texts = [expressions[index] for index in chosen]
            outcomes.update(zip(chosen, _run_batch(model, texts, count, tamper, on_pass)))
    return [outcomes[index] for index in range(len(expressions))]


def _likeliest(model: Transformer, soft: Array) -> list[str]:
    return [text.partition(END)[0] for text in in_model_order(model, decode(soft[:, 1:].argmax(axis=-1)))]


def _tell(on_pass: Listener | None, texts: Sequence[str | None]) -> None:
    for text in texts:
        if on_pass and text is not None:
            on_pass(text)


def _run_batch(
    model: Transformer, expressions: list[str], passes: int, tamper: Tamper | None, on_pass: Listener | None
) -> list[Outcome]:
    written, source = intermediates(model, expressions, passes, tamper, on_pass)
    limits = [len(expression) + SPARE_TOKENS for expression in expressions]
    finals = written_text(model, greedy(model, model.encode(source)[0], max(limits)), limits)
    _tell(on_pass, finals)
    likeliest = [_likeliest(model, soft) for soft in written]
    outcomes = []
    for row, final in enumerate(finals):
        steps = tuple(texts[row] for texts in likeliest)
        if final is None:
            outcomes.append(Outcome(None, steps, "it wrote on without an end token"))
        elif re.fullmatch(NUMBER, final):
            outcomes.append(Outcome(int(final), (*steps, final)))
        else:
            outcomes.append(Outcome(None, (*steps, final), "it wrote nonsense"))
    return outcomes


def wsrt_test_sets(model: Transformer, count: int, seed: int) -> dict[str, list[str]]:
    """Held-out problems like the model's training problems, and with up to twice as many operators."""
    s = wsrt_settings(model)
    tree = partial(problems.random_tree, max_digits=s.max_digits, negative=s.negative_share)
    return {
        f"{n} operator(s), up to {s.max_digits} digits": problems.held_out_set(partial(tree, operators=n), count, seed)
        for n in range(1, 2 * s.max_operators + 1)
    }


def score_wsrt(model: Transformer, name: str, expressions: Sequence[str], progress: bool = False) -> list[ExactMatches]:
    """The model as `solve` runs it; then with other numbers of passes, and with its intermediates scrambled."""
    right = [value_of(expression) for expression in expressions]
    most = max(passes_for(model, expression) for expression in expressions)
    runs: dict[str, Callable] = {name: run_passes}
    if wsrt_settings(model).passes != "one":
        other = 2 if most == 1 else 1
        runs[f"  in {other} pass(es)"] = partial(run_passes, passes=other)
        runs["  scrambled"] = partial(run_passes, passes=2 if most == 1 else None, tamper=scrambler(0))
    scores = []
    with Progress(name, len(runs), show=progress) as bar:
        for label, run in runs.items():
            correct = sum(outcome.answer == value for outcome, value in zip(run(model, expressions), right))
            scores.append(ExactMatches(label, correct, len(expressions), size_of(expressions) if label == name else {}))
            bar.update(len(scores))
    return scores
