import ast
import importlib.util
import json
import os
import re
import runpy
import subprocess
import symtable
import sys
from functools import cache

import matplotlib
import numpy as np
import pytest
from helpers import ROOT
from students import BY_ROWS, EXERCISES, LSTM, changed

import rnncount as rc
from rnncount.teaching.course import counting_rnn, lstm, other_ways, plain_rnn, slips, vanishing
from rnncount.teaching.course.checking import Hint, expect_close, same
from rnncount.teaching.course.notebooks import FILES, NOTEBOOKS, course_files, notebook, solution, starter

every_notebook = pytest.mark.parametrize("name", NOTEBOOKS)
SLIPS = [(*exercise, *slip) for exercise, (_, *slips) in EXERCISES.items() for slip in slips]


@cache
def code_cells(name, solved):
    return ["".join(cell["source"]) for cell in json.loads(notebook(name, solved))["cells"] if "outputs" in cell]


@cache
def exercises(name, solved):
    """The cell of each exercise, and the cell after it, by the name of its function."""
    cells = code_cells(name, solved)
    is_open = ["NotImplementedError" in cell for cell in code_cells(name, solved=False)]
    return {ast.parse(cell).body[0].name: (cell, cells[k + 1]) for k, cell in enumerate(cells) if is_open[k]}


def run_with_imports(name, *cells):
    imports = re.findall(
        r"^(?:import numpy|import rnncount|from rnncount.teaching).*", code_cells(name, False)[0], re.MULTILINE
    )
    earlier = [starter("my_lstm", solved=True)] if name == "5-lstm" else []  # its cells build on one another
    exec("\n".join([*imports, *earlier, *cells]), {})


def hint_for(number, exercise, source):
    name = NOTEBOOKS[number - 1]
    with pytest.raises(Hint) as raised:
        run_with_imports(name, source, exercises(name, solved=True)[exercise][1])
    return str(raised.value)


def need(*modules):
    missing = [module for module in modules if importlib.util.find_spec(module) is None]
    if missing:
        stop = pytest.fail if os.environ.get("RNNCOUNT_REQUIRE_ALL") else pytest.skip
        stop(f"{' and '.join(missing)} must be installed for this test: pip install '.[course]'")


# Loops that only fill a plot. Notebook 2 trains to its end, since its result is checked.
SHORTER = {
    "1-plain-rnn": {"n_updates=400": "n_updates=20"},
    "3-vanishing-gradients": {"n_updates=80": "n_updates=3"},
    "4-other-ways": {"seed in range(5)": "seed in range(1)", "trials_per_epoch=160": "trials_per_epoch=16"},
    "5-lstm": {"updates_in_a_round = 150": "updates_in_a_round = 1", "n_rounds = 10": "n_rounds = 2"},
}


@every_notebook
def test_the_solved_notebook_runs_in_a_kernel(name, tmp_path, monkeypatch):
    need("nbclient", "ipykernel")
    import nbformat
    from nbclient import NotebookClient

    monkeypatch.delenv("MPLBACKEND", raising=False)
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    for file, text in course_files(solved=True).items():
        (tmp_path / file).write_text(text, "utf-8")
    shorter = notebook(name, solved=True)
    for long, short in SHORTER.get(name, {}).items():
        assert long in shorter
        shorter = shorter.replace(long, short)
    book = nbformat.reads(shorter, as_version=4)
    nbformat.validate(book)
    unsolved, check = next(iter(exercises(name, solved=False).values()))
    book.cells.append(nbformat.v4.new_code_cell(f"{unsolved}\n{check}", metadata={"tags": ["raises-exception"]}))
    NotebookClient(book, timeout=600, resources={"metadata": {"path": str(tmp_path)}}).execute()

    (hint,) = book.cells.pop().outputs[0].traceback
    assert hint.startswith("✗ Not yet. The exercise is still open")
    for cell in (cell for cell in book.cells if cell.cell_type == "code"):
        shown = {kind: str(data) for output in cell.outputs for kind, data in output.get("data", {}).items()}
        last_line = cell.source.splitlines()[-1]
        assert not [output.text for output in cell.outputs if output.get("name") == "stderr"]
        assert ("image/png" in shown) == last_line.startswith(("plt.show", "unrolled_graph", "rc.plots")), last_line
        if last_line.startswith("lesson.check_"):
            assert "Passed" in "".join(shown.values())
        if last_line.startswith(("rc.explain", "rc.gradcheck")):
            assert re.search("finite difference|excess error", shown["text/plain"])


@every_notebook
def test_every_check_fails_as_handed_out(name):
    assert len(exercises(name, solved=False)) >= 4
    for cell, check in exercises(name, solved=False).values():
        assert check.startswith("lesson.check_")
        with pytest.raises(Hint, match="still open"):
            run_with_imports(name, cell, check)
        with pytest.raises(Hint):  # and deleting the line that raises is no answer
            run_with_imports(name, re.sub(r"raise NotImplementedError.*", "pass", cell), check)


