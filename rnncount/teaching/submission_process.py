"""The process in which one student's file is run and graded. It leaves its verdict in the folder that it starts in."""

import faulthandler
import importlib.util
import inspect
import json
import os
import sys
import traceback
import types
from pathlib import Path

from rnncount.core.errors import InputError, require
from rnncount.core.files import read_text
from rnncount.teaching.borrowing import imported_solutions
from rnncount.teaching.grading import grade
from rnncount.teaching.submissions import Mark, Request

_CODE_NAME = "<submission>"  # marks the student's lines in a stack, whatever the file is called
_MEMORY_LIMIT_BYTES = 2 * 2**30
_LONGEST_MESSAGE = 300


def judge(request: Request) -> Mark:
    path = Path(request.file)
    imported: list[str] = []
    try:
        source = _source_of(path)
        code = compile(source, _CODE_NAME, "exec")
        imported = imported_solutions(source)
        namespace = _run_as_module(code, path)
        imported = imported_solutions(source, namespace.values())
        require(callable(namespace.get(request.function)), f"the file defines no function {request.function!r}")
        result = grade(namespace[request.function], request.seed)
    except BaseException as error:  # sys.exit() and KeyboardInterrupt among them
        return Mark(False, _flag(imported) + _describe(error, path.name))
    flag = "" if result.borrowed else _flag(imported) + _flag_neighbour(namespace[request.function], path)
    return Mark(result.ok, flag + result.diagnosis, f"On a network with {result.network}:\n{result.report}")


def _source_of(path: Path) -> str:
    try:
        return read_text(path)
    except InputError:
        require(
            path.is_file() and b"coding" in path.read_bytes()[:200], "the file cannot be read as text; save it as UTF-8"
        )
        return importlib.util.decode_source(path.read_bytes())  # Python lets a file declare any other encoding


def _run_as_module(code: types.CodeType, path: Path) -> dict:
    module = types.ModuleType("submission")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    sys.argv = [str(path)]
    sys.path.append(str(path.parent))  # last, so that a classmate's random.py hides nothing
    sys.dont_write_bytecode = True
    exec(code, vars(module))
    return vars(module)


def _flag(imported: list[str]) -> str:
    return f"FLAGGED: it imports our solution, {imported[0]}.\n" if imported else ""


def _flag_neighbour(function: object, path: Path) -> str:
    """The files of a class lie in one folder, where each can import any other."""
    source = Path(function.__code__.co_filename) if inspect.isfunction(function) else Path()
    return f"FLAGGED: it takes its function from {source.name}.\n" if source.parent == path.parent else ""


def _describe(error: BaseException, name: str) -> str:
    """One line for whatever went wrong, with the student's own line if there is one."""
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == _CODE_NAME]
    message = str(error)
    if isinstance(error, SyntaxError) and error.filename == _CODE_NAME:
        lines = [error.lineno]
        message = f"{error.msg}: {error.text}" if error.text else error.msg
    if isinstance(error, SystemExit):
        message = f"the file exits, with {error.code!r}, before it is graded"
    message = " ".join(message[:_LONGEST_MESSAGE].split())
    if isinstance(error, InputError) and not lines:
        return f"{name}: {message}"
    place = f"{name}, line {lines[-1]}" if lines else name
    return f"{place}: {type(error).__name__}: {message}".removesuffix(": ")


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
        os.chdir(request.working_folder or scratch)
        verdict = judge(request)
        faulthandler.cancel_dump_traceback_later()
    (scratch / "verdict.json").write_text(json.dumps(vars(verdict)), "utf-8")
    os._exit(0)  # without waiting for threads that the file left running


if __name__ == "__main__":
    main()
