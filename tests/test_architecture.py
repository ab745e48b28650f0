import ast
import sys

import pytest
from helpers import ROOT

import rnncount as rc

PACKAGE = ROOT / "rnncount"
MAY_IMPORT = {
    "core": {"core", "numpy"},
    "counting": {"core", "counting", "numpy", "scipy", "distributed"},
    "recursive": {"core", "recursive", "numpy"},
    "models": {"core", "counting", "recursive"},
    "plots": {"core", "counting", "recursive", "plots", "numpy", "matplotlib"},
    "cli": {"core", "counting", "recursive", "models", "plots", "cli", "numpy"},
}


def imported(nodes):
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom):
            for name in [node.module] if isinstance(node, ast.ImportFrom) else [alias.name for alias in node.names]:
                yield name.removeprefix("rnncount.").partition(".")[0]


@pytest.mark.parametrize("layer", MAY_IMPORT)
def test_imports_point_one_way(layer):
    files = [*(PACKAGE / layer).rglob("*.py"), *PACKAGE.glob(f"{layer}.py")]
    assert files
    for file in files:
        tree = ast.parse(file.read_text("utf-8"))
        assert set(imported(ast.walk(tree))) - sys.stdlib_module_names <= MAY_IMPORT[layer], file
        assert "distributed" not in imported(tree.body), file


def test_only_the_command_line_and_the_progress_display_print():
    printing = {
        file.name
        for file in PACKAGE.rglob("*.py")
        if file.parent.name != "cli" and "print(" in file.read_text("utf-8").replace("fingerprint(", "")
    }
    assert printing == {"progress.py", "sweep_run.py"}


def test_the_public_names_stay():
    promised = """DivergenceError GradientReport InputError Network Settings Task Trace adjoints analyze evaluate export
        gradcheck lesion lesion_effect load loss_and_gradients plot_effect pulse_effect recipe save simulate solve sweep
        train"""
    assert set(rc.__all__) == {"__version__", *promised.split()}
    assert all(callable(getattr(rc, name)) for name in promised.split())
