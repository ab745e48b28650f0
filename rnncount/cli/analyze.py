"""rnncount analyze"""

import argparse
from pathlib import Path

from rnncount.cli import options
from rnncount.cli.printing import print_verdicts


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_grid(parser)
    options.add_output(parser, "runs/analysis")
    parser.add_argument("--export", action="store_true", help="also write trajectories and grids as .npz and CSV")


def run(args: argparse.Namespace) -> int:
    from rnncount.core.files import prepare_folder
    from rnncount.counting.analysis.study import analyze
    from rnncount.counting.export import EXPORTS, export
    from rnncount.plots.report import RESULTS, write_report
    from rnncount.rnn.storage import load_network

    net, grid = load_network(args.model), options.grid_arguments(args)
    folder = prepare_folder(args.out, RESULTS + EXPORTS * args.export, args.force)
    study = analyze(net, *grid)
    print_verdicts(write_report(study, folder, f"Analysis of {Path(args.model).name}", [], {}, progress=True))
    if args.export:
        export(study, folder, args.force)
    print(f"Wrote {folder / 'report.html'}.")
    return 0
