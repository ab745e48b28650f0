import csv
import itertools
import os
import sys
from concurrent.futures import Executor, Future

import numpy as np
import pytest
from helpers import SMALL

import rnncount as rc
from rnncount.plots.sweeps import claims_held, spread_over_seeds
from rnncount.sweeps.results import tally

TINY = rc.recipe("general", n_neurons=4, epochs=1, trials_per_epoch=4, batch_size=4)
pytestmark = pytest.mark.usefixtures("few_test_trials")


@pytest.fixture
def few_test_trials(monkeypatch):
    monkeypatch.setattr("rnncount.tasks.scoring.TEST_TRIALS", 20)


class AtOnce(Executor):
    def __init__(self):
        self.seeds = []

    def submit(self, function, settings):
        self.seeds.append(settings["seed"])
        future = Future()
        future.set_result(function(settings))
        return future


def copying(rng, n_trials):
    inputs = rng.random((5, n_trials, 1))
    return rc.Task(inputs, inputs)


def rows_of(path):
    with open(path, newline="") as file:
        return list(csv.DictReader(file))


def test_a_failed_run_does_not_end_the_sweep(tmp_path):
    result = rc.sweep(SMALL, [0], {"learning_rate": [1e30, 1e-3]}, out=tmp_path, executor=AtOnce())
    failed, finished = rows_of(tmp_path / "runs.csv")
    assert failed["status"] == "failed" and "diverged" in failed["error"]
    assert (finished["status"], finished["learning_rate"], finished["version"]) == ("ok", "0.001", rc.__version__)
    assert (finished["claim_generalises"], finished["verdict_generalises"]) == ("False", "failed")
    assert {(t.condition, t.seeds) for t in result.tallies} == {("learning_rate=1e+30", 0), ("learning_rate=0.001", 1)}


def test_a_claim_is_tallied_over_the_runs_that_judged_it():
    def row(**figures):
        return {"condition": "c", "status": "ok", **figures}

    rows = [
        row(claim_generalises=True, verdict_generalises="held"),
        row(claim_generalises=True, verdict_generalises="uninformative"),
        row(claim_generalises=False),
        row(),
        row(status="failed"),
    ]
    (found,) = tally(rows)
    assert (found.held, found.seeds, found.uninformative) == (1, 3, 1)
    assert (found.low, found.high) == pytest.approx((0.061, 0.792), abs=1e-3)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"vary": {"dt_ms": [25, 30]}}, "does not divide"),
        ({"vary": {"batchsize": [1]}}, "nearest is 'batch_size'"),
        ({"vary": {"epochs": "35"}}, "needs a list"),
        ({"vary": {"epochs": itertools.count(1)}}, "epochs alone lists more"),
        ({"vary": dict.fromkeys(["epochs", "batch_size", "check_every"], range(1, 201))}, "has 8,000,000"),
        ({"seeds": 10}, "needs a list"),
        ({"seeds": [-1]}, "at least 0"),
        ({"task": "flip-flip"}, "nearest is 'flip-flop'"),
        ({"task": "flip-flop"}, "stages = .* has no effect"),
        ({"settings": TINY, "task": copying, "vary": {"loss": ["squared", "cross_entropy"]}}, "labels"),
        ({"settings": TINY, "task": rc.tasks.FlipFlop(), "vary": {"dt_ms": [20, 10]}}, "the task has dt_ms = 20"),
        ({"measure": lambda net, task: 0}, "function of one argument"),
        ({"measure": "accuracy"}, "function of one argument"),
    ],
)
def test_bad_arguments_are_refused_before_anything_runs(tmp_path, arguments, message):
    executor = AtOnce()
    with pytest.raises(rc.InputError, match=message):
        rc.sweep(**{"settings": SMALL, "seeds": [0], **arguments}, executor=executor, out=tmp_path / "new")
    assert not executor.seeds and not os.listdir(tmp_path)


