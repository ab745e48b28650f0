"""The process in which one student's file is run and graded. It leaves its mark in the folder that it starts in."""

import ast
import faulthandler
import json
import os
import re
import symtable
import sys
import traceback
import types
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from rnncount.core.errors import InputError
from rnncount.teaching.borrowing import imported_solutions
from rnncount.teaching.course.checking import in_plain_words
from rnncount.teaching.course.lstm import grade_lstm
from rnncount.teaching.grading import grade
from rnncount.teaching.hand_ins import code_cells, is_notebook
from rnncount.teaching.submissions import MODULE_NAME, WORKING_FOLDER, Mark, Request

_CODE_NAME = "<submission>"  # marks the student's lines in a stack, whatever the file is called
_MEMORY_LIMIT_BYTES = 2 * 2**30
_LONGEST_MESSAGE = 300
_MAGIC = re.compile(r"^[ \t]*[%!][%a-zA-Z].*|^[\w.]+\?+$", re.MULTILINE)  # Jupyter's own: %time, !pip, np.dot?

Statement = tuple[str, ast.stmt]  # its place in the file, and itself


def judge(request: Request) -> Mark:
    """Of several definitions of the function, the last right one counts: a student may keep a broken copy."""
    path = Path(request.file)
    try:
        statements = _statements_of(path, request.function)
    except (InputError, SyntaxError, ValueError) as error:
        return Mark(False, _describe(error, path.name))
    definitions = [found for found in statements if getattr(found[1], "name", None) == request.function]
    if len(definitions) < 2:
        return _judge_statements(statements, request)

    marks = {}
    for place, definition in reversed(definitions):
        marks[f"{place}, line {definition.lineno}"[2:]] = mark = _judge_statements(statements, request)
        if mark.passed:
            break
        statements.remove((place, definition))
    where = min(marks, key=lambda where: (not marks[where].passed, marks[where].blank))
    note = f"{path.name} has {len(definitions)} definitions of {request.function}. This is the one at {where}."
    return replace(marks[where], diagnosis=f"{marks[where].diagnosis}\n{note}")


def _judge_statements(statements: list[Statement], request: Request) -> Mark:
    path = Path(request.file)
    flag = ""
    try:
        statements = _needed_by(request.function, statements) if is_notebook(path) else statements
        if imported := imported_solutions([statement for _, statement in statements]):
            flag = f"FLAGGED: it imports our solution, {imported[0]}.\n"
        answer = _run_as_module(statements, path).get(request.function)
        if not callable(answer):
            return Mark(False, f"{path.name} defines no function {request.function!r}, and no such class.", blank=True)
        result = grade_lstm(answer, request.seed) if isinstance(answer, type) else grade(answer, request.seed)
    except BaseException as error:  # sys.exit() and KeyboardInterrupt among them
        return Mark(False, flag + _describe(error, path.name), blank=isinstance(error, NotImplementedError))
    return Mark(result.ok, ("" if result.borrowed else flag) + result.diagnosis, result.table, blank=result.blank)


def _statements_of(path: Path, function: str) -> list[Statement]:
    statements = []
    for place, code in code_cells(path).items():
        try:
            tree = ast.parse(_MAGIC.sub("", code) if is_notebook(path) else code, _CODE_NAME + place)
            statements += [(place, statement) for statement in tree.body]
        except SyntaxError:  # in a notebook, another exercise may be half done
            if not is_notebook(path) or re.search(rf"^(def|class)\s+{function}\b", code, re.MULTILINE):
                raise
    return statements


def _needed_by(function: str, statements: list[Statement]) -> list[Statement]:
    """The statements of a notebook that define `function`, and all that these use: no training, and no plots."""
    needed = {function, "*"}
    kept = []
    names = [_global_names(statement) for _, statement in statements]
    while new := [k for k, (defined, _) in enumerate(names) if defined & needed and k not in kept]:
        kept += new
        needed.update(*(names[k][1] for k in new))
    return [statements[k] for k in sorted(kept)]


