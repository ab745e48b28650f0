import csv
import json

import numpy as np
import pytest

import rnncount as rc
from rnncount.core.files import atomic_write, prepare_folder, read_text, to_json, write_csv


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


def test_text_cannot_become_a_formula_but_numbers_stay_numbers(tmp_path):
    write_csv(tmp_path / "t.csv", ["a"], [["=1+1"], ['x,"é"\ny'], [-3]])
    with open(tmp_path / "t.csv", newline="", encoding="utf-8") as file:
        assert list(csv.reader(file)) == [["a"], ["'=1+1"], ['x,"é"\ny'], ["-3"]]


def test_json_is_strict():
    assert json.loads(to_json({"x": np.array([1, np.nan]), "y": np.float32("inf")})) == {"x": [1, None], "y": None}


def test_a_binary_file_is_not_text(tmp_path):
    (tmp_path / "b").write_bytes(bytes(range(256)))
    with pytest.raises(rc.InputError, match="not a text file"):
        read_text(tmp_path / "b")
