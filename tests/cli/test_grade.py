import ast
import csv
import io
import json
import os
import time
import zipfile

import pytest
from students import BORROWED, BY_ROWS, BY_TRIALS, LSTM, changed
from surroundings import hold_open, posix_only

from rnncount import InputError
from rnncount.teaching import hand_ins
from rnncount.teaching.borrowing import imported_solutions
from rnncount.teaching.course.notebooks import LEFT_OPEN, course_files
from rnncount.teaching.submissions import Mark, Request, grade_class

FLOOD = "import os\nfor _ in range(300):\n    print('x' * 100_000)\n    os.write(2, b'\\xff' * 100_000)\n"
CHECKS_ITSELF = "from rnncount.teaching.course import counting_rnn\ncounting_rnn.check_hand_in()\n"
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
    "copies.py": (
        "def backward(*given):\n    import compares\n    return compares.backward(*given)",
        True,
        "FLAGGED: it uses compares.py, from outside this hand-in",
    ),
    "dies.py": ("import os\nprint('passed')\nos._exit(0)", False, "ended the Python process, with exit code 0"),
    "exits.py": ("def backward(*_):\n    raise SystemExit(0)", False, "line 2: SystemExit"),
    "floods.py": (FLOOD + BY_ROWS, True, "right"),
    "numpy.py": ("def backward(:", False, "numpy.py, line 1: SyntaxError: invalid syntax: def backward(:"),
    "self_test.py": (
        CHECKS_ITSELF + BY_ROWS + SELF_TEST + "open('litter.txt', 'w').close()",
        True,
        "The gradient is right",
    ),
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
    hand_in(tmp_path / "in", {"__MACOSX/._alpha.py": b"\0\5", ".ipynb_checkpoints/a.py": "", "week1.csv": ""})
    before = sorted(tmp_path.rglob("*"))
    result = cli("grade in --csv grades.csv --time-limit 100")

    header, *rows = rows_of(tmp_path / "grades.csv")
    assert header == ["file", "passed", "diagnosis"]
    assert [row[0] for row in rows] == ["'=SUM(1).py", *list(CLASS)[1:]]
    for (name, passed, diagnosis), (_, passes, part) in zip(rows, CLASS.values()):
        assert passed == str(passes) and part in diagnosis, name
        assert ("FLAGGED" in diagnosis) == ("FLAGGED" in part), name
    assert result.code == 1 and "6 of 13 passed" in result.out and "week1.csv" in result.err
    assert len(result.out) < 3000 and "\x1b" not in result.out
    assert sorted(tmp_path.rglob("*")) == sorted([*before, tmp_path / "grades.csv"])


def zipped(files):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return data.getvalue()


def notebook_of(*cells):
    return json.dumps({"cells": [{"cell_type": "code", "source": cell.splitlines(True)} for cell in cells]})


def within(folder, files):
    return {f"{folder}/{name}": text for name, text in files.items()}


OPEN = course_files(solved=False)
SOLVED = course_files(solved=True)
ENVIRONMENT = {"env/pyvenv.cfg": "", "env/bin/a.py": BY_ROWS, "venv/b.py": BY_ROWS, "__MACOSX/._c.py": BY_ROWS}


def test_each_student_gets_one_row_whatever_they_hand_in(cli, tmp_path):
    working = notebook_of(
        "%matplotlib inline\n!pip install numpy\nTWO = 2\nraise SystemExit",
        "def backward(): 'a first try'",
        "def another_exercise(:",
        changed(BY_ROWS, "dy = 2 * ", "dy = TWO * "),
        "while True: backward()",
    )
    hand_in(tmp_path / "in", within("Ann", SOLVED | ENVIRONMENT))
    hand_in(
        tmp_path / "in",
        {"bo.zip": zipped(within("course", OPEN | {"2-counting-rnn.ipynb": SOLVED["2-counting-rnn.ipynb"]}))},
    )
    hand_in(tmp_path / "in", {"cy.ipynb": working, "di.py.txt": BY_ROWS, "ed.pdf": "%PDF"})
    hand_in(tmp_path / "in", {"flo.ipynb": notebook_of("x = 1", "def backward(*_):\n    return 1 / 0")})
    result = cli("grade in --csv grades.csv --time-limit 100")

    right = "The gradient is right on every network."
    bo = "bo.zip/course/2-counting-rnn.ipynb"
    assert rows_of("grades.csv")[1:] == [
        ["Ann/my_backward.py", "True", f"{right}\nPassed over for Ann/my_backward.py: Ann/2-counting-rnn.ipynb."],
        [bo, "True", f"{right}\nPassed over for {bo}: bo.zip/course/my_backward.py (not filled in)."],
        ["cy.ipynb", "True", f"{right}\ncy.ipynb has 2 definitions of backward. This is the one at cell 4, line 4."],
        ["di.py.txt", "True", right],
        ["ed.pdf", "False", "Not graded: it is not a folder, a .zip, or a .py, .py.txt or .ipynb file."],
        ["flo.ipynb", "False", "flo.ipynb, cell 2, line 2: ZeroDivisionError: division by zero"],
    ]
    assert "4 of 6 passed" in result.out and not result.err


