"""Any network's training curve and weights, and what a nudge does: Jacobians, eigenvectors and Lyapunov exponents."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rnncount.core.arrays import Array, finite_array
from rnncount.core.errors import require
from rnncount.plots.style import BLUE, NARROW, ORANGE, VERMILION, logarithmic, new_figure, styled
from rnncount.rnn.analysis.fixed_points import FixedPoints
from rnncount.rnn.analysis.linear import Jacobians
from rnncount.rnn.network import CellNetwork, require_network

_PANELS_ACROSS = 3
_WHOLE: dict[str, Any] = {"nbins": 6, "integer": True, "min_n_ticks": 1}  # ticks for an axis that counts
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
    for stage in range(1, n_stages):
        axes.axvline(stage * epochs, color="0.8", lw=1, zorder=0, label="a new stage" if stage == 1 else "")
    if kept_epoch:
        axes.axvline((n_stages - 1) * epochs + kept_epoch, color=VERMILION, ls="--", label="weights kept")
    axes.set(xlabel="epoch", ylabel="loss")
    axes.locator_params("x", **_WHOLE)
    if np.nanmin(losses) > 0 and np.nanmax(losses) > 2 * np.nanmin(losses):
        logarithmic(axes.yaxis)
        axes.set_ylabel("loss (logarithmic scale)")
    axes.legend(loc="best")
    return figure


@styled
def weights(net: CellNetwork, title: str = "") -> Figure:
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
        if array.ndim < 2:
            axes.plot(array.ravel(), "o", ms=4)
            axes.locator_params("x", **_WHOLE)
            axes.set(xlabel="entry", ylabel="value")
        else:
            _matrix(axes, array.reshape(len(array), -1), *_MEANINGS.get(name, ("column", "row")))
    for axes in panels[len(net.params) :]:
        axes.remove()
    return figure


def _matrix(axes: Axes, array: Array, columns: str, rows: str, quantile: float = 0.995) -> None:
    """The colours reach as far as that `quantile` of the entries' sizes."""
    limit = np.quantile(np.abs(array), quantile) or 1
    image = axes.imshow(array, cmap="RdBu_r", vmin=-limit, vmax=limit, aspect="auto", interpolation="nearest")
    axes.figure.colorbar(image, ax=axes, ticks=[-limit, 0, limit], format="%.2g")
    axes.locator_params(**_WHOLE)
    axes.set(xlabel=columns, ylabel=rows)


@styled
def jacobians(found: Jacobians, title: str = "") -> Figure:
    """The two Jacobians at one state. The identity is taken off the first, since it would hide the rest.

    >>> import rnncount as rc
    >>> figure = rc.plots.jacobians(rc.jacobians(rc.load("counter"), [3, 4], np.ones(100)))
    """
    require(isinstance(found, Jacobians), "expected the result of rnncount.jacobians")
    S = found.state.shape[-1]
    require(found.state.size == S * S, f"a picture shows the Jacobians at one state, not at {found.state.size // S**2}")
    figure, (by_state, by_input) = new_figure(2, 1, NARROW, 7.6, title, height_ratios=[3, 2])
    _matrix(by_state, found.state.reshape(S, S) - np.eye(S), "nudged state", "state that it moves in a step", 1)
    _matrix(by_input, found.input.reshape(S, -1), "nudged input", "state that it moves in a step", 1)
    by_state.set_title("The state's Jacobian, less the identity")
    by_input.set_title("The input's Jacobian")
    return figure


@styled
def eigenvectors(point: FixedPoints, title: str = "", *, mode: int = 0) -> Figure:
    """The right and left eigenvectors of one mode of one point, such as `points[0]`. Mode 0 has the largest real part.

    >>> import rnncount as rc
    >>> figure = rc.plots.eigenvectors(rc.fixed_points(rc.load("counter"), [3, 4], np.ones((1, 100)))[0])
    """
    require(isinstance(point, FixedPoints), "expected the result of rnncount.fixed_points")
    require(len(point) == 1, f"a picture shows one point, such as points[0], not {len(point)}")
    S = point.state.shape[1]
    require(isinstance(mode, int | np.integer) and 0 <= mode < S, f"mode must be from 0 to {S - 1}, not {mode!r}")
    multiplier = point.multipliers[0, mode]
    factor = f"{multiplier:.4f}".replace("j", "i") if multiplier.imag else f"{multiplier.real:.4f}"
    figure, panels = new_figure(2, 1, NARROW, 6, title or f"The mode with the multiplier {factor}", sharex=True)
    names = ("Right: the direction in which it moves", "Left: what sets it going")
    for axes, name, both in zip(panels, names, (point.eigenvectors, point.left_eigenvectors)):
        vector = both[0, :, mode]
        axes.bar(np.arange(S), vector.real, color=BLUE, label="real part")
        if multiplier.imag:
            axes.plot(vector.imag, ".", color=ORANGE, label="imaginary part")
            axes.legend()
        axes.set(title=name, ylabel="weight")
    panels[1].set_xlabel("number of the state")
    panels[1].locator_params("x", **_WHOLE)
    return figure


@styled
def lyapunov(exponents: Any, title: str = "", *, per: str = "second") -> Figure:
    """Lyapunov exponents in order. For a network without a time step, pass `per="step"`.

    >>> import rnncount as rc
    >>> figure = rc.plots.lyapunov([0.9, 0.0, -14.6])
    """
    exponents = np.asarray(exponents)
    require(exponents.ndim == 1 and exponents.size, f"exponents has shape {exponents.shape}, but it must be (k,)")
    lost = exponents == -np.inf  # a step forgets that direction outright
    shown = finite_array("exponents", exponents[~lost])
    figure, (axes,) = new_figure(1, 1, NARROW, 4, title)
    axes.axhline(0, color="k", lw=1)
    axes.plot(1 + np.flatnonzero(~lost), shown, "o", color=BLUE)
    axes.set(xlabel="exponent, largest first" + (f" ({lost.sum()} at −∞)" if lost.any() else ""))
    axes.set(ylabel=f"growth of a nudge (per {per})", title="Lyapunov exponents: above 0, nudges grow")
    axes.locator_params("x", **_WHOLE)
    return figure
