"""One gradient of an LSTM and of a GRU: the tuned twin against the readable cell, PyTorch and JAX.

Each runs 32 trials of 100 steps, with 4 inputs and a readout of 2, in float32. Needs a POSIX system.
"""

import timing  # isort: skip

import argparse
import multiprocessing
from functools import partial

import numpy as np
from cells_peers import jax_gradient, torch_gradient

import rnncount as rc

CELLS = ("LSTM", "GRU")


def problem(name, neurons=100, steps=100, trials=32, inputs=4, outputs=2):
    rng = np.random.default_rng(0)
    cell = getattr(rc.cells, name)(neurons)
    readout = {"W_out": rng.normal(0, neurons**-0.5, (outputs, neurons)), "b_out": np.zeros(outputs)}
    net = rc.CellNetwork(cell, cell.init(rng, inputs) | readout).astype("f4")
    return net, rng.standard_normal((steps, trials, inputs), "f4"), rng.standard_normal((steps, trials, outputs), "f4")


def our_gradient(net, u, target, method="bptt"):
    return partial(rc.loss_and_gradients, net, u, target, method=method)


OURS = {"tuned twin": our_gradient, "readable cell": partial(our_gradient, method="readable")}


def peak_megabytes(make, name):
    """This process's peak after one gradient of 100 steps, and then after one of 1,000."""
    peaks = []
    for steps in (100, 1000):
        make(*problem(name, steps=steps))()
        peaks.append(f"{timing.megabytes():.0f}")
    return peaks


def memory(peers):
    timing.heading("peak MB", *(f"{name}, {steps} steps" for name in CELLS for steps in ("100", "1,000")))
    for contender, make in {
        **OURS,
        "twin, checkpointed": partial(our_gradient, method="checkpointed"),
        **peers,
    }.items():
        peaks = []
        for name in CELLS:
            with multiprocessing.get_context("spawn").Pool(1) as fresh_process:
                peaks += fresh_process.apply(peak_megabytes, (make, name))
        timing.row(contender, *peaks)


def speed(peers, sizes, rounds):
    table = {}
    ratios = {}
    for name in CELLS:
        for neurons in sizes:
            contenders = {contender: make(*problem(name, neurons)) for contender, make in (OURS | peers).items()}
            timing.require_agreement(contenders, *contenders["readable cell"]())
            times = timing.race(contenders, rounds, calls=3 if neurons <= 100 else 1)
            column = table[f"{name} {neurons}"] = {contender: timing.figure(ms) for contender, ms in times.items()}
            for peer in peers:
                ratio = ratios[f"{name} {neurons}: {peer} / twin"] = times[peer] / times["tuned twin"]
                column[f"**{peer} / twin**"] = f"**{ratio:.2f}**"
    timing.columns(table)
    return ratios


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--neurons", type=int, nargs="+", help="time these sizes alone, in place of 32, 100 and 256")
    parser.add_argument("--rounds", type=int, default=11, help="turns that each contender takes")
    parser.add_argument("--store", action="store_true", help="keep today's ratios as the reference")
    args = parser.parse_args()
    makers = {"PyTorch": ("torch", torch_gradient), "JAX": ("jax", jax_gradient)}
    peers = {name: make for name, (module, make) in makers.items() if timing.installed(module)}
    if not args.neurons:
        memory(peers)  # first, while this process is small: a child's peak starts from its parent's
    timing.report_ratios("cells", speed(peers, args.neurons or (32, 100, 256), args.rounds), args.store)
