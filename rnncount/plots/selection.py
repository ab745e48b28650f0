"""The two pictures of Mante et al. (2013): the mean paths in each context, and the selection vectors."""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from rnncount.core.arrays import Array
from rnncount.core.errors import require
from rnncount.plots.style import BLUE, GREEN, NARROW, VERMILION, new_figure, styled
from rnncount.tasks.context_decision import FEATURES
from rnncount.tasks.selection import Context, Selection

_SHADES = ("Greys", "Blues")
_COLOURS = ("k", BLUE)
_DOT_EVERY = 3  # steps


@styled
def contexts(found: Selection, title: str = "") -> Figure:
    """The mean paths during the stimulus, with the line attractor: a row for each cue, a column for each feature.

    `found` is the `selection` of a study of the context-dependent decision.

    >>> import rnncount as rc
    >>> net = rc.train(rc.recipe("general", epochs=1, n_neurons=10, dt_ms=100), "context-decision").network
    >>> figure = rc.plots.contexts(rc.analyze_task(net, n_trials=8, starts=1).selection)
    """
    _require_selection(found)
    figure, panels = new_figure(2, 2, NARROW, 7.2, title, sharex=True, sharey="col")
    strongest = np.abs(found.coherences).max()
    for context, row in zip(found.contexts, (panels[:2], panels[2:])):
        line = (context.line.state - context.centre) @ context.axes.T
        for feature, axes in enumerate(row):
            for coherence, path in zip(found.coherences, context.paths[feature]):
                places = (path[::-_DOT_EVERY] - context.centre) @ context.axes.T
                shade = colormaps[_SHADES[feature]](0.4 + 0.6 * abs(coherence) / strongest)
                face = shade if coherence > 0 else "w"
                axes.plot(places[:, 0], places[:, 1 + feature], "o-", color=shade, mfc=face, ms=4, lw=1)
            axes.plot(line[:, 0], line[:, 1 + feature], "x", color=VERMILION, ms=5)
            axes.set(title=f"{FEATURES[context.cued].capitalize()} cued", ylabel=f"{FEATURES[feature]} axis")
    for axes in panels[2:]:
        axes.set_xlabel("choice 2 ← → choice 1")
    keys = {
        "evidence for choice 1": Line2D([], [], color="k", marker="o"),
        "evidence for choice 2": Line2D([], [], color="k", marker="o", mfc="w"),
        "darker: stronger evidence": Line2D([], [], color="0.6"),
        "slow points": Line2D([], [], color=VERMILION, marker="x", ls=""),
    }
    figure.legend(keys.values(), keys, loc="outside lower center", ncols=2)
    return figure


@styled
def selection_vectors(found: Selection, title: str = "") -> Figure:
    """For each cue: the line attractor, its selection vector, and where a push of each kind of evidence falls back to.

    The line and the pushes make their true angles with the selection vector, and the pushes have their true lengths.
    So the places to which they fall back are true too. The other angles are not.

    >>> import rnncount as rc
    >>> net = rc.train(rc.recipe("general", epochs=1, n_neurons=10, dt_ms=100), "context-decision").network
    >>> figure = rc.plots.selection_vectors(rc.analyze_task(net, n_trials=8, starts=1).selection)
    """
    _require_selection(found)
    figure, panels = new_figure(2, 1, NARROW, 7.6, title)
    for axes, context in zip(panels, found.contexts):
        cued = FEATURES[context.cued]
        axes.set(xticks=[], yticks=[])
        if not context.has_line:
            axes.set(title=f"{cued.capitalize()} cued: no line attractor", frame_on=False)
            continue
        _draw_selection(axes, context)
        counts = f"counts {context.ratio:.1f} times as much" if context.ratio > 0 else "leads the wrong way"
        axes.set(title=f"{cued.capitalize()} cued: {cued} {counts}", xlabel="choice 2 ← along the line → choice 1")
    keys = {
        "line attractor": Line2D([], [], color=VERMILION, lw=3),
        "selection vector": Line2D([], [], color=GREEN, lw=3),
        **{f"push of {feature}": Line2D([], [], color=colour, lw=2) for feature, colour in zip(FEATURES, _COLOURS)},
        "falling back to the line": Line2D([], [], color="0.4", ls="--", marker="o", lw=1),
    }
    figure.legend(keys.values(), keys, loc="outside lower center", ncols=2)
    return figure


def _draw_selection(axes: Axes, context: Context) -> None:
    tilt = _angle(context.selection, context.direction)
    lengths = np.linalg.norm(context.pushes, axis=1)
    pushes = [
        length * _towards(tilt + _angle(context.selection, push)) for length, push in zip(lengths, context.pushes)
    ]
    landings = context.taken / (context.selection @ context.direction)
    size = lengths.max()

    axes.axhline(0, color=VERMILION, lw=3, zorder=0)
    _arrow(axes, size * _towards(tilt), GREEN, 3)
    for push, landing, colour in zip(pushes, landings, _COLOURS):
        _arrow(axes, push, colour, 2)
        axes.plot([push[0], landing], [push[1], 0], "--o", color=colour, lw=1, markevery=[1])
    axes.update_datalim([(size, -size / 8)])
    axes.set_aspect("equal", "datalim")
    axes.spines[["left", "bottom"]].set_visible(False)


def _angle(a: Array, b: Array) -> float:
    return float(np.arccos(np.clip(a @ b / (np.linalg.norm(a) * np.linalg.norm(b) or 1), -1, 1)))


def _towards(angle: float) -> Array:
    return np.array([np.cos(angle), np.sin(angle)])


def _arrow(axes: Axes, tip: Array, colour: str, width: float) -> None:
    style = {"arrowstyle": "-|>", "color": colour, "lw": width, "shrinkA": 0, "shrinkB": 0}
    axes.annotate("", tuple(tip), (0, 0), arrowprops=style)
    axes.update_datalim([tip])


def _require_selection(found: Selection) -> None:
    require(isinstance(found, Selection), "expected the `selection` of a study of the task context-decision")
