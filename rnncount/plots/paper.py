"""The paper's figures 1 to 3, for any counting network."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.patches import Ellipse
from matplotlib.patheffects import withStroke
from matplotlib.ticker import MaxNLocator

from rnncount.core.arrays import Array
from rnncount.counting.analysis.behaviour import TOLERANCE, Behaviour, Grid, settings_of
from rnncount.counting.analysis.study import Study
from rnncount.counting.task import counting_targets
from rnncount.plots.style import BLUE, ORANGE, VERMILION, colours_for, new_figure, styled

_MAX_LABELLED_CELLS = 144
_POINTS_A_LINE = 400


@styled
def figure1(study: Study, title: str = "") -> Figure:
    figure, (a, b, c, d) = new_figure(2, 2, 13.5, 10, title)
    behaviour = study.behaviour
    _schematic(a, study)
    _error_map(b, behaviour, "B")
    _heat_map(c, behaviour.grid, behaviour.reaction_ms, "C  Reaction time", "reaction time (ms)", ".0f", cmap="cividis")
    _example_counts(d, study)
    return figure


@styled
def figure2(study: Study, title: str = "") -> Figure:
    figure, axes = new_figure(2, 3, 17, 9, title)
    lines, grid = study.number_lines, study.behaviour.grid
    L, R = grid.u.T
    shown = np.unique(np.geomspace(1, grid.n_steps, _POINTS_A_LINE).astype(int)) - 1
    plane, first = lines.components.scores, grid.steps_per_count - 1
    columns = (
        ("left operand L", L, lines.left),
        ("right operand R", R, lines.right),
        ("sum L + R", L + R, lines.total),
    )
    styles = ["-" if trained else "--" for trained in grid.trained]
    for k, (name, values, axis) in enumerate(columns):
        top, bottom = axes[k], axes[k + 3]
        colours, marked = colours_for(top, values, name), plane[first if k == 0 else -1]
        top.add_collection(LineCollection(list(plane[shown].swapaxes(0, 1)), colors=colours, lw=0.8, ls=styles))
        top.scatter(marked[:, 0], marked[:, 1], c=colours, s=22, zorder=3, edgecolors="k", linewidths=0.4)
        if length := np.linalg.norm(axis.weights / np.maximum(np.ptp(plane, axis=(0, 1)), 1e-12)):
            half = axis.weights / length * 0.2  # of the panel, whose two scales differ
            arrow = {"arrowstyle": "-|>", "color": VERMILION, "lw": 3, "mutation_scale": 22}
            centre = marked.mean(axis=0)
            top.annotate("", centre + half, centre - half, arrowprops=arrow, zorder=4, annotation_clip=False)
        share, when = lines.components.explained, f"{grid.count_ms:g} ms" if k == 0 else "the end"
        top.set(xlabel=f"PC1 ({share[0]:.1%} of variance)", ylabel=f"PC2 ({share[1]:.1%})")
        top.set_title(f"{'ABC'[k]}  By {name}; dots at {when}")

        colours_for(bottom, values, name)
        for b in range(len(values)):
            bottom.plot(grid.time_ms[shown], axis.decoded[shown, b], styles[b], color=colours[b], lw=0.9)
        bottom.axvline(grid.count_ms, color="0.4", ls=":")
        bottom.set(xlabel="time (ms)", ylabel=f"decoded {name}")
        bottom.set_title(f"{'DEF'[k]}  Along the arrow; r = {axis.correlation:.3f} at {when}")
    figure.supxlabel(
        "Solid: trained problems. Dashed: held out. Arrows: the decoded axes. Dotted: the first count ends."
    )
    return figure


@styled
def figure3(study: Study, title: str = "") -> Figure:
    figure, (a, b, c) = new_figure(1, 3, 18, 5.6, title)
    grid, regimes = study.behaviour.grid, study.regimes
    _error_map(a, study.behaviour, "A")
    _heat_map(b, grid, regimes.label, "B  Final active set (0: dominant)", "label (no order)", "d", cmap="cividis")
    _heat_map(c, grid, regimes.distance, "C  Distance to the dominant set", "neurons that differ", "d", cmap="viridis")
    return figure


def _error_map(axes: Axes, behaviour: Behaviour, letter: str) -> None:
    title = f"{letter}  Final error; {behaviour.correct.sum()} of {behaviour.correct.size} within {TOLERANCE}"
    highest = max(TOLERANCE, behaviour.error.max())
    _heat_map(axes, behaviour.grid, behaviour.error, title, "absolute error", ".2f", cmap="magma", vmin=0, vmax=highest)


def _heat_map(axes: Axes, grid: Grid, values: Array, title: str, unit: str, form: str, **options: Any) -> None:
    table = grid.table(values)
    image = axes.imshow(table, origin="lower", aspect="auto", **options)
    bar = axes.figure.colorbar(image, ax=axes, label=unit)
    if form == "d":
        bar.locator = MaxNLocator(integer=True)
    for axis, operands in ((axes.xaxis, grid.rights), (axes.yaxis, grid.lefts)):
        ticks = np.arange(0, len(operands), 1 + len(operands) // 14)
        axis.set_ticks(ticks, [f"{x:g}" for x in operands[ticks]])
    for (i, j), value in np.ndenumerate(table) if table.size <= _MAX_LABELLED_CELLS else ():
        colour = "k" if np.mean(image.to_rgba(np.array([value]))[0, :3]) > 0.5 else "w"
        axes.text(j, i, format(value, form), ha="center", va="center", fontsize=9, color=colour)
    axes.set(xlabel="right operand R", ylabel="left operand L")
    axes.set_title(title, pad=22)

    rows, columns = np.nonzero(grid.table(grid.trained))
    names = {"held out": (-0.5, table.shape[1] - 0.5)}
    if rows.size:
        x0, x1, y0, y1 = columns.min() - 0.5, columns.max() + 0.5, rows.min() - 0.5, rows.max() + 0.5
        outline = [withStroke(linewidth=5, foreground="w")]
        axes.plot([x0, x1, x1, x0, x0], [y0, y0, y1, y1, y0], color=BLUE, lw=2.5, path_effects=outline, clip_on=False)
        names = {"trained": (x0, x1), "held out": (x1, table.shape[1] - 0.5)}
    for name, (start, stop) in names.items():
        if stop > start:
            colour, above = BLUE if name == "trained" else VERMILION, axes.get_xaxis_transform()
            axes.text((start + stop) / 2, 1.015, name, ha="center", va="bottom", color=colour, transform=above)


def _example_counts(axes: Axes, study: Study) -> None:
    behaviour, grid = study.behaviour, study.behaviour.grid
    right = grid.rights[np.abs(grid.rights - 6).argmin()]
    chosen = np.flatnonzero(grid.u[:, 1] == right)
    for k, colour in zip(chosen, colours_for(axes, grid.u[chosen, 0], "left operand L")):
        axes.axhline(grid.u[k].sum(), color=colour, lw=0.8, ls=":")
        axes.plot(grid.time_ms, behaviour.y[:, k], color=colour, lw=2)
    steps = np.maximum(np.rint(behaviour.reaction_ms[chosen] / grid.dt_ms).astype(int) - 1, 0)
    axes.plot(behaviour.reaction_ms[chosen], behaviour.y[steps, chosen], "k|", ms=11, mew=2, label="reaction time")
    status = "" if grid.trained[chosen].any() else ", all held out"
    axes.set(xlabel="time (ms)", ylabel="readout y (dotted: the sum)", title=f"D  Counting L + {right:g}{status}")
    axes.legend(loc="lower right")


def _schematic(axes: Axes, study: Study) -> None:
    net, grid = study.network, study.behaviour.grid
    axes.set(xlim=(0, 10), ylim=(0, 10), title="A  Task and model")
    axes.axis("off")

    def arrow(start: tuple, end: tuple, label: str, at: tuple, bend: float = 0) -> None:
        style = {"arrowstyle": "-|>", "lw": 2, "color": "k", "connectionstyle": f"arc3,rad={bend}"}
        axes.annotate("", end, start, arrowprops=style)
        axes.text(at[0], at[1], label, ha="center")

    axes.add_patch(Ellipse((4.6, 7.6), 3.4, 3.4, fc="0.94", ec="0.4"))
    turn = np.arange(25) * 2.4
    dots = np.sqrt(np.arange(25) / 25) * 1.45 * np.array([np.cos(turn), np.sin(turn)]) + [[4.6], [7.6]]
    inhibitory = np.arange(25) % 5 == 2
    axes.plot(*dots[:, ~inhibitory], "^", color=ORANGE, ms=9, label=f"{net.n_excitatory} excitatory")
    axes.plot(*dots[:, inhibitory], "o", color=BLUE, ms=9, label=f"{net.n_neurons - net.n_excitatory} inhibitory")
    axes.legend(loc="center", bbox_to_anchor=(0.46, 0.54), ncols=2, handletextpad=0)
    box = {"boxstyle": "round,pad=0.4", "fc": "w", "ec": "0.4"}
    axes.text(0.8, 7.6, "L = 3\nR = 4", ha="center", va="center", bbox=box)
    axes.text(8.8, 7.6, "count y", ha="center", va="center", bbox=box)
    arrow((1.6, 7.6), (2.9, 7.6), "W_in", (2.2, 7.9))
    arrow((6.3, 7.6), (7.9, 7.6), "W_out", (7.1, 7.0))
    arrow((8.8, 8.1), (5.9, 8.8), "W_fb", (8.3, 9.3), 0.4)
    arrow((3.3, 8.7), (4.1, 9.25), "W", (2.9, 9.4), -1.4)

    inset, u = axes.inset_axes((0.1, 0.09, 0.85, 0.38)), np.array([[3.0, 4.0]])
    target = counting_targets(u, grid.n_steps, grid.count_ms / grid.steps_per_count, settings_of(net))
    inset.plot(grid.time_ms, target.ravel(), color="0.5", label="target for 3 + 4")
    for k in np.flatnonzero((grid.u == u).all(axis=1)):
        inset.plot(grid.time_ms, study.behaviour.y[:, k], color=BLUE, lw=2, label="readout")
    inset.set(xlabel="time (ms)", ylabel="count", xlim=(0, min(grid.time_ms[-1], 10 * grid.count_ms)))
    inset.legend(loc="lower right")
