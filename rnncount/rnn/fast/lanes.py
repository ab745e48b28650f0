"""The kernel's two inner loops, and their memory. Each step is four calls, on views that were made once.

A block of steps runs a piece at a time, in memory that stays in the cache, and leaves a record for the backward pass.
All of it is kept from call to call, because fresh pages cost as much as the arithmetic on them.
"""

import math
import threading
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from rnncount.core.arrays import Array
from rnncount.rnn.fast import in_place
from rnncount.rnn.fast.products import AXPY, aligned_zeros, shaped
from rnncount.rnn.network import Network

PIECE_VALUES = 110_000  # steps × trials × neurons that are worked on at once; it changes the speed and the rounding
_MIN_PIECE_ROWS = 256  # steps × trials; with fewer, a large network spends its time adding to the gradient of W
_PIECES = 6  # in a block, for which the active neurons are picked out once
_MAX_BLOCK_STEPS = 600
_MAX_LEAK = 40 * math.log(2)  # over a block, a silent neuron's rate falls by no more than 2⁴⁰
_ONSET = 0.12  # the length of the first short block, in units of τ
_MAX_SHORT_BLOCKS = 4  # they end by the steps 8, 32, 128 and 512 at the earliest
_MAX_KEPT_BYTES = 2**27
_local = threading.local()


class Record(NamedTuple):
    """What a block of n steps did on A of the N neurons."""

    z: Array  # (n + 1, B, A)
    slope: Array | None  # (n, B, A); None if no backward pass follows


Writer = Callable[[Array, slice], None]  # fills an array with the values for a piece of the block


class Lane:
    """Room for a piece of a block on `width` neurons, laid over two arrays that all lanes share."""

    def __init__(self, memory: list[Array], steps: int, B: int, width: int) -> None:
        dtype = memory[0].dtype
        self.width = width
        self.z = shaped(memory[0], steps + 1, B, width)
        self.h = shaped(memory[1], steps, B, width)
        self.direct = self.z[:-1]  # by the backward pass, z is in the record
        self.delta = self.h
        self.A = aligned_zeros((width, width), dtype)
        self.mu = aligned_zeros((B, width), dtype)

        self._product = aligned_zeros((B, width), dtype)
        self._zero = aligned_zeros((B * width,), dtype)
        self._axpy = AXPY[dtype]
        flat_z = list(self.z.reshape(steps + 1, -1))
        self._rows = list(zip(self.z, flat_z, self.h, self.h.reshape(steps, -1), flat_z[1:]))

    def forward(self, record: Record, write_drive: Writer, activation: str, beta: Any) -> None:
        """Fill in the record, from its first z."""
        for piece in self._pieces(record):
            n = piece.stop - piece.start
            self.z[0] = record.z[piece.start]
            write_drive(self.h[:n], piece)
            self._steps_forward(n, in_place.FUNCTIONS[activation], beta)
            record.z[1:][piece] = self.z[1 : n + 1]
            if record.slope is not None:
                in_place.SLOPES[activation](self.h[:n], record.slope[piece])

    def backward(self, record: Record, write_direct: Writer, beta: Any) -> Iterator[tuple[slice, Array]]:
        """Take μ back through the block. Yields each piece with its δ, which the next piece overwrites."""
        assert record.slope is not None
        for piece in reversed(self._pieces(record)):
            n = piece.stop - piece.start
            self.delta[:n] = record.slope[piece]
            write_direct(self.direct[:n], piece)
            self._steps_backward(n, beta)
            yield piece, self.delta[:n]

    def _pieces(self, record: Record) -> list[slice]:
        n = len(record.z) - 1
        return [slice(start, min(start + len(self.h), n)) for start in range(0, n, len(self.h))]

    def _steps_forward(self, n: int, f: Callable[..., Any], beta: Any) -> None:
        """h[k] += z[k]·A, then z[k+1] = f(h[k]) + β·z[k], for k below n. Each h holds its drive until its turn."""
        A, zero, axpy, product = self.A, self._zero, self._axpy, self._product
        flat_product = product.ravel()
        size = zero.size
        betas = self._betas(beta)
        for z_matrix, z, _, h, z_next in self._rows[:n]:
            z_matrix.dot(A, product)
            axpy(flat_product, h)
            f(h, zero, out=z_next)
            if betas is None:
                axpy(z, z_next, size, beta)
            else:
                axpy(z * betas, z_next)

    def _steps_backward(self, n: int, beta: Any) -> None:
        """μ += direct[k], then δ[k] *= μ, then μ = β·μ + δ[k]·A, for k from n − 1 down.

        Each δ holds its slope until its turn, and A holds the transpose of the forward matrix.
        """
        A, axpy, multiply = self.A, self._axpy, np.multiply
        size = self.mu.size
        betas = self._betas(beta)
        # Each new μ is summed in the spare array, and then the two change places, which saves a call.
        now = (self.mu, self.mu.ravel())
        spare = (self._product, self._product.ravel())
        for _, direct, delta_matrix, delta, _ in self._rows[n - 1 :: -1]:
            _, mu = now
            product, new_mu = spare
            axpy(direct, mu)
            multiply(delta, mu, delta)
            delta_matrix.dot(A, product)
            if betas is None:
                axpy(mu, new_mu, size, beta)
            else:
                axpy(mu * betas, new_mu)
            now, spare = spare, now
        self.mu[...] = now[0]

    def _betas(self, beta: Any) -> Array | None:
        """β for each trial and neuron, flat. None if all neurons share one."""
        return None if isinstance(beta, float) else np.tile(beta, len(self.mu))


