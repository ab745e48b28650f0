"""Every way of calling the checker passes a right gradient and fails a wrong one."""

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
def test_arrays_are_restored_after_an_exception(error):
    mine = X.copy()

    def loss(_):
        if not np.array_equal(mine, X):
            raise error
        return sines(mine)

    with pytest.raises(error):
        rc.gradcheck(loss, mine, np.cos(X), in_place=True)
    assert mine.tobytes() == X.tobytes()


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
