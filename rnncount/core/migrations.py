"""Reading what earlier releases saved. Each function turns an old record into today's, and nothing else knows of them.

| format | release | what it added to a model's file                                             |
|--------|---------|-----------------------------------------------------------------------------|
| 1      | 0.1     | the rate network with ReLU, and the transformers                            |
| 2      | 0.2     | other activations, an output bias, several time constants, silenced neurons |
| 3      | 0.3     | other cells and losses                                                      |
| 4      | 0.4     | the rate network as a cell, meanings, probes, and losses as weighted means  |
"""

from dataclasses import replace
from typing import Any

import numpy as np

from rnncount.core.arrays import Params
from rnncount.core.errors import require

# The rate network's cell now holds these. They were only among the settings that trained it.
_FROM_SETTINGS = ("noise_scaling", "dale", "feedback", "self_connections", "excitatory_readout")
_ANSWERS = {"cross_entropy": "softmax", "poisson": "exp"}


def migrated_model(meta: dict[str, Any], arrays: Params) -> dict[str, Any]:
    """A model's or a checkpoint's description. It keeps its `format_version`, which a resumed run asks for."""
    if meta["format_version"] > 3 or meta.get("kind") not in ("counting", "cell"):
        return meta
    settings, network = meta.get("settings", {}), meta.get("network", {})
    require(isinstance(settings, dict) and isinstance(network, dict), "its settings or constants are not a table")
    if meta["kind"] == "counting":
        for name in ("n_excitatory", "tau_ms", "dt_ms", "noise_std"):
            require(name in network, f"{name} is missing")
        for name in ("W", "W_in", "W_fb", "W_out"):
            require(name in arrays, f"{name} is missing")
        recorded = {name: settings[name] for name in _FROM_SETTINGS if name in settings}
        cell = {**recorded, **network, "name": "rate", "n_neurons": len(np.atleast_1d(arrays["W"]))}
        network = {"cell": cell, "dt_ms": cell["dt_ms"], "silenced": cell.pop("silenced", meta.get("lesioned", []))}
    meaning = {
        "tokens": None if meta.get("task", "custom") == "custom" else False,
        "answer": _ANSWERS.get(str(settings.get("loss")), "y"),
    }
    kept = {key: value for key, value in meta.items() if key not in ("variant", "later_variant")}
    return {**kept, "kind": "rnn", "network": {**network, "meaning": meaning}}


def migrated_checkpoint(file: Any, plan: Any) -> Any:
    """Before format 4, an RNN's loss was a mean over masked steps too. Today's is larger, by the same factor as its
    gradient. Left at the old scale, Adam would take steps that many times too long, and old scores would be unbeatable.
    """
    arrays, settings, sample = dict(file.arrays), plan.settings, plan.sample
    done = file.meta.get("rounds_done")
    whole = {"adam/m", "adam/v", "adam/t", "best/score", "history/losses"} <= arrays.keys() and type(done) is int
    if file.meta["format_version"] > 3 or not whole or len(arrays["history/losses"]) != len(sample.stages):
        return file
    by_stage = np.array([_growth(plan, sample, n_steps) for n_steps in sample.stages])
    growth = by_stage[np.clip((done - 1) // settings.epochs, 0, len(by_stage) - 1)]
    length = np.sqrt(arrays["adam/v"].sum() / (1 - settings.beta2 ** max(int(arrays["adam/t"]), 1)))
    if settings.clip_norm and length:  # a gradient grows only until it is clipped
        growth = min(growth, max(settings.clip_norm / length, 1))
    factors = {"adam/m": growth, "adam/v": growth**2, "history/losses": by_stage[:, None]}
    if settings.keep == "loss":
        factors["best/score"] = _growth(plan, plan.whole_trials, None)
    if plan.validation:
        factors["history/validation_losses"] = _growth(plan, plan.validation, None)
    for name, factor in factors.items():
        no_score = arrays[name].astype(float) == np.finfo(float).max
        arrays[name] = arrays[name] * np.where(no_score, 1, factor)
    return replace(file, arrays=arrays)


def _growth(plan: Any, trials: Any, n_steps: int | None) -> float:
    if trials.mask is None:
        return 1.0
    target, mask = trials.targets[:n_steps], trials.mask[:n_steps]
    if not hasattr(plan.loss, "function"):
        return 1 / float(mask.mean())
    y = np.full((*target.shape[:2], plan.network.n_outputs), 0.4)  # a user's loss may have divided by Σ mask itself
    slopes = [np.abs(loss(y, target, mask)[1]).sum() for loss in (plan.loss, plan.loss.function)]
    return float(slopes[0] / slopes[1]) if slopes[1] else 1.0


def migrated_sweep(state: dict[str, Any]) -> dict[str, Any]:
    """Format 1 could only count, and has no seeds. Format 2 described a user's cell and loss, and has no probes."""
    if state.get("format_version", 1) > 2:
        return state
    task = {"task": "counting", **state.get("task", {})}
    probes = {name: None for name, key in (("cell", "cell"), ("loss", "own_loss")) if task.pop(key, None)}
    return {"seeds": [], "measure": None, **state, "tasks": {"task": task}, "probes": probes}
