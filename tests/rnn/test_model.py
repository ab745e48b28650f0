"""Every option of the model: its gradients, its file, and what is refused."""

import numpy as np
import pytest
from helpers import DATA, altered, assert_close, assert_identical, random_network
from hypothesis import given
from hypothesis import strategies as st

import rnncount as rc
from rnncount import settings
from rnncount.core.arrays import flatten
from rnncount.rnn.activations import ACTIVATIONS
from rnncount.rnn.losses import LOSSES

REFERENCE = dict(np.load(DATA / "torch_options.npz"))
every_activation = pytest.mark.parametrize("activation", ACTIVATIONS)
every_loss = pytest.mark.parametrize("loss", ["squared", "cross_entropy"])  # test_losses.py has the others
both_paths = pytest.mark.parametrize("method", ["bptt", "readable"])


def reference_network(activation):
    arrays = {name: REFERENCE[name] for name in ("W", "W_in", "W_fb", "W_out", "b", "b_out", "tau_ms")}
    return rc.Network(**arrays, dt_ms=float(REFERENCE["dt_ms"]), activation=activation)


def on_reference(net, loss, method, n_steps=None):
    target = REFERENCE["target" if loss == "squared" else "labels"][:n_steps]
    arrays = {name: REFERENCE[name][:n_steps] for name in ("noise", "mask")}
    penalties = {name: float(REFERENCE[name]) for name in ("rate_penalty", "weight_l1", "weight_l2")}
    u = REFERENCE["u"][:n_steps]
    return rc.loss_and_gradients(net, u, target, r0=REFERENCE["r0"], loss=loss, method=method, **arrays, **penalties)


@every_activation
@every_loss
@both_paths
def test_against_pytorch(activation, loss, method):
    value, grads = on_reference(reference_network(activation), loss, method)
    expected = REFERENCE[f"{activation} {loss}"]
    np.testing.assert_allclose([value, *flatten(grads)], expected, rtol=1e-8, atol=1e-12 * np.abs(expected).max())


@every_activation
@pytest.mark.parametrize(("loss", "method"), [("squared", "readable"), ("cross_entropy", "bptt")])
def test_against_finite_differences(activation, loss, method):
    net = reference_network(activation).replace(silenced=[4])
    grads = on_reference(net, loss, method, 4)[1]
    report = rc.gradcheck(
        lambda w: on_reference(net.replace(**w), loss, method, 4)[0], net.params, grads, max_entries=8
    )
    assert report.ok, report


@every_activation
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_activations_keep_the_dtype_and_never_overflow(activation, dtype):
    h = np.array([-1e30, -800, 0, 800, 1e30], dtype)
    assert ACTIVATIONS[activation].f(h).dtype == dtype
    assert np.isfinite([ACTIVATIONS[activation].f(h), ACTIVATIONS[activation].slope(h)]).all()
    grads = on_reference(reference_network(activation).astype(dtype), "cross_entropy", "readable", 3)[1]
    assert {grad.dtype for grad in grads.values()} == {np.dtype(dtype)}


def test_the_cross_entropy_survives_huge_logits():
    value, slope = LOSSES["cross_entropy"](np.array([[[1e4, 0.0]]]), np.array([[1]]), None)
    assert (value, slope.ravel().tolist()) == (1e4, [1, -1])


@given(st.sampled_from(list(ACTIVATIONS)), st.integers(1, 39))
def test_a_run_continues_from_its_last_rates(activation, cut):
    net = reference_network(activation)
    u, noise = REFERENCE["u"], REFERENCE["noise"]
    whole = rc.simulate(net, u, 40, noise=noise)
    rest = rc.simulate(net, u[cut:], 40 - cut, noise=noise[cut:], r0=whole.r[cut - 1])
    np.testing.assert_allclose(rest.y, whole.y[cut:], rtol=1e-12)


def test_the_trace_holds_the_pre_activation():
    net = rc.Network([[0.5]], [[2.0]], [[1.0]], [[3.0]], b_out=[0.25], activation="tanh", dt_ms=10, noise_std=0)
    trace = rc.simulate(net, [[1.0]], 1, r0=[1.0])
    assert trace.h.item() == 0.5 + 2 + 3.25
    assert trace.y.item() == pytest.approx(3 * (0.9 + 0.1 * np.tanh(5.75)) + 0.25)


def test_the_command_lines_lists_are_the_engines():
    assert (tuple(ACTIVATIONS), tuple(LOSSES)) == (settings.ACTIVATION_NAMES, settings.LOSS_NAMES)


