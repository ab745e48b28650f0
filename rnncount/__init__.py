"""Recurrent networks in NumPy, with every gradient derived by hand.

The imports below are the public interface, in the order of docs/api.md. Editors read them as they stand. Python carries
out each one on first use, so that the command line starts at once.
"""

# ruff: noqa: F401, I001
import ast
import importlib
import inspect
import sys
from typing import TYPE_CHECKING, Any

__version__ = "0.4.0"

if TYPE_CHECKING:
    from rnncount.rnn.network import Network, CellNetwork
    from rnncount.rnn.cells.cell import Cell
    from rnncount.rnn.cells.check import check_cell
    from rnncount.rnn.simulation import simulate
    from rnncount.rnn.running import predict, Runner, generate
    from rnncount.rnn.batch import Trace
    from rnncount.rnn.gradient import loss_and_gradients, adjoints
    from rnncount.models import load, save
    from rnncount.rnn.foreign.weights import read_weights
    from rnncount.rnn.foreign.keras import from_keras
    from rnncount.rnn.foreign.pytorch import from_pytorch, to_pytorch
    from rnncount.rnn.foreign.psychrnn import from_psychrnn
    from rnncount.training import train
    from rnncount.core.adam import Adam
    from rnncount.rnn.task import Task
    from rnncount.settings import Settings, recipe
    from rnncount.sweeps.sweep import sweep
    from rnncount.studies import evaluate, analyze, export, score, analyze_task
    from rnncount.core.pca import pca
    from rnncount.rnn.analysis.behaviour import psychometric
    from rnncount.rnn.analysis.fixed_points import fixed_points
    from rnncount.rnn.analysis.cycles import limit_cycles
    from rnncount.rnn.analysis.linear import jacobians, lyapunov
    from rnncount.rnn.analysis.interventions import lesion, lesion_effect, pulse_effect
    from rnncount.plots.behaviour import plot_effect
    from rnncount.counting.analysis.verdicts import assess
    from rnncount.gradients.check import gradcheck, assert_gradients, GradientReport
    from rnncount.teaching.grading import grade
    from rnncount.teaching.worked_example import explain
    from rnncount.recursive.solving import solve
    from rnncount.core.errors import InputError, DivergenceError
    from rnncount.rnn import cells
    from rnncount import tasks, plots

_HOME = {
    alias.name: node.module
    for node in ast.walk(ast.parse(inspect.getsource(sys.modules[__name__])))
    if isinstance(node, ast.ImportFrom) and node.module and node.module.startswith("rnncount")
    for alias in node.names
}
__all__ = ["__version__", *_HOME]


def __getattr__(name: str) -> Any:
    if name not in _HOME:
        raise AttributeError(f"module 'rnncount' has no attribute {name!r}")
    if name in ("cells", "plots", "tasks"):
        return importlib.import_module(f"{_HOME[name]}.{name}")
    globals()[name] = getattr(importlib.import_module(_HOME[name]), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted(__all__)
