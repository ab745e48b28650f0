"""Recurrent networks in NumPy, with every gradient derived by hand.

The names here are the public interface. Each is imported on first use, so that the command line starts at once.
"""

import importlib
from typing import TYPE_CHECKING, Any

from rnncount.core.version import VERSION as __version__

_EXPORTS = {
    "rnn.network": ["Network"],
    "rnn.simulation": ["simulate"],
    "rnn.trace": ["Trace"],
    "rnn.gradient": ["loss_and_gradients", "adjoints"],
    "models": ["load", "save"],
    "training": ["train"],
    "rnn.task": ["Task"],
    "counting.settings": ["Settings"],
    "counting.recipes": ["recipe"],
    "counting.sweep": ["sweep"],
    "rnn.analysis.interventions": ["lesion", "lesion_effect", "pulse_effect"],
    "plots.experiments": ["plot_effect"],
    "counting.analysis.behaviour": ["evaluate"],
    "counting.analysis.study": ["analyze"],
    "counting.export": ["export"],
    "gradients.check": ["gradcheck", "GradientReport"],
    "teaching.grading": ["grade"],
    "recursive.solving": ["solve"],
    "core.errors": ["InputError", "DivergenceError"],
}
_HOME = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = ["__version__", *_HOME]

if TYPE_CHECKING:
    from rnncount.core.errors import DivergenceError, InputError  # noqa: F401
    from rnncount.counting.analysis.behaviour import evaluate  # noqa: F401
    from rnncount.counting.analysis.study import analyze  # noqa: F401
    from rnncount.counting.export import export  # noqa: F401
    from rnncount.counting.recipes import recipe  # noqa: F401
    from rnncount.counting.settings import Settings  # noqa: F401
    from rnncount.counting.sweep import sweep  # noqa: F401
    from rnncount.gradients.check import GradientReport, gradcheck  # noqa: F401
    from rnncount.models import load, save  # noqa: F401
    from rnncount.plots.experiments import plot_effect  # noqa: F401
    from rnncount.recursive.solving import solve  # noqa: F401
    from rnncount.rnn.analysis.interventions import lesion, lesion_effect, pulse_effect  # noqa: F401
    from rnncount.rnn.gradient import adjoints, loss_and_gradients  # noqa: F401
    from rnncount.rnn.network import Network  # noqa: F401
    from rnncount.rnn.simulation import simulate  # noqa: F401
    from rnncount.rnn.task import Task  # noqa: F401
    from rnncount.rnn.trace import Trace  # noqa: F401
    from rnncount.teaching.grading import grade  # noqa: F401
    from rnncount.training import train  # noqa: F401


def __getattr__(name: str) -> Any:
    if name not in _HOME:
        raise AttributeError(f"module 'rnncount' has no attribute {name!r}")
    globals()[name] = getattr(importlib.import_module(f"rnncount.{_HOME[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted(__all__)
