"""BPTT on three neurons and four steps, small enough to follow with a pencil. The real code makes every number."""

from collections.abc import Callable, Iterator
from copy import deepcopy

import numpy as np

from rnncount.core.adam import Adam
from rnncount.core.arrays import Array, Params
from rnncount.rnn import bptt
from rnncount.rnn.batch import Trace
from rnncount.rnn.losses import squared_error
from rnncount.rnn.network import Network
from rnncount.rnn.optimiser import bounds_of

LEARNING_RATE = 0.02  # large, so that a weight visibly crosses zero
NUDGE = 1e-6  # the step of the finite differences


class WorkedExample:
    """Two excitatory neurons and one inhibitory, which shuts the second one's gate half way through."""

    def __init__(self, backward: Callable[[Network, Trace, Array], bptt.Adjoints] = bptt.backward) -> None:
        self.net = net = Network(
            W=np.array([[0.2, 0.05, -0.3], [0.1, 0.2, -1.5], [0.6, 0.4, -0.05]]),
            W_in=np.array([[0.8, 0.4], [0.2, 0.3], [0.1, 0.2]]),
            W_fb=np.array([[0.3], [0.05], [0.2]]),
            W_out=np.array([[1.0, 0.5, -0.01]]),
            n_excitatory=2,
            dt_ms=50.0,
            noise_std=0.0,
        )
        self.steps = range(4)
        self.u = np.tile([2.0, 1.0], (4, 1, 1))
        self.target = np.array([2.0, 2.0, 3.0, 3.0]).reshape(4, 1, 1)
        self.entries = [(name, index) for name, array in net.params.items() for index in np.ndindex(array.shape)]

        self.trace = self.forward(net.params)
        self.loss, self.dL_dy_direct = squared_error(self.trace.y, self.target)
        self.adjoints = backward(net, self.trace, self.dL_dy_direct)
        self.shares = [bptt.share_of_step(t, self.u, self.trace, self.adjoints) for t in self.steps]
        self.grads = bptt.gradients(net, self.u, self.trace, self.adjoints)

        self.above = self._nudged_losses(NUDGE)
        self.below = self._nudged_losses(-NUDGE)
        self.differences = {name: (self.above[name] - self.below[name]) / (2 * NUDGE) for name in net.params}

        self.stepped = deepcopy(net.params)
        Adam(self.stepped).step(self.grads, LEARNING_RATE)
        lower, upper = bounds_of(net.cell, net.params)
        self.projected = {name: array.clip(lower[name], upper[name]) for name, array in self.stepped.items()}
        self.loss_after, _ = squared_error(self.forward(self.projected).y, self.target)

    def forward(self, weights: Params) -> Trace:
        no_noise = np.zeros((len(self.u), 1, self.net.n_neurons))
        return bptt.forward(self.net.replace(**weights), self.u, no_noise)

    def _nudged_losses(self, nudge: float) -> Params:
        """The loss with each weight in turn moved by `nudge`."""
        losses = {name: np.empty_like(array) for name, array in self.net.params.items()}
        for name, index in self.entries:
            weights = deepcopy(self.net.params)
            weights[name][index] += nudge
            losses[name][index], _ = squared_error(self.forward(weights).y, self.target)
        return losses

    def __repr__(self) -> str:
        return "\n".join(_lines(self))


def explain() -> WorkedExample:
    """BPTT on three neurons and four steps, with every number. Print it, or end a notebook's cell with it.

    The numbers are its fields too. `net`, `u`, (4, 1, 2), and `target`, (4, 1, 1), are the problem. `trace` and `loss`
    are the forward pass, and `adjoints` the backward pass. `grads` is the sum of the four `shares`, and `differences`
    is the same by finite differences. `stepped` and `projected` are the weights after Adam and after the projection.

    >>> example = explain()
    >>> round(example.loss, 4), example.grads["W_fb"].round(4).tolist()
    (0.3278, [[-0.9725], [-0.0952], [0.0964]])
    """
    return WorkedExample()


def _lines(example: WorkedExample) -> Iterator[str]:
    net, trace, adjoints = example.net, example.trace, example.adjoints
    yield f"Neurons 0 and 1 are excitatory, neuron 2 is inhibitory. alpha = dt/tau = {net.alpha:g}; no noise."
    yield f"u = {example.u[0, 0].tolist()} at every step."
    yield from (f"{name} = {array.tolist()}" for name, array in net.params.items())

    yield "\n1. Forward, from r = 0 and y = 0"
    yield "   h = W r + W_in u + W_fb y;   r = (1 - alpha) r + alpha relu(h);   y = W_out r"
    rows = [["t", "h", "gate", "r", "y", "target"]]
    for t in example.steps:
        gate = str(trace.gate[t, 0].astype(int))
        rows.append([str(t), _numbers(trace.h[t]), gate, *(_numbers(x[t]) for x in (trace.r, trace.y, example.target))])
    yield from _table(rows)
    yield f"loss = mean (y - target)^2 = {example.loss:.6f}"

    yield "\n2. Backward, from the last step"
    yield "   dL_dy = direct + W_fb^T dL_dh[t+1], where direct = 2 (y - target) / 4"
    yield "   dL_dr = W_out^T dL_dy + (1 - alpha) dL_dr[t+1] + W^T dL_dh[t+1]"
    yield "   dL_dh = alpha gate dL_dr"
    columns = (example.dL_dy_direct, adjoints.dL_dy, adjoints.dL_dr, adjoints.dL_dh)
    rows = [[str(t), *(_numbers(column[t]) for column in columns)] for t in reversed(example.steps)]
    yield from _table([["t", "direct", "dL_dy", "dL_dr", "dL_dh"], *rows])

    yield "\n3. Each step's share of each gradient"
    yield "   W: dL_dh[t] r[t-1]^T;   W_in: dL_dh[t] u^T;   W_fb: dL_dh[t] y[t-1]^T;   W_out: dL_dy[t] r[t]^T"
    rows = [["weight", *(f"t={t}" for t in example.steps), "gradient", "finite difference"]]
    for name, index in example.entries:
        shares = [_numbers(share[name][index]) for share in example.shares]
        totals = [f"{total[name][index]:.8f}" for total in (example.grads, example.differences)]
        rows.append([f"{name}{list(index)}", *shares, *totals])
    yield from _table(rows)

    yield f"\n4. One Adam step at learning rate {LEARNING_RATE}, then the sign projection"
    yield "   On the first step m_hat = g and v_hat = g^2, so each weight moves that far against its gradient"
    rows = [["weight", "before", "gradient", "after Adam", "projected", ""]]
    for name, index in example.entries:
        cells = [_numbers(x[name][index]) for x in (net.params, example.grads, example.stepped, example.projected)]
        note = "wrong sign, so clipped" if example.stepped[name][index] != example.projected[name][index] else ""
        rows.append([f"{name}{list(index)}", *cells, note])
    yield from _table(rows)
    yield f"loss after the step = {example.loss_after:.6f}"


def _numbers(values: Array) -> str:
    return " ".join(f"{x + 0.0:7.4f}" for x in values.ravel())  # adding 0 turns −0 into 0


def _table(rows: list[list[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows)]
    for first, *rest in rows:
        yield "  ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]).rstrip()
