"""Finds the command, runs it, and turns what went wrong into one message and an exit code."""

import argparse
import difflib
import errno
import importlib
import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from rnncount.cli.commands import COMMANDS
from rnncount.cli.parser import Parser, as_value
from rnncount.cli.printing import warn
from rnncount.core.errors import DivergenceError, InputError
from rnncount.core.threads import thread_defaults
from rnncount.core.version import VERSION

_INTERRUPTED = 130
_PIPE_CLOSED = 141
# The library's messages name its own arguments.
_FLAGS = {"overwrite=True": "--force", "resume=True": "--resume", "with task=": "with --task"}
_RETRY_SECONDS = 0.02  # long enough to leave the destructor that swallowed a Ctrl-C


def main(argv: Sequence[str] | None = None) -> int:
    for output in (sys.stdout, sys.stderr):
        if hasattr(output, "reconfigure"):
            output.reconfigure(errors="backslashreplace")  # a console need not speak UTF-8
    args = argparse.Namespace()
    try:
        with _sure_interrupts(), warnings.catch_warnings():
            warnings.simplefilter("default", UserWarning)
            if sys.platform == "darwin":  # an M4 raises these for sound products; real overflow shows in the result
                warnings.filterwarnings("ignore", ".* encountered in (matmul|dot)$", RuntimeWarning)
            warnings.showwarning = _show_warning
            try:
                return _dispatch(sys.argv[1:] if argv is None else argv, args)
            finally:
                sys.stdout.flush()
    except KeyboardInterrupt:
        return _fail(_interrupted(args), _INTERRUPTED)
    except DivergenceError as error:
        return _fail(error, 1)
    except MemoryError:
        return _fail("there is not enough memory; try a smaller network, batch or trial", 2)
    except (InputError, OSError) as error:
        if not _is_closed_pipe(error):
            return _fail(error, 2)
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python complains again as it exits
        return _PIPE_CLOSED


def _dispatch(words: Sequence[str], args: argparse.Namespace) -> int:
    """Parse the words into `args`, and run the command that they name."""
    if not words or words[0] in ("-h", "--help", "help", "--version"):
        print(f"rnncount {VERSION}" if "--version" in words else _overview())
        return 0
    name = words[0]
    if name not in COMMANDS:
        nearest = difflib.get_close_matches(name, COMMANDS, n=1, cutoff=0.0)[0]
        raise InputError(f"unknown command {name!r}; the nearest is {nearest!r} (see rnncount --help)")
    _prepare_environment()
    command = importlib.import_module(f"rnncount.cli.{name}")
    summary, example = COMMANDS[name]
    parser = Parser(prog=f"rnncount {name}", description=summary, epilog=f"example:\n  rnncount {example}")
    command.configure(parser)
    parser.parse_args([as_value(word) for word in words[1:]], args)
    return command.run(args)


def _prepare_environment() -> None:
    """NumPy and matplotlib read these as they are imported."""
    os.environ.update(thread_defaults(os.environ))
    os.environ.pop("MPLBACKEND", None)  # a notebook sets one that may not be installed here, and no command needs any


def _overview() -> str:
    lines = ["usage: rnncount [--version] COMMAND ...", "", "Neural networks that learn arithmetic, in NumPy.", ""]
    for name, (summary, example) in COMMANDS.items():
        lines += [f"  {name:<11}{summary}", f"  {'':<11}  rnncount {example}"]
    return "\n".join([*lines, "", "rnncount COMMAND --help lists a command's options."])


@contextmanager
def _sure_interrupts() -> Iterator[None]:
    """After a Ctrl-C the block ends in KeyboardInterrupt.

    Left alone, Python prints and then ignores one that lands in a destructor or a weak reference's callback, of which
    matplotlib has many, and compiled code may turn one into an error of another kind.
    """
    in_main_thread = threading.current_thread() is threading.main_thread()
    if not in_main_thread or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield  # the signal is another's to handle, or is ignored, as in a background job
        return
    pressed = False
    retries: list[threading.Timer] = []
    usual_hook = sys.unraisablehook

    def on_signal(*_: Any) -> None:
        nonlocal pressed
        pressed = True
        raise KeyboardInterrupt

    def on_ignored_error(ignored: Any) -> None:
        if not isinstance(ignored.exc_value, KeyboardInterrupt):
            usual_hook(ignored)
            return
        retries.append(threading.Timer(_RETRY_SECONDS, signal.raise_signal, [signal.SIGINT]))
        retries[-1].start()

    signal.signal(signal.SIGINT, on_signal)
    sys.unraisablehook = on_ignored_error
    try:
        yield
    except Exception:
        if not pressed:
            raise
    finally:
        for retry in retries:
            retry.cancel()
        sys.unraisablehook = usual_hook
        signal.signal(signal.SIGINT, signal.default_int_handler)
    if pressed:
        raise KeyboardInterrupt


def _is_closed_pipe(error: Exception) -> bool:
    """Windows calls it an invalid argument. It says the same of a bad file name, but then gives the name."""
    invalid = isinstance(error, OSError) and error.errno == errno.EINVAL and error.filename is None
    return isinstance(error, BrokenPipeError) or (invalid and sys.platform == "win32")


def _interrupted(args: argparse.Namespace) -> str:
    if not hasattr(args, "resume"):
        return "interrupted"
    how = "--resume in place of --force" if args.force else "--resume"
    return f"interrupted; to continue, give the same command with {how}"


def _fail(message: object, code: int) -> int:
    warn(_with_flags(str(message)))
    return code


def _show_warning(message: Warning | str, *source: Any, **named_source: Any) -> None:
    warn("warning: " + _with_flags(" ".join(str(message).split())))


def _with_flags(message: str) -> str:
    for argument, flag in _FLAGS.items():
        message = message.replace(argument, flag)
    return message
