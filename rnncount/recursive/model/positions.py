"""Where tokens are: sinusoids of the absolute position, or coordinates that attention compares."""

from dataclasses import dataclass

import numpy as np

from rnncount.core.arrays import Array
from rnncount.recursive.tokens import CLOSE_MARK, ID, OPEN_MARK, PAD

SEGMENTS = 3
PLACES = 26  # digit places with an embedding of their own, counting 0 for a non-digit
REACH = 4  # differences are clipped to ±REACH
_SPAN = 2 * REACH + 1
# Entries in the four bias tables: index; offset for each segment; place outside and inside the marks; group.
# The last entry of the middle two is for a key in another segment.
TABLE_SIZES = (_SPAN, SEGMENTS * _SPAN + 1, 2 * _SPAN + 1, _SPAN)
BIAS_ENTRIES = sum(TABLE_SIZES)
_FIRST_ENTRIES = np.cumsum((0, *TABLE_SIZES[:-1]))[:, None]
_HIDDEN = int(np.prod(TABLE_SIZES))
# A reduction drops up to five non-digits, so the decoder must see that much further into its source.
CROSS_LEAD = 3


def sinusoids(positions: Array, width: int) -> Array:
    """Feature 2i is sin(t / 10000^(2i/width)), and feature 2i + 1 the cosine."""
    feature = np.arange(width)
    angle = positions[..., None] / 10000.0 ** (feature // 2 * 2 / width)
    return np.where(feature % 2, np.cos(angle), np.sin(angle))


@dataclass(frozen=True)
class Coordinates:
    """Arrays of shape (B, T). Each value is counted from the tokens up to its own, so a decoder can compute it."""

    position: Array
    index: Array  # among the tokens that are not marks
    segment: Array  # marks so far: 0, 1 or 2
    offset: Array  # from the start of the segment
    place: Array  # in the current run of digits, from 1; 0 for other tokens
    group: Array  # tokens so far that are neither digits nor marks
    padding: Array

    def after(self, n_tokens: int) -> "Coordinates":
        return Coordinates(*(array[:, n_tokens:] for array in vars(self).values()))


def coordinates(ids: Array) -> Coordinates:
    """
    >>> from rnncount.recursive.tokens import encode
    >>> found = coordinates(encode(["^5-$10+3#"]))
    >>> found.segment[0].tolist(), found.place[0].tolist()
    ([0, 0, 0, 1, 1, 1, 1, 1, 2], [0, 1, 0, 0, 1, 2, 0, 1, 0])
    """
    position = np.arange(ids.shape[1], dtype=np.int16) + np.zeros((len(ids), 1), np.int16)
    is_mark = (ids == ID[OPEN_MARK]) | (ids == ID[CLOSE_MARK])
    is_other = ids > 9
    marks = is_mark.cumsum(axis=1, dtype=np.int16)
    return Coordinates(
        position=position,
        index=position - marks,
        segment=np.minimum(marks, SEGMENTS - 1),
        offset=position - np.maximum.accumulate(position * is_mark, axis=1),
        place=position - np.maximum.accumulate(position * is_other, axis=1),
        group=is_other.cumsum(axis=1, dtype=np.int16) - marks,
        padding=ids == ID[PAD],
    )


@dataclass(frozen=True)
class Pattern:
    """How each key stands to each query. Few distinct relations occur, so biases are summed once for each."""

    keys: slice  # the stretch of keys that it covers; no query sees any other
    relation: Array  # (keys, B, queries): a row of `uses`
    uses: Array  # (relations, BIAS_ENTRIES): 1 at the entry of each table that the relation adds up; 0s if hidden
    hidden: Array  # (relations,): the key may not be seen
    order: Array  # the pairs, sorted by relation
    starts: Array  # (relations,): where in that order each begins

    def sum_by_relation(self, scores: Array) -> Array:
        """(H, keys, B, queries) to (H, relations)."""
        in_order = scores.reshape(len(scores), -1).take(self.order, axis=1, mode="clip")
        return np.add.reduceat(in_order, self.starts, axis=1)


def pattern(
    queries: Coordinates, keys: Coordinates, role: str, relative: bool, window: int, hide_padding: bool
) -> Pattern:
    """`role` is "encoder", "decoder" (causal) or "cross". plain.py has the same rules, one pair of tokens at a time."""

    def difference(name: str) -> Array:
        return np.ascontiguousarray(getattr(keys, name)[:, span].T)[:, :, None] - getattr(queries, name)

    def entry(differences: Array) -> Array:
        return differences.clip(np.int16(-REACH), np.int16(REACH)) + REACH

    span = slice(0, keys.position.shape[1])
    lead = window + CROSS_LEAD * (role == "cross")
    if window and queries.position.shape[1] == 1:  # decoding one token, whose cost then does not grow with the text
        ahead = keys.group - queries.group
        near = np.flatnonzero(((ahead >= -window) & (ahead <= lead)).any(axis=0))
        span = slice(near[0], near[-1] + 1) if near.size else span
    shape = (span.stop - span.start, *queries.position.shape)
    hidden = difference("position") > 0 if role == "decoder" else np.zeros(shape, bool)
    if hide_padding:
        hidden |= keys.padding.T[span, :, None]
    if not relative:
        return _grouped(span, hidden * np.uint16(_HIDDEN))

    group = difference("group")
    if window:
        hidden |= (group < -window) | (group > lead)
    offset = entry(difference("offset")) + _SPAN * queries.segment
    place = entry(difference("place")) + _SPAN * (queries.segment == 1).astype(np.int16)
    within_segment = np.where(
        difference("segment") == 0, offset * TABLE_SIZES[2] + place, np.int16(TABLE_SIZES[1] * TABLE_SIZES[2] - 1)
    )
    code = (entry(difference("index")) * (TABLE_SIZES[1] * TABLE_SIZES[2]) + within_segment).astype(np.uint16)
    code = code * _SPAN + entry(group).astype(np.uint16)
    code[hidden] = _HIDDEN
    return _grouped(span, code)


def _grouped(span: slice, code: Array) -> Pattern:
    """`code` is each pair's four entries as one number of 16 bits, which NumPy sorts in linear time."""
    order = code.argsort(axis=None, kind="stable")
    in_order = code.take(order)
    starts = np.flatnonzero(np.append(True, in_order[1:] != in_order[:-1]))
    used = in_order[starts]
    rank = np.empty(_HIDDEN + 1, np.intp)
    rank[used] = np.arange(len(used))
    entries = np.array(np.unravel_index(used % _HIDDEN, TABLE_SIZES)) + _FIRST_ENTRIES
    uses = np.zeros((len(used), BIAS_ENTRIES), np.float32)
    uses[rank[used], entries] = used != _HIDDEN
    return Pattern(span, rank.take(code), uses, used == _HIDDEN, order, starts)
