"""The parser of every command: argparse, with one-line errors."""

import argparse
import difflib
import itertools
import re
from collections.abc import Iterable
from typing import Any, NoReturn

from rnncount.core.errors import InputError


class Parser(argparse.ArgumentParser):
    """Raises InputError in place of printing its usage, and names the nearest flag to a misspelt one."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options, allow_abbrev=False, formatter_class=argparse.RawDescriptionHelpFormatter)
        self.has_subcommands = False

    def add_subparsers(self, **options: Any) -> Any:
        self.has_subcommands = True
        return super().add_subparsers(**options)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see {self.prog} --help)")

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        if not self.has_subcommands:  # each of those has a parser and flags of its own
            self.refuse_unknown_flags(args)
        return super().parse_known_args(args, namespace)

    def refuse_unknown_flags(self, words: Iterable[str]) -> None:
        """This comes before parsing, which would only say that the flag that was meant is missing."""
        known = ["--help", *re.findall(r"--[\w-]+", self.format_usage())]
        for word in itertools.takewhile(lambda word: word != "--", words):
            flag = word.partition("=")[0]
            if flag.startswith("--") and flag not in known:
                nearest = difflib.get_close_matches(flag, known, n=1, cutoff=0.0)[0]
                raise InputError(f"unknown option {flag}; the nearest is {nearest}")


def as_value(word: str) -> str:
    """argparse takes -(3+4) for a flag. With a space in front it does not, and every reader here ignores the space."""
    return " " + word if re.match(r"-[^A-Za-z-]|--+[^A-Za-z-]|-{3}", word) else word
