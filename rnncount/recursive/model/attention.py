"""Multi-head attention, tuned, with a key-value cache that gradients can flow through. Read plain.py first."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from rnncount.core.arrays import Array
from rnncount.recursive.model.layers import Backward, Linear, Parameter, Parameters, Rng, dropout
from rnncount.recursive.model.positions import BIAS_ENTRIES, Pattern

BIAS_GAIN = 10.0  # Adam moves every parameter at one pace, and the biases have further to go
_HIDDEN_SCORE = -1e9  # finite, so that a row with nothing to see is uniform rather than NaN
_LOWEST_SCORE = -46.0  # exp of this is below any rounding error, and far above the slow subnormal numbers


@dataclass
class KeyBias:
    """A term, (B, keys), that is added to every score of a key, and the gradient that it has collected."""

    value: Array
    grad: Array


@dataclass
class KeyValues:
    """Keys and values side by side, (B, tokens, 2·width), and the gradient that queries have sent back so far.

    With a `capacity`, tokens can be appended one at a time. `weights` holds the latest attention, (B, H, Q, K).
    """

    capacity: int = 0
    bias: KeyBias | None = None
    length: int = 0
    buffer: Array = field(init=False)
    grad: Array | None = None
    weights: Array = field(init=False)

    def append(self, new: Array) -> Callable[[], Array]:
        """Returns a function that gives the gradient of `new`, once every query of it has been run backward."""
        start = self.length
        stop = self.length + new.shape[1]
        if not self.capacity:
            self.buffer = new
        else:
            if not start:
                self.buffer = np.empty((len(new), self.capacity, new.shape[2]), new.dtype)
            self.buffer[:, start:stop] = new
        self.length = stop
        return lambda: np.zeros_like(new) if self.grad is None else self.grad[:, start:stop]

    def add_gradient(self, gradient: Array, keys: slice) -> None:
        if self.grad is None and gradient.shape == self.buffer.shape:
            self.grad = gradient
            return
        if self.grad is None:
            self.grad = np.zeros_like(self.buffer)
        self.grad[:, keys] += gradient


class Attention:
    """For each head: P = softmax(Q·Kᵀ/√d + bias) over the keys, and the output is P·V.

        dV = Pᵀ·dO     dP = dO·Vᵀ     dS = P·(dP − Σ P·dP)     dQ = dS·K/√d     dK = dSᵀ·Q/√d     d bias = dS

    Scores are stored as (H, keys, B, queries), so that the sums over keys run along long contiguous rows.
    """

    def __init__(self, parameters: Parameters, name: str, width: int, heads: int, relative: bool, rate: float) -> None:
        self.query = Linear(parameters, f"{name}.query", width, width)
        self.key_value = Linear(parameters, f"{name}.key_value", width, 2 * width)
        self.output = Linear(parameters, f"{name}.output", width, width)
        self.tables: Parameter | None = None
        if relative:
            self.tables = parameters.add(f"{name}.bias", parameters.rng.normal(0, 0.05, (heads, BIAS_ENTRIES)))
        self.width = width
        self.heads = heads
        self.rate = rate

    def remember(self, source: Array, store: KeyValues) -> Callable[[], Array]:
        """Append the keys and values of `source`. The result gives dL/d source after the queries' backward passes."""
        new, back_key_value = self.key_value(source)
        gradient = store.append(new)
        return lambda: back_key_value(gradient())

    def attend_to_self(self, x: Array, store: KeyValues, pattern: Pattern, rng: Rng) -> tuple[Array, Backward]:
        back_remember = self.remember(x, store)
        y, back_attend = self.attend(x, store, pattern, rng)
        return y, lambda dy: back_attend(dy) + back_remember()

    def attend(self, x: Array, store: KeyValues, pattern: Pattern, rng: Rng) -> tuple[Array, Backward]:
        scale = 1 / math.sqrt(self.width // self.heads)
        queries, back_query = self.query(x)
        queries *= scale
        keys_values = store.buffer[:, pattern.keys]
        Q = self._by_head(queries)
        K, V = self._halves(keys_values)

        bias, back_bias = self._bias(pattern, store.bias, x.dtype)
        P = self._scores(K, Q)
        P += bias
        P -= P.max(axis=1, keepdims=True)
        P.clip(_LOWEST_SCORE, 0, out=P)
        np.exp(P, out=P)
        P *= 1 / P.sum(axis=1, keepdims=True)
        store.weights = _queries_by_keys(P)
        kept, back_dropout = dropout(P, self.rate, rng)
        mixed = np.empty_like(queries)
        np.matmul(_queries_by_keys(kept), V, out=self._by_head(mixed))
        y, back_output = self.output(mixed)

        def backward(dy: Array) -> Array:
            dO = self._by_head(back_output(dy))
            d_queries = np.empty_like(queries)
            d_keys_values = np.empty(keys_values.shape, x.dtype)
            dK, dV = self._halves(d_keys_values)
            np.matmul(_keys_by_queries(kept), dO, out=dV)
            dS = back_dropout(self._scores(V, dO))
            dS -= np.einsum("hkbq,hkbq->hbq", P, dS)[:, None]
            dS *= P
            back_bias(dS)
            np.matmul(_keys_by_queries(dS), Q, out=dK)
            np.matmul(_queries_by_keys(dS), K, out=self._by_head(d_queries))
            d_queries *= scale
            store.add_gradient(d_keys_values, pattern.keys)
            return back_query(d_queries)

        return y, backward

    def _bias(
        self, pattern: Pattern, key_bias: KeyBias | None, dtype: np.dtype
    ) -> tuple[Array, Callable[[Array], None]]:
        tables = self.tables
        if tables is None:
            by_relation = np.zeros((1, len(pattern.hidden)), dtype)
        else:
            by_relation = BIAS_GAIN * tables.value @ pattern.uses.T
        by_relation[:, pattern.hidden] = _HIDDEN_SCORE
        bias = by_relation.take(pattern.relation, axis=1, mode="clip")
        if key_bias is not None:
            bias += key_bias.value.T[pattern.keys, :, None]

        def backward(dS: Array) -> None:
            if key_bias is not None:
                key_bias.grad[:, pattern.keys] += np.einsum("hkbq->bk", dS)
            if tables is not None:
                tables.grad += BIAS_GAIN * pattern.sum_by_relation(dS) @ pattern.uses

        return bias, backward

    def _by_head(self, x: Array) -> Array:
        """(B, T, width) seen as (B, H, T, d)."""
        return x.reshape(*x.shape[:2], self.heads, -1).transpose(0, 2, 1, 3)

    def _halves(self, x: Array) -> Array:
        """(B, T, 2·width) seen as keys and values, (2, B, H, T, d)."""
        return x.reshape(*x.shape[:2], 2, self.heads, -1).transpose(2, 0, 3, 1, 4)

    def _scores(self, per_key: Array, per_query: Array) -> Array:
        """The dot product of every key's vector with every query's."""
        B, H, n_queries, _ = per_query.shape
        scores = np.empty((H, per_key.shape[2], B, n_queries), per_key.dtype)
        np.matmul(per_key, per_query.transpose(0, 1, 3, 2), out=_keys_by_queries(scores))
        return scores


def _keys_by_queries(scores: Array) -> Array:
    return scores.transpose(2, 0, 1, 3)


def _queries_by_keys(scores: Array) -> Array:
    return scores.transpose(2, 0, 3, 1)
