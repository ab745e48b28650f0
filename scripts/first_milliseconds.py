"""What the first 10 ms of the loss do to a network. Reads the folder that train_readings.py wrote.

python scripts/first_milliseconds.py FOLDER
"""

import argparse
from pathlib import Path

import numpy as np
from train_readings import READINGS, model_path

import rnncount as rc
from rnncount.counting.task import counting_task
from rnncount.settings import counting_of

FIRST_STEPS = 10
SETTINGS = rc.Settings()
TASK = counting_task(counting_of(SETTINGS), SETTINGS.dt_ms)
TARGETS = TASK.targets[: TASK.stages[-1]]


def follows_error_law(u, signed_error):
    """Within one regime the signed error is linear in the operands: a·L + c·R. The law is 0 < −a < c."""
    a, c = np.linalg.lstsq(u, signed_error, rcond=None)[0]
    return 0 < -a < c


def measure(net):
    L = TASK.inputs[:, 0]
    y = rc.simulate(net, TASK.inputs, len(TARGETS), rng=0).y
    loss_by_step = ((y - TARGETS) ** 2).mean(axis=(1, 2))
    steps_to_half = (y[..., 0] >= L / 2).argmax(axis=0) + 1

    behaviour = rc.evaluate(net)
    grid = behaviour.grid
    signed_error = behaviour.y[-1] - grid.answers
    return {
        "percent of the default loss in the first 10 ms": 100 * loss_by_step[:FIRST_STEPS].sum() / loss_by_step.sum(),
        "ms until y reaches L/2": np.median(steps_to_half) * net.dt_ms,
        "direct gain from L to y": (net.W_out @ net.W_in)[0, 0],
        "direct gain from R to y": (net.W_out @ net.W_in)[0, 1],
        "norm of W": np.linalg.norm(net.W),
        "0 < -a < c on trained problems": follows_error_law(grid.u[grid.trained], signed_error[grid.trained]),
        "0 < -a < c on held-out problems": follows_error_law(grid.u[~grid.trained], signed_error[~grid.trained]),
    }


def measure_reading(folder, reading):
    paths = [model_path(folder, reading, seed) for seed in READINGS[reading][1]]
    return [measure(rc.load(path)) for path in paths if path.exists()]


def summary(values):
    if values.dtype == bool:
        return f"{values.sum()} of {len(values)}"
    return f"{np.median(values):.3g} ({values.min():.3g} to {values.max():.3g})"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    measured = {reading: measure_reading(folder, reading) for reading in ("default", "grace", "coarse")}
    found = {f"{reading}, {len(runs)} seeds": runs for reading, runs in measured.items() if runs}
    if not found:
        raise SystemExit(f"{folder} holds no networks; train_readings.py makes them")
    print(f"| median (range) | {' | '.join(found)} |")
    for name in next(iter(found.values()))[0]:
        cells = [summary(np.array([run[name] for run in runs])) for runs in found.values()]
        print(f"| {name} | {' | '.join(cells)} |")
