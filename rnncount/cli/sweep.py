"""rnncount sweep"""

import argparse
from contextlib import nullcontext

from rnncount.cli import options
from rnncount.cli.printing import print_table, warn
from rnncount.core.errors import require
from rnncount.core.settings import setting_name
from rnncount.counting.recipes import RECIPES, recipe
from rnncount.counting.settings import Settings

_SPREAD = {
    "trained_correct": "trained problems right",
    "held_out_correct": "held-out problems right",
    "last_epoch_held_out_correct": "  at the last epoch",
    "right_up_to": "right up to R =",
    "on_pace_up_to": "on pace up to R =",
}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--recipe", default="paper", metavar="NAME", help=f"{', '.join(RECIPES)} (default: paper)")
    parser.add_argument("--seeds", default="0-9", metavar="RANGE", help="such as 0-19 or 1,4,7 (default: 0-9)")
    parser.add_argument(
        "--vary", action="append", default=[], metavar="NAME=A,B", help="a setting and its values; may be repeated"
    )
    place = parser.add_mutually_exclusive_group()
    place.add_argument("--workers", type=options.natural, metavar="N", help="local processes (default: one a core)")
    place.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")
    options.add_training(parser, Settings)


def run(args: argparse.Namespace) -> int:
    from rnncount.sweeps.sweep import RUNS_CSV, sweep
    from rnncount.sweeps.workers import dask_executor
    from rnncount.plots.experiments import claims_held
    from rnncount.plots.style import save_figure

    require(not (args.resume and args.force), "--resume continues a sweep and --force replaces it; pass only one")
    given, vary = options.given_settings(args, Settings()), {}
    require("seed" not in given, "a sweep takes its seeds from --seeds, not from the setting seed")
    for entry in args.vary:
        key, _, values = entry.partition("=")
        name = setting_name(key)
        require(values, f"--vary takes NAME=A,B, not {entry!r}")
        require(name not in vary and name not in given, f"{name} is given twice; list all its values in one --vary")
        vary[name] = values.split(",")
    settings, seeds = recipe(args.recipe, **given), options.whole_numbers(args.seeds, "--seeds")

    with dask_executor(args.scheduler) if args.scheduler else nullcontext() as executor:
        result = sweep(
            settings,
            seeds,
            vary,
            out=args.out,
            executor=executor,
            workers=args.workers,
            overwrite=args.force,
            progress=True,
        )
    save_figure(claims_held(result.tallies), args.out / "claims.png")

    for condition in dict.fromkeys(tally.condition for tally in result.tallies):
        print(condition)
        print_table(
            (f"  {t.claim}", f"held in {t.held} of {t.seeds} seeds", f"95% interval {t.low:.0%} to {t.high:.0%}")
            for t in result.tallies
            if t.condition == condition
        )
        rows = [row for row in result.rows if row["condition"] == condition and row["status"] == "ok"]
        print_table(
            ((f"  {label}", *(row[key] for row in rows)) for key, label in {"seed": "seed", **_SPREAD}.items()), "<>"
        )
    for row in result.failed:
        warn(f"{row['condition']}, seed {row['seed']} failed: {row['error']}")
    print(f"Wrote {args.out / RUNS_CSV}: {len(result.rows)} runs, {len(result.failed)} failed.")
    return 1 if result.failed else 0
