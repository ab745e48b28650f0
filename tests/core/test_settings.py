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
        (" \n", "is empty"),
        ("My settings\nepochs = 1", "line 1: expected"),
        ('{\n"epochs": 1,,}', "line 2: not valid JSON"),
        ("epochs = 1.5", "whole number"),
        ('{"epochs": true}', "whole number"),
        ("learning_rate = 0,001", "finite number"),
        ("learning_rate = nan", "finite number"),
        ("learning_rate = 0", "above 0"),
        ("feedback = maybe", "true or false"),
        ("frozen = W, V", "one of W, W_in"),
        ("n_neurons = 100000", "at most 4096"),
        ("dt_ms = 200", "above tau_ms"),
        ("keep = last\ncheck_every = 2", "check_every = 2 has no effect"),
    ],
)
def test_a_bad_setting_is_named(tmp_path, text, message):
    (tmp_path / "s").write_text(text)
    with pytest.raises(rc.InputError, match=message):
        rc.Settings().replace(**read_config(tmp_path / "s"))