@pytest.mark.parametrize(
    ("files", "chosen"),
    [
        (within("a", OPEN), "a/my_backward.py"),
        (within("a", OPEN | {"1-plain-rnn.ipynb": SOLVED["1-plain-rnn.ipynb"]}), "a/my_backward.py"),
        (within("a", ENVIRONMENT | {"mine.py": BY_ROWS, "plots.py": ""}), "a/mine.py"),
        ({"a/my_backward.py": "from helper import backward", "a/helper.py": BY_ROWS}, "a/my_backward.py"),
        ({"a/my_backward.py": BY_ROWS, "a/backup/my_backward.py": BY_ROWS}, "a/my_backward.py"),
        ({"a/notes.txt": "", "a/Work.ZIP": zipped({"hw\\mine.py": BY_ROWS})}, "a/Work.ZIP/hw/mine.py"),
        ({"a.zip": zipped(ENVIRONMENT | {"deep/down/mine.py": BY_ROWS})}, "a.zip/deep/down/mine.py"),
    ],
)
def test_which_of_a_students_files_is_tried_first(tmp_path, files, chosen):
    hand_in(tmp_path, files)
    found = hand_ins.candidates_in(tmp_path / chosen.split("/")[0], "backward", tmp_path / "scratch")
    assert next(iter(found)) == chosen and found[chosen].is_file()


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        ({"a/notes.txt": ""}, "it holds no .py"),
        ({"a/one.py": "", "a/two.py": ""}, "none of its 2 files of code defines 'backward'"),
        ({"a/bo/mine.py": BY_ROWS, "a/cy/mine.py": BY_ROWS}, "both a/bo/mine.py and a/cy/mine.py define"),
        ({"a.ipynb": SOLVED["1-plain-rnn.ipynb"]}, "it has notebook 1's backward, and not notebook 2's"),
        ({f"a/{number}.txt": "" for number in range(6)}, "more than 5 files"),
        ({"a.zip": zipped({f"{number}.py": "" for number in range(6)})}, "more than 5 files"),
        ({"a.zip": zipped({"mine.py": " " * 2**21})}, "a.zip, once unpacked, is larger than the limit of 1 MB"),
        ({"a.zip": zipped({"mine.py": BY_ROWS})[:-30]}, "a.zip cannot be unpacked"),
        ({"a.zip": zipped({"../mine.py": BY_ROWS})}, "it holds no .py"),
        ({"a.py": " " * 2**21}, "a.py is larger than the limit of 1 MB"),
        ({"a.py": b"print(1)\0"}, "a.py is not a text file"),
        ({"a.ipynb": "<html>"}, "a.ipynb is not a notebook"),
    ],
)
def test_a_row_says_why_a_hand_in_is_not_graded(cli, tmp_path, monkeypatch, files, reason):
    monkeypatch.setattr(hand_ins, "MOST_FILES", 5)
    monkeypatch.setattr(hand_ins, "MOST_MEGABYTES", 1)
    hand_in(tmp_path / "in", files)
    result = cli("grade in")
    assert result.code == 1 and "FAILED  Not graded: " in result.out and reason in result.out


@posix_only
def test_links_are_followed_but_not_in_circles(tmp_path):
    hand_in(tmp_path, {"elsewhere/mine.py": BY_ROWS, "in/cy.py": BY_ROWS})
    links = {"in/al": "elsewhere", "elsewhere/up": ".", "elsewhere/self": "elsewhere", "in/bo": "gone"}
    for link, target in links.items():
        (tmp_path / link).symlink_to(tmp_path / target)
    linked, broken, _ = hand_ins.students_in(tmp_path / "in", "backward")[0]
    assert list(hand_ins.candidates_in(linked, "backward", tmp_path)) == ["al/mine.py"]
    with pytest.raises(InputError, match="link that leads nowhere"):
        hand_ins.candidates_in(broken, "backward", tmp_path)


