"""Figures for experiments: sweeps, and the pace of counting."""

from collections.abc import Mapping

from matplotlib.figure import Figure

from rnncount.counting.analysis.behaviour import Behaviour
from rnncount.plots.style import MARKERS, PALETTE, new_figure, styled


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
