import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rnncount as rc
from rnncount.gradients.plain import errors_by_step, numeric_gradient, plain_check

X = np.random.default_rng(0).normal(size=(4, 3))


def check(f, x, g, **options):
    return rc.gradcheck(lambda p: f(p["x"]), {"x": x}, {"x": g}, **options)


def sines(x):
    return np.sin(x).sum()


def relus(x):
    return np.maximum(x, 0).sum()


@given(st.integers(-30, 30), st.integers(0, 11))
def test_the_verdict_does_not_depend_on_the_scale_of_the_loss(power, entry):
    scale, wrong = 10.0**power, np.cos(X)
    wrong.flat[entry] *= 1.02
    assert check(lambda x: scale * sines(x), X, scale * np.cos(X)).ok
    report = check(lambda x: scale * sines(x), X, scale * wrong)
    assert not report.ok and report.parameters["x"].worst == divmod(entry, 3)


@given(st.integers(-9, 6), st.integers(0, 1000))
def test_nor_on_the_scale_of_the_parameters(power, seed):
    size, x = 10.0**power, np.random.default_rng(seed).normal(size=6)
    assert check(lambda v: sines(v / size), x * size, np.cos(x) / size).ok
    assert not check(lambda v: sines(v / size), x * size, 1.02 * np.cos(x) / size).ok


@pytest.mark.parametrize("factor", [1, 2, 0])
def test_a_tiny_gradient_beside_a_large_one_is_still_judged(factor):
    params, grads = {"big": X, "tiny": np.ones(3)}, {"big": np.cos(X), "tiny": np.full(3, factor * 1e-10)}
    assert rc.gradcheck(lambda p: sines(p["big"]) + 1e-10 * p["tiny"].sum(), params, grads).ok == (factor == 1)


def test_rounding_is_allowed_for_but_never_passes_what_it_hides():
    assert check(lambda x: 1e6 + sines(x), X, np.cos(X)).ok
    assert check(lambda x: (1e6 + sines(x)) - 1e6, X, np.cos(X)).ok
    assert not check(lambda x: 1e6 + sines(x), X, 1.02 * np.cos(X)).ok
    assert not check(lambda x: 1e15 + sines(x), X, 2 * np.cos(X)).ok


def test_a_minimum_and_an_unused_parameter_pass():
    assert check(lambda x: np.sum(x**2), np.zeros(3), np.zeros(3)).ok
    assert check(lambda x: 1 + np.sum((x - X) ** 2), X, 0 * X).ok
    assert rc.gradcheck(lambda p: sines(p["x"]), {"x": X, "idle": X}, {"x": np.cos(X), "idle": 0 * X}).ok


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("max_entries", [200, 1])
def test_a_gradient_that_is_not_finite_fails_even_if_unsampled(bad, max_entries):
    g = np.cos(X)
    g[2, 1] = bad
    report = check(sines, X, g, max_entries=max_entries)
    assert not report.ok and report.parameters["x"].worst == (2, 1)


def test_random_directions_find_one_wrong_entry_among_many():
    x = np.random.default_rng(1).normal(size=20_000)
    g = np.cos(x)
    assert check(sines, x, g, max_entries=8).parameters["x"].checked == 12
    g[np.abs(g - 0.5).argmin()] *= 1.02
    assert not check(sines, x, g, max_entries=8).ok


@pytest.mark.parametrize("gates_fn", [None, lambda p: p["x"] > 0])
def test_kinks(gates_fn):
    x = np.array([0.0, 3e-7, -3e-7, 1.0, -1.0, 2.0])
    report = check(relus, x, 1.0 * (x > 0), gates_fn=gates_fn)
    assert report.ok and (report.parameters["x"].checked, report.parameters["x"].skipped) == (5, 1)
    assert not check(relus, x, np.array([0, 0.0, 0, 1, 0, 1]), gates_fn=gates_fn).ok  # wrong beside the kink
    all_on_kinks = check(relus, np.zeros(4), np.zeros(4), gates_fn=gates_fn)
    assert not all_on_kinks.ok and "sit on kinks" in str(all_on_kinks)


@given(st.floats(-2e-5, 2e-5))
def test_no_position_of_a_kink_raises_a_false_alarm(offset):
    x = np.array([1 + offset, 3.0, -2.0])
    assert check(lambda v: relus(v - 1) + sines(v), x, (x > 1) + np.cos(x)).ok


def test_arrays_are_left_alone_even_by_a_loss_that_writes_to_them():
    x, g = np.asfortranarray(X), np.cos(X)
    x.flags.writeable = False

    def careless(v):
        return np.sin(v, out=v).sum()

    assert check(careless, x, g).ok
    assert np.array_equal(x, X) and np.array_equal(g, np.cos(X))


def test_scalars_lists_and_integers_are_taken():
    assert rc.gradcheck(lambda p: p["a"] ** 2 * p["b"].sum(), {"a": 3.0, "b": [1, 2]}, {"a": 18.0, "b": [9, 9]}).ok


def test_the_table_shows_the_worst_entry_and_both_values():
    text = str(check(lambda x: 3 * x.sum(), np.ones(2), np.array([3.0, 4.0])))
    assert all(part in text for part in ("(1,)", "4.00000000e+00", "3.00000000e+00", "skipped", "FAILED"))


@pytest.mark.parametrize(
    ("loss", "params", "grads", "message"),
    [
        (sines, {"x": X}, {"x": X.T}, r"shape \(3, 4\)"),
        (sines, {"x": X}, {}, "missing the key 'x'"),
        (sines, {"x": X}, {"x": X, "y": X}, "'y'"),
        (lambda x, rng=np.random.default_rng(0): rng.random(), {"x": X}, {"x": X}, "changes between calls"),  # noqa: B008
        (np.sin, {"x": X}, {"x": X}, "one number"),
        (lambda x: np.nan, {"x": X}, {"x": X}, "loss is nan"),
        (sines, {}, {}, "nothing to check"),
    ],
)
def test_misuse_is_named(loss, params, grads, message):
    with pytest.raises(rc.InputError, match=message):
        rc.gradcheck(lambda p: loss(p["x"]), params, grads)


def test_forward_differences_are_first_order_and_central_ones_second():
    _, forward, central = errors_by_step(lambda p: np.exp(p["x"]).sum(), {"x": X}, {"x": np.exp(X)})
    assert forward[-3] / forward[-5] == pytest.approx(10, rel=0.1)
    assert central[-3] / central[-5] == pytest.approx(100, rel=0.1)


@pytest.mark.parametrize("factor", [1, 1.02, 0])
def test_the_plain_twin_measures_and_judges_as_the_checker_does(factor):
    def loss(p):
        return sines(p["x"]) * p["k"]

    params = {"x": X, "k": np.array(2.0)}
    grads = {"x": factor * 2 * np.cos(X), "k": sines(X)}
    report = rc.gradcheck(loss, params, grads)
    for name, error in plain_check(loss, params, grads).items():
        found = report.parameters[name]
        assert (error < 1e-6) == found.ok == (factor == 1 or name == "k")
        assert numeric_gradient(loss, params)[name][found.worst] == pytest.approx(found.numeric, rel=1e-6)
