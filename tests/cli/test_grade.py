import csv
import os
import time

import pytest
from students import BORROWED, BY_ROWS, BY_TRIALS, changed
from surroundings import hold_open

from rnncount.teaching.borrowing import imported_solutions
from rnncount.teaching.submissions import Mark, Request, grade_files

FLOOD = "import os\nfor _ in range(300):\n    print('x' * 100_000)\n    os.write(2, b'\\xff' * 100_000)\n"
SELF_TEST = "\nimport rnncount as rc\nassert rc.grade(backward).ok\nif __name__ == '__main__':\n    raise SystemExit\n"
# Our kernel is first loaded in the middle of this backward pass, which is not borrowing it.
SIMULATES = changed(BY_ROWS, "    dr = dh", "    import rnncount\n    rnncount.simulate(net, u, T)\n    dr = dh")
# Each file, whether it passes, and a part of its diagnosis.
CLASS = {
    "=SUM(1).py": ("raise ValueError('\\x1b[2J, \"a\"\\n\\ud800' + 'b' * 10**6)", False, '\\x1b[2J, "a" \\ud800bbb'),
    "Zoë/Backward.PY": ((BY_TRIALS + "# é\n").replace("\n", "\r\n").encode("utf-16"), True, "right"),
    "alpha.py": (changed(BY_ROWS, "net.alpha", "0.3"), False, "alpha written in"),
    "asks.py": ("input()", False, "line 1: EOFError"),
    "borrows.py": (
        BORROWED.format(imports="import importlib", module="importlib.import_module('rnncount.' + 'rnn.bptt')"),
        False,
        "FLAGGED: it imports and runs our solution",
    ),
    "compares.py": ("from rnncount.rnn.bptt import backward as ours" + BY_ROWS, True, "FLAGGED: it imports our"),
    "copies.py": ("from compares import backward", True, "FLAGGED: it takes its function from compares.py"),
    "dies.py": ("import os\nprint('passed')\nos._exit(0)", False, "ended the Python process, with exit code 0"),
    "exits.py": ("def backward(*_):\n    raise SystemExit(0)", False, "line 2: SystemExit"),
    "floods.py": (FLOOD + BY_ROWS, True, "right"),
    "numpy.py": ("def backward(:", False, "numpy.py, line 1: SyntaxError: invalid syntax: def backward(:"),
    "self_test.py": (BY_ROWS + SELF_TEST + "open('litter.txt', 'w').close()", True, "The gradient is right"),
    "shift_jis.py": (("# coding: shift_jis\n# 、。" + SIMULATES).encode("shift_jis"), True, "right"),
}


def hand_in(folder, files):
    for name, source in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(source if isinstance(source, bytes) else source.encode())


def rows_of(path):
    with open(path, newline="", encoding="utf-8-sig") as file:
        return list(csv.reader(file))


def test_each_file_of_a_class_gets_its_own_row(cli, tmp_path):
    hand_in(tmp_path / "in", {name: source for name, (source, _, _) in CLASS.items()})
    hand_in(tmp_path / "in", {"__MACOSX/._alpha.py": b"\0\5", ".ipynb_checkpoints/a.py": "", "late.ipynb": "{}"})
    before = sorted(tmp_path.rglob("*"))
    result = cli("grade in --csv grades.csv --time-limit 100")

    header, *rows = rows_of(tmp_path / "grades.csv")
    assert header == ["file", "passed", "diagnosis"]
    assert [row[0] for row in rows] == ["'=SUM(1).py", *list(CLASS)[1:]]
    for (name, passed, diagnosis), (_, passes, part) in zip(rows, CLASS.values()):
        assert passed == str(passes) and part in diagnosis, name
        assert ("FLAGGED" in diagnosis) == ("FLAGGED" in part), name
    assert result.code == 1 and "6 of 13 passed" in result.out and "late.ipynb" in result.err
    assert len(result.out) < 3000 and "\x1b" not in result.out
    assert sorted(tmp_path.rglob("*")) == sorted([*before, tmp_path / "grades.csv"])


def test_a_loop_that_catches_everything_is_stopped_at_its_line(cli, tmp_path):
    loop = "def backward(*_):\n    while True:\n        try: sum(iter(int, 1))\n        except BaseException: pass"
    hand_in(tmp_path, {"loops.py": loop + "\nbackward()"})  # at once, so that even a busy machine gets there in time
    assert cli("grade . --csv grades.csv --time-limit 1").code == 1
    assert "still running at the time limit of 1 s, at line 3" in rows_of(tmp_path / "grades.csv")[1][2]


