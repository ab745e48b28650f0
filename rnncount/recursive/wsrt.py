"""The Weakly Supervised Recursive Transformer: told only the question, the answer and the number of passes.

Every pass but the last runs free and writes soft tokens: probabilities, which are fed back as weighted sums of
embeddings, both to the decoder's next position and to the next pass. The gradient flows through all of them.
"""

import random
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from rnncount.core.arrays import Array
from rnncount.recursive import problems
from rnncount.recursive.expressions import NUMBER, count_operators
from rnncount.recursive.model import decoding
from rnncount.recursive.model.attention import KeyBias
from rnncount.recursive.model.decoding import Listener, Outcome, as_question, in_model_order
from rnncount.recursive.model.layers import Backward, Rng, chain, one_hot, softmax
from rnncount.recursive.model.transformer import Source, Transformer
from rnncount.recursive.settings import WsrtSettings
from rnncount.recursive.teacher import value_of
from rnncount.recursive.tokens import END, ID, PAD, START, VOCABULARY, decode, encode
from rnncount.recursive.trainer import POOL_STEPS, TransformerTrainer

_ENDINGS = [ID[END], ID[PAD]]
_ALIVE_FLOOR = 1e-4  # keeps the logarithm of "not ended" finite
Wsrt = Transformer[WsrtSettings]


@dataclass(frozen=True)
class Group:
    """Problems that get the same number of passes."""

    sources: Array
    answers: Array
    passes: int


def free_pass(model: Wsrt, source: Source, rng: Rng = None) -> tuple[Array, Backward]:
    """Write `soft_length` soft tokens after the start token: (B, 1 + soft_length, vocabulary)."""
    settings = model.settings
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


def as_source(model: Wsrt, soft: Array) -> tuple[Source, Backward]:
    """Soft tokens as the next pass's source. Key k gets the bias Σ_{j<k} ln P(token j does not end the text)."""
    if not model.settings.soft_mask:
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


def group_loss(model: Wsrt, group: Group, share: float = 1.0, rng: Rng = None) -> tuple[float, Callable[[], Array]]:
    """`share` times the weighted mean cross-entropy of the last pass, and the backward pass through all passes."""
    source = Source(group.sources)
    backwards = []
    for _ in range(group.passes - 1):
        soft, back_pass = free_pass(model, source, rng)
        source, back_source = as_source(model, soft)
        backwards += [back_pass, back_source]
    weights = np.where(group.answers == ID[PAD], model.settings.padding_weight, 1.0)
    loss, back_last = model.teacher_forced(source, group.answers, weights * (share / weights.sum()), rng)
    return loss, lambda: chain(backwards)(back_last())


def make_group(model: Wsrt, expressions: Sequence[str], passes: int) -> Group:
    answers = in_model_order(model, [f"{value_of(expression)}{END}" for expression in expressions])
    return Group(as_question(model, expressions).ids, encode(answers, model.settings.soft_length), passes)


def training_batch(rng: random.Random, model: Wsrt, progress: float) -> list[Group]:
    """One batch for the point where the share `progress` of training is done."""
    settings = model.settings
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


class WsrtTrainer(TransformerTrainer):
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


def passes_for(model: Wsrt, expression: str) -> int:
    return 1 if model.settings.passes == "one" else max(count_operators(expression), 1)


def sources_of_passes(model: Wsrt, expressions: Sequence[str], passes: int) -> Iterator[Source]:
    """What each pass reads: the question, and then the soft tokens of the pass before."""
    source = as_question(model, expressions)
    yield source
    for _ in range(passes - 1):
        source = as_source(model, free_pass(model, source)[0])[0]
        yield source


def run_passes(
    model: Wsrt, expressions: Sequence[str], passes: int | None = None, listener: Listener | None = None
) -> list[Outcome]:
    """Answer each expression in `passes` passes; by default, one for each operator."""
    counts = {expression: passes or passes_for(model, expression) for expression in expressions}
    outcomes: dict[str, Outcome] = {}
    for count in set(counts.values()):
        for batch in decoding.batches_by_length(expression for expression in counts if counts[expression] == count):
            outcomes.update(zip(batch, _run_batch(model, batch, count, listener)))
    return [outcomes[expression] for expression in expressions]


def _run_batch(model: Wsrt, expressions: list[str], passes: int, listener: Listener | None) -> list[Outcome]:
    outcomes = [Outcome(listener) for _ in expressions]
    for source in sources_of_passes(model, expressions, passes):
        if source.soft is not None:
            for outcome, likeliest in zip(outcomes, in_model_order(model, decode(source.ids[:, 1:]))):
                outcome.add(likeliest.partition(END)[0])
    for outcome, final in zip(outcomes, decoding.write(model, source, expressions)):
        if final is not None:
            outcome.add(final)
        if final and re.fullmatch(NUMBER, final):
            outcome.answer = int(final)
        else:
            outcome.failure = decoding.ENDLESS if final is None else "it wrote nonsense"
    return outcomes