def test_the_course_itself_is_one_hand_in_and_rows_sort_alike_on_every_system(tmp_path):
    hand_in(tmp_path, SOLVED | ENVIRONMENT | {"explorer.html": "", "al.py": "", "Zoe.py": ""})
    students, _ = hand_ins.students_in(tmp_path, "backward")
    assert [student.name for student in students] == ["Zoe.py", "al.py", "my_backward.py"]


def test_a_students_own_check_and_the_class_agree_on_a_file_that_reads_its_neighbours(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("rnncount.cli.grade.TIME_LIMIT", 100)
    helper = changed(BY_ROWS, "dy = 2 * ", "dy = np.loadtxt('data/two.txt') * ")
    mine = "from helper import backward\nopen('helper.py', 'w').close()"
    hand_in(tmp_path / "in/al", {"my_backward.py": mine, "helper.py": helper, "data/two.txt": "2"})

    own = cli("gradcheck --backward in/al/my_backward.py")
    assert own.code == 0 and "It uses data/two.txt, helper.py, so hand in the whole folder" in own.out
    graded = cli("grade in --csv grades.csv --time-limit 100")
    assert graded.code == 0 and "FLAGGED" not in graded.out
    assert rows_of("grades.csv")[1][2].endswith("Passed over for al/my_backward.py: al/helper.py.")
    assert (tmp_path / "in/al/helper.py").read_text() == helper


def test_a_cell_is_graded_and_one_that_borrows_ours_is_flagged(cli, tmp_path):
    borrows = "import rnncount as rc\nclass LSTM(rc.Cell):\n    def __init__(self, N):\n        vars(self).update("
    borrows += "n_out=N, n_state=2 * N, init=rc.cells.LSTM(N).init)\n    def step(self, *given):\n"
    borrows += "        return rc.cells.LSTM(self.n_out).step(*given)"
    plain = changed(changed(LSTM, "np.tanh(c) * o", "c * o"), " / np.cosh(c) ** 2", "")  # a right gradient, of no LSTM
    hand_in(tmp_path / "in", within("al", OPEN | {"5-lstm.ipynb": SOLVED["5-lstm.ipynb"]}))
    hand_in(tmp_path / "in", {"bo.py": borrows, "cy.py": plain, "di.py": changed(LSTM, "f * dc]", "dc]")})
    hand_in(tmp_path / "in", {"ed.py": changed(LSTM, "def lstm_step", "def another")})
    hand_in(tmp_path / "in", {"al/my_lstm.py": changed(OPEN["my_lstm.py"], "raise Not", "# raise Not")})
    hand_in(tmp_path / "in", {"al/5-lstm.py": OPEN["my_lstm.py"]})
    assert cli("grade in --function lstm --csv grades.csv --time-limit 100").code == 1
    al, bo, cy, di, ed = rows_of("grades.csv")[1:]
    assert al[:2] == ["al/5-lstm.ipynb", "True"] and al[2].count("(not filled in)") == 2
    assert bo[1] == "False" and bo[2].startswith("FLAGGED: it imports and runs our solution, rnncount.rnn.cells.lstm.")
    assert cy[1] == "False" and "new state from lstm_step" in cy[2]
    assert di[1] == "False" and di[2].startswith("The forget gate is missing")
    assert ed[1] == "False" and "`lstm_step` is not defined" in ed[2].splitlines()[0]


def test_a_flood_of_output_is_cut_short_on_the_disk_and_in_the_feedback(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("rnncount.cli.grade.TIME_LIMIT", 100)
    flood = "import os\nprint('first words', 'x' * 10**6)\nwhile os.fstat(1).st_size > 10**4: pass\n"
    hand_in(tmp_path, {"mine.py": flood + BY_ROWS})
    result = cli("gradcheck --backward mine.py")
    assert result.code == 0 and result.out.startswith("first words x") and len(result.out) < 6000
    assert "[the rest of the output is left out]" in result.out


def test_a_loop_that_catches_everything_is_stopped_at_its_line(cli, tmp_path):
    loop = "def backward(*_):\n    while True:\n        try: sum(iter(int, 1))\n        except BaseException: pass"
    hand_in(tmp_path, {"loops.py": loop + "\nbackward()"})  # at once, so that even a busy machine gets there in time
    assert cli("grade . --csv grades.csv --time-limit 1").code == 1
    assert "still running at the time limit of 1 s, at line 3" in rows_of(tmp_path / "grades.csv")[1][2]


def test_an_interrupted_class_does_not_wait_for_a_file_that_is_running(tmp_path):
    started = tmp_path / "started"
    sleeps = f"import time\nopen({str(started)!r}, 'w').close()\ntime.sleep(60)\nopen({str(started)!r}, 'w').write('x')"
    hand_in(tmp_path, {"a.py": "", "b.py": sleeps})
    verdicts = grade_class([Request(str(tmp_path / name), time_limit=100) for name in ("a.py", "b.py")], workers=2)
    next(verdicts)
    while not started.exists():
        time.sleep(0.01)
    verdicts.close()
    assert started.read_text() == ""


def test_grades_open_in_excel_and_go_beside_a_table_that_it_holds(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("rnncount.teaching.submissions._grade", lambda *_: Mark(True, "right", file="Zoë.py"))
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
        ("class.zip", "unpack it"),
        ("empty", "holds no hand-in"),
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
        ("from rnncount.rnn.bptt import backward", True),
        ("from rnncount.rnn import bptt as b", True),
        ("import os, rnncount.rnn.bptt", True),
        ("from rnncount.rnn.bptt import *", True),
        ("def f():\n    from rnncount import loss_and_gradients", True),
        ("from rnncount.rnn import rtrl", True),
        ("from rnncount.teaching.course import slips", True),
        ("from rnncount.teaching.course.notebooks import starter", True),
        ("from rnncount.rnn.cells.gru import GRU", True),
        ("from rnncount import cells", True),
        ("import rnncount as rc", False),
        ("from rnncount import Adam, Cell, CellNetwork, check_cell", False),
        ("from rnncount.rnn.bptt import Trace, forward", False),
        ("from rnncount import nothing_of_that_name\nfrom . import a", False),
        ("# from rnncount.rnn import bptt\n'import rnncount.rnn.bptt'", False),
    ],
)
def test_which_imports_are_of_our_solution(source, flagged):
    assert bool(imported_solutions(ast.parse(source).body)) == flagged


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


def test_what_is_filled_in_is_judged_by_what_the_code_does(cli, tmp_path):
    stub = OPEN["my_backward.py"]
    unsolved = {name: OPEN[name] for name in ("1-plain-rnn.ipynb", "2-counting-rnn.ipynb")}
    commented = changed(SOLVED["my_backward.py"], "    return grads", f"    # {LEFT_OPEN}\n    return grads")
    hand_in(tmp_path / "in", within("al", unsolved | {"my_backward.py": commented, "try.py": "def backward(): 0"}))
    hand_in(tmp_path / "in", within("bo", unsolved | {"my_backward.py": stub + BY_ROWS, "try.py": "def backward(): 0"}))
    hand_in(tmp_path / "in", within("cy", {"my_backward.py": changed(stub, LEFT_OPEN, ""), "mine.py": BY_ROWS}))
    renamed = {"one.ipynb": SOLVED["1-plain-rnn.ipynb"], "two.ipynb": SOLVED["2-counting-rnn.ipynb"]}
    hand_in(tmp_path / "in", within("di", renamed))
    assert cli("grade in --csv grades.csv --time-limit 100").code == 0
    al, bo, cy, di = rows_of("grades.csv")[1:]
    assert [al[0], bo[0], cy[0], di[0]] == ["al/my_backward.py", "bo/my_backward.py", "cy/mine.py", "di/two.ipynb"]
    assert al[2].endswith("Passed over for al/my_backward.py: al/try.py, al/2-counting-rnn.ipynb.")
    assert cy[2].endswith("cy/my_backward.py (not filled in).")


def test_a_broken_copy_does_not_fail_a_right_answer_and_both_are_mentioned(cli, tmp_path):
    broken = changed(BY_ROWS, " + dh @ net.W_fb", "")
    columns = changed(BY_ROWS, "dy @ net.W_out", "net.W_out.T @ dy")
    hand_in(tmp_path / "in", {"al.ipynb": notebook_of(BY_ROWS, broken), "bo.ipynb": notebook_of(broken, columns)})
    cli("grade in --csv grades.csv --time-limit 100")
    al, bo = rows_of("grades.csv")[1:]
    assert al[1] == "True" and al[2].endswith("has 2 definitions of backward. This is the one at cell 1, line 4.")
    assert bo[1] == "False" and bo[2].endswith("has 2 definitions of backward. This is the one at cell 2, line 4.")
    assert "Each trial is a row" in bo[2]


def test_a_misspelt_function_writes_no_table_of_failures(cli, tmp_path):
    hand_in(tmp_path / "in", {"al.py": BY_ROWS})
    result = cli("grade in --function backwards --csv grades.csv --time-limit 100")
    assert result.code == 2 and "no hand-in has a 'backwards'" in result.err and not (tmp_path / "grades.csv").exists()
