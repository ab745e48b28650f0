"""What a sweep is to run, checked now rather than hours into it."""

import functools
import hashlib
import inspect
import itertools
import json
import math
import numbers
import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from rnncount import tasks
from rnncount.core.arrays import fingerprint, stream
from rnncount.core.errors import InputError, require
from rnncount.core.settings import NoEffect
from rnncount.counting.analysis.study import check_analysable
from rnncount.counting.settings import Settings
from rnncount.rnn.cells.cell import Cell
from rnncount.rnn.cells.description import describe_cell
from rnncount.rnn.task import draw_trials
from rnncount.training import as_setting, is_counting, plan_run

MAX_RUNS = 100_000
NOTHING_VARIED = "all runs"
_FINGERPRINT_TRIALS = 16
_DEPTH = 12  # of functions and containers within each other; it also ends a function's reference to itself
Measure = Callable[[Any], Any]


@dataclass(frozen=True)
class SweepPlan:
    settings: Settings
    seeds: list[int]
    varied: list[str]  # names of settings
    conditions: dict[str, Settings]  # by names such as "batch_size=3, dale=False"
    task: Any  # None for counting
    measure: Measure | None
    cell: Cell | None = None
    loss: Callable[..., Any] | None = None

    @property
    def judges_claims(self) -> bool:
        rate = self.cell is None and all(settings.cell == "rate" for settings in self.conditions.values())
        return rate and self.task is None and self.measure is None

    def varied_cells(self, condition: str) -> dict[str, Any]:
        return _cells(self.conditions[condition], varied_values([condition]))

    def describe_task(self) -> dict[str, Any]:
        """Enough to notice another task, cell or loss, and to make a standard task or a file again."""
        about: dict[str, Any] = {"task": "counting"}
        if self.task is not None:
            first = next(iter(self.conditions.values()))
            task = tasks.at_time_step(self.task, getattr(self.cell, "dt_ms", None) or first.dt_ms)
            about = tasks.describe(task)
        if about["task"] == "custom":
            trials = draw_trials(task, stream(0, "sample"), _FINGERPRINT_TRIALS)
            about["data"] = fingerprint([trials.inputs, trials.targets, trials.mask, trials.r0], repr(trials.stages))
        if self.cell is not None:
            about["cell"] = json.loads(json.dumps(describe_cell(self.cell)))
        if self.loss is not None:
            about["own_loss"] = describe_function(self.loss)
        return about

    def describe_measure(self) -> dict[str, str] | None:
        return None if self.measure is None else describe_function(self.measure)


def describe_function(function: Callable[..., Any]) -> dict[str, str]:
    """Its name and a digest of what it does, to notice a function that was edited between two starts."""
    name = getattr(function, "__name__", type(function).__name__)
    return {"name": name, "content": hashlib.sha256(repr(_content(function, _DEPTH)).encode()).hexdigest()}


def _content(value: Any, depth: int) -> Any:
    """What decides a value's behaviour, in a form that is the same in every process. What may change as it runs, such
    as a list in a closure, is left out."""
    if isinstance(value, str | bytes | numbers.Number | None):
        return value
    if isinstance(value, np.ndarray) and value.dtype.kind in "fiub":
        return fingerprint([value])
    if isinstance(value, frozenset):
        return sorted(map(repr, value))
    if not depth:
        return None
    if isinstance(value, functools.partial):
        parts = [value.func, value.args, value.keywords]
    elif inspect.iscode(value):  # a comprehension or an inner function is among its constants
        parts = [value.co_code, value.co_names, value.co_consts]
    elif inspect.isfunction(value):
        outer = inspect.getclosurevars(value)
        kept = {
            name: entry for name, entry in {**outer.globals, **outer.nonlocals}.items() if _is_constant(entry, value)
        }
        parts = [value.__code__, value.__defaults__, value.__kwdefaults__, kept]
    elif inspect.ismethod(value):
        parts = [value.__func__, value.__self__]
    elif isinstance(value, dict):
        parts = [sorted(value.items(), key=lambda item: repr(item[0]))]
    elif isinstance(value, list | tuple | range):
        parts = list(value)
    elif hasattr(value, "__dict__") and not (inspect.isclass(value) or inspect.ismodule(value)):
        kept = {name: entry for name, entry in vars(value).items() if _is_constant(entry, value)}
        parts = [type(value).__name__, vars(type(value)).get("__call__"), kept]
    else:
        return getattr(value, "__name__", None)
    return [_content(part, depth - 1) for part in parts]


