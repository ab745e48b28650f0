"""The linear regimes, their fixed points and stability, and the superposition argument (equations 3 to 19)."""

from dataclasses import dataclass

import numpy as np

from rnncount.core.arrays import Array
from rnncount.rnn.analysis.linear import RateFlow, is_on_kink, modes_at
from rnncount.rnn.network import Network

_MAX_REVISIONS = 20
_SINGULAR = 2 / np.finfo(float).eps  # at such a condition number, a solution is all rounding


@dataclass(frozen=True)
class Regimes:
    active: Array  # (B, N)
    label: Array  # (B,) one for each distinct set; 0 is the dominant one
    distance: Array  # (B,) neurons that differ from the dominant set
    seen_in_training: Array  # (B,) some training problem ends in the same set


def regimes(active: Array, trained: Array) -> Regimes:
    """`active` comes from the sign of the drive: a silent neuron's rate decays, but never reaches zero.

    The dominant set is the commonest among the training problems. Ties go to the set that occurs first.
    """
    sets, first, which = np.unique(active, axis=0, return_index=True, return_inverse=True)
    which = which.ravel()
    in_training = np.bincount(which[trained], minlength=len(sets))
    order = np.lexsort((first, -in_training if trained.any() else -np.bincount(which)))
    distance = (active != sets[order[0]]).sum(axis=1)
    return Regimes(active, np.argsort(order)[which], distance, in_training[which] > 0)


@dataclass(frozen=True)
class RestingStates:
    r: Array  # (B, N); NaN where a regime has no unique solution
    active: Array  # (B, N) the set that each was solved for
    consistent: Array  # (B,) the solution has that very set, so it is a fixed point of the real network
    eigenvalues: Array  # (B, N) of (−I + D·W*)/τ, per second
    readout: Array  # (B,)
    multipliers: Array  # (B, N) of one Euler step, 1 + dt·eigenvalue
    on_kink: Array  # (B,) a neuron sits at its threshold, so a nudge can lead into another regime
    stable: Array  # (B,) consistent, and every small nudge dies away in the steps that are simulated


@dataclass(frozen=True)
class Superposition:
    """For each held-out problem that ends in a regime which holds enough training problems to span its input."""

    problem: Array  # indices into the grid
    predicted: Array  # W_out·(α·r₁ + β·r₂), from the training problems' simulated final states
    actual: Array  # the simulated final readout
    state_error: Array  # |α·r₁ + β·r₂ − r₃| / |r₃|


def fixed_points(net: Network, u: Array, active: Array) -> RestingStates:
    """Solve (I − W*)·r = W_in·u + b* on the active neurons of each problem.

    Noise can flip a neuron that sits at its threshold, so a solution with another active set is solved again for it.
    Only ReLU has linear regimes, so with another activation no solution counts as consistent.
    """
    net = net.astype(np.float64)
    r = np.zeros(active.shape)
    sets = active.copy()
    consistent, on_kink, stable = np.zeros((3, len(u)), bool)
    at_kinks: dict[
        tuple, bool
    ] = {}  # each is judged once: if the operands are removed, every problem ends on the same one
    for k in range(len(u)):
        flow = RateFlow(net, u[k])
        found = active[k] & flow.alive
        for _ in range(_MAX_REVISIONS):
            sets[k] = found
            r[k] = _at_rest(net, found, flow.d)
            found = flow.alive & (flow.W_star @ r[k] + flow.d > 0)
            if np.isnan(r[k]).any() or np.array_equal(found, sets[k]):
                consistent[k] = net.activation == "relu" and not np.isnan(r[k]).any()
                break
        scale = float(np.linalg.norm(r[k])) or 1.0
        on_kink[k] = consistent[k] and is_on_kink(flow, r[k], scale, leak=1.0)
        if on_kink[k]:
            point = (*u[k], *r[k])
            if point not in at_kinks:
                at_kinks[point] = modes_at(flow, r[k], scale, leak=1.0, fixed=True).stable
            stable[k] = at_kinks[point]
    distinct, which = np.unique(sets, axis=0, return_inverse=True)
    multipliers = np.array([_multipliers(net, one) for one in distinct])[which.ravel()]
    stable |= consistent & ~on_kink & (np.abs(multipliers).max(axis=1) < 1)
    eigenvalues = (multipliers - 1) * 1000 / net.dt_ms
    return RestingStates(r, sets, consistent, eigenvalues, net.read_out(r)[:, 0], multipliers, on_kink, stable)


def readout_with_gates_held(net: Network, u: Array, active: Array) -> Array:
    """(B,): where the readout comes to rest if the `active` neurons, (N,), are made linear and the rest are shut.

    This makes every problem use one regime, whatever its drives. The result is NaN if that regime is unstable.
    """
    net = net.astype(np.float64)
    if np.abs(_multipliers(net, active)).max() >= 1:
        return np.full(len(u), np.nan)
    return net.read_out(_at_rest(net, active, (u @ net.W_in.T + net.b_star).T).T)[:, 0]


def _at_rest(net: Network, active: Array, drive: Array) -> Array:
    """The rates at which τ·dr/dt = −r + D·(W*·r + drive) is 0, where D keeps the active neurons (equation 5)."""
    r = np.zeros(drive.shape)
    leak = np.eye(active.sum()) - net.W_star[np.ix_(active, active)]
    if active.any():
        r[active] = np.linalg.solve(leak, drive[active]) if np.linalg.cond(leak, 1) < _SINGULAR else np.nan
    return r


def _multipliers(net: Network, active: Array) -> Array:
    """The eigenvalues of one step in a regime, I + α·(D·W* − I)."""
    identity = np.eye(net.n_neurons)
    alpha = np.reshape(net.dt_ms / net.tau_ms, (-1, 1))
    return np.linalg.eigvals(identity + alpha * (active[:, None] * net.W_star - identity)).astype(complex)


def superposition(net: Network, u: Array, final_r: Array, label: Array, trained: Array) -> Superposition:
    """Write a held-out input as a combination of training inputs from its regime, and combine their states alike.

    The states are simulated ones, since solved fixed points would agree by construction. A tonic input is one more
    input that is always 1, so such a network needs three training problems rather than two.
    """
    from scipy import linalg

    inputs = np.column_stack([u, np.ones(len(u))]) if net.b_star.any() else u
    inputs = inputs[:, inputs.any(axis=0)]  # a line that is never on, such as the pause's, needs no partner
    n_inputs = inputs.shape[1]
    rows = []
    for k in np.flatnonzero(~trained):
        partners = np.flatnonzero(trained & (label == label[k]))
        if not 0 < n_inputs <= len(partners) or np.linalg.matrix_rank(inputs[partners]) < n_inputs:
            continue
        basis = partners[linalg.qr(inputs[partners].T, pivoting=True)[2][:n_inputs]]  # a well-conditioned choice
        state = linalg.solve(inputs[basis].T, inputs[k]) @ final_r[basis]
        error = np.linalg.norm(state - final_r[k]) / (np.linalg.norm(final_r[k]) or 1)
        rows.append((k, net.read_out(state)[0], net.read_out(final_r[k])[0], error))
    problem, predicted, actual, state_error = np.array(rows).reshape(-1, 4).T
    return Superposition(problem.astype(int), predicted, actual, state_error)
