"""Padding never counts, nothing is guessed from a shape, and no stated or inherited value is lost."""

import functools
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers import assert_close, assert_identical, random_network
from hypothesis import given, settings
from hypothesis import strategies as st
from own_cells import Adapting

import rnncount as rc
from rnncount.core import runs
from rnncount.core.modelfile import read_model
from rnncount.rnn import scoring
from rnncount.rnn.cells import GRU, LSTM, Current, Elman, Embedding, Rate, Stack
from rnncount.rnn.optimiser import Optimiser
from rnncount.settings import TrainerSettings

BRIEF = rc.recipe("general", epochs=2, trials_per_epoch=8, batch_size=4)
RNG = np.random.default_rng(0)
TASK = rc.Task(RNG.normal(size=(6, 4, 2)), RNG.random((6, 4, 1)))


def network(cell, n_inputs, n_outputs=2):
    rng = np.random.default_rng(0)
    return rc.CellNetwork(cell, {**cell.init(rng, n_inputs), "W_out": rng.normal(size=(n_outputs, cell.n_out))})


def scaled_error(y, target, mask, k=1):
    """A mean over every entry, as the docs of 0.3 wrote one."""
    weight = k * (1 if mask is None else mask) / y.size
    return np.sum(weight * (y - target) ** 2), 2 * weight * (y - target)


@settings(max_examples=40)
@given(
    st.sampled_from(["squared", "cross_entropy", "binary_cross_entropy", "poisson", scaled_error]),
    st.sampled_from(["bptt", "readable", "truncated", "checkpointed", "rtrl", "local"]),
    st.sampled_from(["rate", "gru", "current"]),
    st.sampled_from([0, 2, 4]),
    st.integers(1, 9),
)
def test_masked_steps_at_the_end_change_no_score_gradient_or_weight(loss, method, cell, update_every, extra):
    rng = np.random.default_rng(extra)
    inputs = rng.normal(size=(5 + extra, 4, 2))
    targets = rng.integers(3, size=(5 + extra, 4)) if loss == "cross_entropy" else rng.random((5 + extra, 4, 2))
    mask = rng.random((5 + extra, 4)) * (np.arange(5 + extra)[:, None] < [5, 3, 5, 2])
    short, padded = (rc.Task(inputs[:n], targets[:n], mask[:n]) for n in (5, None))
    how = {"method": method, "rate_penalty": 0.1, "weight_l2": 1e-3, **({"window": 2} if method == "truncated" else {})}
    plan = BRIEF.replace(n_neurons=3, dtype="float64", update_every=update_every, **how)
    cell = "rate" if method in ("rtrl", "local") else cell

    first, second = (rc.train(plan, task, cell=cell, loss=loss) for task in (short, padded))
    assert_identical(first.network.params, second.network.params)
    assert np.array_equal(first.losses, second.losses)
    net = first.network
    assert rc.score(net, short, loss=loss).loss == pytest.approx(rc.score(net, padded, loss=loss).loss)
    found = [
        rc.loss_and_gradients(net, t.inputs, t.targets, mask=t.mask, loss=loss, rng=0, **how) for t in (short, padded)
    ]
    assert found[0][0] == pytest.approx(found[1][0])
    assert_close(found[0][1], found[1][1], 1e-9)


def test_an_untrained_classifier_scores_chance_however_long_the_longest_trial():
    net = network(GRU(3), 1).replace(W_out=np.zeros((2, 3)))
    task = rc.Task.from_trials([np.ones((n, 1)) for n in (10, 10, 1000)], [0, 1, 1], last=True)
    assert rc.score(net, task).loss == pytest.approx(np.log(2))


def test_a_window_in_which_nothing_counts_moves_no_weight():
    steps = []
    task = rc.Task(TASK.inputs, TASK.targets, mask=np.isin(np.arange(6), [0, 5]))
    step = Optimiser.step
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Optimiser, "step", lambda *given: steps.append(step(*given)))
        rc.train(BRIEF.replace(epochs=1, trials_per_epoch=4, update_every=2), task, cell=GRU(2))
    assert len(steps) == 2


