"""Every way of calling the checker passes a right gradient and fails a wrong one."""

import copy
import subprocess
import sys
from collections import namedtuple

import numpy as np
import pytest
from scipy import sparse

import rnncount as rc

X = np.random.default_rng(0).normal(size=(4, 3))
Layer = namedtuple("Layer", "W b")


def sines(x):
    return np.sin(x).sum()


def masked_softmax(k):
    z = np.array([0.3, -np.inf, 1.2])
    p = np.exp(z) / np.exp(z).sum()
    return rc.gradcheck(lambda z: np.log(np.exp(z).sum()), z, k * p)


def nested(k):
    params = {"layers": [Layer(X, X[0])], "scale": 2.0}
    grads = {"layers": [Layer(2 * np.cos(X), np.full(3, k))], "scale": sines(X)}
    return rc.gradcheck(lambda p: p["scale"] * sines(p["layers"][0].W) + p["layers"][0].b.sum(), params, grads)


def in_place(k):
    mine = X.copy()
    return rc.gradcheck(lambda _: sines(mine), mine, k * np.cos(X), in_place=True)


def two_gates(k):
    def loss(x):
        return np.maximum(x, 0).sum() + np.abs(x[0]).sum()

    g = 1.0 * (X > 0)
    g[0] += np.sign(X[0])
    return rc.gradcheck(loss, X, k * g, gates_fn=lambda x: [x > 0, x[0] > 0])


CALLS = {
    "bare array": lambda k: rc.gradcheck(sines, X, k * np.cos(X)),
    "number": lambda k: rc.gradcheck(np.sin, 0.5, k * np.cos(0.5)),
    "tuple": lambda k: rc.gradcheck(lambda p: p[0] * sines(p[1]), (2.0, X), (sines(X), k * 2 * np.cos(X))),
    "nest": nested,
    "gradient function": lambda k: rc.gradcheck(sines, X, lambda x: k * np.cos(x)),
    "value and gradient": lambda k: rc.gradcheck(lambda x: (sines(x), k * np.cos(x)), X),
    "layer": lambda k: rc.gradcheck(lambda x: x @ X.T, X, vjp=lambda x, upstream: k * upstream @ X),
    "in place": in_place,
    "None": lambda k: rc.gradcheck(lambda p: sines(p[0] + p[1]), [X, X], [None, k * np.cos(2 * X)]),
    "sparse": lambda k: rc.gradcheck(np.trace, X, k * sparse.eye(4, 3, format="csr")),
    "masked logits": masked_softmax,
    "several gates": two_gates,
    "float32 parameters": lambda k: rc.gradcheck(sines, X.astype("f4"), lambda x: k * np.cos(x)),
    "float32 arithmetic": lambda k: rc.gradcheck(lambda x: sines(x.astype("f4")), X, k * np.cos(X)),
}


@pytest.mark.parametrize("shape", CALLS)
def test_each_call_shape(shape):
    assert CALLS[shape](1.0).outcome == "right"
    assert CALLS[shape](1.05).outcome == "wrong"


def test_the_report_says_what_was_left_out_or_coarse():
    assert "Not checked, since the gradient is None: x[0]" in str(CALLS["None"](1))
    assert "computed in float32" in str(CALLS["float32 arithmetic"](1))
    assert "float32" not in str(CALLS["float32 parameters"](1))
    assert list(nested(2).diagnosis) == ["layers[0].b"]


@pytest.mark.parametrize("factor", [0, 1])
def test_a_loss_that_ignores_its_argument_is_noticed(factor):
    mine = X.copy()
    report = rc.gradcheck(lambda _: sines(mine), mine, factor * np.cos(X))
    assert report.outcome == "cannot tell"
    assert "in_place=True" in str(report)
    assert np.array_equal(mine, X)


