"""Trains networks on the context-dependent decision, and looks in each for the mechanism of Mante et al. (2013).

Each seed is also judged before it has learned anything. The first seed's two pictures are written as mante-*.png.
"""

import argparse
import warnings
from pathlib import Path

import rnncount as rc


def judged(seed, **changes):
    net = rc.train(rc.recipe("general", seed=seed, **changes), "context-decision").network
    return rc.analyze_task(net, n_trials=64, starts=1).selection  # the line has a search of its own


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10, help="how many, from 0")
    parser.add_argument("--out", type=Path, default=Path("runs/mante"), help="the folder for the pictures")
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)

    print("seed  span, change and ratio with motion cued | with colour cued  mechanism: trained, untrained")
    passed = []
    for seed in range(args.seeds):
        trained = judged(seed)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "the network is worse than")  # the control is meant to be
            untrained = judged(seed, epochs=1, trials_per_epoch=32, learning_rate=1e-12)
        if seed == 0:
            rc.plots.contexts(trained).savefig(args.out / "mante-contexts.png", dpi=80)
            rc.plots.selection_vectors(trained).savefig(args.out / "mante-selection.png", dpi=80)
        cells = " | ".join(f"{each.span:4.0%} {each.change:4.1f} {each.ratio:6.1f}" for each in trained.contexts)
        passed.append((trained.reproduced, untrained.reproduced))
        print(f"{seed:4}  {cells}  {trained.reproduced}, {untrained.reproduced}", flush=True)
    n_trained, n_untrained = map(sum, zip(*passed))
    print(f"{n_trained} of {args.seeds} trained networks show the mechanism, and {n_untrained} untrained ones.")
