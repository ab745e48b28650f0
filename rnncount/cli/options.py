"""Options that several commands share."""

import argparse
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from rnncount.cli.printing import warn
from rnncount.core.errors import InputError, require
from rnncount.core.settings import read_config, require_known, show_value
from rnncount.settings import Settings, from_recipe

_MAX_LISTED = 100_000


def add_output(parser: argparse.ArgumentParser, default: str | None = None, required: bool = True) -> None:
    where = "folder for the results" + (f" (default: {default})" if default else "")
    parser.add_argument(
        "--out", metavar="DIR", type=Path, default=default, required=required and not default, help=where
    )
    parser.add_argument("--force", action="store_true", help="replace earlier results")


def add_training(parser: argparse.ArgumentParser, kind: Any, default_out: str | None = None) -> None:
    """The output folder, --resume, --config, and a flag for each setting."""
    add_output(parser, default_out)
    parser.add_argument("--resume", action="store_true", help="continue from what is in the folder")
    parser.add_argument("--config", metavar="FILE", help="settings in JSON or INI; flags win over the file")
    group = parser.add_argument_group("settings (a recipe or preset may change the defaults)")
    for field in kind.fields().values():
        truth: dict[str, Any] = {"nargs": "?", "const": "true"} if field.type is bool else {}
        group.add_argument(
            "--" + field.name.replace("_", "-"),
            default=argparse.SUPPRESS,
            metavar="true|false" if truth else "|".join(field.metadata["choices"]) or "X",
            help=f"{field.metadata['meaning']} [{show_value(field.default)}]",
            **truth,
        )


def add_task_and_recipe(parser: argparse.ArgumentParser, tasks: str, recipes: Iterable[str]) -> None:
    parser.add_argument("--task", metavar="NAME", help=f"{tasks} (default: counting)")
    parser.add_argument(
        "--recipe", metavar="NAME", help=f"{', '.join(recipes)} (default: paper for counting, else general)"
    )


def default_recipe(task: str) -> str:
    return "paper" if task == "counting" else "general"


def chosen_settings(args: argparse.Namespace, named: Mapping[str, Any], name: str | None, what: str, kind: str) -> Any:
    """A named starting point, then the file, then the flags. A resumed run with no name starts from its own."""
    from rnncount.core.runs import CHECKPOINT, saved_settings

    if name is not None:
        require_known(what, name, named)
    base = named[name or next(iter(named))]
    if args.resume and not args.force and not (args.out / CHECKPOINT).is_file():
        warn_of_nothing_to_resume(args.out)
    saved = saved_settings(args.out, kind) if args.resume and name is None else {}
    given = given_settings(args, base)
    if saved and isinstance(base, Settings):  # only what is given now counts as stated
        return from_recipe(saved, **given)
    return base.replace(**{**saved, **given})


def warn_of_nothing_to_resume(folder: Path) -> None:
    """The folder may be mistyped, and then long work would begin with other settings than were meant."""
    warn(f"warning: {folder} holds nothing to resume, so this starts from the beginning")


def given_settings(args: argparse.Namespace, base: Any) -> dict[str, Any]:
    flags = {name: value for name, value in vars(args).items() if name in base.as_dict()}
    return {**(read_config(args.config) if args.config else {}), **flags}


def whole_numbers(text: str, flag: str) -> list[int]:
    """Numbers and inclusive ranges.

    >>> whole_numbers("1-3,7", "--seeds")
    [1, 2, 3, 7]
    """
    numbers: list[int] = []
    for part in text.split(","):
        match = re.fullmatch(r"\s*(\d{1,10})\s*(?:(?:-|:|\.\.)\s*(\d{1,10})\s*)?", part)
        if match is None:
            raise InputError(f"{flag} takes whole numbers of 0 or more, or ranges such as 1-9, not {text.strip()!r}")
        span = range(int(match[1]), int(match[2] or match[1]) + 1)
        require(span, f"the range {part.strip()} of {flag} runs backwards")
        require(len(numbers) + len(span) <= _MAX_LISTED, f"{flag} lists more than {_MAX_LISTED:,} numbers")
        numbers += span
    return numbers


def add_grid(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a file, a run's folder, or a shipped name such as paper")
    parser.add_argument("--left", default="1-9", metavar="RANGE", help="left operands (default: 1-9)")
    parser.add_argument("--right", default="1-9", metavar="RANGE", help="right operands (default: 1-9)")
    add_trial(parser)


def add_trial(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--trial-ms", type=float, metavar="MS", help="trial length (default: 2000, more for a large R)")
    add_seed(parser, "the noise")


def add_seed(parser: argparse.ArgumentParser, of: str) -> None:
    parser.add_argument("--seed", type=natural, default=0, metavar="N", help=f"seed of {of} (default: 0)")


def natural(text: str) -> int:
    if not re.fullmatch(r"\s*\d{1,10}\s*", text):
        raise argparse.ArgumentTypeError(f"expected a whole number of 0 or more, not {text.strip()!r}")
    return int(text)
