"""The import path that the first release showed for `rnncount.grade`."""

from rnncount.teaching.grading import grade

__all__ = ["grade"]
