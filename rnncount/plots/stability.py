"""The fixed points of a counting network: whether they are stable, and whether they superpose."""

import numpy as np
from matplotlib.figure import Figure

from rnncount.counting.analysis.study import Study
from rnncount.plots.style import BLUE, VERMILION, new_figure, styled


@styled
def eigenvalues(study: Study, title: str = "") -> Figure:
    """The eigenvalues at every fixed point, and superposition's predictions beside the simulated answers.

    >>> import rnncount as rc
    >>> figure = rc.plots.eigenvalues(rc.analyze(rc.load("paper"), lefts=[3, 8], rights=[4, 6]))
    """
    figure, (spectrum, combined) = new_figure(1, 2, 13, 5.5, title)
    points = study.fixed_points
    trained = study.behaviour.grid.trained
    for chosen, name, marker, colour in ((trained, "trained", "o", BLUE), (~trained, "held out", "x", VERMILION)):
        values = np.unique(points.eigenvalues[chosen & points.consistent].round(6))
        spectrum.plot(values.real, values.imag, marker, color=colour, mfc="none", label=name)
    spectrum.axvline(0, color="k", lw=1)
    spectrum.set(xlabel="real part (1/s); stable left of 0", ylabel="imaginary part (1/s)")
    spectrum.set_title(f"Eigenvalues: {points.stable.sum()} of {trained.size} fixed points exist and are stable")
    spectrum.legend()

    pairs = study.superposition
    combined.plot(pairs.predicted, pairs.actual, "x", color=VERMILION)
    if pairs.problem.size:
        combined.axline((pairs.actual[0],) * 2, slope=1, color="0.6", lw=1, zorder=0)
    combined.set(xlabel="readout of the combined training states", ylabel="simulated final readout")
    combined.set_title(f"Superposition: {pairs.problem.size} held-out problems in trained regimes")
    return figure
