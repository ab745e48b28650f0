"""The values in the unrolled graph: those of the forward pass, and their adjoints."""

from collections.abc import Iterator

from rnncount.teaching.explorer.cuts import Cuts
from rnncount.teaching.explorer.formulas import Term, Value, at, dot, entries_at, fixed, operand, product, short
from rnncount.teaching.worked_example import WorkedExample, label


def graph_values(example: WorkedExample, cuts: Cuts) -> Iterator[Value]:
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
