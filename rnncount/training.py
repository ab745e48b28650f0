"""The public `train`, which joins the engine to the counting task, the standard tasks and the caller's own."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from rnncount import tasks
from rnncount.core import runs
from rnncount.core.errors import require
from rnncount.core.files import PathLike
from rnncount.counting import training as counting
from rnncount.counting.settings import ONLY_FOR_COUNTING, Settings
from rnncount.rnn.cells.cell import Cell
from rnncount.rnn.kinds import AnyNetwork, kind_to_train
from rnncount.rnn.plan import Material, Plan, make_plan
from rnncount.rnn.storage import load_network, save_network
from rnncount.rnn.trainer import Epoch, Trainer, TrainingResult

COUNTING = "counting"


def train(
    settings: Settings | None = None,
    task: Any = None,
    *,
    cell: Cell | str | None = None,
    loss: Callable[..., Any] | str | None = None,
    masks: Mapping[str, Any] | None = None,
    frozen: Mapping[str, Any] | None = None,
    init: AnyNetwork | None = None,
    validation: Any = None,
    callback: Callable[[Epoch], object] | None = None,
    out: PathLike | None = None,
    resume: bool = False,
    overwrite: bool = False,
    progress: bool = False,
) -> TrainingResult:
    """Train a network on `task`, which is by default "counting".

    `task` is a `Task`, one of `rnncount.tasks` or its name, the path of an .npz file, or a function
    `(rng, n_trials) -> Task` that is asked for each batch. `validation` takes the same kinds. It is scored after every
    epoch, on the same trials each time, and never chooses the weights.

    `cell` is a `Cell` to train in place of the rate network, and `loss` a function
    `(y, target, mask) -> (value, dL_dy)` in place of the settings' loss. Their gradients are checked first.

    `masks` and `frozen` map names such as "W" to arrays of 0 and 1 of that shape. A weight with 0 in `masks` stays
    exactly zero, and one with 1 in `frozen` keeps its first value.

    `init` is a network to start from. It gives the weights, sizes, activation and time constants; the settings give
    the time step, the noise and all else. A setting that you stated and that `init` or `cell` contradicts is refused.
    `callback(epoch)` is called after every epoch with its `stage`, `epoch`, `loss`, `validation` and `network`, and
    stops the run by returning True, and by no other value.

    With `out`, checkpoints and model.npz go to that folder, and `resume` continues from its checkpoint to the same
    bits as an unbroken run. The result has the `network` that was kept, the `last` one, `kept_epoch`, `stopped`, and
    `losses`, `validation_losses` and `validation_accuracies`, each (stages, epochs).

    >>> result = train(Settings(dt_ms=20, stages=(1, 2), epochs=10))
    >>> result.losses.shape, bool(result.losses[0, -1] < result.losses[0, 0])
    ((2, 10), True)
    """
    require(callback is None or callable(callback), f"callback must be a function, not {type(callback).__name__}")
    checkpoint = Path(out, runs.CHECKPOINT) if resume and out is not None else None
    plan = plan_run(settings or Settings(), task, cell, loss, masks, frozen, init, validation, checkpoint)
    trainer = Trainer(plan, callback)
    with runs.folder_of_run(out, resume, overwrite) as folder:
        runs.run(trainer, folder, resume, progress, trainer.migrate)
        result = trainer.result()
        if plan.settings.practice_epochs and not result.stopped:
            practise = partial(train, loss=loss, masks=masks, frozen=frozen, validation=validation, progress=progress)
            result = _after_practice(result, plan.settings, practise, callback)
        runs.save_model(folder, partial(save_network, result.network))
    return result


def plan_run(
    settings: Settings,
    task: Any = None,
    cell: Any = None,
    loss: Any = None,
    masks: Mapping[str, Any] | None = None,
    frozen: Mapping[str, Any] | None = None,
    init: AnyNetwork | None = None,
    validation: Any = None,
    checkpoint: Path | None = None,
) -> Plan:
    """Check the arguments of `train`, and make all that the run needs. Nothing is written."""
    require(isinstance(settings, Settings), f"settings must be an rnncount.Settings, not {type(settings).__name__}")
    is_network = init is None or isinstance(init, AnyNetwork)
    require(is_network, f"init must be an rnncount.Network or CellNetwork, not {type(init).__name__}")
    settings, cell = as_setting(settings, "cell", cell)
    settings, loss = as_setting(settings, "loss", loss)
    require(loss is None or callable(loss), f"loss must be a function or a name, not {type(loss).__name__}")
    if loss is not None:
        settings = settings.giving_way({"speed_weight": 0.0}, ["speed_weight"], "a run with a loss of your own")

    saved = None
    if checkpoint and checkpoint.is_file():
        saved = load_network(checkpoint, cell or getattr(init, "cell", None))
        if init is None and "init" in saved.provenance:
            init = saved  # it has the make-up and the frozen weights of the network that the run began from
    settings, cell = kind_to_train(settings, init, cell).settle(settings, init, cell)
    material = _material(settings, task, init)
    if validation is not None:
        validation = (
            counting.material(settings).task
            if is_counting(validation)
            else tasks.at_time_step(validation, settings.dt_ms)
        )
    return make_plan(
        settings,
        material,
        init=init,
        cell=cell,
        loss=loss,
        masks=masks,
        frozen=frozen,
        validation=validation,
        saved=saved,
    )


def is_counting(task: Any) -> bool:
    return isinstance(task, str) and task == COUNTING


def as_setting(settings: Settings, name: str, value: Any) -> tuple[Settings, Any]:
    """A cell or a loss that is given by its name is just that setting."""
    if not isinstance(value, str):
        return settings, value
    return settings.giving_way({name: Settings.checked(name, value)}, [name], "the call").replace(**{name: value}), None


def _material(settings: Settings, task: Any, init: AnyNetwork | None) -> Material:
    if task is None or is_counting(task):
        return counting.material(settings, init)
    settings.refuse_counting_settings()
    material = tasks.material(task, settings, unused=ONLY_FOR_COUNTING)
    if init is not None and init.dt_ms not in (None, settings.dt_ms) and material.about["task"] == "custom":
        steps = f"init has dt_ms = {init.dt_ms:g}, but is now trained with the settings' {settings.dt_ms:g}"
        warnings.warn(f"{steps}; if that is not the time step of your trials, set dt_ms", stacklevel=4)
    return material


def _after_practice(
    taught: TrainingResult, settings: Settings, practise: Callable[..., TrainingResult], callback: Any
) -> TrainingResult:
    """Fine-tune the weights that were kept. Practice has no checkpoints: a resumed run does it again."""

    def as_one_more_stage(epoch: Epoch) -> object:
        return callback and callback(replace(epoch, stage=len(settings.stages) + 1))

    practised = practise(counting.practice_settings(settings), init=taught.network, callback=as_one_more_stage)
    practice_losses = practised.network.provenance["losses"][0]
    network = practised.network.replace(provenance={**taught.network.provenance, "practice_losses": practice_losses})
    return replace(taught, network=network, last=network, stopped=practised.stopped)
