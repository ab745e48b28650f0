"""What a sweep keeps on disk, with runs that take no time."""

import csv
import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from helpers import DATA, SMALL, SMALL_FLAGS
from surroundings import hold_open

import rnncount as rc
from rnncount.sweeps import folder

pytestmark = pytest.mark.usefixtures("no_rendering")


class Runs(list):
    """Stands in for training, and lists the seeds that it is given. `at[seed]` is called when that run starts."""

    def __init__(self):
        self.at = {}

    def __call__(self, settings, objects, wanted):
        self.at.pop(settings["seed"], lambda: None)()
        self.append(settings["seed"])
        row = {"status": "ok", "claim_generalises": True, "version": rc.__version__}
        return {**row, "network": None} if wanted == "network" else row


@pytest.fixture
def runs(monkeypatch):
    runs = Runs()
    monkeypatch.setattr("rnncount.sweeps.sweep.run_one", runs)
    monkeypatch.setattr("rnncount.sweeps.workers._can_be_sent", lambda run: False)
    return runs


def sweep(seeds, out, settings=SMALL, **options):
    return rc.sweep(settings, seeds, out=out, workers=1, **options)


def rows_of(path):
    with open(path, newline="") as file:
        return list(csv.DictReader(file))


def interrupt():
    raise KeyboardInterrupt


def test_resuming_runs_only_what_is_missing_and_refuses_another_sweep(runs, tmp_path):
    sweep([0, 2], tmp_path)
    assert [row["seed"] for row in sweep(range(4), tmp_path).rows] == [0, 1, 2, 3]
    assert runs == [0, 2, 1, 3]
    for changes, message in [
        ({"settings": SMALL.replace(epochs=5)}, "epochs was 4 and is now 5"),
        ({"settings": rc.recipe("general"), "task": "flip-flop"}, "task was counting and is now flip-flop"),
        ({"measure": id}, "measure was the standard one and is now id"),
    ]:
        with pytest.raises(rc.InputError, match=message):
            sweep([0], tmp_path, **changes)


def test_an_edited_measure_is_noticed(runs, tmp_path):
    sweep([0], tmp_path, measure=lambda net: 1)
    with pytest.warns(UserWarning, match="measure has changed"):
        sweep([0], tmp_path, measure=lambda net: 2)


def test_resume_alone_finishes_an_interrupted_sweep(runs, cli):
    runs.at[5] = interrupt
    stopped = cli(f"sweep {SMALL_FLAGS} --seeds 4-6 --vary dale=true,false --vary frozen=W, --workers 1 --out s")
    assert stopped.code == 130 and len(rows_of("s/runs.csv")) == 1
    assert "12 runs, 0 failed" in cli("sweep --resume --out s").out
    assert runs == [4, 5, 6] * 4
    assert "epochs was 4 and is now 9" in cli("sweep --resume --epochs 9 --out s").err


def test_a_kill_loses_no_finished_run_and_the_files_are_not_rewritten_for_each(runs, tmp_path, monkeypatch):
    monkeypatch.setattr(folder, "_REST", 1e9)
    runs.at[3] = lambda: shutil.copytree(tmp_path / "whole", tmp_path / "killed", ignore=shutil.ignore_patterns(".*"))
    whole = sweep(range(5), tmp_path / "whole")
    assert rows_of(tmp_path / "killed" / "runs.csv") == []
    with open(tmp_path / "killed" / folder.JOURNAL, "a") as journal:
        journal.write('\n{"condition": "all ru')
    runs.clear()
    assert sweep(range(5), tmp_path / "killed").rows == whole.rows
    assert runs == [3, 4] and not (tmp_path / "killed" / folder.JOURNAL).exists()


def test_the_tables_follow_a_slow_sweep(runs, tmp_path, monkeypatch):
    monkeypatch.setattr(folder, "_REST", 0)
    seen = []
    runs.at[2] = lambda: seen.extend(rows_of(tmp_path / "runs.csv"))
    sweep(range(3), tmp_path)
    assert [row["seed"] for row in seen] == ["0", "1"]


def test_a_second_sweep_into_the_folder_is_refused(runs, tmp_path):
    errors = []
    with ThreadPoolExecutor(1) as other:
        runs.at[1] = lambda: errors.append(other.submit(sweep, [2, 3], tmp_path).exception())
        sweep([0, 1], tmp_path)
    assert "another rnncount run is writing" in str(errors[0]) and runs == [0, 1]


@pytest.mark.parametrize("name", ["runs.csv", "claims.csv", "claims.png", "sweep.json"])
def test_a_file_that_is_held_open_loses_no_run(runs, cli, monkeypatch, name):
    monkeypatch.setattr(folder, "_REST", 0)
    runs.at[1] = lambda: hold_open(monkeypatch, name)
    result = cli(f"sweep {SMALL_FLAGS} --seeds 0-3 --workers 1 --out s")
    assert result.code == 0 and result.err.count("\n") == 1 and f"{name}: it is protected, or another" in result.err
    hold_open(monkeypatch, name, times=0)
    assert cli("sweep --resume --out s").code == 0
    assert runs == [0, 1, 2, 3] and len(rows_of("s/runs.csv")) == 4


def test_nothing_of_a_replaced_sweep_is_left(runs, cli):
    cli(f"sweep {SMALL_FLAGS} --seeds 0-1 --out s")
    runs.at[0] = interrupt
    assert cli("sweep --task flip-flop --force --out s").code == 130
    assert sorted(os.listdir("s")) == ["runs.csv", "spread.csv", "sweep.json"] and rows_of("s/runs.csv") == []


@pytest.mark.parametrize(
    ("changes", "message"),
    [({"rows": [{}]}, "damaged"), ({"plan": 3}, "damaged"), ({"format_version": 4, "plan": 3}, "newer than")],
)
def test_a_bad_state_is_refused_and_left_as_it_is(runs, tmp_path, changes, message):
    sweep([0], tmp_path)
    text = json.dumps({**json.loads((tmp_path / "sweep.json").read_text()), **changes})
    (tmp_path / "sweep.json").write_text(text)
    with pytest.raises(rc.InputError, match=message):
        sweep([0], tmp_path)
    assert (tmp_path / "sweep.json").read_text() == text


def test_a_sweep_of_format_1_continues_whole(runs, cli):
    shutil.copytree(DATA / "format1-sweep", "s")
    assert "activation was relu and is now tanh" in cli("sweep --resume --activation tanh --out s").err
    assert "4 runs, 0 failed" in cli("sweep --resume --out s").out
    result = cli("sweep --resume --seeds 2 --out s")
    assert runs == [2, 2] and "4 saved runs come from another version" in result.err
    kept = [row for row in rows_of("s/runs.csv") if row["seed"] != "2"]
    for old, new in zip(rows_of(DATA / "format1-sweep" / "runs.csv"), kept, strict=True):
        assert old.items() <= new.items()


def test_a_killed_sweep_of_format_2_continues_whole(runs, cli):
    shutil.copytree(DATA / "format2-sweep", "s")
    saved = json.loads((DATA / "format2-sweep" / "sweep.json").read_text())["rows"]
    saved.append(json.loads((DATA / "format2-sweep" / "journal.jsonl").read_text()))
    assert cli("sweep --resume --out s").code == 0
    with open("s/sweep.json") as state:
        rows = json.load(state)["rows"]
    assert len(saved) == 3 and all(row in rows for row in saved) and runs == [1] and len(rows) == 4
