"""Every value on the page, and its formula as a sum of terms, in symbols and with the numbers put in.

Formulas are written with the names of values, such as "r[2]₀" or "W[0, 1]", and the numbers are looked up by name.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from rnncount.core.arrays import Array
from rnncount.rnn.batch import Trace
from rnncount.rnn.bptt import Adjoints
from rnncount.rnn.network import Network
from rnncount.teaching.worked_example import LEARNING_RATE, NUDGE, WorkedExample

PATHS = ("leak", "recurrent", "feedback")
PATH_OF = {"W": "recurrent", "W_in": "input", "W_fb": "feedback", "W_out": "readout"}

# The names of a weight's values, in which {w} stands for the weight and {t} for a step.
SHARE = "step {t}'s share of dL_d{w}"
SUM = "dL_d{w} up to step {t}"
GRADIENT = "dL_d{w}"
DIFFERENCE = "finite difference for {w}"
STEPPED = "{w} after Adam"
PROJECTED = "{w} projected"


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


class Sheet:
    """The `values` of the worked example under these cuts. `names` has theirs: in `names["r"][t, i]`, "r[t]ᵢ"."""

    def __init__(self, cuts: Cuts) -> None:
        self.cuts = cuts
        self.example = example = WorkedExample(cuts.backward)
        self.names: dict[str, Array] = {}
        self.numbers: dict[str, float] = {"L": example.loss, "new L": example.loss_after}
        self.values: dict[str, Value] = {}
        self.wrong: list[str] = []  # the weights whose gradient the cuts have changed

        trace = example.trace
        over_time = {"u": example.u, "target": example.target, "h": trace.h, "r": trace.r, "y": trace.y}
        for symbol, array in (over_time | vars(example.adjoints)).items():
            subscripts = "₀₁₂"[: array.shape[2]] if array.shape[2] > 1 else [""]
            self._name(symbol, [[f"{symbol}[{t}]{i}" for i in subscripts] for t in example.steps], array)
        for name, array in example.net.params.items():
            self._name(name, [[f"{name}[{i}, {j}]" for j in range(array.shape[1])] for i in range(len(array))], array)

        for t in example.steps:
            self._forward(t)
            self._backward(t)
        for name, index in example.entries:
            self._gradient(name, *index)
            self._update(name, *index)
        self._losses()

    def _name(self, symbol: str, names: list[list[str]], array: Array) -> None:
        self.names[symbol] = np.array(names, object)
        self.numbers.update(zip(self.names[symbol].flat, array.flat))

    def _add(self, name: str, terms: Sequence[Term], note: str = "", flagged: bool = False) -> None:
        self.values[name] = Value(name, fixed(self.numbers[name]), terms, note, "dL_d" in name, flagged)

    def _given(self, name: str, path: str, steps: Sequence[int], note: str) -> None:
        text = short(self.numbers[name])
        self.values[name] = Value(name, text, [Term("given", text, [], path, steps)], note)

    def _term(self, formula: str, sources: Sequence[str], path: str = "", *steps: int) -> Term:
        """`formula` has a {} for each source. The r and the y before the first step have no entry, and are 0."""
        alpha = self.example.net.alpha
        arithmetic = formula.replace("·", " × ").replace("(1 − α)", short(1 - alpha)).replace("α", short(alpha))
        numbers = arithmetic.format(*(operand(self.numbers.get(source, 0)) for source in sources))
        numbers = re.sub(r"\(\((−[\d.]+)\)", r"(\1", numbers)  # relu((−1)) has a pair of brackets too many
        return Term(formula.format(*sources), numbers, list(sources), path, steps)

    def _dot(self, symbols: str, weights: Array, values: Array, path: str, t: int) -> Term:
        sources = [name for pair in zip(weights, values) for name in pair]
        return replace(self._term(" + ".join(["{}·{}"] * len(weights)), sources, path, t), symbols=symbols)

    def _from_next_step(self, term: Term) -> Term:
        return replace(term, cut=self.cuts.is_cut(term.path, term.steps[0]))

    def _forward(self, t: int) -> None:
        W, W_in, W_fb, W_out, u, h, r, y = (self.names[symbol] for symbol in (*PATH_OF, "u", "h", "r", "y"))
        for name in u[t]:
            self._given(name, "input", [t], "The input is the same at every step.")
        self._given(f"target[{t}]", "loss", [t], "The readout should equal this.")
        for i, is_open in enumerate(self.example.trace.gate[t, 0]):
            drive = [self._dot(f"W_in[{i}, :]·u[{t}]", W_in[i], u[t], "input", t)]
            rate = [self._term("α·relu({})", [h[t, i]], "gate", t)]
            note = "r and y start at 0, so only the input counts."
            if t > 0:
                drive.insert(0, self._dot(f"W[{i}, :]·r[{t - 1}]", W[i], r[t - 1], "recurrent", t))
                drive.append(self._term("{}·{}", [*W_fb[i], *y[t - 1]], "feedback", t))
                rate.insert(0, self._term("(1 − α)·{}", [r[t - 1, i]], "leak", t))
                note = "" if is_open else f"It is below 0, so neuron {i}'s gate is shut at this step."
            self._add(h[t, i], drive, note, flagged=not is_open)
            note = "" if is_open else "The gate is shut, so the rate only decays. It is still above 0."
            self._add(r[t, i], rate, note)
        self._add(y[t, 0], [self._dot(f"W_out·r[{t}]", W_out[0], r[t], "readout", t)])

    def _backward(self, t: int) -> None:
        W, W_fb, W_out, h = (self.names[symbol] for symbol in ("W", "W_fb", "W_out", "h"))
        dL_dy, dL_dr, dL_dh = (self.names[symbol] for symbol in ("dL_dy", "dL_dr", "dL_dh"))
        has_next = t + 1 in self.example.steps
        terms = [self._term("2·({} − {}) / 4", [f"y[{t}]", f"target[{t}]"], "loss", t)]
        if has_next:
            fed_back = self._dot(f"W_fb[:, 0]·dL_dh[{t + 1}]", W_fb[:, 0], dL_dh[t + 1], "feedback", t + 1)
            terms.append(self._from_next_step(fed_back))
        self._add(dL_dy[t, 0], terms)

        for i, is_open in enumerate(self.example.trace.gate[t, 0]):
            terms = [self._term("{}·{}", [W_out[0, i], dL_dy[t, 0]], "readout", t)]
            note = "Nothing follows the last step."
            if has_next:
                leak = self._term("(1 − α)·{}", [dL_dr[t + 1, i]], "leak", t + 1)
                recurrent = self._dot(f"W[:, {i}]·dL_dh[{t + 1}]", W[:, i], dL_dh[t + 1], "recurrent", t + 1)
                terms += [self._from_next_step(leak), self._from_next_step(recurrent)]
                note = "Going forward we read a row of W. Going back we read a column: that is the transpose."
            self._add(dL_dr[t, i], terms, note)

            gated = self._term("α·({} > 0)·{}", [h[t, i], dL_dr[t, i]], "gate", t)
            note = "" if is_open else f"The gate was shut, so nothing passes, although {dL_dr[t, i]} may not be 0."
            self._add(dL_dh[t, i], [gated], note, flagged=not is_open)

    def _gradient(self, name: str, i: int, j: int) -> None:
        """One weight's share at each step, the sum of those, and its finite difference."""
        example = self.example
        w = self.names[name][i, j]
        path = PATH_OF[name]
        source = {"W_in": f"input {j}", "W_fb": "the readout"}.get(name, f"neuron {j}")
        destination = "the readout" if name == "W_out" else f"neuron {i}"
        self._given(w, path, [*example.steps], f"It leads from {source} to {destination}, and is used at every step.")

        total = 0.0
        terms = []
        for t in example.steps:
            share = SHARE.format(w=w, t=t)
            self.numbers[share] = example.shares[t][name][i, j]
            total += self.numbers[share]
            adjoint = self.names["dL_dy" if name == "W_out" else "dL_dh"][t, i]
            symbol, step = {"W": ("r", t - 1), "W_in": ("u", t), "W_fb": ("y", t - 1), "W_out": ("r", t)}[name]
            read = self.names[symbol][0, j].replace("[0]", f"[{step}]")
            note = f"The adjoint of what the weight feeds, times what it reads. Sum so far: {fixed(total)}."
            self._add(share, [self._term("{}·{}", [adjoint, read], path, t)], note)

            terms.append(replace(self._term("{}", [share], path, t), symbols=f"step {t}"))
            self.numbers[SUM.format(w=w, t=t)] = total
            self._add(SUM.format(w=w, t=t), terms.copy())

        self.numbers[GRADIENT.format(w=w)] = total
        self.numbers[DIFFERENCE.format(w=w)] = true = example.differences[name][i, j]
        agrees = math.isclose(total, true, abs_tol=1e-7)
        self.wrong += [] if agrees else [w]
        note = "" if agrees else f"The cut makes it wrong: the true gradient is {fixed(true)}."
        self._add(GRADIENT.format(w=w), terms, note, flagged=not agrees)

        above, below = (fixed(losses[name][i, j], 11) for losses in (example.above, example.below))
        numbers = f"({above} − {below}) / (2 × {short(NUDGE, 11)})"
        term = Term("(L(w + ε) − L(w − ε)) / 2ε", numbers, [w], path, [*example.steps])
        note = f"This needs only two forward passes. The backward pass gave {'the same' if agrees else fixed(total)}."
        self._add(DIFFERENCE.format(w=w), [term], note)

    def _update(self, name: str, i: int, j: int) -> None:
        """One weight after Adam, and after the projection."""
        w = self.names[name][i, j]
        gradient, stepped, projected = (naming.format(w=w) for naming in (GRADIENT, STEPPED, PROJECTED))
        self.numbers[stepped] = self.example.stepped[name][i, j]
        self.numbers[projected] = self.example.projected[name][i, j]
        clipped = bool(self.numbers[stepped] != self.numbers[projected])

        g = operand(self.numbers[gradient], 6)
        numbers = f"{operand(self.numbers[w])} − {LEARNING_RATE} × {g} / (√({g}²) + 0.00000001)"
        note = "On the first step m̂ = g and v̂ = g², so only the sign of the gradient g matters."
        self._add(stepped, [Term("w − η·m̂ / (√v̂ + ε)", numbers, [w, gradient])], note, clipped)

        clip = "min" if self.numbers[w] < 0 else "max"  # the weights start with their proper signs
        term = replace(self._term(clip + "({}, 0)", [stepped]), symbols=f"{clip}(w, 0)")
        note = "Adam gave it the wrong sign, so it is clipped." if clipped else "It has the right sign, so it stays."
        self._add(projected, [term], note, clipped)

    def _losses(self) -> None:
        example = self.example
        self._add("L", [self._term("({} − {})² / 4", [f"y[{t}]", f"target[{t}]"], "loss", t) for t in example.steps])
        new_y = example.forward(example.projected).y
        errors = " + ".join(f"({operand(y)} − {operand(aim)})²" for y, aim in zip(new_y.flat, example.target.flat))
        note = (
            f"It was {fixed(example.loss)}. Every cut gives this same loss: "
            "Adam's first step uses only the gradient's signs, and here no cut changes one."
        )
        self._add("new L", [Term("Σ (new y − target)² / 4", f"({errors}) / 4")], note)


def fixed(x: float, decimals: int = 4) -> str:
    rounded = round(float(x), decimals) + 0.0  # adding 0 turns −0 into 0
    return f"{rounded:.{decimals}f}".replace("-", "−")


def short(x: float, decimals: int = 4) -> str:
    return fixed(x, decimals).rstrip("0").rstrip(".")


def operand(x: float, decimals: int = 4) -> str:
    """A number as it stands in a formula: in brackets if it is negative."""
    text = short(x, decimals)
    return f"({text})" if text.startswith("−") else text
