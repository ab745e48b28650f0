import json
import re
import subprocess
import sys

import matplotlib.image
import pytest
from helpers import SMALL, SMALL_FLAGS

import rnncount as rc
from rnncount.core.files import claim_folder
from rnncount.counting.analysis.claims import CLAIMS
from rnncount.counting.analysis.controls import untrained
from rnncount.counting.analysis.verdicts import KINDS, assess
from rnncount.counting.reproduction import About, about_run
from rnncount.plots.report import RESULTS, render_page

HOSTILE = "<script>&$\\frac{$"
RELEASED_FIGURES = """trained_correct trained_total trained_mean_error held_out_correct held_out_total
    held_out_mean_error trained_time_r trained_ms_per_count trained_jumpiness held_out_time_r held_out_ms_per_count
    held_out_jumpiness variance_explained left_r right_r sum_r axis_angle_degrees speed_ratio error_right_rho
    error_left_rho error_distance_rho regimes seen_regime_error new_regime_error consistent_share settled_share
    superposition_problems superposition_error superposition_readout_error"""


def has_colour(path):
    """Axes and text are grey, so only data can add colour."""
    pixels = matplotlib.image.imread(path)[..., :3]
    return (pixels.max(axis=2) - pixels.min(axis=2) > 0.2).sum() > 100


def test_reproduce_writes_everything_and_shows_three_kinds_of_verdict(cli, tmp_path):
    result = cli(f"reproduce --quick {SMALL_FLAGS} --out", "mes résultats")
    folder = tmp_path / "mes résultats"
    assert result.code == 0
    assert {path.name for path in folder.iterdir()} == {*RESULTS, "model.npz", "checkpoint.npz"}
    assert all(map(has_colour, folder.glob("*.png")))

    metrics = json.loads((folder / "metrics.json").read_text())
    assert metrics["quick"]
    assert metrics["last_epoch"]["trained_total"] == 45
    assert len(metrics["claims"]) == len(CLAIMS)
    for figures in (metrics["figures"], metrics["controls"]["adder"], metrics["controls"]["untrained"]):
        assert set(RELEASED_FIGURES.split()) <= figures.keys()

    page = (folder / "report.html").read_text("utf-8")
    assert "QUICK" in page
    assert "QUICK" in result.out
    assert page.count('src="data:image/png') == len(re.findall("src=|href=", page)) == 6
    assert page.index("Figure 1.") < page.index("The network gets") < page.index("<table") < page.index("Figure 2.")
    for claim in metrics["claims"]:
        assert claim["held"] == (claim["verdict"] != "failed")
        assert all(entry["measured"] in page for entry in (claim, *claim["controls"].values()))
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
    assert about_run(rc.recipe("paper", seed=3), result).label == "Reproduction, seed 3"
    assert about_run(rc.recipe("robust"), result).label == "Recipe robust, seed 0"
    assert about_run(rc.recipe("paper", epochs=9), result).label == "Modified run, seed 0"


@pytest.mark.parametrize("command", ["analyze paper", f"reproduce {SMALL_FLAGS}"])
def test_a_folder_with_another_writer_is_refused(command, tmp_path):
    with claim_folder(tmp_path):
        words = [sys.executable, "-m", "rnncount", *command.split(), "--out", tmp_path]
        assert subprocess.run(words, capture_output=True).returncode == 2
    assert not list(tmp_path.iterdir())


def test_the_report_of_a_variant_says_what_it_leaves_out(cli, no_rendering, tmp_path):
    rc.save(untrained(SMALL.replace(strategy="down", show_ms=100, activation="tanh")), "net.npz")
    result = cli("analyze net.npz --out here")
    assert "not judged: the network subtracts" in result.out
    assert "was not judged: only ReLU" in (tmp_path / "here" / "report.html").read_text("utf-8")
    assert {path.stem for path in (tmp_path / "here").glob("*.png")} == {"figure1", "figure2", "weights"}


def test_text_stays_text():
    assessment = assess(rc.analyze(untrained(SMALL)))
    page = render_page(assessment, About(HOSTILE, [HOSTILE]), {HOSTILE: b""}, {HOSTILE: HOSTILE})
    assert "<script>" not in page
    assert page.count("&lt;script&gt;") == 7
