"""The public `train`, which joins the engine to the counting task, the standard tasks and the caller's own."""

from collections.abc import Callable, Mapping
from typing import Any

from rnncount.core.errors import require
from rnncount.core.files import PathLike
from rnncount.counting import training as counting
from rnncount.counting.settings import Settings
from rnncount.rnn.network import Network
from rnncount.rnn.trainer import Epoch, TrainingResult
from rnncount.rnn.training import train_on


def train(
    settings: Settings | None = None,
    task: Any = None,
    *,
    masks: Mapping[str, Any] | None = None,
    frozen: Mapping[str, Any] | None = None,
    init: Network | None = None,
    validation: Any = None,
    callback: Callable[[Epoch], object] | None = None,
    out: PathLike | None = None,
    resume: bool = False,
    overwrite: bool = False,
    progress: bool = False,
) -> TrainingResult:
    """Train a network on the counting task, or on `task`."""
    settings = settings or Settings()
    require(isinstance(settings, Settings), f"settings must be an rnncount.Settings, not {type(settings).__name__}")
    options: dict[str, Any] = {"masks": masks, "frozen": frozen, "init": init, "validation": validation}
    options.update(callback=callback, out=out, resume=resume, overwrite=overwrite, progress=progress)
    if task is None:
        return counting.train(settings, **options)
    settings.refuse_counting_settings()
    return train_on(settings, task, **options)
