"""A version of a memory on its way in, and the three entries that commit it."""

from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from twincore import admission, metrics
from twincore.access.caller import Caller, forbid
from twincore.memory import catalogue, decay, screening
from twincore.memory.feed import encode
from twincore.service import Service
from twincore.storage.owner import Owner, new_id
from twincore.storage.recorder import Commit
from twincore.storage.tables import memories, sources, value_uses
from twincore.wire.memories import RESERVED_KINDS, Finding, Written
from twincore_guard import Masked
from twincore_routing import Decision, Facts

LOGS = ("operation", "semantic", "compliance")
_DAY = 86400
_ADD_MEMORY = memories.insert()
_ADD_USES = value_uses.insert()
_ADD_SOURCES = sources.insert()

Bodies = tuple[dict[str, Any], dict[str, Any], dict[str, Any]]


@dataclass
class Version:
    owner: Owner
    masked: Masked
    facts: Facts
    decision: Decision
    guard_version: str
    # The semantic body's fields that do not come from the guard or the table.
    attributes: dict[str, Any]
    findings: list[dict[str, Any]]
    ttl_seconds: int | None
    previous: catalogue.Record | None = None
    id: str = field(default_factory=new_id)
    embedding: str = ""

    @property
    def number(self) -> int:
        return self.previous.row.version + 1 if self.previous else 1

    @property
    def action(self) -> str:
        embedded = self.attributes["kind"] not in RESERVED_KINDS
        return (catalogue.EMBEDDING if embedded else catalogue.RECORDING)[bool(self.previous)]

    def compliance(self) -> dict[str, Any]:
        verdict = "masked" if self.findings else "clean"
        return {
            "verdict": "unmasked" if "sealed" in self.attributes else verdict,
            "guard": self.guard_version,
            "masked": Counter(finding["type"] for finding in self.findings),
            "kept": Counter(f.type for f in self.masked.findings if f.action == "keep"),
            "special_categories": list(self.masked.categories),
            "legal_basis": self.decision.legal_basis,
            "retention_days": self.decision.retention_days,
        }

    def body(self, now: datetime) -> dict[str, Any]:
        before = self.previous.body if self.previous else {}
        created_at = before.get("created_at", now.isoformat())
        days = self.decision.retention_days
        fading = self.decision.decay if self.action in catalogue.EMBEDDING else None
        # Retention counts from the first write, and a correction can only shorten it.
        retained = catalogue.earliest(
            before.get("retained_until"),
            days and datetime.fromisoformat(created_at).timestamp() + days * _DAY,
        )
        ttl = now.timestamp() + self.ttl_seconds if self.ttl_seconds else before.get("ttl_until")
        return {
            **self.masked.stored(),
            **self.attributes,
            "occurred_at": self.attributes["occurred_at"] or created_at,
            "created_at": created_at,
            "version": self.number,
            "findings": self.findings,
            "embedding": self.embedding,
            "retained_until": retained,
            "ttl_until": ttl,
            "rule_readers": list(self.decision.readers) or before.get("rule_readers", []),
            "decay": fading and [fading.half_life_days, fading.forget_below],
        }


def findings_of(masked: Masked) -> list[dict[str, Any]]:
    masked_ones = (finding for finding in masked.findings if finding.action != "keep")
    return [{"field": f.field, "start": f.start, "end": f.end, "type": f.type} for f in masked_ones]


def answer(memory: str, core: str, rule: str | None, body: dict[str, Any], entry: int) -> Written:
    """`entry` is the semantic entry, the middle one of the three."""
    return Written(
        id=memory,
        core=core,
        rule=rule or "",
        text=body["text"],
        findings=[Finding(**finding) for finding in body["findings"]],
        expires_at=catalogue.moment(catalogue.expiry_of(body)),
        indexed=False,
        audit=[entry - 1, entry, entry + 1],
    )


