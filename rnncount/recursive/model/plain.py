"""Attention and its position biases as the equations state them, for one text and one pair of tokens at a time.

This file is for reading. The model runs attention.py and positions.py, and a test holds the two versions equal.
"""

import numpy as np

from rnncount.core.arrays import Array
from rnncount.recursive.model.attention import BIAS_GAIN
from rnncount.recursive.model.layers import softmax
from rnncount.recursive.model.positions import CROSS_LEAD, REACH, SEGMENTS, TABLE_SIZES, Coordinates

Token = dict[str, int]  # one token's coordinates, by name


def attention(Q: Array, K: Array, V: Array, bias: Array) -> Array:
    """One head: Q is (queries, d), K and V are (keys, d), and bias is (queries, keys)."""
    d = Q.shape[1]
    S = Q @ K.T / np.sqrt(d) + bias
    P, _ = softmax(S)
    return P @ V


def attention_backward(Q: Array, K: Array, V: Array, bias: Array, dO: Array) -> tuple[Array, Array, Array, Array]:
    """dL/dQ, dL/dK, dL/dV and dL/d bias, from the gradient dO of the output."""
    d = Q.shape[1]
    S = Q @ K.T / np.sqrt(d) + bias
    P, back_softmax = softmax(S)

    dV = P.T @ dO
    dP = dO @ V.T
    dS = back_softmax(dP)
    dQ = dS @ K / np.sqrt(d)
    dK = dS.T @ Q / np.sqrt(d)
    return dQ, dK, dV, dS


def position_bias(tables: Array, queries: Coordinates, keys: Coordinates, role: str, window: int) -> Array:
    """One head's bias, (queries, keys), for the first text of a batch. It is −∞ where the key may not be seen."""
    bias = np.full((queries.position.shape[1], keys.position.shape[1]), -np.inf)
    for q, query in enumerate(_tokens(queries)):
        for k, key in enumerate(_tokens(keys)):
            if is_visible(query, key, role, window):
                bias[q, k] = learned_bias(tables, query, key)
    return bias


def is_visible(query: Token, key: Token, role: str, window: int) -> bool:
    if role == "decoder" and key["position"] > query["position"]:
        return False
    if role != "decoder" and key["padding"]:
        return False
    if window == 0:
        return True
    furthest_ahead = window + CROSS_LEAD if role == "cross" else window
    return -window <= key["group"] - query["group"] <= furthest_ahead


def learned_bias(tables: Array, query: Token, key: Token) -> float:
    """The sum of four learned numbers, each looked up by how far the key is from the query in one coordinate."""
    by_index, by_offset, by_place, by_group = np.split(tables, np.cumsum(TABLE_SIZES)[:-1])

    def distance(name: str) -> int:
        return REACH + np.clip(key[name] - query[name], -REACH, REACH)

    bias = by_index[distance("index")] + by_group[distance("group")]
    if key["segment"] == query["segment"]:
        between_marks = int(query["segment"] == 1)
        bias += by_offset[:-1].reshape(SEGMENTS, -1)[query["segment"], distance("offset")]
        bias += by_place[:-1].reshape(2, -1)[between_marks, distance("place")]
    else:
        bias += by_offset[-1] + by_place[-1]
    return BIAS_GAIN * bias


def _tokens(where: Coordinates) -> list[Token]:
    n_tokens = where.position.shape[1]
    return [{name: int(array[0, t]) for name, array in vars(where).items()} for t in range(n_tokens)]
