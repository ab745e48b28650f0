"""The other ways to get a gradient, against BPTT and against finite differences."""

import tracemalloc

import numpy as np
import pytest
from helpers import SMALL, assert_close, random_network
from hypothesis import given, settings
from hypothesis import strategies as st

import rnncount as rc
from rnncount.rnn.activations import ACTIVATIONS

EXACT = [{"method": "checkpointed"}, {"method": "rtrl"}]
ALL = [*EXACT, {"method": "truncated", "window": 3}, {"method": "local"}]


def method_name(options):
    return options["method"]


def full_problem(seed=0, T=7, activation="tanh", loss="squared"):
    """A network and the arguments of a gradient, with every option in use."""
    rng = np.random.default_rng(seed)
    N, B, O = 5, 3, 2
    constants = {"dt_ms": 20, "tau_ms": rng.uniform(25, 100, N), "noise_std": 0.3, "silenced": (1,)}
    net = random_network(rng, N, O=O, tonic=True, b_out=rng.normal(size=O), activation=activation, **constants)
    target = rng.normal(size=(T, B, O)) if loss == "squared" else rng.integers(O, size=(T, B))
    arguments = {"u": rng.normal(size=(T, B, 2)), "target": target, "mask": rng.random((T, B)), "loss": loss}
    return net, {**arguments, "r0": rng.random((B, N)), "rate_penalty": 0.3, "rng": seed}


def plain_problem(seed, T):
    rng = np.random.default_rng(seed)
    net = random_network(rng, dt_ms=30, noise_std=0)
    return net, {"u": rng.normal(size=(2, 2)), "target": rng.normal(size=(T, 2, 1))}


seeds = st.integers(0, 1000)
lengths = st.integers(1, 30)
losses = st.sampled_from(["squared", "cross_entropy"])
problems = st.one_of(
    st.builds(full_problem, seeds, lengths, st.sampled_from(list(ACTIVATIONS)), losses),
    st.builds(plain_problem, seeds, lengths),
)


def assert_equals_bptt(net, arguments, **options):
    expected_loss, expected = rc.loss_and_gradients(net, **arguments, method="readable")
    loss, grads = rc.loss_and_gradients(net, **arguments, **options)
    assert loss == pytest.approx(expected_loss, rel=1e-12)
    assert_close(grads, expected, 1e-10)


def assert_is_gradient_of(loss_of, net, grads):
    report = rc.gradcheck(lambda weights: loss_of(net.replace(**weights)), net.params, grads)
    assert report.ok, report


@pytest.mark.parametrize("options", [*EXACT, {"method": "truncated", "window": 30}], ids=method_name)
@settings(max_examples=30)
@given(problems)
def test_exact_methods_equal_bptt(options, problem):
    assert_equals_bptt(*problem, **options)


@pytest.mark.parametrize("options", EXACT, ids=method_name)
def test_exact_methods_match_finite_differences(options):
    net, arguments = full_problem()
    _, grads = rc.loss_and_gradients(net, **arguments, **options)
    assert_is_gradient_of(lambda net: rc.loss_and_gradients(net, **arguments, method="readable")[0], net, grads)


@pytest.mark.parametrize("window", [1, 3])
def test_truncation_is_the_gradient_with_the_state_held_at_each_cut(window):
    net, arguments = full_problem()
    u, target, r0 = arguments["u"], arguments["target"], arguments["r0"] * (net.alpha > 0)
    held = rc.simulate(net.replace(noise_std=0), u, len(u), r0=r0)

    def cut_loss(net):
        r = r0
        y = net.read_out(r)
        total = 0.0
        for t in range(len(u)):
            if t and t % window == 0:
                r = held.r[t - 1]
                y = net.read_out(r)
            h = r @ net.W.T + u[t] @ net.W_in.T + y @ net.W_fb.T + net.b
            r = (1 - net.alpha) * r + net.alpha * np.tanh(h)
            y = net.read_out(r)
            total += np.mean((y - target[t]) ** 2) / len(u)
        return total

    _, grads = rc.loss_and_gradients(net.replace(noise_std=0), u, target, r0=r0, method="truncated", window=window)
    assert_is_gradient_of(cut_loss, net, grads)


