"""A gradient checker for any NumPy function."""

import itertools
import math
from collections.abc import Callable
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from rnncount.core.arrays import Array, Seed, generator
from rnncount.core.errors import require
from rnncount.core.progress import Progress
from rnncount.gradients import trees
from rnncount.gradients.diagnosis import diagnose
from rnncount.gradients.differences import EPSILON
from rnncount.gradients.flat import reads_the_original, steepness_beyond
from rnncount.gradients.probes import Prober
from rnncount.gradients.problem import Problem
from rnncount.gradients.report import GradientReport, ParameterCheck
from rnncount.gradients.rounding import measure_rounding
from rnncount.gradients.trees import Path
from rnncount.gradients.verdicts import Finding, Probe, Standard, judge_array

_IN_PLACE = "if the loss reads your own arrays and not its argument, pass in_place=True"


def gradcheck(
    loss_fn: Callable[..., Any],
    params: Any,
    grads: Any = None,
    *,
    vjp: Callable[..., Any] | None = None,
    in_place: bool = False,
    gates_fn: Callable[..., Any] | None = None,
    tolerance: float = 1e-6,
    max_entries: int = 200,
    directions: int = 4,
    rng: Seed = 0,
    progress: bool = False,
) -> GradientReport:
    """Compare a gradient with finite differences of `loss_fn(params)`. The outcome is right, wrong or cannot tell.

    `params` is a number, an array, or any nest of dicts, lists and tuples of them. `grads` is a nest of the same shapes
    (with None for what has no gradient), or a function of `params` that returns one. Leave it out if `loss_fn` returns
    (value, gradient), or if it returns an array and `vjp(params, upstream)` is its backward pass.

    The functions get float64 copies. With `in_place`, the caller's own arrays are changed instead, and restored.
    `gates_fn(params)` may return the state of every ReLU or other branch, which saves calls near kinks.

    An array of up to `max_entries` has every entry checked. A larger one has that many sampled, and `directions`
    random directions, which move all its other entries at once.

    >>> x = np.array([1.0, -2.0, 3.0])
    >>> gradcheck(lambda x: np.sum(x**4), x, 4 * x**3).outcome
    'right'
    >>> gradcheck(lambda p: np.sum(p["w"] ** 2), {"w": x}, lambda p: {"w": -2 * p["w"]}).diagnosis
    {'w': 'The gradient of w has the wrong sign (a factor of -1).'}
    >>> gradcheck(np.tanh, x, vjp=lambda x, upstream: upstream * (1 - np.tanh(x) ** 2)).ok
    True
    """
    require(callable(loss_fn), f"loss_fn must be a function, not {type(loss_fn).__name__}")
    for name, function in (("vjp", vjp), ("gates_fn", gates_fn)):
        require(function is None or callable(function), f"{name} must be a function, not {type(function).__name__}")
    require(grads is None or vjp is None, "give grads or vjp, not both")
    require(0 < tolerance < 1, f"tolerance must lie between 0 and 1, not {tolerance}")
    require(max_entries >= 1 and directions >= 0, "max_entries must be at least 1, and directions at least 0")
    require(isinstance(directions, Integral), f"directions must be a whole number, not {directions}")
    random = generator(rng)
    problem = Problem(loss_fn, params, grads, vjp, gates_fn, in_place, random)
    names = trees.short_names(problem.arguments.params)
    rounding = measure_rounding(problem, random)

    # Until slopes have been measured, the claimed ones decide what is worth more calls.
    largest_claim = max(float(np.abs(g[np.isfinite(g)]).max(initial=0.0)) for g in problem.claimed.values())
    standard = Standard(largest_claim, rounding.single)
    total = sum(x.size if x.size <= max_entries else max_entries + directions for x in problem.point.values())
    done = itertools.count(1)
    probes = {}
    with Progress("checking", total, show=progress) as bar:
        for path in problem.point:
            prober = Prober(problem, path, rounding, standard, tolerance, random)
            label = str(names[path])
            probes[path] = prober.probe_all(max_entries, directions, lambda: bar.update(next(done), label))  # noqa: B023

    unread = [path for path in probes if _never_moved_the_loss(probes[path]) and reads_the_original(problem, path)]
    steepest: float | None = max(probe.slope.swing for found in probes.values() for probe in found)
    if not steepest:
        steepest = steepness_beyond(problem, random)
    problem.require_repeatable()
    standard = Standard(steepest or 0.0, rounding.single)

    checks = {}
    for path, found in probes.items():
        x = problem.point[path]
        check = judge_array(names[path], x.size, int(np.isinf(x).sum()), found, standard)
        if path in unread:
            check = _unchecked(check, "the loss reads your own array and ignores its argument; pass in_place=True")
        elif not steepest and found and _never_moved_the_loss(found) and (steepest is None or not check.failed):
            hint = "" if in_place else f"; {_IN_PLACE}"
            check = _unchecked(check, f"the loss never changed: it is constant, or rounding hides all change{hint}")
        checks[names[path]] = _with_impossible_entries(check, x, problem.claimed[path])

    diagnosis = _diagnose(problem, names, probes, standard)
    diagnosis = {name: diagnosis.get(name, _no_pattern(name)) for name, check in checks.items() if check.failed}
    return GradientReport(checks, tolerance, diagnosis, _notes(problem, names, rounding.single))


