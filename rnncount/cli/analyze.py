"""rnncount analyze"""

import argparse

from rnncount.cli import counting, options, tasks


def configure(parser: argparse.ArgumentParser) -> None:
    tasks.add_test_options(parser)
    options.add_output(parser, "runs/analysis")
    parser.add_argument("--export", action="store_true", help="also write the arrays behind the figures")


def run(args: argparse.Namespace) -> int:
    from rnncount.rnn.storage import load_network

    net = load_network(args.model)
    task = tasks.task_to_test(net, args)
    return counting.analyze(net, args) if task is None else tasks.analyze(net, task, args)