@settings(max_examples=30)
@given(problems)
def test_the_local_rule_is_exact_if_only_the_leak_crosses_time(problem):
    net, arguments = problem
    assert_equals_bptt(net.replace(W=0 * net.W, W_fb=0 * net.W_fb), arguments, method="local")


def test_the_local_rule_is_bptt_with_the_recurrent_and_feedback_paths_cut():
    net, arguments = full_problem()
    u = arguments["u"]
    trace = rc.simulate(net, u, len(u), rng=0, r0=arguments["r0"])
    # The same run, in a network without those paths that is handed their drive in place of noise.
    bare = net.replace(W=0 * net.W, W_fb=0 * net.W_fb)
    drive = trace.h - u @ net.W_in.T - net.b
    _, expected = rc.loss_and_gradients(bare, **{**arguments, "rng": None}, noise=drive, method="readable")
    assert_close(rc.loss_and_gradients(net, **arguments, method="local")[1], expected, 1e-10)


@pytest.mark.parametrize("options", ALL, ids=method_name)
def test_every_method_meets_the_same_noise_and_keeps_the_dtype(options):
    net, arguments = full_problem(T=50)  # several blocks of noise
    net = net.astype(np.float32)
    generators = [np.random.default_rng(5), np.random.default_rng(5)]
    expected, _ = rc.loss_and_gradients(net, **{**arguments, "rng": generators[0]}, method="readable")
    loss, grads = rc.loss_and_gradients(net, **{**arguments, "rng": generators[1]}, **options)
    assert loss == pytest.approx(expected, rel=1e-5)
    assert generators[0].random() == generators[1].random()
    assert {grad.dtype for grad in grads.values()} == {net.dtype}


@pytest.mark.parametrize("options", EXACT, ids=method_name)
def test_noise_can_be_given(options):
    net, arguments = full_problem()
    noise = np.random.default_rng(1).normal(size=(7, 3, 5))
    assert_equals_bptt(net, {**arguments, "rng": None, "noise": noise}, **options)


def peak_memory(T, **options):
    net = random_network(np.random.default_rng(0), N=20, dt_ms=99)  # with this little leak, blocks of noise are short
    u, target = np.ones((40, 2)), np.zeros((T, 40, 1))
    tracemalloc.start()
    rc.loss_and_gradients(net, u, target, rng=0, **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


@pytest.mark.parametrize(
    ("options", "least", "most"),
    [
        ({"method": "readable"}, 12, 17),
        ({"method": "checkpointed"}, 2.5, 4.2),
        ({"method": "truncated", "window": 8}, 0.9, 1.1),
        ({"method": "local"}, 0.9, 1.1),
    ],
)
def test_growth_of_memory_when_the_trial_is_16_times_as_long(options, least, most):
    assert least < peak_memory(400, **options) / peak_memory(25, **options) < most


def test_rtrl_refuses_a_network_past_its_limit():
    net = random_network(np.random.default_rng(0), N=400)
    with pytest.raises(rc.InputError, match=r"RTRL would hold .* the limit is 50,000,000"):
        rc.loss_and_gradients(net, [[1, 2]], np.zeros((3, 1, 1)), method="rtrl")


@pytest.mark.parametrize("options", ALL, ids=method_name)
def test_overflow_is_reported(options):
    net = random_network(np.random.default_rng(0), dt_ms=100).replace(W=np.full((6, 6), 1e30), activation="linear")
    with pytest.raises(rc.DivergenceError):
        rc.loss_and_gradients(net, [[1, 2]], np.zeros((20, 1, 1)), rng=0, **options)


@pytest.mark.parametrize("options", ALL, ids=method_name)
def test_training_follows_bptt_only_with_an_exact_method(options):
    quiet = SMALL.replace(noise_std=0, dtype="float64", epochs=2, learning_rate=0.01)
    losses = rc.train(quiet.replace(**options)).losses
    assert np.allclose(losses, rc.train(quiet).losses, rtol=1e-8) == (options in EXACT)
    assert losses[0, -1] < losses[0, 0]
