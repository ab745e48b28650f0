"""The import path that the first release showed. The code to read is in `rnncount/rnn/bptt.py`."""

from typing import Any

from rnncount.core.arrays import Params, Seed
from rnncount.rnn import gradient
from rnncount.rnn.batch import Trace
from rnncount.rnn.bptt import Adjoints, backward, forward, gradients, share_of_step
from rnncount.rnn.losses import squared_error
from rnncount.rnn.network import Network
from rnncount.rnn.simulation import simulate

__all__ = [
    "Adjoints",
    "Trace",
    "backward",
    "forward",
    "gradients",
    "loss_and_gradients",
    "share_of_step",
    "simulate",
    "squared_error",
]


def loss_and_gradients(
    net: Network, u: Any, target: Any, *, rng: Seed = None, noise: Any = None, mask: Any = None
) -> tuple[float, Params]:
    """`rnncount.loss_and_gradients` by the readable code."""
    return gradient.loss_and_gradients(net, u, target, rng=rng, noise=noise, mask=mask, method="readable")
