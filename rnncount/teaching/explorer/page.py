"""The walk through the example, put with its numbers, the style sheet and the scripts into one HTML file."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib.resources import files
from itertools import combinations
from string import Template
from typing import Any

import numpy as np

from rnncount.core.arrays import flatten
from rnncount.teaching.credit import cosine, relative_error
from rnncount.teaching.explorer import formulas, gain
from rnncount.teaching.explorer.formulas import (
    PATH_OF,
    PATHS,
    Cuts,
    Value,
    agrees,
    at,
    entries_at,
    fixed,
    graph_values,
    weight_values,
)
from rnncount.teaching.worked_example import LEARNING_RATE, WorkedExample, label, worked_example

WINDOWS = (0, 2, 1)
_SCRIPTS = ("panels.js", "graph.js", "main.js")
_FOLLOWED = "W_in[0, 0]"  # the weight whose formulas are shown until the reader chooses another
_CLIPPED = "W_out[0, 2]"


@dataclass(frozen=True)
class Block:
    """One number for each weight, laid out as the four matrices."""

    title: str
    naming: str  # the name of each value, with {} for the weight


@dataclass(frozen=True)
class Frame:
    """What one press of Next works out, and what the page says about it."""

    stage: str
    caption: str
    new: Sequence[str]  # the names of the values that become known
    chosen: str  # the one whose formula is shown
    blocks: Sequence[Block] = (Block("Weights", formulas.WEIGHT),)


def explorer_html() -> str:
    """The whole page. It fetches nothing."""
    # `vars` gives the fields of a dataclass.
    data = json.dumps(page_data(), default=vars, ensure_ascii=False, separators=(",", ":"))
    scripts = "\n".join(map(_read, _SCRIPTS))
    page = Template(_read("page.html"))
    return page.substitute(
        style=_read("page.css"), data=data, scripts=scripts, lag=gain.LONGEST_LAG, margin=gain.MARGIN
    )


def page_data() -> dict[str, Any]:
    """`values` are those with nothing cut. Each position of the switches is a variant, and lists those that differ."""
    example = worked_example()
    values = values_of(example, Cuts())
    return {
        "steps": [_names_at(example, t) for t in example.steps],
        "weights": [
            {"label": label((name, index)), "array": name, "index": index, "path": PATH_OF[name]}
            for name, index in example.entries
        ],
        "differences": flatten(example.differences).round(4).tolist(),
        "frames": frames(example),
        "values": values,
        "variants": [_variant(cuts, values) for cuts in all_cuts()],
        "gains": _gains(),
        "margin": gain.MARGIN,
    }


def all_cuts() -> list[Cuts]:
    subsets = [paths for count in range(len(PATHS) + 1) for paths in combinations(PATHS, count)]
    return [Cuts(paths, window) for paths in subsets for window in WINDOWS]


def values_of(example: WorkedExample, cuts: Cuts) -> dict[str, Value]:
    return {value.name: value for value in (*graph_values(example, cuts), *weight_values(example))}


def _read(name: str) -> str:
    return files(__package__).joinpath(name).read_text("utf-8")


def _names_at(example: WorkedExample, t: int) -> dict[str, list[str]]:
    names = {symbol: [at(symbol, t)] for symbol in ("target", "y", "dL_dy")}
    names["u"] = entries_at("u", t, example.net.n_inputs)
    for symbol in ("r", "dL_dr", "h", "dL_dh"):
        names[symbol] = entries_at(symbol, t, example.net.n_neurons)
    return names


def _variant(cuts: Cuts, uncut: dict[str, Value]) -> dict[str, Any]:
    example = worked_example(cuts.backward)
    return {
        "paths": cuts.paths,
        "window": cuts.window,
        "cutEdges": [f"{path}-{t}" for path in PATHS for t in example.steps[1:] if cuts.is_cut(path, t)],
        "values": {name: value for name, value in values_of(example, cuts).items() if value != uncut[name]},
        "gradient": flatten(example.grads).round(4).tolist(),
        "verdict": _verdict(example),
    }


def _verdict(example: WorkedExample) -> str:
    total = len(example.entries)
    wrong = sum(not agrees(example, entry) for entry in example.entries)
    if not wrong:
        return f"All {total} agree."
    error = relative_error(example.grads, example.differences)
    angle = fixed(cosine(example.grads, example.differences), 3)
    return f"{wrong} of {total} differ: error {error:.0%}, cosine {angle}."


def _gains() -> list[dict[str, Any]]:
    net = gain.random_network()
    return [
        {"text": f"{g:.1f}", "curves": {name: _curve(gain.adjoint_by_lag(net, g, name)) for name in gain.ACTIVATIONS}}
        for g in gain.GAINS
    ]


def _curve(curve: gain.Curve) -> dict[str, Any]:
    return {
        "log10": np.log10(curve.size).round(3).tolist(),
        "verdict": curve.verdict,
        "detail": f"× {curve.factor:.2f} a step, × {curve.size[-1]:.2g} in {gain.LONGEST_LAG} steps",
    }


def frames(example: WorkedExample) -> list[Frame]:
    return [*_forward(example), *_backward(example), *_sum_over_time(example), *_update(example)]


def _forward(example: WorkedExample) -> Iterator[Frame]:
    N = example.net.n_neurons
    for t in example.steps:
        h = entries_at("h", t, N)
        r = entries_at("r", t, N)
        y = at("y", t)
        yield Frame("Forward", f"Step {t}: each neuron adds up its drive, h = W·r + W_in·u + W_fb·y.", h, h[1])
        yield Frame(
            "Forward", f"Step {t}: each rate moves a share α = {example.net.alpha:g} of the way to relu(h).", r, r[1]
        )
        yield Frame("Forward", f"Step {t}: the readout y is a weighted sum of the rates.", [y], y)
    yield Frame("Forward", "The loss L is the mean squared error over the steps.", ["L"], "L")


def _backward(example: WorkedExample) -> Iterator[Frame]:
    N = example.net.n_neurons
    for t in reversed(example.steps):
        dL_dy = at("dL_dy", t)
        dL_dr = entries_at("dL_dr", t, N)
        dL_dh = entries_at("dL_dh", t, N)
        last = t == example.steps[-1]
        y_fed = "only the loss" if last else "the loss and the next h"
        r_fed = "only y" if last else "y, the next r and the next h"
        yield Frame(
            "Backward", f"Step {t}: an adjoint collects from all that its value fed. y fed {y_fed}.", [dL_dy], dL_dy
        )
        yield Frame("Backward", f"Step {t}: r fed {r_fed}.", dL_dr, dL_dr[1])
        yield Frame("Backward", f"Step {t}: h fed r, but only where its gate was open.", dL_dh, dL_dh[1])


def _weight_frame(example: WorkedExample, stage: str, caption: str, blocks: list[Block], chosen: str) -> Frame:
    new = [block.naming.format(label(entry)) for block in blocks for entry in example.entries]
    return Frame(stage, caption, new, chosen, blocks)


def _sum_over_time(example: WorkedExample) -> Iterator[Frame]:
    for t in example.steps:
        blocks = [Block(f"Step {t}'s share", formulas.share_name(t)), Block("Sum so far", formulas.sum_name(t))]
        caption = f"Step {t}: every step uses the same weights, so each adds its share to the gradient."
        yield _weight_frame(example, "Sum", caption, blocks, formulas.share_name(t).format(_FOLLOWED))
    blocks = [Block("Gradient", formulas.GRADIENT), Block("Finite difference", formulas.DIFFERENCE)]
    caption = "To check the sum, nudge each weight and watch the loss. This finite difference is the true gradient."
    yield _weight_frame(example, "Sum", caption, blocks, formulas.DIFFERENCE.format(_FOLLOWED))


def _update(example: WorkedExample) -> Iterator[Frame]:
    stepped = Block("After Adam", formulas.STEPPED)
    blocks = [Block("Gradient", formulas.GRADIENT), stepped]
    caption = f"Adam moves each weight against its gradient, with the learning rate η = {LEARNING_RATE}."
    yield _weight_frame(example, "Adam", caption, blocks, formulas.STEPPED.format(_FOLLOWED))

    blocks = [stepped, Block("Projected", formulas.PROJECTED)]
    caption = "Neuron 2 is inhibitory, so its outgoing weights must stay at or below 0, and all others at or above."
    yield _weight_frame(example, "Projection", caption, blocks, formulas.PROJECTED.format(_CLIPPED))
    yield Frame(
        "Projection", "Run the network again with the new weights, and compare the loss.", ["new L"], "new L", blocks
    )
