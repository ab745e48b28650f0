"""All that a run needs, made and checked before its first step."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from rnncount.core.arrays import Array, Params, fingerprint, stream
from rnncount.core.errors import require
from rnncount.gradients.check import inner_check
from rnncount.rnn.cells.cell import Cell
from rnncount.rnn.cells.check import require_right_gradient
from rnncount.rnn.checks import counted_labels
from rnncount.rnn.gradient import Rule, choose_rule
from rnncount.rnn.initial import checked_masks, first_network
from rnncount.rnn.losses import ANSWERS, LOSSES, Loss, OwnLoss, live_steps, loss_of, squared_error
from rnncount.rnn.meaning import Meaning, Units
from rnncount.rnn.network import CellNetwork, require_steps
from rnncount.rnn.optimiser import Optimiser, training_bounds
from rnncount.rnn.scoring import estimates_targets, is_scored_in_stretches
from rnncount.rnn.storage import is_shipped, probe_loss
from rnncount.rnn.task import TOKENS_OR_NUMBERS, Task, TaskFunction, batch_for, fitted, kept_trials
from rnncount.rnn.tokens import OneHot
from rnncount.settings import Router, TrainerSettings

ON_ITS_OWN_TASK = "fresh trials of the task"
_SAMPLE_TRIALS = 256  # asked of a function once, to learn its sizes or to be scored on
_CHECKED_ENTRIES = 20  # of a caller's dL_dy, beside some random directions through all of it
_CHECKED_TRIALS = 8
_FINEST_IN_FLOAT32 = 1e-4  # spread / mean of a target; a latitude or a meter's reading may vary by less


@dataclass(frozen=True)
class Material:
    """A task as the trainer is handed it."""

    task: Task | TaskFunction  # at the network's time step
    about: Mapping[str, Any]  # describes it in the model's file
    coarse: Task | TaskFunction | None = None  # at `train_dt_ms`, if that is set
    loss: Loss | None = None  # if the task has one of its own
    coarse_loss: Loss | None = None  # the same at `train_dt_ms`
    optimiser: Callable[..., Optimiser] = Optimiser


@dataclass(frozen=True)
class Given:
    """The objects that `train` was given beside its task."""

    loss: OwnLoss | None = None
    masks: Mapping[str, Any] | None = None
    frozen: Mapping[str, Any] | None = None
    init: CellNetwork | None = None
    validation: Task | TaskFunction | None = None
    saved: CellNetwork | None = None  # the network of a run that is being resumed


@dataclass(frozen=True)
class Plan:
    settings: TrainerSettings
    network: CellNetwork  # with its first weights and its provenance
    learner: CellNetwork  # the same, at the time step of the gradients
    bounds: tuple[Params, Params]
    rule: Rule
    optimiser: Callable[..., Optimiser]
    task: Task | TaskFunction  # what the learner trains on
    sample: Task  # that task itself, or one draw from its function
    learner_loss: Loss
    loss: Loss  # at the network's own time step, to score by
    whole_trials: Task  # training trials at that step, to choose the weights by
    validation: Task | None
    unused: Mapping[str, str] = field(default_factory=dict)  # a refusal for each stated setting that nobody took

    def refuse_unused(self) -> None:
        require(not self.unused, "; ".join(self.unused.values()))


@dataclass(frozen=True, eq=False)
class StandardisedError:
    """The squared error in units of each target's spread, so that all outputs count alike, whatever their units."""

    spread: Array

    def __call__(self, y: Array, target: Array, mask: Array | None) -> tuple[float, Array]:
        spread = self.spread.astype(y.dtype)
        value, dL_dscaled = squared_error(y / spread, target / spread, mask)
        return value, dL_dscaled / spread


