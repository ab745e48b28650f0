"""predict, Runner and generate, against simulate and against answers that are known."""

import copy
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from helpers import random_network
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import rnncount as rc
from rnncount.rnn import running, simulation
from rnncount.rnn.cells import GRU, LSTM, Current, Elman, Embedding, Stack
from rnncount.rnn.meaning import Meaning, Units


class Own(rc.Cell):
    n_state = n_out = 3

    def init(self, rng, n_inputs):
        return {"W_in": rng.normal(size=(3, n_inputs))}

    def step(self, p, state, u, xi):
        new = np.sin(state + u @ p["W_in"].T)
        return new, new, None


class SumOfTheRest(rc.Cell):
    """Each step gives the sum of its own input and all later ones."""

    n_state, n_out, whole_trials = 0, 1, True

    def run(self, p, state, u, xi, with_d_u=False, live=None):
        counted = u + 1 if live is None else (u + 1) * live
        return state, np.cumsum(counted[::-1], axis=0)[::-1], None


def network(cell, I=3, O=3, start=False, **meaning):
    rng = np.random.default_rng(0)
    shapes = {"W_out": (O, cell.n_out), "b_out": (O,), **({"start": (cell.n_state,)} if start else {})}
    params = {**cell.init(rng, I), **{name: rng.normal(size=shape) for name, shape in shapes.items()}}
    return rc.CellNetwork(cell, params, meaning=Meaning(**meaning))


UNITS = Units(*np.arange(1.0, 13).reshape(4, 3))
QUIET = {
    "LSTM": network(LSTM(4), start=True),
    "GRU in units": network(GRU(4), units=UNITS),
    "Elman": network(Elman(4, "relu")),
    "own": network(Own()),
    "lesioned": network(LSTM(4), start=True).replace(silenced=[1]),
    "tokens": network(GRU(4), tokens=True),
    "embedded": network(Stack(Embedding(2), LSTM(3), Own())),
    "float32": network(LSTM(4), units=UNITS).astype("f4"),
}
NETWORKS = {
    **QUIET,
    "rate": random_network(np.random.default_rng(0), I=3, O=3, noise_std=0.1, dt_ms=20),
    "lesioned rate": random_network(np.random.default_rng(0), I=3, O=3, dt_ms=20).replace(silenced=[0, 2]),
    "noisy stack": network(Stack(GRU(2), Current(3, noise_std=0.3))),
}


def inputs(net, *shape):
    rng = np.random.default_rng(shape)
    return rng.integers(3, size=shape) if net.meaning.tokens else rng.normal(size=(*shape, 3))


def assert_same(found, expected):
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    assert_allclose(found, expected, atol=1e-4 if found.dtype == "f4" else 1e-10)


@pytest.mark.parametrize("name", NETWORKS)
@pytest.mark.parametrize(("T", "B"), [(7, 2), (3, 3), (1, 1)])
@pytest.mark.parametrize("from_r0", [False, True])
def test_predict_and_a_runner_agree_with_simulate(name, T, B, from_r0, monkeypatch):
    monkeypatch.setattr(simulation, "_STRETCH_VALUES", 40)
    monkeypatch.setattr(running, "_MOST_TRIALS", 2)
    net = NETWORKS[name]
    u = inputs(net, T, B)
    options = {"rng": 5, "r0": np.random.default_rng(0).random((B, net.n_state)) if from_r0 else None}
    trace = rc.simulate(net, u, T, **options)
    assert_same(rc.predict(net, u, trials_first=False, **options), trace.y)
    assert_same(rc.predict(net, u.swapaxes(0, 1), trials_first=True, **options), trace.y.swapaxes(0, 1))
    assert_same(rc.predict(net, u, trials_first=False, last=True, **options), trace.y[-1])
    live = rc.Runner(net, n_trials=B, **options)
    assert_same(np.array([live.step(x) for x in u]), trace.y)
    assert_same(live.state, trace.state[-1])

    one = rc.simulate(net, u[:, :1], T, rng=0)
    assert_same(rc.predict(net, u[:, 0]), one.y[:, 0])
    assert_same(rc.predict(net, u[:, 0].tolist(), last=True), one.y[-1, 0])
    live = rc.Runner(net)
    assert_same(np.array([live.step(x) for x in u[:, 0]]), one.y[:, 0])
    assert_same(live.state, one.state[-1, 0])


