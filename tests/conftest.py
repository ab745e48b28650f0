import os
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
    monkeypatch.setattr("rnncount.recursive.frt.evaluation.OPERATOR_COUNTS", (3, 10))
