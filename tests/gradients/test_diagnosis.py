import runpy

import numpy as np
import pytest
from helpers import ROOT

import rnncount as rc

X = np.random.default_rng(0).normal(size=(5, 5))
G = np.cos(X)
BPTT = runpy.run_path(str(ROOT / "benchmarks" / "gradient_faults.py"))


def without(index):
    g = G.copy()
    g[index] = 0
    return g


def two_entries_off():
    g = G.copy()
    g[1, 2] += 1
    g[3, 0] -= 0.3
    return g


@pytest.mark.parametrize(
    ("wrong", "words"),
    [
        (-G, "wrong sign"),
        (2 * G, "is 2 times"),
        (5 * G, "5 is the length of axis 0"),
        (G / 5, "is 1/5 of"),
        (G.T, "transpose"),
        (np.roll(G, 1, axis=1), "shifted by +1 along axis 1"),
        (without(-1), "missing row 4"),
        (without(np.s_[:, 2]), "missing column 2"),
        (without(np.s_[:3]), "if that axis is time, the backward pass is truncated"),
        (G.clip(-0.8, 0.8), "clipped at ±0.8"),
        (G.clip(-0.61234, 0.61234), "clipped at ±0.61234"),
        (0 * G, "all zeros"),
        (two_entries_off(), "at (1, 2), (3, 0)"),
        (np.sin(X), "no simple pattern"),
    ],
)
def test_the_kind_of_error_is_named(wrong, words):
    assert words in rc.gradcheck(lambda x: np.sin(x).sum(), X, wrong).diagnosis["x"]


def test_two_arrays_swapped():
    report = rc.gradcheck(lambda p: np.sum(np.sin(p["a"]) + p["b"] ** 2), {"a": X, "b": X}, {"a": 2 * X, "b": G})
    assert "swapped" in report.diagnosis["a"]


def test_a_right_gradient_has_no_diagnosis():
    assert rc.gradcheck(lambda x: np.sin(x).sum(), X, G).diagnosis == {}


def diagnosis(factors, **changes):
    """Of three arrays, whose right gradients are scaled by `factors` or replaced."""
    params = {"a": X, "b": X[0] + 1, "c": X[1] - 1}
    grads = {name: k * np.cos(x) for (name, x), k in zip(params.items(), factors)}
    return str(rc.gradcheck(lambda p: sum(np.sin(x).sum() for x in p.values()), params, grads | changes))


def test_the_pattern_across_arrays_says_where_to_look():
    assert "They share the factor" in diagnosis([2, 2, 2])
    assert "differs between arrays (2 for a, 0.3 for b and 1 for the rest)" in diagnosis([2, 0.3, 1])
    assert "a norm of 2.5" in diagnosis([2.5 / np.linalg.norm(G), 1, 1])
    assert "norm" not in diagnosis([0.3, 0.3, 0.3])
    each_to_norm_1 = [1 / np.linalg.norm(np.cos(x)) for x in (X, X[0] + 1)]
    assert "a norm of 1: is the norm clipped?" in diagnosis([*each_to_norm_1, 1])
    assert diagnosis([1, 1, 1], a=X, b=X[2]).count("Right: c. Wrong: a and b.") == 1
    assert "No array is right" in diagnosis([1, 1, 1], a=X, b=X[2], c=X[3])


@pytest.mark.parametrize("fault", BPTT["FAULTS"])
def test_a_fault_of_bptt_gets_its_own_diagnosis_and_no_other(fault):
    make, _ = BPTT["FAULTS"][fault]
    backward = make(np.random.default_rng(0))
    report = rc.gradcheck(lambda p: backward.run(p, True), backward.params, max_entries=10)
    assert report.outcome == "wrong"
    said = {words for _, words in BPTT["FAULTS"].values() if words in str(report)}
    if "LSTM" in fault:  # its recurrent weights are part of a larger matrix, so only the place is found
        assert not said and "Right: Wy. Wrong: W and b." in str(report)
    else:
        assert said == {BPTT["FAULTS"][fault][1]}
    assert rc.gradcheck(lambda p: backward.run(p, False), backward.params, max_entries=2).ok


@pytest.mark.parametrize("names", [["W1"], ["W1", "b"], ["W1", "W2", "b"]])
def test_a_network_with_no_recurrence_is_not_told_of_one(names):
    def gradient(p):  # it leaves out the slope of tanh
        h = np.tanh(X @ p["W1"] + p["b"])
        d = {"W1": X.T @ G @ p["W2"].T, "W2": h.T @ G, "b": (G @ p["W2"].T).sum(0)}
        return {name: d[name] if name in names else None for name in p}

    params = {"W1": X / 3, "W2": G / 3, "b": np.zeros(5)}
    report = rc.gradcheck(lambda p: np.sum(G * np.tanh(np.tanh(X @ p["W1"] + p["b"]) @ p["W2"])), params, gradient)
    assert report.outcome == "wrong" and "first step back" not in str(report)


@pytest.mark.parametrize(("carry", "slope", "words"), [(0, 1, "never carried back"), (1, 0, "No array is right")])
def test_a_recurrent_layer_with_a_first_state_and_no_readout(carry, slope, words):
    u = np.random.default_rng(1).normal(size=(6, 2, 5))

    def forward(p):
        h = [p["h0"]]
        for u_t in u:
            h.append(np.tanh(u_t @ p["U"] + h[-1] @ p["W"]))
        return np.stack(h[1:]), (h, p["W"])

    def backward(upstream, cache):
        h, W = cache
        d = {"U": 0, "W": 0, "h0": 0}
        for t in reversed(range(len(u))):
            da = (upstream[t] + carry * d["h0"]) * (1 - slope * h[t + 1] ** 2)
            d = {"U": d["U"] + u[t].T @ da, "W": d["W"] + h[t].T @ da, "h0": da @ W.T}
        return d

    report = rc.gradcheck(forward, {"U": X / 3, "W": G / 3, "h0": 0 * u[0]}, vjp=backward, max_entries=10)
    assert words in report.advice[0]


def test_experiments_leave_a_model_with_its_own_weights_and_gradient():
    backward = BPTT["FAULTS"]["W for Wᵀ in the recurrence"][0](np.random.default_rng(0))
    before = backward.run(backward.params, True)[1]
    kept = {}

    def gradient():
        kept.update(backward.run(backward.params, True)[1])
        return kept

    report = rc.gradcheck(
        lambda: backward.run(backward.params, True)[0], backward.params, gradient, in_place=True, max_entries=3
    )
    assert "transpose" in report.advice[0]
    assert all(np.array_equal(kept[name], before[name]) for name in before)
