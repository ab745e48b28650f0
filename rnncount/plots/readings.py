"""Which findings each reading of the counting paper's method gives."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from rnncount.core.arrays import Array
from rnncount.plots.style import new_figure, styled


@styled
def findings_by_reading(met: Mapping[str, Array], findings: Sequence[str]) -> Figure:
    """`met` gives each reading's (seeds, findings) booleans. A cell shows how many of its seeds met the criterion."""
    counts = np.array([table.sum(axis=0) for table in met.values()]).T
    seeds = np.array([len(table) for table in met.values()])
    figure, (axes,) = new_figure(1, 1, 5 + 1.05 * len(met), 1.6 + 0.42 * len(findings))
    image = axes.imshow(100 * counts / seeds, cmap="Blues", vmin=0, vmax=100, aspect="auto")
    for (row, column), count in np.ndenumerate(counts):
        colour = "w" if count > 0.6 * seeds[column] else "k"
        axes.text(column, row, f"{count}/{seeds[column]}", ha="center", va="center", color=colour)
    axes.set_xticks(range(len(met)), list(met), fontsize=11)
    axes.set_yticks(range(len(findings)), findings)
    axes.xaxis.tick_top()
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    figure.colorbar(image, ax=axes, label="seeds that met the criterion (%)", pad=0.02)
    return figure
