"""Real-time recurrent learning: the exact gradient, with no backward pass.

BPTT carries one adjoint backward. RTRL carries forward the sensitivity of every rate to every weight θ, by
differentiating the three lines of the forward loop:

    dh/dθ = W·dr/dθ + W_fb·dy/dθ + (what θ reads, if it feeds h)
    dr/dθ = (1 − α)·dr/dθ + α·f′(h)·dh/dθ
    dy/dθ = W_out·dr/dθ + (what θ reads, if it feeds y)

Nothing of the past is kept, so memory does not grow with T. But it grows as N³, and the time of a step as N⁴.
"""

import numpy as np

from rnncount.core.arrays import Array, Params
from rnncount.core.errors import require
from rnncount.core.memory import require_memory
from rnncount.rnn.batch import Batch
from rnncount.rnn.learning.stretches import add_share, as_matrices, stretches, what_weights_read, zero_gradients
from rnncount.rnn.network import Network

MAX_SENSITIVITIES = 50_000_000  # trials × weights × neurons
FEEDS_Y = ("W_out", "b_out")  # the other arrays feed h


def loss_and_gradients(net: Network, batch: Batch) -> tuple[float, Params]:
    B = batch.u.shape[1]
    check_sensitivities(net, B)
    alpha = net.alpha

    # dr[name][b, i, j, n] is the derivative of neuron n's rate in trial b with respect to the weight name[i, j].
    dr = {name: np.zeros((B, *shape, net.n_neurons), net.dtype) for name, shape in as_matrices(net).items()}
    loss = 0.0
    grads = zero_gradients(net)
    for step in stretches(net, batch, 1):
        loss += step.loss
        reads = what_weights_read(step)
        reads_before = {**reads, "W_out": step.trace.r0}
        gate = step.trace.gate[0, :, None, None, :]
        for name in dr:
            dy_before = readout_sensitivity(net, name, dr[name], reads_before)
            dh = dr[name] @ net.W.T + dy_before @ net.W_fb.T
            if name not in FEEDS_Y:
                add_own_effect(dh, reads[name])
            dr[name] = (1 - alpha) * dr[name] + alpha * dh * gate
            dy = readout_sensitivity(net, name, dr[name], reads)

            # All of the past is in the sensitivities, so the direct terms of the loss are enough.
            through_y = np.einsum("bo,bijo->ij", step.dL_dy_direct[0], dy)
            through_r = np.einsum("bn,bijn->ij", step.dL_dr_direct[0], dr[name])
            add_share(grads, {name: through_y + through_r})
    return loss, grads


def readout_sensitivity(net: Network, name: str, dr: Array, reads: Params) -> Array:
    dy = dr @ net.W_out.T
    if name in FEEDS_Y:
        add_own_effect(dy, reads[name])
    return dy


def add_own_effect(sensitivity: Array, read: Array) -> None:
    """The weight [i, j] feeds entry i alone, with a slope of what it reads: read[b, j]."""
    i = np.arange(sensitivity.shape[1])
    sensitivity[:, i, :, i] += read


def check_sensitivities(net: Network, n_trials: int) -> None:
    n_weights = sum(array.size for array in net.params.values())
    count = n_trials * n_weights * net.n_neurons
    require(
        count <= MAX_SENSITIVITIES,
        f"RTRL would hold {n_trials:,} trials x {n_weights:,} weights x {net.n_neurons:,} neurons = {count:,} "
        f"sensitivities, and the limit is {MAX_SENSITIVITIES:,}; use fewer neurons or trials, "
        'or the method "checkpointed", which is exact too',
    )
    require_memory(4 * count * net.dtype.itemsize, "RTRL")  # dr, dh and two terms of their sum