def test_an_interrupted_class_does_not_wait_for_a_file_that_is_running(tmp_path):
    started = tmp_path / "started"
    sleeps = f"import time\nopen({str(started)!r}, 'w').close()\ntime.sleep(60)\nopen({str(started)!r}, 'w').write('x')"
    hand_in(tmp_path, {"a.py": "", "b.py": sleeps})
    verdicts = grade_files([Request(str(tmp_path / name), time_limit=100) for name in ("a.py", "b.py")], workers=2)
    next(verdicts)
    while not started.exists():
        time.sleep(0.01)
    verdicts.close()
    assert started.read_text() == ""


def test_grades_open_in_excel_and_go_beside_a_table_that_it_holds(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("rnncount.teaching.submissions.grade_file", lambda *_: Mark(True, "right"))
    hand_in(tmp_path, {"in/Zoë.py": "", "grades.csv": "old", "grades-2.csv": "older"})
    hold_open(monkeypatch, "grades.csv")
    result = cli("grade in --csv grades.csv --force")
    assert result.code == 2 and "has it open; the new grades are in grades-3.csv" in result.err
    assert (tmp_path / "grades-3.csv").read_bytes() == "file,passed,diagnosis\r\nZoë.py,True,right\r\n".encode(
        "utf-8-sig"
    )


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("nowhere", "there is no folder"),
        ("in/a.py", "gradcheck --backward"),
        ("empty", "holds no .py file"),
        ("in --csv old.csv", "already exists"),
        ("in --csv in/a.py --force", "into a Python file"),
        ("in --time-limit nan", "--time-limit must be above 0"),
        ("in --function a.b", "name of a function"),
        ("in --force", "no effect"),
    ],
)
def test_bad_input_is_refused_before_any_file_runs(cli, tmp_path, words, message):
    hand_in(tmp_path, {"in/a.py": BY_ROWS, "old.csv": "kept"})
    os.mkdir("empty")
    result = cli(f"grade {words}")
    assert result.code == 2 and message in result.err and not result.out
    assert (tmp_path / "old.csv").read_text() == "kept"


@pytest.mark.parametrize(
    ("source", "flagged"),
    [
        ("from rnncount.counting.bptt import backward", True),
        ("from rnncount.counting import bptt as b", True),
        ("import os, rnncount.rnn.bptt", True),
        ("from rnncount.rnn.bptt import *", True),
        ("def f():\n    from rnncount import loss_and_gradients", True),
        ("from rnncount.rnn.learning import rtrl", True),
        ("from rnncount.teaching.mistakes import departing_gradients", True),
        ("from rnncount.teaching.course.notebooks import starter", True),
        ("import rnncount as rc", False),
        ("from rnncount.counting.checking import grade", False),
        ("from rnncount.counting.bptt import Trace, forward, squared_error", False),
        ("from rnncount import nothing_of_that_name\nfrom . import a", False),
        ("# from rnncount.counting import bptt\n'import rnncount.rnn.bptt'", False),
    ],
)
def test_which_imports_are_of_our_solution(source, flagged):
    assert bool(imported_solutions(source)) == flagged


def test_from_starter_to_grade_of_one_file(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("rnncount.cli.grade.TIME_LIMIT", 100)
    assert cli("gradcheck --starter mine.py").code == 0
    assert "already exists" in cli("gradcheck --starter mine.py").err
    unfinished = cli("gradcheck --backward mine.py:backward")
    assert unfinished.code == 2 and "mine.py, line" in unfinished.err and "NotImplementedError" in unfinished.err

    hand_in(tmp_path, {"helper.py": BY_ROWS, "note.txt": "my own print"})
    cases = [
        ("from helper import backward as mine\nprint(open('note.txt').read())", 0, ["my own print", "passed"]),
        (changed(BY_TRIALS, "e + carry_y", "e") + "mine = backward", 1, ["WRONG", "feedback path dropped", "yours is"]),
        (BY_ROWS, 2, ["no function 'mine'"]),
    ]
    for source, code, parts in cases:
        hand_in(tmp_path, {"mine.py": source})
        result = cli("gradcheck --backward mine.py:mine")
        assert result.code == code and all(part in result.out + result.err for part in parts)
