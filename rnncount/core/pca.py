"""Principal components whose signs do not depend on the linear algebra library."""

from dataclasses import dataclass

import numpy as np

from rnncount.core.arrays import Array

_CHUNK_ROWS = 10_000


@dataclass(frozen=True)
class PrincipalComponents:
    axes: Array  # (components, features); the largest loading of each is positive
    explained: Array  # (components,) shares of the variance
    scores: Array  # the data's shape, with components in place of features


def principal_components(data: Array, n_components: int) -> PrincipalComponents:
    """PCA over the last axis of `data`, in float64 but a chunk at a time, so that memory stays small."""
    rows = data.reshape(-1, data.shape[-1])
    mean = rows.mean(axis=0, dtype=np.float64)
    chunks = [rows[start : start + _CHUNK_ROWS] for start in range(0, len(rows), _CHUNK_ROWS)]
    variances, vectors = np.linalg.eigh(sum((centred := chunk - mean).T @ centred for chunk in chunks))
    found = min(n_components, len(mean))
    axes, explained = np.zeros((n_components, len(mean))), np.zeros(n_components)
    axes[:found], explained[:found] = vectors.T[::-1][:found], variances[::-1][:found] / (variances.sum() or 1)
    axes *= np.sign(axes[np.arange(n_components), np.abs(axes).argmax(axis=1)])[:, None]
    scores = np.concatenate([(chunk - mean) @ axes.T for chunk in chunks])
    return PrincipalComponents(axes, explained, scores.reshape(*data.shape[:-1], n_components))
