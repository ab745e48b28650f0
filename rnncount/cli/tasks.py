"""How a command is told its task, and the trials on which to test a network."""

import argparse
from typing import Any

from rnncount.cli import options
from rnncount.cli.printing import warn
from rnncount.core.errors import require

CHOICES = (
    "counting, perceptual-decision, context-decision, flip-flop, frequency-comparison, match-to-category, or FILE.npz"
)


def add_test_options(parser: argparse.ArgumentParser) -> None:
    options.add_grid(parser)
    parser.set_defaults(left=None, right=None)  # so that they can be refused on another task
    parser.add_argument("--task", metavar="NAME", help=f"{CHOICES} (default: the model's own)")
    parser.add_argument("--trials", type=options.natural, metavar="N", help="fresh trials of a standard task")
    add_trials_first(parser)


def add_trials_first(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--trials-first", action="store_true", help="the file's arrays are (trials, steps, ...)")


def add_validation(parser: argparse.ArgumentParser) -> None:
    meaning = "score these trials after each epoch; with the recipe data, they also choose the weights to keep"
    parser.add_argument("--validation", metavar="FILE", help=meaning)


def add_pause(parser: argparse.ArgumentParser) -> None:
    meaning = "stop the count between two times in ms, for a model trained with pauses"
    parser.add_argument("--pause", type=float, nargs=2, metavar=("START", "END"), help=meaning)


def chosen_task(name: str, dt_ms: float | None, trials_first: bool) -> Any:
    """A file of trials is read here, and the user is told how. Any other task stays a name."""
    from rnncount import tasks

    task = None if name == "counting" else tasks.named(name, dt_ms, trials_first)
    if not isinstance(task, tasks.TaskFile):
        require(not trials_first, "--trials-first is for a file of trials, named with --task")
        return name
    warn(f"{task.reading()}; if those two are swapped, {'leave out' if trials_first else 'pass'} --trials-first")
    return task


def what_to_test(args: argparse.Namespace) -> tuple[Any, Any, dict[str, Any]]:
    """The network, the task that --task or its file names, and those arguments of a counting grid that were given."""
    from rnncount.rnn.storage import load_network
    from rnncount.studies import presumed_task
    from rnncount.training import is_counting

    net = load_network(args.model)
    require(args.task or not args.trials_first, "--trials-first is for a file of trials, named with --task")
    task = presumed_task(net, args.task and chosen_task(args.task, net.dt_ms, args.trials_first) or None)
    if is_counting(task):
        require(args.trials is None, "--trials is for a standard task; counting takes --left and --right")
    grid = {}
    for name, argument in {"left": "lefts", "right": "rights", "trial_ms": "trial_ms", "pause": "pause"}.items():
        value = getattr(args, name, None)
        if value is not None:
            flag = "--" + name.replace("_", "-")
            require(is_counting(task), f"{flag} is for the counting task, and this is another")
            grid[argument] = options.whole_numbers(value, flag) if isinstance(value, str) else value
    return net, task, grid
