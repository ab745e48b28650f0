"""A local rule with eligibility traces, as in RFLO and e-prop: forward only, cheap, and approximate.

Take RTRL, and drop every path that leads through another neuron or through the feedback. A weight [i, j] then affects
neuron i alone, and its sensitivity shrinks to one number that the synapse could hold itself, the eligibility trace:

    e[i, j] = (1 − α)·e[i, j] + α·f′(h[i])·(what the weight reads)[j]

The gradient sums, over the steps, that trace times a learning signal: the present error, sent to neuron i through
W_out. (RFLO sends it through fixed random weights instead.) Only the leak carries credit through time, so the rule is
exact if W and W_fb are zero.
"""

import numpy as np

from rnncount.core.arrays import Params
from rnncount.core.memory import require_memory
from rnncount.rnn.batch import Batch
from rnncount.rnn.learning.stretches import add_share, as_matrices, stretches, what_weights_read, zero_gradients
from rnncount.rnn.network import Network


def loss_and_gradients(net: Network, batch: Batch) -> tuple[float, Params]:
    B = batch.u.shape[1]
    require_memory(2 * B * net.W.nbytes, "the local rule")  # the traces, and what a step adds to them
    alpha = np.asarray(net.alpha, net.dtype).reshape(-1, 1)  # one for each row i

    shapes = as_matrices(net)
    eligibility = {
        name: np.zeros((B, *shapes[name]), net.dtype) for name in ("W", "W_in", "W_fb", "b") if name in shapes
    }
    loss = 0.0
    grads = zero_gradients(net)
    for step in stretches(net, batch, 1):
        loss += step.loss
        reads = what_weights_read(step)
        gate = step.trace.gate[0, :, :, None]
        error = step.dL_dy_direct[0]
        signal = error @ net.W_out + step.dL_dr_direct[0]
        for name, e in eligibility.items():
            e *= 1 - alpha
            e += alpha * gate * reads[name][:, None, :]
            add_share(grads, {name: np.einsum("bi,bij->ij", signal, e)})
        # The readout's weights need no trace: they see the error itself.
        add_share(grads, {"W_out": error.T @ reads["W_out"], "b_out": error.sum(axis=0)})
    return loss, grads
