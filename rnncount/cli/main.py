"""Finds the command, runs it, and turns what went wrong into one message and an exit code."""

import argparse
import difflib
import errno
import importlib
import itertools
import os
import re
import signal
import sys
import threading
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NoReturn

from rnncount import __version__
from rnncount.cli.printing import warn
from rnncount.core.errors import DivergenceError, InputError
from rnncount.core.threads import thread_defaults

# Each command's summary and an example, by what it is used for. The module of the same name in this folder runs it.
_BY_USE = {
    "Learn and teach backpropagation through time (BPTT)": {
        "lesson": ("write the notebooks and starter files of the course", "lesson --out course"),
        "explain": ("work through a small example, with every number", "explain --html bptt.html"),
        "methods": ("compare the ways of getting a gradient through time", "methods --out runs/methods"),
        "grade": ("grade a folder of students' backward passes", "grade handed-in --csv grades.csv"),
    },
    "Check a gradient": {
        "gradcheck": ("check your own backward pass, or ours", "gradcheck --backward my_file.py:backward"),
    },
    "Train, run and study a network": {
        "train": ("train a network on a task or on your own data", "train --task flip-flop --out runs/flip-flop"),
        "import": ("make a model from another framework's file", "import checkpoint.pt --out runs/imported"),
        "predict": ("give a network's answers for your own inputs", "predict paper inputs.npy --last"),
        "evaluate": ("score a network on its task", "evaluate robust --right 1-20"),
        "analyze": ("write a report on how a network works", "analyze paper --out runs/analysis"),
        "sweep": ("train many seeds and settings", "sweep --seeds 0-9 --vary batch_size=3,5 --out runs/sweep"),
    },
    "Explore networks that do arithmetic": {
        "reproduce": ("train a network to count, and test a paper's claims about it", "reproduce --out runs/paper"),
        "add": ("watch a network add by counting", "add 3 7 --model counter"),
        "solve": ("solve a long sum with a recursive transformer", 'solve "What is 12 - (7 + -3) + 40?"'),
        "frt": ("train, evaluate or plot a transformer that works in written steps", "frt evaluate frt --count 100"),
        "wsrt": ("train, evaluate or plot a transformer that works in soft tokens", "wsrt plot wsrt --out runs/wsrt"),
    },
}
COMMANDS = {name: entry for group in _BY_USE.values() for name, entry in group.items()}
_INTERRUPTED = 130
_PIPE_CLOSED = 141
# The library's messages name its own arguments.
_FLAGS = {
    "overwrite=True": "--force",
    "resume=True": "--resume",
    "with task=": "with --task",
    "trials_first=True or False": "--trials-first or --steps-first",
}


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
            warnings.showwarning = lambda message, *source: _say("warning: " + " ".join(str(message).split()))
            try:
                return _dispatch(sys.argv[1:] if argv is None else argv, args)
            finally:
                sys.stdout.flush()
    except KeyboardInterrupt:
        how = "--resume in place of --force" if getattr(args, "force", False) else "--resume"
        _say(f"interrupted; to continue, give the same command with {how}" if "resume" in args else "interrupted")
        return _INTERRUPTED
    except DivergenceError as error:
        _say(error)
        return 1
    except MemoryError:
        _say("there is not enough memory; try a smaller network, batch or trial")
        return 2
    except (InputError, OSError) as error:
        # Windows calls a closed pipe an invalid argument. It says the same of a bad file name, but then gives the name.
        invalid = isinstance(error, OSError) and error.errno == errno.EINVAL and error.filename is None
        if not (isinstance(error, BrokenPipeError) or (invalid and sys.platform == "win32")):
            _say(error)
            return 2
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python complains again as it exits
        return _PIPE_CLOSED


def _dispatch(words: Sequence[str], args: argparse.Namespace) -> int:
    """Parse the words into `args`, and run the command that they name."""
    if not words or words[0] in ("-h", "--help", "help", "--version"):
        print(f"rnncount {__version__}" if "--version" in words else _overview())
        return 0
    name = words[0]
    if name not in COMMANDS:
        raise InputError(f"unknown command {name!r}; the nearest is {_nearest(name, COMMANDS)!r} (see rnncount --help)")
    # NumPy and matplotlib read the environment as they are imported.
    os.environ.update(thread_defaults(os.environ))
    os.environ.pop("MPLBACKEND", None)  # a notebook sets one that may not be installed here, and no command needs any
    command = importlib.import_module("rnncount.cli." + ("transformers" if name in ("frt", "wsrt") else name))
    summary, example = COMMANDS[name]
    parser = Parser(prog=f"rnncount {name}", description=summary, epilog=f"example:\n  rnncount {example}")
    parser.set_defaults(command=name)
    command.configure(parser)
    parser.parse_args([_as_value(word) for word in words[1:]], args)
    return command.run(args)


def _overview() -> str:
    lines = ["usage: rnncount [--version] COMMAND ...", ""]
    lines.append("Recurrent networks in NumPy, with every gradient derived by hand.")
    for use, commands in _BY_USE.items():
        lines += ["", f"{use}:"]
        for name, (summary, example) in commands.items():
            lines += [f"  {name:<11}{summary}", f"  {'':<11}  rnncount {example}"]
    return "\n".join([*lines, "", "rnncount COMMAND --help lists a command's options."])


@contextmanager
def _sure_interrupts() -> Iterator[None]:
    """After a Ctrl-C the block ends in KeyboardInterrupt, even if a library dropped it or made it another error."""
    in_main_thread = threading.current_thread() is threading.main_thread()
    if not in_main_thread or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield  # the signal is another's to handle, or is ignored, as in a background job
        return
    pressed = False

    def on_signal(*_: Any) -> None:
        nonlocal pressed
        pressed = True
        raise KeyboardInterrupt

    signal.signal(signal.SIGINT, on_signal)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        if pressed:
            raise KeyboardInterrupt


def _say(message: object) -> None:
    text = str(message)
    for argument, flag in _FLAGS.items():
        text = text.replace(argument, flag)
    if "\ufffd" in text:  # the message quotes a line of a file
        text += " (\ufffd stands for a byte that cannot be read as text; save the file as UTF-8)"
    warn(text)


class Parser(argparse.ArgumentParser):
    """Raises InputError in place of printing its usage, and names the nearest flag to a misspelt one."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options, allow_abbrev=False, formatter_class=argparse.RawDescriptionHelpFormatter)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see {self.prog} --help)")

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        # Flags are checked before parsing, which would only say that the one that was meant is missing.
        known = ["--help", *re.findall(r"--[\w-]+", self.format_usage())]
        if known != ["--help"]:  # `frt` and `wsrt` have no flags, and leave them to the parser of each action
            for word in itertools.takewhile(lambda word: word != "--", args):
                flag = word.partition("=")[0]
                if flag.startswith("--") and flag not in known:
                    raise InputError(f"unknown option {flag}; the nearest is {_nearest(flag, known)}")
        return super().parse_known_args(args, namespace)


def _nearest(word: str, known: Iterable[str]) -> str:
    return difflib.get_close_matches(word, known, n=1, cutoff=0.0)[0]


def _as_value(word: str) -> str:
    """argparse takes -(3+4) for a flag. With a space in front it does not, and every reader here ignores the space."""
    return " " + word if re.match(r"-[^A-Za-z-]|--+[^A-Za-z-]|-{3}", word) else word
