"""Checkpointed BPTT: the exact gradient, in memory that grows as √T, for the price of a second forward pass.

The first pass keeps the rates only at the start of each stretch of k steps. The backward pass takes the stretches
last to first, and runs each forward again from its checkpoint. That holds T/k checkpoints and the k steps of one
stretch, and T/k + k is least at k = √T.
"""

import math

import numpy as np

from rnncount.core.arrays import Params
from rnncount.rnn import bptt
from rnncount.rnn.batch import Batch
from rnncount.rnn.checks import check_size
from rnncount.rnn.learning.stretches import NoiseReplay, add_share, run_stretch, split, zero_gradients
from rnncount.rnn.network import Network


def loss_and_gradients(net: Network, batch: Batch) -> tuple[float, Params]:
    T, B, _ = batch.u.shape
    length = math.isqrt(T)
    check_size(length, B, net.n_neurons)
    noise = NoiseReplay(net, batch)

    checkpoints = []
    r = batch.r0
    for steps in split(T, length):
        checkpoints.append((steps, r, noise.bookmark))
        trace = bptt.forward(net, batch.u[steps.start : steps.stop], noise.read(steps), r)
        r = trace.r[-1].copy()  # a view would keep the whole stretch in memory

    loss = 0.0
    grads = zero_gradients(net)
    W_star = net.W_star
    dL_dr_later = np.zeros((B, net.n_neurons), net.dtype)  # nothing follows the last stretch
    for steps, r, bookmark in reversed(checkpoints):
        noise.rewind(bookmark)  # the second run must meet the same noise as the first
        stretch = run_stretch(net, batch, steps, noise.read(steps), r)
        loss += stretch.loss
        # The stretch's last r also fed the next stretch. Truncated BPTT leaves this term out.
        stretch.dL_dr_direct[-1] += dL_dr_later
        adjoints = bptt.backward(net, stretch.trace, stretch.dL_dy_direct, stretch.dL_dr_direct)
        add_share(grads, bptt.gradients(net, stretch.u, stretch.trace, adjoints))
        # The checkpoint fed the first r by the leak, and the first h both directly and through its readout.
        dL_dr_later = (1 - net.alpha) * adjoints.dL_dr[0] + adjoints.dL_dh[0] @ W_star
    return loss, grads
