"""Every value on the page, and its formula as a sum of terms, in symbols and with the numbers put in."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rnncount.core.adam import Adam
from rnncount.core.arrays import Array
from rnncount.rnn.batch import Trace
from rnncount.rnn.bptt import Adjoints
from rnncount.rnn.network import Network
from rnncount.teaching.worked_example import LEARNING_RATE, NUDGE, Entry, WorkedExample, label

PATHS = ("leak", "recurrent", "feedback")
_SUBSCRIPTS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")
PATH_OF = {"W": "recurrent", "W_in": "input", "W_fb": "feedback", "W_out": "readout"}

# The names of a weight's values, with {} for the weight.
WEIGHT = "{}"
GRADIENT = "dL_d{}"
DIFFERENCE = "finite difference for {}"
STEPPED = "{} after Adam"
PROJECTED = "{} projected"


@dataclass(frozen=True)
class Cuts:
    """Paths through time that the backward pass leaves out. The loss and its finite differences stay as they were."""

    paths: tuple[str, ...] = ()
    window: int = 0  # above 0, all paths into steps `window`, 2·`window`, … are cut too

    def is_cut(self, path: str, t: int) -> bool:
        """Whether the edge of this path from step t − 1 into step t carries no adjoint."""
        return path in self.paths or (self.window > 0 and t % self.window == 0)

    def backward(self, net: Network, trace: Trace, dL_dy_direct: Array) -> Adjoints:
        """`bptt.backward`, with a switch on each of the three terms that come from the next step."""
        alpha = net.alpha
        adjoints = Adjoints(np.empty_like(trace.r), np.empty_like(trace.y), np.empty_like(trace.r))
        dL_dr = dL_dh = np.zeros_like(trace.r[0])
        for t in reversed(range(len(trace.r))):
            leak, recurrent, feedback = (not self.is_cut(path, t + 1) for path in PATHS)
            dL_dy = dL_dy_direct[t] + feedback * dL_dh @ net.W_fb
            dL_dr = dL_dy @ net.W_out + leak * (1 - alpha) * dL_dr + recurrent * dL_dh @ net.W
            dL_dh = alpha * dL_dr * trace.gate[t]
            adjoints.dL_dy[t], adjoints.dL_dr[t], adjoints.dL_dh[t] = dL_dy, dL_dr, dL_dh
        return adjoints


@dataclass(frozen=True)
class Term:
    symbols: str
    numbers: str
    sources: Sequence[str] = ()  # the names of the values that it reads
    path: str = ""  # the kind of edge that it came along
    steps: Sequence[int] = ()  # which edges of that kind; an edge belongs to the step that it leads into
    cut: bool = False  # shown struck out, and not in the sum


@dataclass(frozen=True)
class Value:
    name: str
    text: str
    terms: Sequence[Term]
    note: str = ""
    backward: bool = False  # it travelled against the arrows
    flagged: bool = False  # it deserves a second look


def at(symbol: str, t: int, i: int | None = None) -> str:
    """The name of a value at step t, or of its entry i.

    >>> at("r", 2, 0)
    'r[2]₀'
    """
    return f"{symbol}[{t}]" + ("" if i is None else str(i).translate(_SUBSCRIPTS))


def entries_at(symbol: str, t: int, count: int) -> list[str]:
    return [at(symbol, t, i) for i in range(count)]


def fixed(x: Any, decimals: int = 4) -> str:
    rounded = round(float(x), decimals) + 0.0  # adding 0 turns −0 into 0
    return f"{rounded:.{decimals}f}".replace("-", "−")


def short(x: Any, decimals: int = 4) -> str:
    return fixed(x, decimals).rstrip("0").rstrip(".")


def operand(x: Any, decimals: int = 4) -> str:
    """A number as it stands in a formula: in brackets if it is negative."""
    text = short(x, decimals)
    return f"({text})" if text.startswith("−") else text


def product(*factors: Any) -> str:
    return " × ".join(map(operand, factors))


def dot(weights: Iterable[Any], values: Iterable[Any]) -> str:
    """
    >>> dot([0.2, -1.5], [1, 0.35])
    '0.2 × 1 + (−1.5) × 0.35'
    """
    return " + ".join(map(product, weights, values))


def graph_values(example: WorkedExample, cuts: Cuts) -> Iterator[Value]:
    """Those in the unrolled graph: the forward pass, and its adjoints."""
    for t in example.steps:
        yield from _given(example, t)
        yield _readout(example, t)
        yield _readout_adjoint(example, cuts, t)
        for i in range(example.net.n_neurons):
            yield _pre_activation(example, t, i)
            yield _rate(example, t, i)
            yield _rate_adjoint(example, cuts, t, i)
            yield _pre_activation_adjoint(example, t, i)
    yield _loss(example)


def _row(example: WorkedExample, name: str, i: int) -> list[str]:
    return [label((array, index)) for array, index in example.entries if array == name and index[0] == i]


def _column(example: WorkedExample, name: str, j: int) -> list[str]:
    return [label((array, index)) for array, index in example.entries if array == name and index[1] == j]


def _given(example: WorkedExample, t: int) -> Iterator[Value]:
    for i, u in enumerate(example.u[t, 0]):
        term = Term("given", short(u), [], "input", [t])
        yield Value(at("u", t, i), short(u), [term], "The input is the same at every step.")
    target = short(example.target[t].item())
    yield Value(at("target", t), target, [Term("given", target, [], "loss", [t])], "The readout should equal this.")


def _pre_activation(example: WorkedExample, t: int, i: int) -> Value:
    net = example.net
    trace = example.trace
    inputs = entries_at("u", t, net.n_inputs) + _row(example, "W_in", i)
    terms = [Term(f"W_in[{i}, :]·u[{t}]", dot(net.W_in[i], example.u[t, 0]), inputs, "input", [t])]
    if t == 0:
        return Value(at("h", t, i), fixed(trace.h[t, 0, i]), terms, "r and y start at 0, so only the input counts.")
    rates = entries_at("r", t - 1, net.n_neurons) + _row(example, "W", i)
    readout = [at("y", t - 1), *_row(example, "W_fb", i)]
    terms = [
        Term(f"W[{i}, :]·r[{t - 1}]", dot(net.W[i], trace.r[t - 1, 0]), rates, "recurrent", [t]),
        *terms,
        Term(f"W_fb[{i}, 0]·y[{t - 1}]", dot(net.W_fb[i], trace.y[t - 1, 0]), readout, "feedback", [t]),
    ]
    shut = not trace.gate[t, 0, i]
    note = f"It is below 0, so neuron {i}'s gate is shut at this step." if shut else ""
    return Value(at("h", t, i), fixed(trace.h[t, 0, i]), terms, note, flagged=shut)


def _rate(example: WorkedExample, t: int, i: int) -> Value:
    alpha = example.net.alpha
    trace = example.trace
    h = at("h", t, i)
    terms = [Term(f"α·relu({h})", f"{short(alpha)} × relu({short(trace.h[t, 0, i])})", [h], "gate", [t])]
    if t > 0:
        before = at("r", t - 1, i)
        terms.insert(0, Term(f"(1 − α)·{before}", product(1 - alpha, trace.r[t - 1, 0, i]), [before], "leak", [t]))
    note = "" if trace.gate[t, 0, i] else "The gate is shut, so the rate only decays. It is still above 0."
    return Value(at("r", t, i), fixed(trace.r[t, 0, i]), terms, note)


def _readout(example: WorkedExample, t: int) -> Value:
    net = example.net
    sources = entries_at("r", t, net.n_neurons) + _row(example, "W_out", 0)
    term = Term(f"W_out·r[{t}]", dot(net.W_out[0], example.trace.r[t, 0]), sources, "readout", [t])
    return Value(at("y", t), fixed(example.trace.y[t].item()), [term])


def _error(example: WorkedExample, t: int) -> tuple[str, str, list[str]]:
    """y − target in symbols and in numbers, and the names of the two."""
    names = [at("y", t), at("target", t)]
    numbers = [operand(array[t].item()) for array in (example.trace.y, example.target)]
    return f"({' − '.join(names)})", f"({' − '.join(numbers)})", names


def _loss(example: WorkedExample) -> Value:
    T = len(example.steps)
    terms = []
    for t in example.steps:
        symbols, numbers, sources = _error(example, t)
        terms.append(Term(f"{symbols}² / {T}", f"{numbers}² / {T}", sources, "loss", [t]))
    return Value("L", fixed(example.loss), terms)


def _readout_adjoint(example: WorkedExample, cuts: Cuts, t: int) -> Value:
    net = example.net
    T = len(example.steps)
    symbols, numbers, sources = _error(example, t)
    terms = [Term(f"2·{symbols} / {T}", f"2 × {numbers} / {T}", sources, "loss", [t])]
    if t + 1 < T:
        sources = entries_at("dL_dh", t + 1, net.n_neurons) + _column(example, "W_fb", 0)
        numbers = dot(net.W_fb[:, 0], example.adjoints.dL_dh[t + 1, 0])
        cut = cuts.is_cut("feedback", t + 1)
        terms.append(Term(f"W_fb[:, 0]·dL_dh[{t + 1}]", numbers, sources, "feedback", [t + 1], cut))
    return Value(at("dL_dy", t), fixed(example.adjoints.dL_dy[t].item()), terms, backward=True)


def _rate_adjoint(example: WorkedExample, cuts: Cuts, t: int, i: int) -> Value:
    net = example.net
    adjoints = example.adjoints
    sources = [at("dL_dy", t), *_column(example, "W_out", i)]
    terms = [Term(f"W_out[0, {i}]·dL_dy[{t}]", dot(net.W_out[:, i], adjoints.dL_dy[t, 0]), sources, "readout", [t])]
    note = "Nothing follows the last step."
    if t + 1 in example.steps:
        later = at("dL_dr", t + 1, i)
        numbers = product(1 - net.alpha, adjoints.dL_dr[t + 1, 0, i])
        terms.append(Term(f"(1 − α)·{later}", numbers, [later], "leak", [t + 1], cuts.is_cut("leak", t + 1)))

        sources = entries_at("dL_dh", t + 1, net.n_neurons) + _column(example, "W", i)
        numbers = dot(net.W[:, i], adjoints.dL_dh[t + 1, 0])
        cut = cuts.is_cut("recurrent", t + 1)
        terms.append(Term(f"W[:, {i}]·dL_dh[{t + 1}]", numbers, sources, "recurrent", [t + 1], cut))
        note = "Going forward we read a row of W. Going back we read a column: that is the transpose."
    return Value(at("dL_dr", t, i), fixed(adjoints.dL_dr[t, 0, i]), terms, note, backward=True)


def _pre_activation_adjoint(example: WorkedExample, t: int, i: int) -> Value:
    gate = example.trace.gate[t, 0, i]
    h = at("h", t, i)
    dL_dr = at("dL_dr", t, i)
    numbers = product(example.net.alpha, gate, example.adjoints.dL_dr[t, 0, i])
    term = Term(f"α·({h} > 0)·{dL_dr}", numbers, [h, dL_dr], "gate", [t])
    note = "" if gate else f"The gate was shut, so nothing passes, although {dL_dr} may not be 0."
    text = fixed(example.adjoints.dL_dh[t, 0, i])
    return Value(at("dL_dh", t, i), text, [term], note, backward=True, flagged=not gate)


def share_name(t: int) -> str:
    return f"step {t}'s share of {GRADIENT}"


def sum_name(t: int) -> str:
    return f"{GRADIENT} up to step {t}"


def agrees(example: WorkedExample, entry: Entry) -> bool:
    name, index = entry
    return math.isclose(example.grads[name][index], example.differences[name][index], abs_tol=1e-7)


def weight_values(example: WorkedExample) -> Iterator[Value]:
    """Those that each weight has: its shares, its gradient, its finite difference, and its update."""
    for entry in example.entries:
        yield _weight(example, entry)
        for t in example.steps:
            yield _share(example, entry, t)
            yield _sum(example, entry, t)
        yield _gradient(example, entry)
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
    note = f"The adjoint of what the weight feeds, times what it reads. Sum so far: {_sum(example, entry, t).text}."
    return Value(share_name(t).format(label(entry)), fixed(example.shares[t][name][i, j]), [term], note, backward=True)


def _sum(example: WorkedExample, entry: Entry, last: int) -> Value:
    name, index = entry
    shares = [share[name][index] for share in example.shares[: last + 1]]
    terms = []
    for t, share in enumerate(shares):
        terms.append(Term(f"step {t}", operand(share), [share_name(t).format(label(entry))], PATH_OF[name], [t]))
    return Value(sum_name(last).format(label(entry)), fixed(sum(shares)), terms, backward=True)


def _gradient(example: WorkedExample, entry: Entry) -> Value:
    name, index = entry
    wrong = not agrees(example, entry)
    note = f"The cut makes it wrong: the true gradient is {fixed(example.differences[name][index])}." if wrong else ""
    return replace(
        _sum(example, entry, example.steps[-1]), name=GRADIENT.format(label(entry)), note=note, flagged=wrong
    )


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
    note = (
        f"It was {fixed(example.loss)}. Every cut gives this same loss: "
        "Adam's first step uses only the gradient's signs, and here no cut changes one."
    )
    return Value("new L", fixed(example.loss_after), [term], note)
