"""The page's two views, put with their numbers, the style sheet and the scripts into one HTML file.

One walks through the worked example. The other has the adjoint against lag in a random network, as its gain grows.
"""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib.resources import files
from itertools import combinations
from string import Template
from typing import Any

import numpy as np

from rnncount.core.arrays import Array, flatten
from rnncount.rnn.network import Network
from rnncount.teaching.credit import adjoints_of_last_readout, cosine, relative_error
from rnncount.teaching.explorer import formulas
from rnncount.teaching.explorer.formulas import PATH_OF, PATHS, Cuts, Sheet
from rnncount.teaching.worked_example import LEARNING_RATE

ALL_CUTS = [Cuts(paths, window) for n in range(4) for paths in combinations(PATHS, n) for window in (0, 2, 1)]
GAINS = np.arange(31) / 10
LONGEST_LAG = 40
_MARGIN = 10  # an adjoint within this factor of its first size has neither vanished nor exploded
_NEURONS = 100
_TRIALS = 64  # with 8, chance turns the verdict on tanh back and forth as the gain rises


@dataclass(frozen=True)
class Frame:
    """What one press of Next works out, and what the page says about it."""

    stage: str
    caption: str
    new: Sequence[str]  # the names of the values that become known
    chosen: str  # the one whose formula is shown
    blocks: Sequence[tuple[str, str]] = (("Weights", "{}"),)  # a title, and a value's name with {} for the weight


def explorer_html() -> str:
    """The whole page. It fetches nothing."""
    # `vars` gives the fields of a dataclass.
    data = json.dumps(_page_data(), default=vars, ensure_ascii=False, separators=(",", ":"))
    scripts = "\n".join(map(_read, ("panels.js", "graph.js", "main.js")))
    page = Template(_read("page.html"))
    return page.substitute(style=_read("page.css"), data=data, scripts=scripts, lag=LONGEST_LAG, margin=_MARGIN)


def _read(name: str) -> str:
    return files(__package__).joinpath(name).read_text("utf-8")


def _page_data() -> dict[str, Any]:
    """`values` are those with nothing cut. Each position of the switches is a variant, and lists those that differ."""
    uncut = Sheet(Cuts())
    example = uncut.example
    in_time = {symbol: names for symbol, names in uncut.names.items() if symbol not in PATH_OF}
    return {
        "steps": [{symbol: [*names[t]] for symbol, names in in_time.items()} for t in example.steps],
        "weights": [
            {"label": uncut.names[name][index], "array": name, "index": index, "path": PATH_OF[name]}
            for name, index in example.entries
        ],
        "differences": flatten(example.differences).round(4).tolist(),
        "frames": list(frames(uncut)),
        "values": uncut.values,
        "variants": [_variant(Sheet(cuts), uncut) for cuts in ALL_CUTS],
        "gains": gain_curves(random_network()),
        "margin": _MARGIN,
    }


def _variant(sheet: Sheet, uncut: Sheet) -> dict[str, Any]:
    example = sheet.example
    total = len(example.entries)
    error = relative_error(example.grads, example.differences)
    angle = cosine(example.grads, example.differences)
    differ = f"{len(sheet.wrong)} of {total} differ: error {error:.0%}, cosine {angle:.3f}."
    return {
        **vars(sheet.cuts),
        "cutEdges": [f"{path}-{t}" for path in PATHS for t in example.steps[1:] if sheet.cuts.is_cut(path, t)],
        "values": {name: value for name, value in sheet.values.items() if value != uncut.values[name]},
        "gradient": flatten(example.grads).round(4).tolist(),
        "verdict": differ if sheet.wrong else f"All {total} agree.",
    }


