"""Standard tasks of systems neuroscience. Each makes fresh trials at any time step, and scores a network on them.

>>> import rnncount as rc
>>> task = rc.tasks.PerceptualDecision(dt_ms=10, stimulus_ms=500)
>>> task(0, 32).inputs.shape
(100, 32, 2)
"""

import warnings
from pathlib import Path
from typing import Any

from rnncount.core.errors import InputError, require
from rnncount.core.settings import require_known
from rnncount.rnn.network import CellNetwork
from rnncount.rnn.task import Task
from rnncount.settings import Counting
from rnncount.tasks.decisions import ContextDecision, PerceptualDecision
from rnncount.tasks.files import TaskFile, read_task
from rnncount.tasks.memory import FlipFlop, FrequencyComparison, MatchToCategory
from rnncount.tasks.standard import StandardTask

__all__ = ["Counting", "ContextDecision", "FlipFlop", "FrequencyComparison", "MatchToCategory", "PerceptualDecision"]
TASKS: dict[str, Any] = {
    task.name: task for task in (PerceptualDecision, ContextDecision, FlipFlop, FrequencyComparison, MatchToCategory)
}


def named(name: str | Path, dt_ms: float | None, trials_first: bool = False) -> StandardTask | TaskFile:
    """The standard task of this name, or the trials in this file."""
    if name not in TASKS and (Path(name).suffix or Path(name).is_file()):
        return read_task(name, trials_first)
    require_known("task", str(name), [*TASKS, "counting"])
    return at_time_step(TASKS[str(name)], dt_ms)


def is_standard(task: Any) -> bool:
    """Whether it is a standard task, its class or its name."""
    kind = task if isinstance(task, type) else type(task)
    return issubclass(kind, StandardTask) or (isinstance(task, str) and task in TASKS)


def at_time_step(task: Any, dt_ms: float | None) -> Any:
    """Whatever a caller gave as a task, as a Task or a function that makes one. A name or a class takes `dt_ms`."""
    if isinstance(task, str | Path):
        return named(task, dt_ms)
    if isinstance(task, type) and issubclass(task, StandardTask):
        return task() if dt_ms is None else task(dt_ms=dt_ms)
    if isinstance(task, StandardTask) and dt_ms is not None:
        require(
            task.dt_ms == dt_ms,
            f"the task has dt_ms = {task.dt_ms:g} and the network {dt_ms:g}; pass task.replace(dt_ms={dt_ms:g})",
        )
    require(
        isinstance(task, Task) or callable(task),
        f"a task must be an rnncount.Task, one of rnncount.tasks, or a function, not {type(task).__name__}",
    )
    return task


def describe(task: Any) -> dict[str, Any]:
    """What a model's file needs to make its task again."""
    if type(task) in TASKS.values():
        return {"task": task.name, "task_settings": task.as_dict()}
    if isinstance(task, TaskFile):
        order = {"task_file_trials_first": True} if task.trials_first else {}
        return {"task": "custom", "task_file": str(task.path), "task_file_data": task.fingerprint(), **order}
    return {"task": "custom"}


def of_network(net: CellNetwork) -> StandardTask | TaskFile | None:
    """The task that `net` was trained on, if its file names a standard one or a file of trials."""
    name = str(net.provenance.get("task"))
    if name in TASKS:
        saved = net.provenance.get("task_settings", {})
        require(isinstance(saved, dict), "the model's task_settings are not a table")
        return TASKS[name]().replace(**{**saved, "dt_ms": net.dt_ms})
    if "task_file" not in net.provenance:
        return None
    try:
        task = read_task(str(net.provenance["task_file"]), "task_file_trials_first" in net.provenance)
    except InputError as error:
        advice = "The model was trained on that file; name its trials with task="
        raise InputError(f"{error}. {advice}") from None
    if task.fingerprint() != net.provenance.get("task_file_data"):
        warnings.warn(f"the trials in {task.path} have changed since the model was trained on them", stacklevel=2)
    return task
