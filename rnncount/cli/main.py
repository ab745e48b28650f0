"""Finds the command, runs it, and turns what went wrong into one message and an exit code."""

import argparse
import difflib
import importlib
import os
import re
import sys
import warnings
from collections.abc import Sequence
from typing import Any, NoReturn

from rnncount.cli.commands import COMMANDS
from rnncount.cli.printing import warn
from rnncount.core.errors import DivergenceError, InputError
from rnncount.core.threads import ONE_THREAD
from rnncount.core.version import VERSION

_INTERRUPTED, _PIPE_CLOSED = 130, 141


class Parser(argparse.ArgumentParser):
    """Raises InputError in place of printing its usage, and names the nearest flag to a misspelt one."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options, allow_abbrev=False, formatter_class=argparse.RawDescriptionHelpFormatter)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see {self.prog} --help)")

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        flags = self._option_string_actions
        for word in () if self._subparsers else args[: args.index("--")] if "--" in args else args:
            if word.startswith("--") and (flag := word.partition("=")[0]) not in flags:
                nearest = difflib.get_close_matches(flag, flags, n=1, cutoff=0.0)[0]
                raise InputError(f"unknown option {flag}; the nearest is {nearest}")
        return super().parse_known_args(args, namespace)


def _overview() -> str:
    lines = ["usage: rnncount [--version] COMMAND ...", "", "Neural networks that learn arithmetic, in NumPy.", ""]
    for name, (summary, example) in COMMANDS.items():
        lines += [f"  {name:<11}{summary}", f"  {'':<11}  rnncount {example}"]
    return "\n".join([*lines, "", "rnncount COMMAND --help lists a command's options."])


def _as_value(word: str) -> str:
    """argparse takes -(3+4) for a flag. With a space in front it does not, and every reader here ignores the space."""
    return " " + word if re.match(r"-[^A-Za-z-]|--+[^A-Za-z-]|-{3}", word) else word


def _dispatch(words: Sequence[str]) -> int:
    if not words or words[0] in ("-h", "--help", "help", "--version"):
        print(f"rnncount {VERSION}" if "--version" in words else _overview())
        return 0
    name = words[0]
    if name not in COMMANDS:
        nearest = difflib.get_close_matches(name, COMMANDS, n=1, cutoff=0.0)[0]
        raise InputError(f"unknown command {name!r}; the nearest is {nearest!r} (see rnncount --help)")
    if not ONE_THREAD.keys() & os.environ.keys():
        os.environ.update(ONE_THREAD)  # before NumPy is imported
    command = importlib.import_module(f"rnncount.cli.{name}")
    summary, example = COMMANDS[name]
    parser = Parser(prog=f"rnncount {name}", description=summary, epilog=f"example:\n  rnncount {example}")
    command.configure(parser)
    return command.run(parser.parse_args([_as_value(word) for word in words[1:]]))


def main(argv: Sequence[str] | None = None) -> int:
    for output in (sys.stdout, sys.stderr):
        if hasattr(output, "reconfigure"):
            output.reconfigure(errors="backslashreplace")  # a console need not speak UTF-8
    try:
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("default", UserWarning)
                warnings.showwarning = _show_warning
                return _dispatch(sys.argv[1:] if argv is None else argv)
        finally:
            sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python complains again as it exits
        return _PIPE_CLOSED
    except KeyboardInterrupt:
        return _fail("interrupted; training and sweeps continue from where they were with --resume", _INTERRUPTED)
    except DivergenceError as error:
        return _fail(error, 1)
    except MemoryError:
        return _fail("there is not enough memory; try a smaller network, batch or trial", 2)
    except (InputError, OSError) as error:
        return _fail(error, 2)


def _fail(message: object, code: int) -> int:
    print(f"rnncount: {message}", file=sys.stderr)
    return code


def _show_warning(message: Warning | str, *source: Any, **named_source: Any) -> None:
    warn("warning: " + " ".join(str(message).split()))
