"""rnncount solve"""

import argparse
import sys
from collections import Counter, defaultdict
from typing import Any

from rnncount.cli.printing import warn
from rnncount.core.errors import InputError, require
from rnncount.core.files import decode_text, read_text, to_json

_CHUNK = 500


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("question", nargs="*", metavar="EXPR", help="whole numbers, +, - and parentheses")
    parser.add_argument("--file", metavar="F", help="a file with a question a line, or - for standard input")
    parser.add_argument("--model", default="frt", help="a file, or frt, wsrt or wsrt-multi (default: frt)")
    parser.add_argument("--json", action="store_true", help="print one JSON object a question")


def run(args: argparse.Namespace) -> int:
    require(bool(args.question) != bool(args.file), "give either an expression or --file")
    if args.file:
        return _solve_file(args)
    from rnncount.recursive.solving import solve

    question = " ".join(word.strip() for word in args.question)
    solution = solve(question, args.model)
    if args.json:
        print(_json_line(question, solution))
    else:
        print(f"{'read':>8}  {solution.expression}")
        for number, step in enumerate(solution.steps, start=1):
            print(f"{f'pass {number}':>8}  {step}")
        print(_answer_text(solution))
    if solution.warning:
        warn(f"warning: {solution.warning}")
    if solution.failure:
        warn(f"the network failed: {solution.failure}")
    return 0 if solution.correct else 1


def _answer_text(solution: Any) -> str:
    return "no answer" if solution.answer is None else f"{solution.answer}{'' if solution.correct else ' (WRONG)'}"


def _json_line(question: str, solution: Any, **more: Any) -> str:
    refused = isinstance(solution, InputError)
    outcome: dict[str, Any] = {"answer": None, "steps": [], "correct": False, "error": str(solution), "warning": None}
    if not refused:
        outcome = {name: getattr(solution, "failure" if name == "error" else name) for name in outcome}
    return to_json({"question": question, **outcome, **more}, indent=None)


def _solve_file(args: argparse.Namespace) -> int:
    from rnncount.core.progress import Progress
    from rnncount.recursive.arithmetic.deepmind import numbered_lines
    from rnncount.recursive.arithmetic.expressions import normalise
    from rnncount.recursive.solving import solve_expressions
    from rnncount.recursive.storage import load_transformer

    model = load_transformer(args.model)
    lines = numbered_lines(
        decode_text(sys.stdin.buffer, "standard input") if args.file == "-" else read_text(args.file)
    )
    require(lines, f"{args.file} holds no questions")
    counts, warnings = Counter[str](), defaultdict[str, list[int]](list)
    with Progress("solving", len(lines)) as bar:
        for start in range(0, len(lines), _CHUNK):
            chunk, expressions, results = lines[start : start + _CHUNK], {}, dict[int, Any]()
            for number, question in chunk:
                try:
                    expressions[number] = normalise(question)
                except InputError as error:
                    results[number] = error
            solved = solve_expressions(model, list(expressions.values()), bar.part(start, len(chunk)))
            results.update(zip(expressions, solved))
            bar.update(start + len(chunk))
            bar.clear()
            for number, question in chunk:
                result = results[number]
                refused = isinstance(result, InputError)
                counts["refused" if refused else "right" if result.correct else "failed"] += 1
                if args.json:
                    print(_json_line(question, result, line=number))
                else:
                    print("refused" if refused else _answer_text(result))
                if refused or result.failure:
                    warn(f"line {number}: {result if refused else f'the network failed: {result.failure}'}")
                if not refused and result.warning:
                    warnings[result.warning].append(number)
    for warning, (first, *others) in warnings.items():
        warn(f"warning, line {first}{f' and {len(others)} more' if others else ''}: {warning}")
    warn(", ".join(f"{counts[kind]} {kind}" for kind in ("right", "failed", "refused")))
    return 2 if counts["refused"] else 1 if counts["failed"] else 0
