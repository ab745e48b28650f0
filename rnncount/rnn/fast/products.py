"""Matrix products that are added in place, and memory that suits them."""

import ctypes
import math

import numpy as np
from scipy.linalg import blas, cython_blas

from rnncount.core.arrays import Array

_SMALL_PRODUCT = 10**6  # the most multiplications that OpenBLAS's small-matrix kernels take
_MIN_PIECE = 64  # rows


def _has_small_matrix_kernels() -> bool:
    """Whether SciPy's BLAS is an OpenBLAS that runs its AVX-512 kernels, which do not repack small factors."""
    try:
        library = ctypes.CDLL(cython_blas.__file__)
        core_name = getattr(library, "scipy_openblas_get_corename", None) or library.openblas_get_corename
    except (AttributeError, OSError):
        return False
    core_name.restype = ctypes.c_char_p
    return core_name().lower() in (b"skylakex", b"cooperlake", b"sapphirerapids")


# SciPy's gemm adds its product in place, which saves a call. But where it repacks, its wheels can take twice as long
# as NumPy's dot. A timed choice would make the rounding differ from run to run, so the processor decides.
FUSED = _has_small_matrix_kernels()
GEMM = {np.dtype(np.float32): blas.sgemm, np.dtype(np.float64): blas.dgemm}
AXPY = {np.dtype(np.float32): blas.saxpy, np.dtype(np.float64): blas.daxpy}


def is_fused(multiplications: int) -> bool:
    return FUSED and multiplications <= _SMALL_PRODUCT


def add_product(total: Array, left: Array, right: Array, keep: float = 1.0) -> None:
    """total = keep·total + left·right, with `keep` 0 or 1, for contiguous matrices of which `right` is small.

    BLAS is column-major, so gemm is handed transposes, which it then writes in place.
    """
    if is_fused(_MIN_PIECE * right.size):
        piece = _SMALL_PRODUCT // right.size
        for i in range(0, len(left), piece):
            GEMM[total.dtype](1.0, right.T, left[i : i + piece].T, keep, total[i : i + piece].T, 0, 0, 1)
    elif keep:
        total += left.dot(right)
    else:
        left.dot(right, total)


def add_outer_products(total: Array, left: Array, right: Array) -> None:
    """total += leftᵀ·right, for tall contiguous factors."""
    if is_fused(_MIN_PIECE * total.size):
        piece = _SMALL_PRODUCT // total.size
        for i in range(0, len(left), piece):
            GEMM[total.dtype](1.0, right[i : i + piece].T, left[i : i + piece].T, 1.0, total.T, 0, 1, 1)
    else:
        total += left.T.dot(right)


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
