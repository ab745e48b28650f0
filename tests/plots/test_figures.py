import io

import matplotlib
import numpy as np
import pytest
from helpers import SMALL, SMALL_FLAGS, is_drawn, random_network

import rnncount as rc
from rnncount.plots.style import logarithmic, new_figure, save_figure


def test_empty_axes_do_not_count_as_drawn():
    figure, (first, second) = new_figure(1, 2, 4, 2, "a title")
    first.plot([1, 2], [3, 4])
    second.axhline(0)
    second.plot([1, 2], [np.nan, np.nan])
    assert not is_drawn(figure)
    second.plot([1], [1], "o")
    assert is_drawn(figure)


@pytest.mark.parametrize(
    ("grid", "lefts", "rights", "trial_ms"),
    [
        ("--left 3 --right 4", [3], [4], 2000),
        ("--left 0-12 --right 7-20 --trial-ms 500", range(13), range(7, 21), 500),
        ("--trial-ms 25", range(1, 10), range(1, 10), 25),
    ],
)
def test_analyze_takes_other_ranges_and_trial_lengths(cli, no_rendering, tmp_path, grid, lefts, rights, trial_ms):
    rc.save(rc.train(SMALL).network, "net.npz")
    assert cli(f"analyze net.npz {grid} --export --out here").code == 0
    problems = np.loadtxt("here/grid.csv", delimiter=",", skiprows=1, usecols=(0, 1), ndmin=2)
    assert problems.tolist() == [[left, right] for left in lefts for right in rights]
    with np.load("here/trajectories.npz") as file:
        assert file["time_ms"][-1] == trial_ms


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
def test_commands_draw_their_plots(cli, saved_figures, tmp_path, command, names):
    rc.save(rc.train(SMALL.replace(n_neurons=5, trial_ms=300)).network, "net.npz")
    assert cli(command).code == 0
    assert {path.stem for path in tmp_path.glob("*.png")} == names
    assert [is_drawn(figure) for figure in saved_figures] == [True] * len(names)


def test_a_tasks_report_draws_all_its_figures(cli, saved_figures, monkeypatch):
    monkeypatch.setattr("rnncount.tasks.study._STARTS", 10)
    cli("train --task perceptual-decision --cell lstm --n-neurons 4 --epochs 2 --batch-size 2 --dt-ms 50 --out run")
    assert cli("analyze run --trials 8 --out run").code == 0
    assert len(saved_figures) >= 6 and all(map(is_drawn, saved_figures))


def test_the_plot_of_an_effect_shows_its_data(tmp_path):
    effect = rc.pulse_effect(rc.train(SMALL).network, [[3, 4]], 1.0)
    figure = rc.plot_effect(effect, tmp_path / "pulse.png")
    assert np.array_equal(figure.axes[0].lines[1].get_ydata(), effect.treated.ravel())
    assert (tmp_path / "pulse.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(("n_inputs", "n_outputs"), [(1, 1), (9, 3)])
def test_weights_of_any_sizes(n_inputs, n_outputs):
    assert is_drawn(rc.plots.weights(random_network(np.random.default_rng(0), 6, n_inputs, n_outputs)))


def test_a_figure_shows_itself_in_a_notebook():
    assert rc.plots.loss_curve([3, 2, 1])._repr_png_().startswith(b"\x89PNG")


def test_ticks_are_plain_numbers_whatever_the_users_style():
    with matplotlib.rc_context({"axes.formatter.use_mathtext": True, "text.usetex": True}):
        figure = rc.plots.loss_curve(np.linspace(1, 2, 1000))
        figure.savefig(io.BytesIO())
        assert "400" in [label.get_text() for label in figure.axes[0].get_xticklabels()]


@pytest.mark.parametrize("layout", ["figure.autolayout", "figure.constrained_layout.use"])
def test_a_figure_is_saved_whatever_the_users_layout(tmp_path, layout):
    with matplotlib.rc_context({layout: True}):
        figure = rc.plots.weights(random_network(np.random.default_rng(0), 3, 1, 1))
        for name in ("first.png", "second.pdf"):
            save_figure(figure, tmp_path / name)
            assert (tmp_path / name).stat().st_size


@pytest.mark.parametrize(("limits", "labels"), [((1.5, 8), ["2", "5"]), ((2.5, 4.5), ["3", "4"]), ((1, 1000), [])])
def test_a_short_logarithmic_axis_still_has_numbers(limits, labels):
    _, (axes,) = new_figure(1, 1, 4, 2)
    logarithmic(axes.xaxis)
    axes.set_xlim(limits)
    shown = [tick for tick in axes.get_xticklabels(minor=True) if limits[0] <= tick.get_position()[0] <= limits[1]]
    assert [tick.get_text() for tick in shown if tick.get_text()] == labels


def test_an_effect_on_data_with_no_unit_of_time_is_drawn_in_steps():
    net = random_network(np.random.default_rng(0), I=1, dt_ms=20)
    timeless = net.replace(provenance={"timeless": True})
    u = np.ones((30, 1, 1))
    for intervene in (lambda net: rc.pulse_effect(net, u, 1.0), lambda net: rc.lesion_effect(net, u, [0])):
        assert np.array_equal(intervene(net).treated, intervene(timeless).treated)
        for each, label, end in ((net, "time (ms)", 600), (timeless, "step", 30)):
            axes = rc.plot_effect(intervene(each)).axes[-1]
            assert (axes.get_xlabel(), axes.lines[0].get_xdata()[-1]) == (label, end)
            assert axes.get_xlim()[1] < 1.1 * end
