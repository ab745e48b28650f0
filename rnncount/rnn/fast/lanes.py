"""The kernel's two inner loops, on buffers made once for a number of trials and neurons."""

import ctypes
import math

import numpy as np
from scipy.linalg import blas

from rnncount.core.arrays import Array

_SMALL_PRODUCT = 10**6  # the most multiplications that OpenBLAS's small-matrix kernels take


def _has_small_matrix_kernels() -> bool:
    """Whether SciPy's BLAS is an OpenBLAS that runs its AVX-512 kernels, which do not repack small factors."""
    try:
        library = ctypes.CDLL(blas._fblas.__file__)
        core_name = getattr(library, "scipy_openblas_get_corename", None) or library.openblas_get_corename
    except (AttributeError, OSError):
        return False
    core_name.restype = ctypes.c_char_p
    return core_name().lower() in (b"skylakex", b"cooperlake", b"sapphirerapids")


# SciPy's gemm adds its product in place, which saves a call. But where it repacks, its wheels can take twice as long
# as NumPy's dot. A timed choice would make the rounding differ from run to run, so the processor decides.
FUSED = _has_small_matrix_kernels()


def aligned_zeros(shape: tuple[int, ...], dtype: np.dtype) -> Array:
    """Zeros that start on a cache line."""
    size = math.prod(shape)
    spare = np.zeros(size + 64, dtype)
    start = -spare.ctypes.data % 64 // dtype.itemsize
    return spare[start : start + size].reshape(shape)


class Lane:
    """A block of steps of B trials and N neurons. Views of rows cost as much to make as to use, so they are kept.

    BLAS is column-major, so gemm is handed transposes, which it then writes in place.
    """

    def __init__(self, steps: int, B: int, N: int, O: int, dtype: np.dtype) -> None:
        self.gemm = blas.sgemm if dtype == np.float32 else blas.dgemm
        self.s, self.A = aligned_zeros((steps + 1, B, N), dtype), aligned_zeros((N, N), dtype)
        self.delta, self.back = aligned_zeros((steps, B, N + O), dtype), aligned_zeros((N + O, N + O), dtype)
        self.m = aligned_zeros((B, N + O), dtype)
        self._spare_s, self._spare_m = aligned_zeros((B, N), dtype), aligned_zeros((B, N + O), dtype)
        self._s_rows = [(before, after, before.T, after.T) for before, after in zip(self.s, self.s[1:])]
        self._delta_rows = [(row, row.T) for row in self.delta]

    def forward(self, n: int) -> None:
        """s[k+1] = max(s[k]·A + s[k+1], s[k]) for k below n: each row holds its drive until its turn."""
        gemm, add, maximum, A, A_T, product = self.gemm, np.add, np.maximum, self.A, self.A.T, self._spare_s
        if FUSED:
            for before, after, before_T, after_T in self._s_rows[:n]:
                gemm(1.0, A_T, before_T, 1.0, after_T, 0, 0, 1)
                maximum(after, before, out=after)
        else:
            for before, after, _, _ in self._s_rows[:n]:
                add(after, before.dot(A, product), after)
                maximum(after, before, out=after)

    def backward(self, n: int) -> None:
        """δ[k] *= m, then m += δ[k]·back, for k from n − 1 down: each row holds its gate until its turn."""
        gemm, add, multiply, m, m_T = self.gemm, np.add, np.multiply, self.m, self.m.T
        back, back_T, product = self.back, self.back.T, self._spare_m
        if FUSED:
            for row, row_T in self._delta_rows[n - 1 :: -1]:
                multiply(row, m, row)
                gemm(1.0, back_T, row_T, 1.0, m_T, 0, 0, 1)
        else:
            for row, _ in self._delta_rows[n - 1 :: -1]:
                add(m, multiply(row, m, row).dot(back, product), m)

    def add_outer_products(self, total: Array, left: Array, right: Array) -> None:
        """total += leftᵀ·right, for tall contiguous factors."""
        if not FUSED:
            total += left.T.dot(right)
            return
        piece = _SMALL_PRODUCT // total.size
        piece = piece if piece >= 64 else len(left)
        for i in range(0, len(left), piece):
            self.gemm(1.0, right[i : i + piece].T, left[i : i + piece].T, 1.0, total.T, 0, 1, 1)