def make_plan(router: Router, cell: Cell, dt_ms: float | None, material: Material, given: Given) -> Plan:
    """The cell and the task have taken their settings. Now the network and the trainer take theirs."""
    seed = router.take("seed")
    trials = kept_trials(material.task, stream(seed, "sample"), _SAMPLE_TRIALS)
    sample = trials if material.coarse is None else kept_trials(material.coarse, stream(seed, "sample"), _SAMPLE_TRIALS)
    validation = given.validation and kept_trials(given.validation, stream(seed, "validation"), _SAMPLE_TRIALS)
    settings = _trainer_settings(router, material, trials, given)

    loss = given.loss or material.loss or LOSSES[settings.loss]
    sizes, meaning = _sizes_and_meaning(router, trials, validation, loss, given)
    net, allowed = first_network(router, cell, given.init, sizes, dt_ms, meaning, given.masks, trials.r0 is not None)
    learner = net.replace(dt_ms=settings.train_dt_ms or dt_ms)
    trials, sample = fitted(trials, net, loss), fitted(sample, net, loss)
    validation = validation and fitted(validation, net, loss)
    if meaning.units and meaning.units.output_spread is not None and loss is squared_error:
        loss = StandardisedError(meaning.units.output_spread)

    rule = choose_rule(net, settings.method, settings.window or None, settings.weight_l1, settings.weight_l2)
    window = settings.update_every or settings.stream_window
    if window:
        require_steps(net, "update_every")
    batch_size = min(settings.batch_size, settings.trials_per_epoch or settings.batch_size)
    fixed = isinstance(material.task, Task) and not settings.trials_per_epoch
    n_steps = min(max(sample.stages), window or sample.n_steps)
    rule.require_room(net, n_steps, min(batch_size, sample.n_trials) if fixed else batch_size)
    for scored in filter(None, [trials if settings.keep in ("loss", "final_error") else None, validation]):
        is_scored_in_stretches(net, scored, loss)
    held = checked_masks("frozen", given.frozen, allowed)
    first = net.params
    if given.saved and {k: a.shape for k, a in given.saved.params.items()} == {k: a.shape for k, a in first.items()}:
        first = given.saved.params  # frozen weights are as the checkpoint has them
    bounds = training_bounds(cell, first, allowed, settings.frozen, held)

    provenance = {"seed": seed, "settings": dict(router.taken), **material.about, **_origin(given)}
    if provenance["task"] == "custom" or given.masks or held:  # these cannot be made again from the file
        arrays = [trials.inputs, trials.targets, trials.mask, *allowed.values(), *held.values(), trials.r0]
        provenance["data"] = fingerprint(arrays, repr(trials.stages) + "".join(held))
    if validation:
        standard = "task_settings" in provenance and given.validation == material.task
        provenance["validation"] = ON_ITS_OWN_TASK if standard else validation.fingerprint()
        if hasattr(validation, "path"):  # the command line reads it again on resuming
            provenance["validation_file"] = str(validation.path)
    elif given.saved and "validation" in given.saved.provenance:  # its curve so far is kept
        provenance["validation"] = given.saved.provenance["validation"]
    if cell.exact_gradient and not is_shipped(cell):
        require_right_gradient(learner, batch_for(learner, sample, slice(_CHECKED_TRIALS), n_steps))
    if given.loss:
        provenance |= {"own_loss": given.loss.name, "loss_probe": _checked_probe(given.loss, sample, n_steps, net)}

    task = sample if isinstance(material.task, Task) else material.coarse or material.task
    learner_loss = given.loss or material.coarse_loss or loss
    net = net.replace(provenance=provenance)
    return Plan(
        settings, net, learner, bounds, rule, material.optimiser, task, sample, learner_loss, loss, trials, validation
    )


