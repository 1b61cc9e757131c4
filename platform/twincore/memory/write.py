"""The write path: authorize, guard, route, record, index."""

from twincore.access import scope
from twincore.access.caller import Caller, forbid
from twincore.layers import derive
from twincore.memory import catalogue, idempotency, paths, screening, versions
from twincore.memory.vaults import Claim
from twincore.memory.versions import Version
from twincore.review.active import Rulebook
from twincore.service import Service
from twincore.storage.owner import Owner
from twincore.storage.recorder import Commit
from twincore.wire.fields import Items
from twincore.wire.memories import Batch, Finding, Write, Written
from twincore_guard import Content, Masked, Scan
from twincore_routing import Facts


def write_one(service: Service, caller: Caller, write: Write) -> Written:
    return _write(service, caller, [write])[0]


def write_batch(service: Service, caller: Caller, batch: Batch) -> Items[Written]:
    return Items[Written](items=_write(service, caller, batch.items))


def _write(service: Service, caller: Caller, writes: list[Write]) -> list[Written]:
    rules = service.rules
    targets = _authorize(service, caller, rules, writes)
    firsts = idempotency.first_of_each(writes, targets)
    answers = _repeats(service, writes, targets)
    fresh = [n for n, first in enumerate(firsts) if first == n and n not in answers]

    scans = rules.scan([content_of(writes[n]) for n in fresh])
    with service.vaults.pins() as pins:
        with service.vaults.allocate(pins, (targets[n] for n in fresh)) as claims:
            routed = {
                n: _mask_and_route(
                    caller, rules, writes[n], scan, claims.get(targets[n], targets[n])
                )
                for n, scan in zip(fresh, scans, strict=True)
            }

        kept = [version for version in routed.values() if not version.decision.skip]
        stated = [derive.explicit(version) for version in kept]

        def work(commit: Commit) -> list[Written]:
            new = {n: _commit(commit, caller, writes[n], version) for n, version in routed.items()}
            for version, found in zip(kept, stated, strict=True):
                derive.follow(service, commit, caller, version, found)
            return [new.get(first) or answers[first] for first in firsts]

        return versions.embed_record_and_index(service, kept, work)


def _authorize(
    service: Service, caller: Caller, rules: Rulebook, writes: list[Write]
) -> list[Owner]:
    targets: dict[str | None, Owner] = {}
    for write in writes:
        if write.user_id not in targets:
            scope.require_writer(caller, user=scope.concerns_user(caller, write.user_id))
            targets[write.user_id] = scope.written_owner(service, caller, write.user_id)
        if not scope.concerns_user(caller, write.user_id):
            _require_no_conversation(write)
        screening.check_labels(rules, write)
    return [targets[write.user_id] for write in writes]


def _require_no_conversation(write: Write) -> None:
    """A forgotten user id would share a person's words with everyone, beyond any erasure."""
    if write.kind == "message" or (write.kind is None and write.session_id):
        raise forbid(
            "This is a turn of a conversation, so it needs `user_id`. If it is knowledge for all "
            "users, say so with `kind`.",
            "user_needed",
            strike=True,
        )


def _repeats(service: Service, writes: list[Write], targets: list[Owner]) -> dict[int, Written]:
    if not any(write.idempotency_key for write in writes):
        return {}
    with service.store.ledger.snapshot() as connection:
        found = {
            n: idempotency.earlier_answer(service.store, connection, target, write)
            for n, (write, target) in enumerate(zip(writes, targets, strict=True))
        }
    return {n: answer for n, answer in found.items() if answer}


def content_of(write: Write) -> Content:
    return Content(write.text, write.speaker, write.source, write.metadata)


def facts_of(caller: Caller, write: Write, masked: Masked, *, user: bool) -> Facts:
    kind = write.kind or ("message" if user else "knowledge")
    return screening.facts_of(
        caller,
        "write",
        masked,
        has_user=user,
        kind=kind,
        intent=write.intent,
        purpose=write.purpose,
    )


def _mask_and_route(
    caller: Caller, rules: Rulebook, write: Write, scan: Scan, target: Claim | Owner
) -> Version:
    if isinstance(target, Claim):
        owner, masked = target.owner, target.mask(rules.guard, scan)
    else:
        owner, masked = target, rules.guard.mask(scan, None, allocate=False)
    facts = facts_of(caller, write, masked, user=owner.subject is not None)
    decision = screening.decide(rules, facts, masked, owner)
    attributes = {
        "kind": facts.kind,
        "intent": write.intent,
        "purpose": write.purpose,
        "session": catalogue.session_of(owner, write.session_id),
        "occurred_at": write.occurred_at and write.occurred_at.isoformat(),
        "importance": write.importance,
        "pinned": write.pinned,
        "anchor": write.anchor,
        "readers": write.readers,
        "editors": write.editors,
        "path": paths.hashed(owner, write.path),
    }
    findings = versions.findings_of(masked)
    return Version(
        owner, masked, facts, decision, rules.guard.version, attributes, findings, write.ttl_seconds
    )


def _commit(commit: Commit, caller: Caller, write: Write, version: Version) -> Written:
    if not version.decision.skip:
        idempotency.spend(commit.connection, version.owner, write, version.id)
        written = versions.commit_version(commit, caller, version)
        paths.claim(commit, version.owner, write.path, version.id)
        return written
    versions.admit(commit, caller, version)
    body = {"outcome": "chatter", "facts": screening.stored_facts(version.facts)}
    entry = commit.log(caller, "skip", body, version.owner, rule=version.decision.rule)
    return Written(
        id=None,
        core=version.owner.core,
        rule=version.decision.rule or "",
        text=version.masked.text,
        findings=[Finding(**finding) for finding in version.findings],
        expires_at=None,
        indexed=False,
        audit=[entry],
    )
