"""Activity in its principal components, with its fixed points and cycles, and the two pictures of Mante et al."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Circle

from rnncount.core.arrays import Array
from rnncount.core.errors import require
from rnncount.core.pca import PrincipalComponents
from rnncount.plots.style import (
    BLUE,
    GREEN,
    NARROW,
    ORANGE,
    PALETTE,
    PURPLE,
    VERMILION,
    colours_for,
    new_figure,
    styled,
)
from rnncount.rnn.analysis.cycles import LimitCycle
from rnncount.rnn.analysis.fixed_points import FixedPoints
from rnncount.tasks.decisions import FEATURES
from rnncount.tasks.selection import Context, Selection

_MOST_TRIALS = 100
_MARKS: dict[str, dict[str, Any]] = {
    "slow": {"marker": "o", "color": GREEN, "mfc": "none", "ms": 5},
    "neutral": {"marker": "s", "color": PURPLE, "ms": 5},
    "undecided": {"marker": "D", "color": ORANGE, "ms": 6},
    "unstable": {"marker": "x", "color": VERMILION, "ms": 8, "mew": 1.5},
    "stable": {"marker": "o", "color": BLUE, "ms": 9},
}
_LINE: dict[str, Any] = {"color": GREEN, "lw": 3}  # a line attractor, in every figure
_SHADES = ("Greys", "Blues")
_COLOURS = ("k", BLUE)
_DOT_EVERY = 3  # steps


@styled
def trajectories(components: PrincipalComponents, title: str = "", colour_by: Any = None) -> Figure:
    """Each trial's path in pairs of the first three components, with a star at its end. At most 100 are drawn.

    `components` comes from `pca` of rates (T, B, N). `colour_by` is a number or a name for each trial, (B,).

    >>> import rnncount as rc
    >>> r = rc.simulate(rc.load("paper"), [[3, 4], [8, 1]], 500, rng=0).r
    >>> figure = rc.plots.trajectories(rc.pca(r), colour_by=["3 + 4", "8 + 1"])
    """
    pairs = _pairs(components)
    figure, panels = new_figure(len(pairs), 1, NARROW, 1.2 + 3.2 * len(pairs), title)
    colours = _colours(panels[-1], colour_by, components.scores.shape[1] if components.scores.ndim == 3 else 1)
    for axes, pair in zip(panels, pairs):
        paths = _draw_paths(axes, components, pair, colours)
        axes.scatter(paths[:, -1, 0], paths[:, -1, 1], 80, colours[: len(paths)], marker="*", ec="k", lw=0.5, zorder=3)
        axes.plot(*paths[:, 0].T, "k^", ms=6, zorder=3)
    panels[-1].plot([], [], "k^", ms=6, label="start of a trial")
    panels[-1].plot([], [], "*", color="0.7", ms=9, mec="k", mew=0.5, label="end of a trial")
    figure.legend(loc="outside lower center", ncols=2)
    return figure


@styled
def fixed_points(
    points: FixedPoints, components: PrincipalComponents, title: str = "", *, line: FixedPoints | None = None
) -> Figure:
    """The points among the trials' paths, in pairs of the first three components, and the points' multipliers.

    `components` comes from `pca` of the trials' `r`. The points of a `line` are joined, as a line attractor.

    >>> import rnncount as rc
    >>> net = rc.load("counter")
    >>> r = rc.simulate(net, [[3, 4]], 1000, rng=0).r
    >>> figure = rc.plots.fixed_points(rc.fixed_points(net, [3, 4], r[::100]), rc.pca(r))
    """
    require(isinstance(points, FixedPoints), "expected the result of rnncount.fixed_points")
    pairs = _pairs(components)
    figure, (first,) = new_figure(1, 1, NARROW, 7.6, title)
    grid = figure.add_gridspec(2, len(pairs), height_ratios=[3, 2])
    first.set_subplotspec(grid[0, :])
    *planes, spectrum = [first, *(figure.add_subplot(grid[1, k]) for k in range(len(pairs)))]
    places = components.project(points.r if points.r.shape[1:] == components.mean.shape else points.state)
    for axes, (x, y) in zip(planes, pairs):
        _draw_paths(axes, components, (x, y))
        if line is not None:
            along = components.project(line.r)
            axes.plot(along[:, x], along[:, y], label="line attractor" if axes is first else "", alpha=0.6, **_LINE)
    for kind, mark in _MARKS.items():
        chosen = points.kinds == kind
        if not chosen.any():
            continue
        for axes, (x, y) in zip(planes, pairs):
            axes.plot(places[chosen, x], places[chosen, y], ls="", **mark)
        first.lines[-1].set_label(f"{kind} ({chosen.sum()})")
        values = points.multipliers[chosen].ravel()
        spectrum.plot(values.real, values.imag, ls="", **{**mark, "ms": 3, "mew": 0.8})
    spectrum.add_artist(Circle((0, 0), 1, fill=False, color="k", lw=1))
    spectrum.update_datalim([(1, 0)])  # not the whole circle: at a small time step the multipliers crowd near 1
    spectrum.autoscale_view()
    spectrum.set(title="Multipliers", xlabel="real part", ylabel="imaginary part", aspect="equal", adjustable="datalim")
    if len(points) or line is not None:
        figure.legend(loc="outside lower center", ncols=3)
    else:
        figure.supxlabel("No fixed or slow point was found.")
    return figure


@styled
def limit_cycle(cycle: LimitCycle, components: PrincipalComponents, title: str = "") -> Figure:
    """A cycle among the trials' paths, in the first two components, and the readout over two turns of it.

    >>> import rnncount as rc
    >>> ring = rc.Network([[1.5, -2], [2, 1.5]], [[1.0], [0]], [[0.0], [0]], [[1.0, 0]], activation="tanh", dt_ms=10)
    >>> r = rc.simulate(ring, [[0.0]], 300, rng=0).r
    >>> figure = rc.plots.limit_cycle(rc.limit_cycles(ring, [0.0], r[-1])[0], rc.pca(r, 2))
    """
    require(isinstance(cycle, LimitCycle), "expected one of the cycles that rnncount.limit_cycles lists")
    figure, (plane, readout) = new_figure(2, 1, NARROW, 7, title, height_ratios=[2, 1])
    _draw_paths(plane, components, _pairs(components)[0])
    plane.lines[-1].set_label("trials")
    places = components.project(np.vstack([cycle.r, cycle.r[:1]]))
    plane.plot(places[:, 0], places[:, 1], ".-", color=PURPLE, lw=2, label="the cycle, with a dot for each step")

    period = cycle.period_ms or cycle.period_steps
    unit = "ms" if cycle.period_ms else "steps"
    plane.set_title(f"A limit cycle with a period of {period:,.1f} {unit}")
    time = np.arange(len(cycle.y)) * period / cycle.period_steps
    readout.plot(np.append(time, time + period), np.vstack([cycle.y, cycle.y]))
    readout.set(xlabel=f"time ({unit})", ylabel="readout")
    figure.legend(loc="outside lower center", ncols=2)
    return figure


def _pairs(components: PrincipalComponents) -> list[tuple[int, int]]:
    require(isinstance(components, PrincipalComponents), "expected the result of rnncount.pca")
    require(len(components.axes) >= 2, "a picture needs at least two components")
    return [(0, 1), (0, 2)] if len(components.axes) > 2 else [(0, 1)]


def _draw_paths(axes: Axes, components: PrincipalComponents, pair: tuple[int, int], colours: Any = None) -> Array:
    """The trials' paths in a pair of components, grey unless each has a colour. They are returned as (B, T, 2)."""
    scores = components.scores[..., list(pair)]
    paths = scores.reshape(len(scores), -1, 2).swapaxes(0, 1)[:_MOST_TRIALS]
    for trial, path in enumerate(paths):
        axes.plot(*path.T, color=colours[trial] if colours else "0.75", lw=0.8, alpha=0.7, zorder=0)
    xlabel, ylabel = (f"PC{k + 1} ({components.explained[k]:.0%} of variance)" for k in pair)
    axes.set(xlabel=xlabel, ylabel=ylabel)
    return paths


