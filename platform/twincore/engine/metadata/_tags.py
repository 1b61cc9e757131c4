"""A row of numbers for each value of metadata, so that a filter is a comparison of arrays."""

import hashlib
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from twincore.engine.filters import RANGES, Comparable, Test, comparable, instant

TAG = np.dtype([("key", "<i8"), ("pair", "<i8"), ("number", "<f8"), ("row", "<i4"), ("is", "u1")])
_EPOCH = datetime.fromtimestamp(0, UTC)
Rows = NDArray[np.int32]


class _Is(IntEnum):
    OTHER = 0
    NUMBER = 1
    TIME = 2
    TEXT = 3
    DIGITS = 4  # text that begins with one
    NULL = 5


def _hash(*parts: object) -> int:
    digest = hashlib.blake2b(ascii(parts).encode(), digest_size=8).digest()
    return int.from_bytes(digest, signed=True)


def _pair(key: str, value: Comparable) -> int:
    """Equal for values that Python finds equal, such as 1 and 1.0, or one time in two zones."""
    is_bool, plain = value
    if isinstance(plain, datetime):
        plain = plain - _EPOCH
    elif isinstance(plain, float) and plain.is_integer():
        plain = int(plain)
    return _hash(key, is_bool, plain)


def _measure(value: object) -> tuple[float, _Is]:
    """Rounding may make two values equal here, and never changes their order."""
    if time := instant(value):
        return time.timestamp(), _Is.TIME
    if isinstance(value, str):
        return 0, _Is.DIGITS if value[:1].isdecimal() else _Is.TEXT
    if isinstance(value, bool) or not isinstance(value, int | float):
        return 0, _Is.OTHER
    try:
        return float(value), _Is.NUMBER
    except OverflowError:
        return math.inf if value > 0 else -math.inf, _Is.NUMBER


def tags_of(row: int, metadata: Mapping[str, Any], path: Sequence[str]) -> Iterator[Any]:
    for key, held in metadata.items():
        named = _hash(key)
        values = held if isinstance(held, list) and held else [held]
        for value in values:
            pair = next((_pair(key, one) for one in comparable([value])), 0)
            number, kind = (0, _Is.NULL) if held is None else _measure(value)
            yield named, pair, number, row, kind
    for part in path:
        yield 0, _hash(None, part), 0, row, _Is.OTHER


def _rows(tags: NDArray[Any], column: str, wanted: Iterable[int]) -> NDArray[Any]:
    return tags.compress(np.isin(tags[column], np.fromiter(wanted, np.int64)))


def under(tags: NDArray[Any], beginnings: Iterable[str]) -> Rows:
    found: Rows = _rows(tags, "pair", (_hash(None, part) for part in beginnings))["row"]
    return found


def having(tags: NDArray[Any], key: str) -> Rows:
    """The rows with anything but null under this key."""
    own = _rows(tags, "key", [_hash(key)])
    found: Rows = own["row"][own["is"] != _Is.NULL]
    return found


def equal(tags: NDArray[Any], test: Test) -> Rows:
    pairs = (_pair(key, value) for key in test.keys for value in test.equals)
    found: Rows = _rows(tags, "pair", pairs)["row"]
    return found


def in_range(tags: NDArray[Any], test: Test) -> tuple[Rows, Rows]:
    """The rows that pass a range, and those that only their metadata itself can decide."""
    own, (bound, kind) = _rows(tags, "key", map(_hash, test.keys)), _measure(test.bound)
    rows, alike = own["row"], own["is"] == kind
    if kind not in (_Is.NUMBER, _Is.TIME):
        return rows[:0], rows
    unsure = alike & (own["number"] == bound)
    sure = alike & ~unsure & RANGES[test.name](own["number"], bound)
    if kind is _Is.TIME:
        unsure |= own["is"] == _Is.DIGITS
    return rows[sure], rows[unsure]
