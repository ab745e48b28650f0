"""Prints docs/api.md from the docstrings of the public names. A test holds the page equal to this."""

import inspect
import re
import textwrap

import rnncount as rc
from rnncount.core.settings import BaseSettings

INTRODUCTION = """# API reference

Look up any public name here. The examples follow `import rnncount as rc` and `import numpy as np`. In shapes, T counts
steps, B trials, N neurons, S numbers of state, I inputs and O outputs. `rng` is a `numpy.random.Generator` or a
seed. Bad input raises `rc.InputError`. `python scripts/api_reference.py` writes this page from the docstrings, and the
tests run every example."""


def public_names():
    for prefix, module in (("rc", rc), ("rc.cells", rc.cells), ("rc.tasks", rc.tasks), ("rc.plots", rc.plots)):
        named = {f"{prefix}.{name}": getattr(module, name) for name in module.__all__}
        yield prefix, {name: value for name, value in named.items() if callable(value)}


def call(name, value):
    if value is rc.Settings:
        return f"{name}(**settings)"
    if inspect.isclass(value) and issubclass(value, Exception):
        return name
    signature = inspect.signature(value)
    bare = [p.replace(annotation=p.empty) for p in signature.parameters.values() if p.name != "self"]
    text = name + str(signature.replace(parameters=bare, return_annotation=signature.empty))
    return textwrap.fill(text, 116, subsequent_indent="    ")


def markdown(docstring):
    for paragraph in inspect.cleandoc(docstring).split("\n\n"):
        if paragraph.startswith(">>>"):
            yield f"```pycon\n{paragraph}\n```"
        elif paragraph.startswith("    "):
            yield paragraph
        else:
            yield re.sub(r"`[^`]*`|([*<])", lambda match: f"\\{match[1]}" if match[1] else match[0], paragraph)


def members(kind):
    """One line for each documented method and property, and for each setting of a task."""
    for name, member in vars(kind).items():
        if rc.Cell in kind.__mro__[1:] and name in vars(rc.Cell):  # these are described once, under Cell
            continue
        if not name.startswith("_") and (inspect.isroutine(member) or isinstance(member, property)) and member.__doc__:
            shown = name if isinstance(member, property) else call(name, getattr(kind, name))
            yield f"- `{shown}`: {' '.join(next(markdown(member.__doc__)).split())}"
    if issubclass(kind, BaseSettings) and kind is not rc.Settings:
        for name, field in kind.__dataclass_fields__.items():
            if "meaning" in field.metadata:
                yield f"- `{name}`: {field.metadata['meaning']}"


def entry(name, value):
    parts = [f"### {name}", f"```text\n{call(name, value)}\n```", *markdown(value.__doc__)]
    if inspect.isclass(value):
        parts.append("\n".join(members(value)))
    return "\n\n".join(filter(None, parts))


def page():
    parts = [INTRODUCTION]
    for prefix, named in public_names():
        parts.append(f"## {prefix}")
        parts.append(", ".join(f"[{name.rpartition('.')[2]}](#{name.replace('.', '').lower()})" for name in named))
        parts += [entry(name, value) for name, value in named.items()]
    return "\n\n".join(parts)


if __name__ == "__main__":
    print(page())
