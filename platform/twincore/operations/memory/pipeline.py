"""The write pipeline. Every memory and every record that a caller sends is stored by `store`."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Generic

from twincore import metrics
from twincore.engine import admission
from twincore.engine.embedding import EmbedderDown
from twincore.engine.indexer import encode
from twincore.engine.rulebook import Rulebook
from twincore.engine.service import Service
from twincore.operations.memory import binding, derive, scope, screening, sessions
from twincore.schemas.actions import Action, Does
from twincore.schemas.fields import Request
from twincore.schemas.kinds import Body, Found, MemoryBody, RecordBody
from twincore.storage.caller import Caller
from twincore.storage.commit import Commit, needs_of
from twincore.storage.owner import Owner
from twincore.storage.records import B, Kind, Record
from twincore.storage.versions import Routed, Version
from twincore_guard import Content, Masked, uncovered_language
from twincore_routing import Decision


@dataclass(frozen=True)
class Draft(Generic[B]):
    """What a caller asks to store. Only `content` may hold their own words."""

    request: Request  # whose labels are checked
    owner: Owner
    content: Content | None  # None for a kind that is sealed instead of masked
    body: B
    previous: Record[B] | None = None
    ttl_seconds: int | None = None
    sources: Sequence[Record[Body]] = ()
    # Checks or trims the masked content, and gives what the table's phrases are matched against.
    finish: Callable[[Masked], Masked] = lambda masked: masked
    wording: Callable[[Masked], str] = lambda masked: masked.text
    # The hashes of an idempotency key and of the request that it stands for.
    claim: tuple[str, str] | None = None
    # More to do in the same commit, given the memory's id.
    also: Callable[[Commit, str], None] = lambda commit, memory: None


@dataclass(frozen=True)
class Outcome(Generic[B]):
    version: Version[B]
    record: Record[B] | None  # None if the table dropped it as chatter
    entries: Sequence[int]
    indexed: bool = False


def store(service: Service, caller: Caller, drafts: Sequence[Draft[Kind]]) -> list[Outcome[Kind]]:
    """Store all of the drafts or none, durably.

    Raises `Refusal` if a role, the guard, the table or the user's choices forbid one, `Invalid` for
    a label that holds personal data, and `Stale` if the request must start again.
    """
    rules = service.rules

    # 1. Authorize.
    for draft in drafts:
        _authorize(caller, rules, draft)

    # 2. Guard. New vault values are stored when the inner block ends, and swept if the outer fails.
    scans = iter(rules.scan([draft.content for draft in drafts if draft.content]))
    binds = [binding.prepare(service, caller, d.request, d.owner, d.content) for d in drafts]
    with service.vaults.pins() as pins:
        with service.vaults.allocate(pins, [d.owner for d in drafts if d.content]) as mask:
            masked = [
                bind(d.finish(mask(rules.guard, next(scans), d.owner)))
                if d.content
                else Masked.empty()
                for d, bind in zip(drafts, binds, strict=True)
            ]

            # 3. Route.
            versions = [_route(caller, rules, d, m) for d, m in zip(drafts, masked, strict=True)]
        versions = [_published(rules, d, v) for d, v in zip(drafts, versions, strict=True)]

        # 4. Record. The vectors are made first, since the ledger keeps their digest.
        with _embedded(service, versions) as versions:
            outcomes = _record(service, caller, drafts, versions)

            # 5. Index.
            return _index(service, outcomes)


def rehearse(
    caller: Caller, rules: Rulebook, draft: Draft[Kind], masked: Masked
) -> tuple[Decision, Masked]:
    """The checks that `store` makes before it records, and the content that it would record."""
    _authorize(caller, rules, draft)
    version = _published(rules, draft, _route(caller, rules, draft, masked))
    assert isinstance(version.placement, Routed)
    return version.placement.decision, version.masked


def _authorize(caller: Caller, rules: Rulebook, draft: Draft[Body]) -> None:
    corrects = draft.previous is not None and isinstance(draft.body, MemoryBody)
    scope.require_writer(caller, user=draft.owner.subject is not None, officers=corrects)
    scope.require_within(caller, draft.owner)
    screening.check_labels(rules, draft.request)


def findings_of(masked: Masked, earlier: Sequence[Found] = ()) -> list[Found]:
    """`earlier` were found in fields that stay, where what was redacted cannot be found again."""
    known = {(found.field, found.type) for found in earlier}
    fresh = (f for f in masked.findings if f.action != "keep" and (f.field, f.type) not in known)
    return [*earlier, *(Found(field=f.field, start=f.start, end=f.end, type=f.type) for f in fresh)]


def _route(caller: Caller, rules: Rulebook, draft: Draft[Kind], masked: Masked) -> Version[Kind]:
    body = replace(draft.body, findings=findings_of(masked, draft.body.findings))
    if (
        draft.owner.subject
        and body.session
        and (named := getattr(draft.request, "session_id", None))
    ):
        sealed = draft.owner.seal_id(named, sessions.is_personal(rules, named))
        body = replace(body, session_id=sealed)
    traits = screening.write_traits(caller, masked, body, user=draft.owner.subject is not None)
    traits = replace(traits, text=draft.wording(masked))
    decision = screening.decide(rules, traits, masked, draft.owner)
    guard = rules.guard.version if draft.content else ""
    routed = Routed(draft.owner, traits, decision, guard, uncovered_language(masked.content))
    return Version(routed, masked, body, draft.previous, draft.ttl_seconds, draft.sources)


def _published(rules: Rulebook, draft: Draft[Kind], version: Version[Kind]) -> Version[Kind]:
    """Give back what the rule keeps. The table chose that rule by the fully masked content."""
    routed = version.placement
    if not (draft.content and isinstance(routed, Routed) and routed.decision.keep):
        return version
    masked = draft.finish(rules.as_published(draft.content, version.masked, routed.decision.keep))
    screening.require_unrefused(masked, draft.owner)
    body = replace(version.body, findings=findings_of(masked, draft.body.findings))
    return replace(version, masked=masked, body=body)


@contextmanager
def _embedded(service: Service, versions: list[Version[Kind]]) -> Iterator[list[Version[Kind]]]:
    """Embed the memories among them, and keep the vectors at hand for the index."""
    done: dict[str, Version[Kind]] = {}
    with ExitStack() as stack:
        if wanted := [version for version in versions if version.action.does & Does.EMBEDS]:
            index = service.index
            encoded = []
            # Without vectors they are still stored, and their cores catch up later.
            with suppress(EmbedderDown), metrics.STAGE.labels("embed").time():
                encoded = encode(index.encoder, [version.masked for version in wanted])
            for version, vectors in zip(wanted, encoded, strict=False):
                stack.enter_context(
                    index.indexers[version.placement.core].staging(version, vectors)
                )
                body = replace(version.body, embedding=vectors.digest)
                done[version.id] = replace(version, body=body)
        yield [done.get(version.id, version) for version in versions]


def _record(
    service: Service, caller: Caller, drafts: Sequence[Draft[Kind]], versions: list[Version[Kind]]
) -> list[Outcome[Kind]]:
    derivations = list(derive.prepare(service, caller, versions))

    def work(commit: Commit) -> list[Outcome[Kind]]:
        outcomes, stored = [], []
        latest: dict[str, Record[Kind]] = {}
        for draft, version, derivation in zip(drafts, versions, derivations, strict=True):
            if version.action is Action.SKIP:
                outcomes.append(Outcome(version, None, [commit.skip(caller, version)]))
                continue
            # Two records for one slot are two versions of one record.
            slot = version.body.slot if isinstance(version.body, RecordBody) else None
            if slot and slot in latest:
                version = replace(version, previous=latest[slot])
            placed = commit.put(caller, version)
            latest |= {slot: placed.record} if slot else {}
            if draft.claim:
                commit.claim(version.owner, version.id, *draft.claim)
            draft.also(commit, version.id)
            outcomes.append(Outcome(version, placed.record, placed.entries))
            stored.append((derivation, placed))
        for derivation, placed in stored:
            derivation(commit, placed)
        return outcomes

    admission.committing()
    claims = [(draft.owner.id, draft.claim[0]) for draft in drafts if draft.claim]
    outcomes = service.record(work, needs_of(caller, versions, claims))
    metrics.count_findings(
        f.type for one in outcomes if one.record for f in one.record.body.findings
    )
    return outcomes


def _index(service: Service, outcomes: list[Outcome[Kind]]) -> list[Outcome[Kind]]:
    embedded = [one.version for one in outcomes if one.version.action.does & Does.EMBEDS]
    held = index(service, {version.id: version.placement.core for version in embedded})
    return [replace(one, indexed=one.version.id in held) for one in outcomes]


def index(service: Service, cores: dict[str, str]) -> set[str]:
    """Give which of these memories their cores now hold. They are durable either way."""
    held, seconds = set(), service.settings.recall_deadline_seconds
    # If the server is stopping, the next start indexes them.
    with suppress(admission.Abandoned):
        for core in set(cores.values()):
            ids = [memory for memory in cores if cores[memory] == core]
            with metrics.STAGE.labels("index").time():
                if service.index.indexers[core].index(ids, seconds):
                    held.update(ids)
    return held
