"""The worked example as four tables, in text for a terminal and in HTML for a notebook."""

from dataclasses import dataclass
from html import escape

from rnncount.core.arrays import Array
from rnncount.teaching.worked_example import LEARNING_RATE, WorkedExample, label, worked_example

_CELL_STYLE = "font-family:monospace;white-space:pre;text-align:right;padding:.15em .7em"


@dataclass(frozen=True)
class Section:
    title: str
    formulas: list[str]
    rows: list[list[str]]  # the first is the header
    result: str = ""

    def text(self) -> str:
        widths = [max(map(len, column)) for column in zip(*self.rows)]
        lines = [self.title, *(f"   {formula}" for formula in self.formulas)]
        for first, *rest in self.rows:
            cells = [first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]
            lines.append("  ".join(cells).rstrip())
        return "\n".join([*lines, self.result]).rstrip()

    def html(self) -> str:
        def row(tag: str, cells: list[str]) -> str:
            return "<tr>" + "".join(f'<{tag} style="{_CELL_STYLE}">{escape(cell)}</{tag}>' for cell in cells) + "</tr>"

        formulas = escape("\n".join(self.formulas))
        body = "".join(row("td", cells) for cells in self.rows[1:])
        table = f"<table><thead>{row('th', self.rows[0])}</thead><tbody>{body}</tbody></table>"
        return f"<h4>{escape(self.title)}</h4><pre>{formulas}</pre>{table}<p>{escape(self.result)}</p>"


class Explanation(WorkedExample):
    """The worked example's numbers, which show as tables."""

    def __repr__(self) -> str:
        return "\n\n".join([_setting(self), *(section.text() for section in _sections(self))])

    def _repr_html_(self) -> str:
        return "".join([f"<pre>{escape(_setting(self))}</pre>", *(section.html() for section in _sections(self))])


def explain() -> Explanation:
    """BPTT on three neurons and four steps, with every number. Print it, or end a notebook's cell with it.

    The numbers are its fields too. `net`, `u`, (4, 1, 2), and `target`, (4, 1, 1), are the problem. `trace` and `loss`
    are the forward pass, and `adjoints` the backward pass. `grads` is the sum of the four `shares`, and `differences`
    is the same by finite differences. `stepped` and `projected` are the weights after Adam and after the projection.

    >>> example = explain()
    >>> round(example.loss, 4), example.grads["W_fb"].round(4).tolist()
    (0.3278, [[-0.9725], [-0.0952], [0.0964]])
    """
    return Explanation(**vars(worked_example()))


def _numbers(values: Array) -> str:
    return " ".join(f"{x + 0.0:7.4f}" for x in values.ravel())  # adding 0 turns −0 into 0


def _setting(example: WorkedExample) -> str:
    net = example.net
    lines = [
        f"Neurons 0 and 1 are excitatory, neuron 2 is inhibitory. alpha = dt/tau = {net.alpha:g}; no noise.",
        f"u = {example.u[0, 0].tolist()} at every step.",
        *(f"{name} = {array.tolist()}" for name, array in net.params.items()),
    ]
    return "\n".join(lines)


def _sections(example: WorkedExample) -> list[Section]:
    return [_forward(example), _backward(example), _shares(example), _update(example)]


def _forward(example: WorkedExample) -> Section:
    trace = example.trace
    rows = [["t", "h", "gate", "r", "y", "target"]]
    for t in example.steps:
        gate = str(trace.gate[t, 0].astype(int))
        rows.append([str(t), _numbers(trace.h[t]), gate, *(_numbers(x[t]) for x in (trace.r, trace.y, example.target))])
    formulas = ["h = W r + W_in u + W_fb y;   r = (1 - alpha) r + alpha relu(h);   y = W_out r"]
    return Section(
        "1. Forward, from r = 0 and y = 0", formulas, rows, f"loss = mean (y - target)^2 = {example.loss:.6f}"
    )


def _backward(example: WorkedExample) -> Section:
    adjoints = example.adjoints
    columns = (example.dL_dy_direct, adjoints.dL_dy, adjoints.dL_dr, adjoints.dL_dh)
    rows = [["t", "direct", "dL_dy", "dL_dr", "dL_dh"]]
    for t in reversed(example.steps):
        rows.append([str(t), *(_numbers(column[t]) for column in columns)])
    formulas = [
        "dL_dy = direct + W_fb^T dL_dh[t+1], where direct = 2 (y - target) / 4",
        "dL_dr = W_out^T dL_dy + (1 - alpha) dL_dr[t+1] + W^T dL_dh[t+1]",
        "dL_dh = alpha gate dL_dr",
    ]
    return Section("2. Backward, from the last step", formulas, rows)


def _shares(example: WorkedExample) -> Section:
    rows = [["weight", *(f"t={t}" for t in example.steps), "gradient", "finite difference"]]
    for name, index in example.entries:
        shares = [_numbers(share[name][index]) for share in example.shares]
        totals = [f"{total[name][index]:.8f}" for total in (example.grads, example.differences)]
        rows.append([label((name, index)), *shares, *totals])
    formulas = ["W: dL_dh[t] r[t-1]^T;   W_in: dL_dh[t] u^T;   W_fb: dL_dh[t] y[t-1]^T;   W_out: dL_dy[t] r[t]^T"]
    return Section("3. Each step's share of each gradient", formulas, rows)


def _update(example: WorkedExample) -> Section:
    columns = (example.net.params, example.grads, example.stepped, example.projected)
    rows = [["weight", "before", "gradient", "after Adam", "projected", ""]]
    for name, index in example.entries:
        clipped = example.stepped[name][index] != example.projected[name][index]
        note = "wrong sign, so clipped" if clipped else ""
        rows.append([label((name, index)), *(_numbers(column[name][index]) for column in columns), note])
    title = f"4. One Adam step at learning rate {LEARNING_RATE}, then the sign projection"
    formulas = ["On the first step m_hat = g and v_hat = g^2, so each weight moves that far against its gradient"]
    return Section(title, formulas, rows, f"loss after the step = {example.loss_after:.6f}")
