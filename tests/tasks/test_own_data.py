"""`analyze` and its report on a user's data: in its own units, with one answer a trial, or as a stream of tokens."""

import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from helpers import is_drawn

import rnncount as rc
from rnncount.plots.report import write_report
from rnncount.plots.sections import report_of, task_drawings

BRIEF = rc.recipe("general", n_neurons=5, epochs=1, trials_per_epoch=8, batch_size=4)


def page_and_trials(study, folder):
    """The report's text, and the panels of its first example."""
    write_report(report_of(study, "net"), folder)
    figure = next(task_drawings(study)).draw()
    assert is_drawn(figure)
    return (folder / "report.html").read_text("utf-8"), *figure.axes[:2]


@pytest.mark.parametrize("kind", [{"activation": "tanh", "spectral_radius": 0.5}, {"cell": "gru"}], ids=["rate", "gru"])
def test_a_network_that_standardises_is_studied_in_the_users_units(no_rendering, tmp_path, kind):
    u = np.random.default_rng(0).normal(1000, 50, (12, 8, 1))
    task = rc.Task(u, 3 * u - 8000)
    net = rc.train(BRIEF.replace(standardise=True, **kind), task).network
    study = rc.analyze(net, task, starts=5)
    median = study.inputs["median"]
    assert median == pytest.approx(np.median(u))
    points = study.fixed_points["median"]
    rest = rc.simulate(net, median[None], 2000, noise=np.zeros((2000, 1, net.n_noise))).y[-1]
    np.testing.assert_allclose(points[points.stable].y, rest, rtol=1e-4)

    page, inputs, readout = page_and_trials(study, tmp_path)
    assert f"Answering with the mean, the loss is {study.score.baseline.loss:.4g}" in page
    assert np.array_equal(inputs.lines[0].get_ydata(), u[:, 0, 0])
    assert readout.lines[0].get_ydata() == pytest.approx(-5000, abs=1000)


def test_a_counting_network_that_standardises_gets_the_general_study():
    net = rc.train(rc.Settings(n_neurons=5, dt_ms=50, stages=(1,), epochs=1, standardise=True)).network
    assert rc.analyze(net, starts=2).score.trials.n_trials == 45


def test_trials_with_one_label_each_are_drawn_to_their_own_ends(no_rendering, tmp_path):
    rng = np.random.default_rng(0)
    task = rc.Task.from_trials([rng.normal(size=(n, 2)) for n in (3, 9, 5, 7)], [2, 0, 1, 2], last=True)
    study = rc.analyze(rc.train(BRIEF.replace(cell="gru"), task).network, task, starts=5)
    page, inputs, readout = page_and_trials(study, tmp_path)
    assert "the commonest label" in page and "50.0% are right" in page and "on your own trials" in page
    assert inputs.lines[0].get_xdata().tolist() == [1, 2, 3]
    marked = np.isfinite([line.get_ydata() for line in readout.lines[3:]])
    assert np.argwhere(marked).tolist() == [[2, 2]]  # the label 2, at the third step


def test_a_bidirectional_network_has_examples_that_ignore_padding_and_no_fixed_points(no_rendering, tmp_path):
    task = rc.Task.from_trials([np.ones((n, 2)) for n in (3, 9, 5, 7)], [1.0, 2.0, 3.0, 4.0], last=True)
    cell = rc.cells.Bidirectional(rc.cells.GRU(3), rc.cells.GRU(3))
    net = rc.train(rc.recipe("general", epochs=1, trials_per_epoch=4), task, cell=cell).network
    study = rc.analyze(net, task)
    np.testing.assert_allclose(study.trace.y[:3, 0], rc.predict(net, np.ones((3, 2)), last=False), atol=1e-6)
    assert not study.fixed_points and "principal components" in page_and_trials(study, tmp_path)[0]


def test_a_text_is_studied_in_the_networks_alphabet(no_rendering, tmp_path):
    text = "the cat sat on the mat, and so on. " * 12
    net = rc.train(BRIEF.replace(cell="gru"), rc.Task.from_stream(text[:-1], text[1:], 4)).network
    other = "a cat and a hat at a mat" * 12
    study = rc.analyze(net, rc.Task.from_stream(other[:-1], other[1:], 4), starts=5)
    assert list(study.fixed_points) == ["the character “a”"]
    assert study.inputs["the character “a”"].argmax() == net.meaning.alphabet.index("a")
    page, _, readout = page_and_trials(study, tmp_path)
    assert "On a stream of 287 steps" in page and "the commonest label" in page
    likeliest, labels = (line.get_ydata() for line in readout.lines)
    assert np.array_equal(likeliest, study.trace.y[:60, 0].argmax(axis=1))
    assert "".join(net.meaning.alphabet[int(label)] for label in labels) == other[1:61]


def test_a_large_vocabulary_is_studied_without_holding_every_logit(no_rendering, tmp_path, monkeypatch):
    monkeypatch.setattr("rnncount.tasks.study._MOST_OUTPUTS", 100_000)
    monkeypatch.setattr("rnncount.rnn.scoring._STRETCH_VALUES", 100_000)
    rng = np.random.default_rng(0)
    words = rng.integers(2000, size=2001)
    task = rc.Task.from_stream(words[:-1], words[1:], 8, n_tokens=2000)
    cell = rc.cells.Stack(rc.cells.Embedding(2), rc.cells.Elman(3))
    net = rc.CellNetwork(cell, {**cell.init(rng, 2000), "W_out": rng.normal(size=(2000, 3))})
    rc.analyze(net, rc.Task.from_stream(words[:8], words[1:9], 2, n_tokens=2000), starts=1)  # imports are not counted
    tracemalloc.start()
    study = rc.analyze(net, task, starts=2)
    report = report_of(study, "net")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2000 * 2000 * 8 / 4
    write_report(report, tmp_path)
    assert "On a stream of 2,000 steps" in (tmp_path / "report.html").read_text("utf-8")
    assert (tmp_path / "metrics.json").stat().st_size < 5000


def test_training_and_scoring_a_gru_need_no_scipy():
    program = """
import sys
import numpy as np
import rnncount as rc
task = rc.Task(np.ones((5, 4, 2)), np.ones((5, 4, 1)))
rc.evaluate(rc.train(rc.recipe("general", cell="gru", n_neurons=3, epochs=1, trials_per_epoch=4), task).network, task)
assert "scipy" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)
