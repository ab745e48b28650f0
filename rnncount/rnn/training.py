"""From a caller's arguments to a finished run: check them, make the plan, and run the trainer."""

import dataclasses
import functools
import hashlib
import json
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from rnncount.core import runs
from rnncount.core.arrays import Array, stream
from rnncount.core.errors import require
from rnncount.core.files import PathLike
from rnncount.core.settings import differences
from rnncount.rnn.constraints import checked_masks, connections, weight_bounds
from rnncount.rnn.initial import continued_network, initial_network, settings_around
from rnncount.rnn.learning.rtrl import check_sensitivities
from rnncount.rnn.network import Network
from rnncount.rnn.optimiser import Optimiser
from rnncount.rnn.sampler import SAMPLE_TRIALS, Sampler, require_task_fits
from rnncount.rnn.settings import EngineSettings
from rnncount.rnn.storage import load_network, save_network
from rnncount.rnn.task import Task, TaskFunction, kept_trials
from rnncount.rnn.trainer import Epoch, Plan, Trainer, TrainingResult


def train_on(
    settings: EngineSettings,
    task: Task | TaskFunction,
    *,
    init: Network | None = None,
    out: PathLike | None = None,
    resume: bool = False,
    overwrite: bool = False,
    progress: bool = False,
    afterwards: Callable[[TrainingResult], TrainingResult] = lambda result: result,
    **options: Any,
) -> TrainingResult:
    """The engine under `rnncount.train`, which describes the arguments. `options` go to `make_plan`.

    `afterwards` may change the result before its network is saved.
    """
    origin = None if init is None else fingerprint(init.params.values())
    checkpoint = Path(out or "", runs.CHECKPOINT)
    saved = load_network(checkpoint) if resume and out is not None and checkpoint.is_file() else None
    if saved and init is None and "init" in saved.provenance:
        init = saved  # it has the make-up and the frozen weights of the network that the run began from
        origin = saved.provenance["init"]
    plan = make_plan(settings, task, init=init, origin=origin, **options)
    if saved:
        _require_same_run(checkpoint, saved.provenance, plan)
    trainer = Trainer(plan)
    result = functools.cache(lambda: afterwards(trainer.result()))
    runs.train(trainer, lambda path: save_network(result().network, path), out, resume, overwrite, progress)
    return result()


def make_plan(
    settings: EngineSettings,
    task: Task | TaskFunction,
    *,
    coarse: Task | TaskFunction | None = None,
    about: Mapping[str, Any] | None = None,
    masks: Mapping[str, Any] | None = None,
    frozen: Mapping[str, Any] | None = None,
    init: Network | None = None,
    origin: str | None = None,
    validation: Task | TaskFunction | None = None,
    callback: Callable[[Epoch], object] | None = None,
    optimiser: Callable[..., Optimiser] = Optimiser,
) -> Plan:
    """`coarse` is the task at `train_dt_ms`, and `origin` is the fingerprint of the weights that the run began from.

    `about` describes the task in the model's file. A custom one cannot be made again, so its data are fingerprinted.
    """
    require(callback is None or callable(callback), f"callback must be a function, not {type(callback).__name__}")
    if coarse is None:
        settings.refuse_unused(["train_dt_ms"], "on a task of your own, whose time step is fixed")
    if init is not None:
        settings = settings_around(init, settings)
    sampler = Sampler(coarse or task, settings)
    whole_trials = sampler.sample if coarse is None else Sampler(task, settings).sample

    sized = init or whole_trials
    allowed = connections(settings, sized.n_inputs, sized.n_outputs, masks)
    held = checked_masks("frozen", frozen, allowed)
    start = initial_network(settings, allowed) if init is None else continued_network(init, settings, allowed)
    require_task_fits(whole_trials, start, settings.loss)
    if settings.method == "rtrl":
        check_sensitivities(start, sampler.batch_size)
    if validation is not None:
        validation = kept_trials(validation, stream(settings.seed, "validation"), SAMPLE_TRIALS)
        require_task_fits(validation, start, settings.loss)

    provenance = {"seed": settings.seed, "settings": settings.as_dict(), **(about or {"task": "custom"})}
    if provenance["task"] == "custom" or masks or held:
        arrays = [whole_trials.inputs, whole_trials.targets, whole_trials.mask, *allowed.values(), *held.values()]
        provenance["data"] = fingerprint(arrays, repr(whole_trials.stages) + "".join(held))
    if origin:
        provenance["init"] = origin
    start = dataclasses.replace(start, provenance=provenance)
    bounds = weight_bounds(start, settings, allowed, held)
    return Plan(settings, start, bounds, sampler, whole_trials, validation, callback, optimiser)


def _require_same_run(checkpoint: Path, saved: Mapping[str, Any], plan: Plan) -> None:
    """What the training loop's own check cannot see. A setting that the file lacks came later, and had its default."""
    planned = plan.start.provenance
    settings = {**type(plan.settings)().as_dict(), **saved.get("settings", {})}
    changed = differences({"task": saved.get("task")}, {"task": planned["task"]})
    changed += differences(json.loads(json.dumps(settings)), planned["settings"])
    changed += differences(saved.get("task_settings", {}), planned.get("task_settings", {}))
    if saved.get("init") != planned.get("init"):
        changed.append("it began from other weights")
    require(not changed, f"cannot resume from {checkpoint}: {'; '.join(changed)}")


def fingerprint(arrays: Iterable[Array | None], text: str = "") -> str:
    """Lets a checkpoint notice that it is resumed on other data."""
    digest = hashlib.sha256(text.encode())
    for array in arrays:
        if array is not None:
            digest.update(repr(array.shape).encode() + np.ascontiguousarray(array, np.float64).tobytes())
    return digest.hexdigest()
