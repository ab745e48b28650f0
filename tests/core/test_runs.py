"""Checkpoints and resuming, for all three trainers."""

import errno
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from helpers import DATA, ROOT, SMALL_FLAGS, TINY_FLAGS, assert_close, assert_identical
from surroundings import hold_open, posix_only

import rnncount as rc
from rnncount.core import runs
from rnncount.core.modelfile import FORMAT_VERSION, read_model

COMMANDS = {
    "counting": f"train {SMALL_FLAGS} --check-every 1",
    "frt": f"frt train {TINY_FLAGS} --steps 8 --batch-size 3 --dropout 0.1",
    "wsrt": f"wsrt train {TINY_FLAGS} --steps 8 --batch-size 3 --soft-length 3",
}
SWEEP = "sweep --task flip-flop --n-neurons 3 --epochs 1 --dt-ms 100 --seeds 0"
every_trainer = pytest.mark.parametrize("command", COMMANDS.values(), ids=COMMANDS)


@every_trainer
@pytest.mark.parametrize(
    ("fault", "code", "message"),
    [(OSError(errno.ENOSPC, "No space left on device"), 2, "No space left"), (KeyboardInterrupt(), 130, "--resume")],
)
def test_a_fault_in_mid_save_loses_nothing(cli, monkeypatch, command, fault, code, message):
    assert cli(command, "--out", "unbroken").code == 0
    saves, savez = iter(range(100)), np.savez

    def failing(file, **arrays):
        if next(saves) == 7:
            file.write(b"PK half a file")
            raise fault
        savez(file, **arrays)

    monkeypatch.setattr(runs, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(np, "savez", failing)
    broken = cli(command, "--out", "broken")
    assert broken.code == code and message in broken.err
    assert read_model("broken/checkpoint.npz").meta["rounds_done"] == (2 if command.startswith("train") else 6)
    assert cli(command, "--out", "broken", "--resume").code == 0
    resumed, unbroken = read_model("broken"), read_model("unbroken")
    assert_identical(resumed.arrays, unbroken.arrays)
    assert resumed.meta == unbroken.meta


@every_trainer
def test_a_run_is_neither_replaced_unasked_nor_resumed_with_other_settings(cli, command):
    cli(command, "--out", "run")
    first = read_model("run").arrays
    assert "already holds a run" in cli(command, "--out", "run").err
    refused = cli(command, "--out", "run", "--resume", "--seed", "4")
    assert refused.code == 2 and "seed was 0 and is now 4" in refused.err
    assert_identical(read_model("run").arrays, first)
    assert cli(command, "--out", "run", "--force", "--seed", "4").code == 0
    assert read_model("run").meta["seed"] == 4


@every_trainer
def test_divergence_says_where_and_leaves_a_good_checkpoint(cli, command):
    result = cli(command, "--out", "run", "--learning-rate", "1e30")
    assert result.code == 1 and ("in stage 1/2, epoch 1/4" in result.err or "at step" in result.err)
    assert all(np.isfinite(array).all() for array in read_model("run/checkpoint.npz").arrays.values())
    assert "has not finished" in str(pytest.raises(rc.InputError, rc.load, "run").value)


@every_trainer
@posix_only
def test_a_forced_run_that_diverges_neither_shows_nor_loses_the_earlier_model(cli, tmp_path, command):
    cli(command, "--out", "run")
    first = read_model("run").arrays
    os.rename("run/model.npz", "kept.npz")
    os.symlink("../kept.npz", "run/model.npz")
    os.chmod("kept.npz", 0o600)
    assert cli(command, "--out", "run", "--force", "--learning-rate", "1e30").code == 1
    for name in ("run", "run/model.npz"):
        with pytest.raises(rc.InputError, match="has not finished"):
            rc.load(name)
    assert_identical(read_model(f"run/{runs.REPLACED}").arrays, first)

    assert cli(command, "--out", "run", "--force", "--seed", "4").code == 0
    assert sorted(os.listdir("run")) == ["checkpoint.npz", "model.npz"] and os.path.islink("run/model.npz")
    assert read_model("kept.npz").meta["seed"] == 4 and os.stat("kept.npz").st_mode & 0o777 == 0o600


def test_a_forced_run_removes_our_report_but_not_the_users_files(cli, tmp_path, no_rendering):
    assert cli(f"train {SMALL_FLAGS} --out run").code == 0
    (tmp_path / "run" / "loss.png").write_text("the user's own")
    (tmp_path / "run" / "credit.png").write_text("perhaps ours")
    assert cli(f"train {SMALL_FLAGS} --out run --force").code == 0
    assert (tmp_path / "run" / "loss.png").read_text() == "the user's own"
    os.remove("run/replaced-credit.png")

    assert cli("analyze run --left 1-3 --export --out run --force").code == 0
    (tmp_path / "run" / "notes.txt").touch()
    assert cli(f"train {SMALL_FLAGS} --out run --force --epochs 0").code == 2
    assert {"model.npz", "report.html", "grid.csv"} <= set(os.listdir("run"))
    assert cli(f"train {SMALL_FLAGS} --out run --force").code == 0
    assert sorted(os.listdir("run")) == ["checkpoint.npz", "model.npz", "notes.txt"]


@every_trainer
def test_a_checkpoint_that_is_held_open_does_not_end_the_run(cli, monkeypatch, command):
    monkeypatch.setattr(runs, "CHECKPOINT_SECONDS", 0)
    hold_open(monkeypatch, "checkpoint.npz")
    result = cli(command, "--out", "run")
    assert result.code == 0 and result.err.count("another program has it open") == 1
    assert read_model("run").weights


def test_real_kills():
    script = ROOT / "scripts" / "kill_and_resume.py"
    done = subprocess.run([sys.executable, script, "--kills", "2", "train", "frt"], capture_output=True, text=True)
    assert done.returncode == 0 and done.stdout.count("equals") == 2, done.stdout + done.stderr


SAVED = [*((1, kind) for kind in COMMANDS), (2, "counting"), (3, "cell"), (4, "rnn")]


def test_every_format_has_a_fixture():
    assert {version for version, _ in SAVED} == set(range(1, FORMAT_VERSION + 1))


@pytest.mark.parametrize(("version", "kind"), SAVED)
def test_files_of_every_released_format_open_whole_and_resume(cli, tmp_path, version, kind):
    saved = DATA / f"format{version}" / f"{kind}-model.npz"
    rc.save(rc.load(saved), "again.npz")
    with np.load(saved) as file:
        weights = {name: file[name] for name in file if name != "meta"}
    assert_identical(read_model("again.npz").weights, weights)
    assert read_model("again.npz").meta["settings"].items() >= read_model(saved).meta["settings"].items()

    shutil.copy(saved.with_name(f"{kind}-checkpoint.npz"), tmp_path / "checkpoint.npz")
    assert cli(COMMANDS.get(kind, "train").partition(" --")[0], "--resume", "--out", ".").code == 0
    # Adam scales up even rounding error, which is all the gradient that some biases get.
    matrices = [name for name, array in weights.items() if array.ndim == 2]
    assert_close({name: read_model(".").weights[name] for name in matrices}, {k: weights[k] for k in matrices}, 1e-3)


@posix_only
@pytest.mark.parametrize(
    ("first", "command", "linked", "private"),
    [
        (COMMANDS["counting"], f"reproduce {SMALL_FLAGS}", "report.html", "metrics.json"),
        (SWEEP, SWEEP, "spread.csv", "spread.png"),
    ],
    ids=["report", "sweep"],
)
def test_results_that_are_cleared_first_keep_their_links_and_permissions(
    cli, tmp_path, no_rendering, monkeypatch, first, command, linked, private
):
    monkeypatch.setattr("rnncount.sweeps.workers._can_be_sent", lambda run: False)  # spares starting a worker
    assert cli(f"{first} --out run").code == 0
    (tmp_path / "run" / private).write_text('{"label": "", "settings": {}}')  # what marks a report as ours
    (tmp_path / "published").write_text("old")
    (tmp_path / "run" / linked).unlink(missing_ok=True)
    os.symlink("../published", f"run/{linked}")
    os.chmod(f"run/{private}", 0o600)

    assert cli(f"{command} --out run --force").code == 0
    assert os.path.islink(f"run/{linked}") and (tmp_path / "published").read_text() != "old"
    assert os.stat(f"run/{private}").st_mode & 0o777 == 0o600
    assert not [name for name in os.listdir("run") if name.startswith((".", "replaced-"))]
