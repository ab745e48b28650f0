"""Prints docs/settings.md from the dataclasses. A test holds the page equal to this."""

from rnncount.core.settings import show_value
from rnncount.recursive.settings import FRT_PRESETS, WSRT_PRESETS
from rnncount.settings import RECIPES, Counting, NetworkSettings, TrainerSettings

INTRODUCTION = """# Settings

Start from a recipe and change what you need, as in `rc.recipe("general", n_neurons=50)`, or `--recipe general
--n-neurons 50` on [the command line](commands.md#settings). A setting that would have no effect on your run is refused.
`python scripts/settings_reference.py` writes this page."""


def settings_table(title, owner):
    yield f"\n## {title}\n\n| setting | default | meaning |\n|---|---|---|"
    for field in owner.fields().values():
        choices = f" ({', '.join(field.metadata['choices'])})" if field.metadata["choices"] else ""
        yield f"| `{field.name}` | {show_value(field.default)} | {field.metadata['meaning']}{choices} |"


def changes_table(word, named):
    default = next(iter(named.values()))
    yield f"\n| {word} | changes from the defaults |\n|---|---|"
    for name, settings in named.items():
        changes = [f"{k} {show_value(v)}" for k, v in settings.as_dict().items() if v != getattr(default, k)]
        yield f"| `{name}` | {'; '.join(changes) or 'none'} |"


print(INTRODUCTION)
for part in (("The network", NetworkSettings), ("The trainer", TrainerSettings), ("The counting task", Counting)):
    print(*settings_table(*part), sep="\n")
print("\n## Recipes", *changes_table("recipe", RECIPES), sep="\n")
for title, presets in (("FRT", FRT_PRESETS), ("WSRT", WSRT_PRESETS)):
    print(*settings_table(title, presets[title.lower()]), *changes_table("preset", presets), sep="\n")