def _colours(axes: Axes, values: Any, n_trials: int) -> list[Any]:
    """A colour for each trial, explained by a colour bar or a legend."""
    if values is None:
        axes.plot([], [], color="0.5", label="a colour for each trial")
        return [PALETTE[trial % len(PALETTE)] for trial in range(n_trials)]
    values = np.asarray(values)
    require(values.shape == (n_trials,), f"colour_by has shape {values.shape}, but there are {n_trials} trials")
    if values.dtype.kind in "fiu":
        return list(colours_for(axes, values, ""))
    names, which = np.unique(values, return_inverse=True)
    colours = [PALETTE[k % len(PALETTE)] for k in range(len(names))]
    for name, colour in zip(names, colours):
        axes.plot([], [], color=colour, label=str(name))
    return [colours[k] for k in which]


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
                arrows = ">-" if coherence > 0 else "<-"
                axes.plot(places[:, 0], places[:, 1 + feature], arrows, color=shade, ms=4, lw=1)
            axes.plot(line[:, 0], line[:, 1 + feature], ls="", **_MARKS["slow"])
            axes.set(title=f"{FEATURES[context.cued].capitalize()} cued", ylabel=f"{FEATURES[feature]} axis")
    for axes in panels[2:]:
        axes.set_xlabel("choice 2 ← → choice 1")
    keys = {
        "evidence for choice 1": Line2D([], [], color="k", marker=">"),
        "evidence for choice 2": Line2D([], [], color="k", marker="<"),
        "darker: stronger evidence": Line2D([], [], color="0.6"),
        "slow points": Line2D([], [], ls="", **_MARKS["slow"]),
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
        "line attractor": Line2D([], [], **_LINE),
        "selection vector": Line2D([], [], color=ORANGE, lw=3),
        **{f"push of {feature}": Line2D([], [], color=colour, lw=2) for feature, colour in zip(FEATURES, _COLOURS)},
        "falling back to the line": Line2D([], [], color="0.4", ls="--", marker="v", lw=1),
    }
    figure.legend(keys.values(), keys, loc="outside lower center", ncols=2)
    return figure


