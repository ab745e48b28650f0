"""rnncount frt and rnncount wsrt"""

import argparse
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from rnncount.cli import options
from rnncount.cli.printing import print_table, warn
from rnncount.core.errors import require
from rnncount.core.files import claim_folder, prepare_folder, remove, to_json
from rnncount.core.modelfile import CHECKPOINT, MODEL, locate
from rnncount.core.pca import principal_components
from rnncount.recursive import evaluation, frt, inspection, problems, self_taught, wsrt
from rnncount.recursive.expressions import normalise
from rnncount.recursive.model.transformer import load_transformer, require_room, save_transformer
from rnncount.recursive.settings import FRT_PRESETS, WSRT_PRESETS, WsrtSettings

_PRESETS: dict[str, Mapping[str, Any]] = {"frt": FRT_PRESETS, "wsrt": WSRT_PRESETS}
_MAX_COUNT = 100_000
_MAX_PASSES_SHOWN = 6
_PICTURES = ("embeddings.png", "attention.png", "accuracy.png", "intermediates.png")


def configure(parser: argparse.ArgumentParser) -> None:
    kind = parser.get_default("command")
    presets = _PRESETS[kind]
    count, expression = (200, "12-(7+-35)+40") if kind == "frt" else (1000, "47-85")
    actions = parser.add_subparsers(dest="action", required=True, metavar="train|evaluate|plot")

    def action(name: str, summary: str, example: str) -> argparse.ArgumentParser:
        example = f"example:\n  rnncount {kind} {name} {example}"
        return actions.add_parser(name, help=summary, description=summary, epilog=example)

    train = action("train", "train a model", f"--seed 1 --out runs/{kind}")
    train.add_argument("--preset", metavar="NAME", help=f"{', '.join(presets)} (default: {kind})")
    options.add_training(train, type(presets[kind]))

    evaluate = action("evaluate", "measure exact-match accuracy", f"{kind} --count 100")
    plot = action("plot", "draw what a model has learned", f"{kind} --out runs/{kind}-plots")
    for subcommand in (evaluate, plot):
        subcommand.add_argument(
            "model", nargs="?", default=kind, metavar="MODEL", help=f"a file or name (default: {kind})"
        )
    sets = evaluate.add_mutually_exclusive_group()
    sets.add_argument(
        "--file", action="append", metavar="F", help="test on a file in DeepMind's format; may be repeated"
    )
    sets.add_argument(
        "--count", type=options.natural, default=count, metavar="N", help=f"size of our own sets ({count})"
    )
    evaluate.set_defaults(long=False)
    if kind == "frt":
        evaluate.add_argument("--long", action="store_true", help="test on ever longer numbers, until the model fails")
    evaluate.add_argument("--record", action="store_true", help="add the scores to MODEL's file, for solve's warnings")
    evaluate.add_argument("--json", action="store_true", help="print the scores as JSON")
    options.add_seed(evaluate, "our own test sets")
    plot.add_argument(
        "--expression", default=expression, metavar="EXPR", help=f"the one to show (default: {expression})"
    )
    options.add_output(plot, f"runs/{kind}-plots")


def run(args: argparse.Namespace) -> int:
    action = {"train": _train, "evaluate": _evaluate, "plot": _plot}[args.action]
    return action(args, args.command)


def trainer_for(settings: Any) -> Any:
    if isinstance(settings, WsrtSettings):
        return wsrt.WsrtTrainer(settings)
    if settings.is_self_taught:
        draw = partial(problems.worksheet, max_digits=settings.max_digits, shuffled=settings.data == "shuffled")
        return self_taught.SelfTaughtTrainer(settings, draw)
    return frt.FrtTrainer(settings)


def _train(args: argparse.Namespace, kind: str) -> int:
    settings = options.chosen_settings(args, _PRESETS[kind], args.preset, "preset", kind)
    model = trainer_for(settings).train(args.out, args.resume, args.force, progress=True)
    size = model.parameters.theta.size
    loss = model.provenance["losses"][-1]
    print(f"Wrote {args.out / MODEL}: {size:,} parameters, final loss {loss}.")
    print(f'Measure it with: rnncount {kind} evaluate "{args.out / MODEL}" --record')
    return 0


