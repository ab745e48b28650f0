"""Every backward pass against finite differences."""

import copy

import numpy as np
import pytest
from helpers import TINY

import rnncount as rc
from rnncount.recursive import wsrt
from rnncount.recursive.inspection import loss_and_gradients, tiny_models
from rnncount.recursive.model import layers
from rnncount.recursive.model.attention import Attention, KeyBias, KeyValues
from rnncount.recursive.model.positions import coordinates, pattern
from rnncount.recursive.model.transformer import Transformer
from rnncount.recursive.settings import WsrtSettings
from rnncount.recursive.tokens import VOCABULARY, encode

WHERE = coordinates(encode(["^$12#;", "^3;"]))
OTHER = coordinates(encode(["^4-5+6;", "^$7#;"]))


def frozen():
    return np.random.default_rng(1)


def assert_backward(build, shape=(2, 6, 4)):
    """`build(parameters)` gives a function from x to (y, backward). Checks x and every parameter."""
    rng = np.random.default_rng(0)
    parameters = layers.Parameters(rng)
    x = parameters.add("x", np.zeros(shape))
    layer = build(parameters)
    parameters.pack(np.float64)
    parameters.theta += rng.normal(0, 0.3, parameters.theta.shape)
    y, backward = layer(x.value)
    dy = rng.normal(size=y.shape)
    dy.flags.writeable = False
    x.grad += backward(dy)

    def loss(values):
        for name, value in values.items():
            parameters.values[name][...] = value
        return np.sum(layer(x.value)[0] * dy)

    report = rc.gradcheck(loss, parameters.values, parameters.grads, max_entries=24)
    assert report.ok, report


def test_linear():
    assert_backward(lambda p: layers.Linear(p, "linear", 4, 3))


def test_layer_norm():
    assert_backward(lambda p: layers.LayerNorm(p, "norm", 4))


def test_softmax():
    assert_backward(lambda p: lambda x: layers.softmax(x, 0.7))


def test_embedding():
    assert_backward(lambda p: lambda x, table=p.add("E", np.zeros((4, 3))): layers.embed(table, x))  # noqa: B008


def test_dropout():
    assert_backward(lambda p: lambda x: layers.dropout(x, 0.3, frozen()))
    y = layers.dropout(np.ones(100_000), 0.3, frozen())[0]
    assert y.mean() == pytest.approx(1, abs=0.01) and (y == 0).mean() == pytest.approx(0.3, abs=0.01)
    assert layers.dropout(y, 0.3, None)[0] is y


def test_cross_entropy():
    targets = np.array([[0, 3], [2, 2]])
    weights = np.array([[1, 0.5], [0, 2]])

    def loss(x):
        value, gradient = layers.cross_entropy(x, targets, weights)
        return np.array([value]), lambda dy: dy * gradient

    assert_backward(lambda p: loss, (2, 2, 4))
    assert loss(np.zeros((2, 2, 4)))[0] == pytest.approx(3.5 * np.log(4))


@pytest.mark.parametrize("pre_norm", [True, False])
def test_feed_forward_in_a_residual(pre_norm):
    def build(p):
        feed = layers.FeedForward(p, "feed", 4, 5, 0.2)
        around = layers.Residual(p, "around", 4, pre_norm, 0.2)
        return lambda x: around(x, lambda h: feed(h, frozen()), frozen())

    assert_backward(build)


@pytest.mark.parametrize("role", ["encoder", "decoder"])
@pytest.mark.parametrize("relative", [True, False])
def test_self_attention(role, relative):
    def build(p):
        attention = Attention(p, "a", 4, 2, relative, 0.2)
        seen = pattern(WHERE, WHERE, role, relative, 0, True)
        return lambda x: attention.attend_to_self(x, KeyValues(), seen, frozen())

    assert_backward(build)


def test_cross_attention_with_a_key_bias():
    def build(p):
        attention = Attention(p, "a", 4, 2, True, 0)
        seen = pattern(WHERE, OTHER, "cross", True, 4, True)
        source = p.add("source", np.zeros((2, 7, 4)))
        bias = p.add("key bias", np.zeros((2, 7)))

        def layer(x):
            store = KeyValues(bias=KeyBias(bias.value, bias.grad))
            back_source = attention.remember(source.value, store)
            y, back = attention.attend(x, store, seen, None)

            def backward(dy):
                dx = back(dy)
                source.grad += back_source()
                return dx

            return y, backward

        return layer

    assert_backward(build)


def test_a_row_with_every_key_masked_is_finite():
    parameters = layers.Parameters(frozen())
    empty = coordinates(encode(["___"]))
    attention = Attention(parameters, "a", 4, 2, True, 0)
    parameters.pack(np.float32)
    seen = pattern(empty, empty, "encoder", True, 0, True)
    y, backward = attention.attend_to_self(np.ones((1, 3, 4), "f4"), KeyValues(), seen, None)
    assert np.isfinite(y).all() and np.isfinite(backward(y)).all()


def test_the_soft_padding_mask():
    model = Transformer(WsrtSettings(**TINY), np.float64)

    def layer(x):
        soft, back_softmax = layers.softmax(x)
        source, back = wsrt.as_source(model, soft)

        def backward(dy):
            source.key_bias.grad += dy
            return back_softmax(back(np.zeros_like(soft)))

        return source.key_bias.value, backward

    assert_backward(lambda p: layer, (2, 4, len(VOCABULARY)))


@pytest.mark.parametrize("model", tiny_models().values())
def test_whole_models_array_by_array(model, monkeypatch):
    monkeypatch.setattr("rnncount.recursive.inspection.WSRT_PASSES", 2)  # the next test has three
    monkeypatch.setattr("rnncount.recursive.inspection._by_block", copy.deepcopy)
    report = rc.gradcheck(*loss_and_gradients(model), max_entries=1, directions=1)
    assert report.ok, report


@pytest.mark.parametrize(
    "changes",
    [{"soft_length": 2, "soft_mask": False, "temperature": 2, "decoder_layers": 2}, {"soft_length": 3, "window": 1}],
)
def test_other_wsrts_block_by_block(changes):
    model = Transformer(WsrtSettings(**TINY).replace(**changes))
    report = rc.gradcheck(*loss_and_gradients(model), max_entries=1, directions=1)
    assert report.ok, report
