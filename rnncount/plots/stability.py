"""The fixed points of a counting network: whether they are stable, and whether they superpose."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Circle

from rnncount.counting.analysis.study import Study
from rnncount.plots.style import BLUE, NARROW, VERMILION, new_figure, styled


@styled
def eigenvalues(study: Study, title: str = "") -> Figure:
    """The eigenvalues at every fixed point, and superposition's predictions beside the simulated answers.

    >>> import rnncount as rc
    >>> figure = rc.plots.eigenvalues(rc.analyze(rc.load("paper"), lefts=[3, 8], rights=[4, 6]))
    """
    figure, (spectrum, combined) = new_figure(2, 1, NARROW, 8.4, title)
    points = study.fixed_points
    trained = study.behaviour.grid.trained
    for chosen, name, marker, colour in ((trained, "trained", "o", BLUE), (~trained, "held out", "x", VERMILION)):
        values = np.unique(points.eigenvalues[chosen & points.consistent].round(6))
        spectrum.plot(values.real, values.imag, marker, color=colour, mfc="none", label=name)
    radius = 1000 / study.network.dt_ms  # a step is stable if |1 + dt·eigenvalue| < 1
    spectrum.add_artist(Circle((-radius, 0), radius, fill=False, color="k", lw=1))
    spectrum.update_datalim([(0, 0)])
    spectrum.set(xlabel="real part (1/s); stable inside the black curve", ylabel="imaginary part (1/s)")
    spectrum.set_title(f"Eigenvalues: {points.stable.sum()} of {trained.size} fixed points\nexist and are stable")
    spectrum.legend()

    pairs = study.superposition
    combined.plot(pairs.predicted, pairs.actual, "x", color=VERMILION)
    if pairs.problem.size:
        combined.axline((pairs.actual[0],) * 2, slope=1, color="0.6", lw=1, zorder=0)
    combined.set(xlabel="readout of the combined training states", ylabel="simulated final readout")
    combined.set_title(f"Superposition: {pairs.problem.size} held-out problems\nin trained regimes")
    return figure
