"""Problems: seeded generators, held-out test sets, and DeepMind's files."""

import random
import re
import unicodedata
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from rnncount.core.errors import InputError, require
from rnncount.core.files import PathLike, read_text
from rnncount.recursive.expressions import Solved, is_held_out, normalise
from rnncount.recursive.teacher import reductions, value_of

Generator = Callable[[random.Random], str]
_PATIENCE = 30_000  # draws in a row that bring nothing new, after which a test set is taken to be complete
_ANSWER = re.compile(r"\W{0,3}\d[\d.,]*")


def held_out_set(generate: Generator, count: int, seed: int = 0) -> list[str]:
    """`count` different held-out problems, or as many as can be found where few exist, as for one-digit sums."""
    rng = random.Random(f"test {seed}")
    found: dict[str, None] = {}  # a set that keeps its order
    fruitless = 0
    while len(found) < count and fruitless < _PATIENCE:
        expression = generate(rng)
        if is_held_out(expression) and expression not in found:
            found[expression] = None
            fruitless = 0
        else:
            fruitless += 1
    require(found, "no held-out problem of this shape exists")
    return list(found)


def _below(rng: random.Random, n: int) -> int:
    return int(rng.random() * n)  # several times faster than randrange


def _magnitude(rng: random.Random, digits: int) -> int:
    return rng.randrange(10 ** (digits - 1) if digits > 1 else 0, 10**digits)


def _signed(rng: random.Random, magnitude: int, negative: float = 0.5) -> int:
    return -magnitude if rng.random() < negative else magnitude


def _operator(rng: random.Random) -> str:
    return "+" if rng.random() < 0.5 else "-"


def simple_sum(rng: random.Random, max_digits: int = 9, negative: float = 0.0) -> str:
    """One operator. Each operand's length is drawn evenly, and it is negative with the given probability."""
    left, right = (_signed(rng, _magnitude(rng, 1 + _below(rng, max_digits)), negative) for _ in range(2))
    return f"{left}{_operator(rng)}{right}"


def full_length_sum(rng: random.Random, digits: int) -> str:
    """One operator between two signed operands of exactly `digits` digits."""
    return f"{_signed(rng, _magnitude(rng, digits))}{_operator(rng)}{_signed(rng, _magnitude(rng, digits))}"


def _with_runs(rng: random.Random, digits: int) -> int:
    """A number with long runs of 0 or 9, which make carries travel far."""
    text = ""
    while len(text) < digits:
        text += rng.choice("0099" + str(_below(rng, 10))) * (1 + _below(rng, digits)) + str(_below(rng, 10))
    return int((str(1 + _below(rng, 9)) * _below(rng, 2) + text)[:digits])


def draw_kind(rng: random.Random, shares: Mapping[str, float]) -> str:
    return rng.choices(list(shares), list(shares.values()))[0]


_HARD_SUM_SHARES = {
    "any lengths": 0.30,
    "the same length": 0.20,
    "nearly equal": 0.26,
    "equal": 0.02,
    "runs in both": 0.06,
    "runs in one": 0.06,
    "runs in the result": 0.10,
}


def hard_sum(rng: random.Random, max_digits: int) -> str:
    """One operator with any signs, favouring what even sampling misses: near cancellation and long carries."""
    digits = 1 + _below(rng, max_digits)
    other_digits = 1 + _below(rng, digits)
    kind = draw_kind(rng, _HARD_SUM_SHARES)
    a = _magnitude(rng, digits)
    match kind:
        case "any lengths":
            b = _magnitude(rng, other_digits)
        case "the same length":
            b = _magnitude(rng, digits)
        case "nearly equal":
            b = abs(a + _signed(rng, _magnitude(rng, other_digits)))
        case "equal":
            b = a
        case "runs in both":
            a = _with_runs(rng, digits)
            b = _with_runs(rng, other_digits)
        case "runs in one":
            a = _with_runs(rng, digits)
            b = _magnitude(rng, other_digits)
        case "runs in the result":
            a = _magnitude(rng, other_digits)
            b = abs(_with_runs(rng, digits) + _signed(rng, a))
    if rng.random() < 0.5:
        a, b = b, a
    return f"{_signed(rng, a, 0.4)}{_operator(rng)}{_signed(rng, b, 0.4)}"


def _written(rng: random.Random, a: int, b: int) -> str:
    """a + b or its negative, in either order and with either operator."""
    sign = _signed(rng, 1)
    left, right = rng.sample([sign * a, sign * b], 2)
    return f"{left}+{right}" if rng.random() < 0.5 else f"{left}-{-right}"


