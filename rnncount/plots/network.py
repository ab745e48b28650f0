"""Any network's training curve and weights."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rnncount.core.arrays import Array
from rnncount.core.errors import require
from rnncount.plots.style import VERMILION, logarithmic, new_figure, styled
from rnncount.rnn.kinds import require_network
from rnncount.rnn.network import Network


@styled
def loss_curve(losses: Any, kept_epoch: int | None = None, title: str = "", validation: Any = None) -> Figure:
    """The loss of each epoch, (stages, epochs), with the epoch that was kept and any `validation` losses.

    >>> import rnncount as rc
    >>> figure = rc.plots.loss_curve(rc.load("paper").provenance["losses"])
    """
    losses = np.array(losses, float, ndmin=2)
    require(losses.ndim == 2 and losses.size, f"losses has shape {losses.shape}, not (stages, epochs)")
    figure, (axes,) = new_figure(1, 1, 10, 5, title)
    n_stages, epochs = losses.shape
    epoch = np.arange(1, losses.size + 1)
    axes.plot(epoch, losses.ravel(), "-" if losses.size > 1 else "o", lw=1, label="training")
    if validation is not None:
        axes.plot(epoch, np.ravel(validation), lw=1, label="validation")
    if n_stages > 1:
        for stage in range(n_stages):
            axes.axvline(stage * epochs, color="0.8", lw=1, zorder=0)
            middle = (stage + 0.5) * epochs
            axes.text(middle, 1, f"stage {stage + 1}", ha="center", transform=axes.get_xaxis_transform())
    if kept_epoch:
        axes.axvline((n_stages - 1) * epochs + kept_epoch, color=VERMILION, ls="--", label="weights kept")
    if (losses > 0).any():
        logarithmic(axes.yaxis)
    axes.set(xlabel="epoch", ylabel="loss")
    axes.legend(loc="upper right" if n_stages == 1 else "center")
    return figure


@styled
def weights(net: Network, title: str = "") -> Figure:
    """W, and beside it the weights that come from the inputs and go to and from the outputs, a row for each neuron.

    >>> import rnncount as rc
    >>> figure = rc.plots.weights(rc.load("counter"))
    """
    require_network(net)
    strips = {"W_in": (net.W_in, "input"), "W_fb": (net.W_fb, "output"), "W_out": (net.W_out.T, "output")}
    if net.b is not None:
        strips["b"] = (net.b[:, None], "")
    widths = [7, *[1.2] * len(strips)]
    figure, panels = new_figure(1, len(widths), 14, 7, title, width_ratios=widths, sharey=True)
    _matrix(panels[0], net.W, bar_aspect=42)
    panels[0].set(xlabel="from neuron", ylabel="neuron", title="W")
    for axes, (name, (array, columns)) in zip(panels[1:], strips.items()):
        _matrix(axes, array, bar_aspect=7)
        ticks = range(0, array.shape[1], 1 + array.shape[1] // 7) if columns else []
        axes.set(xlabel=columns, xticks=ticks, title=name)
    if (net.W[:, : net.n_excitatory] >= 0).all() and (net.W[:, net.n_excitatory :] <= 0).all():
        panels[0].set_title("W (dashed: the inhibitory neurons start)")
        panels[0].axvline(net.n_excitatory - 0.5, color="k", ls="--", lw=1)
        for axes in panels:
            axes.axhline(net.n_excitatory - 0.5, color="k", ls="--", lw=1)
    return figure


def _matrix(axes: Axes, array: Array, bar_aspect: float) -> None:
    limit = np.quantile(np.abs(array), 0.995) or 1
    image = axes.imshow(array, cmap="RdBu_r", vmin=-limit, vmax=limit, aspect="auto", interpolation="nearest")
    bar = axes.figure.colorbar(
        image, ax=axes, location="bottom", aspect=bar_aspect, ticks=[-limit, 0, limit], format="%.2g"
    )
    bar.ax.tick_params(labelsize=9)
