"""Figures and reports: the only place that imports matplotlib.

Every function returns its matplotlib figure, which needs no display, shows by itself in a notebook, and is saved with
`figure.savefig(path)`.
"""

import importlib
from typing import TYPE_CHECKING, Any

_EXPORTS = {
    "behaviour": ["trials", "psychometric"],
    "dynamics": ["trajectories", "fixed_points", "limit_cycle"],
    "linear": ["jacobians", "eigenvectors", "lyapunov"],
    "selection": ["contexts", "selection_vectors"],
    "network": ["loss_curve", "weights"],
    "paper": ["figure1", "figure2", "figure3"],
    "stability": ["eigenvalues"],
    "pace_of_counting": ["pace"],
    "sweeps": ["claims_held", "spread_over_seeds"],
}
_HOME = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = list(_HOME)

if TYPE_CHECKING:
    from rnncount.plots.behaviour import psychometric, trials  # noqa: F401
    from rnncount.plots.dynamics import fixed_points, limit_cycle, trajectories  # noqa: F401
    from rnncount.plots.linear import eigenvectors, jacobians, lyapunov  # noqa: F401
    from rnncount.plots.network import loss_curve, weights  # noqa: F401
    from rnncount.plots.pace_of_counting import pace  # noqa: F401
    from rnncount.plots.paper import figure1, figure2, figure3  # noqa: F401
    from rnncount.plots.selection import contexts, selection_vectors  # noqa: F401
    from rnncount.plots.stability import eigenvalues  # noqa: F401
    from rnncount.plots.sweeps import claims_held, spread_over_seeds  # noqa: F401


def __getattr__(name: str) -> Any:
    if name not in _HOME:
        raise AttributeError(f"module 'rnncount.plots' has no attribute {name!r}")
    return getattr(importlib.import_module(f"rnncount.plots.{_HOME[name]}"), name)


def __dir__() -> list[str]:
    return sorted(__all__)
