"""Any network's training curve and weights."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from rnncount.core.arrays import Array
from rnncount.core.errors import require
from rnncount.plots.style import VERMILION, logarithmic, new_figure, styled
from rnncount.rnn.kinds import AnyNetwork, require_network

_PANELS_ACROSS = 3
_MEANINGS = {
    "W": ("from neuron", "to neuron"),
    "W_in": ("from input", "to neuron"),
    "W_fb": ("from output", "to neuron"),
    "W_out": ("from neuron", "to output"),
}


@styled
def loss_curve(losses: Any, kept_epoch: int | None = None, title: str = "", validation: Any = None) -> Figure:
    """The loss of each epoch, (stages, epochs), with the epoch that was kept and any `validation` losses.

    >>> import rnncount as rc
    >>> figure = rc.plots.loss_curve(rc.load("paper").provenance["losses"])
    """
    losses = np.array(losses, float, ndmin=2)
    require(losses.ndim == 2 and losses.size, f"losses has shape {losses.shape}, not (stages, epochs)")
    figure, (axes,) = new_figure(1, 1, 6.5, 4.2, title)
    n_stages, epochs = losses.shape
    epoch = np.arange(1, losses.size + 1)
    axes.plot(epoch, losses.ravel(), "-" if losses.size > 1 else "o", lw=1, label="training")
    if validation is not None:
        axes.plot(epoch, np.ravel(validation), lw=1, label="validation")
    if n_stages > 1:
        for stage in range(n_stages):
            axes.axvline(stage * epochs, color="0.8", lw=1, zorder=0)
            middle = (stage + 0.5) * epochs
            axes.text(
                middle, 1, f"{stage + 1}" if stage else "stage 1", ha="center", transform=axes.get_xaxis_transform()
            )
    if kept_epoch:
        axes.axvline((n_stages - 1) * epochs + kept_epoch, color=VERMILION, ls="--", label="weights kept")
    axes.set(xlabel="epoch", ylabel="loss")
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    if np.nanmin(losses) > 0 and np.nanmax(losses) > 2 * np.nanmin(losses):
        logarithmic(axes.yaxis)
        axes.set_ylabel("loss (logarithmic scale)")
    axes.legend(loc="best")
    return figure


@styled
def weights(net: AnyNetwork, title: str = "") -> Figure:
    """A panel for each of the network's arrays. A row of a matrix is what it feeds, and a column is what it reads.

    >>> import rnncount as rc
    >>> figure = rc.plots.weights(rc.load("counter"))
    """
    require_network(net)
    require(net.params, f"{net!r} has no arrays to draw")
    across = min(len(net.params), _PANELS_ACROSS)
    down = math.ceil(len(net.params) / across)
    figure, panels = new_figure(down, across, 5 * across, 4 * down, title)
    for axes, (name, array) in zip(panels, net.params.items()):
        axes.set_title(name)
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
        if array.ndim < 2:
            axes.plot(array.ravel(), "o", ms=4)
            axes.set(xlabel="entry", ylabel="value")
        else:
            _matrix(axes, array.reshape(len(array), -1), *_MEANINGS.get(name, ("column", "row")))
    for axes in panels[len(net.params) :]:
        axes.remove()
    return figure


def _matrix(axes: Axes, array: Array, columns: str, rows: str) -> None:
    limit = np.quantile(np.abs(array), 0.995) or 1
    image = axes.imshow(array, cmap="RdBu_r", vmin=-limit, vmax=limit, aspect="auto", interpolation="nearest")
    axes.figure.colorbar(image, ax=axes, ticks=[-limit, 0, limit], format="%.2g")
    axes.yaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    axes.set(xlabel=columns, ylabel=rows)
