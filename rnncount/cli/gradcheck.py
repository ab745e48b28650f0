"""rnncount gradcheck"""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from rnncount.cli import options, tasks
from rnncount.cli.grade import grade_one
from rnncount.core.arrays import Params, stream
from rnncount.core.errors import require
from rnncount.core.files import prepare_file, write_text
from rnncount.counting.task import counting_targets
from rnncount.gradients.check import inner_check
from rnncount.gradients.plain import errors_by_step
from rnncount.models import load
from rnncount.recursive import inspection as recursive
from rnncount.rnn.cells import GRU, LSTM, Current, Elman, Embedding, Stack
from rnncount.rnn.checks import at_every_step
from rnncount.rnn.gradient import loss_and_gradients
from rnncount.rnn.losses import LOSSES, loss_of
from rnncount.rnn.network import CellNetwork, Network
from rnncount.rnn.simulation import simulate
from rnncount.rnn.task import Task
from rnncount.settings import Counting
from rnncount.studies import score
from rnncount.teaching.course.notebooks import starter
from rnncount.teaching.problems import graded_problems

_TRIALS = 3
_FULL_SIZE_ENTRIES = 12
_ADDITION_STEPS = 600
_RANDOM_STEPS = 40  # random inputs can make a trained cell chaotic, and then no finite difference settles over hundreds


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
    if args.backward:
        return grade_one(args.backward, args.seed)
    if not args.starter:
        return _check_our_own(args)
    write_text(prepare_file(args.starter, args.force), starter("my_backward", solved=False))
    print(f"Wrote {args.starter}. Fill it in, then run: rnncount gradcheck --backward {args.starter}:backward")
    return 0


def _check_our_own(args: argparse.Namespace) -> int:
    if args.plot:
        from rnncount.plots.gradients import step_sizes
        from rnncount.plots.style import figure_format, save_figure

        figure_format(args.plot)
        prepare_file(args.plot, args.force)
    models = {Path(args.model).name: load(args.model)} if args.model else _tiny_models(args.seed)

    reports = {}
    subjects = {}
    for name, model in models.items():
        if isinstance(model, CellNetwork):
            task = _task_for(model, args)
            size: Any = {"max_entries": _FULL_SIZE_ENTRIES} if args.model else {}
            for kind, method in {"readable": "readable", "kernel": "bptt"}.items():
                subjects[name] = _subject(model.astype(np.float64), task, method, args.seed)
                reports[f"{name}, {kind}"] = inner_check(*subjects[name], rng=args.seed, progress=True, **size)
        else:
            require(not args.task, f"--task is for an RNN, and {args.model} is a transformer")
            subjects[name] = recursive.loss_and_gradients(model)
            reports[name] = recursive.check_transformer(model, rng=args.seed, progress=True)
    print(*(f"{name}\n{report}" for name, report in reports.items()), sep="\n\n")

    if args.plot:
        first = next(iter(subjects))
        save_figure(step_sizes(*errors_by_step(*subjects[first]), first), args.plot)
        print(f"Wrote {args.plot}.")
    return 0 if all(reports.values()) else 1


def _tiny_models(seed: int) -> dict[str, Any]:
    """The counting RNN with a tonic input, every shipped cell with a readout and a learned start, and transformers."""
    rng = stream(seed, "tiny cells")
    nets: dict[str, Any] = {"tiny counting RNN": graded_problems(seed)[0].net.replace(b=rng.normal(0, 0.5, 7))}
    for cell in (GRU(4), LSTM(4), Current(4, noise_std=0.1), Stack(Embedding(6), Elman(4))):
        others = {"W_out": rng.normal(size=(7, 4)), "start": rng.normal(0, 0.5, cell.n_state)}
        nets[f"tiny {cell!r}"] = CellNetwork(cell, {**cell.init(rng, 2), **others})
    return nets | recursive.tiny_models(seed)


def _task_for(net: CellNetwork, args: argparse.Namespace) -> Task:
    """That of --task. Without one: additions for a rate network that takes them, and else random arrays."""
    if args.task:
        task = tasks.chosen_task(args.task, net.dt_ms, args.trials_first)
        fixed = isinstance(task, Task) or task == "counting"
        return score(net, task, None if fixed else _TRIALS, args.seed).trials  # refused if they do not fit
    rng = stream(args.seed, "trials to check")
    if isinstance(net, Network) and (net.n_inputs, net.n_outputs) == (2, 1):
        pairs = rng.integers(1, (10, 6), (_TRIALS, 2)).astype(float)
        return Task(np.tile(pairs, (_ADDITION_STEPS, 1, 1)), counting_targets(pairs, _ADDITION_STEPS, 1.0, Counting()))
    T = _RANDOM_STEPS if args.model else 5
    target = rng.random((T, _TRIALS, net.n_outputs))
    if net.meaning.tokens:  # the sum of all the rows of an embedding would saturate the layer above
        return Task(rng.integers(net.n_inputs, size=(T, _TRIALS)), target, n_tokens=net.n_inputs)
    return Task(rng.random((T, _TRIALS, net.n_inputs)), target)


def _subject(net: CellNetwork, task: Task, method: str, seed: int) -> tuple[Callable[[Params], float], Params, Params]:
    """(loss_fn, params, grads) for `gradcheck`, on a few trials of the task, with their noise frozen."""
    counted = np.arange(task.n_trials) if task.mask is None else np.flatnonzero(task.mask.any(axis=(0, 2)))
    trials = stream(seed, "which trials").permutation(counted)[:_TRIALS]
    u, target, mask = task.batch(trials, task.n_steps)
    u = at_every_step(u, task.n_steps)
    r0 = None if task.r0 is None else task.r0[trials]
    loss = loss_of(net.meaning.answer, target.ndim == 2)

    def loss_fn(params: Params) -> float:
        y = simulate(net.replace(**params), u, len(target), rng=seed, r0=r0).y
        return LOSSES[loss](y, target, mask)[0]

    _, grads = loss_and_gradients(net, u, target, rng=seed, mask=mask, r0=r0, loss=loss, method=method)
    return loss_fn, net.params, grads
