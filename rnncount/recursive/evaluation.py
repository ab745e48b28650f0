"""A model's scores on test sets: exact answers, the kinds of its mistakes, and whether its own steps are valid."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import product

from rnncount.recursive import problems
from rnncount.recursive.expressions import NUMBER
from rnncount.recursive.model.decoding import Outcome, rewrite
from rnncount.recursive.model.transformer import Transformer
from rnncount.recursive.settings import FrtSettings
from rnncount.recursive.solving import measured_sets, run_in_chunks, size_of
from rnncount.recursive.teacher import operands, solution, split_at_subproblem, value_of
from rnncount.recursive.tokens import CLOSE_MARK, CONTINUE, OPEN_MARK, split_at_marks, strip_marks
from rnncount.recursive.wsrt import Wsrt

MISTAKE_KINDS = ("carry", "parenthesis", "sign", "copy", "mark", "halt")
OPERATOR_COUNTS = (3, 6, 10, 20, 30, 50)
DIGIT_COUNTS = (3, 6, 9, 12, 16, 20, 22, 25)
LONG_DIGIT_COUNTS = (30, 40, 50, 75, 100, 150, 200, 300, 500, 1000)
_BY_OPERATORS = "{} operators"
_BY_DIGITS = "one sum of {} digits"
# For each kind: the name of its sets, what makes a problem of so many digits, and whether `is_hard` holds of it.
_LONG_KINDS: dict[str, tuple[str, Callable[..., str], bool]] = {
    "random": (_BY_DIGITS, problems.full_length_sum, False),
    "long carry": ("a long carry in {} digits", problems.long_carry, True),
    "near cancellation": ("near cancellation of {} digits", problems.near_cancellation, True),
    "runs": ("runs in {} digits", problems.sum_of_runs, True),
    "3 operators": ("3 operators, up to {} digits", lambda rng, digits: problems.random_tree(rng, 3, digits), False),
}
_FULL_SIZE_DIGITS = 50  # sets of longer numbers are smaller in proportion, since each problem costs more
_ADVERSARIAL_STEPS = 4
Step = tuple[str, str]
Frt = Transformer[FrtSettings]
Runs = Sequence[tuple[str, Outcome]]
Curve = list[tuple[int, int, int]]  # (size, correct, total)
# A group of one number or one pair; or a pair that is not being subtracted: in 5-3+1, 3+1 may not be worked out first.
_OPERATION = re.compile(rf"(?=(\({NUMBER}(?:[+-]{NUMBER})?\)|(?:^|(?<=[(+])){NUMBER}[+-]{NUMBER}))")


@dataclass
class ExactMatches:
    name: str
    correct: int = 0
    total: int = 0
    size: dict[str, int] = field(default_factory=dict)  # only for whole problems, solved as `solve` would
    steps_correct: int = 0
    steps_total: int = 0
    mistakes: Counter[str] = field(default_factory=Counter)
    hard: bool = False  # a set of single sums of the sort that `is_hard` knows

    def count_steps(self, mistakes: Iterable[str | None]) -> None:
        """Add steps, each given by its kind of mistake, or None if it was right."""
        counts = Counter(mistakes)
        self.steps_total += counts.total()
        self.steps_correct += counts[None]
        self.mistakes.update({kind: n for kind, n in counts.items() if kind})


def record(model: Transformer, scores: Sequence[ExactMatches]) -> None:
    """Add the scores to those that the model holds. Only an earlier score of the same name is replaced."""
    rows = {str(row.get("name", index)): row for index, row in enumerate(measured_sets(model))}
    for score in scores:
        if score.size:
            result = {"correct": score.correct, "total": score.total, "hard": score.hard}
            rows[score.name] = {"name": score.name, **score.size, **result}
    model.provenance = {**model.provenance, "measured": list(rows.values())}


def mistake_kind(source: str, target: str, output: str | None) -> str:
    """Why `output` is not `target`. Any wrong digit in an otherwise sound result counts as a carry.

    >>> mistake_kind("$19+3#-4", "12-4>", "12-4!"), mistake_kind("$5--3#-4", "8-4>", "2-4>")
    ('halt', 'sign')
    """
    if not output:
        return "copy"
    if output[:-1] == target[:-1]:
        return "halt"
    wanted = strip_marks(target[:-1])
    written = strip_marks(output[:-1])
    if written == wanted:
        return "mark"
    parts = split_at_marks(source) if OPEN_MARK in source else split_at_subproblem(source)
    if parts and wanted != source:
        before, subproblem, after = parts
        result = re.fullmatch(f"{re.escape(before)}({NUMBER}){re.escape(after)}", written)
        if result:
            a, b = operands(subproblem)
            return "sign" if abs(int(result[1])) in (abs(a + b), abs(a - b)) else "carry"
    return "parenthesis" if re.sub(r"[()]", "", written) == re.sub(r"[()]", "", wanted) else "copy"


def score_frt(model: Frt, name: str, expressions: Sequence[str], progress: bool = False) -> list[ExactMatches]:
    """The loop's final answers, and its steps when each pass is given the right source.

    A self-taught model is judged on the steps of its own runs instead.
    Problems of 9 to 11 operators, as in the paper's extrapolation, also get its two adversarial scores.
    """
    marks = model.settings.marks
    score = ExactMatches(name, total=len(expressions), size=size_of(expressions))
    wrong: dict[Step, str] = {}  # the kind of mistake in each step that the model gets wrong
    for runs in run_in_chunks(model, expressions, name, progress):
        score.correct += _count_right(runs)
        if not model.settings.is_self_taught:
            wrong |= _wrong_steps(model, runs)
            score.count_steps(wrong.get(step) for expression, _ in runs for step in solution(expression, marks))
        elif marks != "none":  # the control that answers at once has no steps to judge
            score.count_steps(kind for expression, run in runs for kind in judge_working(expression, run.steps))
    scores = [score]
    if 9 <= score.size["operators"] <= 11 and not model.settings.is_self_taught:
        for kind, steps in adversarial_steps(expressions, marks).items():
            scores.append(ExactMatches(f"  adversarial {kind}"))
            scores[-1].count_steps(map(wrong.get, steps))
    return scores


def _count_right(runs: Runs) -> int:
    return sum(outcome.answer == value_of(expression) for expression, outcome in runs)


def _wrong_steps(model: Frt, runs: Runs) -> dict[Step, str]:
    doubtful = []
    for expression, outcome in runs:
        steps = solution(expression, model.settings.marks)
        # A run that wrote every right step has already been given every right source.
        if outcome.failure or outcome.steps != tuple(target[:-1] for _, target in steps):
            doubtful += steps
    outputs = rewrite(model, [source for source, _ in doubtful])
    return {step: mistake_kind(*step, output) for step, output in zip(doubtful, outputs) if output != step[1]}


def score_wsrt(model: Wsrt, name: str, expressions: Sequence[str], progress: bool = False) -> list[ExactMatches]:
    """The model as `solve` runs it; then with another number of passes, to show what they contribute."""

    def n_right(passes: int | None) -> int:
        return sum(map(_count_right, run_in_chunks(model, expressions, name, progress, passes=passes)))

    scores = [ExactMatches(name, n_right(None), len(expressions), size_of(expressions))]
    if model.settings.passes != "one":
        other = 2 if scores[0].size["operators"] <= 1 else 1
        scores.append(ExactMatches(f"  in {other} pass(es)", n_right(other), len(expressions)))
    return scores


def adversarial_steps(expressions: Sequence[str], marks: str) -> dict[str, list[Step]]:
    """The paper's two adversarial sets: the first four markings, and reductions, of each long problem."""
    sets: dict[str, list[Step]] = {"marking": [], "reduction": []}
    for expression in expressions:
        for step in solution(expression, marks)[: _ADVERSARIAL_STEPS * (1 if marks == "none" else 2)]:
            sets["reduction" if marks == "none" or OPEN_MARK in step[0] else "marking"].append(step)
    return {name: steps for name, steps in sets.items() if steps}


