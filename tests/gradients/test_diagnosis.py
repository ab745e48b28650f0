import numpy as np
import pytest

import rnncount as rc

X = np.random.default_rng(0).normal(size=(5, 5))
G = np.cos(X)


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
