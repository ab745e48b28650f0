"""Exact-match accuracy of the loop, with free-running decoding, and the kinds of its mistakes."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import partial

from rnncount.core.progress import Progress
from rnncount.recursive.arithmetic import problems
from rnncount.recursive.arithmetic.expressions import NUMBER
from rnncount.recursive.arithmetic.teacher import operands, solution, split_at_subproblem, value_of
from rnncount.recursive.arithmetic.tokens import OPEN_MARK, strip_marks
from rnncount.recursive.frt.solving import run_loop
from rnncount.recursive.model.decoding import rewrite
from rnncount.recursive.model.transformer import Transformer
from rnncount.recursive.scores import Score, measured_sets, size_of
from rnncount.recursive.settings import FrtSettings

MISTAKE_KINDS = ("carry", "parenthesis", "sign", "copy", "mark", "halt")
OPERATOR_COUNTS = (3, 6, 10, 20, 30, 50)
DIGIT_COUNTS = (3, 6, 9, 12, 16, 20, 22, 25)
_BY_OPERATORS, _BY_DIGITS = "{} operators", "one sum of {} digits"
_ADVERSARIAL_STEPS = 4
_CHUNK = 500
Step = tuple[str, str]


def mistake_kind(source: str, target: str, output: str | None) -> str:
    """Why `output` is not `target`. Any wrong digit in an otherwise sound result counts as a carry.

    >>> mistake_kind("$19+3#-4", "12-4>", "12-4!"), mistake_kind("$5--3#-4", "8-4>", "2-4>")
    ('halt', 'sign')
    """
    if not output:
        return "copy"
    if output[:-1] == target[:-1]:
        return "halt"
    wanted, written = strip_marks(target[:-1]), strip_marks(output[:-1])
    if written == wanted:
        return "mark"
    parts = split_at_subproblem(strip_marks(source))
    if parts and wanted != source:
        before, subproblem, after = parts
        if result := re.fullmatch(f"{re.escape(before)}({NUMBER}){re.escape(after)}", written):
            a, b = operands(subproblem)
            return "sign" if abs(int(result[1])) in (abs(a + b), abs(a - b)) else "carry"
    return "parenthesis" if re.sub(r"[()]", "", written) == re.sub(r"[()]", "", wanted) else "copy"


def _mistakes(model: Transformer, steps: Sequence[Step]) -> Counter[str]:
    outputs = rewrite(model, [source for source, _ in steps])
    return Counter(mistake_kind(*step, output) for step, output in zip(steps, outputs) if output != step[1])


def _marks(model: Transformer) -> str:
    assert isinstance(model.settings, FrtSettings)
    return model.settings.marks


def score_frt(model: Transformer, name: str, expressions: Sequence[str], progress: bool = False) -> Score:
    """Total accuracy is of the loop's final answer. Per-step accuracy gives each pass the right source."""
    correct, steps_total, mistakes = 0, 0, Counter[str]()
    with Progress(name, len(expressions), show=progress) as bar:
        for start in range(0, len(expressions), _CHUNK):
            chunk, doubtful = expressions[start : start + _CHUNK], []
            for expression, outcome in zip(chunk, run_loop(model, chunk, bar.part(start, len(chunk)))):
                steps = solution(expression, _marks(model))
                steps_total += len(steps)
                correct += outcome.answer == value_of(expression)
                # A run that wrote every right step has already been given every right source.
                if outcome.failure or outcome.steps != tuple(target[:-1] for _, target in steps):
                    doubtful += steps
            mistakes += _mistakes(model, doubtful)
            bar.update(start + len(chunk))
    steps_correct = steps_total - mistakes.total()
    return Score(name, correct, len(expressions), size_of(expressions), steps_correct, steps_total, dict(mistakes))


def adversarial_steps(expressions: Sequence[str], marks: str) -> dict[str, list[Step]]:
    """The paper's two adversarial sets: the first four markings, and reductions, of each long problem."""
    sets: dict[str, list[Step]] = {"marking": [], "reduction": []}
    for expression in expressions:
        for step in solution(expression, marks)[: _ADVERSARIAL_STEPS * (1 if marks == "none" else 2)]:
            sets["reduction" if marks == "none" or OPEN_MARK in step[0] else "marking"].append(step)
    return {name: steps for name, steps in sets.items() if steps}


def score_adversarial(model: Transformer, expressions: Sequence[str]) -> list[Score]:
    scores = []
    for name, steps in adversarial_steps(expressions, _marks(model)).items():
        mistakes = _mistakes(model, steps)
        scores.append(
            Score(f"  adversarial {name}", 0, 0, {}, len(steps) - mistakes.total(), len(steps), dict(mistakes))
        )
    return scores


def score_frt_with_adversarial(
    model: Transformer, name: str, expressions: Sequence[str], progress: bool = False
) -> list[Score]:
    """Adds the adversarial sets where the problems are like the paper's extrapolation set, of 9 to 11 operators."""
    score = score_frt(model, name, expressions, progress)
    return [score, *(score_adversarial(model, expressions) if 9 <= score.size["operators"] <= 11 else ())]


def by_operators(count: int, seed: int) -> dict[str, list[str]]:
    """The cost of a problem grows with the square of its length, so sets past 20 operators are a fifth the size."""
    return {
        _BY_OPERATORS.format(n): problems.held_out_set(
            partial(problems.multi_step, operators=n), _fewer(count, n), seed
        )
        for n in OPERATOR_COUNTS
    }


def _fewer(count: int, operators: int) -> int:
    return count if operators <= 20 else max(count // 5, 1)


def by_digits(count: int, seed: int) -> dict[str, list[str]]:
    return {
        _BY_DIGITS.format(n): problems.held_out_set(partial(problems.full_length_sum, digits=n), count, seed)
        for n in DIGIT_COUNTS
    }


def frt_test_sets(model: Transformer, count: int, seed: int) -> dict[str, list[str]]:
    """Our own held-out problems. Single sums are cheap, so there are ten times as many."""
    others: dict[str, tuple[problems.Generator, int]] = {
        "one sum, up to 9 digits": (partial(problems.simple_sum, negative=0.3), 10 * count),
        "one hard sum, up to 9 digits": (partial(problems.hard_sum, max_digits=9), 10 * count),
        "one hard sum, up to 20 digits": (partial(problems.hard_sum, max_digits=20), count),
        "6 operators, up to 9 digits": (partial(problems.random_tree, operators=6, max_digits=9), count),
        "3 operators, up to 20 digits": (partial(problems.random_tree, operators=3, max_digits=20), count),
        "needless parentheses": (partial(problems.random_tree, operators=3, max_digits=3, redundant=0.3), count),
    }
    generated = {name: problems.held_out_set(generate, n, seed) for name, (generate, n) in others.items()}
    return {**generated, **by_digits(count, seed), **by_operators(count, seed)}


def accuracy_curves(model: Transformer) -> dict[str, tuple[int, list[tuple[int, int, int]]]]:
    """From the recorded scores, for operators and for digits: the most trained on, and (size, correct, total)."""
    assert isinstance(model.settings, FrtSettings)
    recorded, curves = {str(row.get("name")): row for row in measured_sets(model)}, {}
    for label, name, sizes, trained in (
        ("operators", _BY_OPERATORS, OPERATOR_COUNTS, model.settings.max_operators),
        ("digits in each operand of one sum", _BY_DIGITS, DIGIT_COUNTS, model.settings.max_digits),
    ):
        points = [(n, row["correct"], row["total"]) for n in sizes if (row := recorded.get(name.format(n)))]
        if points:
            curves[label] = (trained, points)
    return curves
