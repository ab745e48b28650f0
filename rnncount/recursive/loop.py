"""Feeding a model its own output until it halts itself. Nothing here does arithmetic."""

import re
import statistics
from collections.abc import Callable, Iterable, Sequence

from rnncount.recursive.expressions import NUMBER, count_operators, is_well_formed
from rnncount.recursive.model.decoding import Outcome, rewrite
from rnncount.recursive.model.transformer import Transformer
from rnncount.recursive.tokens import CONTINUE, OPEN_MARK, STOP, strip_marks

Report = Callable[[float], None]
_SPARE_PASSES = 4
_CHUNK_TEXTS = 500
_CHUNK_PAIRS = 5_000_000  # of tokens, since the time of a pass goes with the square of its text


def chunk_size(texts: Iterable[str]) -> int:
    """How many to run together: enough to fill batches, and few enough that progress can be shown."""
    typical = statistics.median_high(map(len, texts))
    return min(max(_CHUNK_PAIRS // typical**2, 1), _CHUNK_TEXTS)


def run_loop(
    model: Transformer,
    expressions: Sequence[str],
    report: Report | None = None,
    *,
    limits: Sequence[int] | None = None,
    on_pass: Callable[[str], None] | None = None,
) -> list[Outcome]:
    """Run each expression until the model writes the stop flag, for at most its limit of passes.

    `report` hears the share of the work that is done, which goes with the square of the text that is left. `on_pass`
    hears what each pass wrote.
    """
    if limits is None:
        limits = [2 * (count_operators(text) + text.count("(")) + _SPARE_PASSES for text in expressions]
    steps: list[list[str]] = [[] for _ in expressions]
    outcomes: dict[int, Outcome] = {}
    pending = dict(enumerate(expressions))
    work = sum(len(text) ** 2 for text in expressions)
    while pending:
        if report:
            report(1 - sum(len(text) ** 2 for text in pending.values()) / work)
        distinct = list(dict.fromkeys(pending.values()))
        outputs = dict(zip(distinct, rewrite(model, distinct)))
        for index, source in list(pending.items()):
            output = outputs[source]
            if output is None:
                outcomes[index] = Outcome(None, tuple(steps[index]), "it wrote on without an end token")
                continue
            flag = output[-1] if output.endswith((CONTINUE, STOP)) else ""
            text = output.removesuffix(flag)
            steps[index].append(text)
            if on_pass:
                on_pass(text)
            pending[index] = strip_marks(text) if OPEN_MARK in source else text
            outcome = _ending(tuple(steps[index]), flag, limits[index])
            if outcome:
                outcomes[index] = outcome
        pending = {index: text for index, text in pending.items() if index not in outcomes}
    return [outcomes[index] for index in range(len(expressions))]


def _ending(steps: tuple[str, ...], flag: str, limit: int) -> Outcome | None:
    """How the run ends after its latest step, or None if it goes on."""
    plain = strip_marks(steps[-1])
    if not flag or not is_well_formed(plain):
        return Outcome(None, steps, "it wrote nonsense")
    if flag == STOP and re.fullmatch(NUMBER, plain):
        return Outcome(int(plain), steps)
    if flag == STOP:
        return Outcome(None, steps, "it halted before it reached a number")
    if steps[-1] in steps[:-1] or len(steps) >= limit:
        return Outcome(None, steps, "it looped without halting")
    return None
