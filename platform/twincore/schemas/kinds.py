"""What a semantic entry holds beside its masked content: a memory, or one of the kinds of record.

Declaring a subclass of `RecordBody` is all that it takes for a kind to be reserved, opened,
exported, replayed by fsck and erased. Times are seconds since 1970, or RFC 3339 if they are text.
"""

import base64
import math
from collections.abc import Callable, Sequence
from dataclasses import field, fields
from datetime import UTC, datetime
from typing import Any, ClassVar, Literal

from twincore.schemas.fields import MAX_SECONDS
from twincore.schemas.stored import Stored

DAY = 86400
KINDS: dict[str, type["RecordBody"]] = {}
# Opens what was sealed under the owner's key, given its context.
Unseal = Callable[[bytes, str], Any]


def earliest(*times: float | None) -> float | None:
    return min((time for time in times if time is not None), default=None)


def moment(seconds: float | None) -> datetime | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC)


class Found(Stored):
    """Something that the guard masked, with offsets into the input's `field`."""

    field: str
    start: int
    end: int
    type: str


class SealedId(Stored):
    """A caller's id. It is not masked, so it is sealed once more and the trail hides it."""

    sealed: str
    is_personal: bool  # it holds a phone number or the like, or is a digest of unmasked words


class Body(Stored):
    kind: str
    intent: str | None = None
    purpose: str | None = None
    session: str | None = None  # a keyed hash
    occurred_at: str = ""
    importance: float = 0.5
    pinned: bool = False
    readers: list[str] = field(default_factory=list)
    editors: list[str] = field(default_factory=list)
    # The write pipeline sets the rest.
    created_at: str = ""
    version: int = 1
    session_id: SealedId | None = None
    stored_at: str | None = None  # set by a merge, whose entries are later than the version
    findings: Sequence[Found] = ()
    embedding: str = ""
    retained_until: float | None = None
    ttl_until: float | None = None
    rule_readers: list[str] = field(default_factory=list)
    decay: tuple[float, float | None] | None = None  # the half-life in days, and when to forget

    @property
    def occurred(self) -> datetime:
        return datetime.fromisoformat(self.occurred_at)

    @property
    def routed_kind(self) -> str:
        """The kind by which the table knows it."""
        return self.kind

    @property
    def expiry(self) -> float | None:
        return earliest(self.retained_until, self.ttl_until)

    @property
    def lasts_by_use(self) -> bool:
        return self.decay is not None

    def half_life(self, relevance: float) -> float | None:
        """In seconds. Importance scales the rule's by a quarter to four, and use adds to it."""
        if self.decay is None or self.pinned:
            return None
        days: float = self.decay[0] * 16 ** (self.importance - 0.5)
        return days * DAY * (1 + math.log1p(relevance))

    def end(self, used_at: float, relevance: float) -> float | None:
        """When it goes: at its expiry, or sooner if it fades too far."""
        half_life = self.half_life(relevance)
        if half_life is None or not (self.decay and self.decay[1]):
            return self.expiry
        faded = used_at - math.log2(self.decay[1]) * half_life
        return min(faded, self.expiry or used_at + MAX_SECONDS)

    def exported(self) -> dict[str, Any]:
        """What an export says of it, beyond the fields of a `Memory`."""
        return {}

    def unsealed(self, unseal: Unseal) -> dict[str, Any]:
        """Content that is sealed instead of masked."""
        return {}

    def versioned(self, unseal: Unseal) -> dict[str, Any]:
        """What an export says of every version, beyond its masked content."""
        return self.unsealed(unseal)


class MemoryBody(Body):
    """A memory: it is embedded, and its `kind` is the caller's."""

    anchor: Literal["constraint", "task"] | None = None
    path: Sequence[str] = ()  # a keyed hash of each of its beginnings


class RecordBody(Body):
    """A record: it is never embedded, and is found by its kind and its slot."""

    # Whether a slot holds one record at a time.
    alone: ClassVar[bool] = False
    unexported: ClassVar[tuple[str, ...]] = ()

    slot: str = ""  # a keyed hash of the names that the caller gave
    sources: Sequence[str] = ()  # the memories whose removal removes it too

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        assert len(cls.kind) <= 16, "the catalogue's column holds 16 characters of a kind"
        KINDS[cls.kind] = cls

    def exported(self) -> dict[str, Any]:
        left_out = {"slot", *self.unexported, *(one.name for one in fields(Body))}
        return {name: value for name, value in vars(self).items() if name not in left_out}


class FactBody(RecordBody):
    """The masked text is the subject, and the metadata has the value under its relation."""

    unexported = ("single", "extracted", "locality")

    kind: str = "fact"
    relation: str
    single: bool
    valid_from: float
    valid_to: float | None
    confidence: float
    origin: Literal["stated", "inferred"]
    extracted: bool = False
    effect: str = "states"  # see `extractor.Found`
    locality: Sequence[str] = ()  # keyed hashes of the words of a place, an employer or a pet

    def exported(self) -> dict[str, Any]:
        times = {"valid_from": moment(self.valid_from), "valid_to": moment(self.valid_to)}
        return super().exported() | times


class BlockBody(RecordBody):
    alone, unexported = True, ("limit",)

    kind: str = "block"
    name: str
    limit: int


class StateBody(RecordBody):
    """The masked metadata holds the variables."""

    alone, unexported = True, ("idle_seconds", "workflow", "state", "restored_from")

    kind: str = "state"
    task: str
    idle_seconds: int
    # Both names are the table's, so they need no mask.
    workflow: str | None = None
    state: str | None = None
    restored_from: int | None = None

    def versioned(self, unseal: Unseal) -> dict[str, Any]:
        told = {"workflow": self.workflow, "state": self.state, "restored_from": self.restored_from}
        return {name: value for name, value in told.items() if value}

    @property
    def lasts_by_use(self) -> bool:
        return True

    def end(self, used_at: float, relevance: float) -> float | None:
        return earliest(self.expiry, used_at + self.idle_seconds)


class StepBody(RecordBody):
    """The masked text is the tool's output, and the metadata has its action and its result."""

    kind: str = "step"
    task: str
    status: Literal["done", "failed", "running"]


class MaskingBody(RecordBody):
    """What one caller had masked. Its text is only tokens, and keeps their values in the vault."""

    unexported = ("sources",)

    kind: str = "record:mask"

    @property
    def routed_kind(self) -> str:
        return "message"


class AgentCheckpointBody(RecordBody):
    """It is not masked, so it is sealed once more. A search of the ledger then shows none of it."""

    alone, unexported = True, ("sealed", "sources")

    kind: str = "checkpoint"
    sealed: str

    def unsealed(self, unseal: Unseal) -> dict[str, Any]:
        path, data = unseal(base64.b64decode(self.sealed), self.kind)
        return {"path": path, "data": data}


# The last three are never stored, but name parts of answers.
RESERVED_KINDS = frozenset((*KINDS, "scene", "profile", "anchor"))
