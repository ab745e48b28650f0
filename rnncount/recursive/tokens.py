"""The characters that the transformers read and write, and their ids."""

import re
from collections.abc import Sequence

import numpy as np

from rnncount.core.arrays import Array

PAD = "_"
START = "^"
END = ";"
CONTINUE = ">"
STOP = "!"
OPEN_MARK = "$"
CLOSE_MARK = "#"
VOCABULARY = "0123456789+-()" + OPEN_MARK + CLOSE_MARK + CONTINUE + STOP + START + END + PAD
ID = {character: index for index, character in enumerate(VOCABULARY)}

_TO_IDS = bytes.maketrans(VOCABULARY.encode(), bytes(range(len(VOCABULARY))))
_TO_TEXT = bytes.maketrans(bytes(range(len(VOCABULARY))), VOCABULARY.encode())
_DIGITS = re.compile(r"[0-9]{2,}")


def encode(texts: Sequence[str], length: int = 0) -> Array:
    """Ids, (B, T), padded to the longest text, or to `length` if that is more."""
    length = max(length, *map(len, texts))
    joined = "".join(text.ljust(length, PAD) for text in texts).encode().translate(_TO_IDS)
    return np.frombuffer(joined, np.uint8).reshape(len(texts), length).astype(np.intp)


def encode_sources(texts: Sequence[str]) -> Array:
    return encode([START + text + END for text in texts])


def decode(ids: Array) -> list[str]:
    return [row.tobytes().translate(_TO_TEXT).decode() for row in ids.astype(np.uint8)]


def shift_right(targets: Array) -> Array:
    """The decoder's input under teacher forcing: at each position, the token before the one to predict."""
    return np.concatenate([np.full_like(targets[:, :1], ID[START]), targets[:, :-1]], axis=1)


def reverse_digits(text: str) -> str:
    """Write every number units first, the order in which carries travel. It is its own inverse.

    >>> reverse_digits("-120+34")
    '-021+43'
    """
    return _DIGITS.sub(lambda match: match[0][::-1], text)


def strip_marks(text: str) -> str:
    return text.replace(OPEN_MARK, "").replace(CLOSE_MARK, "")


def split_at_marks(text: str) -> tuple[str, str, str]:
    """The text before, between and after the marks."""
    before, _, rest = text.partition(OPEN_MARK)
    between, _, after = rest.partition(CLOSE_MARK)
    return before, between, after
