"""One figure of the ways of getting a gradient: cost above, and error and learning below."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rnncount.plots.style import PALETTE, logarithmic, new_figure, styled
from rnncount.teaching.comparison import Comparison

_COLOURS = ("black", *PALETTE)
_MARKERS = "osD^vPX"
_SMALLEST_ERROR = 1e-17  # where an error of exactly 0 is drawn


@styled
def methods_compared(comparison: Comparison) -> Figure:
    settings = comparison.settings
    title = (
        f"Ways to get the gradient: {settings.n_neurons} neurons, batches of {settings.batch_size}, "
        f"steps of {settings.dt_ms:g} ms"
    )
    figure, (memory, by_steps, by_size, error, loss, right) = new_figure(2, 3, 17, 10, title)
    for row, (name, cost) in enumerate(comparison.costs.items()):
        memory.plot(comparison.steps, np.divide(cost.bytes_by_steps, 1e6), label=name, **_look(row))
        by_steps.plot(comparison.steps, np.multiply(cost.seconds_by_steps, 1e3), **_look(row))
        by_size.plot(comparison.sizes, np.multiply(cost.seconds_by_size, 1e3), **_look(row))
    _label_cost(memory, "A  Memory, by length of trial", "steps", comparison.steps, "peak memory (MB)")
    _label_cost(by_steps, "B  Time, by length of trial", "steps", comparison.steps, "processor time (ms)")
    size_title = f"C  Time of {comparison.steps[0]} steps, by size of network"
    _label_cost(by_size, size_title, "neurons", comparison.sizes, "processor time (ms)")

    _errors(error, comparison)
    _losses(loss, comparison)
    _answers(right, comparison)
    figure.legend(*memory.get_legend_handles_labels(), loc="outside lower center", ncols=len(_COLOURS), fontsize=13)
    return figure


def _look(row: int) -> dict[str, Any]:
    return {"color": _COLOURS[row], "marker": _MARKERS[row]}


def _label_cost(axes: Axes, title: str, xlabel: str, ticks: Sequence[int], ylabel: str) -> None:
    logarithmic(axes.xaxis)
    logarithmic(axes.yaxis)
    axes.set(title=title, xlabel=xlabel, ylabel=ylabel, xticks=ticks[:: 1 + len(ticks) // 8])


def _seeds_in_row(axes: Axes, row: int, values: Sequence[float]) -> None:
    """One mark for each seed, spread across the row so that equal values can be told apart."""
    offsets = np.linspace(-0.4, 0.4, len(values) + 2)[1:-1]
    axes.plot(values, row + offsets, linestyle="", clip_on=False, **_look(row))


def _name_rows(axes: Axes, names: list[str]) -> None:
    axes.set_yticks(range(len(names)), names)
    axes.set_ylim(len(names) - 0.5, -0.5)


def _errors(axes: Axes, comparison: Comparison) -> None:
    for row, runs in enumerate(comparison.runs.values()):
        _seeds_in_row(axes, row, [max(run.error, _SMALLEST_ERROR) for run in runs])
    logarithmic(axes.xaxis)
    _name_rows(axes, list(comparison.runs))
    axes.set_xticks([_SMALLEST_ERROR, 1e-12, 1e-8, 1e-4, 1], ["0", "1e-12", "1e-8", "1e-4", "1"])
    axes.set(title="D  Error of the gradient, for each seed", xlabel="distance from the readable BPTT's, relative")


def _losses(axes: Axes, comparison: Comparison) -> None:
    for row, runs in enumerate(comparison.runs.values()):
        losses = np.median([run.losses for run in runs], axis=0)
        marked = (4 * row % len(losses), 30)  # the exact methods' curves coincide, so their marks take turns
        axes.plot(np.arange(1, len(losses) + 1), losses, markevery=marked, **_look(row))
    logarithmic(axes.yaxis)
    axes.set(title="E  Training, median over the seeds", xlabel="epoch (each stage has longer trials)", ylabel="loss")


def _answers(axes: Axes, comparison: Comparison) -> None:
    total = comparison.n_trained + comparison.n_held_out
    for row, runs in enumerate(comparison.runs.values()):
        _seeds_in_row(axes, row, [run.trained_right + run.held_out_right for run in runs])
    axes.axvline(total, color="grey", linestyle=":", zorder=0)
    _name_rows(axes, list(comparison.runs))
    label = f"sums right, of {comparison.n_trained} trained and {comparison.n_held_out} held out"
    axes.set(title="F  Did it learn to count? Each seed", xlabel=label, xlim=(0, total + 3))