@pytest.mark.parametrize(
    "change",
    [
        {},
        {"noise_scaling": "song"},
        {"activation": "tanh"},
        {"b_out": [0.5]},
        {"tau_ms": np.linspace(20, 70, 6)},
        {"silenced": [1, 3]},
    ],
)
def test_every_constant_survives_saving(tmp_path, change):
    net = random_network(np.random.default_rng(0), noise_std=0.1, **change)
    rc.save(net, tmp_path / "m.npz")
    loaded = rc.load(tmp_path / "m.npz")
    for dt_ms in (1, 5):
        traces = [rc.simulate(x.replace(dt_ms=dt_ms), [[1, 2]], 9, rng=0) for x in (net, loaded)]
        assert_identical(vars(traces[0]), vars(traces[1]))


def test_a_constant_in_a_file_is_honoured_or_refused(tmp_path):
    source = DATA / "format1" / "counting-model.npz"
    constants = {"n_excitatory": 4, "tau_ms": 100, "dt_ms": 50, "noise_std": 0}

    def load(**more):
        return rc.load(altered(source, tmp_path / "m.npz", {"network": {**constants, **more}}))

    assert load(activation="tanh").activation == "tanh"
    with pytest.raises(rc.InputError, match="unknown activation 'gelu'"):
        load(activation="gelu")
    with pytest.raises(rc.InputError, match="later rnncount.*'gain'"):
        load(gain=2)


def test_the_first_releases_lesions_and_noise_scaling_are_read_from_the_provenance(tmp_path):
    story = {"lesioned": [2], "settings": {"noise_scaling": "song"}}
    net = rc.load(altered(DATA / "format1" / "counting-model.npz", tmp_path / "m.npz", story))
    assert (net.silenced, net.noise_scaling) == ((2,), "song")


def test_songs_noise_follows_the_time_step():
    plan = rc.Settings(n_neurons=5, dt_ms=10, noise_std=0.01, noise_scaling="song", stages=(1,), epochs=1)
    net = rc.train(plan).network
    assert net.replace(dt_ms=1).noise_std == pytest.approx(0.01 * 200**0.5)
    assert net.replace(dt_ms=1, noise_std=0.3).noise_std == 0.3
    assert net.astype(float).noise_std == net.noise_std == 0.01 * 20**0.5
    assert net.replace(noise_scaling="step", dt_ms=1).noise_std == net.noise_std


NET = random_network(np.random.default_rng(0), O=2, noise_std=0)
U = np.ones((3, 2))


@pytest.mark.parametrize("convert", [np.ma.asarray, list], ids=["masked array", "list of masked arrays"])
def test_what_a_masked_array_hides_is_not_trained_on(convert):
    target = np.ones((5, 3, 2))
    target[2, 1, 0] = 900
    expected = rc.loss_and_gradients(NET, U, target, mask=target < 900)[1]
    hidden = convert(np.ma.masked_greater(target, 1))
    assert_close(rc.loss_and_gradients(NET, U, hidden)[1], expected, 1e-12)
    assert np.array_equal(rc.Task(U, hidden).mask, target < 900)
    assert rc.Task(U, np.ma.masked_invalid(np.where(target < 900, 1, np.nan))).mask.sum() == 29
    assert_close(rc.loss_and_gradients(NET, U, np.where(target < 900, 1, np.nan))[1], expected, 1e-12)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"u": np.ma.masked_equal(U, 1)}, "u is a masked array"),
        ({"target": np.ones((5, 3), int)}, 'loss="cross_entropy"'),
        ({"loss": "cross_entropy"}, "integer labels"),
        ({"loss": "cross_entropy", "target": np.full((5, 3), 2)}, "label 2, but only 2 outputs"),
        ({"loss": "cross_entropy", "target": np.full((5, 3), -1)}, "negative label"),
        ({"loss": "cross_entropy", "target": np.ones((5, 3), int), "mask": np.ones((5, 3, 2))}, "mask has shape"),
        ({"loss": "mse"}, "unknown loss"),
        ({"r0": np.ones(3)}, "r0 has shape"),
        ({"rate_penalty": -1}, "rate_penalty"),
        ({"weight_l1": np.nan}, "weight_l1"),
        ({"window": 3}, "no effect"),
        ({"method": "truncated"}, "needs a window"),
    ],
)
def test_bad_arguments_are_named(change, message):
    with pytest.raises(rc.InputError, match=message):
        rc.loss_and_gradients(**{"net": NET, "u": U, "target": np.ones((5, 3, 2)), **change})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"tau_ms": np.ones(5)}, "tau_ms has shape"),
        ({"tau_ms": [100] * 5 + [0.5]}, "above tau_ms = 0.5"),
        ({"b_out": np.ones(6)}, "b_out has shape"),
        ({"activation": "Tanh"}, "nearest is 'tanh'"),
    ],
)
def test_bad_networks_are_named(change, message):
    with pytest.raises(rc.InputError, match=message):
        NET.replace(**change)
