"""What each release promised, as scripts/pin_release.py recorded it, still holds."""

import csv
import dataclasses
import inspect
import json
import pkgutil
import re
import shutil
import typing

import numpy as np
import pytest
from helpers import DATA, ROOT, run_example

import rnncount as rc

RELEASES = {folder: json.loads((folder / "interface.json").read_text()) for folder in sorted(DATA.glob("release*"))}
DOCS = "".join(page.read_text("utf-8") for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")])
every_release = pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)


def pinned(part):
    """Each distinct entry of that part of the records."""
    entries = {}
    for folder, record in RELEASES.items():
        for key, value in record.get(part, {}).items():
            entries.setdefault(json.dumps([key, value]), pytest.param(key, value, id=f"{folder.name} {key}"))
    return list(entries.values())


@every_release
def test_every_name_is_still_exported(release):
    assert set(RELEASES[release]["names"]) <= set(rc.__all__)


@pytest.mark.parametrize(("place", "arguments"), pinned("signatures"))
def test_arguments_keep_their_names_order_and_defaults(place, arguments):
    today = inspect.signature(pkgutil.resolve_name(place)).parameters
    released = {entry["name"]: entry for entry in arguments}
    positional = [name for name, entry in released.items() if entry["kind"] == "POSITIONAL_OR_KEYWORD"]
    assert list(today)[: len(positional)] == positional
    for name, entry in released.items():
        assert today[name].kind.name in (entry["kind"], "POSITIONAL_OR_KEYWORD")
        if (place, name) != ("rnncount:gradcheck", "progress"):  # now on; it writes to stderr, in long checks only
            assert entry["default"] in (repr(today[name].default), repr(inspect.Parameter.empty))
    for new in (today[name] for name in today.keys() - released.keys()):
        assert new.default is not new.empty or new.kind is new.VAR_KEYWORD, f"{new} is new, and must be optional"


@pytest.mark.parametrize(("place", "names"), pinned("members"))
def test_classes_and_results_keep_their_members(place, names):
    value = pkgutil.resolve_name(place)
    kind = value if inspect.isclass(value) else typing.get_type_hints(value)["return"]
    kind = getattr(kind, "__bound__", kind)  # a function that returns the kind that it is given
    kind = next(iter(typing.get_args(kind)), kind)  # or that has gained a second kind of result
    assert set(names) <= {*dir(kind), *(field.name for field in dataclasses.fields(kind))}


@pytest.mark.parametrize(("command", "flags"), pinned("flags"))
def test_every_flag_is_still_taken(cli, capsys, command, flags):
    with pytest.raises(SystemExit):
        cli(command, "--help")
    assert set(flags) <= set(re.findall(r"^  (--[\w-]+)", capsys.readouterr().out, re.MULTILINE))


@pytest.mark.parametrize(("page", "examples"), pinned("examples"))
def test_the_released_examples_run(cli, no_rendering, short_test_sets, page, examples):
    """test_docs.py runs those that today's docs still show, so they run here only if a later one may need them."""
    blocks = list(examples["python"])
    while blocks and blocks[-1] in DOCS:
        blocks.pop()
    namespace = {}
    for block in blocks:
        exec(compile(block, page, "exec"), namespace)

    gone = [line for line in examples["commands"] if line not in DOCS]
    for line in examples["commands"]:
        written = re.findall(r"--(?:out|starter) (\S+)", line)
        if line in gone or any(path in later for path in written for later in gone):
            run_example(cli, line)


@every_release
def test_a_seed_gives_the_released_readout(release):
    net = rc.load("counter").astype(np.float64).replace(noise_std=0.5)
    with np.load(release / "readouts.npz") as released:
        for case, y in released.items():
            dt_ms, n_trials, n_steps = map(int, case.split())
            coarse = net.replace(dt_ms=dt_ms)
            u = np.tile([3.0, 4.0], (n_trials, 1))
            scale = np.abs(y).max()
            assert np.abs(rc.simulate(coarse, u, n_steps, rng=7).y - y).max() < 1e-5 * scale
            assert np.abs(rc.simulate(coarse, u, n_steps, rng=8).y - y).max() > 1e-3 * scale
            assert rc.loss_and_gradients(coarse, u, y, rng=7)[0] < (1e-5 * scale) ** 2


@every_release
def test_a_released_sweep_opens_whole_and_takes_more_seeds(release, cli, no_rendering, tmp_path):
    def rows(folder):
        with open(folder / "runs.csv", newline="", encoding="utf-8-sig") as file:
            return {(row["condition"], row["seed"]): row for row in csv.DictReader(file)}

    shutil.copytree(release / "sweep", tmp_path / "sweep")
    settings = "--n-neurons 10 --dt-ms 25 --stages 1,3 --epochs 4 --vary batch_size=9,20"
    assert cli(f"sweep {settings} --seeds 0-2 --out sweep").code == 0
    today = rows(tmp_path / "sweep")
    assert len(today) == 6
    for key, row in rows(release / "sweep").items():
        assert row.items() <= today[key].items()