def assert_gradients(loss_fn: Callable[..., Any], params: Any, grads: Any = None, **options: Any) -> GradientReport:
    """`gradcheck` for tests, with the same arguments. Raises AssertionError with the table, unless it passes.

    >>> x = np.array([0.5, 2.0])
    >>> report = assert_gradients(lambda x: np.sum(np.log(x)), x, 1 / x)
    """
    __tracebackhide__ = True  # pytest then points at the caller's line
    report = gradcheck(loss_fn, params, grads, **options)
    if not report.ok:
        headline = "the gradient is wrong" if report.outcome == "wrong" else "the gradient could not be verified"
        raise AssertionError(f"{headline}\n{report}")
    return report


def _never_moved_the_loss(probes: list[Probe]) -> bool:
    return all(probe.slope.value == 0 and not probe.slope.swing and not probe.slope.sides for probe in probes)


def _unchecked(check: ParameterCheck, reason: str) -> ParameterCheck:
    skipped = check.checked + check.skipped
    return ParameterCheck(check.name, 0, skipped, 0, None, 0.0, 0.0, 0.0, reason, check.size)


def _with_impossible_entries(check: ParameterCheck, x: Array, g: Array) -> ParameterCheck:
    """Sampled or not, no entry may be NaN or infinite, and no step can move a masked entry away from −inf."""
    impossible = np.argwhere(~np.isfinite(g) | (np.isinf(x) & (g != 0)))
    if not len(impossible):
        return check
    index = tuple(impossible[0].tolist())
    return replace(
        check,
        failed=max(check.failed, len(impossible)),
        worst=index,
        analytic=float(g[index]),
        numeric=0.0 if np.isinf(x[index]) else check.numeric if check.worst == index else math.nan,
        error=math.inf,
        reason="",
    )


def _diagnose(
    problem: Problem, names: dict[Path, Any], probes: dict[Path, list[Probe]], standard: Standard
) -> dict[Any, str]:
    measured = {}
    errors = {}
    for path, x in problem.point.items():
        name = names[path]
        measured[name] = np.where(np.isinf(x), 0.0, np.nan)
        errors[name] = np.zeros(x.shape)
        for probe in probes[path]:
            finding = standard.judge(probe)
            if isinstance(probe.label, tuple) and finding not in (Finding.KINK, Finding.UNKNOWN):
                slope = probe.slope
                measured[name][probe.label] = slope.value
                error = slope.doubt if finding is Finding.WRONG else probe.bound
                errors[name][probe.label] = error + probe.claim.tolerance * abs(slope.value) + probe.claim.rounding
    lengths = {
        n: f"the length of axis {axis} of the output"
        for y in problem.upstream.values()
        for axis, n in enumerate(y.shape)
    }
    claimed = {names[path]: g for path, g in problem.claimed.items()}
    return diagnose(claimed, measured, tolerance=0.0, errors=errors, lengths=lengths)


def _no_pattern(name: Any) -> str:
    return f"The gradient of {name} is wrong along a random direction; raise max_entries to see in which entries."


def _notes(problem: Problem, names: dict[Path, Any], single: bool) -> tuple[str, ...]:
    notes = []
    left_out = [str(name) for path, name in names.items() if path not in problem.point]
    if left_out:
        notes.append(f"Not checked, since the gradient is None: {', '.join(left_out)}.")
    precision = max(problem.loss_precision, *problem.precision.values())
    if single or precision > EPSILON:
        part = "loss" if single else "gradient"
        dtype = "float16" if precision > 1e-4 else "float32"
        notes.append(f"The {part} is computed in {dtype}, so this verdict is coarser than one in float64.")
    return tuple(notes)
