"""The worked example, and credit over time."""

import numpy as np
import pytest
from helpers import assert_close

import rnncount as rc
from rnncount.teaching.credit import credit_assignment


def test_the_worked_example_shows_a_closed_gate_a_clipped_weight_and_a_lower_loss():
    example = rc.explain()
    assert_close(example.grads, example.differences, 1e-7)
    assert not example.trace.gate.all()
    assert str(example).count("clipped") == 1
    assert example.loss_after < example.loss


def test_the_command_prints_the_example(cli):
    out = cli("explain").out
    assert out == f"{rc.explain()}\n"
    assert "2   2.7382 -0.1005  2.0077  [1 0 1]   2.2464  0.2447  1.3950   2.3548   3.0000\n" in out
    assert "W[0, 0]       0.0000  -0.1795  -0.4333  -0.2578  -0.87057967        -0.87057967\n" in out


def test_credit_starts_at_the_readout_and_only_the_longest_window_is_exact():
    net = rc.load("paper").replace(dt_ms=20)
    credit = credit_assignment(net)
    assert credit.size[0] == pytest.approx(np.linalg.norm(net.W_out), rel=1e-5)
    np.testing.assert_allclose(credit.paths["leak"], 0.8 * credit.size[:-1])
    assert credit.relative_error[0] > 0.3
    assert credit.relative_error[-1] < 1e-10 < credit.relative_error[-2]
    assert credit.cosine[-1] == pytest.approx(1)