def test_every_exercise_is_tried_with_three_slips():
    every = {(number, exercise) for number, name in enumerate(NOTEBOOKS, 1) for exercise in exercises(name, True)}
    assert {exercise for exercise, (_, *slips) in EXERCISES.items() if len(slips) >= 3} == every


@pytest.mark.parametrize(("number", "exercise"), EXERCISES)
def test_a_right_answer_passes_in_another_spelling(number, exercise):
    name = NOTEBOOKS[number - 1]
    check = exercises(name, solved=True)[exercise][1]
    run_with_imports(name, EXERCISES[number, exercise][0], f"assert {check}")


@pytest.mark.parametrize(("number", "exercise", "right", "wrong", "named"), SLIPS)
def test_a_slip_is_named_in_another_spelling(number, exercise, right, wrong, named):
    hint = hint_for(number, exercise, changed(EXERCISES[number, exercise][0], right, wrong))
    assert named in hint.splitlines()[0]


@pytest.mark.parametrize(("number", "exercise"), [key for key in EXERCISES if key != (2, "backward")])
def test_each_listed_slip_fails_and_is_told_from_all_the_others(number, exercise):
    solved = exercises(NOTEBOOKS[number - 1], solved=True)[exercise][0]
    for advice, forms in getattr(slips, exercise.upper()).items():
        for form in forms:
            source = solved
            for right, wrong in form.items():
                source = source.replace(right, wrong)
            hint = hint_for(number, exercise, source)
            assert hint.splitlines()[0] == advice and "SyntaxError" not in hint


def test_two_slips_at_once_are_both_named():
    source = changed(changed(EXERCISES[1, "backward"][0], "->ij", "->ji"), "r[t] * r[t]", "r[t]")
    first, second, finding = hint_for(1, "backward", source).splitlines()
    assert "gradient of W is transposed" in first and "square missing" in second and "With T = 1" in finding


def test_a_slip_that_is_not_listed_gets_its_pattern_and_no_name():
    hint = hint_for(1, "forward", changed(EXERCISES[1, "forward"][0], "np.einsum", "3 * np.einsum"))
    assert hint.endswith("Your whole array is 3 times the true one. Right so far: r.")
    assert len(hint.splitlines()) == 1


def test_an_error_shows_the_students_own_line(tmp_path):
    mine = tmp_path / "numpy" / "mine.py"  # a folder's name does not make the code NumPy's
    mine.parent.mkdir()
    mine.write_text("import numpy as np\ndef step(net, r, y, u):\n    return np.stack([r, y])")
    with pytest.raises(Hint, match=r"stopped at line 3. ValueError: .*\n    return np.stack\(\[r, y\]\)"):
        counting_rnn.check_euler_step(runpy.run_path(str(mine))["step"])
    with pytest.raises(Hint, match="not those that the exercise describes"):
        counting_rnn.check_euler_step(lambda r: r)


def test_two_close_numbers_are_shown_with_enough_digits_to_differ():
    with pytest.raises(Hint, match=re.escape("is -0.1000043, but it should be -0.100004.")):
        expect_close("w", -0.1000043, -0.100004, "")


@every_notebook
def test_a_cell_can_be_run_again_after_the_whole_notebook(name):
    """No value that a cell takes from another is set in two cells."""

    def used(table):
        own = {symbol.get_name() for symbol in table.get_symbols() if symbol.is_global() and symbol.is_referenced()}
        return own.union(*map(used, table.get_children()))

    tables = [symtable.symtable(cell, name, "exec") for cell in code_cells(name, solved=True)]
    sets = [{symbol.get_name() for symbol in table.get_symbols() if symbol.is_assigned()} for table in tables]
    taken = set().union(*(used(table) - own for table, own in zip(tables, sets)))
    assert {value for value in taken if sum(value in own for own in sets) > 1} == set()


