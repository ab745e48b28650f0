"""One gradient of the RNN: the kernel against the readable code, PyTorch, JAX and the bare products."""

import timing  # isort: skip

import argparse
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
from counting_peers import jax_gradient, torch_gradient

import rnncount as rc
from rnncount.counting.task import counting_targets, problems
from rnncount.rnn.initial import initial_network

GIVEN = ", noise given"


def problem(steps=600, batch=45, neurons=100, activation="relu", model=None):
    """By default the untrained network, in which every neuron is active: the kernel's worst case."""
    settings = rc.Settings(n_neurons=neurons, activation=activation)
    u = np.resize(problems(range(1, 10), range(1, 6)), (batch, 2))
    net = rc.load(model) if model else initial_network(settings, 2, 1)
    return net, u.astype("f4"), counting_targets(u, steps, 1.0, settings).astype("f4")


CASES = {
    "untrained, batch 45": {},
    "untrained, batch 5": {"batch": 5},
    "trained, batch 45": {"model": "paper"},
    "trained, batch 5": {"model": "paper", "batch": 5},
    "tanh, 100 neurons, batch 32": {"activation": "tanh", "steps": 100, "batch": 32},
    "tanh, 256 neurons, batch 64": {"activation": "tanh", "steps": 100, "batch": 64, "neurons": 256},
    "softplus, 256 neurons, batch 64": {"activation": "softplus", "steps": 100, "batch": 64, "neurons": 256},
}


def bare_products(net, steps, batch):
    """A product each step forward and backward, and one for the gradient of W."""
    W = net.W
    states = np.ones((steps * batch, net.n_neurons), "f4")
    adjoints = states.copy()
    row = states[:batch]
    out = row.copy()

    def run():
        for _ in range(2 * steps):
            np.dot(row, W, out)
        return adjoints.T @ states

    return run


def compare(case, peers, rounds):
    """The case's column of the table, and its ratios."""
    net, u, target = problem(**CASES[case])
    steps, batch, _ = target.shape
    ours = partial(rc.loss_and_gradients, net, u, target)
    noise = net.draw_noise(steps, batch, 0)
    given = {
        "kernel": partial(ours, noise=noise),
        **{name: make(net, u, target, noise) for name, make in peers.items()},
    }
    timing.require_agreement(given, *ours(noise=noise, method="readable"))

    rng = np.random.default_rng(0)
    contenders = {
        "kernel": partial(ours, rng=rng),
        "readable code": partial(ours, rng=rng, method="readable"),
        **{name: make(net, u, target, None) for name, make in peers.items()},
        **{name + GIVEN: function for name, function in given.items()},
        "the matrix products alone": bare_products(net, steps, batch),
    }
    times = timing.race(contenders, rounds, calls=3 if batch < 45 else 1)
    ratios = {}
    for suffix in ("", GIVEN) if peers else ():
        ratios[f"faster peer / kernel{suffix}"] = min(times[name + suffix] for name in peers) / times["kernel" + suffix]
    ratios["kernel / products alone"] = times["kernel"] / times["the matrix products alone"]

    cells = {name: timing.figure(value) for name, value in (times | ratios).items()}
    for name in [name for name in cells if name + GIVEN in cells]:
        cells[name] += f" ({cells.pop(name + GIVEN)})"
    return cells, {f"{case}: {name}": ratio for name, ratio in ratios.items()}


def peak_megabytes(function):
    tracemalloc.start()
    with ThreadPoolExecutor(1) as fresh_thread:  # which has no buffers yet, so that they are counted
        fresh_thread.submit(function).result()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def scaling():
    timing.heading("untrained counting network", "ms", "peak MB")
    sizes = {
        "600 steps, batch 45, 100 neurons": {},
        "ten times the steps": {"steps": 6000},
        "ten times the batch": {"batch": 450},
        "ten times the neurons": {"neurons": 1000},
    }
    for name, size in sizes.items():
        function = partial(rc.loss_and_gradients, *problem(**size), rng=0)
        timing.row(name, timing.figure(timing.race({name: function}, 1, 1)[name]), f"{peak_megabytes(function):.0f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"by default all: {'; '.join(CASES)}")
    parser.add_argument("--rounds", type=int, default=7, help="turns that each contender takes")
    parser.add_argument("--store", action="store_true", help="keep today's ratios as the reference")
    args = parser.parse_args()
    makers = {"PyTorch": ("torch", torch_gradient), "JAX": ("jax", jax_gradient)}
    peers = {name: make for name, (module, make) in makers.items() if timing.installed(module)}
    ratios = {}
    for cases in [args.cases] if args.cases else [list(CASES)[:4], list(CASES)[4:]]:
        table = {}
        for case in cases:
            table[case], its_ratios = compare(case, peers, args.rounds)
            ratios |= its_ratios
        timing.columns(table)
    if not args.cases:
        scaling()
    timing.report_ratios("counting", ratios, args.store)
