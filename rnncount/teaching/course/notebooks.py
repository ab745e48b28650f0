"""The students' and the instructor's copies of the course, both made from the sources in this folder.

In a source, each ```python block is a code cell, and each heading starts a text cell. Two things are for the instructor
alone: code between `# BEGIN SOLUTION` and `# END SOLUTION`, and a quotation that starts with `> **Answer.**`.

A block that is headed by a name such as ```my_lstm.py is that file. In it, `$LSTM` stands for the cell of that class.
"""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from importlib.resources import files
from string import Template
from typing import Any

NOTEBOOKS = ("1-plain-rnn", "2-counting-rnn", "3-vanishing-gradients", "4-other-ways", "5-lstm")
STARTERS = {"my_backward": "2-counting-rnn", "my_training": "2-counting-rnn", "my_lstm": "5-lstm"}
FILES = ("README.md", "explorer.html", *(f"{name}.ipynb" for name in NOTEBOOKS), *(f"{name}.py" for name in STARTERS))
# Where students are asked to write each of the things that can be graded.
HAND_INS = {"backward": ("my_backward.py", "2-counting-rnn.ipynb"), "LSTM": ("my_lstm.py", "5-lstm.ipynb")}
LEFT_OPEN = 'raise NotImplementedError("replace this line with your code")'

_CODE = re.compile(r"^```python\n(.*?)^```$", re.DOTALL | re.MULTILINE)
_STARTER = re.compile(r"^```(\w+)\.py\n(.*?)^```$", re.DOTALL | re.MULTILINE)
_DEFINITION = re.compile(r"(?:def|class) (\w+)")
_HEADING = re.compile(r"^(?=#+ )", re.MULTILINE)
_SOLUTION = re.compile(r"^( *)# BEGIN SOLUTION\n(.*?)^ *# END SOLUTION\n", re.DOTALL | re.MULTILINE)
_ANSWER = re.compile(r"^> \*\*Answer\.\*\*.*\n(?:>.*\n)*", re.MULTILINE)
_METADATA = {
    "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
    "language_info": {"name": "python"},
}


def course_files(solved: bool) -> dict[str, str]:
    """The text of each file of the course, by its name."""
    return {
        "README.md": _source("README.md"),
        **{f"{name}.ipynb": notebook(name, solved) for name in NOTEBOOKS},
        **{f"{name}.py": starter(name, solved) for name in STARTERS},
    }


def notebook(name: str, solved: bool) -> str:
    """A notebook in Jupyter's format 4.5."""
    cells = []
    for number, (kind, text) in enumerate(_cells(name, solved)):
        cell: dict[str, Any] = {"cell_type": kind, "id": f"cell-{number}", "metadata": {}}
        if kind == "code":
            cell.update(execution_count=None, outputs=[])
        cells.append({**cell, "source": text.splitlines(keepends=True)})
    return json.dumps({"cells": cells, "metadata": _METADATA, "nbformat": 4, "nbformat_minor": 5}, indent=1) + "\n"


def starter(name: str, solved: bool) -> str:
    """One of the Python files of the course."""
    templates = dict(_STARTER.findall(_source(f"{STARTERS[name]}.md")))
    return Template(templates[name]).substitute(_definitions(STARTERS[name], solved))


def solution(number: int, exercise: str, changes: Sequence[Mapping[str, str]] = ()) -> Any:
    """The function or class that solves an exercise of notebook `number`, with these changes made to its text."""
    cells = _definitions(NOTEBOOKS[number - 1], solved=True)
    source = cells[exercise]
    for change in changes:
        for right, wrong in change.items():
            source = source.replace(right, wrong)
    used = [cell for name, cell in cells.items() if name in ("sigmoid", "lstm_step")]  # by the LSTM's exercises
    namespace: dict[str, Any] = {}
    exec("\n".join(["import numpy as np", "import rnncount as rc", *used, source]), namespace)
    return namespace[exercise]


@cache
def _definitions(name: str, solved: bool) -> dict[str, str]:
    """Each cell that starts with a definition, by the name that it defines."""
    code = (text for kind, text in _cells(name, solved) if kind == "code")
    return {found[1]: text for text in code if (found := _DEFINITION.match(text))}


def _cells(name: str, solved: bool) -> Iterator[tuple[str, str]]:
    """The kind and the text of each cell."""
    text = _STARTER.sub("", _source(f"{name}.md"))
    text = _SOLUTION.sub(r"\2" if solved else rf"\1{LEFT_OPEN}\n", text)
    if not solved:
        text = _ANSWER.sub("", text)
    for index, part in enumerate(_CODE.split(text)):
        if index % 2:  # the split puts the code between the pieces of text
            yield "code", part.strip()
        else:
            yield from (("markdown", section.strip()) for section in _HEADING.split(part) if section.strip())


def _source(name: str) -> str:
    return (files(__package__) / name).read_text("utf-8")
