"""The two promises: the examples of the last release's docs still run, and what any release saved still opens."""

import csv
import json
import re
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers import DATA, ROOT, assert_identical, run_example
from old_runs import RUNS, SWEEPS
from own_cells import Adapting

import rnncount as rc
from rnncount.core.modelfile import read_model

EXAMPLES = json.loads((DATA / "examples-of-0.3.json").read_text("utf-8"))
DOCS = "".join(page.read_text("utf-8") for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")])
UPGRADES = {'(1, "counting", (100, 100))': '(4, "rnn", (100, 100))'}  # each is a step in the changelog


@pytest.mark.parametrize("page", EXAMPLES)
def test_the_released_examples_run(cli, no_rendering, short_test_sets, page):
    """test_docs.py runs those that today's docs still show, so they run here only if a later one may need them."""
    examples = EXAMPLES[page]
    blocks = list(examples["python"])
    while blocks and blocks[-1] in DOCS:
        blocks.pop()
    namespace = {}
    for block in blocks:
        for old, new in UPGRADES.items():
            block = block.replace(old, new)
        exec(compile(block, page, "exec"), namespace)

    gone = [line for line in examples["commands"] if line not in DOCS]
    for line in examples["commands"]:
        written = re.findall(r"--(?:out|starter) (\S+)", line)
        if line in gone or any(path in later for path in written for later in gone):
            run_example(cli, line)


@pytest.mark.parametrize("saved", ["format1-sweep", "format2-counting-sweep"])
def test_a_released_sweep_opens_whole_and_takes_more_seeds(saved, cli, no_rendering, tmp_path):
    def rows(folder):
        with open(folder / "runs.csv", newline="", encoding="utf-8-sig") as file:
            return {(row["condition"], row["seed"]): row for row in csv.DictReader(file)}

    shutil.copytree(DATA / saved, tmp_path / "sweep")
    settings = "--n-neurons 10 --dt-ms 25 --stages 1,3 --epochs 4 --vary batch_size=9,20"
    assert cli(f"sweep {settings} --seeds 0-2 --out sweep").code == 0
    today = rows(tmp_path / "sweep")
    assert len(today) == 6
    for key, row in rows(DATA / saved).items():
        assert row.items() <= today[key].items()


@pytest.mark.parametrize("name", RUNS)
def test_a_run_that_the_last_release_began_ends_where_it_would_have(name, tmp_path):
    """Its loss is 20 times larger now. With Adam's state left at the old scale, the next steps would be far longer."""
    settings, task, given = RUNS[name]
    shutil.copy(DATA / "format3" / f"{name}-checkpoint.npz", tmp_path / "checkpoint.npz")
    halfway = read_model(tmp_path / "checkpoint.npz").weights
    result = rc.train(settings, task, out=tmp_path, resume=True, **given)
    old = rc.load(DATA / "format3" / f"{name}-model.npz", cell=given.get("cell"))
    for key, array in old.params.items():
        assert np.abs(result.network.params[key] - array).max() <= 0.002 * np.abs(array - halfway[key]).max(), key
    np.testing.assert_allclose(result.losses, 20 * np.array(old.provenance["losses"]), rtol=5e-3)
    assert result.kept_epoch == old.provenance["kept_epoch"] and result.network.dt_ms == 20


def test_an_old_file_of_a_users_cell_has_no_probe_and_gains_one(tmp_path):
    net = rc.load(DATA / "format3" / "own-model.npz", cell=Adapting(3))
    rc.save(net, tmp_path / "again.npz")
    assert_identical(rc.load(tmp_path / "again.npz", cell=Adapting(3)).params, net.params)
    with pytest.raises(rc.InputError, match="does not compute"):
        rc.load(tmp_path / "again.npz", cell=Adapting(3, alpha=0.3))


def resumed_sweep(name, folder, **changes):
    settings, given = SWEEPS[name]
    shutil.copytree(DATA / "format3" / name, folder, dirs_exist_ok=True)
    with ThreadPoolExecutor(1) as executor:
        return rc.sweep(settings.replace(**changes), [0, 1], out=folder, executor=executor, **given)


def test_an_old_sweep_of_a_users_cell_and_loss_takes_more_seeds(tmp_path):
    assert [row["status"] for row in resumed_sweep("own-sweep", tmp_path).rows] == ["ok", "ok"]


def test_an_old_sweep_of_relu_elmans_is_not_continued_with_tanh(cli, no_rendering, tmp_path):
    with pytest.raises(rc.InputError, match="activation was relu and is now tanh"):
        resumed_sweep("elman-sweep", tmp_path / "sweep")
    assert "2 runs, 0 failed" in cli("sweep --resume --seeds 0-1 --workers 1 --out sweep").out
    assert len(resumed_sweep("elman-sweep", tmp_path / "stated", activation="relu").rows) == 2
