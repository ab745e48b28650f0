import numpy as np
import pytest
from helpers import ROOT

import rnncount as rc
from rnncount.recursive.inspection import circle_test

ANGLES = np.arange(10) * np.pi / 5
CIRCLE = np.c_[np.cos(ANGLES), np.sin(ANGLES)]


def test_a_noisy_circle_in_many_dimensions_is_found():
    rng = np.random.default_rng(0)
    assert circle_test(CIRCLE @ rng.normal(size=(2, 64)) + rng.normal(0, 0.7, (10, 64))).verdict == "circle"


def test_what_is_no_circle_in_order():
    assert circle_test(CIRCLE[np.arange(10) * 3 % 10]).verdict == "no order found"
    assert circle_test(np.c_[np.cos(ANGLES / 2), np.sin(ANGLES / 2)]).verdict == "open curve"
    assert circle_test(np.zeros((10, 4))).verdict == "no order found"
    assert circle_test(np.eye(10)).verdict == "no order found"
    random_points = np.random.default_rng(0).normal(size=(20, 10, 64))
    assert {circle_test(points).verdict for points in random_points} == {"no order found"}


@pytest.mark.parametrize("name", ["frt", "self-taught", "wsrt", "wsrt-multi"])
def test_the_shipped_models_have_the_figures_that_the_docs_give(name):
    found = circle_test(rc.load(name).embedding.value[:10])
    row = f"| `{name}` | {found.tour:.2f} | {found.p_value:.4f} | {found.closing:.2f} | {found.verdict} |"
    assert row in (ROOT / "docs" / "transformers.md").read_text("utf-8")