def _trainer_settings(router: Router, material: Material, trials: Task, given: Given) -> TrainerSettings:
    chosen = given.loss or material.loss or "loss" in router.settings.stated or "loss" in router.recorded
    answer = given.init.meaning.answer if given.init and not chosen else "y"
    loss = router.take("loss", loss_of(answer, trials.targets.ndim == 2))
    keep = router.settings.keep
    if keep == "final_error" and (given.loss or material.loss or loss == "poisson"):
        require("keep" not in router.settings.stated, "this loss defines no final_error; set keep to loss or last")
        router.fix("the run", keep="loss")
    if keep == "validation" and given.validation is None:
        require(router.recorded.get("keep") != keep, "this run chooses its weights on validation, so pass that again")
        require("keep" not in router.settings.stated, "keep = validation needs validation trials, and none are given")
        router.fix("the run", keep="last")

    idle = {}
    if given.loss or material.loss:
        idle["loss"] = "when another loss takes its place"
    if material.coarse is None:
        idle["train_dt_ms"] = "unless both the task and the cell can be made at another time step"
    if len(trials.stages) == 1:
        idle["carry_adam"] = "with a single stage"
    if not trials.stream:
        idle["stream_window"] = "on a task that is no stream"
    return router.make(TrainerSettings, idle)


def _sizes_and_meaning(
    router: Router, trials: Task, validation: Task | None, loss: Loss, given: Given
) -> tuple[tuple[int, int], Meaning]:
    """A new network has room for every token and class of the validation trials too."""
    tokens = isinstance(trials.inputs, OneHot)
    answer = next((ANSWERS[name] for name in ANSWERS if LOSSES[name] is loss), "y")
    earlier = given.init
    if earlier:
        router.fix("the network to start from", standardise=earlier.meaning.units is not None)
        takes_tokens = tokens if earlier.meaning.tokens is None else earlier.meaning.tokens
        units = earlier.meaning.units
        if units and answer != "y":  # a logit or a logarithm is not in the units of the earlier targets
            units = Units(units.input_mean, units.input_spread)
        meaning = replace(earlier.meaning, tokens=takes_tokens, answer=answer, last=trials.answers_last, units=units)
        return (earlier.n_inputs, earlier.n_outputs), meaning

    both = [trials, validation or trials]
    alphabet = "".join(sorted({*trials.alphabet, *both[1].alphabet})) if trials.alphabet else ""
    n_inputs = len(alphabet) or (
        max(each.n_inputs for each in both) if tokens and not trials.n_tokens else trials.n_inputs
    )
    n_outputs = trials.n_outputs
    count_classes = trials.targets.ndim == 2 and answer != "sigmoid" and not trials.n_classes
    if answer == "sigmoid" and trials.targets.ndim == 2:
        require((trials.n_classes or 2) == 2, f"binary_cross_entropy takes 2 classes, not {trials.n_classes}")
        n_outputs = 1
    elif trials.spelled_targets:
        n_outputs = n_inputs
    elif count_classes:
        n_outputs = max(each.n_outputs for each in both if each.targets.ndim == 2)
        n_seen = len(np.unique(counted_labels(trials.targets, trials.mask)))
        meant = 2 * n_seen >= trials.n_outputs or given.loss or given.saved or "loss" in router.settings.stated
        advice = "for labels give n_classes, and for amounts pass targets.astype(float)"
        require(meant, f"the targets are integers up to {trials.n_outputs - 1}, most of which never occur; {advice}")
    if given.saved:  # its validation, which may have had further tokens or classes, need not be passed again
        n_inputs = given.saved.n_inputs if tokens else n_inputs
        n_outputs = given.saved.n_outputs if count_classes or trials.spelled_targets else n_outputs
        alphabet = given.saved.meaning.alphabet
    elif tokens and (trials.stream or trials.answers_last) and not trials.n_tokens:
        _require_numbering(both)
        if trials.stream and trials.stream.forecasts and count_classes:
            n_inputs = n_outputs = max(n_inputs, n_outputs)
    units = _units(router, trials, loss) if router.take("standardise") else None
    return (n_inputs, n_outputs), Meaning(tokens, answer, trials.answers_last, alphabet=alphabet, units=units)


