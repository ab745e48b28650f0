"""Recurrent networks in NumPy, with every gradient derived by hand.

The names here are the public interface. Each is imported on first use, so that the command line starts at once.
"""

# ruff: noqa: F401
import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.3.0"

_EXPORTS = {
    "rnn.network": ["Network", "CellNetwork"],
    "rnn.cells.cell": ["Cell"],
    "rnn.cells.check": ["check_cell"],
    "rnn.simulation": ["simulate"],
    "rnn.running": ["predict", "Runner", "generate"],
    "rnn.batch": ["Trace"],
    "rnn.gradient": ["loss_and_gradients", "adjoints"],
    "models": ["load", "save"],
    "rnn.foreign.weights": ["read_weights"],
    "rnn.foreign.keras": ["from_keras"],
    "rnn.foreign.pytorch": ["from_pytorch", "to_pytorch"],
    "rnn.foreign.psychrnn": ["from_psychrnn"],
    "training": ["train"],
    "core.adam": ["Adam"],
    "rnn.task": ["Task"],
    "settings": ["Settings", "recipe"],
    "sweeps.sweep": ["sweep"],
    "studies": ["evaluate", "analyze", "export", "score", "analyze_task"],
    "core.pca": ["pca"],
    "rnn.analysis.behaviour": ["psychometric"],
    "rnn.analysis.fixed_points": ["fixed_points"],
    "rnn.analysis.cycles": ["limit_cycles"],
    "rnn.analysis.linear": ["jacobians", "lyapunov"],
    "rnn.analysis.interventions": ["lesion", "lesion_effect", "pulse_effect"],
    "plots.behaviour": ["plot_effect"],
    "counting.analysis.verdicts": ["assess"],
    "gradients.check": ["gradcheck", "assert_gradients", "GradientReport"],
    "teaching.grading": ["grade"],
    "teaching.worked_example": ["explain"],
    "recursive.solving": ["solve"],
    "core.errors": ["InputError", "DivergenceError"],
}
_HOME = {name: module for module, names in _EXPORTS.items() for name in names}
_PACKAGES = {"cells": "rnn.cells", "tasks": "tasks", "plots": "plots"}
__all__ = ["__version__", *_HOME, *_PACKAGES]

if TYPE_CHECKING:
    from rnncount import plots, tasks
    from rnncount.core.adam import Adam
    from rnncount.core.errors import DivergenceError, InputError
    from rnncount.core.pca import pca
    from rnncount.counting.analysis.verdicts import assess
    from rnncount.gradients.check import GradientReport, assert_gradients, gradcheck
    from rnncount.models import load, save
    from rnncount.plots.behaviour import plot_effect
    from rnncount.recursive.solving import solve
    from rnncount.rnn import cells
    from rnncount.rnn.analysis.behaviour import psychometric
    from rnncount.rnn.analysis.cycles import limit_cycles
    from rnncount.rnn.analysis.fixed_points import fixed_points
    from rnncount.rnn.analysis.interventions import lesion, lesion_effect, pulse_effect
    from rnncount.rnn.analysis.linear import jacobians, lyapunov
    from rnncount.rnn.batch import Trace
    from rnncount.rnn.cells.cell import Cell
    from rnncount.rnn.cells.check import check_cell
    from rnncount.rnn.foreign.keras import from_keras
    from rnncount.rnn.foreign.psychrnn import from_psychrnn
    from rnncount.rnn.foreign.pytorch import from_pytorch, to_pytorch
    from rnncount.rnn.foreign.weights import read_weights
    from rnncount.rnn.gradient import adjoints, loss_and_gradients
    from rnncount.rnn.network import CellNetwork, Network
    from rnncount.rnn.running import Runner, generate, predict
    from rnncount.rnn.simulation import simulate
    from rnncount.rnn.task import Task
    from rnncount.settings import Settings, recipe
    from rnncount.studies import analyze, analyze_task, evaluate, export, score
    from rnncount.sweeps.sweep import sweep
    from rnncount.teaching.grading import grade
    from rnncount.teaching.worked_example import explain
    from rnncount.training import train


def __getattr__(name: str) -> Any:
    if name in _PACKAGES:
        return importlib.import_module(f"rnncount.{_PACKAGES[name]}")
    if name not in _HOME:
        raise AttributeError(f"module 'rnncount' has no attribute {name!r}")
    globals()[name] = getattr(importlib.import_module(f"rnncount.{_HOME[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted(__all__)
