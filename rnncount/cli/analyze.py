"""rnncount analyze"""

import argparse
from pathlib import Path
from typing import Any

from rnncount.cli import counting, options, tasks
from rnncount.cli.printing import print_table


def configure(parser: argparse.ArgumentParser) -> None:
    tasks.add_test_options(parser)
    options.add_output(parser, "runs/analysis")
    parser.add_argument("--export", action="store_true", help="also write the arrays behind the figures")


def run(args: argparse.Namespace) -> int:
    from rnncount.rnn.storage import load_network
    from rnncount.studies import gets_the_papers_analysis

    net = load_network(args.model)
    task = tasks.task_to_test(net, args)
    if gets_the_papers_analysis(net, task):
        return _analyze_counting(net, args)
    tasks.refuse_grid(args, "the paper's analysis, which is of the rate network")
    return tasks.analyze(net, task, args)


def _analyze_counting(net: Any, args: argparse.Namespace) -> int:
    from rnncount.core.files import claim_folder, prepare_folder
    from rnncount.counting.analysis.behaviour import make_grid
    from rnncount.counting.analysis.findings import about_model
    from rnncount.counting.analysis.study import EXPORTS, analyze, export_counting, require_memory_to_export
    from rnncount.plots.report import RESULTS

    lefts, rights, trial_ms, seed = counting.grid_arguments(args)
    if args.export:
        require_memory_to_export(net, make_grid(net, lefts, rights, trial_ms))
    with claim_folder(args.out) as folder:
        prepare_folder(folder, RESULTS + EXPORTS if args.export else RESULTS, args.force)
        study = analyze(net, lefts, rights, trial_ms, seed, progress=True)
        report(study, about_model(net, Path(args.model).name), folder)
        if args.export:
            export_counting(study, folder, args.force, progress=True)
    print(f"Wrote {folder / 'report.html'}.")
    return 0


def report(study: Any, about: Any, folder: Path) -> None:
    """Judge the claims, write the report, and print what it says."""
    from rnncount.counting.analysis.findings import findings
    from rnncount.counting.analysis.verdicts import assess
    from rnncount.plots.report import write_report

    assessment = assess(study, progress=True)
    write_report(study, assessment, about, folder, progress=True)
    print(about.label, *findings(assessment), *about.notes, "", sep="\n")
    rows = []
    for claim in assessment.verdicts:
        title = f"{claim.title} (ours)" if claim.source == "ours" else claim.title
        rows.append(["FAILED" if claim.verdict == "failed" else claim.verdict, title, claim.measured])
    print_table(rows)
    print(f"{assessment.headline}. Uninformative means that a network which does not count meets the criterion too.")
    for reason in dict.fromkeys(assessment.not_judged.values()):
        print(f"Some claims were not judged: {reason}.")
