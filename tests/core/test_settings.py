import pytest

import rnncount as rc
from rnncount.core.settings import read_config

INI = "# a note\n[training]\nBatch-Size = 9  ; why\n\nstages: 1, 2\nfeedback = Off \n"
JSON = '{\n"training": {"batch_size": 9},\n"stages": [1, 2], "FEEDBACK": false}\n'


@pytest.mark.parametrize("text", [INI, JSON])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r", " \n\n"])
def test_files_as_people_save_them(tmp_path, text, encoding, line_end):
    (tmp_path / "s").write_bytes(text.replace("\n", line_end).encode(encoding))
    assert rc.Settings().replace(**read_config(tmp_path / "s")) == rc.Settings(
        batch_size=9, stages=(1, 2), feedback=False
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("lerning_rate = 1", "'lerning_rate'; the nearest is 'learning_rate'"),
        ("epochs = 1\n[more]\nEpochs = 2", "epochs twice"),
        ('{"epochs": 1, "epochs": 2}', "epochs twice"),
        ("epochs = 1\nepochs = 2", "epochs twice"),
        ("epochs = 1\n  2", "whole number"),
        ("[a]\n\n  5", "line 3: expected"),
        ("epochs = 1\n[unclosed", "line 2: expected"),
        ("= 1\n  2", "line 1: expected"),
        ("epochs = 1\nwords\n  more", "line 2: expected"),
        (" \n", "is empty"),
        ("My settings\nepochs = 1", "line 1: expected"),
        ('{\n"epochs": 1,,}', "line 2: not valid JSON"),
        ("epochs = 1.5", "whole number"),
        ('{"epochs": true}', "whole number"),
        ("learning_rate = 0,001", "finite number"),
        ("learning_rate = nan", "finite number"),
        ("learning_rate = 0", "above 0"),
        ("feedback = maybe", "true or false"),
        ("n_neurons = 100000", "at most 4096"),
        ("[a]\n[a]", "heading .a. twice"),
        ("epochs = 1\n  seed = 2", "whole number"),
    ],
)
def test_a_bad_setting_is_named(tmp_path, text, message):
    (tmp_path / "s").write_text(text)
    with pytest.raises(rc.InputError, match=message):
        rc.Settings().replace(**read_config(tmp_path / "s"))


@pytest.mark.parametrize(
    "text",
    [
        "stages = 1,\n    2\nfrozen =\n    W\n    W_in  # why\n",
        "stages =\n  [1, 2]\nfrozen:\n  [W,\n\n   W_in]\n",
        "[a]\n  stages = 1 2\n[b] ; again\n      frozen = 'W, W_in'",
        "[DEFAULT]\nstages = 1,2\n[b]\n[c]\nfrozen = W,W_in",
    ],
)
def test_ini_takes_continuation_lines_and_any_headings_and_indents(tmp_path, text):
    (tmp_path / "s").write_text(text)
    assert rc.Settings().replace(**read_config(tmp_path / "s")) == rc.Settings(stages=(1, 2), frozen=("W", "W_in"))
