"""Trains each variant of docs/beyond.md on ten seeds, prints the tables and draws the figures.

    python scripts/future_directions.py FOLDER [--figures FOLDER]

Each variant is a sweep with a folder of its own, so a second call goes on where the first stopped.
"""

import argparse
from pathlib import Path

import numpy as np
from direction_figures import GAINS, PRACTICE_EPOCHS, SCALES, column, draw_all

import rnncount as rc
from rnncount.counting.analysis.behaviour import settings_of
from rnncount.counting.training import practice
from rnncount.settings import from_recipe

SEEDS = range(10)
BASE = rc.recipe(
    "counter",
    dt_ms=25,
    train_dt_ms=0,
    spectral_radius=1,
    epochs=250,
    right_step=1,
    learning_rate=2e-3,
    weight_decay=0.1,
)
VARIANTS = {
    "base": {},
    "log": {"operand_code": "log"},
    "tuning": {"operand_code": "tuning"},
    "thermometer": {"operand_code": "thermometer"},
    "no-feedback": {"feedback": False},
    "brief": {"show_ms": 100},
    "brief-no-feedback": {"show_ms": 100, "feedback": False},
    "larger": {"strategy": "larger"},
    "down": {"strategy": "down"},
    **{f"gain-{gain}": {"inhibitory_gain": gain} for gain in GAINS},
}


def behaviour_figures(net):
    behaviour = rc.evaluate(net)
    grid = behaviour.grid
    counts, times = behaviour.reaction_by_count()
    errors = grid.table(behaviour.error).mean(axis=0)
    return {
        **behaviour.summary(),
        "trained_pace": behaviour.ms_per_count(grid.trained),
        "held_out_pace": behaviour.ms_per_count(grid.counts > 5),
        "last_loss": net.provenance["losses"][-1][-1],
        **{f"error_at_{right:g}": error for right, error in zip(grid.rights, errors)},
        **{f"ms_at_count_{count:g}": ms for count, ms in zip(counts, times)},
        **{f"ms_at_right_{right:g}": ms for right, ms in zip(grid.rights, behaviour.reaction_by_right)},
    }


def practice_figures(net):
    figures = {}

    def record(epochs, network):
        behaviour = rc.evaluate(network.replace(provenance=net.provenance))
        figures[f"pace_after_{epochs}"] = behaviour.ms_per_count(behaviour.grid.trained)
        figures[f"ms_after_{epochs}"] = behaviour.reaction_ms[behaviour.grid.trained].mean()
        figures[f"right_after_{epochs}"] = int(behaviour.correct.sum())

    def after_epoch(epoch):
        if epoch.epoch in PRACTICE_EPOCHS:
            record(epoch.epoch, epoch.network)

    record(0, net)
    settings = settings_of(net).replace(practice_epochs=max(PRACTICE_EPOCHS))
    rc.train(from_recipe(practice(settings.as_dict())), init=net, callback=after_epoch)
    return figures


def sudden_imbalance_figures(net):
    """Inhibition is scaled after training, so the network cannot adapt."""
    inhibitory = np.arange(net.n_neurons) >= net.n_excitatory
    figures = {}
    for scale in SCALES:
        W = net.W * np.where(inhibitory, scale, 1).astype(net.dtype)
        figures[f"right_at_scale_{scale}"] = int(rc.evaluate(net.replace(W=W)).correct.sum())
    return figures


def base_figures(net):
    return {**behaviour_figures(net), **practice_figures(net), **sudden_imbalance_figures(net)}


def spread(rows, name):
    values = column(rows, name)
    digits = 3 if name == "last_loss" else 0
    return f"{np.median(values):.{digits}f} ({values.min():.{digits}f} to {values.max():.{digits}f})"


def print_tables(runs):
    names = ("trained_correct", "held_out_correct", "trained_pace", "held_out_pace", "last_loss")
    print(f"| variant | {' | '.join(names)} |")
    for variant, rows in runs.items():
        print(f"| {variant} | {' | '.join(spread(rows, name) for name in names)} |")
    base = runs["base"]
    print("\n| epochs of practice | reaction time | ms a count | right of 81 |")
    for epochs in PRACTICE_EPOCHS:
        cells = [spread(base, f"{name}_after_{epochs}") for name in ("ms", "pace", "right")]
        print(f"| {epochs} | {' | '.join(cells)} |")
    print("\n| inhibition scaled after training | right of 81 |")
    for scale in SCALES:
        print(f"| {scale} | {spread(base, f'right_at_scale_{scale}')} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--figures", type=Path, help="where to draw; by default in FOLDER")
    parser.add_argument("--workers", type=int)
    args = parser.parse_args()
    runs = {}
    for variant, changes in VARIANTS.items():
        measure = behaviour_figures if changes else base_figures
        folder = args.folder / variant
        result = rc.sweep(
            BASE.replace(**changes), SEEDS, measure=measure, out=folder, workers=args.workers, progress=True
        )
        if result.failed:
            raise SystemExit(f"a run of {variant} failed: {result.failed[0]['error']}")
        runs[variant] = result.rows
    print_tables(runs)
    draw_all(runs, args.figures or args.folder)
