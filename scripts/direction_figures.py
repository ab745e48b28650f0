"""The five figures of future_directions.py. A line is the median over the seeds, and its band is their range."""

import numpy as np

from rnncount.plots.style import MARKERS, PALETTE, logarithmic, new_figure, save_figure, styled

GAINS = (0.1, 0.3, 1, 3)
SCALES = (0.8, 0.9, 0.95, 1, 1.05, 1.1, 1.2)
PRACTICE_EPOCHS = (0, 1, 3, 10, 30, 100, 300)
DIGITS = range(1, 10)


def column(rows, name):
    return np.array([row[name] for row in rows], float)


def band(axes, x, by_x, k=0, label=None):
    axes.fill_between(x, np.min(by_x, axis=1), np.max(by_x, axis=1), color=PALETTE[k], alpha=0.15, lw=0)
    axes.plot(x, np.median(by_x, axis=1), MARKERS[k] + "-", color=PALETTE[k], label=label)


def by_digit(axes, runs, labels, name, xlabel, ylabel):
    for k, (variant, label) in enumerate(labels.items()):
        band(axes, DIGITS, [column(runs[variant], f"{name}_{digit}") for digit in DIGITS], k, label)
    axes.axvline(5.5, color="k", ls=":", lw=1)
    axes.set(xlabel=f"{xlabel} (held out above 5)", ylabel=ylabel, xticks=DIGITS)


def error_and_time(runs, labels):
    figure, (errors, times) = new_figure(1, 2, 11, 4.2)
    by_digit(errors, runs, labels, "error_at", "right operand R", "mean final error")
    by_digit(times, runs, labels, "ms_at_count", "right operand R", "mean reaction time (ms)")
    logarithmic(errors.yaxis)
    figure.legend(handles=errors.get_legend_handles_labels()[0], loc="outside upper center", ncols=len(labels))
    return figure


def strategies(runs):
    labels = {"base": "on from L", "larger": "on from the larger", "down": "down from L"}
    figure, (by_right, by_count) = new_figure(1, 2, 11, 4.2, sharey=True)
    by_digit(by_right, runs, labels, "ms_at_right", "right operand R", "mean reaction time (ms)")
    by_digit(by_count, runs, labels, "ms_at_count", "number of counts", "")
    by_right.legend(loc="upper left")
    return figure


def practice(rows):
    figure, panels = new_figure(1, 3, 12, 3.8)
    places = range(len(PRACTICE_EPOCHS))
    labels = {"ms": "reaction time (ms)", "pace": "ms for one more count", "right": "problems right, of 81"}
    for axes, (name, label) in zip(panels, labels.items()):
        band(axes, places, [column(rows, f"{name}_after_{epochs}") for epochs in PRACTICE_EPOCHS])
        axes.set_xticks(places, map(str, PRACTICE_EPOCHS))
        axes.set(xlabel="epochs of practice", ylabel=label)
    return figure


def imbalance(runs):
    figure, (accuracy, pace, sudden) = new_figure(1, 3, 12, 3.8)
    held = [runs[f"gain-{gain}"] for gain in GAINS]
    places = range(len(GAINS))
    band(accuracy, places, [column(rows, "trained_correct") + column(rows, "held_out_correct") for rows in held])
    band(pace, places, [column(rows, "trained_pace") for rows in held], 0, "trained")
    band(pace, places, [column(rows, "held_out_pace") for rows in held], 1, "held out")
    band(sudden, SCALES, [column(runs["base"], f"right_at_scale_{scale}") for scale in SCALES])
    for axes in (accuracy, pace):
        axes.set_xticks(places, map(str, GAINS))
        axes.set_xlabel("gain held during learning")
    for axes in (accuracy, sudden):
        axes.set(ylabel="problems right, of 81", ylim=(-3, 84))
    pace.set_ylabel("ms for one more count")
    pace.legend()
    sudden.set_xlabel("inhibition scaled after learning")
    return figure


@styled
def draw_all(runs, folder):
    codes = {"base": "scalar", "log": "logarithmic", "tuning": "tuning curves", "thermometer": "thermometer"}
    memory = {
        "base": "lasting",
        "no-feedback": "lasting, no feedback",
        "brief": "brief",
        "brief-no-feedback": "brief, no feedback",
    }
    figures = {
        "codes": error_and_time(runs, codes),
        "memory": error_and_time(runs, memory),
        "strategies": strategies(runs),
        "practice": practice(runs["base"]),
        "imbalance": imbalance(runs),
    }
    for name, figure in figures.items():
        save_figure(figure, folder / f"{name}.png")
