"""The tuned twins of the LSTM, the GRU, the plain RNN and `Current` against the readable cells."""

import numpy as np
import pytest
from helpers import assert_close
from hypothesis import given
from hypothesis import strategies as st

import rnncount as rc
from rnncount.rnn.activations import ACTIVATIONS
from rnncount.rnn.cells import GRU, LSTM, Current, Elman, Embedding, Stack, stepper
from rnncount.rnn.fast import gated
from rnncount.rnn.tokens import OneHot

all_twins = pytest.mark.parametrize("kind", [GRU, LSTM, Elman])
TOLERANCE = {np.float32: 2e-4, np.float64: 1e-10}
EXTRAS = ["bias", "start", "r0", "mask", "penalty", "stack", "embedding", "checkpointed", "blocks"]


def network(rng, cell, n_inputs=2, n_outputs=2, start=False, dtype=np.float64):
    shapes = {"W_out": (n_outputs, cell.n_out), "b_out": (n_outputs,), **({"start": (cell.n_state,)} if start else {})}
    params = {**cell.init(rng, n_inputs), **{name: rng.normal(0, 0.5, shape) for name, shape in shapes.items()}}
    return rc.CellNetwork(cell, params).astype(dtype)


def assert_agree(net, u, target, method="bptt", **options):
    expected = rc.loss_and_gradients(net, u, target, method="readable", return_state=True, **options)
    loss, grads, state = rc.loss_and_gradients(net, u, target, method=method, return_state=True, **options)
    tolerance = TOLERANCE[net.dtype.type]
    assert loss == pytest.approx(expected[0], rel=tolerance)
    assert_close({**grads, "state": state}, {**expected[1], "state": expected[2]}, tolerance)
    assert all(array.dtype == net.dtype for array in (*grads.values(), state))


def current(N, bias=True):
    return Current(N, activation="softplus" if bias else "tanh", noise_std=0.1 * bias)


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_the_current_twin_with_each_activation(activation):
    rng = np.random.default_rng(0)
    net = network(rng, Stack(GRU(3), Current(5, activation=activation, noise_std=0.3, dale=True)), start=True)
    assert_agree(net, rng.normal(size=(12, 4, 2)), rng.normal(size=(12, 4, 2)), rng=0)


