"""The command line among a user's own files, variables and key presses."""

import importlib
import os
import signal
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

import rnncount as rc
from rnncount.core.files import claim_folder, prepare_file
from rnncount.core.threads import ONE_THREAD, thread_defaults
from rnncount.sweeps.workers import open_place


def test_a_random_py_and_a_notebooks_backend_do_no_harm(tmp_path):
    (tmp_path / "random.py").write_text("raise SystemExit('the wrong random')")
    environment = {**os.environ, "MPLBACKEND": "no such backend"}
    words = "sweep --task flip-flop --n-neurons 3 --epochs 1 --trials-per-epoch 1 --dt-ms 100 --seeds 0 --out s"
    command = [sys.executable, "-m", "rnncount", *words.split()]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "s" / "spread.png").read_bytes().startswith(b"\x89PNG")


USES_STDIN = """
import os, stat, sys

def run(settings):
    assert not stat.S_ISFIFO(os.fstat(0).st_mode)
    os.lseek(0, 0, os.SEEK_CUR)  # as a Fortran library does when it loads
    return {"typed": sys.stdin.read()}
"""


def test_a_task_that_uses_stdin_does_not_meet_its_workers_pipe(tmp_path, monkeypatch):
    (tmp_path / "uses_stdin.py").write_text(USES_STDIN)
    monkeypatch.syspath_prepend(tmp_path)
    with open_place(importlib.import_module("uses_stdin").run, None, workers=1) as place:
        assert [place.submit({}).result(timeout=300) for _ in range(2)] == [{"typed": ""}] * 2


def test_one_librarys_thread_count_leaves_the_others_at_one():
    assert thread_defaults({"MKL_NUM_THREADS": "1"}) == {k: "1" for k in ONE_THREAD if k != "MKL_NUM_THREADS"}
    assert thread_defaults({"OPENBLAS_NUM_THREADS": ""}) == ONE_THREAD
    assert thread_defaults({"OMP_NUM_THREADS": "4"})["OPENBLAS_NUM_THREADS"] == "4"


def test_a_warning_is_one_plain_line(cli, monkeypatch):
    monkeypatch.setattr("rnncount.cli.train.run", lambda args: warnings.warn("mind\n  this", stacklevel=1) or 0)
    assert cli("train --out x").err == "rnncount: warning: mind this\n"


@pytest.mark.filterwarnings("always::RuntimeWarning")
@pytest.mark.parametrize(("system", "shown"), [("darwin", ["log"]), ("linux", ["matmul", "log"])])
def test_only_a_macs_false_alarms_are_hidden(cli, monkeypatch, system, shown):
    def run(args):
        for function in ("matmul", "log"):
            warnings.warn(f"divide by zero encountered in {function}", RuntimeWarning, stacklevel=1)

    monkeypatch.setattr("rnncount.cli.train.run", run)
    monkeypatch.setattr(sys, "platform", system)
    assert [line.split()[-1] for line in cli("train --out x").err.splitlines()] == shown


def test_python_is_told_of_arguments_and_the_command_line_of_flags(cli, tmp_path, monkeypatch):
    (tmp_path / "sweep.json").write_text("{")
    with pytest.raises(rc.InputError, match="pass overwrite=True to"):
        rc.sweep(rc.Settings(), [0], out=tmp_path)
    assert "pass --force to" in cli("sweep --out .").err
    with pytest.raises(rc.InputError, match="pass overwrite=True$"):
        prepare_file("sweep.json", overwrite=False)
    assert cli("explain --html sweep.json").err.endswith("pass --force\n")
    monkeypatch.setattr("rnncount.cli.train.run", lambda args: warnings.warn("try resume=True", stacklevel=1) or 0)
    assert cli("train --out x").err == "rnncount: warning: try --resume\n"


def test_a_file_name_that_windows_forbids_is_not_taken_for_a_closed_pipe(cli, monkeypatch):
    monkeypatch.setattr("rnncount.cli.train.run", lambda args: open("no/such?file"))  # noqa: SIM115
    result = cli("train --out x")
    assert result.code == 2 and "such?file" in result.err


def dropped(args):
    with suppress(KeyboardInterrupt):  # as Python does with one that lands in a destructor
        signal.raise_signal(signal.SIGINT)
    return 0


def as_another_error(args):
    try:
        signal.raise_signal(signal.SIGINT)
    except KeyboardInterrupt:
        raise ValueError("invalid transformation matrix") from None


@pytest.mark.parametrize("work", [dropped, as_another_error])
def test_ctrl_c_is_reported_wherever_it_lands(cli, monkeypatch, work):
    monkeypatch.setattr("rnncount.cli.train.run", work)
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores the signal
    result = cli("train --out x --force")
    signal.signal(signal.SIGINT, usual)
    assert (result.code, result.out) == (130, "")
    assert result.err == "rnncount: interrupted; to continue, give the same command with --resume in place of --force\n"


def test_a_command_that_cannot_resume_does_not_advise_it(cli, monkeypatch):
    def interrupted(args):
        raise KeyboardInterrupt

    monkeypatch.setattr("rnncount.cli.evaluate.run", interrupted)
    assert cli("evaluate paper").err == "rnncount: interrupted\n"


def test_a_misspelt_required_flag_is_named(cli):
    assert "unknown option --ot; the nearest is --out" in cli("train --ot=x").err


@pytest.mark.parametrize(
    "command",
    ["train", "reproduce", "analyze paper", "explain paper", "methods", "lesson", "sweep", "frt train", "wsrt plot"],
)
def test_no_command_writes_into_a_folder_that_another_holds(cli, tmp_path, command):
    with claim_folder("held"), ThreadPoolExecutor(1) as other:
        result = other.submit(cli, f"{command} --out held --force").result()
    assert result.code == 2 and "held is in use" in result.err
    assert os.listdir("held") == []
