"""What the first release promised, as scripts/pin_release.py recorded it, still holds."""

import csv
import importlib
import inspect
import json
import re
import shutil

import numpy as np
import pytest
from helpers import DATA, ROOT, run_example

import rnncount as rc

RELEASE = DATA / "release1"
PINNED = json.loads((RELEASE / "interface.json").read_text())
DOCS = "".join(page.read_text("utf-8") for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")])


def test_every_name_is_still_exported():
    assert set(PINNED["names"]) <= set(rc.__all__)


@pytest.mark.parametrize("place", PINNED["signatures"])
def test_arguments_keep_their_names_order_and_defaults(place):
    module, name = place.split(":")
    today = inspect.signature(getattr(importlib.import_module(module), name)).parameters
    released = {entry["name"]: entry for entry in PINNED["signatures"][place]}
    positional = [name for name, entry in released.items() if entry["kind"] == "POSITIONAL_OR_KEYWORD"]
    assert list(today)[: len(positional)] == positional
    for name, entry in released.items():
        assert today[name].kind.name in (entry["kind"], "POSITIONAL_OR_KEYWORD")
        assert entry["default"] in (repr(today[name].default), repr(inspect.Parameter.empty))
    for name in today.keys() - released.keys():
        assert today[name].default is not inspect.Parameter.empty, f"{name} is new, and must be optional"


@pytest.mark.parametrize("command", PINNED["flags"])
def test_every_flag_is_still_taken(cli, capsys, command):
    with pytest.raises(SystemExit):
        cli(command, "--help")
    assert set(PINNED["flags"][command]) <= set(re.findall(r"^  (--[\w-]+)", capsys.readouterr().out, re.MULTILINE))


def changed_pages():
    """test_docs.py already runs the examples that today's docs still show."""
    for page, examples in PINNED["examples"].items():
        for kind, entries in examples.items():
            if not all(entry in DOCS for entry in entries):
                yield page, kind


def test_the_released_examples_run(cli, no_rendering, short_test_sets, tmp_path, monkeypatch):
    for page, kind in changed_pages():
        folder = tmp_path / f"{page} {kind}"
        folder.mkdir()
        monkeypatch.chdir(folder)
        namespace = {}
        for example in PINNED["examples"][page][kind]:
            if kind == "python":
                exec(compile(example, page, "exec"), namespace)
            else:
                run_example(cli, example)


def test_a_seed_gives_the_released_readout():
    net = rc.load("counter").astype(np.float64).replace(noise_std=0.5)
    with np.load(RELEASE / "readouts.npz") as released:
        for case, y in released.items():
            dt_ms, n_trials, n_steps = map(int, case.split())
            coarse = net.replace(dt_ms=dt_ms)
            u = np.tile([3.0, 4.0], (n_trials, 1))
            scale = np.abs(y).max()
            assert np.abs(rc.simulate(coarse, u, n_steps, rng=7).y - y).max() < 1e-5 * scale
            assert np.abs(rc.simulate(coarse, u, n_steps, rng=8).y - y).max() > 1e-3 * scale
            assert rc.loss_and_gradients(coarse, u, y, rng=7)[0] < (1e-5 * scale) ** 2


def test_a_released_sweep_opens_whole_and_takes_more_seeds(cli, no_rendering, tmp_path):
    def rows(folder):
        with open(folder / "runs.csv", newline="", encoding="utf-8-sig") as file:
            return {(row["condition"], row["seed"]): row for row in csv.DictReader(file)}

    shutil.copytree(RELEASE / "sweep", tmp_path / "sweep")
    settings = "--n-neurons 10 --dt-ms 25 --stages 1,3 --epochs 4 --vary batch_size=9,20"
    assert cli(f"sweep {settings} --seeds 0-2 --out sweep").code == 0
    today = rows(tmp_path / "sweep")
    assert len(today) == 6
    for key, row in rows(RELEASE / "sweep").items():
        assert row.items() <= today[key].items()
