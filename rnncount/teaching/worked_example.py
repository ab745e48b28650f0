"""BPTT on three neurons and four steps, small enough to follow with a pencil. The real code makes every number."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rnncount.core.adam import Adam
from rnncount.core.arrays import Array, Params, flatten, named_views
from rnncount.rnn import bptt
from rnncount.rnn.batch import Trace
from rnncount.rnn.losses import squared_error
from rnncount.rnn.network import Network
from rnncount.rnn.optimiser import bounds_of, project

LEARNING_RATE = 0.02  # large, so that a weight visibly crosses zero
NUDGE = 1e-6  # the step of the finite differences

Entry = tuple[str, tuple[int, ...]]  # one weight: the name of its array, and its index


@dataclass(frozen=True)
class WorkedExample:
    net: Network
    u: Array
    target: Array
    trace: Trace
    loss: float
    dL_dy_direct: Array
    adjoints: bptt.Adjoints
    shares: list[Params]  # one for each step
    grads: Params
    loss_above: Params  # the loss with each weight in turn nudged up
    loss_below: Params
    differences: Params  # central finite differences
    stepped: Params  # after one Adam step
    projected: Params
    y_after: Array  # the readout with the projected weights
    loss_after: float

    @property
    def steps(self) -> range:
        return range(len(self.target))

    @property
    def entries(self) -> list[Entry]:
        return [(name, index) for name, array in self.net.params.items() for index in np.ndindex(array.shape)]


def worked_example(backward: Callable[[Network, Trace, Array], bptt.Adjoints] = bptt.backward) -> WorkedExample:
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
    target = np.array([2.0, 2.0, 3.0, 3.0]).reshape(-1, 1, 1)
    u = np.tile([2.0, 1.0], (len(target), 1, 1))
    no_noise = np.zeros((len(target), 1, net.n_neurons))

    def by_name(flat: Array) -> Params:
        return named_views(flat, net.params)

    def readout_at(theta: Array) -> Array:
        return bptt.forward(net.replace(**by_name(theta)), u, no_noise).y

    def loss_at(theta: Array) -> float:
        return squared_error(readout_at(theta), target)[0]

    trace = bptt.forward(net, u, no_noise)
    loss, dL_dy_direct = squared_error(trace.y, target)
    adjoints = backward(net, trace, dL_dy_direct)
    grads = bptt.gradients(net, u, trace, adjoints)

    theta = flatten(net.params)
    nudges = NUDGE * np.eye(theta.size)
    above = np.array([loss_at(theta + nudge) for nudge in nudges])
    below = np.array([loss_at(theta - nudge) for nudge in nudges])

    stepped = theta.copy()
    Adam(stepped).step(flatten(grads), LEARNING_RATE)
    lower, upper = bounds_of(net.cell, net.params)
    projected = stepped.copy()
    project(projected, flatten(lower), flatten(upper))

    return WorkedExample(
        net=net,
        u=u,
        target=target,
        trace=trace,
        loss=loss,
        dL_dy_direct=dL_dy_direct,
        adjoints=adjoints,
        shares=[bptt.share_of_step(t, u, trace, adjoints) for t in range(len(target))],
        grads=grads,
        loss_above=by_name(above),
        loss_below=by_name(below),
        differences=by_name((above - below) / (2 * NUDGE)),
        stepped=by_name(stepped),
        projected=by_name(projected),
        y_after=readout_at(projected),
        loss_after=loss_at(projected),
    )


def label(entry: Entry) -> str:
    name, index = entry
    return f"{name}{list(index)}"
