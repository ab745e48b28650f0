"""What can be told about a wrong gradient: first the classic mistakes, and then anything else that shows in it."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from rnncount.core.arrays import Params, generator
from rnncount.gradients import diagnosis
from rnncount.teaching import mistakes
from rnncount.teaching.attempt import Attempt, Backward
from rnncount.teaching.mistakes import Mistake
from rnncount.teaching.problems import FrozenProblem
from rnncount.teaching.sums import slips_in_sums

_ALPHA_WRITTEN_IN = Mistake("alpha written in", "alpha differs from network to network; read it from net.alpha", ())


def explain_failure(
    backward: Backward, attempt: Attempt, first: FrozenProblem
) -> tuple[tuple[Mistake, ...], tuple[str, ...]]:
    """The classic mistakes that give the wrong gradient, or else clues. `first` is the first problem that was tried."""
    problem = attempt.problem
    classic = mistakes.diagnose(problem.net, problem.u, attempt.trace, problem.target, attempt.theirs)
    if classic:
        return classic, ()
    if _differ(attempt.theirs, attempt.again(backward, problem.net)):
        return (), ("Two calls with the same arguments give different gradients. Start from zero in every call.",)
    if problem is not first:
        other_alpha = first.net.replace(dt_ms=problem.net.dt_ms, tau_ms=problem.net.tau_ms)
        if Attempt(backward, FrozenProblem(other_alpha, first.u, first.target, generator(0))).wrong:
            return (_ALPHA_WRITTEN_IN,), ()
        return (), (f"It is right with {first}, but wrong with {problem}. Take every size from the arrays.",)

    clues = _merged({**_patterns(attempt), **slips_in_sums(attempt)}) + list(_unread(backward, attempt))
    return (), tuple(clues or [f"It matches none of the classic mistakes. {_where_to_look(attempt.wrong)}"])


def _differ(grads: Params, others: Params) -> bool:
    return not all(np.allclose(grads[name], others[name], rtol=1e-9, atol=0, equal_nan=True) for name in grads)


def _patterns(attempt: Attempt) -> dict[str, str]:
    """What the gradient checker sees in each wrong array, such as a factor or a transpose."""
    T, B, N = attempt.trace.r.shape
    lengths = {T: "the number of steps", B: "the number of trials", N: "the number of neurons"}
    sentences = diagnosis.diagnose(attempt.theirs, attempt.right, lengths=lengths)
    return {name: sentence for name, sentence in sentences.items() if " entries compared" not in sentence}


def _merged(sentences: dict[str, str]) -> list[str]:
    """Arrays of which the same is said share one sentence."""
    arrays_by_fault: dict[str, list[str]] = {}
    for name, sentence in sentences.items():
        arrays_by_fault.setdefault(sentence.removeprefix(f"The gradient of {name} "), []).append(name)
    return [f"The gradient of {_listed(names)} {fault}" for fault, names in arrays_by_fault.items()]


def _unread(backward: Backward, attempt: Attempt) -> Iterator[str]:
    """Names each part of the network that can change without changing the student's gradient."""
    if not all(np.isfinite(gradient).all() and gradient.any() for gradient in attempt.theirs.values()):
        return
    net = attempt.problem.net
    changes: dict[str, dict[str, Any]] = {
        "alpha": {"dt_ms": net.dt_ms / 2},
        "W": {"W": net.W / 2},
        "W_fb": {"W_fb": net.W_fb / 2},
        "W_out": {"W_out": net.W_out / 2},
    }
    for name, change in changes.items():
        if not _differ(attempt.theirs, attempt.again(backward, net.replace(**change))):
            yield f"Your gradient stays the same when net.{name} changes. Is it left out, or written in as a number?"


def _where_to_look(wrong: list[str]) -> str:
    """The gradient of W_out needs dL_dy and the other three need dL_dh, so which are wrong says where to look."""
    if not wrong:
        return "The largest entries are right, so the error is small: the table shows the worst entry."
    if "W_out" not in wrong and len(wrong) == 3:
        return "W_out is right, so dL_dy is right: look at the dL_dh that goes into the other three sums."
    if len(wrong) == 4:
        return "All four gradients are wrong, which points to the adjoints."
    return f"The other gradients are right, and so are the adjoints: look at what you add to {_listed(wrong)}."


def _listed(names: list[str]) -> str:
    return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else names[0]
