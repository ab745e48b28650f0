"""Runs that release 0.3 began, and left in tests/data/format3. The same calls must continue them."""

import numpy as np
from own_cells import Adapting

import rnncount as rc

rng = np.random.default_rng(0)
INPUTS = rng.normal(size=(20, 16, 2))
LAST_STEP = np.arange(20) == 19
LABELS = rc.Task(INPUTS, np.tile(INPUTS[-1, :, 0] > 0, (20, 1)).astype(int), LAST_STEP)
VALUES = rc.Task(INPUTS, INPUTS[..., :1], LAST_STEP)
BRIEF = rc.recipe("general", epochs=8, trials_per_epoch=16, batch_size=8, clip_norm=0)


def absolute_error(y, target, mask):
    weight = (1 if mask is None else mask) / y.size
    return np.sum(weight * np.abs(y - target)), weight * np.sign(y - target)


RUNS = {
    "labels": (BRIEF.replace(loss="cross_entropy", cell="elman", n_neurons=3, keep="loss", check_every=1), LABELS, {}),
    "own": (BRIEF, VALUES, {"cell": Adapting(3), "loss": absolute_error}),
    "sparse": (BRIEF.replace(n_neurons=5, tau_max_ms=300, noise_std=0), VALUES, {"masks": {"W": 1 - np.eye(5)}}),
}
SWEEPS = {
    "own-sweep": (BRIEF, {"task": VALUES, "cell": Adapting(3), "loss": absolute_error}),
    "elman-sweep": (BRIEF.replace(cell="elman", n_neurons=3, dt_ms=100, epochs=1), {"task": "flip-flop"}),
}
