import csv
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import numpy as np
import pytest
from surroundings import hold_open, posix_only, windows_only

import rnncount as rc
from rnncount.core.files import (
    FileInUse,
    atomic_write,
    claim_folder,
    prepare_folder,
    read_text,
    remove,
    to_json,
    write_csv,
    write_text,
)


def test_a_failed_write_leaves_the_old_file_and_no_litter(tmp_path):
    path = tmp_path / "result"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_write(path) as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert path.read_text() == "old" and list(tmp_path.iterdir()) == [path]


def test_unusable_folders_are_refused(tmp_path):
    (tmp_path / "taken").write_text("")
    for folder, message in (("taken", "it is a file"), ("taken/below", "cannot write to"), ("", "already exists")):
        with pytest.raises(rc.InputError, match=message):
            prepare_folder(tmp_path / folder, ["taken"])


def test_a_read_only_folder_is_refused_at_the_first_try(tmp_path, monkeypatch):
    tries = []

    def refuse(path, *args, **options):  # permissions would not stop root
        tries.append(path)
        assert len(tries) == 1
        raise PermissionError(13, "Access is denied")

    with monkeypatch.context() as patch, pytest.raises(rc.InputError, match="to the folder .*: Access is denied"):
        patch.setattr("builtins.open", refuse)
        patch.setattr("os.open", refuse)
        prepare_folder(tmp_path)


def test_text_cannot_become_a_formula_but_numbers_stay_numbers(tmp_path):
    write_csv(tmp_path / "t.csv", ["a"], [["=1+1"], ['x,"é"\ny'], [-3]])
    with open(tmp_path / "t.csv", newline="", encoding="utf-8") as file:
        assert list(csv.reader(file)) == [["a"], ["'=1+1"], ['x,"é"\ny'], ["-3"]]


def test_json_is_strict():
    assert json.loads(to_json({"x": np.array([1, np.nan]), "y": np.float32("inf")})) == {"x": [1, None], "y": None}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
def test_text_is_read_in_any_unicode_encoding(tmp_path, encoding, mark):
    (tmp_path / "t").write_bytes(f"{mark}1 − 2\r\né\r3\n".encode(encoding))
    assert read_text(tmp_path / "t") == "1 − 2\né\n3\n"


def test_a_byte_that_cannot_be_read_spoils_only_its_own_line(cli, tmp_path):
    (tmp_path / "sums").write_bytes("1+2\n3–4\n5+6\n".encode("cp1252"))
    result = cli("solve --file sums")
    assert result.out.split() == ["3", "refused", "11"] and "line 2: this byte cannot be read" in result.err


def test_a_setting_with_an_unreadable_byte_is_refused_by_that_cause(cli, tmp_path):
    (tmp_path / "c.ini").write_bytes(b"# caf\xe9\nepochs = 1\xa0\n")
    result = cli("train --config c.ini --out run")
    assert result.code == 2 and "epochs must" in result.err and "a byte that cannot be read" in result.err


def test_a_binary_file_is_not_text(tmp_path):
    np.savez(tmp_path / "b.npz", W=np.eye(3))
    with pytest.raises(rc.InputError, match="not a text file"):
        read_text(tmp_path / "b.npz")


@posix_only
def test_saving_follows_a_link_and_keeps_permissions(tmp_path):
    real = tmp_path / "real"
    real.write_text("old")
    real.chmod(0o600)
    (tmp_path / "link").symlink_to("real")
    write_text(tmp_path / "link", "new")
    assert (tmp_path / "link").is_symlink() and real.read_text() == "new" and real.stat().st_mode & 0o777 == 0o600


@posix_only
def test_a_link_that_is_cleared_away_shows_nothing_stale_and_loses_nothing(tmp_path):
    (tmp_path / "real").write_text("old")
    (tmp_path / "link").symlink_to("real")
    remove(tmp_path, ["link"])
    assert not os.path.lexists(tmp_path / "link") and (tmp_path / "real").read_text() == "old"


@posix_only
def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    reader = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    write_text(tmp_path / "pipe", "through")
    assert os.read(reader, 99) == b"through"
    os.close(reader)


def test_a_refused_rename_is_tried_again_and_then_named(tmp_path, monkeypatch):
    hold_open(monkeypatch, "result", times=2)
    write_text(tmp_path / "result", "first")
    hold_open(monkeypatch, "result")
    with pytest.raises(rc.InputError, match="result: .*another program has it open"):
        write_text(tmp_path / "result", "second")
    assert (tmp_path / "result").read_text() == "first" and os.listdir(tmp_path) == ["result"]


@windows_only
def test_a_file_that_is_open_is_neither_replaced_nor_removed(tmp_path):
    path = tmp_path / "result"
    path.write_text("old")
    with path.open():
        with pytest.raises(FileInUse):
            write_text(path, "new")
        with pytest.raises(rc.InputError, match="close any program that has it open"):
            remove(tmp_path, ["result"])
    assert path.read_text() == "old" and os.listdir(tmp_path) == ["result"]


@windows_only
def test_a_scanner_that_holds_the_new_file_only_delays_it(tmp_path):
    with ExitStack() as scanner, pytest.raises(FileInUse), atomic_write(tmp_path / "result") as file:
        scanner.enter_context(open(file.name, "rb"))
    write_text(tmp_path / "result", "later")
    assert os.listdir(tmp_path) == ["result"]


@windows_only
def test_a_read_only_file_is_named_and_leaves_no_litter(tmp_path):
    path = tmp_path / "result"
    path.write_text("old")
    path.chmod(0o444)
    with path.open(), pytest.raises(FileInUse, match="it is protected"):  # Wine would replace it if it were closed
        write_text(path, "new")
    assert path.read_text() == "old" and os.listdir(tmp_path) == ["result"]


def test_a_folder_has_one_writer_and_a_killed_one_does_not_block(tmp_path):
    code = "import sys; from rnncount.core.files import claim_folder\nwith claim_folder(sys.argv[1]): print(); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-u", "-c", code, tmp_path], **pipes) as writer:
        writer.stdout.readline()
        with pytest.raises(rc.InputError, match="another rnncount run is writing"), claim_folder(tmp_path):
            pass
        writer.kill()
    with claim_folder(tmp_path):
        pass
    assert os.listdir(tmp_path) == []


def test_claims_nest_but_exclude_another_thread(tmp_path):
    def claim():
        with claim_folder(tmp_path / "new" / ".." / "new"):
            return "claimed"

    with ThreadPoolExecutor(1) as other:
        with claim_folder(tmp_path / "new"):
            assert claim() == "claimed"
            assert isinstance(other.submit(claim).exception(), rc.InputError)
        assert other.submit(claim).result() == "claimed"


WITHOUT_FCNTL = """
import sys
sys.modules["fcntl"] = None
from rnncount import *
train(Settings(n_neurons=5, dt_ms=100, stages=(1,), epochs=1), out=sys.argv[1])
"""


def test_every_name_imports_and_a_run_is_saved_where_there_is_no_fcntl(tmp_path):
    subprocess.run([sys.executable, "-c", WITHOUT_FCNTL, tmp_path], check=True)
    assert sorted(os.listdir(tmp_path)) == ["checkpoint.npz", "model.npz"]