def test_the_solutions_that_the_checks_rely_on_agree_with_the_package():
    rng = np.random.default_rng(0)
    params, u, dL_dy = plain_rnn.random_weights(4, 2, 3), rng.normal(size=(5, 2, 2)), rng.normal(size=(5, 2, 3))
    r, y = solution(1, "forward")(params, u)
    net = rc.Network(**params, W_fb=np.zeros((4, 3)), activation="tanh", dt_ms=100, noise_std=0)
    assert same(y, rc.simulate(net, u, 5).y)
    grads = solution(1, "backward")(params, u, r, dL_dy)
    rc.assert_gradients(lambda p: np.sum(solution(1, "forward")(p, u)[1] * dL_dy), params, grads)

    adam, g = rc.Adam(u.copy()), rng.normal(size=u.shape)
    adam.step(g, 0.1)
    assert same(solution(2, "adam_step")(u, g, 0, 0, 1, 0.1), (adam.theta, adam.m, adam.v))

    def gated(p):
        return vanishing.gated_gradient(solution(3, "step_back"), p, *vanishing.cue_trials(4))

    weights = vanishing.gated_weights(0.5)
    rc.assert_gradients(lambda p: gated(p).loss, weights, gated(weights).grads, max_entries=5)

    trial = other_ways.Trial(T=11)
    assert same(solution(4, "truncated")(trial, 4), trial.gradient("truncated", 4))
    assert same(solution(4, "checkpointed")(trial, 4), trial.gradient())
    assert same(solution(4, "rtrl")(trial), trial.gradient())
    assert same(solution(4, "local")(trial), trial.gradient("local"))

    theirs = solution(5, "LSTM")(3)
    p = theirs.init(rng, 2)
    shipped = {"W_hh": p["W"], "W_ih": p["W_in"], "b_ih": p["b"]}
    step = (rng.normal(size=(2, 6)), u[0], np.zeros((2, 0)))
    assert same(theirs.step(p, *step)[0], rc.cells.LSTM(3).step(shipped, *step)[0])


