import json
import re

import matplotlib.image
import numpy as np
import pytest
from helpers import SMALL, SMALL_FLAGS

import rnncount as rc
from rnncount.counting.analysis.claims import CLAIMS
from rnncount.plots import experiments, paper
from rnncount.plots.report import RESULTS, render_page
from rnncount.plots.style import save_figure

HOSTILE = "<script>&$\\frac{$"


def is_drawn(path):
    return matplotlib.image.imread(path)[..., :3].std() > 0.03


def test_reproduce_writes_everything_and_shows_failed_claims_as_failed(cli, tmp_path):
    result = cli(f"reproduce --quick {SMALL_FLAGS} --out", "mes résultats")
    folder = tmp_path / "mes résultats"
    assert result.code == 0 and {path.name for path in folder.iterdir()} == {*RESULTS, "model.npz", "checkpoint.npz"}
    assert all(map(is_drawn, folder.glob("*.png")))
    page, metrics = (folder / "report.html").read_text("utf-8"), json.loads((folder / "metrics.json").read_text())
    assert "QUICK" in page and "QUICK" in result.out and metrics["quick"] and "last_epoch" in metrics
    assert page.count('src="data:image/png') == len(re.findall("src=|href=", page)) == 6
    assert len(metrics["claims"]) == len(CLAIMS) and all(claim["measured"] in page for claim in metrics["claims"])
    assert page.count('class="failed"') == sum(not claim["held"] for claim in metrics["claims"]) > 0
    assert cli("reproduce --quick --out", folder).code == 2


def test_text_stays_text(tmp_path):
    page = render_page(HOSTILE, [HOSTILE], [], {HOSTILE: b""}, {HOSTILE: HOSTILE})
    assert "<script>" not in page and page.count("&lt;script&gt;") == 7
    save_figure(paper.figure3(rc.analyze(rc.train(SMALL).network), HOSTILE), tmp_path / "f.png")
    assert is_drawn(tmp_path / "f.png")


@pytest.mark.parametrize("grid", ["--left 3 --right 4", "--left 0-12 --right 7-20 --trial-ms 500", "--trial-ms 25"])
def test_analyze_takes_other_ranges_and_trial_lengths(cli, no_rendering, tmp_path, grid):
    rc.save(rc.train(SMALL).network, "net.npz")
    assert cli(f"analyze net.npz {grid} --export --out here").code == 0
    assert (tmp_path / "here" / "grid.csv").exists()


@pytest.mark.parametrize(
    ("command", "names"),
    [
        ("explain net.npz --out .", {"credit"}),
        ("gradcheck net.npz --plot", {"gradcheck"}),
        ("frt plot --expression 1+2 --out .", {"embeddings", "attention", "accuracy"}),
        ("wsrt plot wsrt-multi --expression 1+2-3 --out .", {"embeddings", "intermediates"}),
        (f"sweep {SMALL_FLAGS} --seeds 0 --out .", {"claims"}),
    ],
)
def test_commands_draw_their_plots(cli, tmp_path, command, names):
    rc.save(rc.train(SMALL).network, "net.npz")
    assert cli(command).code == 0
    assert {path.stem for path in tmp_path.glob("*.png") if is_drawn(path)} == names


def test_experiment_plots_show_the_data(tmp_path):
    net = rc.train(SMALL).network
    effect, behaviour = rc.pulse_effect(net, [[3, 4]], 1.0), rc.evaluate(net)
    figure = rc.plot_effect(effect, tmp_path / "pulse.png")
    assert np.array_equal(figure.axes[0].lines[1].get_ydata(), effect.treated.ravel()) and is_drawn(
        tmp_path / "pulse.png"
    )
    assert np.array_equal(
        experiments.pace({"net": behaviour}).axes[0].lines[0].get_ydata(), behaviour.reaction_by_right
    )
