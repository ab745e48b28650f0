"""Prints docs/settings.md from the dataclasses. A test holds the page equal to this."""

from rnncount.core.settings import show_value
from rnncount.recursive.settings import FRT_PRESETS, WSRT_PRESETS
from rnncount.settings import RECIPES

INTRODUCTION = """# Settings

`python scripts/settings_reference.py` writes this page. [Commands](commands.md#settings) says how to pass settings."""


def section(title, word, named):
    default = next(iter(named.values()))
    yield f"\n## {title}\n\n| setting | default | meaning |\n|---|---|---|"
    for field in default.fields().values():
        choices = f" ({', '.join(field.metadata['choices'])})" if field.metadata["choices"] else ""
        yield f"| `{field.name}` | {show_value(field.default)} | {field.metadata['meaning']}{choices} |"
    yield f"\n| {word} | changes from the defaults |\n|---|---|"
    for name, settings in named.items():
        changes = [f"{k} {show_value(v)}" for k, v in settings.as_dict().items() if v != getattr(default, k)]
        yield f"| `{name}` | {'; '.join(changes) or 'none'} |"


print(INTRODUCTION)
for part in (("RNN", "recipe", RECIPES), ("FRT", "preset", FRT_PRESETS), ("WSRT", "preset", WSRT_PRESETS)):
    print(*section(*part), sep="\n")
