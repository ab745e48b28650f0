"""Fixed points of each linear regime, their stability, and the superposition argument (equations 6 to 19)."""

import warnings
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from rnncount.core.arrays import Array
from rnncount.rnn.network import Network

_MAX_REVISIONS = 20


@dataclass(frozen=True)
class FixedPoints:
    r: Array  # (B, N); NaN where a regime has no unique solution
    active: Array  # (B, N) the set that each was solved for
    consistent: Array  # (B,) the solution has that very set, so it is a fixed point of the real network
    eigenvalues: Array  # (B, N) of (−I + D·W*)/τ, per second
    readout: Array  # (B,)

    @property
    def stable(self) -> Array:
        return self.consistent & (self.eigenvalues.real.max(axis=1) < 0)


@dataclass(frozen=True)
class Superposition:
    """For each held-out problem that ends in a regime which holds enough training problems to span its input."""

    problem: Array  # indices into the grid
    predicted: Array  # W_out·(α·r₁ + β·r₂), from the training problems' simulated final states
    actual: Array  # the simulated final readout
    state_error: Array  # |α·r₁ + β·r₂ − r₃| / |r₃|


def fixed_points(net: Network, u: Array, active: Array) -> FixedPoints:
    """Solve (I − W*)·r = W_in·u + b on the active neurons of each problem.

    Noise can flip a neuron that sits at its threshold, so a solution with another active set is solved again for it.
    """
    net = net.astype(np.float64)
    W_star, identity = net.W_star, np.eye(net.n_neurons)
    drives = u @ net.W_in.T + (0 if net.b is None else net.b)
    r, sets, consistent = np.zeros(active.shape), active.copy(), np.zeros(len(u), bool)
    eigenvalues = np.full(active.shape, -1000 / net.tau_ms, complex)  # a silent neuron only leaks
    for k, drive in enumerate(drives):
        found = active[k]
        for _ in range(_MAX_REVISIONS):
            sets[k], block = found, np.ix_(found, found)
            r[k] = 0
            r[k, found] = _solve((identity - W_star)[block], drive[found])
            found = W_star @ r[k] + drive > 0
            consistent[k] = np.isfinite(r[k]).all() and np.array_equal(found, sets[k])
            if consistent[k] or not np.isfinite(r[k]).all():
                break
        if sets[k].any():
            eigenvalues[k, sets[k]] = linalg.eigvals((W_star - identity)[block]) * 1000 / net.tau_ms
    return FixedPoints(r, sets, consistent, eigenvalues, r @ net.W_out[0])


def _solve(matrix: Array, vector: Array) -> Array:
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("error", linalg.LinAlgWarning)
        try:
            solution = linalg.solve(matrix, vector) if vector.size else vector
        except (linalg.LinAlgError, linalg.LinAlgWarning):
            return np.full_like(vector, np.nan)
    return np.where(np.isfinite(solution), solution, np.nan)


def superposition(net: Network, u: Array, final_r: Array, label: Array, trained: Array) -> Superposition:
    """Write a held-out input as a combination of training inputs from its regime, and combine their states alike.

    The states are simulated ones, since solved fixed points would agree by construction. A tonic input is one more
    input that is always 1, so such a network needs three training problems rather than two.
    """
    inputs = u if net.b is None else np.column_stack([u, np.ones(len(u))])
    n_inputs, rows = inputs.shape[1], []
    for k in np.flatnonzero(~trained):
        partners = np.flatnonzero(trained & (label == label[k]))
        if len(partners) < n_inputs or np.linalg.matrix_rank(inputs[partners]) < n_inputs:
            continue
        basis = partners[linalg.qr(inputs[partners].T, pivoting=True)[2][:n_inputs]]  # a well-conditioned choice
        state = linalg.solve(inputs[basis].T, inputs[k]) @ final_r[basis]
        error = np.linalg.norm(state - final_r[k]) / (np.linalg.norm(final_r[k]) or 1)
        rows.append((k, net.W_out[0] @ state, net.W_out[0] @ final_r[k], error))
    problem, predicted, actual, state_error = np.array(rows).reshape(-1, 4).T
    return Superposition(problem.astype(int), predicted, actual, state_error)
