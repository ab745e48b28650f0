"""rnncount train"""

import argparse

from rnncount.cli import options
from rnncount.cli.printing import accuracy_line
from rnncount.counting.recipes import RECIPES
from rnncount.counting.settings import Settings


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--recipe", metavar="NAME", help=f"{', '.join(RECIPES)} (default: paper)")
    options.add_training(parser, Settings)


def run(args: argparse.Namespace) -> int:
    from rnncount.core.runs import MODEL
    from rnncount.counting.analysis.behaviour import evaluate
    from rnncount.counting.training import train

    settings = options.chosen_settings(args, RECIPES, args.recipe, "recipe", "counting")
    result = train(settings, out=args.out, resume=args.resume, overwrite=args.force, progress=True)
    print(f"Wrote {args.out / MODEL}; final loss {result.losses[-1, -1]:.4g}.")
    print(f"Epoch {result.kept_epoch} of the last stage (kept): {accuracy_line(evaluate(result.network).summary())}.")
    if result.kept_epoch != settings.epochs:
        print(f"Last epoch: {accuracy_line(evaluate(result.last).summary())}.")
    return 0
