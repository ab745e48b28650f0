"""What other programs and systems do."""

import itertools
import os
import sys

import pytest

from rnncount.core import files

WINDOWS = sys.platform == "win32"
posix_only = pytest.mark.skipif(WINDOWS, reason="needs links, permissions or signals")
windows_only = pytest.mark.skipif(not WINDOWS, reason="only Windows protects an open file; see scripts/test-windows")
_REPLACE = os.replace


def hold_open(monkeypatch, name, times=float("inf")):
    """Have the file open at the first `times` tries to replace it, as a spreadsheet or a virus scanner would.

    On Windows it is really opened, and the system refuses. Elsewhere that refusal is imitated.
    """
    attempts = itertools.count()

    def replace(source, target):
        if os.path.basename(target) != name or next(attempts) >= times:
            return _REPLACE(source, target)
        if not WINDOWS:
            raise PermissionError(13, "Access is denied")
        with open(target if os.path.exists(target) else source, "rb"):
            return _REPLACE(source, target)

    monkeypatch.setattr(os, "replace", replace)
    monkeypatch.setattr(files, "RETRY_SECONDS", [0] * len(files.RETRY_SECONDS))
