"""Pictures of a sweep: how often each claim held, and how each measurement spreads over the seeds."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from rnncount.core.errors import require
from rnncount.plots.style import BLUE, MARKERS, PALETTE, new_figure, styled
from rnncount.sweeps.results import Spread, Tally

_PANELS_ACROSS = 4


@styled
def claims_held(tallies: Sequence[Tally]) -> Figure:
    """The share of seeds in which each claim held: the network met its criterion, and no control did.

    `tallies` are those of a sweep of the counting task.

    >>> import rnncount as rc
    >>> result = rc.sweep(rc.Settings(n_neurons=10, dt_ms=50, stages=(1,), epochs=1), [0], workers=1)
    >>> figure = claims_held(result.tallies)
    """
    require(tallies, "there are no tallies to draw: only a sweep that judges the counting claims has them")
    conditions = list(dict.fromkeys(tally.condition for tally in tallies))
    claims = list(dict.fromkeys(tally.claim for tally in tallies))
    figure, (axes,) = new_figure(1, 1, 12, min(1.8 + len(claims) * (0.28 + 0.09 * len(conditions)), 40))
    for k, condition in enumerate(conditions):
        own = [tally for tally in tallies if tally.condition == condition and tally.seeds]
        if not own:
            continue
        y = np.array([claims.index(tally.claim) for tally in own]) + 0.75 * ((k + 0.5) / len(conditions) - 0.5)
        percent = np.array([100 * tally.held / tally.seeds for tally in own])
        colour = PALETTE[k % len(PALETTE)]
        marker = MARKERS[(k + k // len(PALETTE)) % len(MARKERS)]
        axes.hlines(y, [100 * tally.low for tally in own], [100 * tally.high for tally in own], color=colour)
        axes.plot(percent, y, marker, color=colour, label=f"{condition} (n = {max(tally.seeds for tally in own)})")
    for row in range(0, len(claims), 2):
        axes.axhspan(row - 0.5, row + 0.5, color="0.95", zorder=0)
    axes.set_yticks(range(len(claims)), claims)
    label = "seeds in which the claim held (%), with 95% interval"
    axes.set(xlim=(-3, 103), ylim=(len(claims) - 0.5, -0.5), xlabel=label)
    if any(tally.seeds for tally in tallies):
        figure.legend(loc="outside upper center", ncols=min(len(conditions), 3))
    return figure


@styled
def spread_over_seeds(spreads: Sequence[Spread]) -> Figure:
    """A panel for each measured column: its median and range over the seeds, in each condition.

    >>> import rnncount as rc
    >>> settings = rc.recipe("general", n_neurons=5, epochs=1, trials_per_epoch=32)
    >>> result = rc.sweep(settings, [0, 1], task="flip-flop", measure=lambda net: net.W.max(), workers=1)
    >>> [axes.get_xlabel() for axes in spread_over_seeds(result.spreads).axes]
    ['final_loss', 'measure']
    """
    require(spreads, "there are no spreads to draw: no run of the sweep has finished")
    conditions = list(dict.fromkeys(spread.condition for spread in spreads))
    columns = list(dict.fromkeys(spread.column for spread in spreads))
    across = min(len(columns), _PANELS_ACROSS)
    down = math.ceil(len(columns) / across)
    width = 1 + 0.1 * max(map(len, conditions)) + 3.2 * across
    height = 0.5 + down * (1.3 + 0.35 * len(conditions))
    figure, panels = new_figure(down, across, width, height, "Median and range over seeds", sharey=True)
    for axes, column in zip(panels, columns):
        own = [spread for spread in spreads if spread.column == column]
        y = [conditions.index(spread.condition) for spread in own]
        axes.hlines(y, [spread.least for spread in own], [spread.most for spread in own], color=BLUE)
        axes.plot([spread.median for spread in own], y, "o", color=BLUE)
        axes.set_yticks(range(len(conditions)), conditions)
        axes.set(xlabel=column, ylim=(len(conditions) - 0.5, -0.5))
        axes.locator_params(axis="x", nbins=4)
    for axes in panels[len(columns) :]:
        axes.set_visible(False)
    return figure
