"""rnncount reproduce"""

import argparse
import time

from rnncount.cli import options
from rnncount.cli.printing import accuracy_line, print_verdicts
from rnncount.counting.recipes import RECIPES
from rnncount.counting.settings import Settings


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--quick", action="store_true", help="a coarse run of some seconds, not the paper's size")
    options.add_training(parser, Settings, default_out="runs/reproduce")


def run(args: argparse.Namespace) -> int:
    from rnncount.core.progress import format_seconds
    from rnncount.core.runs import open_run
    from rnncount.counting.analysis.behaviour import evaluate
    from rnncount.counting.analysis.study import analyze, check_trainable_and_analysable
    from rnncount.counting.training import train
    from rnncount.plots.report import RESULTS, write_report

    began = time.monotonic()
    settings = options.chosen_settings(args, RECIPES, "quick" if args.quick else None, "recipe", "counting")
    check_trainable_and_analysable(settings)
    folder = open_run(args.out, args.resume, args.force, RESULTS)
    result = train(settings, out=folder, resume=args.resume, overwrite=args.force, progress=True)

    paper = RECIPES["paper"].replace(seed=settings.seed)
    quick = args.quick or settings == RECIPES["quick"].replace(seed=settings.seed)
    kind = "QUICK run, coarser than the paper" if quick else "Reproduction" if settings == paper else "Modified run"
    label, last = f"{kind}, seed {settings.seed}", evaluate(result.last).summary()
    notes = [f"The last epoch's weights get {accuracy_line(last)}."]
    if settings.keep != "last":
        notes.insert(
            0,
            f"The weights are those of epoch {result.kept_epoch} of the last stage, which did best on the training "
            "problems. Choosing them is an addition to the paper.",
        )
    if changed := [f"{k} = {v}" for k, v in settings.as_dict().items() if v != getattr(paper, k)]:
        notes.append(f"Settings that differ from the full reproduction: {', '.join(changed)}.")
    extra = {"quick": quick, "seed": settings.seed, "kept_epoch": result.kept_epoch, "last_epoch": last}
    verdicts = write_report(analyze(result.network), folder, label, notes, extra, progress=True)

    print(label)
    print_verdicts(verdicts)
    print(*notes, f"Wrote {folder / 'report.html'} in {format_seconds(time.monotonic() - began)}.", sep="\n")
    return 0
