"""What a request may see, and what has to be known of a memory to tell."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

from twincore.engine.filters import Test, Within
from twincore.schemas.kinds import Body, MemoryBody, StepBody
from twincore.storage.caller import Caller
from twincore.storage.owner import Owner
from twincore.storage.records import Record
from twincore.storage.tables.statuses import SubjectStatus

Readers = tuple[Sequence[str], ...]


@dataclass(frozen=True, slots=True)
class MemoryInfo:
    """What it takes to filter and order a memory without opening it."""

    id: str
    order: int
    kind: str
    occurred_at: float
    expires_at: float
    purpose: str | None
    metadata: dict[str, Any]
    readers: Readers
    path: Sequence[str]
    session: str | None
    pinned: bool
    decays: bool
    status: str = ""  # of a step


@dataclass(frozen=True)
class Visibility:
    """What one request may see of one owner's memories."""

    caller: Caller
    owner: Owner
    status: SubjectStatus
    now: float
    tests: Sequence[Test | Within] = ()
    kind: str | None = None
    under: frozenset[str] = frozenset()  # the hashes of a path's beginning

    @property
    def audience(self) -> Hashable | None:
        """All but the time that `shows` depends on. None if the request narrows it further."""
        narrow = self.tests or self.kind or self.under
        return None if narrow else (self.caller.roles, self.status.withdrawn)

    def allows(self, kind: str, purpose: str | None, readers: Readers) -> bool:
        return (
            all(self.caller.is_among(roles) for roles in readers)
            and not self.status.has_withdrawn(self.owner, purpose)
            and self.kind in (None, kind)
        )

    def shows(self, info: MemoryInfo) -> bool:
        """Of one memory. `MetadataIndex.shown` says the same of all."""
        return (
            self.now < info.expires_at
            and not (self.under and self.under.isdisjoint(info.path))
            and self.allows(info.kind, info.purpose, info.readers)
            and all(test.passes(info) for test in self.tests)
        )


def info_of(record: Record[Body]) -> MemoryInfo:
    body = record.body
    return MemoryInfo(
        id=record.id,
        order=record.row.first_entry,
        kind=body.kind,
        occurred_at=body.occurred.timestamp(),
        expires_at=body.expiry or math.inf,
        purpose=body.purpose,
        metadata=record.masked.content.metadata,
        readers=tuple(tuple(roles) for roles in (body.readers, body.rule_readers) if roles),
        path=tuple(body.path) if isinstance(body, MemoryBody) else (),
        session=body.session,
        pinned=body.pinned,
        decays=bool(body.decay),
        status=body.status if isinstance(body, StepBody) else "",
    )
