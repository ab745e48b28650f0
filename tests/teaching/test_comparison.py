"""rnncount methods"""

import json

import numpy as np
import pytest
from helpers import is_drawn

from rnncount.core.errors import DivergenceError
from rnncount.plots.gradients import methods_compared
from rnncount.teaching import comparison
from rnncount.teaching.comparison import SETTINGS

SHORT = "--seeds 0,3 --epochs 2 --n-neurons 5 --steps 8,128"


@pytest.fixture(autouse=True)
def little_timing(monkeypatch):
    monkeypatch.setattr(comparison, "SIZES", (4, 8))
    monkeypatch.setattr(comparison, "_TIMED_SECONDS", 1e-3)


def test_the_command_draws_and_records_every_method(cli, tmp_path, saved_figures):
    result = cli(f"methods --out here {SHORT}")
    assert result.code == 0
    assert (tmp_path / "here" / "methods.png").read_bytes().startswith(b"\x89PNG")
    assert is_drawn(*saved_figures)
    numbers = json.loads((tmp_path / "here" / "methods.json").read_text())
    assert numbers["seeds"] == [0, 3]
    assert all(name in result.out for name in numbers["runs"])

    exact = {name for name, runs in numbers["runs"].items() if max(run["error"] for run in runs) < 1e-12}
    assert exact == {"BPTT, tuned", "BPTT, readable", "checkpointed", "RTRL"}
    peaks = {name: cost["bytes_by_steps"] for name, cost in numbers["costs"].items()}
    assert peaks["checkpointed"][1] < peaks["BPTT, readable"][1]
    # The local rule is judged by its growth, since at five neurons einsum's buffer can outweigh its arrays.
    growth = {name: long - short for name, (short, long) in peaks.items()}
    assert growth["local rule"] < growth["checkpointed"] < growth["BPTT, readable"]
    first, second = (run["losses"] for run in numbers["runs"]["local rule"])
    assert first != second
    assert first != numbers["runs"]["RTRL"][0]["losses"]

    assert "--force" in cli(f"methods --out here {SHORT}").err


def test_bptt_learns_to_count_and_the_local_rule_does_not(monkeypatch):
    monkeypatch.setattr(comparison, "CONTENDERS", {"BPTT": ("bptt", None), "local": ("local", None)})
    (by_bptt,), (by_local_rule,) = comparison.compare_methods(SETTINGS, [0], [4]).runs.values()
    assert by_bptt.trained_right == 45 > by_local_rule.trained_right
    assert by_bptt.losses[-1] < by_local_rule.losses[-1] / 2


def test_a_run_that_diverges_counts_as_getting_nothing_right(monkeypatch):
    def diverge(settings):
        raise DivergenceError("training diverged")

    monkeypatch.setattr(comparison, "train", diverge)
    found = comparison.compare_methods(SETTINGS.replace(n_neurons=5), [0], [4])
    assert np.isnan(found.runs["RTRL"][0].losses).all()
    answers = methods_compared(found).axes[-1]
    assert [line.get_xdata()[0] for line in answers.lines[:-1]] == [0] * len(found.runs)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--n-neurons 300", "RTRL would hold"),
        ("--steps 0,4", "--steps"),
        ("--steps 5000000", "limit"),
        ("--epochs 0", "epochs"),
        ("--learning-rate fast", "learning_rate"),
    ],
)
def test_bad_options_are_refused(cli, flags, cause):
    result = cli(f"methods --out here {flags}")
    assert result.code == 2
    assert cause in result.err
