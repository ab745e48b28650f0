import numpy as np
import pytest

import rnncount as rc
from rnncount.counting.analysis.behaviour import behaviour_of, jumpiness, make_grid
from rnncount.counting.analysis.claims import judge, measure
from rnncount.counting.analysis.fixed_points import fixed_points
from rnncount.counting.analysis.number_lines import number_lines
from rnncount.counting.analysis.reach import reach
from rnncount.counting.task import counting_targets
from rnncount.rnn.analysis.regimes import regimes
from rnncount.rnn.initial import initial_network

UNTRAINED = initial_network(rc.Settings(n_neurons=10, dt_ms=10))
GRID = make_grid(UNTRAINED)


def ideal(shape):
    return behaviour_of(GRID, counting_targets(GRID.u, GRID.n_steps, 10, rc.Settings(target_shape=shape))[..., 0])


@pytest.fixture(scope="module")
def study():
    return rc.analyze(rc.load("paper"))


def test_a_perfect_counter():
    stairs = ideal("stairs")
    assert stairs.correct.all() and np.array_equal(stairs.reaction_ms, 100 * GRID.u[:, 1] + 10)
    assert np.nanmean(jumpiness(stairs)) == 1 and np.nanmean(jumpiness(ideal("ramp"))) < 0.25


def test_planted_number_lines_are_found():
    behaviour, L = ideal("ramp"), GRID.u[:, 0]
    retrieved = L * (1 - np.exp(-GRID.time_ms[:, None] / 10))
    plane = np.linalg.qr(np.random.default_rng(0).normal(size=(12, 2)))[0].T
    lines = number_lines(np.stack([retrieved, behaviour.y - L], axis=2) @ plane, behaviour)
    assert lines.components.explained.sum() == pytest.approx(1) and lines.retrieval_speed > 2 * lines.counting_speed
    assert min(lines.left.correlation, lines.right.correlation, lines.total.correlation) > 0.97
    assert np.ptp(lines.right.decoded[9]) < 1e-9  # the offset of L is removed at 100 ms


def test_the_dominant_regime_comes_from_training_problems_alone():
    active = np.array([[1, 1, 0], [1, 0, 0], [1, 0, 0], [0, 1, 1], [0, 1, 1], [0, 1, 1]], bool)
    found = regimes(active, np.arange(6) < 3)
    assert found.label.tolist() == [1, 0, 0, 2, 2, 2] and found.distance.tolist() == [1, 0, 0, 3, 3, 3]
    assert found.seen_in_training.tolist() == [True] * 3 + [False] * 3


@pytest.mark.parametrize(
    ("w", "drive", "r", "consistent", "stable"),
    [(0.5, 1, 2, True, True), (2, -1, 1, True, False), (2, 1, None, False, False), (1, 1, None, False, False)],
)
def test_fixed_points_of_one_neuron(w, drive, r, consistent, stable):
    net = rc.Network([[w]], [[1.0]], [[0.0]], [[1.0]])
    found = fixed_points(net, np.array([[drive]]), np.array([[True]]))
    assert (found.consistent[0], found.stable[0]) == (consistent, stable)
    assert r is None or (found.r[0, 0], found.eigenvalues[0, 0]) == pytest.approx((r, 10 * (w - 1)))


def test_solved_fixed_points_are_where_long_trials_end(study):
    points, net = study.fixed_points, study.network.astype(float).replace(noise_std=0, dt_ms=5)
    assert points.stable.sum() > 70 and not study.regimes.active.all(axis=1).any()
    late = rc.evaluate(net, trial_ms=20_000).y[-1]
    np.testing.assert_allclose(points.readout[points.stable], late[points.stable], atol=1e-3)


def test_the_shipped_paper_network_meets_the_headline_claims(study):
    held = {verdict.key for verdict in judge(measure(study)) if verdict.held}
    assert {"trained_accuracy", "generalises", "continuous_drift", "superposition"} <= held


def test_claims_fail_on_an_untrained_or_dead_network():
    for net in (UNTRAINED, rc.lesion(UNTRAINED, range(10))):
        held = {verdict.key for verdict in judge(measure(rc.analyze(net))) if verdict.held}
        assert not held & {"trained_accuracy", "generalises"}


def test_the_shipped_robust_and_counter_networks_reach_far():
    robust, counter = reach(rc.load("robust")), reach(rc.load("counter"))
    assert (robust.right_up_to, robust.on_pace_up_to < 9) == (50, True)
    assert counter.on_pace_up_to >= 20
