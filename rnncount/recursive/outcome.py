"""What a recursive model made of one expression."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Outcome:
    answer: int | None  # as the network wrote it, right or wrong
    steps: tuple[str, ...]  # the output of each pass
    failure: str | None = None  # why there is no answer
