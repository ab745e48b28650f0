"""What a network does: example trials, psychometric curves, and the effect of a lesion or a pulse."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rnncount.core.arrays import Array, finite_array
from rnncount.core.errors import require, whole_number
from rnncount.core.files import PathLike
from rnncount.plots.style import BLUE, NARROW, PALETTE, new_figure, save_figure, styled
from rnncount.rnn.analysis.behaviour import Psychometric
from rnncount.rnn.analysis.interventions import Effect
from rnncount.rnn.checks import at_every_step
from rnncount.rnn.losses import live_steps
from rnncount.rnn.task import Task
from rnncount.rnn.tokens import OneHot

_MOST_IN_LEGEND = 8
_MOST_LINES = 50


@styled
def trials(
    task: Task,
    y: Any,
    dt_ms: float | None,
    title: str = "",
    *,
    n_shown: int = 4,
    input_names: Sequence[str] | None = None,
    output_names: Sequence[str] | None = None,
) -> Figure:
    """The first trials of `task`, a row each: the inputs, and the readout y, (T, B, O), beside its targets.

    Targets are pale, and drawn only where they count. A label is drawn along the top, in its output's colour.
    With more than six classes, the likeliest one is drawn beside the label. Padding is left out.

    >>> import rnncount as rc
    >>> task = rc.tasks.FlipFlop()(0, 4)
    >>> figure = rc.plots.trials(task, 0.9 * task.targets, dt_ms=20)
    """
    require(isinstance(task, Task), f"expected trials, as an rnncount.Task, not {type(task).__name__}")
    y = finite_array("y", y)
    T, B = task.targets.shape[:2]
    require(y.ndim == 3 and y.shape[:2] == (T, B), f"y has shape {y.shape}, but the trials need ({T}, {B}, outputs)")
    n_shown = min(whole_number("n_shown", n_shown), B)
    inputs = at_every_step(task.inputs, T)
    targets = np.where(True if task.mask is None else task.mask > 0, np.atleast_3d(task.targets), np.nan)
    if task.targets.ndim == 2 and y.shape[2] > len(PALETTE):
        y, output_names, line = y.argmax(axis=2, keepdims=True), ["likeliest class"], "."
    else:
        line = "-"
        if task.targets.ndim == 2:
            classes = np.arange(y.shape[2]) if y.shape[2] > 1 else 1  # a single output stands for a yes
            targets = np.where(targets == classes, y.max() + 0.1 * np.ptp(y), np.nan)
    live = live_steps(task.mask)

    figure, panels = new_figure(n_shown, 2, 6.5, 1.9 + 1.6 * n_shown, title, sharex=True, sharey="col")
    for trial, (left, right) in enumerate(zip(panels[::2], panels[1::2])):
        n_steps = T if live is None else live[:, trial].sum()
        time = (dt_ms or 1) * np.arange(1, n_steps + 1)
        if isinstance(inputs, OneHot):
            left.plot(time, inputs.tokens[:n_steps, trial], ".", label="token")
        else:
            _lines(left, time, inputs[:n_steps, trial], "input", input_names, "-")
        _lines(right, time, y[:n_steps, trial], "output", output_names, line)
        if targets.shape == y.shape:  # else only a loss of one's own knows how they go with the outputs
            alpha = 0.12 if line == "-" and np.isfinite(targets[:, trial]).sum() > y.shape[2] else 0.4
            right.set_prop_cycle(None)
            right.plot(time, targets[:n_steps, trial, :_MOST_LINES], "s", ms=6, alpha=alpha, mew=0)
        left.set_ylabel(f"trial {trial + 1}")
    panels[0].set_title("inputs")
    panels[1].set_title("readout (pale: target)")
    for axes in panels[-2:]:
        axes.set_xlabel("time (ms)" if dt_ms else "step")
        if len(axes.get_legend_handles_labels()[0]) <= _MOST_IN_LEGEND:
            axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.4))
    return figure


def _lines(axes: Axes, time: Array, values: Array, noun: str, names: Sequence[str] | None, line: str) -> None:
    """One for each column. They are dashed once the colours repeat."""
    for k, column in enumerate(values.T[:_MOST_LINES]):
        axes.plot(time, column, line if k < len(PALETTE) else "--", lw=1.3, label=names[k] if names else f"{noun} {k}")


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
    across = 2 if len(named) % 2 == 0 else 1
    down = len(named) // across
    figure, panels = new_figure(down, across, 1 + 5 * across, 4.2 * down, title)
    for axes, (name, curve) in zip(panels, named.items()):
        axes.plot(curve.levels, 100 * curve.share, "o", color=BLUE, label="network")
        axes.vlines(curve.levels, 100 * curve.low, 100 * curve.high, color=BLUE)
        if math.isfinite(curve.width):
            stimulus = np.linspace(curve.levels[0], curve.levels[-1], 300)
            axes.plot(stimulus, 100 * curve.fitted(stimulus), color=BLUE, lw=1, label="fit")
        if ideal and name in ideal:
            axes.plot(ideal[name].levels, 100 * ideal[name].share, "k+", ms=13, label="ideal observer")
        axes.set(title=name, xlabel=curve.stimulus_name, ylabel=f"{curve.choice_name} (%)", ylim=(-4, 104))
    panels[0].legend(loc="best")
    return figure


@styled
def plot_effect(effect: Effect, path: PathLike | None = None) -> Figure:
    """The readout with and without an intervention, and their difference, two panels for each output.

    The figure is saved to `path` if one is given.

    >>> import rnncount as rc
    >>> figure = rc.plot_effect(rc.pulse_effect(rc.load("counter"), [[3, 4]], 0.5, trial_ms=600))
    """
    _, n_trials, n_outputs = effect.control.shape
    figure, panels = new_figure(2 * n_outputs, 1, NARROW, min(2 + 4 * n_outputs, 60), effect.label, sharex=True)
    unit = effect.time_ms[0] if effect.timeless else 1
    time = effect.time_ms / unit
    for output, (both, difference) in enumerate(zip(panels[::2], panels[1::2])):
        for trial in range(n_trials):
            colour = PALETTE[trial % len(PALETTE)]
            both.plot(time, effect.control[:, trial, output], "--", color=colour, lw=1)
            both.plot(time, effect.treated[:, trial, output], color=colour, lw=2)
        difference.plot(time, effect.treated[..., output] - effect.control[..., output], lw=2)
        if effect.span_ms:
            both.axvspan(*np.divide(effect.span_ms, unit), color="0.88", zorder=0)
            difference.axvspan(*np.divide(effect.span_ms, unit), color="0.88", zorder=0)
        difference.axhline(0, color="0.5", lw=1)
        name = "y" if n_outputs == 1 else f"y[{output}]"
        both.set_ylabel(f"readout {name}")
        difference.set_ylabel(f"change in {name}")
    panels[0].set_title("One colour for each trial")
    panels[1].set_title("Difference from control" + (" (grey: the pulse)" if effect.span_ms else ""))
    panels[0].legend(panels[0].lines[:2], ["control", "with the intervention"])
    panels[-1].set_xlabel("step" if effect.timeless else "time (ms)")
    if path is not None:
        save_figure(figure, path)
    return figure
