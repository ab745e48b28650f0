"""The search for fixed points, from 1,000 starts on a trained flip-flop of 100 neurons, beside Adam in PyTorch.

Adam descends the same speed, for all starts in one batch, as FixedPointFinder does, with a falling step size.
"""

import timing  # isort: skip

import argparse
import time

import numpy as np

import rnncount as rc

STARTS = 1000
ADAM_STEPS = (500, 5000)  # the last is FixedPointFinder's default limit


def adam_descent(net, starts, n_steps, learning_rate):
    """The speed that each start ends at."""
    import torch

    torch.set_num_threads(1)
    W_star_T = torch.tensor(net.W_star.T)
    drive = torch.tensor(net.b_star)
    r = torch.tensor(starts, requires_grad=True)
    optimiser = torch.optim.Adam([r], learning_rate)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, n_steps)
    for _ in range(n_steps):
        optimiser.zero_grad()
        squared_speed = (torch.addmm(drive, r, W_star_T).relu() - r).square().sum(dim=1)
        squared_speed.sum().backward()
        optimiser.step()
        schedule.step()
    return squared_speed.detach().sqrt().numpy()


def timed(function, *arguments):
    began = time.process_time()
    result = function(*arguments)
    return result, time.process_time() - began


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--learning-rate", type=float, default=0.03)
    parser.add_argument("--store", action="store_true", help="keep today's ratio as the reference")
    args = parser.parse_args()

    net = rc.train(rc.recipe("general"), "flip-flop", progress=True).network
    trials = rc.tasks.FlipFlop()(0, 64)
    visited = rc.simulate(net, trials.inputs, trials.n_steps, rng=0).r.reshape(-1, net.n_neurons)
    starts = np.random.default_rng(0).choice(visited, STARTS, replace=False)

    points, ours = timed(rc.fixed_points, net, np.zeros(3), starts)
    print(points.summary())
    timing.heading("search", "processor seconds", "speed at the end")
    fixed = points.speed[points.fixed]
    timing.row("`rc.fixed_points`", f"{ours:.1f}", f"at most {fixed.max():.0e} at the {len(fixed)} fixed points")
    if timing.installed("torch"):
        adam_descent(net, starts, 10, args.learning_rate)  # the first call sets PyTorch up
        for n_steps in ADAM_STEPS:
            speeds, theirs = timed(adam_descent, net, starts, n_steps, args.learning_rate)
            timing.row(f"Adam, {n_steps:,} steps", f"{theirs:.1f}", f"median {np.median(speeds):.0e}")
        timing.report_ratios("fixed points", {"Adam / ours": theirs / ours}, args.store)
