"""The cells from which imported networks are built: their gradients, and what padding and masks do to them."""

import numpy as np
import pytest
from helpers import assert_close
from hypothesis import given
from hypothesis import strategies as st

import rnncount as rc
from rnncount.rnn.activations import LAYER_ACTIVATIONS
from rnncount.rnn.cells import (
    GRU,
    LSTM,
    Bidirectional,
    Dense,
    Elman,
    Embedding,
    KerasGRU,
    KerasLSTM,
    Masked,
    Norm,
    Pointwise,
    Stack,
    TiedStack,
)  # fmt: skip

T, B, I = 5, 3, 3
BOTH = Bidirectional(GRU(2), LSTM(1))
CELLS = [
    *(Dense(2, name) for name in LAYER_ACTIVATIONS),
    Stack(Pointwise(I, "tanh"), Norm(I), Norm(I, 0.1, [0, 1, 2], [1, 2, 3])),
    rc.cells.KerasRNN(2, "selu"),
    KerasLSTM(2, "elu", "hard_sigmoid"),
    KerasGRU(2, "softplus", "hard_sigmoid_keras2"),
    KerasGRU(2, reset_after=False),
    KerasGRU(2, reset_after=False, bias=False),
    TiedStack(Embedding(2), Elman(2)),
    Masked(LSTM(2)),
    Masked(GRU(2), repeat=False),
    BOTH,
    *(Bidirectional(Elman(2), GRU(2), merge, final=merge == "mul") for merge in ("sum", "ave", "mul")),
    Masked(Stack(BOTH, Elman(2))),
    Masked(BOTH, repeat=False),
]


def run(cell, p, u, live=None, state=None):
    state = np.zeros((u.shape[1], cell.n_state)) if state is None else state
    return cell.run(p, state, u, np.zeros((*u.shape[:2], 0)), True, live)


@pytest.mark.parametrize("cell", CELLS, ids=repr)
def test_the_backward_pass_against_finite_differences(cell):
    rng = np.random.default_rng(0)
    shapes = cell.shapes(I, I)
    shapes |= {"W_out": (I, cell.n_out), "u": (T, B, I), "state": (B, cell.n_state)}
    point = {name: rng.normal(size=shape) for name, shape in shapes.items()}
    live = (np.arange(T)[:, None] < [5, 4, 2])[..., None]
    unmasked = np.ones((T, B, 1))
    unmasked[[0, 2, 3], [0, 0, 1]] = not isinstance(cell, Masked)
    d_outs = live * rng.normal(size=(T, B, cell.n_out))

    def forward(x):
        return run(cell, x, unmasked * x["u"], live, x["state"])

    grads = {name: np.zeros(shape) for name, shape in shapes.items()}
    grads["state"], grads["u"] = forward(point)[2](np.zeros((B, cell.n_state)), d_outs, grads)
    for name, array in point.items():
        nudge = 1e-6 * rng.normal(size=array.shape)
        up, down = (np.sum(d_outs * forward(point | {name: array + sign * nudge})[1]) for sign in (1, -1))
        assert (up - down) / 2 == pytest.approx(np.sum(grads[name] * nudge), rel=1e-5, abs=1e-13), name


@pytest.mark.parametrize("cell", [BOTH, Bidirectional(GRU(2), GRU(2), final=True), Masked(BOTH)], ids=repr)
@given(lengths=st.lists(st.integers(1, 6), min_size=1, max_size=4))
def test_each_trial_is_read_to_its_own_length(cell, lengths):
    rng = np.random.default_rng(0)
    net = rc.CellNetwork(cell, cell.init(rng, I))
    trials = [rng.normal(size=(length, I)) for length in lengths]
    for trial, y in zip(trials, rc.predict(net, trials), strict=True):
        assert_close({"y": y}, {"y": run(cell, net.params, trial[:, None])[1][:, 0]}, 1e-12)


@pytest.mark.parametrize("cell", [LSTM(2), BOTH], ids=repr)
@given(kept=st.lists(st.booleans(), min_size=1, max_size=6).filter(any))
def test_a_masked_step_is_as_if_it_were_not_there(cell, kept):
    rng = np.random.default_rng(0)
    p, u = cell.init(rng, I), rng.normal(size=(len(kept), 1, I))
    u[np.logical_not(kept)] = 7
    assert_close({"y": run(Masked(cell, 7), p, u)[1][kept]}, {"y": run(cell, p, u[kept])[1]}, 1e-12)


def test_what_needs_a_single_step_is_refused_by_cause():
    net = rc.CellNetwork(BOTH, BOTH.init(np.random.default_rng(0), I))
    for work in (lambda: rc.Runner(net), lambda: rc.fixed_points(net, np.zeros(I), np.zeros((1, net.n_state)))):
        with pytest.raises(rc.InputError, match="both ends"):
            work()


@pytest.mark.parametrize(
    "cell", [cell for cell in CELLS[len(LAYER_ACTIVATIONS) - 1 :] if not cell.whole_trials], ids=repr
)
def test_a_runner_gives_what_a_whole_run_does(cell):
    rng = np.random.default_rng(0)
    net = rc.CellNetwork(cell, cell.first_weights(rng, I, I, {}), n_inputs=I)
    u = rng.integers(I, size=T) if net.meaning.tokens else rng.normal(size=(T, I)) * [[1], [0], [1], [1], [0]]
    runner = rc.Runner(net)
    assert_close({"y": np.array([runner.step(row) for row in u])}, {"y": rc.predict(net, u)}, 1e-12)


def test_a_new_tied_network_has_one_table():
    cell = TiedStack(Embedding(2), Elman(2, bias=False))
    tokens = np.arange(T * B).reshape(T, B) % I
    net = rc.train(rc.recipe("general", epochs=1, trials_per_epoch=4), rc.Task(tokens, tokens), cell=cell).network
    assert sorted(net.params.keys() - {"b_out"}) == ["1.W_hh", "1.W_ih", "W_out"] and rc.check_cell(cell).ok


def test_a_mask_value_matches_padding_of_float32_in_a_network_of_float64():
    cell = Masked(GRU(2), -99.9)
    net = rc.CellNetwork(cell, cell.init(np.random.default_rng(0), 1))
    y = rc.predict(net, np.array([[1], [-99.9]], np.float32))
    assert net.dtype == np.float64 and np.array_equal(y[1], y[0])
