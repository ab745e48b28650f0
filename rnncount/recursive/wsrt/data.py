"""The WSRT's training problems, and how many passes each one gets."""

import random
from collections.abc import Sequence

from rnncount.recursive.arithmetic import problems
from rnncount.recursive.arithmetic.expressions import count_operators
from rnncount.recursive.arithmetic.teacher import value_of
from rnncount.recursive.arithmetic.tokens import END, encode, encode_sources
from rnncount.recursive.model.decoding import in_model_order
from rnncount.recursive.model.transformer import Transformer
from rnncount.recursive.settings import WsrtSettings
from rnncount.recursive.wsrt.passes import Group, wsrt_settings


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
