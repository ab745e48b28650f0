"""The values that each weight has: its shares, its gradient, its finite difference, and its update."""

import math
from collections.abc import Iterator
from dataclasses import replace

from rnncount.core.adam import Adam
from rnncount.teaching.explorer.formulas import Term, Value, at, fixed, operand, product, short
from rnncount.teaching.worked_example import LEARNING_RATE, NUDGE, Entry, WorkedExample, label

PATH_OF = {"W": "recurrent", "W_in": "input", "W_fb": "feedback", "W_out": "readout"}

# The names of a weight's values, with {} for the weight.
WEIGHT = "{}"
GRADIENT = "dL_d{}"
DIFFERENCE = "finite difference for {}"
STEPPED = "{} after Adam"
PROJECTED = "{} projected"


def share_name(t: int) -> str:
    return f"step {t}'s share of {GRADIENT}"


def sum_name(t: int) -> str:
    return f"{GRADIENT} up to step {t}"


def agrees(example: WorkedExample, entry: Entry) -> bool:
    name, index = entry
    return math.isclose(example.grads[name][index], example.differences[name][index], abs_tol=1e-7)


def weight_values(example: WorkedExample) -> Iterator[Value]:
    for entry in example.entries:
        yield _weight(example, entry)
        for t in example.steps:
            yield _share(example, entry, t)
            yield _sum(example, entry, t)
        whole_sum = _sum(example, entry, example.steps[-1])
        yield replace(whole_sum, name=GRADIENT.format(label(entry)), flagged=not agrees(example, entry))
        yield _difference(example, entry)
        yield _stepped(example, entry)
        yield _projected(example, entry)
    yield _loss_after(example)


def _weight(example: WorkedExample, entry: Entry) -> Value:
    name, (i, j) = entry
    source = {"W_in": f"input {j}", "W_fb": "the readout"}.get(name, f"neuron {j}")
    destination = "the readout" if name == "W_out" else f"neuron {i}"
    text = short(example.net.params[name][i, j])
    term = Term("given", text, [], PATH_OF[name], list(example.steps))
    return Value(label(entry), text, [term], f"It leads from {source} to {destination}, and is used at every step.")


def _share(example: WorkedExample, entry: Entry, t: int) -> Value:
    name, (i, j) = entry
    trace = example.trace
    if name == "W_out":
        adjoint_name, adjoint = at("dL_dy", t), example.adjoints.dL_dy[t, 0, i]
    else:
        adjoint_name, adjoint = at("dL_dh", t, i), example.adjoints.dL_dh[t, 0, i]
    read_name, read = {
        "W": (at("r", t - 1, j), trace.r[t - 1] if t else trace.r0),
        "W_in": (at("u", t, j), example.u[t]),
        "W_fb": (at("y", t - 1), trace.y[t - 1] if t else trace.y0),
        "W_out": (at("r", t, j), trace.r[t]),
    }[name]
    sources = [adjoint_name, read_name]
    term = Term("·".join(sources), product(adjoint, read[0, j]), sources, PATH_OF[name], [t])
    note = "The adjoint of what the weight feeds, times what it reads."
    return Value(share_name(t).format(label(entry)), fixed(example.shares[t][name][i, j]), [term], note, backward=True)


def _sum(example: WorkedExample, entry: Entry, last: int) -> Value:
    name, index = entry
    shares = [share[name][index] for share in example.shares[: last + 1]]
    terms = []
    for t, share in enumerate(shares):
        terms.append(Term(f"step {t}", operand(share), [share_name(t).format(label(entry))], PATH_OF[name], [t]))
    return Value(sum_name(last).format(label(entry)), fixed(sum(shares)), terms, backward=True)


def _difference(example: WorkedExample, entry: Entry) -> Value:
    name, index = entry
    above = fixed(example.loss_above[name][index], 11)
    below = fixed(example.loss_below[name][index], 11)
    numbers = f"({above} − {below}) / (2 × {short(NUDGE, 11)})"
    term = Term("(L(w + ε) − L(w − ε)) / 2ε", numbers, [label(entry)], PATH_OF[name], list(example.steps))
    verdict = "the same" if agrees(example, entry) else fixed(example.grads[name][index])
    note = f"This needs only two forward passes. The backward pass gave {verdict}."
    return Value(DIFFERENCE.format(label(entry)), fixed(example.differences[name][index]), [term], note)


def _stepped(example: WorkedExample, entry: Entry) -> Value:
    name, index = entry
    weights = example.net.params[name]
    g = operand(example.grads[name][index], 6)
    numbers = f"{operand(weights[index])} − {LEARNING_RATE} × {g} / (√({g}²) + {short(Adam(weights).epsilon, 11)})"
    term = Term("w − η·m̂ / (√v̂ + ε)", numbers, [label(entry), GRADIENT.format(label(entry))])
    note = "On the first step m̂ = g and v̂ = g², so only the sign of the gradient g matters."
    text = fixed(example.stepped[name][index])
    return Value(STEPPED.format(label(entry)), text, [term], note, flagged=_is_clipped(example, entry))


def _projected(example: WorkedExample, entry: Entry) -> Value:
    name, index = entry
    clip = "min" if example.net.params[name][index] < 0 else "max"  # the weights start with their proper signs
    term = Term(f"{clip}(w, 0)", f"{clip}({short(example.stepped[name][index])}, 0)", [STEPPED.format(label(entry))])
    clipped = _is_clipped(example, entry)
    note = "Adam gave it the wrong sign, so it is clipped." if clipped else "It has the right sign, so it stays."
    return Value(PROJECTED.format(label(entry)), fixed(example.projected[name][index]), [term], note, flagged=clipped)


def _is_clipped(example: WorkedExample, entry: Entry) -> bool:
    name, index = entry
    return bool(example.stepped[name][index] != example.projected[name][index])


def _loss_after(example: WorkedExample) -> Value:
    T = len(example.steps)
    errors = [
        f"({operand(y.item())} − {operand(target.item())})²" for y, target in zip(example.y_after, example.target)
    ]
    term = Term(f"Σ (new y − target)² / {T}", f"({' + '.join(errors)}) / {T}")
    note = f"A second forward pass, with the projected weights. Before the step the loss was {fixed(example.loss)}."
    return Value("new L", fixed(example.loss_after), [term], note)
