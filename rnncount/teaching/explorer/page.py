"""Puts the numbers, the style sheet and the scripts into one HTML file."""

import json
from importlib.resources import files
from itertools import combinations
from string import Template
from typing import Any

import numpy as np

from rnncount.core.arrays import flatten
from rnncount.teaching.credit import cosine, relative_error
from rnncount.teaching.explorer import gain
from rnncount.teaching.explorer.cuts import PATHS, Cuts
from rnncount.teaching.explorer.formulas import Value, at, entries_at, fixed
from rnncount.teaching.explorer.frames import frames
from rnncount.teaching.explorer.passes import graph_values
from rnncount.teaching.explorer.weights import PATH_OF, agrees, weight_values
from rnncount.teaching.worked_example import WorkedExample, label, worked_example

WINDOWS = (0, 2, 1)
_SCRIPTS = ("dom.js", "graph.js", "panels.js", "gain.js", "main.js")


def explorer_html() -> str:
    """The whole page. It fetches nothing."""
    # `vars` gives the fields of a dataclass.
    data = json.dumps(page_data(), default=vars, ensure_ascii=False, separators=(",", ":"))
    scripts = "\n".join(map(_read, _SCRIPTS))
    return Template(_read("page.html")).substitute(style=_read("page.css"), data=data, scripts=scripts)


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