TOKENS = RNG.integers(4, size=(20, 4))


@pytest.mark.parametrize("cell", [GRU(3), Stack(Embedding(2), GRU(3)), "rate"], ids=repr)
def test_a_network_that_takes_tokens_reads_them_whatever_their_shape(cell, tmp_path):
    rc.train(BRIEF.replace(epochs=1, n_neurons=3), rc.Task(TOKENS, TOKENS), cell=cell, out=tmp_path)
    net = rc.load(tmp_path)
    written_out = np.eye(4)[TOKENS]
    expected = rc.simulate(net, written_out, 20, rng=0)
    for u in (TOKENS, TOKENS[..., None]):
        np.testing.assert_allclose(rc.simulate(net, u, 20, rng=0).y, expected.y, atol=1e-6)
        np.testing.assert_allclose(rc.lesion_effect(net, u, [0]).control, expected.y, atol=1e-6)
        np.testing.assert_allclose(rc.pulse_effect(net, u, 1, at_ms=0, duration_ms=1).control, expected.y, atol=1e-6)
    exponents = [rc.lyapunov(net, u, expected.state[0, 0], 4) for u in (TOKENS[:4, 0], written_out[:4, 0])]
    np.testing.assert_allclose(*exponents)


def test_an_embedding_says_that_a_network_takes_tokens():
    assert rc.simulate(network(Stack(Embedding(2), GRU(3)), 4), TOKENS, 20).y.shape == (20, 4, 2)


COUNTS = RNG.poisson(200, 300)
GAPPY = RNG.poisson(20, 300)


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: rc.simulate(network(GRU(3), 4), TOKENS, 20), r"u\[..., None\].*astype\(float\)"),
        (lambda: rc.lesion_effect(network(GRU(3), 4), TOKENS, [0]), r"u\[..., None\].*astype\(float\)"),
        (lambda: rc.lyapunov(network(GRU(3), 4), TOKENS[0], np.zeros(3), 4), r"u\[:, None\].*astype\(float\)"),
        (lambda: rc.simulate(network(GRU(3), 1), np.ones((50, 1)), 50), r"u\[:, None\].*u\[None\]"),
        (lambda: rc.Task(TOKENS[:4], TOKENS[:4]), r"n_tokens.*astype\(float\)"),
        (lambda: rc.Task(TOKENS[..., None], TOKENS), r"n_tokens.*astype\(float\)"),
        (lambda: rc.Task.from_stream(COUNTS[:-1], COUNTS[1:], 4), r"n_tokens.*astype\(float\)"),
        (lambda: rc.train(BRIEF, rc.Task.from_stream(GAPPY[:-1], GAPPY[1:], 4)), r"never occur.*astype\(float\)"),
        (lambda: rc.score(rc.load("paper"), rc.Task(TOKENS % 2, TASK.targets[[0] * 20])), "made for values"),
    ],
)
def test_an_array_with_two_readings_is_refused_with_both_spellings(attempt, message):
    with pytest.raises(rc.InputError, match=message):
        attempt()


def test_each_spelling_gives_its_own_reading():
    net, series = network(GRU(3), 1), RNG.normal(size=(50, 1))
    assert rc.simulate(net, series[:, None], 50).y.shape == (50, 1, 2)
    assert np.array_equal(rc.simulate(net, series[None], 50).y[:49], rc.simulate(net, series, 49).y)
    assert rc.Task(TOKENS[..., None], TOKENS, n_tokens=4).inputs.shape == (20, 4, 4)
    assert rc.Task.from_stream(COUNTS[:-1].astype(float), COUNTS[1:].astype(float), 4).n_inputs == 1


