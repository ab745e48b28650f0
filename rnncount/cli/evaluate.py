"""rnncount evaluate"""

import argparse

from rnncount.cli import counting, tasks
from rnncount.core.errors import require


def configure(parser: argparse.ArgumentParser) -> None:
    tasks.add_test_options(parser)
    counting.add_pause(parser)
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(args: argparse.Namespace) -> int:
    from rnncount.rnn.storage import load_network

    net = load_network(args.model)
    task = tasks.task_to_test(net, args)
    require(task == "counting" or not args.pause, "--pause is for the counting task, and this is another")
    return counting.evaluate(net, args) if task == "counting" else tasks.evaluate(net, task, args)
