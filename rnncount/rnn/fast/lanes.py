"""The kernel's two inner loops, and their memory. Each step is three calls, on views that were made once.

The memory is kept from call to call, because fresh pages cost as much as the arithmetic on them.
"""

import math
import threading
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np

from rnncount.core.arrays import Array
from rnncount.rnn.fast.products import AXPY, GEMM, aligned_zeros, is_fused, shaped
from rnncount.rnn.network import Network

BLOCK_VALUES = 160_000  # steps × trials × neurons that are worked on at once; it changes the speed and the rounding
_RELU_BLOCKS = 3.5  # times as long: most run on under half of the neurons, and to pick those out takes time
_MAX_BLOCK_STEPS = 600
_MAX_LEAK = 40 * math.log(2)  # over a block, a silent neuron's rate falls by no more than 2⁴⁰
_ONSET = 0.12  # the first block is short, in units of τ: every neuron is active until inhibition rises
_MAX_KEPT_BYTES = 2**27
_local = threading.local()


class Lane:
    """A block of steps of B trials and `width` neurons, laid over three pieces of memory that all lanes share."""

    def __init__(self, memory: list[Array], steps: int, B: int, width: int) -> None:
        dtype = memory[0].dtype
        self.width = width
        self.z = shaped(memory[0], steps + 1, B, width)
        self.h = shaped(memory[1], steps, B, width)
        self.direct = self.z[:-1]  # by the backward pass, z has been stored elsewhere
        self.delta = self.h
        self.spare = memory[2]
        self.A = aligned_zeros((width, width), dtype)
        self.mu = aligned_zeros((B, width), dtype)

        self._product = aligned_zeros((B, width), dtype)
        self._zero = aligned_zeros((B * width,), dtype)
        self._gemm = GEMM[dtype]
        self._axpy = AXPY[dtype]
        flat_z = list(self.z.reshape(steps + 1, -1))
        self._rows = [
            (z.T, z_flat, h.T, h.ravel(), z_next) for z, z_flat, h, z_next in zip(self.z, flat_z, self.h, flat_z[1:])
        ]

    def forward(self, n: int, f: Callable[..., Any], beta: Any) -> None:
        """h[k] += z[k]·A, then z[k+1] = f(h[k]) + β·z[k], for k below n. Each h holds its drive until its turn."""
        A = self.A
        A_T = A.T
        zero = self._zero
        gemm = self._gemm
        axpy = self._axpy
        size = zero.size
        if self._is_plain(beta):
            for z_T, z, h_T, h, z_next in self._rows[:n]:
                gemm(1.0, A_T, z_T, 1.0, h_T, 0, 0, 1)
                f(h, zero, out=z_next)
                axpy(z, z_next, size, beta)
            return

        product = self._product
        flat_product = product.ravel()
        betas = np.tile(beta, len(product)) if np.ndim(beta) else None
        for z_T, z, _, h, z_next in self._rows[:n]:
            z_T.T.dot(A, product)
            axpy(flat_product, h)
            f(h, zero, out=z_next)
            if betas is None:
                axpy(z, z_next, size, beta)
            else:
                axpy(z * betas, z_next)

    def backward(self, n: int, beta: Any) -> None:
        """μ += direct[k], then δ[k] *= μ, then μ = β·μ + δ[k]·A, for k from n − 1 down.

        Each δ holds its slope until its turn, and A holds the transpose of the forward matrix.
        """
        A = self.A
        A_T = A.T
        mu = self.mu.ravel()
        mu_T = self.mu.T
        gemm = self._gemm
        axpy = self._axpy
        multiply = np.multiply
        if self._is_plain(beta):
            for _, direct, delta_T, delta, _ in self._rows[n - 1 :: -1]:
                axpy(direct, mu)
                multiply(delta, mu, delta)
                gemm(1.0, A_T, delta_T, beta, mu_T, 0, 0, 1)
            return

        product = self._product
        flat_product = product.ravel()
        betas = np.broadcast_to(beta, product.shape).astype(mu.dtype).ravel()
        for _, direct, delta_T, delta, _ in self._rows[n - 1 :: -1]:
            axpy(direct, mu)
            multiply(delta, mu, delta)
            multiply(mu, betas, mu)
            delta_T.T.dot(A, product)
            axpy(flat_product, mu)

    def _is_plain(self, beta: Any) -> bool:
        return isinstance(beta, float) and is_fused(self.mu.size * self.width)


class Workspace:
    """Memory for T steps of B trials. Without `for_backward`, that of one block."""

    def __init__(self, net: Network, T: int, B: int, for_backward: bool = True) -> None:
        N = net.n_neurons
        self.fastest_leak = _fastest_leak(net)
        self.spans = _spans(net, T, B)
        self.longest = max(steps.stop - steps.start for steps in self.spans)
        self.n_trials = B
        self.noise = aligned_zeros((self.longest, B, N), net.dtype)
        self.bits = np.random.SFC64(0)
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
    values = BLOCK_VALUES * (_RELU_BLOCKS if net.activation == "relu" else 1)
    length = min(int(values) // (B * net.n_neurons), _MAX_BLOCK_STEPS)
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
