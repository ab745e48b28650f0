"""Whole optimiser steps of the default run, against the gradients alone in jitted JAX.

Each of the six stages runs one epoch, five batches of 9, from the weights of `paper`. Ours is the trainer itself: it
shuffles, draws noise, takes the gradient, steps Adam and projects.
"""

import timing  # isort: skip

import argparse

import numpy as np
from counting_peers import jax_gradient

import rnncount as rc
from rnncount.counting.task import counting_task
from rnncount.rnn.trainer import Trainer
from rnncount.training import plan_run

BATCHES = 5


def our_epoch(stage):
    settings = rc.Settings(keep="last")
    trainer = Trainer(plan_run(settings, init=rc.load("paper")))
    start = {name: array.copy() for name, array in trainer.state().items()}

    def epoch():
        trainer.restore(start)
        trainer.advance(stage * settings.epochs + 1)

    return epoch


def jax_epoch(stage):
    task = counting_task(rc.Settings())
    u, target, _ = task.batch(np.arange(0, 45, BATCHES), task.stages[stage])
    gradient = jax_gradient(rc.load("paper"), u.astype("f4"), target.astype("f4"), None)
    return lambda: [gradient() for _ in range(BATCHES)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=15, help="turns that each contender takes")
    parser.add_argument("--store", action="store_true", help="keep today's ratios as the reference")
    args = parser.parse_args()
    if timing.installed("jax"):
        timing.heading("steps", "our optimiser step, ms", "JAX's gradient, ms", "JAX / ours")
        totals = np.zeros(2)
        for stage, steps in enumerate(counting_task(rc.Settings()).stages):
            times = timing.race({"ours": our_epoch(stage), "JAX": jax_epoch(stage)}, args.rounds, calls=1)
            ours = times["ours"] / BATCHES
            theirs = times["JAX"] / BATCHES
            totals += ours, theirs
            timing.row(steps, f"{ours:.1f}", f"{theirs:.1f}", f"{theirs / ours:.1f}")
        timing.row("all six", *(f"{total:.1f}" for total in totals), f"**{totals[1] / totals[0]:.1f}**")
        timing.report_ratios("training", {"JAX's gradients / our optimiser steps": totals[1] / totals[0]}, args.store)
