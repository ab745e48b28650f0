"""Each usual slip, made in a right cell, is found at the smallest size and named."""

import inspect
import runpy

import numpy as np
import own_cells
import pytest

import rnncount as rc

ONE = "1 step of 1 trial "
SLIPS = [
    ('d_h @ p["W"] +', 'd_h @ p["W"].T +', "transpose of W", ONE),
    ("d_h.T @ r", "r.T @ d_h", "transpos", ONE),
    ("d_h.T @ u", "u.T @ d_h", "look for a transpose", ONE),
    ('grads["W"] +=', 'grads["W"] =', 'sets grads["W"] with =', ONE),
    ('grads["b"] +=', 'grads["b"][...] =', 'sets grads["b"] with =', ONE),
    ('grads["b"] +=', 'grads["bias"] =', 'grads["bias"], but init makes no array', ONE),
    ('grads["b"] += d_h.sum(axis=0)', "pass", 'grads["b"] stays zero', ONE),
    ("d_h.sum(axis=0)", "d_h.mean(axis=0)", "b ", "1 step of 2 trials"),
    ("d_r = d_r + d_out", "pass", "does not depend on d_out", ONE),
    ("d_r, d_a = np.split(d_state,", "d_r, d_a = np.split(0 * d_state,", "does not depend on d_state", ONE),
    (' + d_h @ p["W"]', "", "leaves out the path through W", ONE),
    ("(1 - self.alpha) * d_r + ", "", "a direct path from the old state", ONE),
    ("np.hstack([d_r_before, d_a_before])", "d_r_before", "d_state_before has the wrong shape", ONE),
    (', d_h @ p["W_in"]', ", None", "NoneType for d_u", ONE),
    (', d_h @ p["W_in"]', "", "must return (d_state_before, d_u)", ONE),
    ("new_r, back", "new_r.T, back", "It is transposed", ONE),
    ("d_r = d_r + d_out", "d_r += d_out", "changes d_state in place", ONE),
    ("new_a = 0.9 * a + 0.1 * r", "a *= 0.9; new_a = a + 0.1 * r", "changes state in place", ONE),
    ("0.1 * xi", "0.1 * np.random.default_rng().normal()", "Take noise from xi", ONE),
    ("f = np.tanh(", "self.f = f = np.tanh(", "not on self", "2 steps"),
]


def with_slip(right, wrong):
    source = inspect.getsource(own_cells)
    assert source.count(right) == 1
    source = source.replace(right, wrong)
    if "self.f" in wrong:
        source = source.replace("f**2", "self.f**2")
    module = {}
    exec(source, module)
    return module["Adapting"](3)


@pytest.mark.parametrize(("right", "wrong", "named", "size"), SLIPS)
def test_a_slip_is_named_at_the_smallest_size(right, wrong, named, size):
    report = rc.check_cell(with_slip(right, wrong))
    assert report.outcome == "wrong" and f"The smallest case that fails is {size}" in str(report)
    said = " ".join(report.diagnosis.values())
    assert named in said
    for other in {"transpose of W", "path through W", "a direct path", "not on self"}:
        assert other in named or other not in said


def test_an_error_inside_numpy_is_shown_at_the_users_own_line(tmp_path):
    mine = tmp_path / "cells_in_numpy.py"
    mine.write_text(inspect.getsource(own_cells).replace("[d_r_before, d_a_before]", "[d_r_before, d_a_before[0]]"))
    report = rc.check_cell(runpy.run_path(str(mine))["Adapting"](3))
    assert "np.hstack([d_r_before, d_a_before[0]])" in " ".join(report.diagnosis.values())


def test_training_checks_a_users_cell_unless_its_gradient_is_meant_to_differ():
    cell = with_slip("(1 - f**2)", "(1 - abs(f))")
    settings, task = rc.recipe("general", epochs=1, trials_per_epoch=2), rc.Task(np.ones((2, 2)), np.ones((3, 2, 1)))
    for wrong in (cell, rc.cells.Stack(rc.cells.GRU(2), cell)):
        with pytest.raises(rc.InputError, match="fails check_cell"):
            rc.train(settings, task, cell=wrong)
    cell.exact_gradient = False
    assert np.isfinite(rc.train(settings, task, cell=cell).losses).all()