def test_a_rare_class_and_an_unseen_word_have_room():
    def rare(rng, n_trials):
        return rc.Task(np.ones((n_trials, 1)), np.full((3, n_trials), 1 if n_trials > 100 else 4), n_classes=5)

    assert rc.train(BRIEF, rare, cell=GRU(2)).network.n_outputs == 5
    net = rc.train(BRIEF, rc.Task(TOKENS, TOKENS), validation=rc.Task(TOKENS + 1, TOKENS + 2), cell=GRU(2)).network
    assert (net.n_inputs, net.n_outputs) == (5, 6)
    assert rc.score(net, rc.Task(TOKENS, TOKENS, n_tokens=5)).accuracy >= 0


class Tunable(Elman):
    """Its constants are where no description of its attributes would see them."""

    def __init__(self, f=np.tanh, gain=1.0):
        super().__init__(3, "linear")
        self.exact_gradient = False
        self._constants = {"f": f, "gain": gain}

    def step(self, p, state, u, xi):
        h, _, back = super().step(p, state, u, xi)
        h = self._constants["gain"] * self._constants["f"](h)
        return h, h, back


def sweep(out, **given):
    with ThreadPoolExecutor(1) as executor:
        return rc.sweep(BRIEF, [0], task=TASK, out=out, executor=executor, **given)


@pytest.mark.parametrize("other", [Tunable(np.sin), Tunable(gain=1.001), Tunable(lambda h: np.tanh(h).clip(-0.99, 1))])
def test_another_cell_is_told_by_what_it_computes(tmp_path, other):
    same = Tunable(lambda h: np.sinh(h) / np.cosh(h))
    net = rc.train(BRIEF, TASK, cell=Tunable(), out=tmp_path / "run").network
    rows = sweep(tmp_path / "sweep", cell=Tunable()).rows
    for attempt in (
        lambda cell: rc.load(tmp_path / "run", cell=cell),
        lambda cell: rc.train(BRIEF, TASK, cell=cell, out=tmp_path / "run", resume=True),
        lambda cell: rc.train(BRIEF, TASK, cell=cell, init=net),
        lambda cell: sweep(tmp_path / "sweep", cell=cell),
    ):
        attempt(same)
        with pytest.raises(rc.InputError, match="does not compute|differs from|cell has changed"):
            attempt(other)
    assert sweep(tmp_path / "sweep", cell=same).rows == rows


def test_other_bounds_may_run_a_model_but_not_resume_it(tmp_path):
    rc.train(BRIEF, TASK, cell=Adapting(3), out=tmp_path)
    other = Adapting(3)
    other.bounds = lambda p: {"gain": (0.1, np.inf)}
    rc.load(tmp_path, cell=other)
    with pytest.raises(rc.InputError, match="other bounds"):
        rc.train(BRIEF, TASK, cell=other, out=tmp_path, resume=True)


@pytest.mark.parametrize(
    "make", [lambda k: functools.partial(scaled_error, k=k), lambda k: lambda *a: scaled_error(*a, k)]
)
def test_another_loss_is_told_by_what_it_computes(tmp_path, make):
    for attempt in (
        lambda loss: rc.train(BRIEF, TASK, cell=GRU(2), loss=loss, out=tmp_path / "run", resume=True),
        lambda loss: sweep(tmp_path / "sweep", cell=GRU(2), loss=loss),
    ):
        attempt(make(1))
        attempt(make(1))
        with pytest.raises(rc.InputError, match="another loss|loss has changed"):
            attempt(make(100))


def test_a_network_to_start_from_keeps_what_the_user_did_not_restate():
    first = BRIEF.replace(n_neurons=4, dt_ms=50, noise_std=0.2, feedback=False, dale=False, dtype="float64")
    counts = rc.Task(TASK.inputs, RNG.poisson(2, (6, 4, 1)).astype(float))
    init = rc.train(first.replace(loss="poisson"), counts).network
    net = rc.train(BRIEF, counts, init=init).network
    assert (net.dt_ms, net.noise_std, net.dtype, net.W_fb.any()) == (50, 0.2, np.float64, False)
    assert net.provenance["settings"]["loss"] == "poisson" and not net.cell.dale
    changed = rc.train(BRIEF.replace(dt_ms=10, feedback=True), counts, init=init).network
    assert changed.dt_ms == 10 and changed.W_fb.any()


