"""What a sweep is to run, checked now rather than hours into it."""

import hashlib
import inspect
import itertools
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rnncount import tasks
from rnncount.core.arrays import stream
from rnncount.core.errors import InputError, require
from rnncount.counting.analysis.study import check_trainable_and_analysable
from rnncount.counting.settings import Settings
from rnncount.counting.training import checked_tasks
from rnncount.rnn.checks import require_loss_fits
from rnncount.rnn.network import Network
from rnncount.rnn.sampler import Sampler
from rnncount.rnn.task import draw_trials
from rnncount.rnn.training import fingerprint

MAX_RUNS = 100_000
NOTHING_VARIED = "all runs"
_FINGERPRINT_TRIALS = 16
Measure = Callable[[Network], Any]


@dataclass(frozen=True)
class Plan:
    settings: Settings
    seeds: list[int]
    varied: list[str]  # names of settings
    conditions: dict[str, Settings]  # by names such as "batch_size=3, dale=False"
    task: Any  # None for counting
    measure: Measure | None

    @property
    def judges_claims(self) -> bool:
        return self.task is None and self.measure is None

    def varied_cells(self, condition: str) -> dict[str, Any]:
        return _cells(self.conditions[condition], self.varied)

    def describe_task(self) -> dict[str, Any]:
        """Enough to notice another task, and to make a standard one or a file again."""
        if self.task is None:
            return {"task": "counting"}
        first = next(iter(self.conditions.values()))
        task = tasks.at_time_step(self.task, first.dt_ms)
        about = tasks.describe(task)
        if about["task"] == "custom":
            trials = draw_trials(task, stream(0, "sample"), _FINGERPRINT_TRIALS)
            about["data"] = fingerprint([trials.inputs, trials.targets, trials.mask], repr(trials.stages))
        return about

    def describe_measure(self) -> dict[str, str] | None:
        """Its name and a digest of its code, to notice a function that was edited between two starts."""
        if self.measure is None:
            return None
        name = getattr(self.measure, "__name__", type(self.measure).__name__)
        if not inspect.isfunction(self.measure):
            return {"name": name, "code": ""}
        code = self.measure.__code__
        constants = [value for value in code.co_consts if isinstance(value, str | int | float | tuple)]
        return {
            "name": name,
            "code": hashlib.sha256(repr((code.co_code, code.co_names, constants)).encode()).hexdigest(),
        }


def make_plan(
    settings: Settings,
    seeds: Iterable[int],
    vary: Mapping[str, Iterable[Any]],
    task: Any = None,
    measure: Measure | None = None,
) -> Plan:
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

    if isinstance(task, str) and task == "counting":
        task = None
    elif isinstance(task, str | Path) and task not in tasks.TASKS:
        task = tasks.named(task, settings.dt_ms)  # a file is read once, so that every run sees the same trials
    conditions = {}
    for combination in itertools.product(*values.values()):
        changed = settings.replace(**dict(zip(values, combination)))
        _require_runnable(changed, task, measure)
        name = ", ".join(f"{key}={cell}" for key, cell in _cells(changed, values).items())
        conditions[name or NOTHING_VARIED] = changed
    return Plan(settings, seeds, list(values), conditions, task, measure)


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


def _require_runnable(settings: Settings, task: Any, measure: Measure | None) -> None:
    if task is None and measure is None:
        check_trainable_and_analysable(settings)
    elif task is None:
        checked_tasks(settings)
    else:
        settings.refuse_counting_settings()
        task = tasks.at_time_step(task, settings.dt_ms)
        if not isinstance(task, tasks.StandardTask):
            settings.refuse_unused(["train_dt_ms"], "on a task of your own, whose time step is fixed")
        trials = Sampler(task, settings).sample
        require_loss_fits(settings.loss, trials.targets, trials.n_outputs)
