"""Figures for teaching: finite differences by step size, credit by time lag, and the ways of getting a gradient."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rnncount.core.arrays import Array
from rnncount.plots.style import PALETTE, logarithmic, new_figure, styled
from rnncount.teaching.comparison import Comparison
from rnncount.teaching.credit import Credit

_LOOKS: list[Any] = [{"color": colour, "marker": marker} for colour, marker in zip(("black", *PALETTE), "osD^vPX")]
_SMALLEST_ERROR = 1e-17  # where an error of exactly 0 is drawn


@styled
def step_sizes(steps: Array, forward: Array, central: Array, name: str) -> Figure:
    figure, (axes,) = new_figure(1, 1, 8, 5.5)
    axes.plot(steps, forward.clip(_SMALLEST_ERROR), "o-", label="forward: (L(θ+h) − L(θ)) / h")
    axes.plot(steps, central.clip(_SMALLEST_ERROR), "s-", label="central: (L(θ+h) − L(θ−h)) / 2h")
    logarithmic(axes.xaxis, axes.yaxis)
    axes.set(xlabel="step h (left: rounding wins; right: curvature and kinks)", ylabel="relative error", title=name)
    axes.legend(loc="upper center")
    return figure


@styled
def credit_in_time(credit: Credit, title: str = "") -> Figure:
    """The adjoint against lag, its three paths, and how near truncated BPTT comes to the full gradient.

    >>> import rnncount as rc
    >>> from rnncount.teaching.credit import credit_assignment
    >>> len(credit_in_time(credit_assignment(rc.load("paper").replace(dt_ms=50))).axes)
    3
    """
    figure, (size, paths, truncated) = new_figure(1, 3, 17, 5.2, title)
    size.plot(credit.lag_ms, credit.size, lw=2)
    size.set(xlabel="lag (ms)", ylabel="|∂y(end) / ∂r(end − lag)|", title="A  Size of the adjoint")
    for (name, values), line in zip(credit.paths.items(), ("-", "--", "-.")):
        paths.plot(credit.lag_ms[1:], values, line, lw=2, label=name)
    paths.set(xlabel="lag (ms)", ylabel="size of the term in one step", title="B  Its three paths")
    paths.legend()
    if credit.size.any():  # a logarithmic axis cannot show zeros alone
        logarithmic(size.yaxis, paths.yaxis)

    truncated.plot(credit.window_ms, credit.cosine, "o-", label="cosine with the full gradient")
    truncated.plot(credit.window_ms, credit.relative_error, "s--", label="relative error")
    logarithmic(truncated.xaxis)
    truncated.set(xlabel="window (ms)", ylabel="agreement", title="C  Truncated BPTT")
    truncated.legend()
    return figure


@styled
def methods_compared(comparison: Comparison) -> Figure:
    """The cost of each method above, and its error and learning below."""
    settings, steps, sizes = comparison.settings, comparison.steps, comparison.sizes
    shape = f"{settings.n_neurons} neurons, batches of {settings.batch_size}, steps of {settings.dt_ms:g} ms"
    title = f"Ways to get the gradient: {shape}"
    figure, (memory, by_steps, by_size, error, loss, right) = new_figure(2, 3, 17, 10, title)
    for (name, cost), look in zip(comparison.costs.items(), _LOOKS):
        memory.plot(steps, np.divide(cost.bytes_by_steps, 1e6), label=name, **look)
        by_steps.plot(steps, np.multiply(cost.seconds_by_steps, 1e3), **look)
        by_size.plot(sizes, np.multiply(cost.seconds_by_size, 1e3), **look)
    for axes, ticks, name in ((memory, steps, "steps"), (by_steps, steps, "steps"), (by_size, sizes, "neurons")):
        logarithmic(axes.xaxis, axes.yaxis)
        axes.set(xlabel=name, xticks=ticks[:: 1 + len(ticks) // 8])
    memory.set(title="A  Memory, by length of trial", ylabel="peak memory (MB)")
    by_steps.set(title="B  Time, by length of trial", ylabel="processor time (ms)")
    by_size.set(title=f"C  Time of {steps[0]} steps, by size of network", ylabel="processor time (ms)")

    for row, runs in enumerate(comparison.runs.values()):
        _seeds_in_row(error, row, [max(run.error, _SMALLEST_ERROR) for run in runs])
        _seeds_in_row(right, row, [run.trained_right + run.held_out_right for run in runs])
        losses = np.median([run.losses for run in runs], axis=0)
        marked = (4 * row % len(losses), 30)  # the exact methods' curves coincide, so their marks take turns
        loss.plot(np.arange(1, len(losses) + 1), losses, markevery=marked, **_LOOKS[row])
    for axes in (error, right):
        axes.set_yticks(range(len(comparison.runs)), list(comparison.runs))
        axes.set_ylim(len(comparison.runs) - 0.5, -0.5)
    logarithmic(error.xaxis, loss.yaxis)
    error.set_xticks([_SMALLEST_ERROR, 1e-12, 1e-8, 1e-4, 1], ["0", "1e-12", "1e-8", "1e-4", "1"])
    error.set(title="D  Error of the gradient, for each seed", xlabel="distance from the readable BPTT's, relative")
    loss.set(title="E  Training, median over the seeds", xlabel="epoch (each stage has longer trials)", ylabel="loss")
    total = comparison.n_trained + comparison.n_held_out
    right.axvline(total, color="grey", linestyle=":", zorder=0)
    label = f"sums right, of {comparison.n_trained} trained and {comparison.n_held_out} held out"
    right.set(title="F  Did it learn to count? Each seed", xlabel=label, xlim=(0, total + 3))
    figure.legend(*memory.get_legend_handles_labels(), loc="outside lower center", ncols=len(_LOOKS), fontsize=13)
    return figure


def _seeds_in_row(axes: Axes, row: int, values: list[Any]) -> None:
    """One mark for each seed, spread across the row so that equal values can be told apart."""
    offsets = np.linspace(-0.4, 0.4, len(values) + 2)[1:-1]
    axes.plot(values, row + offsets, linestyle="", clip_on=False, **_LOOKS[row])
