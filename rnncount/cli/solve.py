"""rnncount solve"""

import argparse
import itertools
import sys
from collections import Counter, defaultdict

from rnncount.cli.printing import warn
from rnncount.core.errors import InputError, require
from rnncount.core.files import decode_text, read_text, to_json
from rnncount.recursive.expressions import normalise
from rnncount.recursive.model.transformer import load_transformer
from rnncount.recursive.problems import numbered_lines
from rnncount.recursive.solving import Solution, solve_expressions, warning_for


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("question", nargs="*", metavar="EXPR", help="whole numbers, +, - and parentheses")
    parser.add_argument("--file", metavar="F", help="a file with a question a line, or - for standard input")
    parser.add_argument("--model", default="frt", help="a file, or frt, self-taught, wsrt or wsrt-multi (default: frt)")
    parser.add_argument("--json", action="store_true", help="print one JSON object a question")


def run(args: argparse.Namespace) -> int:
    require(bool(args.question) != bool(args.file), "give either an expression or --file")
    if args.file:
        return _solve_file(args)
    question = " ".join(word.strip() for word in args.question)
    expression = normalise(question)
    model = load_transformer(args.model)
    if warning := warning_for(model, expression):
        warn(f"warning: {warning}")
    labels = itertools.chain(["read"], (f"pass {number}" for number in itertools.count(1)))

    def show(text: str) -> None:
        if not args.json:
            print(f"{next(labels):>8}  {text}", flush=True)

    show(expression)
    (solution,) = solve_expressions(model, [expression], progress=args.json, listener=show)
    return int(_report(question, solution, args.json) != "right")


def _solve_file(args: argparse.Namespace) -> int:
    model = load_transformer(args.model)
    text = decode_text(sys.stdin.buffer, "standard input") if args.file == "-" else read_text(args.file)
    lines = numbered_lines(text)
    require(lines, f"{args.file} holds no questions")
    expressions = []
    refusals = {}
    for number, question in lines:
        try:
            expressions.append(normalise(question))
        except InputError as error:
            refusals[number] = Solution("", None, (), False, str(error), None)
    solutions = solve_expressions(model, expressions, progress=True)
    counts = Counter[str]()
    warnings = defaultdict[str, list[int]](list)
    for number, question in lines:
        solution = refusals.get(number) or next(solutions)
        counts[_report(question, solution, args.json, line=number)] += 1
        if solution.warning:
            warnings[solution.warning].append(number)
    for warning, (first, *others) in warnings.items():
        warn(f"warning, line {first}{f' and {len(others)} more' if others else ''}: {warning}")
    warn(", ".join(f"{counts[kind]} {kind}" for kind in ("right", "failed", "refused")))
    return 2 if refusals else 1 if counts["failed"] else 0


def _report(question: str, solution: Solution, as_json: bool, **where: int) -> str:
    """Print the result, and say whether it is "right", "failed", or was "refused" before the network read it."""
    kind = "right" if solution.correct else "failed" if solution.expression else "refused"
    answer = None if solution.answer is None else str(solution.answer)  # JavaScript rounds numbers above 2⁵³
    if as_json:
        result = {"question": question, "answer": solution.answer, "steps": solution.steps, "correct": solution.correct}
        notes = {"error": solution.failure, "warning": solution.warning, "answer_text": answer}
        print(to_json({**result, **notes, **where}, indent=None))
    elif answer is None:
        print("refused" if kind == "refused" else "no answer")
    else:
        print(answer if solution.correct else f"{answer} (WRONG)")
    if solution.failure:
        cause = f"the network failed: {solution.failure}" if kind == "failed" else solution.failure
        warn(f"line {where['line']}: {cause}" if where else cause)
    return kind