@pytest.mark.parametrize("kind", [GRU, LSTM, Elman, current])
@given(
    seed=st.integers(0, 10**6),
    sizes=st.tuples(st.integers(1, 9), st.integers(1, 14), st.integers(1, 5), st.integers(2, 7)),
    inputs=st.sampled_from(["varying", "constant", "tokens"]),
    extras=st.sets(st.sampled_from(EXTRAS)),
    dtype=st.sampled_from(list(TOLERANCE)),
)
def test_a_twin_equals_the_readable_cell(kind, seed, sizes, inputs, extras, dtype):
    T, B, N, I = sizes
    rng = np.random.default_rng(seed)
    cell = kind(N, bias="bias" in extras)
    if "stack" in extras:
        cell = Stack(cell, Current(3, noise_std=0.2), Stack(GRU(4), LSTM(2)), kind(3))
    if "embedding" in extras:
        cell = Stack(Embedding(3), cell)
    net = network(rng, cell, I, start="start" in extras, dtype=dtype)
    u = rng.normal(size=(B, I) if inputs == "constant" else (T, B, I))
    options = {
        "rng": seed,
        "r0": rng.normal(size=(B, cell.n_state)) if "r0" in extras else None,
        "mask": np.arange(T)[:, None] <= rng.integers(T, size=B) if "mask" in extras else None,
        "rate_penalty": 0.3 if "penalty" in extras else 0,
        "method": "checkpointed" if "checkpointed" in extras else "bptt",
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(gated, "BLOCK_VALUES", 2 * B * N if "blocks" in extras else 10**6)
        u = rng.integers(I, size=(T, B, 1)) if inputs == "tokens" else u
        assert_agree(net, u, rng.normal(size=(T, B, 2)), **options)


@all_twins
@pytest.mark.parametrize("dtype", TOLERANCE)
def test_at_full_size(kind, dtype):
    rng = np.random.default_rng(0)
    net = network(rng, kind(100), 65, 65, dtype=dtype)
    tokens = rng.integers(65, size=(41, 32))
    assert_agree(net, tokens[:-1], tokens[1:], loss="cross_entropy")


@all_twins
def test_gates_far_from_zero(kind):
    rng = np.random.default_rng(0)
    u = rng.normal(size=(9, 4, 2)) * [[1e6], [300], [20], [1]]
    assert_agree(network(rng, kind(4)), u, rng.normal(size=(9, 4, 2)))


@all_twins
@pytest.mark.parametrize("tokens", [False, True])
@pytest.mark.parametrize("embedded", [False, True])
def test_a_twin_matches_finite_differences(kind, tokens, embedded):
    rng = np.random.default_rng(0)
    net = network(rng, Stack(Embedding(2), kind(3)) if embedded else Stack(kind(3), kind(2)), 4, start=True)
    u = rng.integers(4, size=(5, 3)) if tokens else rng.normal(size=(5, 3, 4))
    target = rng.normal(size=(5, 3, 2))
    grads = rc.loss_and_gradients(net, u, target)[1]
    rc.assert_gradients(lambda p: rc.loss_and_gradients(net.replace(**p), u, target)[0], net.params, grads)


@all_twins
def test_two_runs_share_no_memory_and_a_backward_pass_can_be_repeated(kind):
    rng = np.random.default_rng(0)
    cell = kind(3)
    p = cell.init(rng, 2)
    state, d_state = rng.normal(size=(2, 4, cell.n_state))
    u, other_u = rng.normal(size=(2, 5, 4, 2))
    d_outs = rng.normal(size=(5, 4, 3))
    for array in (*p.values(), state, d_state, u, d_outs):
        array.flags.writeable = False

    def results(last, outs, back):
        grads = {name: np.ones_like(array) for name, array in p.items()}
        d_first, d_u = back(d_state, d_outs, grads)
        return {"last": last, "outs": outs, "d_first": d_first, "d_u": d_u, **grads}

    xi = np.empty((5, 4, 0))
    first = cell.run(p, state, u, xi, True)
    results(*cell.run(p, state, other_u, xi, True))
    for found in (results(*first), results(*first)):
        assert_close(found, results(*rc.Cell.run(cell, p, state, u, xi, True)), 1e-12)


@all_twins
def test_all_but_the_readable_method_get_the_twin(monkeypatch, kind):
    rng = np.random.default_rng(0)
    net = network(rng, Stack(kind(3), kind(2)))
    u, target = rng.normal(size=(2, 9, 4, 2))
    with monkeypatch.context() as patch:
        patch.setattr(kind, "run", rc.Cell.run)
        truncated = rc.loss_and_gradients(net, u, target, method="truncated", window=4)[1]
        loss = rc.loss_and_gradients(net, u, target)[0]

    monkeypatch.setattr(kind, "step", lambda *arguments: 1 / 0)
    assert_close(rc.loss_and_gradients(net, u, target, method="truncated", window=4)[1], truncated, 1e-10)
    for method in ("bptt", "checkpointed"):
        assert rc.loss_and_gradients(net, u, target, method=method)[0] == pytest.approx(loss)
    assert rc.score(net, rc.Task(u, target)).loss == pytest.approx(loss)
    with pytest.raises(ZeroDivisionError):
        rc.loss_and_gradients(net, u, target, method="readable")


@pytest.mark.parametrize(("kind", "arguments"), [(GRU, [3]), (LSTM, [3]), (Elman, [3]), (Stack, [GRU(3)])])
@pytest.mark.parametrize("stacked", [False, True])
def test_a_subclass_runs_its_own_step(kind, arguments, stacked):
    class Deafness:
        def step(self, p, state, u, xi):
            return super().step(p, state, 0 * u, xi)

    class Deaf(Deafness, kind):
        pass

    rng = np.random.default_rng(0)
    cell = Deaf(*arguments)
    net = network(rng, Stack(cell, GRU(2)) if stacked else cell)
    u, target = rng.normal(size=(2, 5, 4, 2))
    assert rc.loss_and_gradients(net, u, target)[0] == rc.loss_and_gradients(net, 2 * u, target)[0]
    assert_agree(net, u, target)
    assert np.array_equal(rc.simulate(net, u, 5).y, rc.simulate(net, 2 * u, 5).y)


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_the_plain_twin_has_every_activation(activation):
    rng = np.random.default_rng(0)
    assert_agree(network(rng, Elman(5, activation)), *rng.normal(size=(2, 9, 4, 2)))


class Delay(rc.Cell):
    """Keeps its input itself, which a twin beneath it would write over."""

    n_state = n_out = 3

    def step(self, p, state, u, xi):
        return u, state, None


@all_twins
@given(
    seed=st.integers(0, 10**6),
    B=st.integers(1, 4),
    calls=st.lists(st.integers(0, 9), min_size=1, max_size=5),
    extras=st.sets(st.sampled_from(["bias", "tokens", "stack", "embedding", "few pages", "far from zero"])),
)
def test_a_stepper_equals_the_readable_step_however_it_is_called(kind, seed, B, calls, extras):
    rng = np.random.default_rng(seed)
    cell = kind(3, bias="bias" in extras)
    if "stack" in extras:
        cell = Stack(cell, Delay(), Current(2, noise_std=0.2), Stack(LSTM(2), kind(4)))
    if "embedding" in extras:
        cell = Stack(Embedding(2), cell)
    p = cell.init(rng, 5)
    state = rng.normal(size=(B, cell.n_state))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(stepper, "_MOST_PAGES", 2 if "few pages" in extras else 99)
        fast = cell.stepper(p, state, "tokens" in extras)

    for n in calls:  # 0 stands for a call of `step`
        T = max(n, 1)
        u = rng.normal(0, 1e4 if "far from zero" in extras else 1, (T, B, 5))
        if "tokens" in extras:
            u = OneHot(rng.integers(5, size=(T, B)), 5, float)
        xi = rng.normal(size=(T, B, cell.n_noise))
        states = np.empty((T, *state.shape))
        with np.errstate(over="ignore"):
            outs = fast.run(u, xi, states) if n else [fast.step(u[0], xi[0])]
        for t in range(T):
            state, out, _ = cell.step(p, state, u[t], xi[t])
            np.testing.assert_allclose(outs[t], out, atol=1e-9)
            np.testing.assert_allclose(states[t] if n else fast.state(), state, atol=1e-9)
