"""One gradient of an LSTM, a GRU and a plain RNN: the tuned twin against the readable cell, PyTorch and JAX.

Each runs 32 trials of 100 steps, with 4 inputs and a readout of 2, in float32. The word model is an embedding and an
LSTM, both of 128, with a softmax over 8,000 words, on 32 trials of 35 steps. Needs a POSIX system.
"""

import timing  # isort: skip

import argparse
import multiprocessing
from functools import partial

import numpy as np
from cells_peers import jax_gradient, torch_gradient, torch_word_gradient

import rnncount as rc

CELLS = ("LSTM", "GRU", "Elman")


def problem(name, neurons=100, steps=100, trials=32, inputs=4, outputs=2):
    rng = np.random.default_rng(0)
    cell = getattr(rc.cells, name)(neurons)
    readout = {"W_out": rng.normal(0, neurons**-0.5, (outputs, neurons)), "b_out": np.zeros(outputs)}
    net = rc.CellNetwork(cell, cell.init(rng, inputs) | readout).astype("f4")
    return net, rng.standard_normal((steps, trials, inputs), "f4"), rng.standard_normal((steps, trials, outputs), "f4")


def word_problem(words=8000, width=128, steps=35, trials=32):
    rng = np.random.default_rng(0)
    cell = rc.cells.Stack(rc.cells.Embedding(width), rc.cells.LSTM(width))
    readout = {"W_out": rng.normal(0, width**-0.5, (words, width)), "b_out": np.zeros(words)}
    text = rng.integers(words, size=(steps + 1, trials))
    return rc.CellNetwork(cell, cell.init(rng, words) | readout).astype("f4"), text[:-1], text[1:]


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


def word_speed(rounds):
    problem = word_problem()
    ours = partial(rc.loss_and_gradients, *problem, loss="cross_entropy")
    contenders = {"tuned twin": ours, "PyTorch": torch_word_gradient(*problem)}
    timing.require_agreement(contenders, *ours(method="readable"))
    times = timing.race(contenders, rounds, calls=1)
    timing.columns({"word model": {contender: timing.figure(ms) for contender, ms in times.items()}})
    return {"word model: PyTorch / twin": times["PyTorch"] / times["tuned twin"]}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--neurons", type=int, nargs="+", default=[32, 100, 256])
    parser.add_argument("--memory", action="store_true", help="measure the peak memory in place of the time")
    parser.add_argument("--rounds", type=int, default=7, help="turns that each contender takes")
    parser.add_argument("--store", action="store_true", help="keep today's ratios as the reference")
    args = parser.parse_args()
    makers = {"PyTorch": ("torch", torch_gradient), "JAX": ("jax", jax_gradient)}
    peers = {name: make for name, (module, make) in makers.items() if timing.installed(module)}
    if args.memory:
        memory(peers)
    else:
        ratios = speed(peers, args.neurons, args.rounds)
        if "PyTorch" in peers:
            ratios |= word_speed(args.rounds)
        timing.report_ratios("cells", ratios, args.store)
