"""How a network that was trained with pauses counts: its integrator, and the neuron that stops it.

python scripts/how_it_counts.py [MODEL]
"""

import sys

import numpy as np

import rnncount as rc
from rnncount.counting.task import PAUSE_INPUT

L = 3
net = rc.load(sys.argv[1] if len(sys.argv) > 1 else "steady").astype(np.float64).replace(noise_std=0)


def steps(ms: float) -> int:
    return round(ms / net.dt_ms)


def two_largest(multipliers: np.ndarray) -> str:
    return " and ".join(f"{size:.5f}" for size in np.sort(np.abs(multipliers))[:-3:-1])


for R in (5, 30):
    u = [L, R, 0]
    n_steps = steps(100 * R + 1000)
    trace = rc.simulate(net, [u], n_steps)
    states = trace.state[:, 0]
    halfway = steps(50 * R)
    print(f"{L} + {R} ends at {trace.y[-1, 0, 0]:.2f}")

    step = rc.jacobians(net, u, states[halfway]).state
    print(f"  halfway, the largest multipliers are {two_largest(np.linalg.eigvals(step))}")

    paused = rc.simulate(net, [[L, R, PAUSE_INPUT]], steps(1200), r0=states[halfway])
    step = rc.jacobians(net, [L, R, PAUSE_INPUT], paused.state[-1, 0]).state
    drift = paused.y[-1, 0, 0] - paused.y[steps(200), 0, 0]
    print(f"  in a pause they are {two_largest(np.linalg.eigvals(step))}, and y drifts by {drift:+.2f} a second")

    points = rc.fixed_points(net, u, states[:: n_steps // 20])
    for k in np.flatnonzero(points.fixed):
        print(f"  {points.kinds[k]} fixed point at y = {points.y[k, 0]:.2f}: {two_largest(points.multipliers[k])}")

    for neuron in np.flatnonzero(trace.gate[-1, 0] & ~trace.gate[halfway, 0]):
        wakes = np.flatnonzero(~trace.gate[:, 0, neuron])[-1] + 1
        kind = "excitatory" if neuron < net.n_excitatory else "inhibitory"
        target = np.abs(net.W_star[:, neuron]).argsort()[:-3:-1]
        without = rc.simulate(rc.lesion(net, [neuron]), [u], n_steps).y[:, 0, 0]
        print(f"  neuron {neuron} ({kind}) wakes at y = {trace.y[wakes, 0, 0]:.2f}, and acts most on {target.tolist()}")
        print(
            f"  without it, y ends at {without[-1]:.2f}, after {without[-1] - without[-1 - steps(100)]:+.2f} in 100 ms"
        )
