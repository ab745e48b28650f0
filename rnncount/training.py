"""The public `train`. It routes each setting to its owner, has the run planned, and runs it."""

import math
import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from rnncount import tasks
from rnncount.core import runs
from rnncount.core.errors import require
from rnncount.core.files import PathLike
from rnncount.counting import training as counting
from rnncount.counting.task import counting_task
from rnncount.rnn.cells.cell import Cell
from rnncount.rnn.initial import cell_to_train
from rnncount.rnn.losses import OwnLoss, squared_error
from rnncount.rnn.network import CellNetwork, Network
from rnncount.rnn.plan import Given, Material, Plan, StandardisedError, make_plan
from rnncount.rnn.scoring import baseline_of, score_trials
from rnncount.rnn.storage import load_network, save_network
from rnncount.rnn.task import first_part
from rnncount.rnn.trainer import Epoch, Trainer, TrainingResult
from rnncount.settings import Counting, Router, Settings, counting_of, from_recipe
from rnncount.tasks.standard import StandardTask

COUNTING = "counting"
_USUAL_SIZES = (0.01, 10)  # of inputs and targets that a network's first weights suit


def train(
    settings: Settings | None = None,
    task: Any = None,
    *,
    cell: Cell | str | None = None,
    loss: Callable[..., Any] | str | None = None,
    masks: Mapping[str, Any] | None = None,
    frozen: Mapping[str, Any] | None = None,
    init: CellNetwork | None = None,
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
    epoch, on the same trials each time. It chooses the weights only with keep="validation", as in the recipe `data`.

    `cell` is a `Cell` to train in place of the rate network, and `loss` a function
    `(y, target, mask) -> (value, dL_dy)` in place of the settings' loss. Their gradients are checked first.

    `masks` and `frozen` map names such as "W" to arrays of 0 and 1 of that shape. A weight with 0 in `masks` stays
    exactly zero, and one with 1 in `frozen` keeps its first value.

    `init` is a network to start from. It keeps its time step, noise, wiring and units, whatever the recipe says.
    If you state a setting that `init` or `cell` cannot change to, such as another size, the run is refused.
    `callback(epoch)` is called after every epoch with its `stage`, `epoch`, `loss`, `validation` and `network`, and
    stops the run by returning True. Any other value lets it go on.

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
    plan.refuse_unused()
    trainer = Trainer(plan, callback)
    with runs.folder_of_run(out, resume, overwrite) as folder:
        runs.run(trainer, folder, resume, progress, trainer.migrate)
        result = trainer.result()
        if plan.network.provenance["settings"].get("practice_epochs") and not result.stopped:
            practise = partial(train, loss=loss, masks=masks, frozen=frozen, validation=validation, progress=progress)
            result = _after_practice(result, practise, callback)
        runs.save_model(folder, partial(save_network, result.network))
    if not result.stopped:
        _warn_if_worse_than_baseline(result.network, plan)
    return result


def plan_run(
    settings: Settings,
    task: Any = None,
    cell: Any = None,
    loss: Any = None,
    masks: Mapping[str, Any] | None = None,
    frozen: Mapping[str, Any] | None = None,
    init: CellNetwork | None = None,
    validation: Any = None,
    checkpoint: Path | None = None,
) -> Plan:
    """Check the arguments of `train`, and make all that the run needs. Nothing is written.

    The cell, the task, the network and the trainer each take their settings. The plan lists those left `unused`.
    """
    require(init is None or isinstance(init, CellNetwork), f"init must be a network, not {type(init).__name__}")
    settings, cell = as_setting(settings, "cell", cell)
    settings, loss = as_setting(settings, "loss", loss)
    require(loss is None or callable(loss), f"loss must be a function or a name, not {type(loss).__name__}")
    saved = None
    if checkpoint and checkpoint.is_file():
        saved = load_network(checkpoint, cell or (None if isinstance(init, Network | None) else init.cell))
        if init is None and "init" in saved.provenance:
            init = saved  # it has the make-up and the frozen weights of the network that the run began from
    router = Router(settings, saved and saved.provenance.get("settings"))

    task = COUNTING if task is None else task
    timed = is_counting(task) or tasks.is_standard(task)
    known_dt_ms = _time_step(router, cell, init, task)
    dt_ms = known_dt_ms or settings.dt_ms
    cell = cell_to_train(router, cell, init, dt_ms, sparse=isinstance(masks, Mapping) and "W" in masks)
    if isinstance(saved, Network) and np.shape(getattr(cell, "tau_ms", 0)) == np.shape(saved.tau_ms) != ():
        cell.tau_ms = saved.tau_ms  # they were drawn, and belong to the run
    dt_ms = router.take("dt_ms") if known_dt_ms or timed or cell.dt_ms else None

    material = _material(router, task, cell, init, own_loss=loss is not None)
    earlier = saved or init
    if not timed and (not known_dt_ms or (earlier and earlier.provenance.get("timeless") and earlier.dt_ms == dt_ms)):
        material = replace(material, about={**material.about, "timeless": True})
    if validation is not None and is_counting(validation):
        problems = validation if isinstance(validation, Counting) else counting_of(from_recipe(router.taken))
        validation = counting_task(problems, dt_ms or settings.dt_ms, settings.seed)
    elif validation is not None:
        validation = tasks.at_time_step(validation, dt_ms)
    given = Given(loss and OwnLoss(loss), masks, frozen, init, validation, saved)
    return replace(make_plan(router, cell, dt_ms, material, given), unused=router.unused())


def is_counting(task: Any) -> bool:
    return isinstance(task, Counting) or (isinstance(task, str) and task == COUNTING)


def as_setting(settings: Settings, name: str, value: Any) -> tuple[Settings, Any]:
    """A cell or a loss that is given by its name is just that setting."""
    router = Router(settings)
    if not isinstance(value, str):
        return settings, value
    named = settings.replace(**{name: value})
    router.fix("the call", **{name: getattr(named, name)})
    return named, None


def _time_step(router: Router, cell: Any, init: CellNetwork | None, task: Any) -> float | None:
    """The step that the user, the cell, the network to start from or the task gives. None if only a recipe does."""
    if getattr(cell, "dt_ms", None):
        router.fix(repr(cell), dt_ms=cell.dt_ms)
    return router.prefer("dt_ms", getattr(cell, "dt_ms", None) or (init and init.dt_ms) or getattr(task, "dt_ms", None))


def _material(router: Router, task: Any, cell: Cell, init: CellNetwork | None, own_loss: bool) -> Material:
    dt_ms = router.taken.get("dt_ms", router.settings.dt_ms)
    train_dt_ms = router.settings.train_dt_ms if cell.dt_ms else 0.0
    if not is_counting(task):
        router.explain(Counting.fields(), "on another task")
        task = tasks.at_time_step(task, dt_ms)
        coarse = task.replace(dt_ms=train_dt_ms) if train_dt_ms and isinstance(task, StandardTask) else None
        return Material(task, tasks.describe(task), coarse)

    if isinstance(task, Counting):
        router.fix("the task", **task.as_dict())
    elif init and init.provenance.get("task") == COUNTING:  # its input lines keep their meaning
        for name in {"operand_code", "code_max", "tuning_width"} & init.provenance.get("settings", {}).keys():
            router.prefer(name, init.provenance["settings"][name])
    idle = {"speed_weight": "on a run with a loss of your own"} if own_loss else {}
    if router.taken["cell"] != "rate":
        idle["inhibitory_gain"] = "on another cell than the rate network's"
    return counting.material(router.make(Counting, idle), cell, dt_ms, train_dt_ms, router.settings.seed)


def _after_practice(taught: TrainingResult, practise: Callable[..., TrainingResult], callback: Any) -> TrainingResult:
    """Fine-tune the weights that were kept. Practice has no checkpoints: a resumed run does it again."""
    settings = taught.network.provenance["settings"]

    def as_one_more_stage(epoch: Epoch) -> object:
        return callback and callback(replace(epoch, stage=len(settings["stages"]) + 1))

    practised = practise(from_recipe(counting.practice(settings)), init=taught.network, callback=as_one_more_stage)
    practice_losses = practised.network.provenance["losses"][0]
    network = practised.network.replace(provenance={**taught.network.provenance, "practice_losses": practice_losses})
    return replace(taught, network=network, last=network, stopped=practised.stopped)


def _warn_if_worse_than_baseline(net: CellNetwork, plan: Plan) -> None:
    trials = first_part(plan.validation or plan.whole_trials)
    loss = squared_error if isinstance(plan.loss, StandardisedError | counting.SpeedLoss) else plan.loss
    baseline = baseline_of(trials, loss, net.n_outputs)
    score = score_trials(net, trials, loss, rng=0)[0] if baseline and math.isfinite(baseline.loss) else None
    if not (baseline and score) or score.loss <= baseline.loss:
        return
    figure, name = ("loss", "a loss") if math.isnan(score.rmse) else ("rmse", "an RMSE")
    which = "validation" if plan.validation else "training"
    figures = f"{name} of {getattr(score, figure):.3g}, against {getattr(baseline, figure):.3g}"
    message = f"the network is worse than answering with {baseline.name}: on the {which} trials it has {figures}"
    if net.meaning.units is None and net.provenance["task"] == "custom":
        message += _odd_scale("inputs", trials.inputs) or _odd_scale("targets", trials.targets) * (figure == "rmse")
    warnings.warn(message, stacklevel=3)


def _odd_scale(name: str, values: Any) -> str:
    if not isinstance(values, np.ndarray):  # tokens have none
        return ""
    sizes = np.abs(values).reshape(-1, values.shape[-1]).max(axis=0)
    odd = sizes[(sizes > _USUAL_SIZES[1]) | ((sizes > 0) & (sizes < _USUAL_SIZES[0]))]
    if not odd.size:
        return ""
    cause = f"The likely cause is the scale of the {name}, which reach {odd.max():.3g}"
    return f'. {cause}; the recipe "data" standardises them'
