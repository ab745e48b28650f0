"""The one progress display: a line that rewrites itself on a terminal, and a few plain lines in a log."""

import shutil
import sys
import time

_TERMINAL_SECONDS = 0.2
_LOG_SECONDS = 2.0
_LOG_LINES = 10


def format_seconds(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest:02d} s" if minutes else f"{rest} s"


class Progress:
    """Reports on stderr how much of `total` is done, and the time left at the rate seen since `start`."""

    def __init__(self, label: str, total: float, start: float = 0, show: bool = True) -> None:
        self.label = label
        self.total = total
        self.start = start
        self.show = show
        self.terminal = show and sys.stderr.isatty()
        self.began = self.last_time = time.monotonic()
        self.last_done = start
        self.width = 0

    def update(self, done: float, note: str = "") -> None:
        now = time.monotonic()
        rested = now - self.last_time >= (_TERMINAL_SECONDS if self.terminal else _LOG_SECONDS)
        worth_a_line = self.terminal or not self.width or done - self.last_done >= self.total / _LOG_LINES
        if not (self.show and done > self.start and rested and worth_a_line):
            return
        left = (now - self.began) * (self.total - done) / (done - self.start)
        parts = [f"{self.label} {done / self.total:4.0%}", note, f"{format_seconds(left)} left"]
        line = "  ".join(part for part in parts if part)
        if self.terminal:
            line = line[: shutil.get_terminal_size().columns - 1]
            print("\r" + line.ljust(self.width), end="", file=sys.stderr, flush=True)
        else:
            print(line, file=sys.stderr, flush=True)
        self.last_time = now
        self.last_done = done
        self.width = len(line)

    def announce(self, note: str) -> None:
        """A line that stays."""
        if self.show:
            print(f"{self.label}  {note}", file=sys.stderr, flush=True)

    def clear(self) -> None:
        """Make way for other output."""
        if self.terminal and self.width:
            print("\r" + " " * self.width + "\r", end="", file=sys.stderr, flush=True)

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *error: object) -> None:
        self.clear()
