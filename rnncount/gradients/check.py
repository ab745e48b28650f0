"""A gradient checker for any NumPy function. `plain.py` is its short twin."""

import math
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from numbers import Integral, Real
from typing import Any

import numpy as np

from rnncount.core.arrays import Array, Seed, generator
from rnncount.core.errors import require
from rnncount.core.progress import Progress
from rnncount.gradients import diagnosis, trees
from rnncount.gradients.differences import EPSILON, SINGLE, Rounding
from rnncount.gradients.probes import TIE, Prober, ties
from rnncount.gradients.problem import Arguments, OutOfTime, Problem
from rnncount.gradients.report import GradientReport, ParameterCheck
from rnncount.gradients.rounding import measure_rounding, reads_the_original, steepness_beyond
from rnncount.gradients.verdicts import VERIFIED, Finding, Standard, judge_array

_QUIET_SECONDS = 2.0  # a shorter check shows no progress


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
    progress: bool = True,
    max_seconds: float | None = None,
) -> GradientReport:
    """Compare a gradient with finite differences of `loss_fn(params)`. The outcome is right, wrong or cannot tell.

    `params` is a number, an array, or any nest of dicts, lists and tuples of them. `grads` is a nest of the same shapes
    (with None for what has no gradient), or a function of `params` that returns one. Leave it out if `loss_fn` returns
    (value, gradient), or if it returns an array and `vjp(params, upstream)` is its backward pass. A layer that
    returns (output, cache) may have `vjp(upstream, cache)`.

    The functions get float64 copies. With `in_place`, the caller's own arrays are changed instead, and restored.
    `gates_fn(params)` may return the state of every ReLU or other branch, which saves calls near kinks.

    An array of up to `max_entries` has every entry checked. A larger one has that many sampled, and `directions`
    random directions, which move all its other entries at once. A long check shows its `progress`.
    After `max_seconds`, or Ctrl-C, it returns the verdict so far.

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
    is_a_time = isinstance(max_seconds, Real) and max_seconds > 0
    require(max_seconds is None or is_a_time, f"max_seconds must be a number above 0, not {max_seconds!r}")
    began = time.monotonic()
    seconds = max_seconds or math.inf
    random = generator(rng)
    with np.errstate(all="ignore"):
        problem = Problem(loss_fn, Arguments(params, in_place), grads, vjp, gates_fn, random)
        check = _Check(problem, tolerance, random)
        problem.deadline = began + seconds
        total = sum(min(prober.movable.size, max_entries + directions) + 1 for prober in check.probers.values())
        try:
            with Progress("checking", 1.0, show=progress) as bar:
                for done, _ in enumerate(check.run(max_entries, directions), 1):
                    if (elapsed := time.monotonic() - began) > _QUIET_SECONDS:
                        bar.update(min(max(done / total, elapsed / seconds), 1.0), check.wrong_so_far())
            report = check.report(experiments=problem.can_recompute and not check.rounding.single)
            problem.require_repeatable()
        except OutOfTime:
            report = check.report(experiments=False)
            note = f"Stopped after {seconds:g} s, so fewer entries were checked one by one than max_entries allows."
            return replace(report, notes=(*report.notes, note))
        except KeyboardInterrupt:
            problem.arguments.restore()  # it may have landed while they were being restored
            return replace(check.report(experiments=False), interrupted=True)
    return report


def assert_gradients(loss_fn: Callable[..., Any], params: Any, grads: Any = None, **options: Any) -> GradientReport:
    """`gradcheck` for tests, with the same arguments. Raises AssertionError with the table, unless it passes.

    >>> x = np.array([0.5, 2.0])
    >>> report = assert_gradients(lambda x: np.sum(np.log(x)), x, 1 / x)
    """
    __tracebackhide__ = True  # pytest then points at the caller's line
    report = gradcheck(loss_fn, params, grads, **options)
    if report.interrupted:
        raise KeyboardInterrupt(f"\n{report}")  # the other tests are to stop too
    if not report.ok:
        headline = "the gradient is wrong" if report.outcome == "wrong" else "the gradient could not be verified"
        raise AssertionError(f"{headline}\n{report}")
    return report


def inner_check(loss_fn: Callable[..., Any], params: Any, grads: Any, **options: Any) -> GradientReport:
    """`gradcheck` inside other work, which gives its own advice and progress, and which Ctrl-C is to stop too."""
    report = gradcheck(loss_fn, params, grads, **{"progress": False, **options})
    if report.interrupted:
        raise KeyboardInterrupt
    return replace(report, advice=())


class _Check:
    """The evidence so far, from which a report can be made at any time."""

    def __init__(self, problem: Problem, tolerance: float, rng: np.random.Generator) -> None:
        self.problem = problem
        self.tolerance = tolerance
        self.rng = rng
        self.names = trees.short_names(problem.arguments.params)
        self.finished = False
        self.ignored: list[Any] = []  # arrays that the loss reads from elsewhere than its argument
        self.beyond: float | None = None  # if the loss is flat here, its slope further away
        self.rounding = Rounding(EPSILON, problem.loss_precision)  # until it has been measured
        places = self._by_name(np.arange(problem.x.size))
        self.probers = {name: self._prober(entries) for name, entries in places.items()}

    def _by_name(self, vector: Array) -> dict[Any, Array]:
        return {self.names[path]: array for path, array in self.problem.arguments.split(vector).items()}

    def _prober(self, entries: Array) -> Prober:
        return Prober(self.problem, entries, self.rounding, self.tolerance, self.rng)

    def run(self, max_entries: int, directions: int) -> Iterator[None]:
        """The arrays take turns, so that a fault in the last one need not wait for all of the first."""
        problem = self.problem
        self.rounding = measure_rounding(problem, self.rng)
        self.ignored = [self.names[path] for path in problem.arguments.places if reads_the_original(problem, path)]
        self.probers = {name: self._prober(prober.entries) for name, prober in self.probers.items()}
        surveys = deque(prober.survey(max_entries, directions) for prober in self.probers.values())
        while surveys:
            survey = surveys.popleft()
            with suppress(StopIteration):
                yield next(survey)
                surveys.append(survey)
        if not self._standard().steepest:
            self.beyond = steepness_beyond(problem, self.rng)
        standard = self._standard()
        entries = [probe for prober in self.probers.values() for probe in prober.probes if probe.is_entry]
        kinked = [probe for probe in entries if standard.judge(probe) is Finding.KINK]
        if kinked[1:] and not problem.arguments.sharing_memory():  # shared entries would be counted twice
            for tie in ties(kinked, self._prober(np.concatenate([probe.entries for probe in kinked]))):
                for prober in self.probers.values():
                    prober.probes += [tie] if np.isin(tie.entries, prober.entries).any() else []
        self.finished = True

    def wrong_so_far(self) -> str:
        wrong = [name for name, prober in self.probers.items() if prober.known_wrong and name not in self.ignored]
        return f"wrong so far: {diagnosis.listed(wrong)}" if wrong else ""

    def _standard(self) -> Standard:
        swings = [probe.slope.swing for prober in self.probers.values() for probe in prober.evidence()]
        return Standard(max([self.beyond or 0.0, *swings]), self.rounding.single, self.tolerance)

    def report(self, experiments: bool) -> GradientReport:
        standard = self._standard()
        checks = {name: self._judge(name, prober, standard) for name, prober in self.probers.items()}
        report = GradientReport(checks, self.tolerance, notes=tuple(self._notes(checks)))
        return self._diagnosed(report, standard, experiments) if report.outcome == "wrong" else report

    def _judge(self, name: Any, prober: Prober, standard: Standard) -> ParameterCheck:
        probes = prober.evidence()
        check = judge_array(name, prober.entries.size, prober.entries.size - prober.movable.size, probes, standard)
        is_flat = probes and not standard.steepest and not any(p.slope.value or p.slope.sides for p in probes)
        reason = ""
        if name in self.ignored:
            reason = "the loss reads your own array and ignores its argument; pass in_place=True"
        elif is_flat and (self.beyond is None or not check.failed):
            hint = "" if self.problem.arguments.in_place else "; if it reads your own arrays, pass in_place=True"
            reason = f"the loss never changed: it is constant, or rounding hides all change{hint}"
        if reason:
            check = ParameterCheck(name, 0, len(probes), 0, None, 0.0, 0.0, 0.0, reason, check.size)
        elif check.ok and not self.finished and (left := prober.unreached(probes) + check.skipped):
            check = replace(check, reason=f"the check stopped before it had settled {left:,} entries")
        return _with_impossible_entries(check, self.problem.x[prober.entries], self.problem.g[prober.entries])

    def _diagnosed(self, report: GradientReport, standard: Standard, experiments: bool) -> GradientReport:
        checks = report.parameters
        measured = np.where(np.isinf(self.problem.x), 0.0, np.nan)
        errors = np.zeros_like(measured)
        for probe in (probe for prober in self.probers.values() for probe in prober.probes if probe.is_entry):
            if (finding := standard.judge(probe)) in (*VERIFIED, Finding.WRONG):
                error = probe.slope.doubt if finding is Finding.WRONG else probe.bound
                measured[probe.entries] = probe.slope.value
                errors[probe.entries] = error + probe.claim.tolerance * abs(probe.slope.value) + probe.claim.rounding
        axes = [pair for y in self.problem.upstream.values() for pair in enumerate(y.shape)]
        lengths = {length: f"the length of axis {axis} of the output" for axis, length in axes}
        claimed = self._by_name(self.problem.g)
        faults = diagnosis.find_faults(claimed, self._by_name(measured), self._by_name(errors), lengths)
        faults = {name: fault for name, fault in faults.items() if checks[name].failed}

        right = [name for name, check in checks.items() if check.ok and claimed[name].any()]
        hints = [diagnosis.about_factors(faults, right, claimed)]
        if shapeless := [name for name, fault in faults.items() if fault.shapeless]:
            experiment = (lambda changes: self._experiment(changes, shapeless)) if experiments else None
            hints += diagnosis.about_the_rest(shapeless, right, self._by_name(self.problem.x), experiment).split("\n")
            if experiments:
                self.problem.at(self.problem.x)  # a model that keeps its gradient is left with that of its own weights
        words = {name: _unlocated(check) for name, check in checks.items() if check.failed}
        words |= {name: str(fault) for name, fault in faults.items()}
        sentences = {name: f"The gradient of {name} {fault}." for name, fault in words.items()}
        return replace(report, diagnosis=sentences, advice=tuple(filter(None, hints)))

    def _experiment(self, changes: dict[Any, Array], wrong: list[Any]) -> float:
        x = self.problem.x.copy()
        for name, values in changes.items():
            x[self.probers[name].entries] = values
        with suppress(Exception):  # the caller's functions need not work at other weights
            there = self.problem.at(x)
            entries = np.concatenate([self.probers[name].movable for name in wrong])
            prober = Prober(there, entries, self.rounding, self.tolerance, generator(0))  # the same direction each time
            probe = prober.direction(1, entries)
            finding = prober.standard.judge(probe)
            if finding is Finding.WRONG:
                return probe.gap
            gradients = [there.g[self.probers[name].entries] for name in wrong]
            if finding is Finding.RIGHT and not diagnosis.is_silenced(gradients):
                return 0.0
        return math.nan

    def _notes(self, checks: dict[Any, ParameterCheck]) -> Iterator[str]:
        if left_out := [str(name) for name in self.names.values() if name not in self.probers]:
            yield f"Not checked, since the gradient is None: {', '.join(left_out)}."
        for first, second in self.problem.arguments.sharing_memory():
            names = f"{self.names[first]} and {self.names[second]}"
            yield f"{names} share memory, so they move together, and are held to the total gradient of all their uses."
        has_second_output = any(path[:1] == (1,) for path in self.problem.upstream)
        if has_second_output and any(check.failed for check in checks.values()):
            yield "All that the layer returns was taken as output. With a cache, vjp must take (upstream, cache)."
        precision = max(self.rounding.precision, self.problem.precision.max())
        if precision > EPSILON:
            part = "loss" if self.rounding.single else "gradient"
            dtype = "float16" if precision > SINGLE else "float32"
            yield f"The {part} is computed in {dtype}, so this verdict is coarser than one in float64."


def _unlocated(check: ParameterCheck) -> str:
    if check.worst != TIE:
        return "is wrong along a random direction; raise max_entries or max_seconds to see in which entries"
    slopes = f"moved together, they have a slope of {check.numeric:.6g}, but their claims give {check.analytic:.6g}"
    return f"is wrong at a tie, as between equal entries of a maximum: {slopes}"


def _with_impossible_entries(check: ParameterCheck, x: Array, g: Array) -> ParameterCheck:
    """Sampled or not, no entry may be NaN or infinite, and no step can move a masked entry away from −inf."""
    impossible = np.argwhere(~np.isfinite(g) | (np.isinf(x) & (g != 0)))
    if not len(impossible):
        return check
    index = tuple(impossible[0].tolist())
    numeric = 0.0 if np.isinf(x[index]) else check.numeric if check.worst == index else math.nan
    check = replace(check, failed=max(check.failed, len(impossible)), reason="")
    return replace(check, worst=index, analytic=float(g[index]), numeric=numeric, error=math.inf)
