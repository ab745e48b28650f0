"""Every example in the README, the docs and the docstrings runs."""

import doctest
import importlib
import pkgutil
import re
import runpy

import pytest
from helpers import ROOT, run_example

import rnncount
from rnncount.cli.main import COMMANDS
from rnncount.core.settings import read_config

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")), ROOT / "rnncount" / "pretrained" / "README.md"]
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


@every_page
def test_examples(cli, no_rendering, short_test_sets, tmp_path, page):
    namespace = {}
    for code in blocks(page, "python"):
        exec(compile(code, str(page), "exec"), namespace)
    for line in "".join(blocks(page, "sh")).splitlines():
        if line.startswith("rnncount "):
            run_example(cli, line)
        else:  # installing and timing have no place in a test
            for path in re.findall(r"(?:scripts|benchmarks)/\S+", line):
                assert (ROOT / path).exists()
    for transcript in blocks(page, "console"):
        command, _, shown = transcript.removeprefix("$ ").partition("\n")
        assert run_example(cli, command) == shown
    for text in blocks(page, "ini"):
        (tmp_path / "example.ini").write_text(text)
        assert rnncount.Settings().replace(**read_config("example.ini")) != rnncount.Settings()


@every_page
def test_links(page):
    for target, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", page.read_text("utf-8")):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_docstrings():
    results = [
        doctest.testmod(importlib.import_module(module.name))
        for module in pkgutil.walk_packages(rnncount.__path__, "rnncount.")
    ]
    assert sum(result.failed for result in results) == 0 < sum(result.attempted for result in results)


def test_the_references_are_current(capsys):
    runpy.run_path(str(ROOT / "scripts" / "settings_reference.py"))
    assert capsys.readouterr().out == (ROOT / "docs" / "settings.md").read_text("utf-8")
    commands = (ROOT / "docs" / "commands.md").read_text("utf-8")
    assert all(f"`{name}" in commands for name in COMMANDS)