def _evaluate(args: argparse.Namespace, kind: str) -> int:
    require(1 <= args.count <= _MAX_COUNT, f"--count must be from 1 to {_MAX_COUNT:,}, not {args.count}")
    require(not (args.long and args.file), "--long makes its own test sets; give either --long or --file")
    own_sets = evaluation.frt_test_sets if kind == "frt" else evaluation.wsrt_test_sets
    score = evaluation.score_frt if kind == "frt" else evaluation.score_wsrt
    path = locate(args.model)
    if args.record:
        named = f"--record changes a model's file, so name the file, not {args.model!r}"
        require(path.is_relative_to(args.model), named)
        require(path.name != CHECKPOINT, "--record needs a finished model, not a checkpoint")
    with claim_folder(path.parent) if args.record else nullcontext():
        model = load_transformer(path, (kind,))
        files = {name: problems.read_deepmind(name) for name in args.file or ()}
        faults = [fault for file in files.values() for fault in file.faults]
        for fault in faults:
            warn(fault)
        require_room(model, (text for file in files.values() for text in file.expressions))
        if args.long:
            scores = evaluation.score_long_numbers(model, args.count, args.seed, progress=True)
        else:
            sets = {name: file.expressions for name, file in files.items()} or own_sets(model, args.count, args.seed)
            scores = [entry for name, expressions in sets.items() for entry in score(model, name, expressions, True)]
        if args.record:
            evaluation.record(model, scores)
            save_transformer(model, path)
    if args.json:
        print(to_json([vars(entry) for entry in scores], indent=None))
    else:
        _print_scores(scores, getattr(model.settings, "is_self_taught", False))
    return 2 if faults else 0


def _print_scores(scores: Sequence[Any], own_steps: bool) -> None:
    def share(correct: int, total: int) -> str:
        return f"{correct}/{total} = {correct / total:7.2%}" if total else "-"

    steps = "valid reductions" if own_steps else "steps right"
    rows: list[tuple] = [("test set", "problems right", steps, *evaluation.MISTAKE_KINDS)]
    for s in scores:
        mistakes = (s.mistakes[name] for name in evaluation.MISTAKE_KINDS)
        rows.append((s.name, share(s.correct, s.total), share(s.steps_correct, s.steps_total), *mistakes))
    has_steps = any(s.steps_total for s in scores)
    print_table((row if has_steps else row[:2] for row in rows), "<>")


def _plot(args: argparse.Namespace, kind: str) -> int:
    from rnncount.plots import style, transformer

    model = load_transformer(args.model, (kind,))
    expression = normalise(args.expression)
    require_room(model, [expression])
    digits = model.embedding.value[:10]
    title = Path(args.model).name
    drawn = {"embeddings.png": transformer.digit_embeddings(principal_components(digits, 3), title)}
    if kind == "wsrt":
        passes = min(max(wsrt.passes_for(model, expression), 2), _MAX_PASSES_SHOWN + 1)
        written = [s.soft[0, 1:] for s in wsrt.sources_of_passes(model, [expression], passes) if s.soft is not None]
        caption = f"{title}: intermediate passes on {expression[:40]}"
        drawn["intermediates.png"] = transformer.intermediate_tokens(written, caption)
    else:
        maps = inspection.attention_in_first_step(model, expression)
        drawn["attention.png"] = transformer.attention(maps, f"{title}: attention on {expression[:80]}")
        if curves := evaluation.accuracy_curves(model):
            drawn["accuracy.png"] = transformer.accuracy(curves, f"{title}: accuracy by size of problem")
    with claim_folder(args.out) as folder:
        prepare_folder(folder, _PICTURES, args.force)
        remove(folder, (name for name in _PICTURES if name not in drawn))  # an earlier model's must not stay
        for name, figure in drawn.items():
            style.save_figure(figure, folder / name)
            print(f"Wrote {folder / name}.")
    circle = inspection.circle_test(digits)
    print(f"Digit embeddings: {circle.verdict}.")
    print(
        f"  The tour 0, 1, ..., 9, 0 is {circle.tour:.2f} of its mean with shuffled digits (p = {circle.p_value:.4f})."
    )
    print(f"  From 9 to 0 is {circle.closing:.2f} of the mean distance between digits that are not neighbours.")
    return 0
