"""Matrix products that are added in place, and memory that suits them."""

import math

import numpy as np
from scipy.linalg import blas

from rnncount.core.arrays import Array

_GEMM = {np.dtype(np.float32): blas.sgemm, np.dtype(np.float64): blas.dgemm}
AXPY = {np.dtype(np.float32): blas.saxpy, np.dtype(np.float64): blas.daxpy}


def add_product(total: Array, left: Array, right: Array, keep: float = 1.0) -> None:
    """total = keep·total + left·right, for contiguous matrices of which `right` is small.

    BLAS is column-major, so gemm is handed transposes, which it then writes in place.
    """
    _GEMM[total.dtype](1.0, right.T, left.T, keep, total.T, 0, 0, 1)


def add_outer_products(total: Array, left: Array, right: Array) -> None:
    """total += Σ left[k]ᵀ·right[k] over the steps k. On factors this tall, NumPy's product beats SciPy's."""
    total += stacked(left).T.dot(stacked(right))


def stacked(block: Array) -> Array:
    """(steps, trials, n) as (steps · trials, n)."""
    return block.reshape(-1, block.shape[-1])


def by_step(block: Array) -> Array:
    """(steps, trials, n) as (steps, trials · n)."""
    return block.reshape(len(block), -1)


def shaped(memory: Array, *shape: int) -> Array:
    """The start of a contiguous array, in another shape."""
    return memory.reshape(-1)[: math.prod(shape)].reshape(shape)


def aligned_zeros(shape: tuple[int, ...], dtype: np.dtype) -> Array:
    """Zeros that start on a cache line."""
    spare = np.zeros(math.prod(shape) + 64, dtype)
    return shaped(spare[-spare.ctypes.data % 64 // dtype.itemsize :], *shape)
