"""Recurrent networks in NumPy, with every gradient derived by hand.

The names here are the public interface. Each is imported on first use, so that the command line starts at once.
"""

import importlib
from typing import TYPE_CHECKING, Any

from rnncount.core.version import VERSION as __version__

_EXPORTS = {
    "rnn.network": ["Network"],
    "rnn.simulation": ["simulate"],
    "rnn.batch": ["Trace"],
    "rnn.gradient": ["loss_and_gradients", "adjoints"],
    "models": ["load", "save"],
    "training": ["train"],
    "rnn.task": ["Task"],
    "counting.settings": ["Settings"],
    "counting.recipes": ["recipe"],
    "sweeps.sweep": ["sweep"],
    "tasks.scoring": ["score"],
    "tasks.study": ["analyze_task"],
    "core.pca": ["pca"],
    "rnn.analysis.behaviour": ["psychometric"],
    "rnn.analysis.fixed_points": ["fixed_points"],
    "rnn.analysis.interventions": ["lesion", "lesion_effect", "pulse_effect"],
    "plots.interventions": ["plot_effect"],
    "counting.analysis.behaviour": ["evaluate"],
    "counting.analysis.study": ["analyze"],
    "counting.analysis.verdicts": ["assess"],
    "counting.export": ["export"],
    "gradients.check": ["gradcheck", "assert_gradients", "GradientReport"],
    "teaching.grading": ["grade"],
    "teaching.explanation": ["explain"],
    "recursive.solving": ["solve"],
    "core.errors": ["InputError", "DivergenceError"],
}
_HOME = {name: module for module, names in _EXPORTS.items() for name in names}
_PACKAGES = ["tasks", "plots"]
__all__ = ["__version__", *_HOME, *_PACKAGES]

if TYPE_CHECKING:
    from rnncount import plots, tasks  # noqa: F401
    from rnncount.core.errors import DivergenceError, InputError  # noqa: F401
    from rnncount.core.pca import pca  # noqa: F401
    from rnncount.counting.analysis.behaviour import evaluate  # noqa: F401
    from rnncount.counting.analysis.study import analyze  # noqa: F401
    from rnncount.counting.analysis.verdicts import assess  # noqa: F401
    from rnncount.counting.export import export  # noqa: F401
    from rnncount.counting.recipes import recipe  # noqa: F401
    from rnncount.counting.settings import Settings  # noqa: F401
    from rnncount.gradients.check import (  # noqa: F401
        GradientReport,
        assert_gradients,  # noqa: F401
        gradcheck,
    )
    from rnncount.models import load, save  # noqa: F401
    from rnncount.plots.interventions import plot_effect  # noqa: F401
    from rnncount.recursive.solving import solve  # noqa: F401
    from rnncount.rnn.analysis.behaviour import psychometric  # noqa: F401
    from rnncount.rnn.analysis.fixed_points import fixed_points  # noqa: F401
    from rnncount.rnn.analysis.interventions import lesion, lesion_effect, pulse_effect  # noqa: F401
    from rnncount.rnn.batch import Trace  # noqa: F401
    from rnncount.rnn.gradient import adjoints, loss_and_gradients  # noqa: F401
    from rnncount.rnn.network import Network  # noqa: F401
    from rnncount.rnn.simulation import simulate  # noqa: F401
    from rnncount.rnn.task import Task  # noqa: F401
    from rnncount.sweeps.sweep import sweep  # noqa: F401
    from rnncount.tasks.scoring import score  # noqa: F401
    from rnncount.tasks.study import analyze_task  # noqa: F401
    from rnncount.teaching.explanation import explain  # noqa: F401
    from rnncount.teaching.grading import grade  # noqa: F401
    from rnncount.training import train  # noqa: F401


def __getattr__(name: str) -> Any:
    if name in _PACKAGES:
        return importlib.import_module(f"rnncount.{name}")
    if name not in _HOME:
        raise AttributeError(f"module 'rnncount' has no attribute {name!r}")
    globals()[name] = getattr(importlib.import_module(f"rnncount.{_HOME[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted(__all__)
