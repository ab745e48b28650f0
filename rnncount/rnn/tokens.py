"""Tokens as inputs: whole numbers that stand for rows of the identity matrix."""

from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from rnncount.core.arrays import Array
from rnncount.core.errors import require


class OneHot(NDArrayOperatorsMixin):
    """Acts as the one-hot array of `tokens`, (..., n_tokens), but holds only the tokens.

    Choosing steps or trials gives another OneHot, and `u @ M` looks up rows of M. Any other use writes the array out
    for that one operation, so a cell needs no code for tokens, and its backward pass keeps no one-hot array.

    >>> u = OneHot(np.array([2, 0]), 3, float)
    >>> (u @ np.array([[10.0], [20.0], [30.0]])).tolist(), (2 * u).tolist()
    ([[30.0], [10.0]], [[0.0, 0.0, 2.0], [2.0, 0.0, 0.0]])
    """

    def __init__(self, tokens: Array, n_tokens: int, dtype: Any) -> None:
        self.tokens = tokens
        self.dtype = np.dtype(dtype)
        self.shape = (*tokens.shape, n_tokens)
        self.ndim = len(self.shape)

    def astype(self, dtype: Any) -> "OneHot":
        return OneHot(self.tokens, self.shape[-1], dtype)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: Any) -> Any:
        parts = index if isinstance(index, tuple) else (index,)
        if len(parts) == self.ndim or any(part is None or part is Ellipsis for part in parts):
            return np.asarray(self)[index]
        return OneHot(self.tokens[index], self.shape[-1], self.dtype)

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        written = np.zeros(self.shape, dtype or self.dtype)
        np.put_along_axis(written, self.tokens[..., None], 1, axis=-1)
        return written

    def __array_ufunc__(self, function: Any, method: str, *operands: Any, **options: Any) -> Any:
        if function is np.matmul and operands[0] is self and not options:
            matrix = np.asarray(operands[1])
            if matrix.ndim == 2 and len(matrix) == self.shape[-1]:
                return matrix[self.tokens]
        written = (np.asarray(operand) if isinstance(operand, OneHot) else operand for operand in operands)
        return getattr(function, method)(*written, **options)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # NumPy and pickle ask for special names, and must be told that there are none
            raise AttributeError(name)
        return getattr(np.asarray(self), name)


def one_hot(name: str, tokens: Array, n_tokens: int, dtype: Any) -> Any:
    """The caller's `tokens`, checked, to be used wherever an array of inputs is."""
    for token in (tokens.min(), tokens.max()):
        require(0 <= token < n_tokens, f"{name} holds the token {token}, but the tokens run from 0 to {n_tokens - 1}")
    return OneHot(tokens.astype(np.intp, copy=False), n_tokens, dtype)


def tokens_of_text(text: str, alphabet: str) -> Array:
    """The place of each character in the alphabet."""
    places = {character: place for place, character in enumerate(alphabet)}
    unknown = sorted(set(text) - places.keys())
    require(not unknown, f"the text holds {''.join(unknown[:10])!r}, which is not in the network's alphabet")
    return np.array([places[character] for character in text], np.intp)


def among_present(u: OneHot) -> tuple[Array, Any]:
    """The tokens that occur in u, which of a large vocabulary are few, and u as tokens that count those alone."""
    present, places = np.unique(u.tokens, return_inverse=True)
    return present, OneHot(places.reshape(u.tokens.shape), len(present), u.dtype)


def sum_by_token(u: OneHot, rows: Array) -> Array:
    """uᵀ·rows, (n_tokens, n): for each token, the sum of its rows. There is one row, of n, for each entry of u."""
    from scipy.sparse import csc_array  # slow to import, and only training needs it

    tokens = u.tokens.ravel()
    ones = np.ones(len(tokens), rows.dtype)
    return csc_array((ones, tokens, np.arange(len(tokens) + 1)), (u.shape[-1], len(tokens))) @ rows
