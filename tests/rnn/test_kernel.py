"""The tuned kernel against the readable code."""

import numpy as np
import pytest
from helpers import assert_close, random_network
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import rnncount as rc
from rnncount.rnn import bptt, simulation
from rnncount.rnn.activations import ACTIVATIONS
from rnncount.rnn.batch import Batch
from rnncount.rnn.fast import folded, kernel, lanes, noise, silent

EXTRAS = ["b", "b_out", "taus", "varying", "tokens", "mask", "r0", "penalty", "lesion", "pieces"]


def assert_agree(net, u, target, tolerance, **options):
    expected_loss, expected = rc.loss_and_gradients(net, u, target, method="readable", **options)
    loss, grads = rc.loss_and_gradients(net, u, target, **options)
    assert loss == pytest.approx(expected_loss, rel=tolerance)
    assert_close(grads, expected, tolerance)
    assert all(grad.dtype == net.dtype for grad in grads.values())


@pytest.fixture
def widths(monkeypatch):
    """The neurons and the steps of each forward run of a block. Blocks are short, so that a trial has many."""
    monkeypatch.setattr(lanes, "PIECE_VALUES", 27_000)
    seen = []
    forward = lanes.Lane.forward

    def watched(lane, *arguments):
        seen.append((lane.width, len(arguments[0].z) - 1))
        forward(lane, *arguments)

    monkeypatch.setattr(lanes.Lane, "forward", watched)
    return seen


@pytest.mark.parametrize("activation", ACTIVATIONS)
@given(
    seed=st.integers(0, 10**6),
    sizes=st.tuples(st.integers(1, 60), st.integers(1, 5), st.integers(1, 12), st.integers(1, 3), st.integers(1, 3)),
    dt_ms=st.sampled_from([0.1, 1, 10, 50, 90, 99.999, 100]),
    extras=st.sets(st.sampled_from(EXTRAS)),
)
def test_the_kernel_equals_the_readable_code(activation, seed, sizes, dt_ms, extras):
    T, B, N, I, O = sizes
    rng = np.random.default_rng(seed)
    net = random_network(rng, N, I, O, "b" in extras, dt_ms=dt_ms, noise_std=0.05, activation=activation).replace(
        b_out=rng.normal(size=O) if "b_out" in extras else None,
        tau_ms=rng.uniform(100, 300, N) if "taus" in extras else 100,
        silenced=[0] if "lesion" in extras else [],
    )
    u = rng.normal(size=(T, B, I) if "varying" in extras else (B, I))
    if "tokens" in extras:
        u = rng.integers(I, size=(T, B, 1))
    options = {
        "rng": seed,
        "mask": rng.random((T, B)) if "mask" in extras else None,
        "r0": rng.normal(size=(B, N)) if "r0" in extras else None,
        "rate_penalty": 0.3 if "penalty" in extras else 0,
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(lanes, "_piece_steps", lambda net, B: 3 if "pieces" in extras else 100)
        assert_agree(net, u, rng.normal(size=(T, B, O)), 1e-9, **options)


def test_the_rate_penalty_leaves_out_the_steps_after_a_trial_ends():
    rng = np.random.default_rng(0)
    net = random_network(rng, dt_ms=20, noise_std=0)
    mask = np.arange(90)[:, None] < [90, 7, 50]
    u = rng.normal(size=(90, 3, 2))
    target = rng.normal(size=(90, 3, 1))
    assert_agree(net, u, target, 1e-9, mask=mask, rate_penalty=0.3)

    loss, grads = rc.loss_and_gradients(net, u, target, mask=mask, rate_penalty=0.3)
    other_loss, other = rc.loss_and_gradients(net, np.where(mask[..., None], u, 9), target, mask=mask, rate_penalty=0.3)
    assert other_loss == pytest.approx(loss, rel=1e-12)
    assert_close(other, grads, 1e-12)


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_pre_activations_far_from_zero(activation):
    net = random_network(np.random.default_rng(0), activation=activation, dt_ms=20).astype(np.float32)
    u = np.array([[1e4, -1e4], [-300, 90], [1, 1]])
    assert_agree(net.replace(W=net.W / 1e4, W_fb=net.W_fb / 1e4), u, np.ones((9, 3, 1)), 1e-5, rng=0)


@pytest.fixture(scope="module")
def briefly_trained():
    return rc.train(rc.Settings(dt_ms=20, stages=(2,), epochs=3)).network


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-9), (np.float32, 2e-3)])
@pytest.mark.parametrize(("T", "B", "dt_ms"), [(600, 45, 1), (6000, 2, 1), (3000, 3, 50)])
def test_at_full_size_and_on_long_trials(briefly_trained, dtype, tolerance, T, B, dt_ms):
    net = briefly_trained.astype(dtype)
    net = net.replace(W_fb=net.W_fb / 4, dt_ms=dt_ms)  # stable for as long as it runs
    assert_agree(net, np.random.default_rng(0).uniform(1, 9, (B, 2)), np.full((T, B, 1), 30.0), tolerance, rng=1)


