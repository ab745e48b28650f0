"""The kernel's memory, kept from call to call: fresh pages cost as much as the arithmetic on them."""

import math
import threading
from itertools import pairwise

import numpy as np

from rnncount.rnn.fast.lanes import Lane
from rnncount.rnn.fast.products import aligned_zeros
from rnncount.rnn.network import Network

BLOCK_VALUES = 160_000  # steps × trials × neurons that are worked on at once; it changes the speed and the rounding
_MAX_BLOCK_STEPS = 400
_MAX_LEAK = 40 * math.log(2)  # over a block, a silent neuron's rate falls by no more than 2⁴⁰
_ONSET = 0.12  # the first block is short, in units of τ: every neuron is active until inhibition rises
_MAX_KEPT_BYTES = 2**27
_local = threading.local()


class Workspace:
    """Memory for T steps of B trials. Without `for_backward`, that of one block."""

    def __init__(self, net: Network, T: int, B: int, for_backward: bool = True) -> None:
        N = net.n_neurons
        self.fastest_leak = _fastest_leak(net)
        self.spans = _spans(net, T, B)
        self.longest = max(steps.stop - steps.start for steps in self.spans)
        self.n_trials = B
        self.noise = aligned_zeros((self.longest, B, N), net.dtype)
        self._memory = [aligned_zeros((self.longest + 1, B, N), net.dtype) for _ in range(3)]
        self._lanes: dict[int, Lane] = {}

        stored = T if for_backward else 0
        self.states = aligned_zeros((stored + len(self.spans) * for_backward, B * N), net.dtype)
        self.slopes = np.empty((stored, B * N), bool if net.activation == "relu" else net.dtype)

    def lane(self, width: int) -> Lane:
        if width not in self._lanes:
            self._lanes[width] = Lane(self._memory, self.longest, self.n_trials, width)
        return self._lanes[width]


def _fastest_leak(net: Network) -> float:
    return net.dt_ms / (net.tau_ms if isinstance(net.tau_ms, float) else float(net.tau_ms.min()))


def _spans(net: Network, T: int, B: int) -> list[slice]:
    alpha = _fastest_leak(net)
    length = min(BLOCK_VALUES // (B * net.n_neurons), _MAX_BLOCK_STEPS)
    if alpha < 0.5:  # a faster leak takes a rate through the subnormal numbers to zero in a few steps
        length = min(length, int(_MAX_LEAK / -math.log1p(-alpha)))
    length = max(length, 1)
    first = min(length, max(math.ceil(_ONSET / alpha), 8)) if net.activation == "relu" else length
    return [slice(start, stop) for start, stop in pairwise([0, *range(first, T, length), T])]


def kept_workspace(net: Network, T: int, B: int) -> Workspace:
    """This thread's memory for the shape. The last two are kept: an epoch may end on a smaller batch."""
    kept = vars(_local).setdefault("kept", {})
    key = (T, B, net.n_neurons, net.dtype, net.activation, _fastest_leak(net), BLOCK_VALUES)
    work = kept.pop(key, None) or Workspace(net, T, B)
    if work.states.nbytes <= _MAX_KEPT_BYTES:
        kept[key] = work
    if len(kept) > 2:
        del kept[next(iter(kept))]
    return work
