"""The Weakly Supervised Recursive Transformer: told only the question, the answer and the number of passes.

Every pass but the last runs free and writes soft tokens: probabilities, which are fed back as weighted sums of
embeddings, both to the decoder's next position and to the next pass. The gradient flows through all of them.
"""

import random
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from rnncount.core.arrays import Array
from rnncount.core.progress import Progress
from rnncount.recursive import problems
from rnncount.recursive.expressions import NUMBER, count_operators
from rnncount.recursive.model.attention import KeyBias
from rnncount.recursive.model.decoding import (
    SPARE_TOKENS,
    Outcome,
    batches_by_length,
    greedy,
    in_model_order,
    written_text,
)
from rnncount.recursive.model.layers import Backward, Rng, one_hot, softmax
from rnncount.recursive.model.transformer import Source, Transformer
from rnncount.recursive.scores import ExactMatches, size_of
from rnncount.recursive.settings import WsrtSettings
from rnncount.recursive.teacher import value_of
from rnncount.recursive.tokens import END, ID, PAD, START, VOCABULARY, decode, encode, encode_sources
from rnncount.recursive.trainer import POOL_STEPS, TransformerTrainer

_ENDINGS = [ID[END], ID[PAD]]
_ALIVE_FLOOR = 1e-4  # keeps the logarithm of "not ended" finite
Listener = Callable[[str], None]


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


def make_group(model: Transformer, expressions: Sequence[str], passes: int) -> Group:
    answers = in_model_order(model, [f"{value_of(expression)}{END}" for expression in expressions])
    length = wsrt_settings(model).soft_length
    return Group(encode_sources(in_model_order(model, expressions)), encode(answers, length), passes)


def training_batch(rng: random.Random, model: Transformer, progress: float) -> list[Group]:
    """One batch for the point where the share `progress` of training is done."""
    settings = wsrt_settings(model)
    most = settings.max_operators
    if progress < settings.curriculum_share:
        most = 1 + int((most - 1) * progress / settings.curriculum_share)

    def draw_operators() -> int:
        return max(rng.randint(1, most), rng.randint(1, most))  # the newest count most often, the rest replayed

    shared = None if rng.random() < settings.mixed_share else draw_operators()
    expressions = [_problem(rng, settings, shared or draw_operators()) for _ in range(settings.batch_size)]
    needed = [max(count_operators(expression), 1) for expression in expressions]
    if settings.passes == "one" or progress < settings.one_pass_share:
        needed = [1] * len(needed)
    elif settings.passes == "range":
        needed = [rng.randint(max(needed), 2 * max(needed))] * len(needed)
    return [
        make_group(model, [text for text, n in zip(expressions, needed) if n == passes], passes)
        for passes in sorted(set(needed))
    ]


def _problem(rng: random.Random, settings: WsrtSettings, operators: int) -> str:
    copy = rng.random() < settings.copy_share
    while True:
        expression = problems.random_tree(rng, operators, settings.max_digits, settings.negative_share)
        if copy:
            expression = str(value_of(expression))
        if not problems.is_held_out(expression):
            return expression


class WsrtTrainer(TransformerTrainer[list[Group]]):
    def make_batches(self, rng: random.Random, first_step: int) -> list[list[Group]]:
        steps = range(first_step, first_step + POOL_STEPS)
        return [training_batch(rng, self.model, step / self.rounds) for step in steps]

    def add_gradient(self, batch: list[Group], rng: Rng) -> float:
        total = 0.0
        for group in batch:
            loss, backward = group_loss(self.model, group, len(group.sources) / self.settings.batch_size, rng)
            backward()
            total += loss
        return total


def passes_for(model: Transformer, expression: str) -> int:
    return 1 if wsrt_settings(model).passes == "one" else max(count_operators(expression), 1)


def intermediates(
    model: Transformer, expressions: Sequence[str], passes: int, on_pass: Listener | None = None
) -> tuple[list[Array], Source]:
    """The soft tokens of each free pass, and the source that the last pass reads."""
    source = Source(encode_sources(in_model_order(model, expressions)))
    written = []
    for _ in range(passes - 1):
        soft = free_pass(model, source)[0]
        written.append(soft)
        source = as_source(model, soft)[0]
        _tell(on_pass, _likeliest(model, soft))
    return written, source


def run_passes(
    model: Transformer, expressions: Sequence[str], passes: int | None = None, on_pass: Listener | None = None
) -> list[Outcome]:
    """Answer each expression in `passes` passes; by default, one for each operator. `on_pass` hears each pass."""
    counts = [passes or passes_for(model, expression) for expression in expressions]
    outcomes: dict[int, Outcome] = {}
    for count in set(counts):
        indices = [index for index, own in enumerate(counts) if own == count]
        for batch in batches_by_length([expressions[index] for index in indices]):
            chosen = [indices[k] for k in batch]
            texts = [expressions[index] for index in chosen]
            outcomes.update(zip(chosen, _run_batch(model, texts, count, on_pass)))
    return [outcomes[index] for index in range(len(expressions))]


def _likeliest(model: Transformer, soft: Array) -> list[str]:
    return [text.partition(END)[0] for text in in_model_order(model, decode(soft[:, 1:].argmax(axis=-1)))]


def _tell(on_pass: Listener | None, texts: Sequence[str | None]) -> None:
    for text in texts:
        if on_pass and text is not None:
            on_pass(text)


def _run_batch(model: Transformer, expressions: list[str], passes: int, on_pass: Listener | None) -> list[Outcome]:
    written, source = intermediates(model, expressions, passes, on_pass)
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
    """The model as `solve` runs it; then with another number of passes, to show what they contribute."""
    right = [value_of(expression) for expression in expressions]
    most = max(passes_for(model, expression) for expression in expressions)
    runs: dict[str, Callable] = {name: run_passes}
    if wsrt_settings(model).passes != "one":
        other = 2 if most == 1 else 1
        runs[f"  in {other} pass(es)"] = partial(run_passes, passes=other)
    scores = []
    with Progress(name, len(runs), show=progress) as bar:
        for label, run in runs.items():
            correct = sum(outcome.answer == value for outcome, value in zip(run(model, expressions), right))
            scores.append(ExactMatches(label, correct, len(expressions), size_of(expressions) if label == name else {}))
            bar.update(len(scores))
    return scores
