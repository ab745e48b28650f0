"""Figures of the recursive transformers."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator

from rnncount.core.arrays import Array
from rnncount.core.pca import PrincipalComponents
from rnncount.core.statistics import wilson_interval
from rnncount.plots.style import BLUE, MARKERS, new_figure, styled
from rnncount.recursive.evaluation import Curve
from rnncount.recursive.inspection import AttentionMap
from rnncount.recursive.tokens import VOCABULARY

_LEGEND = "^ start    ; end    $ # marks    > continue    ! stop    _ padding"
_MAX_LABELS = 80


@styled
def digit_embeddings(components: PrincipalComponents, title: str) -> Figure:
    figure, panels = new_figure(1, 2, 11, 5.4, f"{title}: digit embeddings")
    for axes, other in zip(panels, (1, 2)):
        x = components.scores[:, 0]
        y = components.scores[:, other]
        axes.plot(x, y, "o-", color="0.8", mfc=BLUE, mec=BLUE, ms=20)
        for digit in range(10):
            axes.text(x[digit], y[digit], str(digit), color="w", weight="bold", ha="center", va="center")
        share = components.explained
        axes.set(xlabel=f"PC1 ({share[0]:.0%} of variance)", ylabel=f"PC{other + 1} ({share[other]:.0%})")
        axes.margins(0.1)
    return figure


@styled
def attention(passes: Mapping[str, Sequence[AttentionMap]], title: str) -> Figure:
    """A row of heat maps for each pass."""
    maps = [(name, entry) for name, entries in passes.items() for entry in entries]
    side = min(max(3.4, 0.17 * len(maps[0][1].keys)), 7)
    columns = len(maps) // len(passes)
    figure, panels = new_figure(len(passes), columns, side * columns + 1, side * len(passes) + 1.3, title)
    for axes, (name, entry) in zip(panels, maps):
        image = axes.imshow(entry.weights, cmap="viridis", vmin=0, vmax=1, aspect="auto")
        for axis, text in ((axes.xaxis, entry.keys), (axes.yaxis, entry.queries)):
            if len(text) <= _MAX_LABELS:
                axis.set_ticks(range(len(text)), list(text), fontsize=9)
        axes.tick_params(length=0)
        row_name = "token written" if entry.name.startswith("cross") else "token attending"
        axes.set(title=f"{name}: {entry.name}", xlabel="token read", ylabel=row_name)
    figure.colorbar(image, ax=panels, label="attention, mean over heads", aspect=40)
    figure.supxlabel(f"Tokens are as the model sees them.    {_LEGEND}", fontsize=11)
    return figure


@styled
def accuracy(curves: Mapping[str, tuple[int, Mapping[str, Curve]]], title: str) -> Figure:
    """For each x label: the most that training saw, and a curve for each kind of problem."""
    figure, panels = new_figure(1, len(curves), 6.5 * len(curves), 4.8, title)
    for axes, (name, (trained, kinds)) in zip(panels, curves.items()):
        lowest = 92.0
        for (kind, points), marker in zip(kinds.items(), MARKERS):
            x, correct, total = np.array(points).T
            low, high = 100 * np.array([wilson_interval(k, n) for k, n in zip(correct, total)]).T
            (line,) = axes.plot(x, 100 * correct / total, marker=marker, ms=5, label=kind)
            axes.vlines(x, low, high, color=line.get_color(), alpha=0.4)
            lowest = min(lowest, low.min())
        axes.axvline(trained, color="0.3", ls=":", label="most in training")
        axes.set(xscale="log", xlabel=name, ylabel="held-out problems right (%), 95% interval", ylim=(lowest - 2, 101))
        axes.xaxis.set(
            major_locator=LogLocator(subs=(1, 2, 3, 5)), major_formatter="{x:g}", minor_locator=NullLocator()
        )
        axes.legend(loc="best")
    return figure


@styled
def intermediate_tokens(passes: Sequence[Array], title: str) -> Figure:
    """What each free pass wrote: probabilities, (positions, vocabulary)."""
    figure, panels = new_figure(1, len(passes), max(4.5 * len(passes) + 1, 8.5), 6.8, title)
    for number, (axes, soft) in enumerate(zip(panels, passes), start=1):
        image = axes.imshow(soft.T, cmap="viridis", vmin=0, vmax=1, aspect="auto")
        axes.set_yticks(range(len(VOCABULARY)), list(VOCABULARY))
        axes.set_xticks(range(len(soft)), [VOCABULARY[i] for i in soft.argmax(axis=1)])
        axes.set(title=f"pass {number}", xlabel="likeliest token at each position", ylabel="token")
    figure.colorbar(image, ax=panels, label="probability")
    figure.supxlabel(f"Tokens are as the model writes them.    {_LEGEND}", fontsize=9)
    return figure
