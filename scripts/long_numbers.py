"""Why the FRT adds numbers far longer than it was trained on, and why it fails in the end.

It prints where the decoder looks while it writes a result, and what three changes to the model do to its accuracy.
"""

import argparse
import os
from functools import partial

from rnncount.core.threads import ONE_THREAD

os.environ.update(ONE_THREAD)

import numpy as np

from rnncount.cli.printing import print_table
from rnncount.core.progress import Progress
from rnncount.recursive import problems
from rnncount.recursive.model.decoding import in_model_order
from rnncount.recursive.model.positions import PLACES, REACH, TABLE_SIZES, coordinates
from rnncount.recursive.model.transformer import Source, load_transformer
from rnncount.recursive.teacher import solution
from rnncount.recursive.tokens import END, encode, encode_sources, shift_right

SHARPER = 1.3  # the only factor that was tried


def teacher_forced(model, step):
    """The model's memory after a pass that is shown the right output; that output's ids; and what it predicted."""
    source, target = in_model_order(model, step)
    memory = model.encode(Source(encode_sources([source])))[0]
    ids = encode([target + END])
    logits, _ = model.decode(memory, shift_right(ids), model.new_cache())
    return memory, ids, logits.argmax(axis=-1)


def is_solved(model, expression):
    """Greedy decoding writes the right steps exactly if each token is predicted from the right ones before it."""
    return all(np.array_equal(*teacher_forced(model, step)[1:]) for step in solution(expression, model.settings.marks))


def attention_by_place(model, expression):
    """Each cross-attention head's share on the digits of the place being written, of the one before, and far off."""
    memory, ids, _ = teacher_forced(model, solution(expression, model.settings.marks)[-1])
    written = coordinates(shift_right(ids)).place[0]
    read = memory.where.place[0]
    ahead = read - written[:, None]
    in_result = (written > 0) & (written < read.max())
    weights = np.concatenate([store.weights[0] for store in memory.stores])
    groups = (ahead == 1, ahead == 0, abs(ahead) >= REACH)
    return [(weights * (group & (read > 0))).sum(axis=-1)[:, in_result].mean(axis=-1) for group in groups]


def unchanged(weights):
    pass


def without_place_bias(weights):
    start = sum(TABLE_SIZES[:2])
    for name, array in weights.items():
        if name.endswith(".bias"):
            array[:, start : start + TABLE_SIZES[2] - 1] = 0


def without_place_embedding(weights):
    """Every digit gets the embedding that all places past the 24th share."""
    weights["place_embedding"][1:] = weights["place_embedding"][PLACES - 1]


def sharper_attention(weights):
    """Every score, Q·K + bias, is multiplied by SHARPER. A query ranks its keys as before, but the best get more."""
    for name, array in weights.items():
        if ".query." in name or name.endswith(".bias"):
            array *= SHARPER


def held_out(generate, digits, count):
    return problems.held_out_set(partial(generate, digits=digits), count, seed=1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default="frt", help="an FRT with relative positions (default: frt)")
    parser.add_argument("--count", type=int, default=40, help="problems for each accuracy")
    args = parser.parse_args()
    model = load_transformer(args.model, ("frt",))

    heads = [f"{layer + 1}.{head + 1}" for layer in range(len(model.decoder)) for head in range(model.settings.heads)]
    rows = [("percent of attention, by layer.head", *heads)]
    for digits in (20, 50, 100, 200, 400):
        sums = held_out(problems.full_length_sum, digits, 5)
        shares = np.mean([attention_by_place(model, expression) for expression in sums], axis=0)
        for name, share in zip(("this place", "the place before", "far digits"), shares):
            rows.append((f"{digits} digits: {name}", *(f"{100 * value:.0f}" for value in share)))
    print_table(rows, "<>")

    sets = {f"random, {n}": held_out(problems.full_length_sum, n, args.count) for n in (20, 100, 200, 300)}
    sets["long carry, 200"] = held_out(problems.long_carry, 200, args.count)
    sets["cancellation, 200"] = held_out(problems.near_cancellation, 200, args.count)
    changes = (unchanged, without_place_bias, without_place_embedding, sharper_attention)
    rows = [(f"right of {args.count}, by digits", *sets)]
    with Progress("changing the model", len(changes)) as bar:
        for change in changes:
            model = load_transformer(args.model)
            change(model.parameters.values)
            rows.append((change.__name__, *(sum(is_solved(model, text) for text in some) for some in sets.values())))
            bar.update(len(rows) - 1)
    print()
    print_table(rows, "<>")
