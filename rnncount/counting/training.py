"""Training on the counting task."""

from typing import Any

from rnncount.counting.settings import Settings
from rnncount.counting.task import counting_task
from rnncount.rnn.lessons import Lessons
from rnncount.rnn.task import Task
from rnncount.rnn.trainer import TrainingResult
from rnncount.rnn.training import train_on


def checked_tasks(settings: Settings) -> tuple[Task, Task]:
    """The task at the network's time step, and at that of the gradients. Cheap, whatever the network's size."""
    coarse = counting_task(settings, settings.train_dt_ms)
    Lessons(coarse, settings)  # refuses a batch that is too large
    return counting_task(settings), coarse


def train(settings: Settings, **options: Any) -> TrainingResult:
    """`rnncount.train` on the counting task."""
    task, coarse = checked_tasks(settings)
    about: dict[str, Any] = {"task": "counting"}
    if settings.is_variant:
        about["variant"] = True  # the file then takes format 2, so that the first release does not score it as an adder
    return train_on(settings, task, coarse=coarse, about=about, **options)
