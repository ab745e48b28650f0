"""The readable code and the kernel: against each other, finite differences and PyTorch."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers import DATA, assert_close, assert_identical, random_network
from hypothesis import given
from hypothesis import strategies as st

import rnncount as rc
from rnncount.counting import bptt
from rnncount.rnn import simulation
from rnncount.rnn.fast import lanes
from rnncount.rnn.noise import NormalSource, draw_noise, time_blocks
from rnncount.teaching.grading import IMPLEMENTATIONS, problem_for, tiny_problem

both = pytest.mark.parametrize("implementation", IMPLEMENTATIONS.values(), ids=IMPLEMENTATIONS)
RNG = np.random.default_rng(0)
NET, U, TARGET = random_network(RNG), RNG.normal(size=(3, 2)), RNG.normal(size=(20, 3, 1))


@given(
    st.integers(0, 10**6),
    st.tuples(st.integers(1, 90), st.integers(1, 5), st.integers(1, 12), st.integers(1, 3), st.integers(1, 3)),
    st.sampled_from([0.1, 1, 10, 50, 90, 98.9, 99.999, 100]),
    st.tuples(st.booleans(), st.booleans(), st.booleans()),
)
def test_the_kernel_equals_the_readable_code(seed, sizes, dt_ms, flags):
    (T, B, N, I, O), (tonic, varying, masked), rng = sizes, flags, np.random.default_rng(seed)
    net = random_network(rng, N, I, O, tonic, dt_ms=dt_ms, noise_std=0.05)
    u, target = rng.normal(size=(T, B, I) if varying else (B, I)), rng.normal(size=(T, B, O))
    options = {"rng": seed, "mask": rng.random((T, B)) if masked else None}
    for dtype, tolerance in ((np.float64, 1e-9), (np.float32, 5e-3)):
        expected_loss, expected = bptt.loss_and_gradients(net.astype(dtype), u, target, **options)
        loss, grads = rc.loss_and_gradients(net.astype(dtype), u, target, **options)
        assert loss == pytest.approx(expected_loss, rel=tolerance)
        assert_close(grads, expected, tolerance)
        assert all(grad.dtype == dtype for grad in (*grads.values(), *expected.values()))


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-9), (np.float32, 2e-3)])
@pytest.mark.parametrize(("T", "B", "dt_ms"), [(600, 45, 1), (12_000, 2, 1), (3000, 3, 50)])
def test_also_at_full_size_and_on_long_trials(dtype, tolerance, T, B, dt_ms):
    net = rc.train(rc.Settings(dt_ms=20, stages=(2,), epochs=3)).network.astype(dtype)
    net = net.replace(W_fb=net.W_fb / 4, dt_ms=dt_ms)  # stable for as long as it runs
    u, target = np.random.default_rng(0).uniform(1, 9, (B, 2)), np.full((T, B, 1), 30.0)
    assert_close(
        rc.loss_and_gradients(net, u, target, rng=1)[1], bptt.loss_and_gradients(net, u, target, rng=1)[1], tolerance
    )


@pytest.mark.parametrize("fused", [False, True])
@pytest.mark.parametrize("seed", range(6))
def test_leaving_silent_neurons_out_changes_nothing(monkeypatch, fused, seed):
    rng, (T, B, N, O) = np.random.default_rng(seed), (500, 20, 48, 1 + seed % 2)
    net = random_network(rng, N, 2, O, True, dt_ms=5, noise_std=0.05)
    # A third are active, a third are woken by a pulse in mid-block, and a third have decaying rates from the start.
    W_in = np.zeros((N, 2))
    W_in[16:32, 0], W_in[32:, 1] = np.geomspace(1, 40, 16), 40
    net = net.replace(W=net.W / 4, W_fb=net.W_fb / 4, W_in=W_in, b=np.where(np.arange(N) < 14, 1.0, -10.0))
    u, target = np.zeros((T, B, 2)), rng.normal(size=(T, B, O))
    u[:4, :, 1], u[150:155, 3, 0], u[305, 7] = 1, rng.uniform(0.6, 1.5), 20

    runs, forward = [], lanes.Lane.forward
    monkeypatch.setattr(lanes, "FUSED", fused)
    monkeypatch.setattr(lanes.Lane, "forward", lambda lane, n: (runs.append(len(lane.A)), forward(lane, n)))
    loss, grads = rc.loss_and_gradients(net, u, target, rng=seed)
    assert {16, 24, N} <= set(runs) and len(runs) >= len(time_blocks(net, T, B)) + 2

    expected_loss, expected = bptt.loss_and_gradients(net, u, target, rng=seed)
    assert loss == pytest.approx(expected_loss, rel=1e-11)
    assert_close(grads, expected, 1e-9)
    np.testing.assert_allclose(simulation.readout(net, u, T, seed), rc.simulate(net, u, T, rng=seed).y, atol=1e-10)


@pytest.mark.parametrize("fused", [False, True])
@pytest.mark.parametrize("name", ["paper", "robust", "counter"])
def test_also_on_the_shipped_networks(monkeypatch, fused, name):
    monkeypatch.setattr(lanes, "FUSED", fused)
    net, u, target = rc.load(name), np.random.default_rng(0).integers(1, 10, (9, 2)), np.full((600, 9, 1), 30.0)
    assert_close(*(function(net, u, target, rng=1)[1] for function in IMPLEMENTATIONS.values()), 2e-3)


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
    p = tiny_problem(1, tonic=True)
    net, options = p.net.replace(dt_ms=dt_ms), {"noise": p.noise, "mask": np.arange(11) % 3}
    grads = implementation(net, p.u, p.target, **options)[1]
    report = rc.gradcheck(lambda w: implementation(net.replace(**w), p.u, p.target, **options)[0], net.params, grads)
    assert report.ok, report


def test_against_differences_on_a_trained_network():
    problem = problem_for(rc.load("counter"))
    assert problem.check(problem.gradients("kernel"), max_entries=4, directions=1).ok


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
    assert second != first == rc.loss_and_gradients(NET, U, TARGET, noise=draw_noise(NET, 20, 3, 0))[0]


@pytest.mark.parametrize("bits", [np.random.PCG64, np.random.MT19937])
def test_noise_is_gaussian_and_independent(bits):
    from scipy import stats

    NormalSource(np.random.Generator(bits(0))).fill(x := np.empty(400_001), 2.0)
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
        ({"W_fb": np.ones(6)}, "W_fb must be a matrix"),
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