def test_a_standard_task_is_scored_as_it_would_be_alone():
    result = rc.sweep(TINY, [0, 1, 2], {"dt_ms": [50, 100]}, task="perceptual-decision", executor=AtOnce())
    alone = rc.score(rc.train(TINY.replace(seed=2, dt_ms=100), "perceptual-decision").network)
    assert (result.rows[-1]["accuracy"], result.rows[-1]["scored_loss"]) == (alone.accuracy, alone.loss)
    losses = [row["scored_loss"] for row in result.rows[3:]]
    found = [spread for spread in result.spreads if spread.column == "scored_loss"][-1]
    assert (found.condition, found.column, found.seeds, result.tallies) == ("dt_ms=100.0", "scored_loss", 3, [])
    expected = [np.mean(losses), np.std(losses, ddof=1), *sorted(losses)]
    assert [found.mean, found.std, found.least, found.median, found.most] == pytest.approx(expected)


def test_a_local_function_can_be_the_task_and_the_measure():
    with pytest.warns(UserWarning, match="take turns in this process"):
        result = rc.sweep(TINY, [3], task=lambda rng, n: copying(rng, n), measure=lambda net: net.W[0, 1], workers=2)
    assert result.rows[0]["measure"] == rc.train(TINY.replace(seed=3), copying).network.W[0, 1]


@pytest.mark.parametrize(
    ("measure", "message"),
    [(lambda net: 1 / 0, "ZeroDivision"), (lambda net: net.W, "shape (4, 4)"), (lambda net: {"seed": 1}, "'seed'")],
)
def test_a_bad_measure_fails_its_run_by_cause(measure, message):
    (row,) = rc.sweep(TINY, [0], task=copying, measure=measure, executor=AtOnce()).failed
    assert message in row["error"] and row["seed"] == 0


def test_workers_are_kept_and_one_that_dies_is_replaced(tmp_path, monkeypatch):
    (tmp_path / "own_task.py").write_text("""
import os, pathlib, warnings
import rnncount as rc

def task(rng, n_trials):
    if n_trials == 3:
        os._exit(7)
    if n_trials < 5:
        print("this is no reply")
        warnings.warn("from a worker")
        pathlib.Path(f"pid {os.getpid()}").touch()
    inputs = rng.random((5, n_trials, 1))
    return rc.Task(inputs, inputs)
""")
    (tmp_path / "random.py").write_text("raise SystemExit('the wrong random')")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    task = __import__("own_task").task
    with pytest.warns(UserWarning, match="from a worker"):
        result = rc.sweep(TINY, [0], {"batch_size": [3, 2, 4]}, task=task, measure=lambda net: net.W[0, 1], workers=1)
    del sys.modules["own_task"]
    assert [row.get("error") for row in result.rows] == ["its process ended with code 7", None, None]
    assert result.rows[2]["measure"] == rc.train(TINY, copying).network.W[0, 1]
    assert len(list(tmp_path.glob("pid *"))) == 1


def test_the_command_takes_a_file_of_trials_and_notices_when_it_changes(cli, no_rendering, monkeypatch):
    monkeypatch.setattr("rnncount.sweeps.workers._can_be_sent", lambda run: False)  # spares starting a worker
    np.savez("trials.npz", inputs=np.ones((3, 1)), targets=np.ones((5, 3, 1)))
    result = cli("sweep --task trials.npz --n-neurons 4 --epochs 1 --seeds 0-1 --workers 1 --out s")
    assert result.code == 0 and "scored_loss" in result.out
    assert sorted(os.listdir("s")) == ["runs.csv", "spread.csv", "spread.png", "sweep.json"]
    assert "3 runs, 0 failed" in cli("sweep --resume --seeds 2 --out s").out
    np.savez("trials.npz", inputs=np.ones((3, 1)), targets=np.zeros((5, 3, 1)))
    assert "the task's trials have changed" in cli("sweep --resume --out s").err


def test_a_plot_of_nothing_names_the_cause():
    with pytest.raises(rc.InputError, match="only a sweep that judges the counting claims"):
        claims_held([])
    with pytest.raises(rc.InputError, match="no run of the sweep has finished"):
        spread_over_seeds([])
