import numpy as np

from rnncount.core.adam import Adam, clip_norm


def test_follows_the_published_update():
    rng = np.random.default_rng(0)
    theta = rng.normal(size=5)
    expected, m, v, adam = theta.copy(), 0, 0, Adam(theta, 0.8, 0.9, 1e-3, weight_decay=0.1)
    for t in range(1, 40):
        g = rng.normal(size=5)
        m, v = 0.8 * m + 0.2 * g, 0.9 * v + 0.1 * g**2
        expected -= 0.01 * (m / (1 - 0.8**t) / (np.sqrt(v / (1 - 0.9**t)) + 1e-3) + 0.1 * expected)
        adam.step(g, 0.01)
    np.testing.assert_allclose(theta, expected, rtol=1e-12)


def test_idle_state_reaches_zero_rather_than_subnormal_numbers():
    adam = Adam(np.ones(1, np.float32))
    adam.step(np.ones(1, np.float32), 1e-3)
    for _ in range(1200):
        adam.step(np.zeros(1, np.float32), 1e-3)
        assert adam.m[0] == 0 or adam.m[0] >= np.finfo(np.float32).tiny
    assert adam.m[0] == 0


def test_clipping_only_shrinks():
    for limit, expected in ((1, [0.6, 0.8]), (10, [3, 4]), (0, [3, 4])):
        g = np.array([3.0, 4.0])
        clip_norm(g, limit)
        np.testing.assert_allclose(g, expected)