def _is_constant(value: Any, user: Any) -> bool:
    """Functions count if they are the user's own, from the same module."""
    if inspect.isfunction(value):
        return value.__module__ == user.__module__
    return isinstance(value, str | numbers.Number | tuple | range | np.ndarray | functools.partial)


def plan_sweep(
    settings: Settings,
    seeds: Iterable[int],
    vary: Mapping[str, Iterable[Any]],
    task: Any = None,
    measure: Measure | None = None,
    cell: Any = None,
    loss: Any = None,
) -> SweepPlan:
    require(isinstance(settings, Settings), f"settings must be an rnncount.Settings, not {type(settings).__name__}")
    require(isinstance(vary, Mapping), f"vary must map settings to lists of values, not be a {type(vary).__name__}")
    settings.refuse_unused(["seed"], "in a sweep, which takes its own list of seeds")
    require("seed" not in vary, "seeds have their own argument, and cannot be varied as a setting")
    if measure is not None:
        _require_one_argument(measure)

    seeds = _listed("seeds", seeds)
    values = {name: _listed(name, entries) for name, entries in vary.items()}
    n_runs = len(set(map(str, seeds))) * math.prod(map(len, values.values()))
    require(n_runs <= MAX_RUNS, f"a sweep takes from 1 to {MAX_RUNS:,} runs, and this one has {n_runs:,}")
    seeds = list(dict.fromkeys(Settings.checked("seed", seed) for seed in seeds))

    settings, cell = as_setting(settings, "cell", cell)
    settings, loss = as_setting(settings, "loss", loss)
    if is_counting(task):
        task = None
    elif isinstance(task, str | Path) and task not in tasks.TASKS:
        task = tasks.named(task, settings.dt_ms)  # a file is read once, so that every run sees the same trials

    def check(condition: Settings) -> None:
        if task is None and measure is None and cell is None and condition.cell == "rate":
            check_analysable(condition)
        plan_run(condition, task, cell, loss)

    conditions = {}
    refusals = []
    for combination in itertools.product(*values.values()):
        changes = dict(zip(values, combination))
        changed, unused = _without_unused(settings, changes, check)
        cells = _cells(changed, [key for key in changes if key not in unused])
        name = ", ".join(f"{key}={entry}" for key, entry in cells.items())
        conditions[name or NOTHING_VARIED] = changed
        refusals.append(unused)
    for name in set.intersection(*map(set, refusals)):
        raise refusals[0][name]
    return SweepPlan(settings, seeds, list(values), conditions, task, measure, cell, loss)


def _without_unused(
    settings: Settings, changes: dict[str, Any], check: Callable[[Settings], object]
) -> tuple[Settings, dict[str, NoEffect]]:
    """One condition's settings, checked. Any without effect in it, as a window is on BPTT, is put back."""
    unused: dict[str, NoEffect] = {}
    while True:
        try:
            changed = settings.replace(**{**changes, **{name: getattr(Settings, name) for name in unused}})
            changed = changed.stating(changed.stated - unused.keys())
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # the runs will say the same
                check(changed)
            return changed, unused
        except NoEffect as refusal:
            if refusal.name in unused or (refusal.contradicted and refusal.name in changes):
                raise
            unused[refusal.name] = refusal


def varied_values(conditions: Iterable[str]) -> dict[str, list[str]]:
    """The `vary` that gives conditions of these names.

    >>> varied_values(["epochs=3, stages=1 2", "epochs=5, stages=1 2"])
    {'epochs': ['3', '5'], 'stages': ['1 2']}
    """
    values: dict[str, dict[str, None]] = {}
    for condition in conditions:
        if condition == NOTHING_VARIED:
            continue
        for part in condition.split(", "):
            name, _, value = part.partition("=")
            values.setdefault(name, {})[value] = None
    return {name: list(entries) for name, entries in values.items()}


def _cells(settings: Settings, names: Iterable[str]) -> dict[str, Any]:
    values = {name: getattr(settings, name) for name in names}
    return {name: " ".join(map(str, value)) if isinstance(value, tuple) else value for name, value in values.items()}


def _listed(name: str, entries: Iterable[Any]) -> list[Any]:
    is_list = isinstance(entries, Iterable) and not isinstance(entries, str)
    require(is_list, f"{name} needs a list of values, not {entries!r}")
    listed = list(itertools.islice(entries, MAX_RUNS + 1))
    require(listed, f"there are no values for {name}")
    require(len(listed) <= MAX_RUNS, f"a sweep takes from 1 to {MAX_RUNS:,} runs, and {name} alone lists more")
    return listed


def _require_one_argument(measure: Measure) -> None:
    try:
        inspect.signature(measure).bind("network")
    except TypeError:
        raise InputError("measure must be a function of one argument, the trained network") from None
