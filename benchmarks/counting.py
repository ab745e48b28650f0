"""One gradient of the counting RNN: the kernel against the readable code, PyTorch, JAX and the bare products."""

import timing  # isort: skip

import argparse
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import product

import numpy as np
from counting_peers import jax_gradient, torch_gradient

import rnncount as rc
from rnncount.counting.settings import Settings
from rnncount.counting.task import counting_targets, problems
from rnncount.rnn import bptt
from rnncount.rnn.fast import relu as kernel
from rnncount.rnn.initial import initial_network
from rnncount.rnn.noise import draw_noise

AGREEMENT = 1e-3  # of the largest entry, in float32 over 600 steps


def problem(steps=600, batch=45, neurons=100):
    """The untrained network, in which every neuron is active: the kernel's worst case."""
    settings = Settings(n_neurons=neurons)
    u = np.resize(problems(range(1, 10), range(1, 6)), (batch, 2))
    return initial_network(settings), u.astype("f4"), counting_targets(u, steps, 1.0, settings).astype("f4")


def bare_products(net, steps, batch):
    """What no implementation avoids: a product each step forward and backward, and one for the gradient of W."""
    W, states = net.W, np.ones((steps, batch, net.n_neurons), "f4")
    row, out, stacked, other = (
        states[0],
        states[0].copy(),
        states.reshape(-1, len(W)),
        states.reshape(-1, len(W)).copy(),
    )

    def run():
        for _ in range(2 * steps):
            np.dot(row, W, out)
        return stacked.T @ other

    return run


def compare(trained, batch, peers, rounds):
    net, u, target = problem(batch=batch)
    if trained:
        net = rc.load("paper")
    case = f"{'trained' if trained else 'untrained'}, batch {batch}"
    noise, rng = draw_noise(net, len(target), batch, 0), np.random.default_rng(0)
    given = {
        "kernel": partial(kernel.loss_and_gradients, net, u, target, noise=noise),
        **{name: make(net, u, target, noise) for name, make in peers.items()},
    }
    loss, grads = bptt.loss_and_gradients(net, u, target, noise=noise)
    print(f"\n{case}, 600 steps, 100 neurons, float32")
    for name, function in given.items():
        other_loss, other = function()
        gap = max(abs(other_loss / loss - 1), *(np.abs(other[k] - g).max() / np.abs(g).max() for k, g in grads.items()))
        print(f"  {name} agrees with the readable code to {gap:.0e}")
        if not gap < AGREEMENT:
            sys.exit(f"{name} disagrees with the readable code")

    times = timing.race(
        {
            "kernel": partial(kernel.loss_and_gradients, net, u, target, rng=rng),
            "readable": partial(bptt.loss_and_gradients, net, u, target, rng=rng),
            **{name: make(net, u, target, None) for name, make in peers.items()},
            **{f"{name}, noise given": function for name, function in given.items()},
            "bare products": bare_products(net, len(target), batch),
        },
        rounds,
    )
    for name, milliseconds in times.items():
        print(f"  {name:<24}{milliseconds:8.2f} ms")
    ratios = {
        "readable / kernel": times["readable"] / times["kernel"],
        "kernel / bare products": times["kernel"] / times["bare products"],
    }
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
        function = partial(kernel.loss_and_gradients, *problem(**size), rng=0)
        print(f"{name:<16}{timing.race({name: function}, 3, 1)[name]:>10.1f}{peak_megabytes(function):>10.1f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=15, help="turns that each contender takes")
    parser.add_argument("--store", action="store_true", help="keep today's ratios as the reference")
    args = parser.parse_args()
    makers = {"PyTorch": ("torch", torch_gradient), "JAX": ("jax", jax_gradient)}
    peers = {name: make for name, (module, make) in makers.items() if timing.installed(module)}
    ratios = {}
    for trained, batch in product((False, True), (45, 5)):
        ratios |= compare(trained, batch, peers, args.rounds)
    scaling()
    timing.report_ratios("counting", ratios, args.store)
