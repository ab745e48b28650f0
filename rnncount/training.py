"""The public `train`, which joins the engine to the counting task, the standard tasks and the caller's own."""

import warnings
from collections.abc import Callable, Mapping
from typing import Any

from rnncount import tasks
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
    """Train a network on the counting task, or on `task`.

    `task` is a `Task`, one of `rnncount.tasks` or its name, the path of an .npz file, or a function
    `(rng, n_trials) -> Task` that is asked for each batch. `validation` takes the same kinds. It is scored after every
    epoch, on the same trials each time, and never chooses the weights.

    `masks` and `frozen` map names such as "W" to arrays of 0 and 1 of that shape. A weight with 0 in `masks` stays
    exactly zero, and one with 1 in `frozen` keeps its first value.

    `init` is a network to start from. It gives the weights, sizes, activation and time constants; the settings give
    the time step, the noise and all else. `callback(epoch)` is called after every epoch with its `stage`, `epoch`,
    `loss`, `validation` and `network`, and stops the run by returning True.

    With `out`, checkpoints and model.npz go to that folder, and `resume` continues from its checkpoint to the same
    bits as an unbroken run. The result has the `network` that was kept, the `last` one, `kept_epoch`, `stopped`, and
    `losses`, `validation_losses` and `validation_accuracies`, each (stages, epochs).

    >>> result = train(Settings(dt_ms=20, stages=(1, 2), epochs=10))
    >>> result.losses.shape, bool(result.losses[0, -1] < result.losses[0, 0])
    ((2, 10), True)
    """
    settings = settings or Settings()
    require(isinstance(settings, Settings), f"settings must be an rnncount.Settings, not {type(settings).__name__}")
    require(init is None or isinstance(init, Network), f"init must be an rnncount.Network, not {type(init).__name__}")
    options: dict[str, Any] = {
        "masks": masks,
        "frozen": frozen,
        "init": init,
        "validation": None if validation is None else tasks.at_time_step(validation, settings.dt_ms),
        "callback": callback,
        "out": out,
        "resume": resume,
        "overwrite": overwrite,
        "progress": progress,
    }
    if task is None:
        return counting.train(settings, **options)

    settings.refuse_counting_settings()
    task = tasks.at_time_step(task, settings.dt_ms)
    if isinstance(task, tasks.StandardTask):
        if settings.train_dt_ms:
            options["coarse"] = task.replace(dt_ms=settings.train_dt_ms)
    elif init is not None and init.dt_ms != settings.dt_ms:
        steps = f"init has dt_ms = {init.dt_ms:g}, but is now trained with the settings' {settings.dt_ms:g}"
        warnings.warn(f"{steps}; if that is not the time step of your trials, set dt_ms", stacklevel=2)
    return train_on(settings, task, about=tasks.describe(task), **options)
