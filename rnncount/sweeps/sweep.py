"""Seeds × settings: one row of measurements for each run."""

import functools
import itertools
import json
import queue
import time
from collections.abc import Generator, Iterable, Mapping
from concurrent.futures import CancelledError, Executor, Future
from contextlib import closing, nullcontext, suppress
from typing import Any

from rnncount import __version__
from rnncount.core.errors import InputError, require
from rnncount.core.files import PathLike, claim_folder, to_json
from rnncount.core.progress import Progress
from rnncount.settings import Settings
from rnncount.sweeps.folder import CLAIMS_PNG, SPREAD_PNG, Rows, SweepFolder
from rnncount.sweeps.plan import Measure, SweepCondition, SweepPlan, plan_sweep
from rnncount.sweeps.results import Row, SweepResult, failure, measured, run_one, spread, tally
from rnncount.sweeps.workers import CLOSED, Place, open_place

_POLL_SECONDS = 0.5
Key = tuple[str, int]  # a condition and a seed


def sweep(
    settings: Settings,
    seeds: Iterable[int],
    vary: Mapping[str, Iterable[Any]] | None = None,
    *,
    task: Any = None,
    cell: Any = None,
    loss: Any = None,
    validation: Any = None,
    test: Any = None,
    measure: Measure | None = None,
    out: PathLike | None = None,
    executor: Executor | None = None,
    workers: int | None = None,
    overwrite: bool = False,
    progress: bool = False,
) -> SweepResult:
    """Train and measure a network for every seed and every combination of the values in `vary`.

    `task`, `cell`, `loss` and `validation` are as for `train`. `vary` may also list tasks or cells, as in
    `{"cell": [Mine(24), GRU(24)]}`, or name them in a dict.

    A rate network that counts is judged on the paper's claims. Any other is scored on the held-out trials `test`, or
    else on `validation`, or else on its task. `measure(network)` takes the place of either, and returns a number or a
    dict of numbers by name. It is called in this process, so any function will do.

    Runs go to `executor`, which may be a Dask client, or else to `workers` local processes. With `out`, each result is
    saved as it arrives; the same call again runs only what is missing or failed, and may add seeds.

    The result has `rows`, a dict for each run; those that `failed`; the `spreads` of each measured column over the
    seeds; and the `tallies` of the paper's claims.

    >>> import rnncount as rc
    >>> settings = rc.recipe("general", epochs=1, trials_per_epoch=32)
    >>> size = lambda net: {"weights": net.W.size}
    >>> result = rc.sweep(settings, [0], {"n_neurons": [5, 10]}, task="flip-flop", measure=size, workers=1)
    >>> [(row["n_neurons"], row["weights"]) for row in result.rows]
    [(5, 25), (10, 100)]
    """
    require(executor is None or workers is None, "workers counts local processes, so it cannot go with an executor")
    plan = plan_sweep(settings, seeds, vary or {}, task, measure, cell, loss, validation, test)
    wanted = "claims" if plan.judges_claims else "score" if plan.measure is None else "network"
    run = functools.partial(run_one, objects=plan.objects, wanted=wanted)
    with open_place(run, executor, workers) as place, nullcontext() if out is None else claim_folder(out) as path:
        return _run_missing(plan, place, SweepFolder(path, plan, overwrite) if path else None, progress)


def _run_missing(plan: SweepPlan, place: Place, folder: SweepFolder | None, progress: bool) -> SweepResult:
    rows: Rows = dict(folder.earlier) if folder else {}
    todo = [key for key in itertools.product(plan.conditions, plan.seeds) if rows.get(key, {}).get("status") != "ok"]
    position = {condition: k for k, condition in enumerate(plan.conditions)}

    def summarise() -> SweepResult:
        began = time.monotonic()
        ordered = [rows[key] for key in sorted(rows, key=lambda key: (position[key[0]], key[1]))]
        result = SweepResult(ordered, tally(ordered) if plan.judges_claims else [], spread(ordered, plan.varied))
        if folder:
            folder.rewrite(result, began)
        return result

    if folder and todo:
        folder.remove_outdated([CLAIMS_PNG if plan.judges_claims else SPREAD_PNG])
        summarise()
    try:
        with Progress("sweep", len(todo), show=progress) as bar, closing(_as_finished(plan, todo, place)) as finished:
            for done, (key, future) in enumerate(finished, start=1):
                rows[key] = _row(plan, key, future)
                if folder:
                    folder.add(rows[key])
                    if done < len(todo) and time.monotonic() >= folder.next_rewrite:
                        summarise()
                bar.update(done, f"{done}/{len(todo)} runs")
    finally:
        result = summarise()
    return result


def _as_finished(plan: SweepPlan, todo: list[Key], place: Place) -> Generator[tuple[Key, Future], None, None]:
    """Each run as it ends."""
    waiting = todo[::-1]
    pending: dict[Future, Key] = {}
    ended: queue.SimpleQueue[Future] = queue.SimpleQueue()
    try:
        while waiting or pending:
            capacity = place.capacity()
            while waiting and len(pending) < capacity and ended.empty():
                condition, seed = waiting.pop()
                future = _submit(place, plan.conditions[condition], seed)
                pending[future] = (condition, seed)
                future.add_done_callback(ended.put)
            with suppress(queue.Empty):  # the place is asked again, since it may have closed
                future = ended.get(timeout=_POLL_SECONDS)
                yield pending.pop(future), future
    finally:
        for future in pending:
            future.cancel()


def _submit(place: Place, condition: SweepCondition, seed: int) -> Future:
    """The run is sent as plain values, which any worker or scheduler can unpickle."""
    layers = {"recipe": condition.settings.recipe, "stated": condition.settings.stated}
    try:
        return place.submit({"seed": seed, **layers, "task": condition.task, "cell": condition.cell})
    except Exception as error:  # there is no one class for an executor that is shut down or broken
        raise InputError(f"{CLOSED} ({error})") from None


def _row(plan: SweepPlan, key: Key, future: Future) -> Row:
    try:
        outcome = future.result()
    except CancelledError:
        raise InputError(CLOSED) from None
    except Exception as error:  # the worker died
        outcome = failure(error)
    if outcome.get("version", __version__) != __version__:
        outcome = failure(f"its worker has rnncount {outcome['version']}, and this is {__version__}")
    condition, seed = key
    row = {"condition": condition, "seed": seed, **plan.conditions[condition].columns, **outcome}
    if plan.measure is not None and row["status"] == "ok":
        row = measured(row, plan.measure)
    return json.loads(to_json(row, indent=None))  # as it would be read back from the folder
