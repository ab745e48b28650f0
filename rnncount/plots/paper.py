"""Figures of a counting network: the paper's three, its fixed points, and its pace."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.patches import Circle, Rectangle
from matplotlib.ticker import MaxNLocator

from rnncount.core.arrays import Array
from rnncount.core.errors import require
from rnncount.counting.analysis.behaviour import PACE_TOLERANCE, Behaviour, Grid
from rnncount.counting.analysis.study import Study
from rnncount.counting.task import TOLERANCE, counting_targets
from rnncount.plots.style import BLUE, MARKERS, NARROW, PALETTE, SKY, VERMILION, colours_for, new_figure, styled

_MAX_LABELLED_CELLS = 144
_POINTS_A_LINE = 120
_HALF_ARROW = 1.1  # standard deviations


@styled
def figure1(study: Study, title: str = "") -> Figure:
    """The task, the error and reaction time of every problem, and example counts, from the result of `analyze`.

    >>> import rnncount as rc
    >>> figure = rc.plots.figure1(rc.analyze(rc.load("paper"), lefts=[3, 8], rights=[4, 6]))
    """
    margins = {"left": 0.05, "right": 0.97, "bottom": 0.06, "top": 0.9, "wspace": 0.16, "hspace": 0.33}
    figure, (a, b, c, d) = new_figure(2, 2, 13.5, 10, title, gridspec_kw=margins)
    behaviour = _behaviour(study)
    _task(a, behaviour)
    _error_map(b, behaviour, "B")
    _heat_map(c, behaviour.grid, behaviour.reaction_ms, "C  Reaction time", "reaction time (ms)", ".0f")
    _example_counts(d, behaviour)
    return figure


@styled
def figure2(study: Study, title: str = "") -> Figure:
    """Activity in its first two components, and along the axes that decode L, R and the answer.

    >>> import rnncount as rc
    >>> figure = rc.plots.figure2(rc.analyze(rc.load("paper"), lefts=[3, 8], rights=[4, 6]))
    """
    margins = {"left": 0.055, "right": 0.98, "bottom": 0.11, "top": 0.91, "wspace": 0.22, "hspace": 0.3}
    figure, panels = new_figure(2, 3, 17, 9, title, gridspec_kw=margins)
    grid = _behaviour(study).grid
    lines = study.number_lines
    plane = lines.components.scores / lines.spread  # the plane in which the angle between the lines is measured
    shares = lines.components.explained
    shown = np.unique(np.geomspace(1, grid.n_steps, _POINTS_A_LINE).astype(int)) - 1
    styles = ["-" if trained else "--" for trained in grid.trained]
    columns = (
        ("left operand L", grid.u[:, 0], lines.left, grid.steps_per_count - 1, f"{grid.count_ms:g} ms"),
        ("right operand R", grid.u[:, 1], lines.right, -1, "the end"),
        (f"answer L {grid.settings.operator} R", grid.answers, lines.total, -1, "the end"),
    )
    for k, (name, values, axis, step, when) in enumerate(columns):
        top = panels[k]
        colours = colours_for(top, values, name)
        top.add_collection(LineCollection(list(plane[shown].swapaxes(0, 1)), colors=colours, lw=0.8, ls=styles))
        top.scatter(plane[step, :, 0], plane[step, :, 1], c=colours, s=22, zorder=3, edgecolors="k", linewidths=0.4)
        centre = plane[-1 if k == 2 else grid.steps_per_count - 1].mean(axis=0)
        _arrow(top, lines.directions[k], centre, VERMILION)
        if k == 1:
            _arrow(top, lines.directions[0], centre, "k", "-")
            crossing = f"black: L's line,\ncrossed at {lines.whitened_degrees:.0f}°"
            top.text(0.99, 0.99, crossing, ha="right", va="top", transform=top.transAxes)
        top.set_aspect("equal", adjustable="datalim")
        top.set(xlabel=f"PC1, scaled ({shares[0]:.1%} of variance)", ylabel=f"PC2, scaled ({shares[1]:.1%})")
        top.set_title(f"{'ABC'[k]}  By {name}; dots at {when}")

        bottom = panels[k + 3]
        paths = [np.column_stack([grid.time_ms[shown], decoded]) for decoded in axis.decoded[shown].T]
        bottom.add_collection(LineCollection(paths, colors=colours, lw=0.9, ls=styles))
        bottom.axvline(grid.count_ms, color="0.4", ls=":")
        bottom.autoscale_view()
        bottom.set(xlabel="time (ms)", ylabel=f"decoded {name}")
        bottom.set_title(f"{'DEF'[k]}  Decoded; r = {axis.correlation:.3f} at {when}")
    figure.supxlabel("Solid: trained. Dashed: held out. Arrows: the number rises. Dotted: the first count ends.")
    return figure


@styled
def figure3(study: Study, title: str = "") -> Figure:
    """Each problem's error, the regime that it ends in, and that regime's distance from the dominant one.

    >>> import rnncount as rc
    >>> figure = rc.plots.figure3(rc.analyze(rc.load("paper"), lefts=[3, 8], rights=[4, 6]))
    """
    margins = {"left": 0.04, "right": 0.985, "bottom": 0.11, "top": 0.81, "wspace": 0.2}
    figure, (a, b, c) = new_figure(1, 3, 18, 5.6, title, gridspec_kw=margins)
    grid = _behaviour(study).grid
    regimes = study.regimes
    _error_map(a, study.behaviour, "A")
    _heat_map(b, grid, regimes.label, "B  Final regime (0: dominant)", "label (no order)", "d")
    _heat_map(c, grid, regimes.distance, "C  Distance to the dominant regime", "neurons that differ", "d")
    return figure


def _behaviour(study: Study) -> Behaviour:
    require(isinstance(study, Study), f"expected the result of rnncount.analyze, not a {type(study).__name__}")
    return study.behaviour


def _arrow(axes: Axes, direction: Array, centre: Array, colour: str, style: str = "-|>") -> None:
    length = np.linalg.norm(direction)
    if length:
        half = _HALF_ARROW * direction / length
        arrow = {"arrowstyle": style, "color": colour, "lw": 3, "mutation_scale": 22}
        axes.annotate("", tuple(centre + half), tuple(centre - half), arrowprops=arrow, zorder=4, annotation_clip=False)
        axes.update_datalim([centre + half, centre - half])


def _error_map(axes: Axes, behaviour: Behaviour, letter: str) -> None:
    title = f"{letter}  Final error; {behaviour.correct.sum()} of {behaviour.correct.size} within {TOLERANCE}"
    highest = max(TOLERANCE, behaviour.error.max())
    _heat_map(axes, behaviour.grid, behaviour.error, title, "absolute error", ".2f", cmap="magma", vmin=0, vmax=highest)


def _heat_map(axes: Axes, grid: Grid, values: Array, title: str, unit: str, form: str, **options: Any) -> None:
    table = grid.table(values)
    labelled = table.size <= _MAX_LABELLED_CELLS
    cells = axes.pcolormesh(
        *(np.arange(n + 1) - 0.5 for n in table.shape[::-1]), table, **{"cmap": "cividis", **options}
    )
    cells.set_rasterized(not labelled)
    bar = axes.figure.colorbar(cells, ax=axes, label=unit, fraction=0.1, pad=0.03)
    if form == "d":
        bar.locator = MaxNLocator(integer=True)
    for axis, operands in ((axes.xaxis, grid.rights), (axes.yaxis, grid.lefts)):
        ticks = np.arange(0, len(operands), 1 + len(operands) // 14)
        axis.set_ticks(ticks, [f"{x:g}" for x in operands[ticks]])
    if labelled:
        light = cells.to_rgba(table)[..., :3].mean(axis=2) > 0.5
        for (i, j), value in np.ndenumerate(table):
            colour = "k" if light[i, j] else "w"
            axes.text(j, i, format(value, form), ha="center", va="center", fontsize=9, color=colour)
    axes.set(xlabel="right operand R", ylabel="left operand L")
    axes.set_title(title, y=1, pad=22)
    rows, columns = np.nonzero(grid.table(grid.trained))
    if rows.size:
        box: Any = (columns.min() - 0.5, rows.min() - 0.5), np.ptp(columns) + 1, np.ptp(rows) + 1
        axes.add_patch(Rectangle(*box, fill=False, color=SKY, lw=4, clip_on=False, zorder=3))
    key = "inside the blue outline: trained; outside: held out" if rows.size else "all held out"
    axes.text(0, 1.015, key, color=BLUE, va="bottom", transform=axes.transAxes)


def _example_counts(axes: Axes, behaviour: Behaviour) -> None:
    grid = behaviour.grid
    right = grid.rights[np.abs(grid.rights - 6).argmin()]
    chosen = np.flatnonzero(grid.u[:, 1] == right)
    for k, colour in zip(chosen, colours_for(axes, grid.u[chosen, 0], "left operand L")):
        axes.axhline(grid.answers[k], color=colour, lw=0.8, ls=":")
        axes.plot(grid.time_ms, behaviour.y[:, k], color=colour, lw=2)
    steps = np.maximum(np.rint(behaviour.reaction_ms[chosen] / grid.dt_ms).astype(int) - 1, 0)
    axes.plot(behaviour.reaction_ms[chosen], behaviour.y[steps, chosen], "k|", ms=11, mew=2, label="reaction time")
    status = "" if grid.trained[chosen].any() else ", all held out"
    axes.set(xlabel="time (ms)", ylabel="readout y (dotted: the answer)")
    axes.set_title(f"D  Counting L {grid.settings.operator} {right:g}{status}", y=1, pad=22)
    axes.legend(loc="lower right")


def _task(axes: Axes, behaviour: Behaviour) -> None:
    """One problem's target, with the readout if that problem was tested."""
    grid = behaviour.grid
    left, right = (7, 4) if grid.settings.strategy == "down" else (3, 4)
    u = np.array([[left, right]], float)
    delay = grid.dt_ms * round(grid.settings.count_delay_ms / grid.dt_ms)
    whole_steps = grid.settings.replace(count_ms=grid.dt_ms * grid.steps_per_count, count_delay_ms=delay)
    axes.plot(grid.time_ms, counting_targets(u, grid.n_steps, grid.dt_ms, whole_steps).ravel(), "0.5", label="target")
    for k in np.flatnonzero((grid.u == u).all(axis=1)):
        axes.plot(grid.time_ms, behaviour.y[:, k], color=BLUE, lw=2, label="readout")
    axes.set(xlabel="time (ms)", ylabel="count", xlim=(0, min(grid.time_ms[-1], 10 * grid.count_ms)))
    axes.set_title(f"A  The task: {left} {grid.settings.operator} {right}", y=1, pad=22)
    axes.legend(loc="center right")