def test_a_learned_start_is_refused_beside_the_tasks_own_and_works_on_the_rate_network():
    with pytest.raises(rc.InputError, match="learn_start = True has no effect on a task that gives"):
        rc.train(BRIEF.replace(learn_start=True), rc.Task(TASK.inputs, TASK.targets, r0=np.ones(2)), cell=GRU(2))
    net = rc.train(BRIEF.replace(learn_start=True, n_neurons=3, activation="tanh"), TASK).network.astype(float)
    assert net.params["start"].all() and np.array_equal(rc.simulate(net, [[0.0, 0.0]], 3).r0[0], net.params["start"])
    grads = rc.loss_and_gradients(net, TASK.inputs, TASK.targets, rng=0)[1]
    rc.assert_gradients(lambda p: rc.score(net.replace(**p), TASK).loss, net.params, grads)


def test_a_cells_name_means_its_class():
    assert rc.train(BRIEF, TASK, cell="elman").network.cell.activation == Elman(1).activation == "tanh"
    assert rc.train(BRIEF.replace(activation="relu"), TASK, cell="elman").network.cell.activation == "relu"


def test_a_setting_is_judged_by_its_owner():
    assert rc.train(BRIEF.replace(dt_ms=200), TASK, cell=GRU(2)).network.dt_ms == 200
    assert rc.train(BRIEF, TASK, cell=GRU(2)).network.dt_ms is None
    with pytest.raises(rc.InputError, match="above tau_ms"):
        rc.train(BRIEF.replace(dt_ms=200), TASK)
    for noise_std in (0.05, 0.06):  # the first is the recipe's own value
        with pytest.raises(rc.InputError, match="has no effect on GRU"):
            rc.train(BRIEF.replace(noise_std=noise_std), TASK, cell=GRU(2))
    with pytest.raises(rc.InputError, match="noise_std = 0.0, but Adapting"):
        rc.train(BRIEF.replace(noise_std=0), TASK, cell=Adapting(2))


def test_the_rate_network_is_a_cell_like_any_other():
    assert rc.check_cell(Rate(3, activation="tanh", tonic_std=0.1, tau_ms=[30, 50, 90]))
    by_name = rc.train(BRIEF.replace(n_neurons=5), TASK).network
    as_object = rc.train(BRIEF, TASK, cell=Rate(5, noise_std=0.05, spectral_radius=1.2, tonic_std=0.1)).network
    assert isinstance(as_object, rc.Network) and isinstance(by_name, rc.CellNetwork)
    assert_identical(by_name.params, as_object.params)
    net = random_network(RNG, tonic=True, b_out=[0.3], dt_ms=30, noise_std=0.1)
    plain = rc.CellNetwork(net.cell, net.params)
    found = [rc.loss_and_gradients(each, TASK.inputs, TASK.targets, rng=0, r0=np.ones(6))[1] for each in (net, plain)]
    assert_close(*found, 1e-13)


class Clipped(Elman):
    def __init__(self, top, right=False):
        super().__init__(3, "linear")
        self.top, self.right = top, right

    def step(self, p, state, u, xi):
        h, _, linear_back = super().step(p, state, u, xi)
        slope = (h > 0) & ((h < self.top) | (not self.right))
        r = np.clip(h, 0, self.top)
        return r, r, lambda d_state, d_out, grads: linear_back(slope * d_state, slope * d_out, grads)


