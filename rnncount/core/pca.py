"""Principal components whose signs do not depend on the linear algebra library."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from rnncount.core.arrays import Array, finite_array
from rnncount.core.errors import require, whole_number

_CHUNK_ROWS = 10_000


@dataclass(frozen=True)
class PrincipalComponents:
    axes: Array  # (components, features); the largest loading of each is positive
    explained: Array  # (components,) shares of the variance
    scores: Array  # the data's shape, with components in place of features
    mean: Array  # (features,)

    def project(self, data: Any) -> Array:
        """Other points, (..., features), in the same components."""
        data = finite_array("data", data)
        require(data.shape[-1:] == self.mean.shape, f"data has shape {data.shape}, not (..., {len(self.mean)})")
        return (data - self.mean) @ self.axes.T


def pca(r: Any, n_components: int = 3) -> PrincipalComponents:
    """The principal components of rates, (..., N), over all their steps and trials.

    The result has the trajectories `scores`, (..., K), the `axes`, (K, N), and the shares of the variance `explained`,
    (K,). Its `project(points)` puts other states, such as fixed points, in the same components.

    >>> import rnncount as rc
    >>> found = rc.pca(rc.simulate(rc.load("paper"), [[3, 4], [8, 1]], 500, rng=0).r, 2)
    >>> found.scores.shape, bool(found.explained.sum() > 0.9)
    ((500, 2, 2), True)
    """
    r = finite_array("r", r)
    require(r.ndim >= 2 and r.size, f"r has shape {r.shape}, but it must be (..., neurons), as trace.r is")
    n_components = whole_number("n_components", n_components)
    require(n_components <= r.shape[-1], f"{r.shape[-1]} neurons cannot have {n_components} components")
    return principal_components(r, n_components)


def principal_components(data: Array, n_components: int) -> PrincipalComponents:
    """PCA over the last axis of `data`, in float64 but a chunk at a time, so that memory stays small.

    Components beyond the number of features are zero.
    """
    rows = data.reshape(-1, data.shape[-1])
    mean = rows.mean(axis=0, dtype=np.float64)
    chunks = [rows[start : start + _CHUNK_ROWS] for start in range(0, len(rows), _CHUNK_ROWS)]
    scatter = np.zeros((len(mean), len(mean)))
    for chunk in chunks:
        centred = chunk - mean
        scatter += centred.T @ centred
    variances, vectors = np.linalg.eigh(scatter)

    missing = (0, max(n_components - len(mean), 0))
    axes = np.pad(vectors.T[::-1][:n_components], (missing, (0, 0)))
    axes *= np.sign(axes[np.arange(n_components), np.abs(axes).argmax(axis=1)])[:, None]
    explained = np.pad(variances[::-1][:n_components] / (variances.sum() or 1), missing)
    scores = np.concatenate([(chunk - mean) @ axes.T for chunk in chunks])
    return PrincipalComponents(axes, explained, scores.reshape(*data.shape[:-1], n_components), mean)