def _global_names(statement: ast.stmt) -> tuple[set[str], set[str]]:
    """The names that a statement defines, and those that it uses. `from … import *` defines "*"."""
    if isinstance(statement, ast.ImportFrom) and statement.names[0].name == "*":
        return {"*"}, set()

    def used(table: symtable.SymbolTable) -> Iterator[str]:
        yield from (name.get_name() for name in table.get_symbols() if name.is_global() and name.is_referenced())
        for inner in table.get_children():
            yield from used(inner)

    top = symtable.symtable(ast.unparse(statement), _CODE_NAME, "exec")
    defined = {symbol.get_name() for symbol in top.get_symbols() if symbol.is_assigned() or symbol.is_imported()}
    return defined, set(used(top))


def _run_as_module(statements: list[Statement], path: Path) -> dict:
    module = types.ModuleType(MODULE_NAME)
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    sys.argv = [str(path)]
    sys.path.append(str(path.parent))  # last, so that a classmate's random.py hides nothing
    sys.dont_write_bytecode = True
    for place in dict.fromkeys(place for place, _ in statements):
        cell = ast.Module([statement for where, statement in statements if where == place], [])
        exec(compile(cell, _CODE_NAME + place, "exec"), vars(module))
    return vars(module)


def _describe(error: BaseException, name: str) -> str:
    """One line for whatever went wrong, with the student's own line if there is one."""
    frames: list[Any] = list(traceback.extract_tb(error.__traceback__))
    message = in_plain_words(error)
    if isinstance(error, SyntaxError) and str(error.filename).startswith(_CODE_NAME):
        frames = [error]
        message = f"{error.msg}: {error.text}" if error.text else error.msg
    if isinstance(error, SystemExit):
        message = f"the file exits, with {error.code!r}, before it is graded"
    message = " ".join(message[:_LONGEST_MESSAGE].split())
    lines = [f"{frame.filename}, line {frame.lineno}" for frame in frames if frame.filename.startswith(_CODE_NAME)]
    if isinstance(error, InputError) and not lines:
        return f"{name}: {message}"
    place = lines[-1].replace(_CODE_NAME, name) if lines else name
    return f"{place}: {type(error).__name__}: {message}".removesuffix(": ")


def _judge_and_watch(request: Request) -> Mark:
    """The mark, with every file that was opened, and those of the modules, which may have come from a cache."""
    opened = set()

    def watch(event: str, arguments: tuple) -> None:
        if event == "open" and isinstance(arguments[0], str | bytes | os.PathLike):  # not an open file's number
            opened.add(os.path.abspath(os.fsdecode(arguments[0])))

    loaded = set(sys.modules)
    sys.addaudithook(watch)
    mark = judge(request)
    modules = (getattr(sys.modules[name], "__file__", None) for name in set(sys.modules) - loaded)
    return replace(mark, used=sorted(opened | {file for file in modules if isinstance(file, str)}))


def main() -> None:
    request = Request(**json.loads(sys.argv[1]))
    scratch = Path.cwd()
    if sys.platform == "linux":  # other systems do not enforce this limit
        import resource

        allowed = resource.getrlimit(resource.RLIMIT_DATA)[1]
        if allowed == resource.RLIM_INFINITY or allowed > _MEMORY_LIMIT_BYTES:
            resource.setrlimit(resource.RLIMIT_DATA, (_MEMORY_LIMIT_BYTES, allowed))
    with open(scratch / "stuck.txt", "w") as stack_file:
        # This clock runs outside the interpreter, so nothing can catch it, and it records the line that was running.
        faulthandler.dump_traceback_later(request.time_limit, exit=True, file=stack_file)
        os.chdir(scratch / WORKING_FOLDER)
        mark = _judge_and_watch(request)
        faulthandler.cancel_dump_traceback_later()
    (scratch / "mark.json").write_text(json.dumps(vars(mark)), "utf-8")
    os._exit(0)  # without waiting for threads that the file left running


if __name__ == "__main__":
    main()