def test_a_hand_in_is_checked_from_the_notebook(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(Hint, match="There is no my_backward.py"):
        counting_rnn.check_hand_in()
    for source, hint in [
        (starter("my_backward", False), "Copy your code"),
        (BY_ROWS.replace("np\n", "n\n"), "NameError"),
    ]:
        (tmp_path / "my_backward.py").write_text(source, "utf-8")
        with pytest.raises(Hint, match=hint):
            counting_rnn.check_hand_in()


def test_a_students_lstm_learns_a_text_and_its_adjoint_is_a_derivative(tmp_path):
    (tmp_path / "text.txt").write_bytes(("Zoë counts: one, two, three.\r\n" * 200).encode("utf-16"))
    text = lstm.Text(tmp_path / "text.txt")
    assert text.decode(text.streams[:30, 0]) == "Zoë counts: one, two, three.\nZ"
    theirs = {}
    exec(LSTM + EXERCISES[5, "learn"][0], theirs)
    net = text.network(theirs["LSTM"](12))
    before = text.held_out_loss(net)
    for _ in range(2):
        list(theirs["learn"](net, text.streams, 5, 0.03))
    assert text.held_out_loss(net) < 0.5 < 2.5 < before

    leaky = text.network(rc.cells.Elman(4, "linear"))
    leaky.params["W_hh"][...] = 0.5 * np.eye(4)
    np.testing.assert_allclose(text.sizes_by_lag(leaky), 0.5 ** np.arange(100))


def test_pythons_manual_holds_out_lines_that_are_not_trained_on():
    text = lstm.Text()
    trained = set(text.decode(text.streams.T.ravel()).splitlines())
    held_out = text.decode(text.held_out.T.ravel()).splitlines()[1:-1]
    assert text.n_characters > 200_000 and held_out and not trained & set(held_out)


def test_a_text_that_is_too_short_or_has_too_many_kinds_says_so(tmp_path):
    (tmp_path / "short.txt").write_text("abc")
    with pytest.raises(rc.InputError, match="has 3 characters, and training needs at least 5,000"):
        lstm.Text(tmp_path / "short.txt")
    (tmp_path / "latin.txt").write_bytes("Zoë counts. ".encode("latin-1") * 500)
    with pytest.raises(rc.InputError, match="save it as UTF-8"):
        lstm.Text(tmp_path / "latin.txt")
    (tmp_path / "wide.txt").write_text("".join(map(chr, range(0x4E00, 0x4E00 + 299))) * 20, "utf-8")
    assert "alphabet of 200.\n2,000 are of rarer kinds" in repr(lstm.Text(tmp_path / "wide.txt"))


def test_an_untrained_network_does_not_pass_for_one_that_counts():
    with pytest.raises(AssertionError, match="of the 45 trained sums"):
        run_with_imports(NOTEBOOKS[1], "lesson.check_counting(lesson.untrained_network())")


def test_nothing_that_students_read_holds_a_solution_or_an_answer():
    sources = "".join(page.read_text("utf-8") for page in (ROOT / "rnncount/teaching/course").glob("[0-9]*.md"))
    blocks = re.findall(r"# BEGIN SOLUTION\n(.*?)# END SOLUTION", sources, re.DOTALL)
    answers = re.findall(r"^> (.*)", sources, re.MULTILINE)
    secrets = {line.strip() for line in [*"\n".join(blocks).splitlines(), *answers] if len(line.strip()) > 20}
    assert len(blocks) == sources.count("### Exercise") and sources.count("**Answer.**") == sources.count("**Question")

    def text_of(solved):
        files = course_files(solved)
        cells = [cell for name in NOTEBOOKS for cell in json.loads(files.pop(f"{name}.ipynb"))["cells"]]
        return "\n".join([*files.values(), *("".join(cell["source"]) for cell in cells)])

    students = text_of(solved=False) + (ROOT / "docs/lesson.md").read_text("utf-8")
    instructors = text_of(solved=True)
    assert [secret for secret in secrets if secret in students] == []
    assert [secret for secret in secrets if secret not in instructors] == []
    assert "SOLUTION" not in students + instructors and "NotImplementedError(" not in instructors


@pytest.fixture
def no_explorer(monkeypatch):
    """The page takes seconds to compute, and has tests of its own."""
    monkeypatch.setattr("rnncount.cli.lesson.explorer_html", lambda: "page")


def test_the_command_writes_the_course_and_keeps_a_students_work(cli, no_explorer, tmp_path):
    assert cli("lesson --out course").code == 0
    listed = re.findall(r"^\| `(.*?)`", (tmp_path / "course/README.md").read_text("utf-8"), re.MULTILINE)
    assert {file.name for file in (tmp_path / "course").iterdir()} == {"README.md", *listed} == set(FILES)

    (tmp_path / "course/my_backward.py").write_text("my work")
    refused = cli("lesson --out course --solutions")
    assert refused.code == 2 and "already exists" in refused.err
    assert (tmp_path / "course/my_backward.py").read_text() == "my work"


def test_the_solved_starter_files_check_and_train_as_the_notebook_does(cli, no_explorer, tmp_path):
    """The notebook's own test runs the same `train` to its end, where all 45 sums must be right."""
    assert cli("lesson --out answers --solutions").code == 0
    script = tmp_path / "answers/my_training.py"
    source = script.read_text("utf-8")
    assert next(cell for cell in code_cells(NOTEBOOKS[1], True) if cell.startswith("def train")) in source
    script.write_text(changed(source, "n_updates=200", "n_updates=2"), "utf-8")
    run = subprocess.run([sys.executable, "-X", "utf8", script], capture_output=True, encoding="utf-8")
    assert run.stdout.count("Passed") == 2 and "The gradient is right" in run.stdout, run.stderr
    assert re.fullmatch(r"Not yet. Only \d+ of the 45 trained sums .*\n", run.stderr)


def test_the_lstms_hints_take_the_slope_of_tanh_at_c():
    hint = hint_for(5, "LSTM", changed(LSTM, " / np.cosh(c) ** 2", ""))
    assert "1 - tanh(c)**2" in hint and not any("tanh(h)" in advice for advice in slips.LSTM)


@pytest.mark.parametrize("short", ["[: window - 1]", "[1:window]"])
def test_a_target_that_is_one_step_short_is_not_blamed_on_u(short):
    hint = hint_for(5, "learn", changed(EXERCISES[5, "learn"][0], "[:window]\n", f"{short}\n"))
    assert hint.startswith("The target is one step short") and "Error" not in hint


def test_an_lstm_step_that_is_missing_or_still_open_is_named():
    assert "`lstm_step` is not defined" in hint_for(5, "LSTM", LSTM + "del lstm_step")
    assert "still open in `lstm_step`" in hint_for(5, "LSTM", LSTM + exercises("5-lstm", False)["lstm_step"][0])


@pytest.mark.parametrize("product", ["net.W @ r", "np.dot(net.W, r)"])
def test_columns_in_place_of_rows_get_a_hint_in_place_of_numpys_message(product):
    source = changed(exercises(NOTEBOOKS[1], True)["euler_step"][0], "r @ net.W.T", product)
    hint = hint_for(2, "euler_step", source)
    assert "is written x @ M.T" in hint and "gufunc" not in hint and "aligned" not in hint


@pytest.mark.filterwarnings("ignore:.*non-interactive")
def test_the_plot_is_drawn_after_training_was_interrupted():
    matplotlib.use("agg")
    cells = code_cells("5-lstm", solved=True)
    namespace = {}
    exec(cells[0] + "\n" + starter("my_lstm", solved=True) + "text = lesson.Text()", namespace)

    def interrupted(*_, **__):
        yield from [1.0] * 150
        raise KeyboardInterrupt

    namespace["learn"] = interrupted
    with pytest.raises(KeyboardInterrupt):
        exec(changed(next(cell for cell in cells if "n_rounds = " in cell), "N=128", "N=2"), namespace)
    exec(next(cell for cell in cells if cell.startswith("untrained = ")), namespace)
    assert [len(line.get_xdata()) for line in namespace["left"].lines] == [2, 2]
    namespace["plt"].close("all")


def test_a_hint_points_at_the_first_result_to_be_computed_wrongly():
    assert "At t = 1, m is" in hint_for(2, "adam_step", changed(EXERCISES[2, "adam_step"][0], "(g - m)", "(g + m)"))
