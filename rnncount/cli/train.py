"""rnncount train"""

import argparse
from collections.abc import Mapping
from typing import Any

from rnncount.cli import options, tasks
from rnncount.core.errors import require
from rnncount.settings import RECIPES, Settings


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_task_and_recipe(parser, tasks.CHOICES, RECIPES)
    parser.add_argument("--init", metavar="MODEL", help="start from this network's weights")
    tasks.add_validation(parser)
    tasks.add_trials_first(parser)
    options.add_training(parser, Settings)


def run(args: argparse.Namespace) -> int:
    from rnncount.core.runs import CHECKPOINT, MODEL
    from rnncount.rnn.plan import ON_ITS_OWN_TASK
    from rnncount.rnn.storage import load_network
    from rnncount.studies import score
    from rnncount.tasks import TASKS
    from rnncount.training import train

    resumed = args.resume and (args.out / CHECKPOINT).is_file()
    saved = load_network(args.out / CHECKPOINT).provenance if resumed else {}
    require("own_loss" not in saved, f"the run in {args.out} has a loss of your own; resume it from Python")
    name = args.task or _task_of_run(saved, args)
    default = options.default_recipe(name)
    recipes = {default: RECIPES[default], **RECIPES}  # the first is the default
    settings = options.chosen_settings(args, recipes, args.recipe, "recipe", "rnn")
    trials_first = args.trials_first or "task_file_trials_first" in saved
    task = tasks.chosen_task(name, settings.dt_ms, trials_first)
    if name in TASKS and name == saved.get("task"):  # it may have been begun in Python, with other timing
        task = TASKS[name]().replace(**saved.get("task_settings", {}))
    held_out = args.validation or saved.get("validation_file")
    validation = held_out and tasks.chosen_task(held_out, settings.dt_ms, trials_first)
    if not held_out and name in TASKS and saved.get("validation", ON_ITS_OWN_TASK) == ON_ITS_OWN_TASK:
        validation = task
    result = train(
        settings,
        task,
        init=load_network(args.init) if args.init else None,
        validation=validation,
        out=args.out,
        resume=args.resume,
        overwrite=args.force,
        progress=True,
    )
    print(f"Wrote {args.out / MODEL}; final loss {result.losses[-1, -1]:.4g}.")
    if name == "counting":
        _print_counting(result)
    else:
        print(score(result.network, task))
    if held_out:
        print(f"Validation, with the weights of epoch {result.kept_epoch}: {score(result.network, validation)}")
    return 0


def _print_counting(result: Any) -> None:
    from rnncount.counting.analysis.behaviour import accuracy_phrase, evaluate

    practice = result.network.provenance.get("practice_losses")
    when = f"Epoch {result.kept_epoch} of the last stage (kept)"
    if practice:
        when = f"After epoch {len(practice)} of practice"
    print(f"{when}: {accuracy_phrase(evaluate(result.network).summary())}.")
    if result.network is not result.last and result.kept_epoch != result.losses.shape[1]:
        print(f"Last epoch: {accuracy_phrase(evaluate(result.last).summary())}.")


def _task_of_run(saved: Mapping[str, Any], args: argparse.Namespace) -> str:
    """With no --task, a resumed run goes on with its own."""
    name = saved.get("task_file") or saved.get("task", "counting")
    require(name != "custom", f"the run in {args.out} was started from Python on a task of your own; resume it there")
    return name