def long_carry(rng: random.Random, digits: int) -> str:
    """A carry or a borrow that passes through half of the places or more, as in 4999 + 1, 4263 + 737 or 5000 - 1."""
    places = rng.randint(digits // 2, digits - 1)
    round_number = _magnitude(rng, digits - places) * 10**places or 10**places
    part = _magnitude(rng, rng.randint(1, places))
    return _written(rng, round_number - part, part) if rng.random() < 0.5 else _written(rng, round_number, -part)


def near_cancellation(rng: random.Random, digits: int) -> str:
    """The difference of two numbers that agree in their first half or more."""
    a = _magnitude(rng, digits)
    return _written(rng, a, _magnitude(rng, rng.randint(1, digits // 2)) - a)


def sum_of_runs(rng: random.Random, digits: int) -> str:
    """Two numbers that are made of long runs of one digit."""
    return _written(rng, _with_runs(rng, digits), _signed(rng, _with_runs(rng, digits)))


def _join(rng: random.Random, left: str, left_operators: int, operator: str, right: str, right_operators: int) -> str:
    if left_operators and rng.random() < 0.25:
        left = f"({left})"
    if right_operators and (operator == "-" or rng.random() < 0.6):
        right = f"({right})"
    return left + operator + right


def multi_step(rng: random.Random, operators: int) -> str:
    """Shaped like DeepMind's add_sub_multiple: a small answer is split again and again, so large operands cancel."""

    def operand() -> int:
        return _signed(rng, int(10 ** min(0.3 + rng.expovariate(1.1), 7) * rng.random()))

    def split(value: int, operators: int) -> str:
        if not operators:
            return str(value)
        on_left = _below(rng, operators)
        operator = _operator(rng)
        on_right = operators - 1 - on_left
        left = operand() if rng.random() < 0.5 else value - operand()
        right = value - left if operator == "+" else left - value
        return _join(rng, split(left, on_left), on_left, operator, split(right, on_right), on_right)

    return split(_signed(rng, int(10 ** (2.3 * rng.random())) - 1), operators)


def random_tree(
    rng: random.Random, operators: int, max_digits: int, negative: float = 0.4, redundant: float = 0.0
) -> str:
    """Independent operands in a random tree. Each part gets needless parentheses with probability `redundant`."""
    if operators:
        on_left = _below(rng, operators)
        on_right = operators - 1 - on_left
        left, right = (random_tree(rng, n, max_digits, negative, redundant) for n in (on_left, on_right))
        text = _join(rng, left, on_left, _operator(rng), right, on_right)
    else:
        text = str(_signed(rng, _magnitude(rng, 1 + _below(rng, max_digits)), negative))
    while redundant and rng.random() < redundant:
        text = f"({text})"
    return text


def extra_long(rng: random.Random) -> str:
    """The paper's long inputs: 1, 2 or 3 operators with up to 30, 20 or 15 digits."""
    operators = 1 + _below(rng, 3)
    return random_tree(rng, operators, (30, 20, 15)[operators - 1])


def worksheet(rng: random.Random, operators: int, count: int, max_digits: int, shuffled: bool = False) -> list[Solved]:
    """Training questions with their answers and numbers of steps, but no working. `shuffled` mixes the answers up."""
    questions: list[str] = []
    while len(questions) < count:
        question = _worksheet_question(rng, operators, max_digits)
        if not is_held_out(question):
            questions.append(question)
    workings = [reductions(question) for question in questions]
    answers = [stages[-1] for stages in workings]
    if shuffled:
        rng.shuffle(answers)
    return [Solved(stages[0], answer, len(stages) - 1) for stages, answer in zip(workings, answers)]


def _worksheet_question(rng: random.Random, operators: int, max_digits: int) -> str:
    digits = min(max_digits, rng.choice((3, 4, 5, max_digits)))
    if operators == 0:
        return random_tree(rng, 0, digits, redundant=0.4)
    if operators == 1:
        return rng.choice(("{}", "({})")).format(hard_sum(rng, digits))
    if rng.random() < 0.5:
        return multi_step(rng, operators)
    negative = rng.choice((0.0, 0.3, 0.5, 0.9))
    redundant = rng.choice((0.0, 0.0, 0.0, 0.1))
    return random_tree(rng, operators, rng.randint(1, min(digits, 3)), negative, redundant)


@dataclass(frozen=True)
class ProblemFile:
    expressions: list[str]
    faults: list[str]  # one message for each problem that was left out, with its line


def numbered_lines(text: str) -> list[tuple[int, str]]:
    """The lines that are not blank, with their numbers in the file."""
    lines = enumerate((line.strip() for line in text.split("\n")), start=1)
    return [(number, line) for number, line in lines if any(unicodedata.category(c) not in ("Cf", "Zs") for c in line)]


def read_deepmind(path: PathLike) -> ProblemFile:
    """A question is on one line, and its answer on the next. Blank lines and a title without digits are passed over.

    Each answer is checked against its question, so a lost line is reported and never shifts the problems after it.
    """
    lines = numbered_lines(read_text(path))
    expressions = []
    faults = []
    at = 1 if lines and not re.search(r"\d", lines[0][1]) else 0
    while at < len(lines):
        number, question = lines[at]
        answered = at + 1 < len(lines) and _ANSWER.fullmatch(lines[at + 1][1]) is not None
        try:
            expression = normalise(question)
            require(answered, "no answer follows this question")
            given = lines[at + 1][1]
            right = str(value_of(expression))
            agrees = not re.search(r"[.,]", given) and normalise(given) == right
            require(agrees, f"the answer on line {lines[at + 1][0]} is {given[:50]}, but this comes to {right}")
            expressions.append(expression)
        except InputError as error:
            faults.append(f"{path}, line {number}: {error}")
        at += 1 + answered
    require(expressions, f"{path} holds no problem that can be used" + (f"; {faults[0]}" if faults else ""))
    return ProblemFile(expressions, faults)
