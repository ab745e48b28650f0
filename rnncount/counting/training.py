"""What the counting task hands to the trainer."""

import warnings
from typing import Any

from rnncount.core.memory import require_memory
from rnncount.counting.imbalance import HeldGain
from rnncount.counting.settings import Settings
from rnncount.counting.speed import SpeedLoss
from rnncount.counting.task import counting_task, n_training_trials
from rnncount.rnn.constraints import Optimiser
from rnncount.rnn.network import Network
from rnncount.rnn.plan import Material
from rnncount.rnn.settings import steps_in
from rnncount.rnn.task import Task

# Measured bytes for one number of each kind, with the copies that are held beside it.
_TARGET_BYTES = 26
_INPUT_BYTES = 12
_READOUT_BYTES = 16
_STATE_BYTES = 112


def material(settings: Settings, init: Any = None) -> Material:
    """The counting task as the trainer takes it."""
    task, coarse = _checked_tasks(settings)
    if init is not None:
        _warn_if_code_changes(init, settings)
    if settings.cell != "rate":
        settings.refuse_unused(["inhibitory_gain"], "on a cell; it is for the rate network")
    about: dict[str, Any] = {"task": "counting"}
    if settings.is_variant:
        about["variant"] = True  # the file then takes format 2, so that the first release does not run it as an adder
    if settings.pause_ms or settings.speed_weight:
        about["later_variant"] = True  # and this takes format 3, since version 0.2 knows neither
    return Material(
        task,
        about,
        coarse,
        loss=_own_loss(settings, settings.dt_ms),
        coarse_loss=_own_loss(settings, settings.train_dt_ms or settings.dt_ms),
        optimiser=HeldGain if settings.inhibitory_gain else Optimiser,
    )


def _own_loss(settings: Settings, dt_ms: float) -> SpeedLoss | None:
    per_count = steps_in("count_ms", settings.count_ms, dt_ms)
    return SpeedLoss(settings.speed_weight, per_count) if settings.speed_weight else None


def _checked_tasks(settings: Settings) -> tuple[Task, Task]:
    """The task at the network's time step, and at that of the gradients. What would not fit is refused first."""
    n_problems = n_training_trials(settings)
    n_steps = steps_in("trial_ms", settings.trial_ms, settings.dt_ms)
    work = f"training on {n_problems:,} problems of {n_steps:,} steps"
    require_memory(n_problems * _bytes_a_problem(settings, n_steps), work)

    task = counting_task(settings, settings.dt_ms)
    coarse = counting_task(settings, settings.train_dt_ms) if settings.train_dt_ms else task
    return task, coarse


def _bytes_a_problem(settings: Settings, n_steps: int) -> float:
    coarse_steps = settings.trial_ms / settings.train_dt_ms if settings.train_dt_ms else 0
    steps_of_input = n_steps + coarse_steps if settings.show_ms or settings.pause_ms else 2
    size = _TARGET_BYTES * (n_steps + coarse_steps) + _INPUT_BYTES * steps_of_input * settings.n_inputs
    if settings.keep != "last":  # whole trials are run to choose the weights
        size += _READOUT_BYTES * n_steps + _STATE_BYTES * (settings.n_neurons + settings.n_inputs)
    return size


def _warn_if_code_changes(init: Network, settings: Settings) -> None:
    code = init.provenance.get("settings", {}).get("operand_code", "scalar")
    if code != settings.operand_code:
        change = f"the network to start from knows the {code} code, but operand_code is {settings.operand_code}"
        warnings.warn(change, stacklevel=5)


def practice_settings(settings: Settings) -> Settings:
    """The same problems for `practice_epochs` epochs, with the answer as the target from the start of the trial.

    The step size stays constant, so a short practice is the beginning of a longer one.

    >>> practice_settings(Settings(practice_epochs=30)).stages
    (6,)
    """
    return settings.replace(
        target_shape="answer",
        count_delay_ms=0,
        speed_weight=0,
        stages=settings.stages[-1:],
        epochs=settings.practice_epochs,
        practice_epochs=0,
        carry_adam=True,
        cosine_decay=False,
        keep="last",
        check_every=Settings.check_every,
    )
