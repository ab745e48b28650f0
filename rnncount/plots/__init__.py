"""Figures and reports: the only place that imports matplotlib.

Every function returns its matplotlib figure, which needs no display, shows by itself in a notebook, and is saved with
`figure.savefig(path)`.
"""

from rnncount.plots.behaviour import psychometric, trials
from rnncount.plots.dynamics import contexts, fixed_points, limit_cycle, selection_vectors, trajectories
from rnncount.plots.network import eigenvectors, jacobians, loss_curve, lyapunov, weights
from rnncount.plots.paper import eigenvalues, figure1, figure2, figure3, pace
from rnncount.plots.sweeps import claims_held, spread_over_seeds

__all__ = [
    "trials", "psychometric", "trajectories", "fixed_points", "limit_cycle", "jacobians", "eigenvectors", "lyapunov",
    "contexts", "selection_vectors", "loss_curve", "weights", "figure1", "figure2", "figure3", "eigenvalues", "pace",
    "claims_held", "spread_over_seeds",
]  # fmt: skip
