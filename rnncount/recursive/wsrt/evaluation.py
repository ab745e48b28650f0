"""Exact-match accuracy of a WSRT, and what is left of it without the intermediate passes."""

from collections.abc import Callable, Sequence
from functools import partial

from rnncount.core.progress import Progress
from rnncount.recursive.arithmetic import problems
from rnncount.recursive.arithmetic.teacher import value_of
from rnncount.recursive.model.transformer import Transformer
from rnncount.recursive.scores import Score, size_of
from rnncount.recursive.wsrt.passes import wsrt_settings
from rnncount.recursive.wsrt.solving import passes_for, run_passes, scrambler


def wsrt_test_sets(model: Transformer, count: int, seed: int) -> dict[str, list[str]]:
    """Held-out problems like the model's training problems, and with up to twice as many operators."""
    s = wsrt_settings(model)
    tree = partial(problems.random_tree, max_digits=s.max_digits, negative=s.negative_share)
    return {
        f"{n} operator(s), up to {s.max_digits} digits": problems.held_out_set(partial(tree, operators=n), count, seed)
        for n in range(1, 2 * s.max_operators + 1)
    }


def score_wsrt(model: Transformer, name: str, expressions: Sequence[str], progress: bool = False) -> list[Score]:
    """The model as `solve` runs it; then with other numbers of passes, and with its intermediates scrambled."""
    right = [value_of(expression) for expression in expressions]
    most = max(passes_for(model, expression) for expression in expressions)
    runs: dict[str, Callable] = {name: run_passes}
    if wsrt_settings(model).passes != "one":
        other = 2 if most == 1 else 1
        runs[f"  in {other} pass(es)"] = partial(run_passes, passes=other)
        runs["  scrambled"] = partial(run_passes, passes=2 if most == 1 else None, tamper=scrambler(0))
    scores = []
    with Progress(name, len(runs), show=progress) as bar:
        for label, run in runs.items():
            correct = sum(outcome.answer == value for outcome, value in zip(run(model, expressions), right))
            scores.append(Score(label, correct, len(expressions), size_of(expressions) if label == name else {}))
            bar.update(len(scores))
    return scores
