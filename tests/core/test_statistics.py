import numpy as np
import pytest
from scipy import stats

from rnncount.core.pca import principal_components
from rnncount.core.statistics import pearson, slope, spearman, wilson_interval


def test_agrees_with_scipy():
    x, y = np.random.default_rng(0).integers(0, 5, (2, 40))
    assert spearman(x, y) == pytest.approx(stats.spearmanr(x, y)[0])
    assert slope(x, y) == pytest.approx(stats.linregress(x, y).slope)
    assert wilson_interval(3, 20) == pytest.approx(tuple(stats.binomtest(3, 20).proportion_ci(method="wilson")))
    assert np.isnan(pearson(x, np.ones(40)))


def test_components_match_the_svd_and_have_fixed_signs():
    data = np.random.default_rng(0).normal(size=(300, 70, 4)) * [1, 5, 2, 0.1] + 3
    found, singular = principal_components(data, 2), np.linalg.svd((data - data.mean((0, 1))).reshape(-1, 4), False)[1]
    np.testing.assert_allclose(found.explained, (singular**2 / np.sum(singular**2))[:2])
    np.testing.assert_allclose(found.axes, [[0, 1, 0, 0], [0, 0, 1, 0]], atol=0.03)
    np.testing.assert_allclose(principal_components(-data, 2).axes, found.axes)
