"""Frozen dataclasses of settings: declaring, checking, changing and reading them from JSON or INI."""

import configparser
import dataclasses
import difflib
import json
import math
import numbers
import re
import typing
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

from rnncount.core.errors import InputError, require
from rnncount.core.files import PathLike, read_text

S = TypeVar("S", bound="BaseSettings")
_TRUTH = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}


def setting(
    default: Any,
    meaning: str,
    low: float = 0,
    high: float = math.inf,
    *,
    positive: bool = False,
    choices: tuple = (),
    any_word: bool = False,
) -> Any:
    """Declare a field. The bounds and the choices of a tuple hold for each entry; `any_word` admits others too."""
    limits = {"low": low, "high": high, "positive": positive, "choices": choices, "any_word": any_word}
    return dataclasses.field(default=default, metadata={"meaning": meaning, **limits})


@dataclasses.dataclass(frozen=True)
class BaseSettings:
    """Converts every field to its declared type, so that values may arrive as text, and checks its limits."""

    def __post_init__(self) -> None:
        fields = self.fields()
        for name, field in fields.items():
            object.__setattr__(self, name, checked_value(field, getattr(self, name)))
        for name, reason in self.idle(self).items():
            value = getattr(self, name)
            require(value == fields[name].default, f"{name} = {value} has no effect {reason}")

    @staticmethod
    def idle(values: Any) -> dict[str, str]:
        """The settings that these values of the others leave without effect, each with the reason."""
        return {}

    @classmethod
    def fields(cls) -> dict[str, dataclasses.Field]:
        return {field.name: field for field in dataclasses.fields(cls)}

    def replace(self: S, **changes: Any) -> S:
        """A copy with some settings changed. An unknown name is refused, with the nearest real one."""
        for name in changes:
            require_known("setting", name, self.fields())
        return dataclasses.replace(self, **changes)

    def as_dict(self) -> dict[str, Any]:
        return dataclasses.asdict(self)


def unless(applies: object, reason: str, *names: str) -> dict[str, str]:
    """An entry for `idle`."""
    return {} if applies else dict.fromkeys(names, reason)


def require_known(what: str, name: str, known: Iterable[str]) -> None:
    known = list(known)
    if name not in known:
        nearest = difflib.get_close_matches(str(name), known, n=1, cutoff=0.0)
        raise InputError(f"unknown {what} {name!r}; the nearest is {nearest[0]!r}")


def checked_value(field: dataclasses.Field, value: Any) -> Any:
    """`value` as the setting would hold it."""
    if typing.get_origin(field.type) is not tuple:
        return _checked_scalar(field, field.type, value)
    if isinstance(value, str):
        words = re.findall(r"""[^\s,\[\]()"']+""", value)
        value = [] if [word.lower() for word in words] == ["none"] else words
    entries = value if isinstance(value, Iterable) else [value]
    return tuple(_checked_scalar(field, typing.get_args(field.type)[0], entry) for entry in entries)


def _checked_scalar(field: dataclasses.Field, kind: Any, value: Any) -> Any:
    name = field.name
    limits = field.metadata
    if kind is bool:
        require(str(value).strip().lower() in _TRUTH, f"{name} must be true or false, not {value!r}")
        return _TRUTH[str(value).strip().lower()]
    if kind is str:
        spellings = {choice.lower(): choice for choice in limits["choices"]}
        word = str(value).strip().lower()
        if limits["any_word"] and isinstance(value, str):
            return spellings.get(word, value.strip())
        require(word in spellings, f"{name} must be one of {', '.join(limits['choices'])}, not {value!r}")
        return spellings[word]
    number = _number(value)
    wanted = "a whole number" if kind is int else "a finite number"
    require(
        math.isfinite(number) and (kind is float or number == int(number)), f"{name} must be {wanted}, not {value!r}"
    )
    require(number > 0 or not limits["positive"], f"{name} must be above 0, not {value}")
    require(number >= limits["low"], f"{name} must be at least {limits['low']}, not {value}")
    require(number <= limits["high"], f"{name} must be at most {limits['high']}, not {value}")
    return kind(number)


def _number(value: Any) -> float:
    """`value` as a number, or NaN if it is none."""
    if isinstance(value, bool) or not isinstance(value, str | numbers.Real):
        return math.nan
    try:
        return float(value.replace("\u2212", "-") if isinstance(value, str) else value)
    except (ValueError, OverflowError):
        return math.nan


def setting_name(key: str) -> str:
    return key.strip().lower().replace("-", "_")


def read_config(path: PathLike) -> dict[str, Any]:
    """The settings in a JSON or INI file. Sections only group keys, and a key may appear once."""
    text = read_text(path)
    require(text.strip(), f"{path} is empty")
    is_json = re.search(r"^\s*\{", text, re.MULTILINE) or str(path).lower().endswith(".json")
    config: dict[str, Any] = {}
    for key, value in _json_pairs(text, path) if is_json else _ini_pairs(text, path):
        require(setting_name(key) not in config, f"{path} sets {setting_name(key)} twice")
        config[setting_name(key)] = value
    return config


def _json_pairs(text: str, path: PathLike) -> list[tuple[str, Any]]:
    try:
        pairs = json.loads(text, object_pairs_hook=tuple)  # tuples keep repeated keys, and differ from JSON's lists
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: not valid JSON ({error.msg})") from None
    except (ValueError, RecursionError):
        raise InputError(f"{path} is not a settings file: it nests too deeply or holds a huge number") from None
    require(isinstance(pairs, tuple), f"{path} must hold one JSON object of settings")
    return [pair for key, value in pairs for pair in (value if isinstance(value, tuple) and value else [(key, value)])]


def _ini_pairs(text: str, path: PathLike) -> list[tuple[str, Any]]:
    parser = configparser.ConfigParser(inline_comment_prefixes=("#", ";"), interpolation=None, default_section="")
    try:
        parser.read_string(f"[before any heading]\n{text}")
    except configparser.DuplicateOptionError as error:
        raise InputError(f"{path} sets {setting_name(error.option)} twice") from None
    except configparser.DuplicateSectionError as error:
        raise InputError(f"{path} has the heading [{error.section}] twice") from None
    except configparser.ParsingError as error:
        number = error.errors[0][0] - 1  # less the heading that was put first
        line = text.split("\n")[number - 1].strip()
        raise InputError(
            f"{path}, line {number}: expected 'name = value', not {line!r}; comments start with #"
        ) from None
    return [(key, value.strip().strip("\"'")) for section in parser.sections() for key, value in parser.items(section)]


def differences(saved: Mapping[str, Any], wanted: Mapping[str, Any]) -> list[str]:
    """One phrase for each setting that differs, comparing as JSON would store them."""
    saved, wanted = json.loads(json.dumps([saved, wanted]))
    return [
        f"{name} was {saved[name]} and is now {value}"
        for name, value in wanted.items()
        if name in saved and saved[name] != value
    ]


def show_value(value: Any) -> str:
    if isinstance(value, tuple | list):
        return ",".join(map(str, value)) or "none"
    return f"{value:g}" if isinstance(value, float) else str(value).lower()
