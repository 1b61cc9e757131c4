"""Some memories as arrays, in the order that they were written, and those arrays as bytes."""

import json
from collections.abc import Collection, Sequence
from dataclasses import astuple, dataclass, replace
from datetime import datetime
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from twincore.engine import likeness, ranking, tokens
from twincore.engine.metadata._tags import TAG, tags_of
from twincore.engine.visibility import Readers, info_of
from twincore.schemas.kinds import DAY, MemoryBody
from twincore.storage.records import Record
from twincore.storage.shortenings import Shortenings

# Raise it, and empty `segments` in a migration, when a column or how it is worked out changes.
FORMAT = 1
_ROW = np.dtype(
    [
        *((name, "V16") for name in ("id", "session")),
        *((name, "<i8") for name in ("entry", "likeness")),
        *((name, "<f8") for name in ("created", "expires")),
        *((name, "<i4") for name in ("group", "size")),  # its group, and the size of its details
    ]
)
_ANCHOR_START = 100
Positions = NDArray[np.intp]


@dataclass(frozen=True, slots=True)
class Anchor:
    """Enough to order anchors, and to see that one has no room, without its text."""

    kind: str
    speaker: str | None
    size: int
    least_tokens: int
    has_values: bool


class Group(NamedTuple):
    """What many memories have in common, so that a request judges it once."""

    kind: str
    purpose: str | None
    readers: Readers
    rule: str | None
    pinned: bool
    decays: bool
    is_anchor: bool
    names_session: bool  # it holds its conversation's id, and that may be shown


def _anchor(record: Record[MemoryBody]) -> Anchor | None:
    masked, kind = record.masked, record.body.anchor
    if not kind:
        return None
    size, least = len(masked.text.encode()), tokens.count(masked.text[:_ANCHOR_START])
    return Anchor(kind, masked.speaker, size, least, bool(masked.value_ids))


def _joined(arrays: Sequence[NDArray[Any]], dtype: np.dtype[Any]) -> NDArray[Any]:
    """As plain bytes, since NumPy would copy field by field."""
    return np.concatenate([np.empty(0, "u1"), *(one.view("u1") for one in arrays)]).view(dtype)


@dataclass(frozen=True, eq=False, repr=False)
class Columns:
    cues: NDArray[Any]
    rows: NDArray[Any]
    tags: NDArray[Any]
    groups: Sequence[Group]
    details: bytes  # each memory's metadata, path and anchor as JSON, one after another

    def __len__(self) -> int:
        return len(self.rows)

    @classmethod
    def of(cls, records: Sequence[Record[MemoryBody]]) -> Self:
        cues, details = [], []
        rows: list[Any] = []
        tags: list[Any] = []
        groups: dict[Group, int] = {}
        for record in sorted(records, key=lambda record: record.row.first_entry):
            body, info, anchor = record.body, info_of(record), _anchor(record)
            is_named = bool(body.session_id and not body.session_id.is_personal)
            flags = info.pinned, info.decays, bool(anchor), is_named
            group = Group(info.kind, info.purpose, info.readers, record.rule, *flags)
            told = info.metadata, info.path, anchor and astuple(anchor)
            details.append(json.dumps(told, separators=(",", ":")).encode() if any(told) else b"")
            tags += tags_of(len(rows), info.metadata, info.path)
            when = info.occurred_at, info.session
            cues.append(ranking.cues_of(info.id, info.order, record.masked, *when))
            row = (
                *(bytes.fromhex(info.id), bytes.fromhex(info.session or ""), record.row.entry),
                likeness.of(record.masked.content, info.path),
                *(datetime.fromisoformat(body.created_at).timestamp(), info.expires_at),
                *(groups.setdefault(group, len(groups)), len(details[-1])),
            )
            rows.append(row)
        arrays = np.array(cues, ranking.CUES), np.array(rows, _ROW), np.array(tags, TAG)
        return cls(*arrays, list(groups), b"".join(details))

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """One after another, whatever the order of their memories."""
        rows = _joined([part.rows for part in parts], _ROW)
        tags = _joined([part.tags for part in parts], TAG)
        groups: dict[Group, int] = {}
        row = tag = 0
        for part in parts:
            numbers = np.array([groups.setdefault(one, len(groups)) for one in part.groups], int)
            rows["group"][row : row + len(part)] = numbers[part.rows["group"]]
            tags["row"][tag : tag + len(part.tags)] += row
            row, tag = row + len(part), tag + len(part.tags)
        cues = _joined([part.cues for part in parts], ranking.CUES)
        return cls(cues, rows, tags, list(groups), b"".join(part.details for part in parts))

    def take(self, positions: Positions) -> Self:
        """Those at these positions, and no trace of the others."""
        rows, moved = self.rows.take(positions), np.full(len(self), -1)
        used, rows["group"] = np.unique(rows["group"], return_inverse=True)
        moved[positions] = np.arange(len(positions))
        tags = self.tags.compress(moved[self.tags["row"]] >= 0)
        tags["row"] = moved[tags["row"]]
        starts = self.starts()
        runs = np.split(positions, np.flatnonzero(np.diff(positions) != 1) + 1)
        details = (self.details[starts[run[0]] : starts[run[-1] + 1]] for run in runs if len(run))
        groups = [self.groups[number] for number in used]
        return type(self)(self.cues.take(positions), rows, tags, groups, b"".join(details))

    def starts(self) -> NDArray[np.int64]:
        """Where each memory's details begin, and where the last end."""
        return np.concatenate([[0], np.cumsum(self.rows["size"], dtype=np.int64)])

    def changed(self, orders: Collection[int], new: Sequence[Self]) -> Self:
        """Without the memories that were first written at these entries, and then with `new`."""
        whole = self.join([self, *new])
        order = whole.cues["order"]
        stays = np.ones(len(whole), bool)
        stays[: len(self)] = ~np.isin(self.cues["order"], list(orders))
        if stays.all() and (np.diff(order) > 0).all():
            return whole
        kept = np.flatnonzero(stays)
        return whole.take(kept[np.argsort(order[kept], kind="stable")])

    def shortened(self, shortenings: Shortenings) -> Self:
        """As `shortenings.applied` holds each body to them."""
        rows = self.rows.copy() if shortenings else self.rows
        for one in shortenings:
            days = np.array([one.days.get(group.rule or "", np.inf) for group in self.groups])
            ends = rows["created"] + days[rows["group"]] * DAY
            expires = rows["expires"]
            np.minimum(expires, ends, out=expires, where=rows["entry"] < one.entry)
        return replace(self, rows=rows)

    def dump(self) -> bytes:
        arrays = self.cues, self.rows, self.tags
        head = json.dumps([[len(one) for one in arrays], self.groups]).encode()
        return b"".join([head, b"\n", *(one.tobytes() for one in arrays), self.details])

    @classmethod
    def load(cls, dumped: bytes) -> Self:
        at, arrays = dumped.index(b"\n") + 1, []
        counts, stored = json.loads(dumped[:at])
        for count, dtype in zip(counts, (ranking.CUES, _ROW, TAG), strict=True):
            arrays.append(np.frombuffer(dumped, dtype, count, at))
            at += arrays[-1].nbytes
        groups = [Group(*one) for one in stored]
        groups = [one._replace(readers=tuple(map(tuple, one.readers))) for one in groups]
        return cls(arrays[0], arrays[1], arrays[2], groups, dumped[at:])