class Workspace:
    """Memory for T steps of B trials. Without `for_backward`, that of one block."""

    def __init__(self, net: Network, T: int, B: int, for_backward: bool = True) -> None:
        N = net.n_neurons
        self.fastest_leak = _fastest_leak(net)
        self.block_steps = min(_block_steps(net, B), T)
        self.piece_steps = min(_piece_steps(net, B), self.block_steps)
        self.n_trials = B
        self.bits = np.random.SFC64(0)
        self._memory = [aligned_zeros((self.piece_steps + 1, B, N), net.dtype) for _ in range(2)]
        self._lanes: dict[int, Lane] = {}

        self.for_backward = for_backward
        most_blocks = T // self.block_steps + _MAX_SHORT_BLOCKS + 1  # each keeps its first z too
        self.states = aligned_zeros((T + most_blocks if for_backward else self.block_steps + 1, B * N), net.dtype)
        self.slopes = np.empty((T * for_backward, B * N), bool if net.activation == "relu" else net.dtype)

    def short_block_steps(self, start: int) -> int:
        """Every neuron is active until inhibition rises. Each short block ends four times as late as the last."""
        onset = max(math.ceil(_ONSET / self.fastest_leak), 8)
        return min(max(onset, 3 * start), self.block_steps)

    def record(self, block: int, steps: slice, width: int) -> Record:
        shape = (steps.stop - steps.start, self.n_trials, width)
        z = shaped(self.states[steps.start + block if self.for_backward else 0 :], shape[0] + 1, *shape[1:])
        return Record(z, shaped(self.slopes[steps], *shape) if self.for_backward else None)

    def lane(self, width: int) -> Lane:
        if width not in self._lanes:
            self._lanes[width] = Lane(self._memory, self.piece_steps, self.n_trials, width)
        return self._lanes[width]


def _fastest_leak(net: Network) -> float:
    return net.dt_ms / (net.tau_ms if isinstance(net.tau_ms, float) else float(net.tau_ms.min()))


def _piece_steps(net: Network, B: int) -> int:
    return max(PIECE_VALUES // (B * net.n_neurons), math.ceil(_MIN_PIECE_ROWS / B))


def _block_steps(net: Network, B: int) -> int:
    alpha = _fastest_leak(net)
    length = min(_PIECES * _piece_steps(net, B), _MAX_BLOCK_STEPS)
    if alpha < 0.5:  # a faster leak takes a rate through the subnormal numbers to zero in a few steps
        length = min(length, int(_MAX_LEAK / -math.log1p(-alpha)))
    return length


def kept_workspace(net: Network, T: int, B: int) -> Workspace:
    """This thread's memory for the shape. The last two are kept: an epoch may end on a smaller batch."""
    kept = vars(_local).setdefault("kept", {})
    key = (T, B, net.n_neurons, net.dtype, net.activation, _fastest_leak(net), _piece_steps(net, B))
    work = kept.pop(key, None) or Workspace(net, T, B)
    if work.states.nbytes <= _MAX_KEPT_BYTES:
        kept[key] = work
    if len(kept) > 2:
        del kept[next(iter(kept))]
    return work
