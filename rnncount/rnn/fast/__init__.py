"""The tuned paths. Each computes the same function as `bptt.py`."""

import numpy as np

from rnncount.core.arrays import Array, Params, Seed
from rnncount.rnn import bptt
from rnncount.rnn.batch import Batch
from rnncount.rnn.fast import relu
from rnncount.rnn.network import Network
from rnncount.rnn.noise import draw_noise


def loss_and_gradients(net: Network, batch: Batch) -> tuple[float, Params]:
    if _is_plain(net) and batch.r0 is None and not batch.rate_penalty:
        return relu.loss_and_gradients(net, batch)
    return bptt.loss_and_gradients(net, batch)


def readout(net: Network, u: Array, rng: Seed) -> Array:
    """y alone, (T, B, O), for a checked input of (T, B, I)."""
    if _is_plain(net):
        return relu.readout(net, u, rng)
    return bptt.forward(net, u, draw_noise(net, len(u), u.shape[1], rng)).y


def _is_plain(net: Network) -> bool:
    alike = not np.ndim(net.alpha)
    return net.activation == "relu" and net.b_out is None and alike and 1 - net.alpha >= relu.MIN_BETA