def admit(commit: Commit, caller: Caller, version: Version) -> None:
    """Recheck, inside the commit, what may have changed since the request was routed."""
    screening.require_in_force(commit, version.decision)
    commit.require_key(caller)
    standing = commit.standing(version.owner)
    commit.require_values(version.owner, version.masked.value_ids)
    if version.previous:
        catalogue.require_current(commit.connection, [version.previous])
        # A person's right to a correction outlasts their restriction and their consent.
        if caller.has("officer") and version.action in catalogue.EMBEDDING:
            return
    if standing.frozen:
        raise forbid("This user's data is restricted.", "restricted", version.owner)
    screening.require_consent(commit, version.owner, version.facts.purpose)


def commit_version(commit: Commit, caller: Caller, version: Version) -> Written:
    admit(commit, caller, version)
    owner, rule, body = version.owner, version.decision.rule, version.body(commit.now)
    operation = {
        "outcome": "stored",
        "purpose": version.facts.purpose,
        "facts": screening.stored_facts(version.facts),
    }
    bodies = (operation, body, version.compliance())
    entry = enter(commit, caller, version.action, owner, version.id, rule, bodies, version.previous)
    return answer(version.id, owner.core, rule, body, entry)


def enter(
    commit: Commit,
    caller: Caller,
    action: str,
    owner: Owner,
    memory: str,
    rule: str | None,
    bodies: Bodies,
    previous: catalogue.Record | None = None,
) -> int:
    """Log a version and bring the catalogue up to it. Returns the semantic entry."""
    connection, body = commit.connection, bodies[1]
    first, entry, _ = log_change(commit, caller, action, owner, memory, rule, bodies)
    now = commit.now.timestamp()
    ends = decay.end_of(body, now, previous.row.relevance if previous else 0)
    state = {"version": body["version"], "entry": entry, "used_at": now, "expires_at": ends}
    uses, this = Masked.restore(body).value_ids, {"owner": owner.id, "memory": memory}
    if previous:
        connection.execute(memories.update().where(memories.c.id == memory), state)
        mine = (value_uses.c.owner == owner.id) & (value_uses.c.memory == memory)
        uses -= {row.value for row in connection.execute(value_uses.select().where(mine))}
    else:
        row = {"id": memory, "tenant": owner.tenant, "owner": owner.id}
        start = {"state": catalogue.LIVE, "first_entry": first, "relevance": 0.0}
        place = catalogue.place(action, owner.core, body)
        connection.execute(_ADD_MEMORY, {**row, **place, **start, **state})
        if cited := body.get("sources"):
            connection.execute(_ADD_SOURCES, [{**this, "source": source} for source in cited])
    if uses:
        connection.execute(_ADD_USES, [{**this, "value": value} for value in uses])
    return entry


def log_change(
    commit: Commit,
    caller: Caller,
    action: str,
    owner: Owner,
    memory: str,
    rule: str | None,
    bodies: Bodies,
) -> list[int]:
    """Every change to a memory commits these three entries."""
    return [
        commit.log(caller, action, body, owner, log=log, core=owner.core, memory=memory, rule=rule)
        for log, body in zip(LOGS, bodies, strict=True)
    ]


def embed_record_and_index(
    service: Service, versions: list[Version], work: Callable[[Commit], list[Written]]
) -> list[Written]:
    index = service.index
    with metrics.STAGE.labels("embed").time():
        encoded = encode(index.encoder, [version.masked for version in versions])
    with ExitStack() as stack:
        for version, one in zip(versions, encoded, strict=True):
            version.embedding = one.digest
            feed = index.feeds[version.owner.core]
            stack.enter_context(feed.staging(version.id, version.number, version.owner, one))
        admission.committing()
        answers = service.record(work)
        metrics.count_findings(found["type"] for one in versions for found in one.findings)
        with metrics.STAGE.labels("index").time():
            return _indexed(service, answers)


def _indexed(service: Service, answers: list[Written]) -> list[Written]:
    """Bring the cores level. The writes are durable whether or not that works."""
    feeds, seconds = service.index.feeds, service.settings.recall_deadline_seconds
    cores = {written.core for written in answers if written.id}
    level = dict.fromkeys(cores, False)
    with suppress(admission.Abandoned):  # the server is stopping, and the next start indexes them
        for core in cores:
            ids = [written.id for written in answers if written.id and written.core == core]
            level[core] = feeds[core].index(ids, seconds)
    return [w.model_copy(update={"indexed": level[w.core]}) if w.id else w for w in answers]
