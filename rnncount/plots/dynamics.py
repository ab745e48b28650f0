"""Activity in its principal components, with the fixed points among it, and their eigenvalues."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rnncount.core.arrays import Array
from rnncount.core.errors import require
from rnncount.core.pca import PrincipalComponents
from rnncount.plots.style import BLUE, GREEN, PALETTE, PURPLE, VERMILION, colours_for, new_figure, styled
from rnncount.rnn.analysis.fixed_points import FixedPoints

_MOST_TRIALS = 100


@styled
def trajectories(components: PrincipalComponents, title: str = "", colour_by: Any = None) -> Figure:
    """Each trial's path in pairs of the first three components, with a dot at its end. At most 100 are drawn.

    `components` comes from `pca` of rates (T, B, N). `colour_by` is a number or a name for each trial, (B,).

    >>> import rnncount as rc
    >>> r = rc.simulate(rc.load("paper"), [[3, 4], [8, 1]], 500, rng=0).r
    >>> figure = rc.plots.trajectories(rc.pca(r), colour_by=["3 + 4", "8 + 1"])
    """
    figure, planes = _planes(components, title, extra_panels=0)
    paths = _paths(components)
    colours = _colours(planes[-1][0], colour_by, components.scores.shape[1] if components.scores.ndim == 3 else 1)
    for axes, x, y in planes:
        for path, colour in zip(paths, colours):
            axes.plot(path[:, x], path[:, y], color=colour, lw=0.8, alpha=0.7)
            axes.plot(path[-1, x], path[-1, y], "o", color=colour, ms=4)
    return figure


@styled
def fixed_points(points: FixedPoints, components: PrincipalComponents, title: str = "") -> Figure:
    """The points among the trials' paths, in pairs of the first three components, and the points' eigenvalues.

    >>> import rnncount as rc
    >>> net = rc.load("counter")
    >>> r = rc.simulate(net, [[3, 4]], 1000, rng=0).r
    >>> figure = rc.plots.fixed_points(rc.fixed_points(net, [3, 4], r[::100]), rc.pca(r))
    """
    figure, planes = _planes(components, title, extra_panels=1)
    places = components.project(points.r)
    spectrum = figure.axes[-1]
    for axes, x, y in planes:
        for path in _paths(components):
            axes.plot(path[:, x], path[:, y], color="0.8", lw=0.6, zorder=0)
    for name, chosen, style in _kinds(points):
        for axes, x, y in planes:
            axes.plot(places[chosen, x], places[chosen, y], ls="", **style)
        values = points.eigenvalues[chosen].ravel()
        spectrum.plot(values.real, values.imag, ls="", **{**style, "ms": 4}, label=f"{name} ({chosen.sum()})")
    spectrum.axvline(0, color="k", lw=1)
    spectrum.set(xlabel="real part (1/s); growth right of 0", ylabel="imaginary part (1/s)", title="Eigenvalues")
    if len(points):
        figure.legend(loc="outside lower center", ncols=4, markerscale=2)
    else:
        figure.supxlabel("No fixed or slow point was found.")
    return figure


def _kinds(points: FixedPoints) -> list[tuple[str, Array, dict[str, Any]]]:
    unstable = points.fixed & (points.n_unstable > 0)
    neutral = points.fixed & ~unstable & ~points.stable
    kinds: list[tuple[str, Array, dict[str, Any]]] = [
        ("slow", ~points.fixed, {"marker": "o", "color": GREEN, "mfc": "none", "ms": 5}),
        ("neutral", neutral, {"marker": "s", "color": PURPLE, "ms": 5}),
        ("unstable", unstable, {"marker": "x", "color": VERMILION, "ms": 8, "mew": 1.5}),
        ("stable", points.stable, {"marker": "o", "color": BLUE, "ms": 9}),
    ]
    return [kind for kind in kinds if kind[1].any()]


def _planes(
    components: PrincipalComponents, title: str, extra_panels: int
) -> tuple[Figure, list[tuple[Axes, int, int]]]:
    """A figure with a labelled panel for each pair of components: (panel, x component, y component)."""
    require(isinstance(components, PrincipalComponents), "expected the result of rnncount.pca")
    require(len(components.axes) >= 2, "a picture needs at least two components")
    pairs = [(0, 1), (0, 2)] if len(components.axes) > 2 else [(0, 1)]
    n_panels = len(pairs) + extra_panels
    figure, panels = new_figure(1, n_panels, 1 + 5 * n_panels, 5.6, title)
    labels = [f"PC{k + 1} ({share:.1%} of variance)" for k, share in enumerate(components.explained)]
    for axes, (x, y) in zip(panels, pairs):
        axes.set(xlabel=labels[x], ylabel=labels[y])
    return figure, [(axes, *pair) for axes, pair in zip(panels, pairs)]


def _paths(components: PrincipalComponents) -> Array:
    """(trials, steps, components)"""
    scores = components.scores
    return scores.reshape(len(scores), -1, scores.shape[-1]).swapaxes(0, 1)[:_MOST_TRIALS]


def _colours(axes: Axes, values: Any, n_trials: int) -> list[Any]:
    """A colour for each trial, explained by a colour bar or a legend."""
    if values is None:
        return [PALETTE[trial % len(PALETTE)] for trial in range(n_trials)]
    values = np.asarray(values)
    require(values.shape == (n_trials,), f"colour_by has shape {values.shape}, but there are {n_trials} trials")
    if values.dtype.kind in "fiu":
        return list(colours_for(axes, values, ""))
    names, which = np.unique(values, return_inverse=True)
    colours = [PALETTE[k % len(PALETTE)] for k in range(len(names))]
    for name, colour in zip(names, colours):
        axes.plot([], [], color=colour, label=str(name))
    axes.figure.legend(loc="outside lower center", ncols=min(len(names), 6))
    return [colours[k] for k in which]