def frames(sheet: Sheet) -> Iterator[Frame]:
    example = sheet.example

    def in_graph(stage: str, symbol: str, t: int, caption: str) -> Frame:
        new = [*sheet.names[symbol][t]]
        return Frame(stage, f"Step {t}: {caption}", new, new[len(new) // 2])  # the middle neuron's gate will shut

    def of_weights(stage: str, caption: str, blocks: dict[str, str], shown: str, t: int = 0) -> Frame:
        namings = {title: naming.format(w="{}", t=t) for title, naming in blocks.items()}
        new = [naming.format(w) for naming in namings.values() for name in PATH_OF for w in sheet.names[name].flat]
        followed = "W_out[0, 2]" if stage == "Projection" else "W_in[0, 0]"  # the first is the one that is clipped
        return Frame(stage, caption, new, shown.format(w=followed, t=t), [*namings.items()])

    for t in example.steps:
        yield in_graph("Forward", "h", t, "each neuron adds up its drive, h = W·r + W_in·u + W_fb·y.")
        yield in_graph("Forward", "r", t, f"each rate moves a share α = {example.net.alpha:g} of the way to relu(h).")
        yield in_graph("Forward", "y", t, "the readout y is a weighted sum of the rates.")
    yield Frame("Forward", "The loss L is the mean squared error over the steps.", ["L"], "L")

    for t in reversed(example.steps):
        y_fed = "only the loss" if t == example.steps[-1] else "the loss and the next h"
        r_fed = "only y" if t == example.steps[-1] else "y, the next r and the next h"
        yield in_graph("Backward", "dL_dy", t, f"an adjoint collects from all that its value fed. y fed {y_fed}.")
        yield in_graph("Backward", "dL_dr", t, f"r fed {r_fed}.")
        yield in_graph("Backward", "dL_dh", t, "h fed r, but only where its gate was open.")

    for t in example.steps:
        caption = f"Step {t}: every step uses the same weights, so each adds its share to the gradient."
        blocks = {f"Step {t}'s share": formulas.SHARE, "Sum so far": formulas.SUM}
        yield of_weights("Sum", caption, blocks, formulas.SHARE, t)
    caption = "To check the sum, nudge each weight and watch the loss. This finite difference is the true gradient."
    blocks = {"Gradient": formulas.GRADIENT, "Finite difference": formulas.DIFFERENCE}
    yield of_weights("Sum", caption, blocks, formulas.DIFFERENCE)

    caption = f"Adam moves each weight against its gradient, with the learning rate η = {LEARNING_RATE}."
    yield of_weights("Adam", caption, {"Gradient": formulas.GRADIENT, "After Adam": formulas.STEPPED}, formulas.STEPPED)

    caption = "Neuron 2 is inhibitory, so its outgoing weights must stay at or below 0, and all others at or above."
    blocks = {"After Adam": formulas.STEPPED, "Projected": formulas.PROJECTED}
    projection = of_weights("Projection", caption, blocks, formulas.PROJECTED)
    yield projection
    caption = "Run the network again with the new weights, and compare the loss."
    yield Frame("Projection", caption, ["new L"], "new L", projection.blocks)


def random_network() -> Network:
    """At a gain of 1, its slowest mode just makes up for the leak. α is 0.5, and there is no input or feedback.

    The readout reads that mode alone. A random one would also start faster modes, whose decay would hide the balance.
    """
    W = np.random.default_rng(0).normal(size=(_NEURONS, _NEURONS))
    eigenvalues, left_vectors = np.linalg.eig(W.T)
    slowest = eigenvalues.real.argmax()  # with this seed it is real
    W /= eigenvalues[slowest].real
    W_out = left_vectors[None, :, slowest].real
    absent = np.zeros((_NEURONS, 1))
    return Network(W=W, W_in=absent, W_fb=absent, W_out=W_out, dt_ms=50)


def adjoint_by_lag(net: Network, gain: float, activation: str) -> Array:
    """Its size at each lag, as a multiple of the size at lag 0."""
    r0 = np.random.default_rng(1).uniform(-1, 1, (_TRIALS, _NEURONS))
    no_input = np.zeros((_TRIALS, 1))
    no_noise = np.zeros((LONGEST_LAG + 1, _TRIALS, _NEURONS))
    adjoints = adjoints_of_last_readout(net.replace(W=gain * net.W, activation=activation), no_input, no_noise, r0)
    lengths = np.linalg.norm(adjoints.dL_dr[::-1], axis=2)
    size = np.exp(np.log(lengths).mean(axis=1))  # a plain mean would follow the one trial that explodes most
    return size / size[0]


def gain_curves(net: Network) -> list[dict[str, Any]]:
    def curve(gain: float, activation: str) -> dict[str, Any]:
        size = adjoint_by_lag(net, gain, activation)
        last = size[-1]
        verdict = "vanishes" if last < 1 / _MARGIN else "explodes" if last > _MARGIN else "survives"
        detail = f"× {last ** (1 / LONGEST_LAG):.2f} a step, × {last:.2g} in {LONGEST_LAG} steps"
        return {"log10": np.log10(size).round(3).tolist(), "verdict": verdict, "detail": detail}

    return [{"text": f"{g:.1f}", "curves": {name: curve(g, name) for name in ("linear", "tanh")}} for g in GAINS]
