import ast
import sys

import pytest
from helpers import ROOT

import rnncount as rc

PACKAGE = ROOT / "rnncount"
FOR_ALL = {*sys.stdlib_module_names, "__version__"}
ENGINE = {"core", "gradients", "settings", "rnn", "numpy", "scipy"}
STUDIES = {*ENGINE, "counting", "tasks"}
MAY_IMPORT = {
    "core": {"core", "numpy", "scipy"},
    "gradients": {"core", "gradients", "numpy"},
    "settings": {"core"},
    "rnn": {*ENGINE, "h5py"},
    "tasks": {*ENGINE, "tasks"},
    "counting": {*ENGINE, "counting"},
    "recursive": {"core", "gradients", "recursive", "numpy"},
    "training": STUDIES,
    "studies": {*STUDIES, "training"},
    "models": {"core", "rnn", "recursive"},
    "sweeps": {*STUDIES, "training", "studies", "sweeps", "distributed"},
    "teaching": {*STUDIES, "training", "teaching"},
    "plots": {*STUDIES, "teaching", "sweeps", "recursive", "plots", "matplotlib"},
    "cli": {*STUDIES, "training", "studies", "teaching", "sweeps", "recursive", "models", "plots", "cli"},
}


def imported(nodes):
    """The full name of all that the nodes import."""
    for node in nodes:
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def layers(nodes):
    return {name.removeprefix("rnncount.").partition(".")[0] for name in imported(nodes)} - FOR_ALL


def parsed(file):
    return ast.parse(file.read_text("utf-8"))


def test_every_part_has_a_layer():
    parts = {path.relative_to(PACKAGE).parts[0].removesuffix(".py") for path in PACKAGE.rglob("*.py")}
    assert parts == {*MAY_IMPORT, "__init__", "__main__"}


@pytest.mark.parametrize("layer", MAY_IMPORT)
def test_imports_point_one_way(layer):
    for file in {*(PACKAGE / layer).rglob("*.py"), *PACKAGE.glob(f"{layer}.py")}:
        tree = parsed(file)
        assert layers(ast.walk(tree)) <= MAY_IMPORT[layer], file
        assert not {"distributed", "h5py"} & layers(tree.body), file


def test_no_private_name_of_a_library_is_used():
    def is_private(name):
        return name.startswith("_") and not name.endswith("__") and name != "_exit"  # os._exit is documented

    for file in PACKAGE.rglob("*.py"):
        nodes = list(ast.walk(parsed(file)))
        assert not any(is_private(part) for name in imported(nodes) for part in name.split(".")), file
        defined = {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
        attributes = [node for node in nodes if isinstance(node, ast.Attribute) and is_private(node.attr)]
        defined |= {node.attr for node in attributes if isinstance(node.ctx, ast.Store)}
        assert {node.attr for node in attributes} <= defined, file


def test_only_the_command_line_and_the_progress_display_print():
    def prints(file):
        return any(isinstance(node, ast.Name) and node.id == "print" for node in ast.walk(parsed(file)))

    assert {file.name for file in PACKAGE.rglob("*.py") if file.parent.name != "cli" and prints(file)} == {
        "progress.py"
    }


@pytest.mark.parametrize("package", [rc, rc.cells, rc.tasks, rc.plots], ids=lambda package: package.__name__)
def test_every_public_name_has_an_example(package):
    for name in set(package.__all__) - {"__version__", "cells", "tasks", "plots"}:
        assert ">>>" in getattr(package, name).__doc__, name


def test_no_class_name_means_two_things():
    trees = [parsed(file) for file in PACKAGE.rglob("*.py")]
    names = [node.name for tree in trees for node in tree.body if isinstance(node, ast.ClassDef)]
    assert {name for name in names if names.count(name) > 1 and not name.startswith("_")} == set()
