"""rnncount train"""

import argparse
from typing import Any

from rnncount.cli import counting, options, tasks
from rnncount.counting.recipes import RECIPES
from rnncount.counting.settings import Settings


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_task_and_recipe(parser, tasks.CHOICES, RECIPES)
    parser.add_argument("--init", metavar="MODEL", help="start from this network's weights")
    options.add_training(parser, Settings)


def run(args: argparse.Namespace) -> int:
    from rnncount.core.runs import MODEL
    from rnncount.rnn.storage import load_network
    from rnncount.tasks import StandardTask, named
    from rnncount.training import train

    name = args.task or _task_of_run(args)
    default = options.default_recipe(name)
    recipes = {default: RECIPES[default], **RECIPES}  # the first is the default
    settings = options.chosen_settings(args, recipes, args.recipe, "recipe", "counting")
    task = None if name == "counting" else named(name, settings.dt_ms)
    result = train(
        settings,
        task,
        init=load_network(args.init) if args.init else None,
        validation=task if isinstance(task, StandardTask) else None,
        out=args.out,
        resume=args.resume,
        overwrite=args.force,
        progress=True,
    )
    print(f"Wrote {args.out / MODEL}; final loss {result.losses[-1, -1]:.4g}.")
    if task is None:
        counting.print_training(result)
    else:
        tasks.print_score(result.network, task)
    return 0


def _task_of_run(args: argparse.Namespace) -> Any:
    """With no --task, a resumed run goes on with its own."""
    from rnncount.core.errors import require
    from rnncount.core.runs import CHECKPOINT
    from rnncount.rnn.storage import load_network

    if not (args.resume and (args.out / CHECKPOINT).is_file()):
        return "counting"
    provenance = load_network(args.out / CHECKPOINT).provenance
    name = provenance.get("task_file") or provenance.get("task", "counting")
    require(name != "custom", f"the run in {args.out} was started from Python on a task of your own; resume it there")
    return name
