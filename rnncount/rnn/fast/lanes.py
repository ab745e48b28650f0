"""The kernel's two inner loops. Each step is three calls, on views that were made once."""

from collections.abc import Callable
from typing import Any

import numpy as np

from rnncount.core.arrays import Array
from rnncount.rnn.fast.products import AXPY, GEMM, aligned_zeros, is_fused, shaped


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
