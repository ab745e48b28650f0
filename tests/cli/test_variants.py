"""Every command takes every variant of the counting task."""

import csv
import json

import numpy as np
import pytest
from helpers import SMALL, SMALL_FLAGS

import rnncount as rc


@pytest.mark.parametrize(
    "flags",
    [
        "--operand-code tuning --strategy larger --inhibitory-gain 0.5",
        "--operand-code log --show-ms 100 --strategy down --practice-epochs 2",
    ],
)
def test_train_evaluate_analyze_and_add(cli, no_rendering, flags):
    assert cli(f"train {SMALL_FLAGS} {flags} --out run").code == 0
    found = json.loads(cli("evaluate run --json --left 2 --right 7").out)
    answer, counts = (-5, 7) if "down" in flags else (9, 2)
    assert found["error"][0][0] == pytest.approx(abs(found["answer"][0][0] - answer), abs=1e-4)
    assert found["counts"] == [[counts]]
    assert ("by the number of counts" in cli("evaluate run").out) == ("larger" in flags)
    assert ("2 - 7 = " if "down" in flags else "2 + 7 = ") in cli("add 2 7 --model run").out
    assert cli("analyze run --out report --export").code == 0
    with np.load("report/grid.npz") as grid:
        assert grid["error"][1, 6] == pytest.approx(found["error"][0][0], abs=0.05)


def test_a_sweep_varies_them(cli, no_rendering):
    held = "--show-ms 100 --strategy down --inhibitory-gain 2 --practice-epochs 1"
    assert (
        cli(f"sweep {SMALL_FLAGS} {held} --vary operand_code=log,thermometer --seeds 0 --workers 1 --out s").code == 0
    )
    with open("s/runs.csv", newline="", encoding="utf-8-sig") as file:
        assert [row["status"] for row in csv.DictReader(file)] == ["ok", "ok"]


@pytest.mark.parametrize(
    "command", ["evaluate m.npz --task counting", "add 3 4 --model m.npz", "analyze m.npz --task counting --out report"]
)
def test_a_network_of_another_task_runs_with_one_warning(cli, no_rendering, command):
    net = rc.train(SMALL).network
    rc.save(net.replace(provenance={**net.provenance, "task": "custom"}), "m.npz")
    result = cli(command)
    assert result.code == 0
    assert result.err.count("not to add") == 1


@pytest.mark.parametrize(
    ("command", "work"),
    [
        ("evaluate paper --left 1-1000 --right 1-1000", "testing 1,000,000 problems for 101,000 steps each"),
        ("train --stages 1 --max-left 1000 --max-right 200 --out run", "2,000 steps x 200,000 trials x 1 targets"),
    ],
)
def test_work_that_would_not_fit_says_what_it_needs(cli, monkeypatch, command, work):
    monkeypatch.setattr("rnncount.core.memory._machine_limits", lambda: [4e9])
    result = cli(command)
    assert result.code == 2
    assert f"{work} needs about" in result.err
