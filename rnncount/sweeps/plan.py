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
from rnncount.core.files import to_json
from rnncount.counting.analysis.study import check_analysable
from rnncount.rnn.storage import probe_cell
from rnncount.rnn.task import draw_trials, fitted
from rnncount.settings import Counting, Settings, from_recipe
from rnncount.training import COUNTING, as_setting, is_counting, plan_run

MAX_RUNS = 100_000
NOTHING_VARIED = "all runs"
_FINGERPRINT_TRIALS = 16
_DEPTH = 12  # of functions and containers within each other; it also ends a function's reference to itself
Measure = Callable[[Any], Any]


@dataclass(frozen=True)
class SweepCondition:
    settings: Settings
    task: str  # its label among the plan's objects, and the cell's if it is an object
    cell: str | None
    columns: dict[str, Any]  # what is varied, as the table shows it


@dataclass(frozen=True)
class SweepPlan:
    settings: Settings
    seeds: list[int]
    varied: list[str]  # names of settings, or "task"
    conditions: dict[str, SweepCondition]  # by names such as "batch_size=3, dale=False"
    objects: dict[str, Any]  # by label: tasks and cells, and any "loss", "validation" and "test"
    measure: Measure | None
    judges_claims: bool
    # Enough to notice, on resuming, that one of the objects is another.
    tasks: dict[str, dict[str, Any]]
    probes: dict[str, list[float]]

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
    validation: Any = None,
    test: Any = None,
) -> SweepPlan:
    settings, cell = as_setting(settings, "cell", cell)
    settings, loss = as_setting(settings, "loss", loss)
    require(isinstance(vary, Mapping), f"vary must map settings to lists of values, not be a {type(vary).__name__}")
    require(not settings.seed, f"seed = {settings.seed} has no effect in a sweep, which takes its own list of seeds")
    require("seed" not in vary, "seeds have their own argument, and cannot be varied as a setting")
    for name, given in {"task": task, "cell": cell}.items():
        require(given is None or name not in vary, f"the {name} is given twice: as an argument, and in vary")
    require(test is None or measure is None, "test has no effect beside measure, which takes the place of the score")
    if measure is not None:
        _require_one_argument(measure)

    seeds = _listed("seeds", seeds)
    objects = {"task": None if "task" in vary else task or COUNTING, "cell": cell, "loss": loss}
    objects |= {"validation": validation, "test": test}
    values = {name: _labelled(name, entries, objects) for name, entries in vary.items()}
    objects = {label: _read_once(value) for label, value in objects.items() if value is not None}
    n_runs = len(set(map(str, seeds))) * math.prod(map(len, values.values()))
    require(n_runs <= MAX_RUNS, f"a sweep takes from 1 to {MAX_RUNS:,} runs, and this one has {n_runs:,}")
    seeds = list(dict.fromkeys(Settings(seed=seed).seed for seed in seeds))

    conditions = {}
    described: dict[str, dict[str, Any]] = {}
    probes: dict[str, list[float]] = {}
    taken: set[str] = set()
    refusals: dict[str, str] = {}
    counts = measure is None and test is None and validation is None
    for combination in itertools.product(*values.values()):
        condition, plan = _condition(settings, dict(zip(values, combination)), objects)
        name = ", ".join(f"{key}={entry}" for key, entry in condition.columns.items())
        conditions[name or NOTHING_VARIED] = condition
        net = plan.network
        taken |= net.provenance["settings"].keys()
        refusals = {**plan.unused, **refusals}
        counts = counts and is_counting(objects[condition.task]) and net.provenance["settings"]["cell"] == "rate"
        if counts:
            check_analysable(from_recipe(net.provenance["settings"]))
        for label in {condition.task, "validation", "test"} & objects.keys() - described.keys():
            described[label] = _describe_task(objects[label], net.dt_ms)
        if "test" in objects:  # or every run would fail at its end
            fitted(draw_trials(tasks.at_time_step(objects["test"], net.dt_ms), stream(0, "sample"), 1), net, plan.loss)
        if condition.cell and condition.cell not in probes:
            probes[condition.cell] = list(itertools.chain(*probe_cell(net).values()))
        if loss is not None:
            probes.setdefault("loss", net.provenance["loss_probe"])
    for name in refusals.keys() - taken:
        raise InputError(refusals[name])
    return SweepPlan(settings, seeds, list(values), conditions, objects, measure, counts, described, probes)


def _condition(settings: Settings, changes: dict[str, Any], objects: dict[str, Any]) -> tuple[SweepCondition, Any]:
    """One condition, checked, and the plan of its run. A setting that it has no use for, as BPTT has none for a
    window, is left out of it."""
    labels = {name: f"{name}={changes[name]}" if name in changes else name for name in ("task", "cell")}
    cell = labels["cell"] if labels["cell"] in objects else None
    stated = {name: value for name, value in changes.items() if name != "task" and not (name == "cell" and cell)}
    settings = settings.replace(**stated)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the runs will say the same
        given = {"loss": objects.get("loss"), "validation": objects.get("validation")}
        plan = plan_run(settings, objects[labels["task"]], objects.get(cell or ""), **given)
    used = {name: value for name, value in settings.stated.items() if name not in plan.unused}
    columns = {
        name: used[name] if name in stated else value for name, value in changes.items() if name not in plan.unused
    }
    columns = {
        name: " ".join(map(str, value)) if isinstance(value, tuple) else value for name, value in columns.items()
    }
    return SweepCondition(from_recipe(settings.recipe, **used), labels["task"], cell, columns), plan


def _labelled(name: str, entries: Any, objects: dict[str, Any]) -> list[Any]:
    """The values of a setting. A task or a cell goes into `objects`, and its label stands in for it."""
    if name not in ("task", "cell"):
        return _listed(name, entries)
    labels: list[str] = []
    for key in _listed(name, entries):
        entry = entries[key] if isinstance(entries, Mapping) else key
        label = str(key) if name == "cell" or isinstance(key, str | Path) else _name_of_task(key)
        if not isinstance(entry, str) and label in labels:
            label = f"{label} #{len(labels) + 1}"
        if name == "task" or not isinstance(entry, str):
            objects[f"{name}={label}"] = entry
        labels.append(label if f"{name}={label}" in objects else entry)
    return labels


def _name_of_task(task: Any) -> str:
    return getattr(task, "name", None) or getattr(task, "__name__", type(task).__name__)


def _read_once(task: Any) -> Any:
    """A file is read now, so that every run sees the same trials."""
    is_file = isinstance(task, str | Path) and task not in (COUNTING, *tasks.TASKS)
    return tasks.named(task, None) if is_file else task


def _describe_task(task: Any, dt_ms: float | None) -> dict[str, Any]:
    """Enough to notice another task, and to make a standard one or a file again."""
    if is_counting(task):
        about = {"task": COUNTING, **({"task_settings": task.as_dict()} if isinstance(task, Counting) else {})}
        return json.loads(to_json(about))
    task = tasks.at_time_step(task, dt_ms)
    about = tasks.describe(task)
    if about["task"] == "custom":
        trials = draw_trials(task, stream(0, "sample"), _FINGERPRINT_TRIALS)
        unseen_classes = trials.n_classes and trials.n_classes > trials.targets.max() + 1  # the arrays do not show them
        about["data"] = trials.fingerprint(repr(trials.stages) + (f" {trials.n_classes}" if unseen_classes else ""))
    return about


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
