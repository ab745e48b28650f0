"""Checkpoints and resuming, for all three trainers."""

import errno
import shutil
import subprocess
import sys

import numpy as np
import pytest
from helpers import DATA, ROOT, SMALL_FLAGS, TINY_FLAGS, assert_close, assert_identical

import rnncount as rc
from rnncount.core import runs
from rnncount.core.modelfile import FORMAT_VERSION, read_model

COMMANDS = {
    "counting": f"train {SMALL_FLAGS} --check-every 1",
    "frt": f"frt train {TINY_FLAGS} --steps 8 --batch-size 3 --dropout 0.1",
    "wsrt": f"wsrt train {TINY_FLAGS} --steps 8 --batch-size 3 --soft-length 3",
}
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
    assert read_model("broken/checkpoint.npz").meta["rounds_done"] == 6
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
    assert rc.load("run/checkpoint.npz") is not None


def test_real_kills():
    script = ROOT / "scripts" / "kill_and_resume.py"
    done = subprocess.run([sys.executable, script, "--kills", "2", "train", "frt"], capture_output=True, text=True)
    assert done.returncode == 0 and done.stdout.count("equals") == 2, done.stdout + done.stderr


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
@pytest.mark.parametrize("kind", COMMANDS)
def test_files_of_every_released_format_open_whole_and_resume(cli, tmp_path, version, kind):
    saved = DATA / f"format{version}" / f"{kind}-model.npz"
    rc.save(rc.load(saved), "again.npz")
    with np.load(saved) as file:
        weights = {name: file[name] for name in file if name != "meta"}
    assert_identical(read_model("again.npz").weights, weights)
    assert read_model("again.npz").meta["settings"].items() >= read_model(saved).meta["settings"].items()

    shutil.copy(saved.with_name(f"{kind}-checkpoint.npz"), tmp_path / "checkpoint.npz")
    assert cli(COMMANDS[kind].partition(" --")[0], "--resume", "--out", ".").code == 0
    # Adam scales up even rounding error, which is all the gradient that some biases get.
    matrices = [name for name, array in weights.items() if array.ndim == 2]
    assert_close({name: read_model(".").weights[name] for name in matrices}, {k: weights[k] for k in matrices}, 1e-3)