def _require_numbering(tasks: list[Task]) -> None:
    """A series of counts looks just like tokens, but for the numbers that never occur in it."""
    arrays = [array for task in tasks for array in (getattr(task.inputs, "tokens", np.empty(0)), task.targets)]
    seen = np.unique(np.concatenate([array.ravel() for array in arrays if np.ndim(array) == 2]))
    unused = len(np.setdiff1d(np.arange(1, seen[-1]), seen))
    require(not unused, f"the integers run to {seen[-1]}, but {unused} of them never occur; {TOKENS_OR_NUMBERS}")


def _units(router: Router, trials: Task, loss: Loss) -> Units | None:
    """The mean and spread of the training trials, padding aside. Tokens, labels and counts stay as they are."""
    inputs: tuple[Any, Any] = (None, None)
    outputs: tuple[Any, Any] = (None, None)
    if not isinstance(trials.inputs, OneHot):
        live = live_steps(trials.mask)
        inputs = _mean_and_spread(trials.inputs, 1.0 if live is None or trials.inputs.ndim == 2 else live)
    if estimates_targets(trials, loss):
        outputs = _mean_and_spread(trials.targets, 1.0 if trials.mask is None else trials.mask)
        if (outputs[1] < _FINEST_IN_FLOAT32 * np.abs(outputs[0])).any():
            router.prefer("dtype", "float64")
    return None if inputs[0] is None and outputs[0] is None else Units(*inputs, *outputs)


def _mean_and_spread(values: Array, weights: Any) -> tuple[Array, Array]:
    weights = np.broadcast_to(weights, values.shape).reshape(-1, values.shape[-1])
    values = values.reshape(weights.shape).astype(np.float64)
    total = np.maximum(weights.sum(axis=0), np.finfo(float).tiny)
    mean = (weights * values).sum(axis=0) / total
    spread = np.sqrt((weights * (values - mean) ** 2).sum(axis=0) / total)
    return mean, np.where(spread > 1e-12 * np.abs(mean), spread, 1.0)  # a constant has only rounding for a spread


def _origin(given: Given) -> dict[str, Any]:
    """What the file says of the weights that the run began from."""
    init = given.init
    if init is None:
        return {}
    began = init.provenance["init"] if init is given.saved else fingerprint(init.params.values())
    return {"init": began, **{key: init.provenance[key] for key in ("imported",) if key in init.provenance}}


def _checked_probe(loss: OwnLoss, trials: Task, n_steps: int, net: CellNetwork) -> list[float]:
    """Hold the loss to finite differences on the first trials and window in which anything counts, and probe it."""
    counted: Any = np.ones(trials.targets.shape[:2], bool) if trials.mask is None else trials.mask.any(axis=-1)
    chosen = np.flatnonzero(counted.any(axis=0))[:_CHECKED_TRIALS]
    start = counted[:, chosen].any(axis=1).argmax() // n_steps * n_steps
    _, target, mask = trials.batch(chosen, start + n_steps)
    target, mask = target[start:], None if mask is None else mask[start:]

    rng = np.random.default_rng(0)
    shape = (*target.shape[:2], net.n_outputs)
    for y in (rng.uniform(0.1, 0.9, shape), rng.normal(0, 3, shape)):  # the first suits a logarithm or a probability
        with np.errstate(all="ignore"):
            value, dL_dy = loss(y, target, mask)
            if not (getattr(loss.function, "exact_gradient", True) and np.isfinite([value, dL_dy.sum()]).all()):
                continue
            report = inner_check(
                lambda p: loss(p["y"], target, mask)[0], {"y": y}, {"y": dL_dy}, max_entries=_CHECKED_ENTRIES
            )
        require(
            report.outcome != "wrong",
            f"the dL_dy of the loss {loss.name} is not the slope of its value. {' '.join(report.diagnosis.values())} "
            f"If it is meant to differ, set {loss.name}.exact_gradient = False",
        )
    return probe_loss(loss, target, mask, net.n_outputs)
