"""All that a run needs, made and checked before its first step."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from rnncount.core.arrays import Params, fingerprint, stream
from rnncount.gradients.check import inner_check
from rnncount.rnn.cells.cell import Cell
from rnncount.rnn.constraints import Optimiser, checked_masks, frozen_weights, training_bounds
from rnncount.rnn.gradient import Rule, choose_rule
from rnncount.rnn.kinds import AnyNetwork, kind_to_train
from rnncount.rnn.learning.rtrl import check_sensitivities
from rnncount.rnn.losses import LOSSES, Loss, OwnLoss, checked_loss
from rnncount.rnn.sampler import SAMPLE_TRIALS, Sampler, require_task_fits
from rnncount.rnn.scoring import WITH_FINAL_ERROR
from rnncount.rnn.settings import EngineSettings
from rnncount.rnn.task import Task, TaskFunction, kept_trials

ON_ITS_OWN_TASK = "fresh trials of the task"
_CHECKED_ENTRIES = 20  # of a caller's dL_dy, beside some random directions through all of it


@dataclass(frozen=True)
class Material:
    """A task as the trainer is handed it."""

    task: Task | TaskFunction  # at the network's time step
    about: Mapping[str, Any]  # describes it in the model's file
    coarse: Task | TaskFunction | None = None  # at `train_dt_ms`, if the task can be made at another step
    loss: Loss | None = None  # if the task has one of its own
    coarse_loss: Loss | None = None  # the same at `train_dt_ms`, if it depends on the time step
    optimiser: Callable[..., Optimiser] = Optimiser
    unused: tuple[str, ...] = ()  # settings that have no effect on it


@dataclass(frozen=True)
class Plan:
    settings: Any
    network: AnyNetwork  # with its first weights and its provenance
    learner: AnyNetwork  # the same, at the time step of the gradients
    bounds: tuple[Params, Params]
    sampler: Sampler
    loss: Loss  # at the network's own time step, to score by
    rule: Rule
    optimiser: Callable[..., Optimiser]
    whole_trials: Task  # training trials at the network's own time step, to choose the weights by
    validation: Task | None


def make_plan(
    settings: EngineSettings,
    material: Material,
    *,
    init: AnyNetwork | None = None,
    cell: Cell | None = None,
    loss: Callable[..., Any] | None = None,
    masks: Mapping[str, Any] | None = None,
    frozen: Mapping[str, Any] | None = None,
    validation: Task | TaskFunction | None = None,
    saved: AnyNetwork | None = None,
) -> Plan:
    """The settings have been through their kind's `settle`. `saved` is the network of a run that is being resumed."""
    if material.coarse is None:
        settings.refuse_unused(["train_dt_ms"], "on a task of your own, whose time step is fixed")
    own_loss = None if loss is None else OwnLoss(loss)
    settings, chosen_loss = _settle_loss(settings, own_loss or material.loss)
    coarse_loss = checked_loss(own_loss or material.coarse_loss or chosen_loss)
    sampler = Sampler(material.coarse or material.task, settings, coarse_loss)
    trials = sampler.sample if material.coarse is None else Sampler(material.task, settings, chosen_loss).sample

    n_inputs, n_outputs = (init or trials).n_inputs, (init or trials).n_outputs
    if saved and trials.targets.ndim == 2:
        n_outputs = max(n_outputs, saved.n_outputs)  # version 0.2 gave padding labels outputs too
    start = kind_to_train(settings, init, cell).start(settings, init, cell, n_inputs, n_outputs, masks)
    net = start.network
    require_task_fits(trials, net, chosen_loss)
    rule = choose_rule(net, settings.method, settings.window or None, settings.weight_l1, settings.weight_l2)
    if settings.method == "rtrl":
        check_sensitivities(net, sampler.batch_size)
    held = checked_masks("frozen", frozen, start.allowed)
    bounds = training_bounds(net.params, start.bounds, start.allowed, frozen_weights(net.params, settings.frozen, held))

    unused = (*material.unused, *start.unused, *(["loss"] if own_loss else []))
    in_effect = {name: value for name, value in settings.as_dict().items() if name not in unused}
    provenance = {"seed": settings.seed, "settings": in_effect, **material.about, **_origin(init, saved)}
    if provenance["task"] == "custom" or masks or held:  # these cannot be made again from the file
        arrays = [trials.inputs, trials.targets, trials.mask, *start.allowed.values(), *held.values(), trials.r0]
        provenance["data"] = fingerprint(arrays, repr(trials.stages) + "".join(held))
    if own_loss:
        _warn_of_a_wrong_slope(own_loss, sampler, start.learner)
        provenance["own_loss"] = own_loss.name

    scored = None
    if validation is not None:
        scored = kept_trials(validation, stream(settings.seed, "validation"), SAMPLE_TRIALS)
        require_task_fits(scored, net, chosen_loss)
        standard = "task_settings" in provenance and validation == material.task
        arrays = [scored.inputs, scored.targets, scored.mask, scored.r0]
        provenance["validation"] = ON_ITS_OWN_TASK if standard else fingerprint(arrays)
    elif saved and "validation" in saved.provenance:  # its curve so far is kept
        provenance["validation"] = saved.provenance["validation"]
    net = net.replace(provenance=provenance)
    return Plan(settings, net, start.learner, bounds, sampler, chosen_loss, rule, material.optimiser, trials, scored)


def _settle_loss(settings: EngineSettings, other: Loss | None) -> tuple[EngineSettings, Loss]:
    if other is not None:
        settings.refuse_unused(["loss"], "when another loss takes its place")
    loss = LOSSES[settings.loss] if other is None else checked_loss(other)
    if settings.keep == "final_error" and loss not in WITH_FINAL_ERROR:
        settings = settings.giving_way({"keep": "loss"}, ["keep"], "a run whose loss defines no final error")
    return settings, loss


def _origin(init: AnyNetwork | None, saved: AnyNetwork | None) -> dict[str, Any]:
    """What the file says of the weights that the run began from."""
    if init is None:
        return {}
    began = init.provenance["init"] if init is saved else fingerprint(init.params.values())
    return {"init": began, **{key: init.provenance[key] for key in ("imported",) if key in init.provenance}}


def _warn_of_a_wrong_slope(loss: OwnLoss, sampler: Sampler, net: AnyNetwork) -> None:
    rng = np.random.default_rng(0)
    trials = sampler.sample
    n_steps = min(trials.stages[0], sampler.settings.update_every or trials.n_steps)
    _, target, mask = trials.batch(np.arange(min(sampler.batch_size, trials.n_trials)), n_steps)
    y = rng.uniform(0.1, 0.9, (*target.shape[:2], net.n_outputs))  # inside the domain of a logarithm or a probability
    report = inner_check(
        lambda p: loss(p["y"], target, mask)[0], {"y": y}, {"y": loss(y, target, mask)[1]}, max_entries=_CHECKED_ENTRIES
    )
    if report.outcome == "wrong":
        found = " ".join(report.diagnosis.values())
        warnings.warn(f"the dL_dy of the loss {loss.name} is not the slope of its value. {found}", stacklevel=5)
