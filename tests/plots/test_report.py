import html
import io
import json
import re
import subprocess
import sys
from contextlib import redirect_stdout

import matplotlib.image
import matplotlib.text
import numpy as np
import pytest
from helpers import SMALL, SMALL_FLAGS

import rnncount as rc
from rnncount.cli.main import main
from rnncount.core.files import claim_folder
from rnncount.core.runs import REPORT
from rnncount.counting.analysis.claims import CLAIMS
from rnncount.counting.analysis.findings import about_run
from rnncount.counting.analysis.verdicts import KINDS, untrained
from rnncount.plots.report import Drawing, Report, ReportSection, write_report
from rnncount.plots.sections import report_of
from rnncount.plots.style import new_figure
from rnncount.tasks.files import read_task

HOSTILE = "<script>&$\\frac{$"


def has_colour(path):
    """Axes and text are grey, so only data can add colour."""
    pixels = matplotlib.image.imread(path)[..., :3]
    return (pixels.max(axis=2) - pixels.min(axis=2) > 0.2).sum() > 100


def run(words, folder):
    with redirect_stdout(io.StringIO()) as out:
        assert main([*words.split(), "--out", str(folder)]) == 0
    return out.getvalue()


@pytest.fixture(scope="module")
def reproduced(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reports") / "mes résultats"
    return folder, run(f"reproduce --quick {SMALL_FLAGS}", folder)


@pytest.fixture(scope="module")
def analysed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reports")
    run("train --task perceptual-decision --n-neurons 10 --epochs 2 --trials-per-epoch 32 --dt-ms 50", folder)
    return folder, run(f"analyze {folder} --trials 8", folder)


def test_a_tasks_report_says_what_was_run_and_no_more(analysed):
    folder, _ = analysed
    page = html.unescape(re.sub("<svg.*?</svg>", "", (folder / "report.html").read_text("utf-8")))
    told = ["on the perceptual-decision task", "Two noisy inputs", "has the larger mean", "10 relu rate neurons"]
    told += ["trained on this task", "On 8 trials", "stimulus_ms", "learning_rate"]
    assert [page.index(words) for words in told] == sorted(page.index(words) for words in told)
    assert len([*folder.glob("*.png")]) >= 6 and all(map(has_colour, folder.glob("*.png")))
    assert {path.name for path in folder.iterdir()} <= {*REPORT, "model.npz", "checkpoint.npz"}
    assert ">max_right<" not in page


@pytest.mark.parametrize("timeless", [True, False])
def test_data_with_no_unit_of_time_are_reported_in_steps(no_rendering, tmp_path, timeless):
    provenance = {"task": "custom", "timeless": timeless, "settings": {"dt_ms": 20, "tau_ms": 100, "seed": 0}}
    arrays = ([[1.5, -2.0], [2.0, 1.5]], [[1.0], [0]], [[0.0], [0]], np.eye(1, 2))
    ring = rc.Network(*arrays, activation="tanh", dt_ms=20).replace(provenance=provenance)
    np.savez(tmp_path / "mine.npz", inputs=np.zeros((60, 2, 1)), targets=np.zeros((60, 2, 1)))
    task = read_task(tmp_path / "mine.npz")
    report = report_of(rc.analyze_task(ring, task, starts=4), "ring")
    write_report(report, tmp_path)
    figures = [drawing.draw() for section in report.sections for drawing in section.drawings]
    labels = " ".join(text.get_text() for figure in figures for text in figure.findobj(matplotlib.text.Text))
    page = (tmp_path / "report.html").read_text("utf-8")
    for words in (page, labels):
        assert "limit cycle" in words and bool(re.search(r"[ _(](ms|Hz)\b", words)) != timeless
    per_step = rc.lyapunov(ring.replace(provenance={}), [0], [0, 0], 50) / 50
    assert rc.lyapunov(ring, [0], [0, 0], 50) == pytest.approx(per_step * (1 if timeless else 50))


@pytest.mark.parametrize("report", ["reproduced", "analysed"])
@pytest.mark.parametrize(("width", "least_type"), [(360, 8.5), (1366, 11)], ids=["phone", "laptop"])
def test_a_report_can_be_read_on_any_screen(browser, request, report, width, least_type):
    """A figure's type is 12 points, and its viewBox is in inches."""
    tab = browser.new_page(offline=True, viewport={"width": width, "height": 740})
    tab.goto((request.getfixturevalue(report)[0] / "report.html").as_uri())
    type_sizes = "views => views.map(v => v.getBoundingClientRect().width / v.viewBox.baseVal.width / 6)"
    assert min(tab.locator("svg:visible").evaluate_all(type_sizes)) >= least_type
    assert all(figure.locator("svg:visible").count() for figure in tab.locator("figure").all())
    tab.locator("summary").evaluate_all("all => all.forEach(summary => summary.click())")  # without painting the page
    assert tab.locator("details[open]").count() == tab.locator("details").count() > 0
    assert tab.evaluate("document.documentElement.scrollWidth") <= width
    assert max(tab.locator("td").evaluate_all("cells => cells.map(c => c.getBoundingClientRect().right)")) <= width
    tab.locator("figure label").first.dispatch_event("click")
    assert min(tab.locator("figure").first.locator("svg:visible").evaluate_all(type_sizes)) > 20
    tab.close()


def test_the_arrows_of_figure_2_cross_at_the_angle_that_the_claim_gives():
    study = rc.analyze(rc.load("paper").replace(dt_ms=20))
    figure = rc.plots.figure2(study)
    figure.draw_without_rendering()
    axes = figure.axes[1]
    arrows = [text for text in axes.texts if getattr(text, "arrow_patch", None)]
    a, b = (np.subtract(*axes.transData.transform([arrow.xy, arrow.xyann])) for arrow in arrows)
    drawn = np.degrees(np.arccos(abs(a @ b) / np.hypot(*a) / np.hypot(*b)))
    assert drawn == pytest.approx(study.number_lines.whitened_degrees, abs=1)


def test_reproduce_writes_everything_and_shows_three_kinds_of_verdict(cli, reproduced):
    folder, printed = reproduced
    names = ("figure1", "figure2", "figure3", "eigenvalues", "loss", "weights")
    written = {"report.html", "metrics.json", *(f"{name}.{kind}" for name in names for kind in ("png", "pdf"))}
    assert {path.name for path in folder.iterdir()} == {*written, "model.npz", "checkpoint.npz"}
    assert written <= set(REPORT)
    assert all(map(has_colour, folder.glob("*.png")))

    metrics = json.loads((folder / "metrics.json").read_text())
    assert metrics["quick"]
    assert metrics["last_epoch"]["trained_total"] == 45
    assert len(metrics["claims"]) == len(CLAIMS)
    for figures in (metrics["figures"], metrics["controls"]["adder"], metrics["controls"]["untrained"]):
        assert {"trained_correct", "held_out_ms_per_count", "variance_explained"} <= figures.keys()

    page = (folder / "report.html").read_text("utf-8")
    assert "QUICK" in page
    assert "QUICK" in printed
    assert page.count('href="data:image/png') == len(re.findall('src=|href="[^#]', page)) == 6
    assert (
        page.index("add by counting")
        < page.index("The network gets")
        < page.index("Figure 1.")
        < page.index("<table")
        < page.index("Figure 2.")
    )
    for claim in metrics["claims"]:
        assert claim["held"] == (claim["verdict"] != "failed")
        block = page.split(f"<h3>{claim['title']}</h3>")[1].split("</div>")[0]
        for entry in (claim, *claim["controls"].values()):
            assert all(f"<td>{check['value']}<" in block for check in entry["checks"])
        for text in (html.unescape(block), " ".join(printed.split(claim["title"])[-1].split())):
            assert f"held on {claim['reference']['held']} of the 20" in text
            assert claim["reason"] in text or claim["verdict"] == "held"
    for text in (page, " ".join(printed.split())):
        assert text.index("Strock") < text.index("two controls") < text.index("The network gets")
        assert "recipe paper on seeds 20 to 39" in text
    for kind in KINDS:
        assert page.count(f'class="{kind}"') == metrics["tally"][kind]
    assert metrics["tally"]["failed"] > 0
    assert metrics["tally"]["uninformative"] > 0
    assert cli("reproduce --quick --out", folder).code == 2


def test_reproduce_takes_a_recipe(cli, no_rendering, tmp_path):
    assert cli(f"reproduce --recipe robust {SMALL_FLAGS} --train-dt-ms 50 --out here").code == 0
    assert json.loads((tmp_path / "here" / "metrics.json").read_text())["settings"]["min_left"] == 0
    assert "the nearest is 'robust'" in cli("reproduce --recipe robst").err


def test_a_run_is_named_by_its_settings():
    result = rc.train(SMALL)
    assert about_run(rc.recipe("paper", seed=3), result)[0] == "Reproduction, seed 3"
    assert about_run(rc.recipe("robust"), result)[0] == "Recipe robust, seed 0"
    assert about_run(rc.recipe("paper", epochs=9), result)[0] == "Modified run, seed 0"


@pytest.mark.parametrize("command", ["analyze paper", f"reproduce {SMALL_FLAGS}"])
def test_a_folder_with_another_writer_is_refused(command, tmp_path):
    with claim_folder(tmp_path):
        words = [sys.executable, "-m", "rnncount", *command.split(), "--out", tmp_path]
        assert subprocess.run(words, capture_output=True).returncode == 2
    assert not list(tmp_path.iterdir())


def test_the_report_of_a_variant_says_what_it_leaves_out(cli, no_rendering, tmp_path):
    rc.save(untrained(SMALL.replace(strategy="down", show_ms=100, activation="tanh")), "net.npz")
    result = cli("analyze net.npz --out here")
    assert "not judged: the network subtracts" in " ".join(result.out.split())
    assert "was not judged: only ReLU" in (tmp_path / "here" / "report.html").read_text("utf-8")
    assert {path.stem for path in (tmp_path / "here").glob("*.png")} == {"figure1", "figure2", "weights"}


def test_text_stays_text(no_rendering, tmp_path):
    drawing = Drawing("loss", HOSTILE, lambda: new_figure(1, 1, 1, 1)[0])
    section = ReportSection(HOSTILE, [HOSTILE], {HOSTILE: HOSTILE}, drawings=[drawing], settings=[[HOSTILE]])
    write_report(Report(HOSTILE, [section], {}), tmp_path)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "<script>" not in page
    assert page.count("&lt;script&gt;") == 9
