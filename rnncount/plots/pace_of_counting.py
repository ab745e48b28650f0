"""The pace of counting, for several networks."""

from collections.abc import Mapping

from matplotlib.figure import Figure

from rnncount.core.errors import require
from rnncount.counting.analysis.behaviour import PACE_TOLERANCE, Behaviour
from rnncount.plots.style import MARKERS, PALETTE, new_figure, styled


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
