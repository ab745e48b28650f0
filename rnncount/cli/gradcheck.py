"""rnncount gradcheck"""

import argparse
from pathlib import Path
from typing import Any

from rnncount.cli import options, tasks
from rnncount.core.errors import require
from rnncount.core.files import prepare_file, write_text

_FULL_SIZE_ENTRIES = 12


def configure(parser: argparse.ArgumentParser) -> None:
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument(
        "model",
        nargs="?",
        metavar="MODEL",
        help="check the gradient of this saved model (default: a tiny model of each kind)",
    )
    mode.add_argument("--starter", metavar="FILE", help="write a file in which a student fills in the backward pass")
    mode.add_argument(
        "--backward",
        metavar="FILE:FUNCTION",
        help="run and grade a student's file; FUNCTION is backward unless you give another",
    )
    parser.add_argument("--task", metavar="NAME", help=f"check MODEL on three trials of {tasks.CHOICES}")
    tasks.add_trials_first(parser)
    parser.add_argument(
        "--plot",
        nargs="?",
        const="gradcheck.png",
        metavar="FILE",
        help="plot the error of finite differences against their step (default: gradcheck.png)",
    )
    parser.add_argument("--force", action="store_true", help="replace the starter file or the plot if it exists")
    options.add_seed(parser, "the problem and the sampled entries")


def run(args: argparse.Namespace) -> int:
    require(not (args.plot and (args.starter or args.backward)), "--plot cannot be used with --starter or --backward")
    require(args.model or not args.task, "--task needs a MODEL to check on it")
    require(args.task or not args.trials_first, "--trials-first is for a file of trials, named with --task")
    if args.starter:
        from rnncount.teaching.course.notebooks import starter

        write_text(prepare_file(args.starter, args.force), starter("my_backward", solved=False))
        print(f"Wrote {args.starter}. Fill it in, then run: rnncount gradcheck --backward {args.starter}:backward")
        return 0
    if args.backward:
        from rnncount.cli.grade import grade_one

        return grade_one(args.backward, args.seed)
    return _check_our_own(args)


def _check_our_own(args: argparse.Namespace) -> int:
    from rnncount.gradients.plain import errors_by_step
    from rnncount.recursive import inspection as recursive
    from rnncount.teaching import problems

    if args.plot:
        from rnncount.plots.style import figure_format

        figure_format(args.plot)
        prepare_file(args.plot, args.force)
    subjects: dict[str, Any]
    if args.model:
        subjects = {Path(args.model).name: _saved_subject(args)}
    else:
        subjects = {**problems.tiny_problems(args.seed), **recursive.tiny_models(args.seed)}

    reports = {}
    for name, subject in subjects.items():
        if isinstance(subject, problems.TaskProblem):
            size = {"max_entries": _FULL_SIZE_ENTRIES} if args.model else {}
            for kind in problems.IMPLEMENTATIONS:
                reports[f"{name}, {kind}"] = subject.check(
                    subject.gradients(kind), rng=args.seed, progress=True, **size
                )
        else:
            reports[name] = recursive.check_transformer(subject, rng=args.seed, progress=True)
    print(*(f"{name}\n{report}" for name, report in reports.items()), sep="\n\n")

    if args.plot:
        from rnncount.plots.gradients import step_sizes
        from rnncount.plots.style import save_figure

        name, first = next(iter(subjects.items()))
        if isinstance(first, problems.TaskProblem):
            errors = errors_by_step(first.loss, first.net.params, first.gradients("kernel"))
        else:
            errors = errors_by_step(*recursive.loss_and_gradients(first))
        save_figure(step_sizes(errors, name), args.plot)
        print(f"Wrote {args.plot}.")
    return 0 if all(reports.values()) else 1


def _saved_subject(args: argparse.Namespace) -> Any:
    """A transformer as it is, or an RNN's problem."""
    from rnncount.models import load
    from rnncount.rnn.network import CellNetwork
    from rnncount.rnn.task import Task
    from rnncount.studies import score
    from rnncount.teaching.problems import FULL_SIZE_TRIALS, problem_for

    model = load(args.model)
    if not isinstance(model, CellNetwork):
        require(not args.task, f"--task is for an RNN, and {args.model} is a transformer")
        return model
    if not args.task:
        return problem_for(model, args.seed)
    task = tasks.chosen_task(args.task, model.dt_ms, args.trials_first)
    fixed = isinstance(task, Task) or task == "counting"
    trials = score(model, task, None if fixed else FULL_SIZE_TRIALS, args.seed).trials  # refused if they do not fit
    return problem_for(model, args.seed, trials)
