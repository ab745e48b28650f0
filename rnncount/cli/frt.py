"""rnncount frt"""

import argparse
from typing import Any

from rnncount.cli import transformers
from rnncount.recursive.presets import FRT_PRESETS


def configure(parser: argparse.ArgumentParser) -> None:
    transformers.configure(parser, "frt", FRT_PRESETS, count=200, expression="12-(7+-35)+40")


def run(args: argparse.Namespace) -> int:
    from rnncount.recursive.frt.evaluation import frt_test_sets, score_frt

    if args.action == "train":
        return transformers.train(args, "frt", FRT_PRESETS)
    if args.action == "evaluate":
        return transformers.evaluate(args, "frt", frt_test_sets, score_frt)
    return transformers.plot(args, "frt", _figures)


def _figures(model: Any, expression: str, title: str) -> dict[str, Any]:
    from rnncount.plots.transformer import accuracy, attention
    from rnncount.recursive.arithmetic.teacher import steps_of_reduction
    from rnncount.recursive.frt.evaluation import accuracy_curves
    from rnncount.recursive.frt.loop import run_loop
    from rnncount.recursive.inspection import attention_maps

    sources = [source for source, _ in steps_of_reduction(expression, model.settings.marks)]
    if model.settings.is_self_taught and len(sources) == 2:
        sources[1:] = run_loop(model, [expression], limits=[1])[0].steps  # its own marks, not the teacher's
    names = ("marking", "reducing") if len(sources) == 2 else ("only pass",)
    passes = {name: attention_maps(model, source) for name, source in zip(names, sources)}
    figures = {"attention": attention(passes, f"{title}: attention on {expression[:80]}")}
    curves = accuracy_curves(model)
    if curves:
        figures["accuracy"] = accuracy(curves, f"{title}: accuracy by size of problem")
    return figures
