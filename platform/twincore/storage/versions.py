"""A version on its way into the ledger. Making one takes masked content and a placement."""

from collections.abc import Iterable, Sequence
from dataclasses import InitVar, dataclass, field
from datetime import datetime
from typing import Any, Generic, final

from twincore.schemas.actions import Action
from twincore.schemas.kinds import (
    DAY,
    AgentCheckpointBody,
    Body,
    MaskingBody,
    MemoryBody,
    RecordBody,
    earliest,
)
from twincore.schemas.stored import Compliance
from twincore.storage.owner import Owner, new_id
from twincore.storage.records import B, Entries, Kind, Record
from twincore_guard import Masked
from twincore_routing import Decision, Traits

_BY_THE_LEDGER = object()
_NONE = Body(kind="")


def stored_traits(traits: Traits) -> dict[str, Any]:
    """As an operation entry keeps them, to replay under another table: all but the text."""
    kept = vars(traits).items()
    return {k: sorted(v) if type(v) is frozenset else v for k, v in kept if k != "text"}


def _counted(types: Iterable[str]) -> dict[str, int]:
    counts: dict[str, int] = {}
    for type in types:
        counts[type] = counts.get(type, 0) + 1
    return counts


@final
@dataclass(frozen=True)
class Routed:
    """A placement that the table decided. Every later step takes the core from here."""

    owner: Owner
    traits: Traits
    decision: Decision
    guard_version: str
    uncovered_language: str | None = None

    def __post_init__(self) -> None:
        if type(self.decision) is not Decision:
            raise TypeError("Only a table's decision places a memory.")
        if self.decision.core != self.owner.core:
            raise ValueError("The table chose another core than the owner's.")
        if self.decision.keep and self.owner.subject is not None:
            raise ValueError("No rule keeps a user's data in clear.")

    @property
    def core(self) -> str:
        return str(self.decision.core)

    @property
    def rule(self) -> str | None:
        return self.decision.rule


@final
@dataclass(frozen=True)
class Placed(Generic[B]):
    """A version that the ledger holds. As a placement, it passes its rule on to a record."""

    maker: InitVar[object]
    record: Record[B]
    rule: str | None
    compliance: Compliance
    entries: Entries
    is_correction: bool = False

    def __post_init__(self, maker: object) -> None:
        if maker is not _BY_THE_LEDGER:
            raise TypeError("Only a commit says how a version was placed.")

    @property
    def owner(self) -> Owner:
        return self.record.owner

    @property
    def core(self) -> str:
        return self.owner.core


@final
@dataclass(frozen=True)
class Version(Generic[B]):
    placement: Routed | Placed[Body]
    masked: Masked
    body: B
    previous: Record[B] | None = None
    ttl_seconds: int | None = None
    # What it builds on. The commit starts again if one of them has changed.
    sources: Sequence[Record[Body]] = ()
    new_id: str = field(default_factory=new_id)

    def __post_init__(self) -> None:
        if type(self.masked) is not Masked or type(self.placement) not in (Routed, Placed):
            raise TypeError("A version needs masked content, and a placement.")
        if isinstance(self.placement, Placed) and not isinstance(self.body, RecordBody):
            raise TypeError("Only the table sends a memory to a core.")
        if self.previous and self.previous.owner != self.owner:
            raise ValueError("A version has its predecessor's owner.")

    @property
    def owner(self) -> Owner:
        return self.placement.owner

    @property
    def id(self) -> str:
        return self.previous.id if self.previous else self.new_id

    @property
    def builds_on(self) -> Sequence[Record[Body]]:
        return [*self.sources, self.previous] if self.previous else self.sources

    @property
    def number(self) -> int:
        return self.previous.row.version + 1 if self.previous else 1

    @property
    def action(self) -> Action:
        is_memory, placement = isinstance(self.body, MemoryBody), self.placement
        if self.previous:
            return Action.UPDATE if is_memory else Action.REVISE
        if isinstance(placement, Placed):
            return Action.DERIVE
        if is_memory:
            return Action.SKIP if placement.decision.skip else Action.WRITE
        return Action.MASK if isinstance(self.body, MaskingBody) else Action.RECORD

    def bodies(self, now: datetime) -> tuple[dict[str, Any], B, Compliance]:
        """Those of its operation, semantic and compliance entries, if it commits at `now`."""
        before = self.previous.body if self.previous else _NONE.but(created_at=now.isoformat())
        ttl = before.ttl_until if self.ttl_seconds is None else now.timestamp() + self.ttl_seconds
        body = self.body.but(
            occurred_at=self.body.occurred_at or before.created_at,
            created_at=before.created_at,
            version=self.number,
            ttl_until=ttl,
            stored_at=None,
        )
        if isinstance(self.placement, Routed):
            return self._as_routed(self.placement, before, body)
        source, compliance = self.placement.record.body, self.placement.compliance
        body = body.but(retained_until=source.retained_until, rule_readers=source.rule_readers)
        if self.previous:
            return {"outcome": "retracted"}, body, compliance
        cited = body.sources if isinstance(body, RecordBody) else ()
        operation = {"outcome": "stored", "purpose": body.purpose, "sources": cited}
        return operation, body, compliance.but(verdict="derived", masked={}, kept={})

    def _as_routed(
        self, routed: Routed, before: Body, body: Kind
    ) -> tuple[dict[str, Any], Kind, Compliance]:
        decision, days = routed.decision, routed.decision.retention_days
        decay = decision.decay if isinstance(body, MemoryBody) else None
        # Retention counts from the first write, and a correction can only shorten it.
        retained = days and datetime.fromisoformat(body.created_at).timestamp() + days * DAY
        body = body.but(
            retained_until=earliest(before.retained_until, retained),
            rule_readers=list(decision.readers) or before.rule_readers,
            decay=(decay.half_life_days, decay.forget_below) if decay else None,
        )
        is_sealed = isinstance(body, AgentCheckpointBody)
        kept = _counted(f.type for f in self.masked.findings if f.action == "keep")
        compliance = Compliance(
            verdict=(
                "unmasked"
                if is_sealed
                else "masked"
                if body.findings
                else "kept"
                if kept
                else "clean"
            ),
            guard=routed.guard_version,
            masked=_counted(finding.type for finding in body.findings),
            kept=kept,
            special_categories=list(self.masked.categories),
            legal_basis=decision.legal_basis,
            retention_days=days,
            uncovered_language=routed.uncovered_language,
        )
        traits = stored_traits(routed.traits)
        return {"outcome": "stored", "purpose": body.purpose, "facts": traits}, body, compliance
