"""All that a self-taught model is told about a problem, and where such problems come from."""

import random
from dataclasses import dataclass
from typing import Protocol


@dataclass(frozen=True)
class Solved:
    question: str
    answer: str
    n_steps: int


class ProblemSource(Protocol):
    def draw(self, rng: random.Random, operators: int, count: int) -> list[Solved]:
        """Training problems with this many operators."""

    def is_held_out(self, text: str) -> bool:
        """Whether the text is kept for tests, and must not be learned from."""
