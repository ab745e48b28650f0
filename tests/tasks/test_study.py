"""`analyze_task`, on both kinds of network, and the analysis of Mante et al."""

import numpy as np
import pytest
from helpers import random_network

import rnncount as rc
from rnncount.core.runs import REPORT
from rnncount.plots.dynamics import _MARKS
from rnncount.plots.sections import task_drawings

NET = random_network(np.random.default_rng(0), I=1, activation="tanh", dt_ms=50, noise_std=0)


def unequal_trials():
    lengths = [4, 5, 6, 40]
    return rc.Task.from_trials([np.full((n, 1), 2.0) for n in lengths], [np.zeros((n, 1)) for n in lengths])


def test_padding_plays_no_part():
    task = unequal_trials()
    spoiled = rc.Task(np.where(task.mask > 0, task.inputs, -50), task.targets, task.mask)
    study, other = (rc.analyze_task(NET, each) for each in (task, spoiled))
    assert study.inputs["median"].tolist() == [2] and study.max_speed == other.max_speed
    np.testing.assert_allclose(study.fixed_points["median"].r, study.trace.r[-1, 3:], atol=1e-4)
    np.testing.assert_array_equal(study.components.scores, other.components.scores)
    np.testing.assert_allclose(study.components.scores[-1, 0], study.components.project(study.trace.r[3, 0]))


def test_the_threshold_is_a_tenth_of_the_trials_speed():
    study = rc.analyze_task(NET, rc.Task(np.ones((1, 1)), np.zeros((9, 1, 1))))
    speeds = np.linalg.norm(np.diff(study.trace.r[:, 0], axis=0, prepend=0), axis=1) / NET.alpha
    assert study.max_speed == pytest.approx(0.1 * np.sqrt(np.mean(speeds**2)))


def test_the_search_takes_its_arguments():
    net = rc.Network(np.diag([2, 0.999]), np.eye(2), np.zeros((2, 1)), np.ones((1, 2)), activation="tanh", dt_ms=50)
    task = rc.Task(np.ones((1, 2)), np.zeros((9, 1, 1)))
    options = {"u": {"off": [0, 0], "on": [3, 3]}, "starts": [[-1, 0.03]]}
    found = rc.analyze(net, task, max_speed=0, **options).fixed_points
    assert [np.sign(points.r[:, 0]).tolist() for points in found.values()] == [[-1], [1]]
    assert not rc.analyze(net, task, max_speed=0.1, **options).fixed_points["off"].fixed.all()
    with pytest.raises(rc.InputError, match="one constant input"):
        rc.analyze_task(net, task, u=[0])
    with pytest.raises(rc.InputError, match="max_speed has no effect"):
        rc.analyze(rc.load("counter"), max_speed=1)


def test_a_cell_is_studied_on_tokens_from_its_trials_own_starts(tmp_path):
    rng = np.random.default_rng(0)
    cell = rc.cells.LSTM(3, bias=False)
    net = rc.CellNetwork(cell, {**cell.init(rng, 4), "W_out": rng.normal(size=(4, 3))})
    tokens = rng.choice(4, (10, 5), p=[0.1, 0.1, 0.7, 0.1])
    task = rc.Task(tokens, tokens, r0=rng.normal(size=(5, 6)), n_tokens=4)
    study = rc.analyze_task(net, task, starts=10)
    np.testing.assert_array_equal(study.trace.y, rc.simulate(net, tokens, 10, r0=task.r0).y)
    rest = rc.simulate(net, np.full((200, 1), 2), 200)
    np.testing.assert_allclose(study.fixed_points["token 2"].state, rest.state[-1], atol=1e-9)
    np.testing.assert_allclose(study.fixed_points["token 2"].y, rest.y[-1], atol=1e-9)
    assert [drawing.name for drawing in task_drawings(study)] == ["trials", "components", "fixed-points"]
    with np.load(*rc.export(study, tmp_path)) as file:
        assert np.array_equal(file["inputs"], tokens) and file["points0_u"].tolist() == [0, 0, 1, 0]


