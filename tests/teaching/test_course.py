import ast
import importlib.util
import json
import os
import re
import subprocess
import sys

import pytest
from helpers import ROOT

from rnncount.teaching.course.notebooks import NOTEBOOKS, course_files, notebook

every_notebook = pytest.mark.parametrize("name", NOTEBOOKS)
# The notebook, the exercise, what is right and what is written in its place, and a part of the check's message.
MISTAKES = [
    (0, "forward", 'r_before @ params["W"].T', 'r_before @ params["W"]', "Step 0 is right"),
    (0, "forward", "y[t] = r[t]", "y[t] = r_before", "reads the new rates"),
    (0, "squared_error", "error.size", "len(error)", "what the mean divides by"),
    (0, "finite_differences", "(ahead - behind) / (2 * step)", "(ahead - loss_of(params)) / step", "by -step"),
    (0, "finite_differences", "            array[index] = original\n", "", "put it back"),
    (0, "orders", "1, 2", "1, 1", "central difference is not 1"),
    (0, "backward", "r[t] ** 2", "r[t]", "With T = 1 and B = 1"),
    (0, "backward", ' + dL_dh @ params["W"]', "", "With T = 2"),
    (0, "backward", "return grads", "pass", "Return a dict"),
    (1, "euler_step", " + y @ net.W_fb.T", "", "three terms"),
    (1, "euler_step", "net.alpha", "0.3", "net.alpha"),
    (1, "backward", "(1 - net.alpha) * dL_dr + ", "", "leak dropped"),
    (1, "adam_step", "np.sqrt(v_hat) + epsilon", "np.sqrt(v_hat + epsilon)", "after the square root"),
    (1, "adam_step", "beta1**t", "beta1", "At t = 2, w"),
    (1, "adam_step", "), m, v", "), m_hat, v_hat", "before its correction"),
    (1, "project", '"W": of_neuron', '"W": of_neuron[:, None]', "belongs to the column"),
    (1, "project", "0.0, w)", "-w, w)", "becomes zero"),
    (2, "with_radius", "np.abs(np.linalg.eigvals(W)).max()", "np.linalg.norm(W, 2)", "eigenvalues"),
    (2, "sizes_by_lag", "(adjoint * slope) @ W", "(adjoint @ W) * slope", "and then W"),
    (2, "clip", "factor * grad", "grad.clip(-limit, limit)", "one factor"),
    (2, "clip", "max(length, limit)", "length", "stays as it is"),
    (2, "step_back", "dL_dr * z + ", "", "feed the new ones directly"),
    (2, "step_back", "(r_before - c)", "r_before", "stands twice"),
    (3, "truncated", "        r = trial.forward(start, start + window, r)\n", "", "rates run on"),
    (3, "checkpointed", "checkpoints[start], sent_back", "checkpoints[start], 0", "hand on"),
    (3, "checkpointed", "    starts = ", "    length = trial.T\n    starts = ", "your longest stretch had 12"),
    (3, "rtrl", "nm,mij", "mn,mij", "With T = 3"),
    (3, "local", "(1 - trial.alpha) * e + ", "", "decays by the leak"),
]


def code_cells(name, solved):
    return ["".join(cell["source"]) for cell in json.loads(notebook(name, solved))["cells"] if "outputs" in cell]


def exercises(name, solved):
    """The cell of each exercise, and the cell after it, by the name of its function."""
    cells = code_cells(name, solved)
    is_open = ["NotImplementedError" in cell for cell in code_cells(name, solved=False)]
    return {ast.parse(cell).body[0].name: (cell, cells[k + 1]) for k, cell in enumerate(cells) if is_open[k]}


def run_with_imports(name, *cells):
    imports = re.findall(r"^(?:import numpy|from rnncount.teaching).*", code_cells(name, False)[0], re.MULTILINE)
    exec("\n".join([*imports, *cells]), {})