def test_a_slope_that_forgets_a_clip_is_found_at_another_scale_or_on_the_trials():
    assert rc.check_cell(Clipped(6, right=True)) and rc.check_cell(Clipped(6)).outcome == "wrong"
    large = rc.Task(1e6 * TASK.inputs, TASK.targets)
    assert rc.check_cell(Clipped(1e5))
    rc.train(BRIEF, large, cell=Clipped(1e5, right=True))
    with pytest.raises(rc.InputError, match="from the task's own trials"):
        rc.train(BRIEF, large, cell=Clipped(1e5))


def test_a_wrong_slope_of_a_loss_is_refused_though_its_first_window_is_masked():
    def uphill(y, target, mask):
        value, slope = scaled_error(y, target, mask)
        return value, -slope

    task = rc.Task(TASK.inputs, TASK.targets, mask=np.arange(6) > 3)
    with pytest.raises(rc.InputError, match="uphill is not the slope"):
        rc.train(BRIEF.replace(update_every=2), task, loss=uphill)
    uphill.exact_gradient = False
    rc.train(BRIEF, task, loss=uphill)


@given(st.integers(1, 40))
def test_a_streams_score_does_not_depend_on_its_pieces(n_trials):
    series = np.sin(np.arange(102.0) / 5)
    net = network(LSTM(3), 1, 1)
    whole = rc.simulate(net, series[:-1, None, None], 101).y.ravel()
    found = rc.score(net, rc.Task.from_stream(series[:-1], series[1:], n_trials))
    assert found.loss == pytest.approx(np.mean((whole - series[1:]) ** 2))
    assert found.baseline.rmse == pytest.approx(np.sqrt(np.mean(np.diff(series) ** 2)))


def test_scoring_holds_a_stretch_of_logits_and_gives_the_same_figures(monkeypatch):
    text = RNG.integers(500, size=2001)
    task = rc.Task.from_stream(text[:-1], text[1:], 4, n_tokens=500)
    net = network(GRU(2), 500, 500)
    whole = rc.score(net, task)
    monkeypatch.setattr(scoring, "_STRETCH_VALUES", 20_000)
    tracemalloc.start()
    found = rc.score(net, task)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < whole.y.nbytes / 5
    assert (found.loss, found.accuracy) == pytest.approx((whole.loss, whole.accuracy))
    np.testing.assert_allclose(found.y, whole.y)


@pytest.mark.parametrize("task", [rc.Task.from_stream(TOKENS.ravel()[:-1], TOKENS.ravel()[1:], 6), "flip-flop"])
@pytest.mark.parametrize(("cell", "saves"), [("rate", 3), ("current", 5), ("lstm", 8)])
def test_an_interrupt_within_an_epoch_resumes_from_there_to_the_same_bits(tmp_path, monkeypatch, task, cell, saves):
    plan = BRIEF.replace(cell=cell, n_neurons=3, dt_ms=100, update_every=5, trials_per_epoch=12)
    whole = rc.train(plan, task)
    save, count = runs.write_model, iter(range(100))

    def interrupted(*given):
        save(*given)
        if next(count) == saves:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(runs, "CHECKPOINT_SECONDS", 0)
        patch.setattr(runs, "write_model", interrupted)
        rc.train(plan, task, out=tmp_path)
    saved = read_model(tmp_path / "checkpoint.npz")
    assert (saved.meta["rounds_done"], saved.arrays["adam/t"]) == (0, saves)
    resumed = rc.train(plan, task, out=tmp_path, resume=True)
    assert_identical(resumed.network.params, whole.network.params)
    assert np.array_equal(resumed.losses, whole.losses)


def test_a_frozen_weights_gradient_does_not_use_up_the_clipped_length():
    ones = np.ones(2)
    lower, upper = {"w": np.array([1, -np.inf])}, {"w": np.array([1, np.inf])}
    optimiser = Optimiser({"w": ones}, lower, upper, TrainerSettings(clip_norm=1))
    optimiser.step({"w": np.array([1e6, 0.5])}, 0.1)
    assert optimiser.adam.m.tolist() == pytest.approx([0, 0.05])


