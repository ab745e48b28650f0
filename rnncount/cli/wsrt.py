"""rnncount wsrt"""

import argparse
from typing import Any

from rnncount.cli import transformers
from rnncount.recursive.presets import WSRT_PRESETS

_MAX_PASSES_SHOWN = 6


def configure(parser: argparse.ArgumentParser) -> None:
    transformers.configure(parser, "wsrt", WSRT_PRESETS, count=1000, expression="47-85")


def run(args: argparse.Namespace) -> int:
    from rnncount.recursive.wsrt.running import score_wsrt, wsrt_test_sets

    if args.action == "train":
        return transformers.train(args, "wsrt", WSRT_PRESETS)
    if args.action == "evaluate":
        return transformers.evaluate(args, "wsrt", wsrt_test_sets, score_wsrt)
    return transformers.plot(args, "wsrt", _figures)


def _figures(model: Any, expression: str, title: str) -> dict[str, Any]:
    from rnncount.plots.transformer import intermediate_tokens
    from rnncount.recursive.wsrt.running import intermediates, passes_for

    passes = min(max(passes_for(model, expression), 2), _MAX_PASSES_SHOWN + 1)
    written = [soft[0, 1:] for soft in intermediates(model, [expression], passes)[0]]
    return {"intermediates": intermediate_tokens(written, f"{title}: intermediate passes on {expression[:40]}")}
