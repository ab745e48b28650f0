import itertools

from rnncount.core.progress import Progress


def test_a_log_gets_a_few_plain_lines_with_the_time_left(capsys, monkeypatch):
    monkeypatch.setattr("rnncount.core.progress.time.monotonic", itertools.count().__next__)
    with Progress("training", 1000) as progress:
        for done in range(1, 1001):
            progress.update(done, "loss 1")
    out, err = capsys.readouterr()
    assert not out and "\r" not in err and 5 <= err.count("\n") <= 11
    assert err.splitlines()[1] == "training  10%  loss 1  14 min 58 s left"
