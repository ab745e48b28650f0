"""A table of vectors, to stand first in a Stack."""

import numpy as np

from rnncount.core.arrays import Array, Params
from rnncount.rnn.cells.cell import Cell, Step, Stretch, checked_neurons
from rnncount.rnn.tokens import OneHot, sum_by_token


class Embedding(Cell):
    """A trained vector for each token, as PyTorch's `nn.Embedding`. It has no state, and stands first in a `Stack`.

        out = u·table, which for a token is that row of the table

    >>> import rnncount as rc
    >>> rc.cells.Stack(Embedding(4), rc.cells.GRU(8)).init(np.random.default_rng(0), n_inputs=26)["0.table"].shape
    (26, 4)
    """

    n_state = 0

    def __init__(self, width: int) -> None:
        self.width = self.n_out = checked_neurons(width)

    def init(self, rng: np.random.Generator, n_inputs: int) -> Params:
        return {"table": rng.normal(size=(n_inputs, self.width))}

    def step(self, p: Params, state: Array, u: Array, xi: Array) -> Step:
        def back(d_state: Array, d_out: Array, grads: Params) -> tuple[Array, Array]:
            grads["table"] += u.T @ d_out
            return d_state, d_out @ p["table"].T

        return state, u @ p["table"], back

    def run(
        self, p: Params, state: Array, u: Array, xi: Array, with_d_u: bool = False, live: Array | None = None
    ) -> Stretch:
        if not isinstance(u, OneHot):
            return super().run(p, state, u, xi, with_d_u, live)

        def back(d_state: Array, d_outs: Array, grads: Params) -> tuple[Array, Array | None]:
            grads["table"] += sum_by_token(u, d_outs.reshape(-1, self.width))
            return d_state, d_outs @ p["table"].T if with_d_u else None

        return state, p["table"][u.tokens], back
