"""Facts that the service draws from a user's messages. They inherit their source's rule."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from twincore.engine.service import Service
from twincore.operations.memory import extractor, relations
from twincore.schemas.actions import Action, Does
from twincore.schemas.kinds import Body, FactBody
from twincore.storage import records
from twincore.storage.caller import Caller
from twincore.storage.commit import Commit
from twincore.storage.tables import catalogue, extractions, holds
from twincore.storage.versions import Placed, Version
from twincore_guard import Masked, is_machine

USER = "user"
_THE_USER = re.compile(r"user|human|customer|me|用户|客户|顾客|我", re.IGNORECASE)


@dataclass(frozen=True)
class Derived:
    masked: Masked
    relation: str
    sources: Sequence[str]
    confidence: float = extractor.CONFIDENCE
    origin: Literal["stated", "inferred"] = "stated"
    ends: bool = False

    def version(self, source: Placed[Body]) -> Version[FactBody]:
        """It has no readers or TTL of its own, and is shown only to whoever sees its sources."""
        said = source.record.body
        body = FactBody(
            purpose=said.purpose,
            session=said.session,
            occurred_at=said.occurred_at,
            sources=self.sources,
            extracted=True,
            relation=self.relation,
            single=relations.is_single(self.relation),
            valid_from=said.occurred.timestamp(),
            valid_to=said.occurred.timestamp() if self.ends else None,
            confidence=self.confidence,
            origin=self.origin,
        )
        return Version(source, self.masked, body)


def subject_of(masked: Masked) -> str | None:
    """Whom "I" means in this message. What a machine says of itself is no fact."""
    speaker, role = masked.speaker or USER, masked.metadata.get("role")
    if is_machine(speaker) or (isinstance(role, str) and is_machine(role)):
        return None
    return USER if _THE_USER.fullmatch(speaker) else speaker


def _explicit(masked: Masked, memory: str) -> list[Derived]:
    """What a message says outright."""
    found = extractor.extract(masked.text)
    if not found or (subject := subject_of(masked)) is None:
        return []
    parts = (
        masked.statement(f.relation, f.start, f.end, by_speaker=subject != USER) for f in found
    )
    return [
        Derived(m, f.relation, [memory], ends=f.ends) for m, f in zip(parts, found, strict=True)
    ]


def prepare(
    service: Service, caller: Caller, version: Version[Body]
) -> Callable[[Commit, Placed[Body]], None]:
    """Read a memory's facts now, and give what records them in the memory's own commit."""
    masked, before = version.masked, version.previous
    reworded = not before or (masked.text, masked.speaker) != (
        before.masked.text,
        before.masked.speaker,
    )
    is_new = bool(version.action.does & Does.EMBEDS) and (
        before is None
        or reworded
        or version.body.occurred_at != before.body.occurred_at
        or subject_of(masked) != subject_of(before.masked)
    )
    is_turn = is_new and version.owner.subject is not None and version.body.kind == "message"
    found = _explicit(masked, version.id) if is_turn else []

    def record(commit: Commit, placed: Placed[Body]) -> None:
        if is_new and before:
            _retract(commit, caller, placed, extracted_only=not reworded)
        for derived in found:
            commit.put(caller, derived.version(placed))
        if is_turn and service.settings.llm_url:
            now = commit.now.timestamp()
            extractions.owe(commit.connection, version.owner, version.id, version.body.session, now)

    return record


def _retract(commit: Commit, caller: Caller, source: Placed[Body], *, extracted_only: bool) -> None:
    """Take away the facts that rest on what a correction has replaced."""
    connection, owner, ids = commit.connection, source.owner, [source.record.id]
    extractions.drop(connection, ids)
    commit.flush()
    citing = catalogue.made_from(connection, owner.id, ids)
    facts = records.open_rows(commit.store, connection, owner, citing, FactBody)
    facts = [fact for fact in facts if fact.body.extracted or not extracted_only]
    if not holds.of_subject(connection, owner.subject):
        commit.destroy(caller, owner, [fact.row for fact in facts], Action.DELETE)
        return
    # A hold forbids destroying them. They expire now, and go once it is released.
    for fact in facts:
        commit.put(
            caller, Version(commit.placed(fact), fact.masked, fact.body, fact, ttl_seconds=0)
        )
