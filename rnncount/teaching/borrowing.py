"""Noticing that a student's code imports or runs one of this package's own backward passes."""

import ast
import functools
import inspect
import pkgutil
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import CodeType, FrameType
from typing import Any

_PACKAGE = Path(__file__).resolve().parent.parent
# The files and folders that compute a gradient through time, and the parts of them that a student may use.
SOLUTIONS = (
    "rnn/bptt.py",
    "rnn/gradient.py",
    "rnn/fast",
    "rnn/rtrl.py",
    "rnn/local.py",
    "rnn/cells",
    "teaching/course/slips.py",
    "teaching/course/notebooks.py",  # it gives the text of the solved exercise
)
INTERFACE = ("rnn/cells/cell.py", "rnn/cells/check.py")
_HARMLESS = ("forward", "run_through")
_FORWARD_ONLY = ("rnncount.rnn.simulation", "rnncount.rnn.running")  # simulate, and predict with its kin
_RATE_CELL = "rnncount.rnn.cells.rate"  # every Network uses it, and only its step is part of a solution


@contextmanager
def calls_into_solutions() -> Iterator[list[str]]:
    """Lists each of our backward passes that runs in the block. Calls are watched, so no spelling hides one."""
    called: list[str] = []

    def watch(frame: FrameType, event: str, _: Any) -> None:
        names = _solution_named(frame.f_code) if event == "call" else []
        if names and not _gives_no_gradient(frame):
            called.extend(names)

    earlier = sys.getprofile()
    sys.setprofile(watch)
    try:
        yield called
    finally:
        sys.setprofile(earlier if callable(earlier) else None)


def _gives_no_gradient(frame: FrameType) -> bool:
    """Whether the call serves a forward pass, or the loading of one of our modules, whatever helper it is."""
    return any(
        caller.f_globals.get("__name__") in _FORWARD_ONLY
        or (caller.f_code.co_name == "<module>" and _solution_in(caller.f_code.co_filename))
        for caller, _ in traceback.walk_stack(frame)
    )


def imported_solutions(statements: list[ast.stmt]) -> list[str]:
    """Our backward passes among the imports anywhere in these statements."""
    names = []
    for node in ast.walk(ast.Module(statements, [])):
        if isinstance(node, ast.Import | ast.ImportFrom):
            home = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            names += [(home + alias.name).removesuffix(".*") for alias in node.names]

    found = []
    for name in names:
        try:
            item = pkgutil.resolve_name(name) if name.startswith("rnncount.") else None
        except (ImportError, AttributeError, ValueError):
            continue
        if inspect.isfunction(item):
            found += _solution_named(item.__code__)
        elif inspect.isclass(item) and inspect.isfunction(step := getattr(item, "step", None)):  # a cell
            found += _solution_named(step.__code__)
        elif inspect.ismodule(item) and _solution_in(getattr(item, "__file__", None) or ""):
            found.append(item.__name__)
    return found


def _solution_named(code: CodeType) -> list[str]:
    """The dotted name of the function, if it is part of a backward pass of ours."""
    if "rnncount" not in code.co_filename or code.co_name in _HARMLESS or code.co_name.startswith("<"):
        return []
    module = _solution_in(code.co_filename)
    if not module or (module == _RATE_CELL and code.co_name not in ("step", "back")):
        return []
    return [f"{module}.{code.co_name}"]


@functools.cache  # it is asked at every call that is watched, and resolving a path is slow on Windows
def _solution_in(filename: str) -> str | None:
    path = Path(filename).resolve()
    is_listed = any(path.is_relative_to(_PACKAGE / solution) for solution in SOLUTIONS)
    if not is_listed or any(path == _PACKAGE / allowed for allowed in INTERFACE):
        return None
    return ".".join(path.relative_to(_PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__")
