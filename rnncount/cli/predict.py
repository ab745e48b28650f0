"""rnncount predict"""

import argparse
import csv
import sys
from pathlib import Path
from typing import Any

from rnncount.cli import options
from rnncount.cli.printing import warn
from rnncount.core.errors import InputError, require
from rnncount.core.files import atomic_write, inert, prepare_file


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a model's file, a run's folder or a pretrained name")
    files = "an .npy of one sequence or a batch; an .npz of trials, as for train --task; or an .npz of sequences"
    parser.add_argument("file", metavar="FILE", type=Path, help=files)
    order = parser.add_mutually_exclusive_group()
    for flag, first, axes in (("--trials-first", True, "trials, steps"), ("--steps-first", False, "steps, trials")):
        meaning = f"the file holds a batch of ({axes}, ...)"
        order.add_argument(flag, dest="trials_first", action="store_const", const=first, help=meaning)
    meaning = "give only each sequence's last answer (default: if the model was made for that)"
    parser.add_argument("--last", action=argparse.BooleanOptionalAction, help=meaning)
    options.add_seed(parser, "the network's noise")
    parser.add_argument("--out", metavar="FILE", type=Path, help="an .npy or .npz to write, in place of printing CSV")
    parser.add_argument("--force", action="store_true", help="replace that file")


def run(args: argparse.Namespace) -> int:
    import numpy as np

    from rnncount.rnn.running import predict
    from rnncount.rnn.storage import load_network

    net = load_network(args.model)
    require(args.out is None or args.out.suffix in (".npy", ".npz"), "--out must name an .npy or an .npz file")
    out = args.out and prepare_file(args.out, args.force)
    names, u, trials_first, r0 = _read(args.file, args.trials_first)
    last = net.meaning.last if args.last is None else args.last
    found = predict(net, u, trials_first=trials_first, last=last, r0=r0, rng=args.seed)
    if out is None:
        steps_first = trials_first is False and not last
        _print_rows(names, [found] if not names else found.swapaxes(0, 1) if steps_first else found, last)
        return 0
    ragged = isinstance(found, list)
    require(out.suffix == ".npz" or not ragged, "each sequence has an array of answers, so --out must name an .npz")
    with atomic_write(out) as file:
        if out.suffix == ".npy":
            np.save(file, found)
        else:
            np.savez(file, **(dict(zip(names, found)) if ragged else {"answers": found}))
    return 0


def _read(path: Path, trials_first: bool | None) -> tuple[list[str], Any, bool | None, Any]:
    """The name of each trial, if there are several, and the arguments u, trials_first and r0 of `predict`."""
    import numpy as np

    from rnncount.core.modelfile import first_bytes, read_arrays, refusing_damage

    try:
        if first_bytes(path, 6) == b"\x93NUMPY":
            with refusing_damage():
                arrays = {"": np.load(path, mmap_mode="r")}
        else:
            arrays = read_arrays(path, "an .npy or an .npz file")
    except InputError as error:
        raise InputError(f"cannot read {path}: {error}") from None
    if len(arrays) == 1:
        (u,) = arrays.values()
        n_trials = 0 if trials_first is None or u.ndim < 2 else u.shape[0 if trials_first else 1]
        return [str(k) for k in range(n_trials)], u, trials_first, None
    if "inputs" not in arrays:
        require(trials_first is None, f"each array of {path} is one sequence, so it has no axis of trials")
        return list(arrays), list(arrays.values()), None, None

    from rnncount.rnn.checks import at_every_step
    from rnncount.rnn.losses import live_steps
    from rnncount.tasks.files import read_task

    task = read_task(path, bool(trials_first))
    warn(task.reading())
    u = at_every_step(task.inputs, task.n_steps)
    u = getattr(u, "tokens", u)
    names = [str(k) for k in range(task.n_trials)]
    live = live_steps(task.mask)
    if live is None:
        return names, u.swapaxes(0, 1) if trials_first else u, bool(trials_first), task.r0
    return names, [u[: max(n, 1), k] for k, n in enumerate(live.sum(axis=(0, 2)))], None, task.r0


def _print_rows(names: list[str], trials: Any, last: bool) -> None:
    rows = csv.writer(sys.stdout, lineterminator="\n")
    n_outputs = trials[0].size if last else trials[0][0].size
    rows.writerow(["trial", *([] if last else ["step"]), *(f"output_{k}" for k in range(n_outputs))])
    for name, answers in zip(names or ["0"], trials):
        for t, answer in enumerate(answers.reshape(-1, n_outputs)):
            rows.writerow([inert(name), *([] if last else [t]), *map(str, answer)])
