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
PAGES.append(ROOT / "CONTRIBUTING.md")
PAGES.append(ROOT / "CHANGELOG.md")
README = PAGES[0].read_text("utf-8")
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


def test_docstrings(no_rendering, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    names = [module.name for module in pkgutil.walk_packages(rnncount.__path__, "rnncount.")]
    results = [doctest.testmod(importlib.import_module(name)) for name in names]
    assert sum(result.failed for result in results) == 0 < sum(result.attempted for result in results)


@pytest.mark.parametrize("page", ["settings", "api"])
def test_the_references_are_current(capsys, page):
    runpy.run_path(str(ROOT / "scripts" / f"{page}_reference.py"), run_name="__main__")
    assert capsys.readouterr().out == (ROOT / "docs" / f"{page}.md").read_text("utf-8")


def test_every_command_and_page_is_listed():
    commands = (ROOT / "docs" / "commands.md").read_text("utf-8")
    assert [name for name in COMMANDS if f"`{name}" not in commands] == []
    assert [page.name for page in (ROOT / "docs").glob("*.md") if f"(docs/{page.name}" not in README] == []


def unsupported_figures(readme):
    """The README's results give every number within a link, whose words must stand in the linked page as they are."""

    def plain(text):
        return " ".join(text.replace("**", "").lower().split())

    link = re.compile(r"\[([^]]*)\]\(([^)#]*)[^)]*\)")
    bullets = re.findall(r"^- \*\*.*?(?=^\S|\Z)", readme, re.DOTALL | re.MULTILINE)
    assert bullets
    for bullet in bullets:
        yield from re.findall(r"\d+", link.sub("", bullet))
        for words, path in link.findall(bullet):
            quote = rf"(?<![\w.,]){re.escape(plain(words))}(?![.,]?\d)"
            if re.search(r"\d", words) and not re.search(quote, plain((ROOT / path).read_text("utf-8"))):
                yield words


def test_the_readmes_figures_are_quoted_from_the_pages_that_it_cites():
    assert list(unsupported_figures(README)) == []


@pytest.mark.parametrize(
    ("true", "false"),
    [
        (r"\[\d+ of 20 fresh", "[20 of 20 fresh"),
        (r"\[\d(\d) of 20 fresh", r"[\1 of 20 fresh"),
        (r"a median of [\d.]+ held", "a median of 17 held"),
        (r"\*\*Speed.\*\*", "**Speed** is 3 times that of JAX."),
    ],
)
def test_a_wrong_figure_in_the_readme_is_found(true, false):
    assert len(list(unsupported_figures(re.sub(true, false, README)))) == 1