def test_a_gru_holds_the_flip_flops_bits_at_eight_corners():
    plan = rc.recipe("general", dt_ms=100, epochs=24, learning_rate=2e-2)
    rng = np.random.default_rng(0)
    cell = rc.cells.GRU(16)
    # A GRU's gates usually start nearly shut, and so short a training would then leave some bits to a slow leak.
    arrays = {**cell.init(rng, 3), "b_hh": np.zeros(48), "W_out": rng.normal(0, 0.1, (3, 16))}
    net = rc.train(plan, "flip-flop", init=rc.CellNetwork(cell, arrays)).network
    points = rc.analyze_task(net, n_trials=64, starts=100).fixed_points["no pulse"]
    corners = points[points.stable].y
    assert len(corners) == len({tuple(np.sign(y)) for y in corners}) == 8 and np.abs(np.abs(corners) - 1).max() < 0.25


def selector(memory=1.0, uncued=0.05):
    """Four relays, of which the cue shuts two, feed a pair of rivals whose difference adds them up."""
    W_in = np.zeros((6, 6))
    W_in[:4, :4] = np.kron(np.eye(2), [[1, -1], [-1, 1]])
    W_in[:4, 4:] = 5 * np.kron(2 * np.eye(2) - 1, [[1], [1]])
    W_in[4:6, :4] = uncued * np.array([[1, -1, 1, -1], [-1, 1, -1, 1]])
    W = np.zeros((6, 6))
    W[4:6, :4] = np.array([[1, -1, 1, -1], [-1, 1, -1, 1]]) / 2
    W[4:6, 4:6] = memory * np.array([[1, -1], [-1, 1]]) / 2
    b = np.array([0, 0, 0, 0, 20, 20])
    return rc.Network(W, W_in, np.zeros((6, 2)), np.eye(6)[4:6], b, dt_ms=50, noise_std=0)


def judged(net):
    return rc.analyze_task(net, "context-decision", n_trials=16, starts=2)


def test_a_network_built_to_select_has_the_ratio_that_it_was_given():
    study = judged(selector())
    assert study.selection.reproduced and "network shows the mechanism" in study.findings()[-1]
    assert [context.ratio for context in study.selection.contexts] == pytest.approx([21, 21])
    assert study.groups[:4].tolist() == ["choice 1", "choice 2"] * 2
    assert study.examples.targets[-1, :4, 0].tolist() == [1, 0, 1, 0]

    figures = {drawing.name: drawing.draw() for drawing in task_drawings(study)}
    assert {"contexts.png", "selection.png"} <= {f"{name}.png" for name in figures} <= set(REPORT)
    assert figures["components"].legends
    landings = [line.get_xdata()[1] for line in figures["selection"].axes[0].lines[1:]]
    assert landings[0] / landings[1] == pytest.approx(21)


def test_the_figures_show_the_line_that_the_findings_measure_and_use_each_marker_for_one_thing():
    study = judged(selector())
    figures = {drawing.name: drawing.draw() for drawing in task_drawings(study)}
    for name, context in zip(("fixed-points", "fixed-points-2"), study.selection.contexts):
        (line,) = (line for line in figures[name].axes[0].lines if line.get_label() == "line attractor")
        np.testing.assert_allclose(line.get_xydata(), study.components.project(context.line.r)[:, :2])
        assert context.span == 1 and len(context.line) == 21
    assert judged(selector(memory=0.5)).selection.line_under(study.selection.contexts[0].u) is None

    meanings = {(mark["marker"], mark.get("mfc") == "none"): kind for kind, mark in _MARKS.items()}
    for name in ("components", "contexts", "selection"):
        (legend,) = figures[name].legends
        for key, text in zip(legend.legend_handles, legend.texts):
            mark = (key.get_marker(), key.get_markerfacecolor() == "none")
            meaning = text.get_text().removesuffix(" points")
            assert mark[0] == "None" or meanings.setdefault(mark, meaning) == meaning


def test_a_network_that_forgets_or_takes_both_features_or_is_untrained_fails():
    forgets, takes_both = (judged(net).selection for net in (selector(memory=0.5), selector(uncued=0.5)))
    assert not any(context.has_line for context in forgets.contexts)
    assert [(context.has_line, round(context.ratio, 6)) for context in takes_both.contexts] == [(True, 3)] * 2
    plan = rc.recipe("general", n_neurons=30, dt_ms=50, epochs=1, trials_per_epoch=32, learning_rate=1e-12)
    untrained = judged(rc.train(plan, "context-decision").network)
    assert not (forgets.reproduced or takes_both.reproduced or untrained.selection.reproduced)
    assert (
        "does not show" in untrained.findings()[-1]
        and len([drawing.draw() for drawing in task_drawings(untrained)]) >= 7
    )
