"""rnncount solve"""

import argparse
import itertools
import sys
from collections import Counter, defaultdict
from typing import Any

from rnncount.cli.printing import warn
from rnncount.core.errors import InputError, require
from rnncount.core.files import decode_text, read_text, to_json


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("question", nargs="*", metavar="EXPR", help="whole numbers, +, - and parentheses")
    parser.add_argument("--file", metavar="F", help="a file with a question a line, or - for standard input")
    parser.add_argument("--model", default="frt", help="a file, or frt, self-taught, wsrt or wsrt-multi (default: frt)")
    parser.add_argument("--json", action="store_true", help="print one JSON object a question")


def run(args: argparse.Namespace) -> int:
    require(bool(args.question) != bool(args.file), "give either an expression or --file")
    return _solve_file(args) if args.file else _solve_question(args)


def _solve_question(args: argparse.Namespace) -> int:
    from rnncount.core.progress import Progress
    from rnncount.recursive.expressions import normalise
    from rnncount.recursive.model.transformer import load_transformer
    from rnncount.recursive.scores import warning_for
    from rnncount.recursive.solving import solve_expressions

    question = " ".join(word.strip() for word in args.question)
    expression = normalise(question)
    model = load_transformer(args.model)
    warning = warning_for(model, expression)
    if warning:
        warn(f"warning: {warning}")
    if args.json:
        with Progress("solving", 1) as bar:
            (solution,) = solve_expressions(model, [expression], bar.update)
        print(_json_line(question, solution))
    else:
        numbers = itertools.count(1)

        def print_pass(text: str) -> None:
            print(f"{f'pass {next(numbers)}':>8}  {text}", flush=True)

        print(f"{'read':>8}  {expression}", flush=True)
        (solution,) = solve_expressions(model, [expression], on_pass=print_pass)
        print(_answer_text(solution))
    if solution.failure:
        warn(f"the network failed: {solution.failure}")
    return 0 if solution.correct else 1


def _answer_text(solution: Any) -> str:
    return "no answer" if solution.answer is None else f"{solution.answer}{'' if solution.correct else ' (WRONG)'}"


def _json_line(question: str, result: Any, **more: Any) -> str:
    """`result` is a Solution, or the InputError that refused the question."""
    fields: dict[str, Any]
    if isinstance(result, InputError):
        fields = {"answer": None, "steps": [], "correct": False, "error": str(result), "warning": None}
    else:
        fields = {
            "answer": result.answer,
            "steps": result.steps,
            "correct": result.correct,
            "error": result.failure,
            "warning": result.warning,
        }
    answer_text = None if fields["answer"] is None else str(fields["answer"])  # JavaScript rounds numbers above 2⁵³
    return to_json({"question": question, **fields, "answer_text": answer_text, **more}, indent=None)


def _solve_file(args: argparse.Namespace) -> int:
    from rnncount.core.progress import Progress
    from rnncount.recursive.expressions import normalise
    from rnncount.recursive.loop import chunk_size
    from rnncount.recursive.model.transformer import load_transformer
    from rnncount.recursive.problems import numbered_lines
    from rnncount.recursive.solving import solve_expressions

    model = load_transformer(args.model)
    lines = numbered_lines(
        decode_text(sys.stdin.buffer, "standard input") if args.file == "-" else read_text(args.file)
    )
    require(lines, f"{args.file} holds no questions")
    size = chunk_size(question for _, question in lines)
    counts = Counter[str]()
    warnings = defaultdict[str, list[int]](list)
    with Progress("solving", len(lines)) as bar:
        for start in range(0, len(lines), size):
            chunk = lines[start : start + size]
            expressions = {}
            results: dict[int, Any] = {}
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
