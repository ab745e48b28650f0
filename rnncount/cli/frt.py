"""rnncount frt"""

import argparse
from typing import Any

from rnncount.cli import transformers
from rnncount.recursive.presets import FRT_PRESETS


def configure(parser: argparse.ArgumentParser) -> None:
    transformers.configure(parser, "frt", FRT_PRESETS, count=200, expression="12-(7+-35)+40")


def run(args: argparse.Namespace) -> int:
    from rnncount.recursive.evaluation import frt_test_sets, score_frt_with_adversarial
    from rnncount.recursive.frt.training import FrtTrainer

    if args.action == "train":
        return transformers.train(args, "frt", FRT_PRESETS, FrtTrainer)
    if args.action == "evaluate":
        return transformers.evaluate(args, "frt", frt_test_sets, score_frt_with_adversarial)
    return transformers.plot(args, "frt", _figures)


def _figures(model: Any, expression: str, title: str) -> dict[str, Any]:
    from rnncount.plots.transformer import accuracy, attention
    from rnncount.recursive.arithmetic.teacher import steps_of_reduction
    from rnncount.recursive.evaluation import accuracy_curves
    from rnncount.recursive.inspection import attention_maps

    sources = [source for source, _ in steps_of_reduction(expression, model.settings.marks)]
    names = ("marking", "reducing")[-len(sources) :]
    passes = {name: attention_maps(model, source) for name, source in zip(names, sources)}
    figures = {"attention": attention(passes, f"{title}: attention on {expression[:80]}")}
    if curves := accuracy_curves(model):
        figures["accuracy"] = accuracy(curves, f"{title}: accuracy by size of problem")
    return figures