def need(*modules):
    missing = [module for module in modules if importlib.util.find_spec(module) is None]
    if missing:
        stop = pytest.fail if os.environ.get("RNNCOUNT_REQUIRE_ALL") else pytest.skip
        stop(f"{' and '.join(missing)} must be installed for this test: pip install '.[course]'")


@every_notebook
def test_the_solved_notebook_runs_in_a_kernel(name, tmp_path, monkeypatch):
    need("nbclient", "ipykernel")
    import nbformat
    from nbclient import NotebookClient

    monkeypatch.delenv("MPLBACKEND", raising=False)
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    book = nbformat.reads(notebook(name, solved=True), as_version=4)
    nbformat.validate(book)
    NotebookClient(book, timeout=600, resources={"metadata": {"path": str(tmp_path)}}).execute()

    for cell in (cell for cell in book.cells if cell.cell_type == "code"):
        shown = {kind: str(data) for output in cell.outputs for kind, data in output.get("data", {}).items()}
        last_line = cell.source.splitlines()[-1]
        assert not [output.text for output in cell.outputs if output.get("name") == "stderr"]
        assert ("image/png" in shown) == last_line.startswith(("plt.show", "unrolled_graph", "rc.plots")), last_line
        if last_line.startswith("lesson.check_"):
            assert "Passed" in "".join(shown.values())
        if last_line.startswith(("rc.explain", "rc.gradcheck")):
            assert "text/html" in shown


@every_notebook
def test_every_check_fails_as_handed_out(name):
    assert len(exercises(name, solved=False)) >= 4
    for cell, check in exercises(name, solved=False).values():
        assert check.startswith("lesson.check_")
        with pytest.raises(NotImplementedError):
            run_with_imports(name, cell, check)
        with pytest.raises(AssertionError):  # and deleting the line that raises is no answer
            run_with_imports(name, re.sub(r"raise NotImplementedError.*", "pass", cell), check)


@pytest.mark.parametrize(("number", "exercise", "right", "wrong", "message"), MISTAKES)
def test_a_check_catches_a_mistake_and_gives_its_hint(number, exercise, right, wrong, message):
    cell, check = exercises(NOTEBOOKS[number], solved=True)[exercise]
    assert right in cell
    with pytest.raises(AssertionError, match=re.escape(message)):
        run_with_imports(NOTEBOOKS[number], cell.replace(right, wrong), check)


def test_an_untrained_network_does_not_pass_for_one_that_counts():
    with pytest.raises(AssertionError, match="of the 45 trained sums"):
        run_with_imports(NOTEBOOKS[1], "lesson.check_counting(lesson.untrained_network())")


def test_nothing_that_students_read_holds_a_solution_or_an_answer():
    sources = "".join(page.read_text("utf-8") for page in (ROOT / "rnncount/teaching/course").glob("[1-4]*.md"))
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
    monkeypatch.setattr("rnncount.teaching.explorer.page.explorer_html", lambda: "page")


def test_the_command_writes_the_course_and_keeps_a_students_work(cli, no_explorer, tmp_path):
    assert cli("lesson --out course").code == 0
    listed = re.findall(r"^\| `(.*?)`", (tmp_path / "course/README.md").read_text("utf-8"), re.MULTILINE)
    assert {file.name for file in (tmp_path / "course").iterdir()} == {"README.md", *listed}

    (tmp_path / "course/my_backward.py").write_text("my work")
    refused = cli("lesson --out course --solutions")
    assert refused.code == 2 and "already exists" in refused.err
    assert (tmp_path / "course/my_backward.py").read_text() == "my work"


def test_the_solved_starter_files_train_a_network_that_counts(cli, no_explorer, tmp_path):
    assert cli("lesson --out answers --solutions").code == 0
    run = subprocess.run([sys.executable, tmp_path / "answers/my_training.py"], capture_output=True, encoding="utf-8")
    assert run.returncode == 0 and "all 45 trained sums" in run.stdout, run.stderr
