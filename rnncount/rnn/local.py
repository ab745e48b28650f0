"""A local rule with eligibility traces, as in RFLO and e-prop: forward only, cheap, and approximate.

Take RTRL, and drop every path that leads through another neuron or through the feedback. A weight [i, j] then affects
neuron i alone, and its sensitivity shrinks to one number that the synapse could hold itself, the eligibility trace:

    e[i, j] = (1 − α)·e[i, j] + α·f′(h[i])·(what the weight reads)[j]

The gradient sums, over the steps, that trace times a learning signal: the present error, sent to neuron i through
W_out. (RFLO sends it through fixed random weights instead.) Only the leak carries credit through time, so the rule is
exact if W and W_fb are zero.
"""

import numpy as np

from rnncount.core.arrays import Array, Params
from rnncount.core.memory import require_memory
from rnncount.rnn.batch import Batch, Gradient
from rnncount.rnn.network import Network
from rnncount.rnn.rtrl import read_by_h, read_by_y, step_by_step


def loss_and_gradients(net: Network, batch: Batch) -> Gradient:
    B = batch.u.shape[1]
    require_memory(4 * B * net.W.nbytes, "the local rule")  # the traces, and the terms of their update
    alpha = np.asarray(net.alpha, net.dtype).reshape(-1, 1)  # one for each row i

    eligibility: Params = {}  # (B, N, columns) for each array that feeds h
    loss = 0.0
    grads = {name: np.zeros_like(array) for name, array in net.params.items()}
    for step in step_by_step(net, batch):
        loss += step.loss
        gate = step.trace.gate[0, :, :, None]
        error = step.dL_dy_direct[0]
        signal = error @ net.W_out + step.dL_dr_direct[0]
        for name, read in read_by_h(step).items():
            eligibility[name] = (1 - alpha) * eligibility.get(name, 0) + alpha * gate * read[:, None, :]
            add_share(grads, name, np.einsum("bi,bij->ij", signal, eligibility[name]))
        for name, read in read_by_y(step.trace.r[0]).items():  # these need no trace: they see the error itself
            add_share(grads, name, error.T @ read)
    return Gradient(loss, grads, step.trace.r[0])


def add_share(grads: Params, name: str, share: Array) -> None:
    if name in grads:  # a network may lack the biases
        grads[name] += share.reshape(grads[name].shape)
