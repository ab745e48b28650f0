"""BPTT on three neurons and four steps, small enough to follow with a pencil. The real code makes every number."""

from dataclasses import dataclass

import numpy as np

from rnncount.core.adam import Adam
from rnncount.core.arrays import Array, Params, flatten, named_views
from rnncount.rnn import bptt
from rnncount.rnn.constraints import dale_bounds, project
from rnncount.rnn.gradient import loss_and_gradients
from rnncount.rnn.losses import squared_error
from rnncount.rnn.network import Network
from rnncount.rnn.simulation import simulate

LEARNING_RATE = 0.02  # large, so that a weight visibly crosses zero
_STEP = 1e-6


@dataclass(frozen=True)
class WorkedExample:
    net: Network
    u: Array
    target: Array
    h: Array
    trace: bptt.Trace
    loss: float
    dL_dy_direct: Array
    adjoints: bptt.Adjoints
    shares: list[Params]  # one for each step
    grads: Params
    differences: Params  # central finite differences
    stepped: Params  # after one Adam step
    projected: Params
    loss_after: float


def worked_example() -> WorkedExample:
    """Two excitatory neurons and one inhibitory, which shuts the second one's gate half way through."""
    net = Network(
        W=np.array([[0.2, 0.05, -0.3], [0.1, 0.2, -1.5], [0.6, 0.4, -0.05]]),
        W_in=np.array([[0.8, 0.4], [0.2, 0.3], [0.1, 0.2]]),
        W_fb=np.array([[0.3], [0.05], [0.2]]),
        W_out=np.array([[1.0, 0.5, -0.01]]),
        n_excitatory=2,
        dt_ms=50.0,
        noise_std=0.0,
    )
    u, target = np.tile([2.0, 1.0], (4, 1, 1)), np.array([2.0, 2.0, 3.0, 3.0]).reshape(4, 1, 1)

    def loss_at(theta: Array) -> float:
        return loss_and_gradients(net.replace(**named_views(theta, net.params)), u, target, method="readable")[0]

    trace = simulate(net, u, len(target))
    h = np.concatenate([0 * trace.r[:1], trace.r[:-1]]) @ net.W_star.T + u @ net.W_in.T
    loss, direct = squared_error(trace.y, target)
    adjoints = bptt.backward(net, trace, direct)
    shares = [bptt.share_of_step(t, u, trace, adjoints) for t in range(len(target))]
    grads = bptt.gradients(net, u, trace, adjoints)

    theta = flatten(net.params)
    differences = np.array([loss_at(theta + d) - loss_at(theta - d) for d in _STEP * np.eye(theta.size)]) / (2 * _STEP)
    Adam(theta).step(flatten(grads), LEARNING_RATE)
    stepped = theta.copy()
    project(theta, *map(flatten, dale_bounds(net)))
    numeric, after_step, after_projection = (named_views(x, net.params) for x in (differences, stepped, theta))
    return WorkedExample(
        net, u, target, h, trace, loss, direct, adjoints, shares, grads, numeric, after_step, after_projection,
        loss_at(theta),
    )  # fmt: skip