@given(name=st.sampled_from(list(QUIET)), lengths=st.lists(st.integers(1, 12), min_size=1, max_size=6))
def test_a_sequence_gets_the_same_answers_in_any_company(name, lengths):
    net = QUIET[name]
    sequences = [inputs(net, n, 6)[:, k] for k, n in enumerate(lengths)]
    r0 = np.random.default_rng(0).normal(size=(len(lengths), net.n_state))
    alone = [rc.predict(net, u, r0=own) for u, own in zip(sequences, r0)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(simulation, "_STRETCH_VALUES", 60)
        for found, expected in zip(rc.predict(net, sequences, r0=r0), alone, strict=True):
            assert_same(found, expected)
        lists = [u.tolist() for u in sequences]
        assert_same(rc.predict(net, lists, r0=r0, last=True), np.array([y[-1] for y in alone]))


def test_a_cell_that_reads_whole_trials_never_reads_the_padding():
    net = rc.CellNetwork(SumOfTheRest(), {})
    found = rc.predict(net, [np.array([1.0, 2]), np.array([1.0, 2, 3])])
    assert [y.ravel().tolist() for y in found] == [[5, 3], [9, 7, 4]]
    assert rc.predict(net, [np.array([1.0, 2]), np.array([1.0, 2, 3])], last=True).tolist() == [[3], [4]]
    for work in (lambda: rc.Runner(net), lambda: rc.generate(net, [1.0], 2)):
        with pytest.raises(rc.InputError, match="both ends"):
            work()


@pytest.mark.parametrize(
    ("answer", "of_y"),
    [
        ("softmax", lambda y: np.exp(y) / np.exp(y).sum(axis=-1, keepdims=True)),
        ("sigmoid", lambda y: 1 / (1 + np.exp(-y))),
        ("exp", np.exp),
    ],
)
@pytest.mark.parametrize("readout", [True, False])
def test_answers_are_in_the_users_terms(answer, of_y, readout):
    net = network(GRU(6), O=6, answer=answer, shape=(2, 3), last=True)
    if not readout:
        net = rc.CellNetwork(net.cell, net.cell.init(np.random.default_rng(0), 3), meaning=net.meaning)
    u = inputs(net, 5, 4)
    expected = of_y(rc.simulate(net, u, 5).y).reshape(5, 4, 2, 3)
    assert_same(rc.predict(net, u, trials_first=False), expected[-1])
    assert_same(rc.predict(net, u, trials_first=False, last=False), expected)
    live = rc.Runner(net)
    assert_same(np.array([live.step(x) for x in u[:, 0]]), expected[:, 0])


def test_a_runner_keeps_what_it_gives_apart_from_what_it_holds():
    cell = LSTM(3)
    net = rc.CellNetwork(cell, cell.init(np.random.default_rng(0), 3))
    u = inputs(net, 4)
    live = rc.Runner(net)
    for _ in range(2):
        for x, expected in zip(u, rc.predict(net, u)):
            answer = live.step(x)
            assert_same(answer, expected)
            answer[:] = live.state[:] = np.nan
            for bad in (np.array([0, np.nan, 0]), np.zeros(1), np.zeros((1, 3)), "a", 0.5):
                with pytest.raises(rc.InputError):
                    live.step(bad)
        live.reset()


@pytest.mark.parametrize("name", ["LSTM", "embedded", "noisy stack", "tokens"])
def test_a_copy_of_a_runner_goes_on_by_itself(name):
    u = inputs(NETWORKS[name], 4)
    live = rc.Runner(NETWORKS[name])
    live.step(u[0])
    for runner in (copy.deepcopy(live), live):
        assert_same(np.array([runner.step(x) for x in u[1:]]), rc.predict(NETWORKS[name], u)[1:])


def test_a_network_that_recorded_nothing_takes_tokens_or_values():
    net = network(LSTM(3))
    expected = rc.predict(net, np.eye(3)[[2, 0, 1]])
    assert_same(rc.predict(net, [2, 0, 1]), expected)
    assert_same(rc.predict(net, np.eye(3, dtype=int)[[2, 0, 1]]), expected)
    live = rc.Runner(net)
    assert_same(np.array([live.step(2), live.step(np.eye(3)[0]), live.step(1)]), expected)


def test_text_goes_through_the_alphabet():
    net = network(GRU(4), tokens=True, alphabet="ab☃", answer="softmax")
    expected = rc.predict(net, [2, 0, 1])
    assert_same(rc.predict(net, "☃ab"), expected)
    assert_same(rc.predict(net, ["☃", "☃ab"], last=True), expected[[0, 2]])
    assert_same(rc.Runner(net).step("☃"), expected[0])
    assert rc.generate(net, "☃a", 30, rng=1) == "".join("ab☃"[k] for k in rc.generate(net, [2, 0], 30, rng=1))


@pytest.mark.parametrize("name", NETWORKS)
def test_generate_feeds_each_answer_back(name):
    net = NETWORKS[name]
    prompt = inputs(net, 3)
    new = rc.generate(net, prompt, 5, temperature=0)
    answers = rc.predict(net, np.concatenate([prompt, new]))[2:-1]
    assert_same(new, answers.argmax(axis=-1) if net.meaning.tokens else answers)


@pytest.mark.parametrize("temperature", [0.5, 1, 3])
def test_tokens_are_drawn_from_the_softmax(temperature):
    logits = np.array([0.0, 1, 2])
    net = network(GRU(2), tokens=True).replace(W_out=np.zeros((3, 2)), b_out=logits)
    counts = np.bincount(rc.generate(net, np.array([0], np.uint8), 4000, temperature=temperature))
    expected = np.exp(logits / temperature)
    assert_allclose(counts / 4000, expected / expected.sum(), atol=0.025)


@pytest.mark.parametrize(
    ("work", "cause"),
    [
        (lambda: rc.predict(QUIET["LSTM"], np.ones((3, 3, 3))), "needs trials_first"),
        (lambda: rc.predict(QUIET["tokens"], np.ones((3, 3), int)), "needs trials_first"),
        (lambda: rc.predict(QUIET["LSTM"], np.ones((3, 3)), trials_first=True), r"\(trials, steps, 3\)"),
        (lambda: rc.predict(QUIET["LSTM"], np.ones((3, 3, 3)), trials_first="no"), "True or False"),
        (lambda: rc.predict(QUIET["LSTM"], [np.ones((2, 3)), np.ones((0, 3))]), "sequence 1 is empty"),
        (lambda: rc.predict(QUIET["LSTM"], [np.ones((2, 3)), np.ones(2, int)]), "some of the sequences are tokens"),
        (lambda: rc.predict(QUIET["LSTM"], []), "is empty"),
        (lambda: rc.predict(QUIET["LSTM"], [[1, np.nan, 1]]), "NaN"),
        (lambda: rc.predict(QUIET["LSTM"], "abc"), "no alphabet"),
        (lambda: rc.predict(QUIET["tokens"], [0, 3]), "token 3"),
        (lambda: rc.predict(QUIET["tokens"], [0.0, 1.0]), "integers"),
        (lambda: rc.predict("paper", [0]), "expected an rnncount"),
        (lambda: rc.Runner(QUIET["tokens"]).step(-1), "token -1"),
        (lambda: rc.Runner(QUIET["LSTM"], n_trials=2).step(np.ones(3)), r"\(2, 3\)"),
        (lambda: rc.generate(network(GRU(2), O=2), np.ones((2, 3)), 4), "2 outputs and 3 inputs"),
        (lambda: rc.generate(QUIET["LSTM"], np.ones((2, 3)), 4, temperature=0.5), "for drawing tokens"),
        (lambda: rc.generate(QUIET["tokens"], [0], 4, temperature=-1), "temperature"),
    ],
)
def test_bad_input_is_refused_by_its_cause(work, cause):
    with pytest.raises(rc.InputError, match=cause):
        work()


def test_an_overflow_is_reported_unless_it_is_in_the_padding():
    net = rc.CellNetwork(Elman(1, "linear", bias=False), {"W_ih": [[1.0]], "W_hh": [[1e100]]})
    for work in (lambda: rc.predict(net, np.ones(6)), lambda: rc.generate(net, [1.0], 6)):
        with pytest.raises(rc.DivergenceError):
            work()
    assert rc.predict(net, [np.ones(3), np.zeros(6)])[0][-1] == pytest.approx(1e200)


@pytest.mark.parametrize("last", [False, True])
def test_predict_keeps_no_states(last):
    net = network(LSTM(64), O=64 if last else 1)
    u = inputs(net, 2000, 16)
    tracemalloc.start()
    rc.predict(net, u, trials_first=False, last=last)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2000 * 16 * 64 * 8 / 2


def test_opening_a_model_and_predicting_needs_no_scipy(tmp_path):
    for name in ("LSTM", "embedded", "tokens"):
        rc.save(QUIET[name] if name != "embedded" else network(Stack(Embedding(2), GRU(3))), tmp_path / name)
    np.save(tmp_path / "u.npy", np.ones((4, 2)))
    program = """
import sys
import rnncount as rc
from rnncount.cli.main import main
for name in ("LSTM", "embedded", "tokens"):
    rc.predict(rc.load(name), [0, 1])
    rc.generate(rc.load(name), [0, 1], 2)
rc.Runner(rc.load("paper")).step([3, 4])
assert main(["predict", "paper", "u.npy"]) == 0
assert "scipy" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True, stdout=subprocess.DEVNULL)
