"""rnncount sweep"""

import argparse
import warnings
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from rnncount.cli import options, tasks
from rnncount.cli.printing import print_table, warn
from rnncount.core.errors import require
from rnncount.core.settings import setting_name
from rnncount.settings import RECIPES, Settings, from_recipe, recipe

_COUNTING_COLUMNS = {
    "trained_correct": "trained problems right",
    "held_out_correct": "held-out problems right",
    "last_epoch_held_out_correct": "held-out right at the last epoch",
    "right_up_to": "right up to R =",
    "on_pace_up_to": "on pace up to R =",
}
_MOST_SEEDS_LISTED = 20
_MOST_CONDITIONS_SHOWN = 36
_MOST_FAILURES_LISTED = 20


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_task_and_recipe(parser, tasks.CHOICES, RECIPES)
    parser.add_argument("--seeds", metavar="RANGE", help="such as 0-19 or 1,4,7 (default: 0-9)")
    parser.add_argument(
        "--vary", action="append", default=[], metavar="NAME=A,B", help="a setting and its values; may be repeated"
    )
    place = parser.add_mutually_exclusive_group()
    place.add_argument("--workers", type=options.natural, metavar="N", help="local processes (default: one a core)")
    place.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")
    tasks.add_validation(parser)
    parser.add_argument("--test", metavar="FILE", help="score each run on these held-out trials")
    tasks.add_trials_first(parser)
    options.add_training(parser, Settings)


def run(args: argparse.Namespace) -> int:
    from rnncount.sweeps.folder import RUNS_CSV, read_sweep
    from rnncount.sweeps.plan import varied_values
    from rnncount.sweeps.sweep import sweep
    from rnncount.sweeps.workers import connect

    require(not (args.resume and args.force), "--resume continues a sweep and --force replaces it; pass only one")
    given = options.given_settings(args, Settings())
    require("seed" not in given, "a sweep takes its seeds from --seeds, not from the setting seed")
    vary = _vary(args.vary, given)

    # With --resume, whatever the command does not say is as the folder has it.
    saved = read_sweep(args.out) if args.resume else None
    if args.resume and saved is None:
        options.warn_of_nothing_to_resume(args.out)
    name = args.task or (_saved_task(saved, args.out) if saved else "counting")
    if saved and not vary:
        vary = varied_values(saved.conditions)
    if saved and args.recipe is None:
        settings = from_recipe(saved.settings, **given)
    else:
        settings = recipe(args.recipe or options.default_recipe(vary.get("task", [name])[0]), **given)
    trials_first = args.trials_first or bool(saved and "task_file_trials_first" in saved.tasks.get("task", {}))
    task = None if "task" in vary and not args.task else tasks.chosen_task(name, settings.dt_ms, trials_first)
    held_out = {}
    for label in ("validation", "test"):
        file = getattr(args, label) or (saved and label in saved.tasks and _source(saved.tasks[label]))
        held_out[label] = tasks.chosen_task(file, settings.dt_ms, trials_first) if file else None
    if saved and args.seeds is None:
        seeds = saved.seeds or _seeds_of_rows(saved)
    else:
        seeds = options.whole_numbers("0-9" if args.seeds is None else args.seeds, "--seeds")

    with connect(args.scheduler) if args.scheduler else nullcontext() as client:
        result = sweep(
            settings,
            seeds,
            vary,
            task=task,
            **held_out,
            out=args.out,
            executor=client,
            workers=args.workers,
            overwrite=args.force,
            progress=True,
        )
    if len({row["condition"] for row in result.rows}) <= _MOST_CONDITIONS_SHOWN:
        _draw(result, args.out)
        _print_conditions(result)
    else:
        print(f"More than {_MOST_CONDITIONS_SHOWN} conditions are neither listed nor drawn; the tables hold them all.")
    for row in result.failed[:_MOST_FAILURES_LISTED]:
        warn(f"{row['condition']}, seed {row['seed']} failed: {row['error']}")
    print(f"Wrote {args.out / RUNS_CSV}: {len(result.rows)} runs, {len(result.failed)} failed.")
    return 1 if result.failed else 0


def _vary(entries: list[str], given: dict[str, Any]) -> dict[str, list[str]]:
    vary = {}
    for entry in entries:
        key, _, values = entry.partition("=")
        name = setting_name(key)
        require(values, f"--vary takes NAME=A,B, not {entry!r}")
        require(name not in vary and name not in given, f"{name} is given twice; list all its values in one --vary")
        vary[name] = values.split(",")
    return vary


def _source(about: dict[str, Any]) -> str:
    return about.get("task_file") or about["task"]


def _saved_task(saved: Any, folder: Path) -> str:
    names = {label: _source(about) for label, about in saved.tasks.items()}
    require(
        "custom" not in names.values() and saved.measure is None and not saved.probes,
        f"the sweep in {folder} has a task, cell, loss or measure of your own; continue it from Python",
    )
    return names.get("task", "counting")


def _seeds_of_rows(saved: Any) -> list[int]:
    seeds = sorted({seed for _, seed in saved.rows})
    require(seeds, "this sweep does not record its seeds, and has no runs yet; name them with --seeds")
    warnings.warn(
        "this sweep does not record its seeds, so those of its runs are used; --seeds adds more", stacklevel=1
    )
    return seeds


def _draw(result: Any, folder: Path) -> None:
    from rnncount.core.files import FileInUse, claim_folder
    from rnncount.plots.style import save_figure
    from rnncount.plots.sweeps import claims_held, spread_over_seeds
    from rnncount.sweeps.folder import CLAIMS_PNG, SPREAD_PNG

    try:
        with claim_folder(folder):
            if result.tallies:
                save_figure(claims_held(result.tallies), folder / CLAIMS_PNG)
            elif result.spreads:
                save_figure(spread_over_seeds(result.spreads), folder / SPREAD_PNG)
    except FileInUse as error:
        warnings.warn(f"{error}, so it is out of date", stacklevel=1)


def _print_conditions(result: Any) -> None:
    from rnncount.sweeps.results import finished_by_condition

    for condition, rows in finished_by_condition(result.rows).items():
        print(condition)
        print_table(_tally_cells(tally) for tally in result.tallies if tally.condition == condition)
        spreads = [spread for spread in result.spreads if spread.condition == condition]
        if not result.tallies:
            _print_spreads(spreads, {spread.column: spread.column for spread in spreads})
        elif len(rows) > _MOST_SEEDS_LISTED:
            _print_spreads(spreads, _COUNTING_COLUMNS)
        elif rows:
            labels = {"seed": "seed", **_COUNTING_COLUMNS}
            print_table(([f"  {label}", *(row.get(key, "-") for row in rows)] for key, label in labels.items()), "<>")


def _tally_cells(tally: Any) -> list[str]:
    return [
        f"  {tally.claim}",
        f"held in {tally.held} of {tally.seeds} seeds",
        f"95% interval {tally.low:.0%} to {tally.high:.0%}",
        f"uninformative in {tally.uninformative}" if tally.uninformative else "",
    ]


def _print_spreads(spreads: list[Any], labels: dict[str, str]) -> None:
    table = [["", "seeds", "least", "median", "most"]]
    for spread in spreads:
        if spread.column in labels:
            numbers = (f"{value:.4g}" for value in (spread.least, spread.median, spread.most))
            table.append([f"  {labels[spread.column]}", spread.seeds, *numbers])
    print_table(table, "<>")
