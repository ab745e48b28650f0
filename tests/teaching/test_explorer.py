"""The numbers and formulas of the explorer page. test_explorer_browser.py tests the page itself."""

import math
import re
from itertools import groupby

import numpy as np
import pytest
from helpers import assert_close

import rnncount as rc
from rnncount.core.arrays import flatten
from rnncount.teaching.explorer.formulas import PATHS, Cuts, Sheet
from rnncount.teaching.explorer.page import ALL_CUTS, LONGEST_LAG, adjoint_by_lag, frames, gain_curves, random_network
from rnncount.teaching.worked_example import WorkedExample

SOME_CUTS = [Cuts(), *(Cuts((path,)) for path in PATHS), Cuts(window=2), Cuts(("leak", "feedback"), 1)]
FUNCTIONS = {"relu": lambda h: max(h, 0), "sqrt": math.sqrt}


def calculate(numbers):
    """What a reader with a calculator makes of a formula."""
    return eval(numbers.translate(str.maketrans({"−": "-", "×": "*", "²": "**2", "√": "sqrt"})), dict(FUNCTIONS))


@pytest.mark.parametrize("cuts", SOME_CUTS, ids=str)
def test_every_formula_comes_to_the_value_shown(cuts):
    for value in Sheet(cuts).values.values():
        total = sum(calculate(term.numbers) for term in value.terms if not term.cut)
        assert total == pytest.approx(calculate(value.text), abs=3e-4), value.name


def test_every_formula_reads_the_numbers_of_the_values_that_it_names():
    values = Sheet(Cuts()).values
    for name, value in values.items():
        if name.startswith("finite") or name.endswith("Adam"):
            continue  # these show something made from a source: a loss, or more decimals
        for term in value.terms:
            shown = {calculate(number) for number in re.findall(r"−?[\d.]+", term.numbers)}
            sources = [source for source in term.sources if "[-1]" not in source]  # the start is not in the graph
            assert {calculate(values[source].text) for source in sources} <= shown, name


def test_the_walk_uses_no_value_before_it_is_known():
    sheet = Sheet(Cuts())
    values = sheet.values
    walk = list(frames(sheet))
    unknown = {name for frame in walk for name in frame.new}
    for frame in walk:
        unknown -= set(frame.new)
        assert frame.chosen in frame.new
        assert not unknown & {source for name in frame.new for term in values[name].terms for source in term.sources}


@pytest.mark.parametrize(
    ("cuts", "options"),
    [
        (Cuts(), {"method": "readable"}),
        (Cuts(window=2), {"method": "truncated", "window": 2}),
        (Cuts(PATHS), {"method": "truncated", "window": 1}),
        (Cuts(("recurrent", "feedback")), {"method": "local"}),
    ],
)
def test_cuts_give_the_engines_methods(cuts, options):
    example = WorkedExample(cuts.backward)
    _, expected = rc.loss_and_gradients(example.net, example.u, example.target, **options)
    if "window" in options:  # the page also holds the y that is fed back, which the engine reads from the held rates
        trace = example.trace
        for t in range(options["window"], len(trace.r), options["window"]):
            expected["W_out"] -= (example.adjoints.dL_dh[t] @ example.net.W_fb).T @ trace.r[t - 1]
    assert_close(example.grads, expected, 1e-12)


@pytest.mark.parametrize("path", PATHS)
def test_a_cut_gives_the_finite_differences_of_a_network_in_which_that_path_is_constant(path):
    example = WorkedExample(Cuts((path,)).backward)
    r_before = np.concatenate([example.trace.r0[None], example.trace.r[:-1]])

    def loss(weights):
        r = example.trace.r0
        total = 0.0
        for t in example.steps:
            leak, recurrent, feedback = (r_before[t] if name == path else r for name in PATHS)
            y = feedback @ (example.net.params if path == "feedback" else weights)["W_out"].T
            h = recurrent @ weights["W"].T + example.u[t] @ weights["W_in"].T + y @ weights["W_fb"].T
            r = 0.5 * leak + 0.5 * np.maximum(h, 0)
            total += (r @ weights["W_out"].T - example.target[t]).item() ** 2 / 4
        return total

    assert rc.gradcheck(loss, example.net.params, example.grads).ok
    assert not rc.gradcheck(loss, example.net.params, example.differences).ok


def test_no_cut_changes_a_sign_or_the_loss_after_the_update_as_the_page_says():
    exact = WorkedExample()
    for cuts in ALL_CUTS:
        example = WorkedExample(cuts.backward)
        assert np.array_equal(np.sign(flatten(example.grads)), np.sign(flatten(exact.differences))), cuts
        assert round(example.loss_after, 4) == round(exact.loss_after, 4)


def test_the_linear_adjoint_is_a_power_of_one_matrix():
    net = random_network()
    step_back = 0.5 * np.eye(net.n_neurons) + 0.5 * 1.5 * net.W
    adjoint = net.W_out @ np.linalg.matrix_power(step_back, LONGEST_LAG)
    expected = np.linalg.norm(adjoint) / np.linalg.norm(net.W_out)
    assert adjoint_by_lag(net, 1.5, "linear")[-1] == pytest.approx(expected)


@pytest.fixture(scope="module")
def curves():
    return {float(gain["text"]): gain["curves"] for gain in gain_curves(random_network())}


@pytest.mark.parametrize(("g", "verdict"), [(0, "vanishes"), (0.8, "vanishes"), (1, "survives"), (1.2, "explodes")])
def test_the_linear_network_is_balanced_at_a_gain_of_1(curves, g, verdict):
    assert adjoint_by_lag(random_network(), g, "linear")[-1] ** (1 / LONGEST_LAG) == pytest.approx(0.5 + 0.5 * g)
    assert curves[g]["linear"]["detail"].startswith(f"× {0.5 + 0.5 * g:.2f} a step")
    assert curves[g]["linear"]["verdict"] == verdict


def test_the_verdict_on_tanh_never_goes_back_as_the_gain_rises(curves):
    tanh = [both["tanh"] for both in curves.values()]
    assert [verdict for verdict, _ in groupby(c["verdict"] for c in tanh)] == ["vanishes", "survives", "explodes"]
    assert np.all(np.diff([curve["log10"][-1] for curve in tanh]) > 0)
    assert tanh[0]["log10"][-1] == round(LONGEST_LAG * np.log10(0.5), 3)


def test_the_command_writes_one_file_and_replaces_it_only_if_forced(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("rnncount.teaching.explorer.page.ALL_CUTS", [Cuts()])
    monkeypatch.setattr("rnncount.teaching.explorer.page.GAINS", [1.0])
    page = tmp_path / "bptt.html"
    page.write_text("mine")
    assert "--force" in cli("explain --html bptt.html").err
    assert page.read_text() == "mine"
    assert cli("explain --html bptt.html --force").code == 0
    assert page.read_text("utf-8").startswith("<!doctype html>")
    assert list(tmp_path.iterdir()) == [page]


@pytest.mark.parametrize("words", ["paper --html a.html", "--html a.html --out folder", "--html ."])
def test_the_command_refuses_what_it_cannot_do(cli, tmp_path, words):
    assert cli(f"explain {words}").code == 2
    assert not list(tmp_path.iterdir())
