"""One gradient of the RNN: the kernel against the readable code, PyTorch, JAX and the bare products."""

import timing  # isort: skip

import argparse
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
from counting_peers import jax_gradient, torch_gradient

import rnncount as rc
from rnncount.counting.task import counting_targets, problems
from rnncount.rnn.initial import initial_network
from rnncount.rnn.noise import draw_noise

AGREEMENT = 1e-3  # of the largest entry, in float32 over 600 steps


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
    "tanh, 100 neurons": {"activation": "tanh", "steps": 100, "batch": 32},
    "tanh, 256 neurons": {"activation": "tanh", "steps": 100, "batch": 64, "neurons": 256},
    "softplus, 256 neurons": {"activation": "softplus", "steps": 100, "batch": 64, "neurons": 256},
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


def require_agreement(contenders, loss, grads):
    for name, function in contenders.items():
        other_loss, other = function()
        gap = max(abs(other_loss / loss - 1), *(np.abs(other[k] - g).max() / np.abs(g).max() for k, g in grads.items()))
        if not gap < AGREEMENT:
            sys.exit(f"{name} differs from the readable code by {gap:.0e}")


def compare(case, peers, rounds):
    net, u, target = problem(**CASES[case])
    steps, batch, _ = target.shape
    ours = partial(rc.loss_and_gradients, net, u, target)
    noise = draw_noise(net, steps, batch, 0)
    given = {
        "kernel": partial(ours, noise=noise),
        **{name: make(net, u, target, noise) for name, make in peers.items()},
    }
    require_agreement(given, *ours(noise=noise, method="readable"))

    rng = np.random.default_rng(0)
    contenders = {
        "kernel": partial(ours, rng=rng),
        "readable": partial(ours, rng=rng, method="readable"),
        **{name: make(net, u, target, None) for name, make in peers.items()},
        **{f"{name}, noise given": function for name, function in given.items()},
        "bare products": bare_products(net, steps, batch),
    }
    times = timing.race(contenders, rounds, calls=3 if batch < 45 else 1)
    print(f"\n{case}: {steps} steps, batch {batch}, {net.n_neurons} neurons, float32")
    for name, milliseconds in times.items():
        print(f"  {name:<24}{milliseconds:8.2f} ms")
    ratios = {"kernel / bare products": times["kernel"] / times["bare products"]}
    for suffix in ("", ", noise given") if peers else ():
        ratios[f"faster peer / kernel{suffix}"] = min(times[name + suffix] for name in peers) / times["kernel" + suffix]
    return {f"{case}: {name}": ratio for name, ratio in ratios.items()}


def peak_megabytes(function):
    tracemalloc.start()
    with ThreadPoolExecutor(1) as fresh_thread:  # which has no buffers yet, so that they are counted
        fresh_thread.submit(function).result()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def scaling():
    print(f"\n{'untrained':<16}{'ms':>10}{'peak MB':>10}")
    sizes = {
        "batch 45": {},
        "10x steps": {"steps": 6000},
        "10x batch": {"batch": 450},
        "10x neurons": {"neurons": 1000},
    }
    for name, size in sizes.items():
        function = partial(rc.loss_and_gradients, *problem(**size), rng=0)
        print(f"{name:<16}{timing.race({name: function}, 3, 1)[name]:>10.1f}{peak_megabytes(function):>10.1f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"by default all: {'; '.join(CASES)}")
    parser.add_argument("--rounds", type=int, default=15, help="turns that each contender takes")
    parser.add_argument("--store", action="store_true", help="keep today's ratios as the reference")
    args = parser.parse_args()
    makers = {"PyTorch": ("torch", torch_gradient), "JAX": ("jax", jax_gradient)}
    peers = {name: make for name, (module, make) in makers.items() if timing.installed(module)}
    ratios = {}
    for case in args.cases or CASES:
        ratios |= compare(case, peers, args.rounds)
    if not args.cases:
        scaling()
    timing.report_ratios("counting", ratios, args.store)
