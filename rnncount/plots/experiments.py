"""Figures for experiments: sweeps, and the pace of counting."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from rnncount.counting.analysis.behaviour import Behaviour
from rnncount.counting.sweep import Tally
from rnncount.plots.style import MARKERS, PALETTE, new_figure, styled


@styled
def claims_held(tallies: Sequence[Tally]) -> Figure:
    conditions, claims = (list(dict.fromkeys(names)) for names in zip(*((t.condition, t.claim) for t in tallies)))
    figure, (axes,) = new_figure(1, 1, 12, min(1.5 + len(claims) * (0.28 + 0.09 * len(conditions)), 40))
    for k, condition in enumerate(conditions):
        own = [t for t in tallies if t.condition == condition and t.seeds]
        if own:
            y = np.arange(len(own)) + 0.75 * ((k + 0.5) / len(conditions) - 0.5)
            colour, label = PALETTE[k % len(PALETTE)], f"{condition} (n = {own[0].seeds})"
            axes.hlines(y, [100 * t.low for t in own], [100 * t.high for t in own], color=colour)
            axes.plot([100 * t.held / t.seeds for t in own], y, MARKERS[k % len(MARKERS)], color=colour, label=label)
    for row in range(0, len(claims), 2):
        axes.axhspan(row - 0.5, row + 0.5, color="0.95", zorder=0)
    axes.set_yticks(range(len(claims)), claims)
    axes.set(
        xlim=(-3, 103), ylim=(len(claims) - 0.5, -0.5), xlabel="seeds in which the claim held (%), with 95% interval"
    )
    if any(t.seeds for t in tallies):
        figure.legend(loc="outside upper center", ncols=min(len(conditions), 3))
    return figure


@styled
def pace(behaviours: Mapping[str, Behaviour]) -> Figure:
    """Mean reaction time against R for several networks. Hollow markers show an R at which some L is wrong."""
    figure, (axes,) = new_figure(1, 1, 9, 5.8)
    for (name, behaviour), colour, marker in zip(behaviours.items(), PALETTE, MARKERS):
        grid, times = behaviour.grid, behaviour.reaction_by_right
        right = grid.table(behaviour.correct).all(axis=0)
        axes.plot(grid.rights, times, marker + "-", color=colour, mfc="w")
        axes.plot(grid.rights[right], times[right], marker, color=colour, label=name)
    taught = grid.count_ms * grid.rights
    axes.fill_between(grid.rights, 0.85 * taught, 1.15 * taught, color="0.88", zorder=0, label="taught pace ± 15%")
    axes.axvline(grid.u[grid.trained, 1].max() + 0.5, color="k", ls=":", label="held out from here")
    axes.set(xlabel="right operand R (hollow: some L is answered wrongly)", ylabel="mean reaction time (ms)")
    axes.legend()
    return figure