def too_large_a_gradient():
    u, target = np.zeros((64, 1)), np.zeros((20_000, 64, 1), np.float32)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("rnncount.core.memory._machine_limits", lambda: [8e9])
        rc.loss_and_gradients(network(LSTM(150), 1, 1).astype(np.float32), u, target)


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (too_large_a_gradient, "needs about .* GB"),
        (lambda: rc.Task(TASK.inputs, np.full((6, 4), 2 * 10**9)), "2,000,000,001 classes"),
        (lambda: rc.Task(np.full((6, 4), 2 * 10**9), TASK.targets), "2,000,000,001 tokens"),
        (lambda: rc.Task(TOKENS, TOKENS, n_classes=3), "label 3, but n_classes is 3"),
        (lambda: Current(3, connectivity=np.eye(3)), "connectivity must map names"),
        (lambda: rc.Task(TASK.inputs, TASK.targets, stages=3), "stages must list step counts"),
        (lambda: rc.train(BRIEF, TASK, loss=lambda y, target: (0, y)), "must take three arguments"),
        (lambda: rc.Task.from_stream(np.ones(9), np.ones(9), 2, mask=np.ones(4)), "mask of .* must have as many steps"),
        (lambda: rc.Task.from_trials([np.ones((2, 1)), np.ones((0, 1))], [np.ones(2), []]), "trial 1: it is empty"),
        (lambda: rc.Adam(np.ones(2)).step(np.ones(2), -0.1), "learning_rate must be"),
    ],
)
def test_bad_input_is_named(attempt, message):
    with pytest.raises(rc.InputError, match=message):
        attempt()


def test_no_rank_is_full_rank_and_a_stream_takes_a_mask():
    assert Current(3, rank=None).rank == 0
    task = rc.Task.from_stream(np.ones(5), np.ones(5), 2, mask=[1, 0, 1, 2, 3])
    assert task.mask[..., 0].T.tolist() == [[1, 0, 1], [2, 3, 0]]


def test_a_sweep_varies_cells_and_tasks_as_objects(tmp_path):
    def swept(alpha):
        vary = {"cell": [Adapting(3), Adapting(3, alpha), "gru"], "task": {"mine": TASK, "flips": "flip-flop"}}
        with ThreadPoolExecutor(1) as executor:
            return rc.sweep(BRIEF.replace(dt_ms=100, n_neurons=3), [0], vary, out=tmp_path, executor=executor).rows

    rows = swept(0.9)
    cells = ["Adapting(3)", "Adapting(3) #2", "gru"]
    assert [(row["cell"], row["task"]) for row in rows] == [
        (cell, task) for cell in cells for task in ("mine", "flips")
    ]
    alone = rc.train(BRIEF, TASK, cell=Adapting(3, 0.9)).network
    assert rows[2]["scored_loss"] == rc.score(alone, TASK).loss != rows[0]["scored_loss"]
    assert swept(0.9) == rows
    with pytest.raises(rc.InputError, match="#2 has changed"):
        swept(0.8)


def test_a_softmax_is_never_trained_or_scored_on_one_hot_rows_as_if_they_were_values():
    rng = np.random.default_rng(0)
    inputs, labels = rng.normal(size=(5, 6, 2)), rng.integers(3, size=(5, 6))
    brief = rc.recipe("data", epochs=20, n_neurons=8, standardise=False)
    net = rc.train(brief, rc.Task(inputs, labels)).network
    rows = rc.Task(inputs, np.eye(3)[labels])
    for attempt in (lambda: rc.train(brief, rows, init=net), lambda: rc.score(net, rows)):
        with pytest.raises(rc.InputError, match="argmax"):
            attempt()
    assert rc.train(brief.replace(loss="squared", epochs=60), rows, init=net).network.meaning.answer == "y"
