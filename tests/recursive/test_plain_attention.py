"""The tuned attention against the plain one."""

import numpy as np
import pytest

from rnncount.recursive.model import plain
from rnncount.recursive.model.attention import Attention, KeyValues
from rnncount.recursive.model.layers import Parameters
from rnncount.recursive.model.positions import coordinates, pattern
from rnncount.recursive.tokens import encode

WRITTEN = coordinates(encode(["^5-$123456#+7-8"]))
READ = coordinates(encode(["^5-$(654321+3)#+7-8+9;__"]))
WIDTH = 6
HEADS = {0: slice(0, 3), 1: slice(3, 6)}


@pytest.mark.parametrize("window", [0, 2])
@pytest.mark.parametrize(
    ("role", "queries", "keys"), [("encoder", READ, READ), ("decoder", WRITTEN, WRITTEN), ("cross", WRITTEN, READ)]
)
def test_the_tuned_attention_equals_the_plain_one_forward_and_backward(role, queries, keys, window):
    rng = np.random.default_rng(0)
    parameters = Parameters(rng)
    tuned = Attention(parameters, "a", WIDTH, len(HEADS), relative=True, rate=0)
    parameters.pack(np.float64)
    tuned.query.W.value[...] = np.eye(WIDTH)
    tuned.output.W.value[...] = np.eye(WIDTH)
    Q, dO = rng.normal(size=(2, queries.position.size, WIDTH))
    K, V = rng.normal(size=(2, keys.position.size, WIDTH))

    store = KeyValues()
    gradient_of_store = store.append(np.hstack([K, V])[None])
    O, backward = tuned.attend(Q[None], store, pattern(queries, keys, role, True, window, role != "decoder"), None)
    dQ = backward(dO[None])[0]
    dK, dV = np.hsplit(gradient_of_store()[0], 2)

    for head, own in HEADS.items():
        bias = plain.position_bias(tuned.tables.value[head], queries, keys, role, window)
        inputs = (Q[:, own], K[:, own], V[:, own], bias)
        np.testing.assert_allclose(O[0, :, own], plain.attention(*inputs), atol=1e-12)
        *gradients, d_bias = plain.attention_backward(*inputs, dO[:, own])
        for found, expected in zip((dQ, dK, dV), gradients):
            np.testing.assert_allclose(found[:, own], expected, atol=1e-12)

        # The bias is linear in the tables, so the two gradients must give the same change along any direction.
        direction = rng.normal(size=tuned.tables.value[head].shape)
        change = np.nan_to_num(plain.position_bias(direction, queries, keys, role, window), neginf=0)
        assert tuned.tables.grad[head] @ direction == pytest.approx(np.sum(d_bias * change))
