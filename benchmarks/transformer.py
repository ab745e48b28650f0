"""One training step (gradient, clipping and AdamW) of the FRT, beside PyTorch's and beside the WSRT's."""

import timing  # isort: skip

import argparse
import random
import sys

import numpy as np

from rnncount.recursive import problems
from rnncount.recursive.frt import FrtTrainer
from rnncount.recursive.settings import FrtSettings, WsrtSettings
from rnncount.recursive.trainer import POOL_STEPS
from rnncount.recursive.wsrt import WsrtTrainer, make_group


def steps_over(trainer, batches):
    return lambda: [trainer.learn(batch, 1e-4, None) for batch in batches]


def checked_peer(trainer, batches):
    from transformer_peer import TorchFrt

    peer = TorchFrt(trainer.model)
    parameters = trainer.model.parameters
    prepared = [peer.prepare(batch) for batch in batches]
    loss = trainer.add_gradient(batches[0], None)
    theirs = peer.loss(prepared[0])
    theirs.backward()
    gradient = np.concatenate([p.grad.numpy().ravel() for p in peer.p.values()])
    gap = max(abs(theirs.item() / loss - 1), np.abs(gradient - parameters.gradient).max() / np.abs(gradient).max())
    print(f"PyTorch agrees to {gap:.0e}")
    if not gap < 1e-3:
        sys.exit("PyTorch disagrees with the NumPy model")
    return lambda: [peer.step(batch) for batch in prepared]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5, help="turns that each contender takes")
    parser.add_argument("--store", action="store_true", help="keep today's ratios as the reference")
    args = parser.parse_args()

    rng = random.Random(0)
    frt = FrtTrainer(FrtSettings())
    wsrt = WsrtTrainer(WsrtSettings())
    batches = frt.make_batches(rng, 0)
    size = frt.settings.batch_size
    contenders = {"FRT": steps_over(frt, batches)}
    if timing.installed("torch"):
        contenders["FRT in PyTorch"] = checked_peer(frt, batches)
    sums = [[problems.simple_sum(rng) for _ in range(size)] for _ in range(POOL_STEPS)]
    for passes in (1, 2, 3):
        groups = [[make_group(wsrt.model, expressions, passes)] for expressions in sums]
        contenders[f"WSRT, N = {passes}"] = steps_over(wsrt, groups)

    times = {name: total / POOL_STEPS for name, total in timing.race(contenders, args.rounds, calls=1).items()}
    print(f"one step, batch {size}, {frt.model.parameters.theta.size:,} parameters, float32")
    for name, milliseconds in times.items():
        print(f"  {name:<24}{milliseconds:8.1f} ms")
    ratios = {f"{name} / FRT": time / times["FRT"] for name, time in times.items() if name != "FRT"}
    timing.report_ratios("transformer", ratios, args.store)