@pytest.mark.parametrize("name", ["paper", "robust", "counter"])
def test_on_the_shipped_networks(name):
    u = np.random.default_rng(0).integers(1, 10, (9, 2))
    assert_agree(rc.load(name), u, np.full((600, 9, 1), 30.0), 2e-3, rng=1)


def waking_problem(seed):
    """Of 96 neurons, some are active, some are woken by a pulse in mid-block, and some decay from the start."""
    rng = np.random.default_rng(seed)
    T, B, N = 500, 20, 96
    net = random_network(rng, N, 2, 1 + seed % 2, True, dt_ms=5, noise_std=0.05)
    W_in = np.zeros((N, 2))
    W_in[14:46, 0] = np.geomspace(1, 40, 32)
    W_in[46:, 1] = 40
    net = net.replace(W=net.W / 4, W_fb=net.W_fb / 4, W_in=W_in, b=np.where(np.arange(N) < 14, 1.0, -10.0))
    u = np.zeros((T, B, 2))
    u[:4, :, 1] = 1
    u[150:155, 3, 0] = rng.uniform(0.6, 1.5)
    u[305, 7] = 20
    return net, u, rng.normal(size=(T, B, net.n_outputs))


@pytest.mark.parametrize("seed", range(4))
def test_leaving_silent_neurons_out_changes_nothing(widths, seed):
    net, u, target = waking_problem(seed)
    assert_agree(net, u, target, 1e-9, rng=seed)
    assert {16, 32, 96} <= {width for width, _ in widths}
    assert sum(steps for _, steps in widths) > len(u)  # a block ran again
    assert_agree(net, u, target, 1e-9, noise=np.random.default_rng(seed).normal(0, 0.5, (*u.shape[:2], 96)))
    expected = rc.simulate(net, u, len(u), rng=seed).y
    np.testing.assert_allclose(simulation.readout(net, u, len(u), seed), expected, atol=1e-10)


@pytest.mark.parametrize("piece_steps", [1, 3, 26, 5000])
def test_a_seed_gives_the_same_noise_whatever_the_size_of_a_block(monkeypatch, piece_steps):
    monkeypatch.setattr(lanes, "_piece_steps", lambda net, B: piece_steps)
    assert_agree(*waking_problem(0), 1e-9, rng=5)


@pytest.mark.parametrize("seed", range(2))
def test_the_noise_of_training_replays_through_the_readable_code(monkeypatch, widths, seed):
    """Where none was drawn, the replay has the largest noise that there can be, which must wake no neuron."""
    net, u, target = waking_problem(seed)
    largest = noise.LazyNoise(net, 1, 0, np.random.SFC64()).ceiling
    xi = np.full((*u.shape[:2], net.n_neurons), largest)

    class Recorded(noise.LazyNoise):
        def begin(self, steps):
            super().begin(steps)
            self.record = xi[steps]

        def select(self, active):
            super().select(active)
            self.neurons = slice(None) if active is None else active

        def fill(self, out, piece):
            super().fill(out, piece)
            before = self.record[piece][..., self.neurons]
            assert (before == out)[before != largest].all()
            self.record[piece][..., self.neurons] = out

    monkeypatch.setattr(noise, "LazyNoise", Recorded)
    loss, grads, _ = kernel.loss_and_gradients(net, Batch(u, target, rng=seed, any_noise=True))
    expected_loss, expected, _ = bptt.loss_and_gradients(net, Batch(u, target, noise=xi))
    assert loss == pytest.approx(expected_loss, rel=1e-11)
    assert_close(grads, expected, 1e-9)

    drawn = xi[xi != largest] / net.noise_std
    assert drawn.size < xi.size / 2
    assert sum(steps for _, steps in widths) > len(u)
    assert stats.kstest(drawn, "norm").pvalue > 0.001


def training_noise(rng, std=2.0):
    source = noise.LazyNoise(random_network(np.random.default_rng(0), 50, noise_std=std), 20, rng, np.random.SFC64(0))
    values = np.empty((500, 20, 50))
    source.begin(slice(0, 500))
    source.select(None)
    source.fill(values, slice(0, 500))
    return values / std, source.ceiling / std


def test_the_noise_of_training_is_normal_white_and_fresh():
    rng = np.random.default_rng(0)
    values, ceiling = training_noise(rng)
    assert stats.kstest(values.ravel(), "norm").pvalue > 0.001
    assert values.var() == pytest.approx(1, abs=0.01)
    assert 4 < np.abs(values).max() <= ceiling
    for other in (training_noise(rng)[0], *(np.roll(values, 1, axis) for axis in range(3))):
        assert abs(np.mean(values * other)) < 0.006
    np.testing.assert_array_equal(training_noise(0)[0], values)