def frt_test_sets(model: Transformer, count: int, seed: int) -> dict[str, list[str]]:
    """Our own held-out problems. There are more of the cheap single sums, and fewer past 20 operators."""
    sets: dict[str, tuple[problems.Generator, int]] = {
        "one sum, up to 9 digits": (partial(problems.simple_sum, negative=0.3), 10 * count),
        "one hard sum, up to 9 digits": (partial(problems.hard_sum, max_digits=9), 10 * count),
        "one hard sum, up to 20 digits": (partial(problems.hard_sum, max_digits=20), count),
        "6 operators, up to 9 digits": (partial(problems.random_tree, operators=6, max_digits=9), count),
        "3 operators, up to 20 digits": (partial(problems.random_tree, operators=3, max_digits=20), count),
        "needless parentheses": (partial(problems.random_tree, operators=3, max_digits=3, redundant=0.3), count),
    }
    for n in DIGIT_COUNTS:
        sets[_BY_DIGITS.format(n)] = (partial(problems.full_length_sum, digits=n), count)
    for n in OPERATOR_COUNTS:
        sets[_BY_OPERATORS.format(n)] = (partial(problems.multi_step, operators=n), count if n <= 20 else count // 5)
    return {name: problems.held_out_set(generate, max(n, 1), seed) for name, (generate, n) in sets.items()}


def wsrt_test_sets(model: Wsrt, count: int, seed: int) -> dict[str, list[str]]:
    """Held-out problems like the model's training problems, and with up to twice as many operators."""
    s = model.settings
    tree = partial(problems.random_tree, max_digits=s.max_digits, negative=s.negative_share)
    return {
        f"{n} operator(s), up to {s.max_digits} digits": problems.held_out_set(partial(tree, operators=n), count, seed)
        for n in range(1, 2 * s.max_operators + 1)
    }


def score_long_numbers(model: Transformer, count: int, seed: int, progress: bool = False) -> list[ExactMatches]:
    """Each kind of problem with ever longer numbers, until the model gets fewer than half right."""
    scores = []
    for name, generate, hard in _LONG_KINDS.values():
        for digits in LONG_DIGIT_COUNTS:
            size = max(min(count, count * _FULL_SIZE_DIGITS // digits), 1)
            expressions = problems.held_out_set(partial(generate, digits=digits), size, seed)
            (score,) = score_frt(model, name.format(digits), expressions, progress)
            score.hard = hard
            scores.append(score)
            if 2 * score.correct < score.total:
                break
    return scores


def accuracy_curves(model: Frt) -> dict[str, tuple[int, dict[str, Curve]]]:
    """From the recorded scores, for operators and for digits: the most trained on, and a curve for each kind."""
    recorded = {str(row.get("name")): row for row in measured_sets(model)}

    def curves(names: dict[str, str], sizes: Sequence[int]) -> dict[str, Curve]:
        found: dict[str, Curve] = {}
        for kind, size in product(names, sizes):
            if row := recorded.get(names[kind].format(size)):
                found.setdefault(kind, []).append((size, row["correct"], row["total"]))
        return found

    by_operators = curves({"short numbers": _BY_OPERATORS}, OPERATOR_COUNTS)
    by_digits = curves({kind: entry[0] for kind, entry in _LONG_KINDS.items()}, DIGIT_COUNTS + LONG_DIGIT_COUNTS)
    panels = {
        "operators": (model.settings.max_operators, by_operators),
        "digits in a number": (model.settings.trained_digits, by_digits),
    }
    return {label: panel for label, panel in panels.items() if panel[1]}


def sound_markings(expression: str) -> list[str]:
    """Each way to mark one operation whose result may take its place, whatever the numbers are; from left to right.

    >>> sound_markings("5-3+1+2")
    ['$5-3#+1+2', '5-3+$1+2#']
    """
    spans = (match.span(1) for match in _OPERATION.finditer(expression))
    return [expression[:a] + OPEN_MARK + expression[a:b] + CLOSE_MARK + expression[b:] for a, b in spans]


def judge_working(expression: str, steps: Sequence[str]) -> Iterator[str | None]:
    """None for each valid reduction, in whatever order the model took them, and then the kind of its first mistake.

    A reduction is valid if one pass marks soundly, and the next writes the exact result and copies the rest.
    """
    passes = iter(steps)
    while not re.fullmatch(NUMBER, expression):
        marking = next(passes, None)
        if marking not in sound_markings(expression):
            # A marking pass has no single right output, so it is only held to copying its source.
            yield _kind_of_fault(expression, expression, marking)
            return
        before, operation, after = split_at_marks(marking)
        right = f"{before}{OPEN_MARK}{sum(operands(operation))}{CLOSE_MARK}{after}"
        written = next(passes, None)
        if written != right:
            yield _kind_of_fault(marking, right, written)
            return
        yield None
        expression = strip_marks(right)


def _kind_of_fault(source: str, right: str, written: str | None) -> str:
    if written is None:
        return "halt"
    return "mark" if written == right else mistake_kind(source, right + CONTINUE, written + CONTINUE)
