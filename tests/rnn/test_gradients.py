"""The readable code and the kernel against finite differences and PyTorch, and what they refuse."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from helpers import DATA, assert_close, assert_identical, random_network
from hypothesis import given
from hypothesis import strategies as st

import rnncount as rc
from rnncount.rnn import simulation

IMPLEMENTATIONS = {"kernel": rc.loss_and_gradients, "readable": partial(rc.loss_and_gradients, method="readable")}
both = pytest.mark.parametrize("implementation", IMPLEMENTATIONS.values(), ids=IMPLEMENTATIONS)
RNG = np.random.default_rng(0)
NET = random_network(RNG)
U = RNG.normal(size=(3, 2))
TARGET = RNG.normal(size=(20, 3, 1))


@both
def test_against_pytorch(implementation):
    with np.load(DATA / "torch_reference.npz") as ref:
        net = rc.Network(*(ref[name] for name in ("W", "W_in", "W_fb", "W_out", "b")), dt_ms=float(ref["dt_ms"]))
        loss, grads = implementation(net, ref["u"], ref["target"], noise=ref["noise"])
        assert loss == pytest.approx(ref["loss"], rel=1e-12)
        assert_close(grads, {name: ref[f"grad_{name}"] for name in grads}, 1e-11)


@both
@pytest.mark.parametrize("dt_ms", [1, 30, 100])
def test_against_differences_of_its_own_masked_loss(implementation, dt_ms):
    rng = np.random.default_rng(1)
    net = random_network(rng, tonic=True, dt_ms=dt_ms)
    options = {"noise": rng.normal(0, 0.1, (20, 3, 6)), "mask": np.arange(20) % 3}
    grads = implementation(net, U, TARGET, **options)[1]
    report = rc.gradcheck(lambda w: implementation(net.replace(**w), U, TARGET, **options)[0], net.params, grads)
    assert report.ok, report


def test_the_first_steps_by_hand():
    net = rc.Network(W=[[0.5]], W_in=[[2.0]], W_fb=[[1.0]], W_out=[[3.0]], dt_ms=10, noise_std=0)
    trace = rc.simulate(net, [[1.0]], 2)
    np.testing.assert_allclose(trace.r.ravel(), [0.2, 0.9 * 0.2 + 0.1 * (0.1 + 2 + 0.6)])
    np.testing.assert_allclose(trace.y, 3 * trace.r)


@given(st.floats(0.01, 100))
def test_without_a_tonic_input_the_network_is_homogeneous(c):
    quiet = NET.replace(noise_std=0)
    np.testing.assert_allclose(rc.simulate(quiet, c * U, 50).y, c * rc.simulate(quiet, U, 50).y, rtol=1e-9)


def test_trials_do_not_leak_into_each_other():
    quiet = NET.replace(noise_std=0)
    np.testing.assert_allclose(
        simulation.readout(quiet, U, 2000)[:, 1:2], rc.simulate(quiet, U[1:2], 2000).y, rtol=1e-9
    )


def test_results_belong_to_the_caller_and_threads_do_not_meet():
    def gradient(seed):
        return rc.loss_and_gradients(NET, U * (seed + 1), np.tile(TARGET, (20, 1, 1)), rng=seed)[1]

    with ThreadPoolExecutor(4) as pool:
        threaded = list(pool.map(gradient, range(12)))
    for seed, grads in enumerate(threaded):
        assert_identical(grads, gradient(seed))


def test_noise_is_fresh_on_each_call_and_fixed_by_a_seed():
    rng = np.random.default_rng(0)
    first, second = (rc.loss_and_gradients(NET, U, TARGET, rng=rng)[0] for _ in range(2))
    assert second != first == rc.loss_and_gradients(NET, U, TARGET, noise=NET.draw_noise(20, 3, 0))[0]


@pytest.mark.parametrize("bits", [np.random.PCG64, np.random.MT19937])
def test_noise_is_gaussian_and_independent(bits):
    from scipy import stats

    x = NET.replace(noise_std=2.0).draw_noise(2000, 35, np.random.Generator(bits(0))).ravel()[:400_001]
    assert stats.kstest(x / 2, "norm").pvalue > 0.001 and abs(stats.kurtosis(x)) < 0.03 and np.abs(x).max() > 8
    for a, b in ((x[:200_000], x[200_001:]), (x[1:], x[:-1])):
        assert abs(np.corrcoef(a, b)[0, 1]) < 0.01 and abs(np.corrcoef(a**2, b**2)[0, 1]) < 0.01


@both
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"u": np.ones((3, 5))}, r"u has shape \(3, 5\)"),
        ({"u": np.ones((19, 3, 2))}, "u has shape"),
        ({"u": [[1, np.nan]] * 3}, "u holds NaN"),
        ({"target": np.ones((20, 3))}, "target has shape"),
        ({"target": np.ones((20, 4, 1))}, "target has shape"),
        ({"noise": np.ones((20, 3, 5))}, "noise has shape"),
        ({"noise": np.ones((20, 3, 6)), "rng": 0}, "not both"),
        ({"mask": np.ones(3)}, "mask has shape"),
        ({"mask": -np.ones(20)}, "negative"),
        ({"rng": -1}, "seed"),
    ],
)
def test_bad_arrays_are_named(implementation, change, message):
    with pytest.raises(rc.InputError, match=message):
        implementation(**{"net": NET, "u": U, "target": TARGET, **change})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"W": np.ones((6, 5))}, "W has shape"),
        ({"W_fb": np.ones(6)}, "W_fb has shape"),
        ({"b": np.ones(2)}, "b has shape"),
        ({"W": np.full((6, 6), np.inf)}, "infinite"),
        ({"dt_ms": 101}, "above tau_ms"),
        ({"dt_ms": 0}, "above 0"),
        ({"noise_std": np.nan}, "noise_std"),
        ({"n_excitatory": 7}, "n_excitatory"),
    ],
)
def test_bad_networks_are_named(change, message):
    with pytest.raises(rc.InputError, match=message):
        NET.replace(**change)


def test_sizes_beyond_the_limits_are_refused():
    for n_steps, u in ((10**9, U), (10**6, np.ones((1000, 2)))):
        with pytest.raises(rc.InputError, match="limit"):
            rc.simulate(NET, u, n_steps)


@both
def test_overflow_is_explained(implementation):
    with pytest.raises(rc.DivergenceError, match="unstable"):
        implementation(NET.replace(W=np.full((6, 6), 1e6), W_in=np.ones((6, 2))), [[1, 1]], np.ones((200, 1, 1)))


def test_work_beyond_the_machines_memory_is_refused_before_it_starts(monkeypatch):
    monkeypatch.setattr("rnncount.core.memory._machine_limits", lambda: [10**9])
    task = rc.Task(np.ones((1000, 2)), np.ones((2000, 1000, 1)))
    net = rc.load("paper")
    for work in (
        lambda: rc.simulate(net, task.inputs, 2000),
        lambda: rc.loss_and_gradients(net, task.inputs, task.targets),
        lambda: rc.train(rc.Settings(batch_size=1000), task),
    ):
        with pytest.raises(rc.InputError, match=r"2,000 steps x 1,000 trials x 100 neurons needs about \d.\d GB"):
            work()