@pytest.mark.parametrize("dt_ms", [0.3, 1, 4, 30, 100])
@pytest.mark.parametrize("source", ["an active neuron", "a silent neuron", "the input"])
def test_no_silent_neuron_passes_its_bound(dt_ms, source):
    """Each has one weight, so the bound is tight. The active neuron jumps once and decays, from either side of zero."""
    W = np.zeros((3, 3))
    W_in = np.array([[100.0], [0], [0]])
    {"an active neuron": W[1:, 0], "a silent neuron": W[1:, 1], "the input": W_in[1:, 0]}[source][:] = 1, -1
    net = rc.Network(W=W, W_in=W_in, W_fb=np.zeros((3, 1)), W_out=np.zeros((1, 3)), dt_ms=dt_ms)
    rng = np.random.default_rng(0)
    for n in range(1, 50):
        inputs = folded.with_ones(1.0 * (np.arange(n) == rng.integers(n)).reshape(n, 1, 1))
        record = lanes.Record(np.empty((n + 1, 1, 1)), None)
        split = silent.Split(folded.fold(net), np.array([0]), np.array([1, 2]), rng.normal(size=(1, 3)), inputs, record)
        split.forward(lanes.Workspace(net, 20, 1).lane(1), noise.Noise())
        assert (split.highest_of_silent(safe=np.inf) >= split.highest_of_silent(safe=-np.inf) - 1e-12).all()


def test_neurons_that_fall_silent_after_the_onset_are_still_left_out(widths):
    W = np.zeros((96, 96))
    W[8:, 0] = -1  # one neuron's rise silences most others at about the 30th step
    net = rc.Network(W=W, W_in=np.ones((96, 1)), W_fb=np.zeros((96, 1)), W_out=np.ones((1, 96)))
    net.W_in[0] = 4
    rc.loss_and_gradients(net, np.ones((2, 1)), np.zeros((600, 2, 1)), rng=0)
    assert widths == [(96, 12), (96, 36), (16, 552)]


def test_a_small_drive_beside_a_large_rate_keeps_its_gate_open():
    one = np.ones((1, 1), np.float32)
    net = rc.Network(W=0 * one, W_in=one, W_fb=0 * one, W_out=one, b=np.float32([1e-6]), noise_std=0)
    u = np.zeros((200, 1, 1))
    u[:50] = 10
    assert rc.loss_and_gradients(net, u, np.zeros((200, 1, 1)))[1]["b"] == pytest.approx(2.2267, abs=1e-4)


def test_a_neuron_that_wakes_by_a_hair_is_not_taken_for_silent(widths):
    N = 64
    W_in = np.zeros((N, 2), np.float32)
    W_in[:, 0] = 1e4
    W_in[-1, 1] = 1.001e-3
    zeros = np.zeros((N, N), np.float32)
    b = np.full(N, -1e-3, np.float32)
    net = rc.Network(W=zeros, W_in=W_in, W_fb=zeros[:, :1], W_out=zeros[:1] + 1, b=b, noise_std=0)
    u = np.zeros((300, 8, 2))
    u[:5, :, 0] = 1
    u[100:, :, 1] = 1
    assert_agree(net, u, np.zeros((300, 8, 1)), 1e-4)
    assert min(widths)[0] < N


@given(
    seed=st.integers(0, 10**6),
    powers=st.tuples(st.integers(-8, 6), st.integers(-8, 6), st.integers(-10, 1), st.integers(-10, 0)),
    coupling=st.sampled_from([0, 1e-8, 1e-4, 1]),
    dt_ms=st.sampled_from([0.1, 1, 20, 100]),
    activation=st.sampled_from(["relu"] * 5 + list(ACTIVATIONS)),
)
def test_in_float32_the_kernel_is_as_near_the_truth_as_the_readable_code(seed, powers, coupling, dt_ms, activation):
    pulse, state, tonic, noise_std = 10.0 ** np.array(powers)
    rng = np.random.default_rng(seed)
    T, B, N = 120, 3, 40
    net = random_network(rng, N, dt_ms=dt_ms, activation=activation)
    b = tonic * rng.normal(-0.7, 1, N)
    net = net.replace(W=coupling * net.W, W_fb=coupling * net.W_fb, b=b, noise_std=noise_std).astype(np.float32)
    u = np.zeros((T, B, 2), np.float32)
    u[:10] = pulse * rng.normal(size=(B, 2))
    r0 = np.float32(state * rng.random((B, N)))

    def gradient(net, method):
        return rc.loss_and_gradients(net, u, np.zeros((T, B, 1)), rng=seed, r0=r0, method=method)[1]

    truth = gradient(net.astype(np.float64), "readable")
    readable = gradient(net, "readable")
    for name, tuned in gradient(net, "bptt").items():
        allowed = 10 * np.abs(readable[name] - truth[name]).max() + 1e-4 * np.abs(truth[name]).max()
        assert np.abs(tuned - truth[name]).max() <= allowed + np.finfo(np.float32).tiny, name