def _draw_selection(axes: Axes, context: Context) -> None:
    lengths = np.linalg.norm(context.pushes, axis=1)
    vectors = np.array([context.direction, *context.pushes])
    norms = np.linalg.norm(vectors, axis=1) * np.linalg.norm(context.selection)
    tilt, *turns = np.arccos(np.clip(vectors @ context.selection / np.where(norms, norms, 1), -1, 1))
    landings = context.taken / (context.selection @ context.direction)
    size = lengths.max()

    axes.axhline(0, zorder=0, **_LINE)
    _arrow(axes, size, tilt, ORANGE, 3)
    for length, turn, landing, colour in zip(lengths, turns, landings, _COLOURS):
        push = _arrow(axes, length, tilt + turn, colour, 2)
        axes.plot([push[0], landing], [push[1], 0], "--v", color=colour, lw=1, markevery=[1])
    axes.update_datalim([(size, -size / 8)])
    axes.set_aspect("equal", "datalim")
    axes.spines[["left", "bottom"]].set_visible(False)


def _arrow(axes: Axes, length: float, angle: float, colour: str, width: float) -> Array:
    """An arrow from the origin, and its tip."""
    tip = length * np.array([np.cos(angle), np.sin(angle)])
    style = {"arrowstyle": "-|>", "color": colour, "lw": width, "shrinkA": 0, "shrinkB": 0}
    axes.annotate("", tuple(tip), (0, 0), arrowprops=style)
    axes.update_datalim([tip])
    return tip


def _require_selection(found: Selection) -> None:
    require(isinstance(found, Selection), "expected the `selection` of a study of the task context-decision")
