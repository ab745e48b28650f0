"""Principal components of a network's activity."""

from typing import Any

from rnncount.core.arrays import finite_array
from rnncount.core.errors import require, whole_number
from rnncount.core.pca import PrincipalComponents, principal_components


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
