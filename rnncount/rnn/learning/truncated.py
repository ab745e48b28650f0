"""Truncated BPTT: cut the trial into windows, and let no adjoint cross a cut.

The rates run on through the cuts, so the loss is the true one. But at steps `window`, 2·`window`, … the state and the
fed-back readout count as constants. Memory grows with the window and not with the trial. The price is a biased
gradient: no error is blamed on anything that happened before its own window.
"""

from rnncount.core.arrays import Params
from rnncount.rnn import bptt
from rnncount.rnn.batch import Batch
from rnncount.rnn.checks import check_size
from rnncount.rnn.learning.stretches import add_share, stretches, zero_gradients
from rnncount.rnn.network import Network


def loss_and_gradients(net: Network, batch: Batch, *, window: int) -> tuple[float, Params]:
    T, B, _ = batch.u.shape
    check_size(min(window, T), B, net.n_neurons)

    loss = 0.0
    grads = zero_gradients(net)
    for stretch in stretches(net, batch, window):
        loss += stretch.loss
        # The backward loop starts from zero, as if nothing followed this window. That is the cut.
        adjoints = bptt.backward(net, stretch.trace, stretch.dL_dy_direct, stretch.dL_dr_direct)
        for t in range(len(stretch.steps)):
            add_share(grads, bptt.share_of_step(t, stretch.u, stretch.trace, adjoints))
        if stretch.steps.start == 0:  # there is no cut before the first window
            add_share(grads, bptt.share_of_start(net, stretch.trace, adjoints))
    return loss, grads
