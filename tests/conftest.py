import importlib.util
import os
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, settings

from rnncount.cli.main import main
from rnncount.core.threads import ONE_THREAD

os.environ.update(ONE_THREAD, PYTHONPATH=str(Path(__file__).parent.parent))
settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.register_profile("fuzz", settings.get_profile("seeded"), derandomize=False, max_examples=20_000)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "seeded"))
OFFLINE_CHROMIUM = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs the command line in this process, in an empty folder. Only the first argument is split at spaces."""
    monkeypatch.chdir(tmp_path)

    def run(words, *whole):
        code = main([*words.split(), *map(str, whole)])
        out, err = capsys.readouterr()
        return SimpleNamespace(code=code, out=out, err=err)

    return run


@pytest.fixture
def no_rendering(monkeypatch):
    """Figures are built but not rendered, which takes seconds each. tests/plots renders them all."""

    def write_stand_in(figure, file, **options):
        if isinstance(file, str):
            Path(file).write_bytes(b"figure")
        else:
            file.write(b"figure")

    monkeypatch.setattr("matplotlib.figure.Figure.savefig", write_stand_in)
    monkeypatch.setattr("rnncount.plots.report.panels_of", lambda figure: [])


@pytest.fixture
def saved_figures(monkeypatch):
    """Every figure that is saved, in order. They are still rendered."""
    from matplotlib.figure import Figure

    figures = []
    savefig = Figure.savefig

    def watched(figure, file, **options):
        figures.append(figure)
        savefig(figure, file, **options)

    monkeypatch.setattr(Figure, "savefig", watched)
    return figures


@pytest.fixture
def short_test_sets(monkeypatch):
    monkeypatch.setattr("rnncount.recursive.evaluation.OPERATOR_COUNTS", (3, 10))


@pytest.fixture(scope="session")
def browser():
    """Playwright's handle on one headless Chromium. Open a tab with `browser.new_page(offline=True)`, and close it."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium or not importlib.util.find_spec("playwright"):
        reason = "the tests of pages need chromium on PATH, and playwright (the extra 'course')"
        if os.environ.get("RNNCOUNT_REQUIRE_ALL"):
            pytest.fail(reason)
        pytest.skip(reason)
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        started = playwright.chromium.launch(executable_path=chromium, args=OFFLINE_CHROMIUM)
        yield started
        started.close()
