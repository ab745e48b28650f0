"""Stand-ins for what other programs and systems do."""

import itertools
import os
import sys

import pytest

from rnncount.core import files

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs links, permissions or signals")
_REPLACE = os.replace


def hold_open(monkeypatch, name, times=float("inf")):
    """Refuse to rename over a file, as Windows does while a spreadsheet has it open."""
    attempts = itertools.count()

    def replace(source, target):
        if os.path.basename(target) == name and next(attempts) < times:
            raise PermissionError(13, "Access is denied")
        _REPLACE(source, target)

    monkeypatch.setattr(os, "replace", replace)
    monkeypatch.setattr(files, "RETRY_SECONDS", [0] * len(files.RETRY_SECONDS))