@styled
def eigenvalues(study: Study, title: str = "") -> Figure:
    """The eigenvalues at every fixed point, and superposition's predictions beside the simulated answers.

    >>> import rnncount as rc
    >>> figure = rc.plots.eigenvalues(rc.analyze(rc.load("paper"), lefts=[3, 8], rights=[4, 6]))
    """
    figure, (spectrum, combined) = new_figure(2, 1, NARROW, 8.4, title)
    trained = _behaviour(study).grid.trained
    points = study.fixed_points
    for chosen, name, marker, colour in ((trained, "trained", "o", BLUE), (~trained, "held out", "+", VERMILION)):
        values = np.unique(points.eigenvalues[chosen & points.consistent].round(6))
        spectrum.plot(values.real, values.imag, marker, color=colour, mfc="none", label=name)
    radius = 1000 / study.network.dt_ms  # a step is stable if |1 + dt·eigenvalue| < 1
    spectrum.add_artist(Circle((-radius, 0), radius, fill=False, color="k", lw=1))
    spectrum.update_datalim([(0, 0)])
    spectrum.set(xlabel="real part (1/s); stable inside the black curve", ylabel="imaginary part (1/s)")
    spectrum.set_title(f"Eigenvalues: {points.stable.sum()} of {trained.size} fixed points\nexist and are stable")
    spectrum.legend()

    pairs = study.superposition
    combined.plot(pairs.predicted, pairs.actual, "+", color=VERMILION)
    if pairs.problem.size:
        combined.axline((pairs.actual[0],) * 2, slope=1, color="0.6", lw=1, zorder=0)
    combined.set(xlabel="readout of the combined training states", ylabel="simulated final readout")
    combined.set_title(f"Superposition: {pairs.problem.size} held-out problems\nin trained regimes")
    return figure


