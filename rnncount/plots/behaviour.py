"""What a network does on a task: example trials, and psychometric curves."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from rnncount.core.arrays import finite_array
from rnncount.core.errors import require, whole_number
from rnncount.plots.style import BLUE, PALETTE, new_figure, styled
from rnncount.rnn.analysis.behaviour import Psychometric
from rnncount.rnn.task import Task

_MOST_IN_LEGEND = 8


@styled
def trials(
    task: Task,
    y: Any,
    dt_ms: float,
    title: str = "",
    *,
    n_shown: int = 4,
    input_names: Sequence[str] | None = None,
    output_names: Sequence[str] | None = None,
) -> Figure:
    """The first trials of `task`, a column each: the inputs, and the readout y, (T, B, O), beside its targets.

    Targets are pale, and drawn only where they count. A label is drawn along the top, in its output's colour.

    >>> import rnncount as rc
    >>> task = rc.tasks.FlipFlop()(0, 4)
    >>> figure = rc.plots.trials(task, 0.9 * task.targets, dt_ms=20)
    """
    require(isinstance(task, Task), f"expected trials, as an rnncount.Task, not {type(task).__name__}")
    y = finite_array("y", y)
    T, B = task.targets.shape[:2]
    require(y.ndim == 3 and y.shape[:2] == (T, B), f"y has shape {y.shape}, but the trials need ({T}, {B}, outputs)")
    n_shown = min(whole_number("n_shown", n_shown), B)
    inputs = np.broadcast_to(task.inputs, (T, B, task.n_inputs))
    counts = np.broadcast_to(True if task.mask is None else task.mask > 0, y.shape)
    time_ms = dt_ms * np.arange(1, T + 1)

    figure, panels = new_figure(2, n_shown, 3 + 3.3 * n_shown, 6.5, title, sharex=True, sharey="row")
    for trial, (top, bottom) in enumerate(zip(panels[:n_shown], panels[n_shown:])):
        for k in range(task.n_inputs):
            name = input_names[k] if input_names else f"input {k}"
            line = "-" if k < len(PALETTE) else "--"
            top.plot(time_ms, inputs[:, trial, k], line, color=PALETTE[k % len(PALETTE)], lw=1, label=name)
        for k in range(y.shape[2]):
            colour = PALETTE[k % len(PALETTE)]
            name = output_names[k] if output_names else f"output {k}"
            bottom.plot(time_ms, y[:, trial, k], color=colour, lw=1.5, label=name)
            if task.targets.ndim == 3:
                target = task.targets[:, trial, k]
            else:
                target = np.where(task.targets[:, trial] == k, y.max() + 0.1 * np.ptp(y), np.nan)
            target = np.where(counts[:, trial, k], target, np.nan)
            bottom.plot(time_ms, target, "s", color=colour, ms=6, alpha=0.12, mew=0)
        top.set_title(f"trial {trial}")
        bottom.set_xlabel("time (ms)")
    panels[0].set_ylabel("inputs")
    panels[n_shown].set_ylabel("readout (pale: target)")
    for axes, n_lines in ((panels[n_shown - 1], task.n_inputs), (panels[-1], y.shape[2])):
        if n_lines <= _MOST_IN_LEGEND:
            axes.legend(loc="center left", bbox_to_anchor=(1, 0.5))
    return figure


@styled
def psychometric(
    curves: Psychometric | Mapping[str, Psychometric], title: str = "", ideal: Mapping[str, Psychometric] | None = None
) -> Figure:
    """A panel for each named curve, with 95% intervals, its fit, and the `ideal` observer's curve of the same name.

    >>> import rnncount as rc
    >>> figure = rc.plots.psychometric(rc.psychometric([-1, -1, 0, 0, 1, 1], [0, 1, 0, 1, 1, 1]))
    """
    named = {"": curves} if isinstance(curves, Psychometric) else curves
    require(named, "there is no curve to draw: this task has no choice between two answers")
    figure, panels = new_figure(1, len(named), 2 + 4 * len(named), 4.6, title, sharey=True)
    for axes, (name, curve) in zip(panels, named.items()):
        axes.plot(curve.levels, 100 * curve.share, "o", color=BLUE, label="network")
        axes.vlines(curve.levels, 100 * curve.low, 100 * curve.high, color=BLUE)
        if math.isfinite(curve.width):
            stimulus = np.linspace(curve.levels[0], curve.levels[-1], 300)
            axes.plot(stimulus, 100 * curve.fitted(stimulus), color=BLUE, lw=1, label="fit")
        if ideal and name in ideal:
            axes.plot(ideal[name].levels, 100 * ideal[name].share, "kx", label="ideal observer")
        axes.set(title=name, xlabel=curve.stimulus_name, ylabel=f"{curve.choice_name} (%)", ylim=(-4, 104))
    panels[0].legend(loc="best")
    return figure