@pytest.mark.parametrize("error", [RuntimeError, KeyboardInterrupt])
@pytest.mark.parametrize("at_call", [5, 25])
def test_arrays_are_restored_after_an_exception(error, at_call):
    mine = X.copy()
    calls = []

    def loss(_):
        calls.append(np.array_equal(mine, X))
        if len(calls) == at_call:
            raise error
        return sines(mine)

    with pytest.raises(error):
        rc.assert_gradients(loss, mine, np.cos(X), in_place=True)
    assert not calls[-1] and mine.tobytes() == X.tobytes()


def test_assert_gradients_raises_with_the_table_unless_it_passes():
    assert rc.assert_gradients(sines, X, np.cos).ok
    with pytest.raises(AssertionError, match=r"the gradient is wrong\nparameter +checked.*\nx +12"):
        rc.assert_gradients(sines, X, np.sin)
    with pytest.raises(AssertionError, match="could not be verified"):
        rc.assert_gradients(lambda x: 1e17 + sines(x), X, np.cos)


def test_a_check_loads_numpy_alone():
    code = "import sys, rnncount; assert rnncount.gradcheck(abs, 2.0, 1.0); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert {"numpy", "scipy", "matplotlib"} & set(loaded) == {"numpy"}


def affine_forward(p):
    x, W = p
    return x @ W, (x, W)


def affine_backward(dout, saved):
    x, W = saved
    return dout @ W.T, x.T @ dout


def relu_forward(x):
    return np.maximum(x, 0), x


PAIRS = {
    "a tuple as the cache": (affine_forward, (X, X.T), lambda k: lambda d, c: affine_backward(k * d, c)),
    "the input as the cache": (relu_forward, X, lambda k: lambda dout, cache: k * dout * (cache > 0)),
    "the output as the cache": (lambda x: (np.exp(x), np.exp(x)), X, lambda k: lambda d, y: k * d * y),
    "a cache with words": (
        lambda x: (-x, {"mode": "train"}),
        X,
        lambda k: lambda d, c: -k * d * len(c.pop("mode")) / 5,
    ),
    "a cache that is not used": (relu_forward, X, lambda k: lambda x, upstream: k * upstream * (x > 0)),
    "two outputs": (lambda x: (x**2, 3 * x), X, lambda k: lambda x, up: 2 * x * up[0] + k * 3 * up[1]),
}


@pytest.mark.parametrize("in_place", [False, True])
@pytest.mark.parametrize("layer", PAIRS)
def test_a_layer_that_returns_a_pair(layer, in_place):
    forward, params, backward = PAIRS[layer]
    params = copy.deepcopy(params)
    assert rc.gradcheck(forward, params, vjp=backward(1.0), in_place=in_place).outcome == "right"
    assert rc.gradcheck(forward, params, vjp=backward(1.05), in_place=in_place).outcome == "wrong"


def test_a_cache_that_was_taken_for_an_output_is_mentioned():
    report = rc.gradcheck(relu_forward, X, vjp=lambda x, upstream: upstream[0] * (x > 0))
    assert report.outcome == "wrong" and "(upstream, cache)" in str(report)


def test_an_error_in_a_backward_pass_reaches_its_author():
    with pytest.raises(ZeroDivisionError):
        rc.gradcheck(relu_forward, X, vjp=lambda dout, cache: 1 / 0)


def test_a_nan_among_the_outputs_is_located():
    with pytest.raises(rc.InputError, match=r"the layer's output is NaN at \(2,\)"):
        rc.gradcheck(np.sqrt, [1.0, 4.0, -1.0], vjp=lambda x, upstream: upstream / 2 / np.sqrt(x))


def test_arrays_that_share_memory_are_held_to_their_total_gradient():
    W = X.copy()
    params = {"a": W, "b": W.T}

    def check(a, b):
        return rc.gradcheck(lambda: sines(W) + np.sum(W**2), params, {"a": a, "b": b}, in_place=True)

    total = np.cos(X) + 2 * X
    assert check(np.cos(X), 2 * X.T).ok and check(total, total.T).ok and check(total, None).ok
    for report in (check(np.cos(X), X.T), check(np.cos(X), None)):
        assert report.outcome == "wrong" and "a and b share memory" in str(report)
    assert W.tobytes() == X.tobytes()