@styled
def pace(behaviours: Mapping[str, Behaviour]) -> Figure:
    """Mean reaction time against R, for up to six results of `evaluate`. A marker is hollow where some L is wrong.

    >>> import rnncount as rc
    >>> figure = rc.plots.pace({"counter": rc.evaluate(rc.load("counter"), lefts=[3], rights=range(1, 9))})
    """
    require(1 <= len(behaviours) <= len(PALETTE), f"pace draws 1 to {len(PALETTE)} networks, not {len(behaviours)}")
    figure, (axes,) = new_figure(1, 1, 9, 5.8)
    for (name, behaviour), colour, marker in zip(behaviours.items(), PALETTE, MARKERS):
        grid = behaviour.grid
        times = behaviour.reaction_by_right
        right = grid.table(behaviour.correct).all(axis=0)
        axes.plot(grid.rights, times, marker + "-", color=colour, mfc="w")
        axes.plot(grid.rights[right], times[right], marker, color=colour, label=name)
    taught = grid.count_ms * grid.table(grid.counts).mean(axis=0)
    slack = PACE_TOLERANCE * taught
    band = f"taught pace ± {PACE_TOLERANCE:.0%}"
    axes.fill_between(grid.rights, taught - slack, taught + slack, color="0.88", zorder=0, label=band)
    axes.axvline(grid.settings.max_right + 0.5, color="k", ls=":", label="held out from here")
    axes.set(xlabel="right operand R (hollow: some L is answered wrongly)", ylabel="mean reaction time (ms)")
    axes.legend()
    return figure
